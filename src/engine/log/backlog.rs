//! The end of the stream that replicas are sent: `repl-backlog-size` bytes of it, and whatever
//! more the slowest replica has yet to get. All replicas read the one copy.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::merge::Run;
use super::relay::Relayed;
use crate::memory::{Purpose, Transient};
use crate::resp::{Cursor, Reply};

/// The stream is kept, and let go of, in chunks of at least this many bytes.
const CHUNK_LEN: usize = 32 << 10;
/// For how many of the latest batches the exact offset is known.
const MARKS: usize = 4096;

/// Where the stream comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// There is no stream.
    #[default]
    None,
    /// This server's effects.
    Effects,
    /// Its primary's bytes.
    Primary,
}

/// One replica's place in the stream. Nothing after it is let go of while the reader lives.
pub struct Reader {
    /// The core to ring when there is more.
    core: usize,
    offset: AtomicU64,
}

impl Reader {
    pub fn offset(&self) -> u64 {
        self.offset.load(Relaxed)
    }
}

struct Chunk {
    start: u64,
    bytes: Reply,
}

impl Chunk {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Counts large strings, which it shares and may be the last to hold.
    fn size(&self) -> usize {
        self.bytes.capacity() + self.bytes.len() - self.bytes.mark()
    }
}

pub struct Backlog {
    pub(super) source: Source,
    /// The database that the stream has selected, unless it is to be selected again.
    pub db: Option<usize>,
    /// How many bytes to keep for replicas that come back.
    pub size: usize,
    full: VecDeque<Chunk>,
    full_size: usize,
    tail: Chunk,
    spare: Reply,
    /// Tickets, each with the offset that its batch ends at.
    marks: VecDeque<(u64, u64)>,
    readers: Vec<Arc<Reader>>,
    memory: Transient,
}

impl Default for Backlog {
    fn default() -> Self {
        let (source, db, size, full, full_size, spare, marks, readers) = Default::default();
        let tail = Chunk { start: 0, bytes: Reply::default() };
        let memory = Transient::new(Purpose::Replication);
        Self { source, db, size, full, full_size, tail, spare, marks, readers, memory }
    }
}

impl Backlog {
    pub fn source(&self) -> Source {
        self.source
    }

    /// The offsets of the bytes that are here. The end is the stream's length.
    pub fn span(&self) -> Range<u64> {
        self.full.front().unwrap_or(&self.tail).start..self.tail.end()
    }

    /// Lets go of everything, and goes on from `offset`. Readers get nothing more.
    pub(super) fn restart(&mut self, offset: u64, ticket: u64) {
        *self = Self { size: self.size, ..Self::default() };
        self.tail.start = offset;
        self.marks.push_back((ticket, offset));
    }

    /// An offset by which all of a joined batch has been sent.
    pub(super) fn offset_after(&self, ticket: u64) -> u64 {
        let later = self.marks.partition_point(|&(marked, _)| marked <= ticket);
        self.marks.get(later.saturating_sub(1)).map_or(0, |&(_, offset)| offset)
    }

    pub(super) fn add_run(&mut self, run: &Run, ticket: u64) {
        run.introduce(&mut self.db, &mut self.tail.bytes);
        self.tail.bytes.append(&run.bytes);
        self.mark(ticket);
    }

    pub(super) fn add_relayed(&mut self, Relayed { bytes, db }: Relayed, ticket: u64) {
        if bytes.len() < CHUNK_LEN {
            self.tail.bytes.append(&bytes);
        } else {
            self.close_tail(bytes);
        }
        self.db = Some(db);
        self.mark(ticket);
    }

    /// Adds a command that is for replicas to act on, and changes no data.
    pub(super) fn add_request(&mut self, request: &[&str]) {
        self.tail.bytes.bulks(request);
        self.tidy();
    }

    fn mark(&mut self, ticket: u64) {
        if self.marks.len() == MARKS {
            self.marks.pop_front();
        }
        self.marks.push_back((ticket, self.tail.end()));
        self.tidy();
    }

    fn close_tail(&mut self, next: Reply) {
        let next = Chunk { start: self.tail.end(), bytes: next };
        let closed = mem::replace(&mut self.tail, next);
        self.full_size += closed.size();
        self.full.push_back(closed);
    }

    fn tidy(&mut self) {
        if self.tail.bytes.len() >= CHUNK_LEN {
            let spare = mem::take(&mut self.spare);
            self.close_tail(spare);
            self.trim();
        }
    }

    /// Lets go of the chunks that nobody can want.
    pub fn trim(&mut self) {
        self.readers.retain(|reader| Arc::strong_count(reader) > 1);
        let wanted = self.tail.end().saturating_sub(self.size as u64);
        let wanted = self.readers.iter().map(|reader| reader.offset()).fold(wanted, u64::min);
        while let Some(mut chunk) = self.full.pop_front_if(|chunk| chunk.end() <= wanted) {
            self.full_size -= chunk.size();
            if chunk.bytes.capacity() <= 4 * CHUNK_LEN {
                chunk.bytes.clear();
                self.spare = chunk.bytes;
            }
        }
        self.memory.set(self.full_size + self.tail.size() + self.spare.capacity());
    }

    /// A reader that starts at `offset`, if the bytes from there on are here.
    pub fn reader(&mut self, offset: u64, core: usize) -> Option<Arc<Reader>> {
        let Range { start, end } = self.span();
        (self.source != Source::None && (start..=end).contains(&offset)).then(|| {
            let reader = Arc::new(Reader { core, offset: offset.into() });
            self.readers.push(Arc::clone(&reader));
            reader
        })
    }

    pub(super) fn cores(&self) -> impl Iterator<Item = usize> {
        self.readers.iter().map(|reader| reader.core)
    }

    /// Gives a reader its next bytes, up to `most` of them.
    pub fn read(&self, reader: &Arc<Reader>, most: usize, to: &mut Reply) {
        if !self.readers.iter().any(|known| Arc::ptr_eq(known, reader)) {
            return;
        }
        let (mut offset, until) = (reader.offset(), reader.offset() + most as u64);
        let first = self.full.partition_point(|chunk| chunk.end() <= offset);
        for chunk in self.full.range(first..).chain([&self.tail]) {
            let (mut cursor, end) = (Cursor::default(), chunk.end().min(until));
            chunk.bytes.advance(&mut cursor, (offset - chunk.start) as usize);
            while offset < end {
                let piece = chunk.bytes.piece(cursor);
                let piece = &piece[..piece.len().min((end - offset) as usize)];
                to.encoded(piece);
                chunk.bytes.advance(&mut cursor, piece.len());
                offset += piece.len() as u64;
            }
            if offset == until {
                break;
            }
        }
        reader.offset.store(offset, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::keyspace::Sinks;

    fn backlog(size: usize, offset: u64) -> Backlog {
        let mut backlog = Backlog { size, ..Backlog::default() };
        backlog.restart(offset, 1);
        (backlog.source, backlog.db) = (Source::Effects, Some(0));
        backlog
    }

    #[test]
    fn readers_get_every_byte_once_and_hold_only_what_they_lack() {
        let (mut rng, mut backlog) = (fastrand::Rng::with_seed(5), backlog(100_000, 77));
        let reader = backlog.reader(77, 0).unwrap();
        let (mut added, mut read) = (Reply::default(), Reply::default());
        for ticket in 2..400 {
            let value = Bytes::from(vec![rng.u8(..); rng.choice([9, 3000, 70_000]).unwrap()]);
            added.bulk(&value);
            let mut run = Run::default();
            if rng.bool() {
                run.prepare(Sinks::REPLICAS, 0, false);
                run.bytes.bulk_shared(&value);
                backlog.add_run(&run, ticket);
            } else {
                run.bytes.bulk(&value);
                backlog.add_relayed(Relayed { bytes: run.bytes, db: 0 }, ticket);
            }
            assert_eq!(backlog.offset_after(ticket), 77 + added.len() as u64);
            backlog.read(&reader, rng.usize(..45_000), &mut read);
        }
        backlog.read(&reader, 1 << 30, &mut read);
        assert!(read.since(0) == added.since(0));
        backlog.trim();
        let Range { start, end } = backlog.span();
        assert!((100_000..250_000).contains(&(end - start)));
        assert!(backlog.reader(start - 1, 0).is_none() && backlog.reader(end + 1, 0).is_none());
    }

    #[test]
    fn a_reader_of_an_earlier_stream_gets_nothing() {
        let (mut backlog, mut read) = (backlog(100, 0), Reply::default());
        let reader = backlog.reader(0, 0).unwrap();
        backlog.restart(0, 2);
        backlog.add_request(&["PING"]);
        backlog.read(&reader, 100, &mut read);
        assert!(read.is_empty());
    }
}

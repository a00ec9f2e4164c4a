//! Moves the log's bytes into increments. An increment only ever grows by whole units.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IoSlice};
use std::sync::Arc;

use smallvec::SmallVec;

use super::disk::Disk;
use crate::memory::{Purpose, Transient};
use crate::resp::{Cursor, Reply};

/// The most pieces that one write is given.
const MAX_PIECES: usize = 64;

/// A file that takes the log from an offset on.
pub struct Increment {
    pub file: Arc<File>,
    pub len: u64,
    pub from: u64,
}

pub struct Writer {
    /// The file being written, and those that take over from it.
    increments: VecDeque<Increment>,
    /// Bytes taken from the log, which stay here until they are written.
    pub taken: Reply,
    memory: Transient,
    cursor: Cursor,
    done: usize,
    /// The log's offset at `cursor`.
    pub offset: u64,
    /// Files written since they were last synced, oldest first.
    pub unsynced: Vec<Arc<File>>,
}

impl Default for Writer {
    fn default() -> Self {
        let (increments, taken, cursor, done, offset, unsynced) = Default::default();
        let memory = Transient::new(Purpose::Log);
        Self { increments, taken, memory, cursor, done, offset, unsynced }
    }
}

impl Writer {
    pub fn add(&mut self, increment: Increment) {
        if self.increments.is_empty() {
            self.offset = increment.from;
        }
        self.increments.push_back(increment);
    }

    /// Writes all that was taken. After an error, call it again to write the rest.
    pub fn write<D: Disk>(&mut self, disk: &mut D) -> io::Result<()> {
        self.memory.set(self.taken.capacity());
        loop {
            let next = self.increments.get(1).map(|next| (next.from - self.offset) as usize);
            match (self.taken.len() - self.done, next) {
                (_, Some(0)) => _ = self.increments.pop_front(),
                (0, _) => break,
                (left, _) => self.append(disk, left.min(next.unwrap_or(left)))?,
            }
        }
        (self.cursor, self.done) = Default::default();
        self.taken.recycle();
        self.memory.set(self.taken.capacity());
        Ok(())
    }

    /// Adds `len` bytes to the current file, or none.
    fn append<D: Disk>(&mut self, disk: &mut D, len: usize) -> io::Result<()> {
        let increment = self.increments.front_mut().expect("a recording log has a file");
        let (file, mut cursor, mut written) = (&increment.file, self.cursor, 0);
        while written < len {
            let pieces = pieces(&self.taken, cursor, len - written);
            match disk.write(file, &pieces, increment.len + written as u64) {
                Ok(count @ 1..) => {
                    self.taken.advance(&mut cursor, count);
                    written += count;
                }
                failed => {
                    // Should this fail too, the next try writes the same bytes over the stump.
                    _ = file.set_len(increment.len);
                    return Err(failed.err().unwrap_or(io::ErrorKind::WriteZero.into()));
                }
            }
        }
        if !D::SYNCS && self.unsynced.last().is_none_or(|last| !Arc::ptr_eq(last, file)) {
            self.unsynced.push(Arc::clone(file));
        }
        increment.len += len as u64;
        (self.cursor, self.done, self.offset) = (cursor, self.done + len, self.offset + len as u64);
        Ok(())
    }
}

fn pieces(bytes: &Reply, mut cursor: Cursor, mut len: usize) -> SmallVec<[IoSlice<'_>; 4]> {
    let mut pieces = SmallVec::new();
    while len > 0 && pieces.len() < MAX_PIECES {
        let piece = bytes.piece(cursor);
        let piece = &piece[..piece.len().min(len)];
        bytes.advance(&mut cursor, piece.len());
        len -= piece.len();
        pieces.push(IoSlice::new(piece));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use bytes::Bytes;
    use fastrand::Rng;

    use super::super::disk::Ring;
    use super::*;

    /// Often writes less than it is given, and sometimes fails afterwards, as a sync would.
    struct Faulty(Rng);

    impl Disk for Faulty {
        const SYNCS: bool = true;

        fn write(&mut self, file: &File, pieces: &[IoSlice], at: u64) -> io::Result<usize> {
            let len = pieces[0].len().min(self.0.usize(..100_000));
            file.write_all_at(&pieces[0][..len], at)?;
            if self.0.u8(..8) == 0 { Err(io::Error::other("injected")) } else { Ok(len) }
        }
    }

    fn contents(file: &File) -> Vec<u8> {
        let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
        file.read_exact_at(&mut bytes, 0).unwrap();
        bytes
    }

    /// Returns how many writes failed.
    fn files_hold_whole_units(disk: &mut impl Disk, rng: &mut Rng) -> usize {
        let (mut writer, mut files, mut failures) = (Writer::default(), Vec::new(), 0);
        let (mut from, mut unit) = (77, Reply::default());
        for _ in 0..30 {
            for _ in 0..rng.usize(1..4) {
                if files.is_empty() || rng.u8(..5) == 0 {
                    let file = Arc::new(tempfile::tempfile().unwrap());
                    writer.add(Increment { file: Arc::clone(&file), len: 0, from });
                    files.push((file, Vec::new(), vec![0]));
                }
                let value = Bytes::from(vec![rng.u8(..); rng.choice([3, 70_000]).unwrap()]);
                writer.taken.bulk_shared(&value);
                unit.clear();
                unit.bulk(value);
                let (_, expected, ends) = files.last_mut().unwrap();
                expected.extend_from_slice(unit.since(0));
                ends.push(expected.len() as u64);
                from += unit.len() as u64;
            }
            while writer.write(disk).is_err() {
                failures += 1;
                for (file, _, ends) in &files {
                    assert!(ends.contains(&file.metadata().unwrap().len()));
                }
            }
            assert_eq!(writer.offset, from);
        }
        assert!(files.iter().all(|(file, expected, _)| contents(file) == *expected));
        failures
    }

    #[test]
    fn short_writes_and_failed_syncs_lose_and_repeat_nothing() {
        for seed in 0..8 {
            let (disk, rng) = (&mut Faulty(Rng::with_seed(seed)), &mut Rng::with_seed(seed));
            assert!(files_hold_whole_units(disk, rng) > 0);
        }
    }

    #[test]
    fn the_ring_writes_and_reports_errors() {
        let ring = &mut Ring::new().unwrap();
        assert_eq!(files_hold_whole_units(ring, &mut Rng::with_seed(1)), 0);
        // A pipe takes the write and refuses the sync.
        let (_reader, pipe) = io::pipe().unwrap();
        let pipe = File::from(std::os::fd::OwnedFd::from(pipe));
        let error = ring.write(&pipe, &[IoSlice::new(b"x")], 0).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::EINVAL));
    }
}

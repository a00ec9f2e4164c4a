//! Reading an AOF's files in order. Each is an RDB, commands, or an RDB and then commands.

use std::fs::{self, File};
use std::io::{self, Read};
use std::mem;
use std::path::PathBuf;

use super::scan::{self, Item, Stop};
use crate::rdb;

/// How much is read at once, and so about the most that a run of small commands holds.
const CHUNK_LEN: usize = 256 << 10;

pub enum Piece {
    Snapshot(rdb::Block),
    Commands(Run),
    /// A `#` line between units, without the `#`. Those inside a transaction are dropped.
    Annotation(Vec<u8>),
}

/// Whole units, each a command or a transaction from MULTI to EXEC, as well-formed requests.
pub struct Run {
    /// Where the first starts in its file.
    pub offset: u64,
    pub bytes: Vec<u8>,
    pub commands: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Snapshot(#[from] rdb::Error),
    /// `whole` is the length of the file up to the end of its last sound unit.
    #[error("at offset {whole}: the file ends in the middle of a command or transaction")]
    Torn { whole: u64 },
    #[error("at offset {offset}: {reason}")]
    Damaged { offset: u64, whole: u64, reason: &'static str },
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", .file.display())]
pub struct Error {
    pub file: PathBuf,
    pub fault: Fault,
}

/// The unfinished last write of an AOF that is otherwise sound.
#[derive(Debug, PartialEq, Eq)]
pub struct TornTail {
    pub file: PathBuf,
    /// The length to cut the file back to.
    pub whole: u64,
}

/// Shows `visit` every piece of the files in turn, with the index of its file. A torn file is an
/// error if a later one holds anything. Each file starts in database 0.
pub fn read_files<E: From<Error>>(
    paths: &[PathBuf],
    check_sum: bool,
    mut visit: impl FnMut(usize, Piece) -> Result<(), E>,
) -> Result<Option<TornTail>, E> {
    let is_empty = |path| fs::metadata(path).is_ok_and(|metadata| metadata.len() == 0);
    for (index, path) in paths.iter().enumerate() {
        let fail = |fault| Error { file: path.clone(), fault };
        let file = File::open(path).map_err(|error| fail(error.into()))?;
        for piece in Reader::new(file, check_sum).map_err(fail)? {
            match piece {
                Err(Fault::Torn { whole }) if paths[index + 1..].iter().all(is_empty) => {
                    return Ok(Some(TornTail { file: path.clone(), whole }));
                }
                piece => visit(index, piece.map_err(fail)?)?,
            }
        }
    }
    Ok(None)
}

/// Yields one file's pieces: all the sound ones, and then any fault.
pub struct Reader<R>(Stage<R>);

enum Stage<R> {
    Snapshot(rdb::Reader<Peeked<R>>),
    Commands(Commands<Peeked<R>>),
    Over,
}

type Peeked<R> = io::Chain<io::Cursor<Vec<u8>>, R>;

impl<R: Read> Reader<R> {
    pub fn new(mut source: R, check_sum: bool) -> Result<Self, Fault> {
        let mut start = Vec::new();
        source.by_ref().take(rdb::HEADER_LEN as u64).read_to_end(&mut start)?;
        let is_snapshot = rdb::has_signature(&start);
        let source = io::Cursor::new(start).chain(source);
        Ok(Self(if is_snapshot {
            Stage::Snapshot(rdb::Reader::new(source, check_sum)?)
        } else {
            Stage::Commands(Commands { source, buffer: Vec::new(), start: 0, offset: 0 })
        }))
    }

    /// Reads only commands. `buffer` and then `source` hold the file from `offset` on.
    pub fn of_commands(buffer: Vec<u8>, source: R, offset: u64) -> Self {
        let source = io::Cursor::default().chain(source);
        Self(Stage::Commands(Commands { source, buffer, start: 0, offset }))
    }

    fn advance(&mut self) -> Result<Option<Piece>, Fault> {
        match mem::replace(&mut self.0, Stage::Over) {
            Stage::Snapshot(mut reader) => {
                if let Some(block) = reader.next().transpose()? {
                    self.0 = Stage::Snapshot(reader);
                    return Ok(Some(Piece::Snapshot(block)));
                }
                let (offset, (buffer, source)) = (reader.offset(), reader.into_rest());
                self.0 = Stage::Commands(Commands { source, buffer, start: 0, offset });
                self.advance()
            }
            Stage::Commands(mut commands) => {
                let piece = commands.piece()?;
                self.0 = Stage::Commands(commands);
                Ok(piece)
            }
            Stage::Over => Ok(None),
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Piece, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

struct Commands<R> {
    source: R,
    buffer: Vec<u8>,
    /// Where the next unit starts, in the buffer and in the file.
    start: usize,
    offset: u64,
}

impl<R: Read> Commands<R> {
    fn piece(&mut self) -> Result<Option<Piece>, Fault> {
        loop {
            let whole = self.offset;
            let mut rest = &self.buffer[self.start..];
            let piece = first_piece(&mut rest, whole);
            let len = self.buffer.len() - self.start - rest.len();
            match piece {
                Ok(piece) => {
                    (self.start, self.offset) = (self.start + len, whole + len as u64);
                    return Ok(Some(piece));
                }
                Err(Stop::Malformed(reason)) => {
                    return Err(Fault::Damaged { offset: whole + len as u64, whole, reason });
                }
                Err(Stop::Short) if self.read_more()? => {}
                Err(Stop::Short) if self.buffer.is_empty() => return Ok(None),
                Err(Stop::Short) => return Err(Fault::Torn { whole }),
            }
        }
    }

    fn read_more(&mut self) -> io::Result<bool> {
        self.buffer.drain(..mem::take(&mut self.start));
        // Doubling keeps the rescans of one large unit linear in all.
        let wanted = CHUNK_LEN.max(self.buffer.len());
        self.buffer.reserve_exact(wanted);
        Ok(self.source.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }
}

/// Takes an annotation, or else as many whole units as there are before anything else.
fn first_piece(rest: &mut &[u8], offset: u64) -> Result<Piece, Stop> {
    let all = *rest;
    let (mut whole, mut commands, mut in_transaction) = ((0, 0), 0, false);
    let mut dropped = Vec::new();
    let stop = loop {
        let start = all.len() - rest.len();
        match scan::item(rest) {
            Ok(Item::Annotation(text)) if start == 0 => return Ok(Piece::Annotation(text.into())),
            Ok(Item::Annotation(_)) if in_transaction => {
                dropped.push(start..all.len() - rest.len())
            }
            Ok(Item::Annotation(_)) => break Stop::Short,
            Ok(Item::Command { name }) => match is_open_after(name, in_transaction) {
                Ok(is_open) => (in_transaction, commands) = (is_open, commands + 1),
                Err(stop) => {
                    *rest = &all[start..];
                    break stop;
                }
            },
            Err(stop) => break stop,
        }
        if !in_transaction {
            whole = (all.len() - rest.len(), commands);
        }
    };
    let (len @ 1.., commands) = whole else { return Err(stop) };
    let (mut bytes, mut from) = (Vec::with_capacity(len), 0);
    for gap in dropped.into_iter().take_while(|gap| gap.end <= len) {
        bytes.extend_from_slice(&all[from..gap.start]);
        from = gap.end;
    }
    bytes.extend_from_slice(&all[from..len]);
    *rest = &all[len..];
    Ok(Piece::Commands(Run { offset, bytes, commands }))
}

#[inline]
fn is_open_after(name: &[u8], in_transaction: bool) -> Result<bool, Stop> {
    let opens = name.eq_ignore_ascii_case(b"MULTI");
    let closes = name.eq_ignore_ascii_case(b"EXEC") || name.eq_ignore_ascii_case(b"DISCARD");
    match in_transaction {
        true if opens => Err(Stop::Malformed("a transaction starts inside another")),
        false if closes => Err(Stop::Malformed("a transaction ends that never started")),
        _ => Ok(opens || (in_transaction && !closes)),
    }
}

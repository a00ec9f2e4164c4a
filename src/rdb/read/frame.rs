//! Cutting a file into blocks of whole records, without decoding their values.

use std::io::Read;
use std::mem;
use std::ops::Range;

use super::Parsed;
use super::cursor::{Cursor, Stored};
use super::layout::Layout;
use crate::rdb::format::{NO_DEADLINE, opcode};
use crate::rdb::{Checksum, Dialect, Error, Fault, HEADER_LEN, Usage, Version};
use crate::value::Type;

/// Small enough to stay in cache between being read and being decoded.
const BLOCK_LEN: usize = 256 << 10;

/// A key and its value's bytes.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub db: usize,
    pub key: &'a [u8],
    pub deadline: Option<i64>,
    pub usage: Option<Usage>,
    /// Where the value starts in the file.
    pub offset: u64,
    pub(super) bytes: &'a [u8],
    pub(super) layout: Layout,
}

impl Record<'_> {
    pub fn value_type(&self) -> Type {
        self.layout.value_type()
    }

    /// The bytes that the value takes in the file.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

/// What a file holds besides keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Aux {
        name: Vec<u8>,
        value: Vec<u8>,
    },
    /// A function library's source.
    Function(Vec<u8>),
}

struct Frame {
    db: usize,
    /// In the block's bytes, or else in its decoded keys.
    key: Range<usize>,
    is_key_decoded: bool,
    value: Range<usize>,
    layout: Layout,
    deadline: Option<i64>,
    usage: Option<Usage>,
}

/// A stretch of a file, which any number of threads can decode.
#[derive(Default)]
pub struct Block {
    pub notes: Vec<Note>,
    /// Databases, each with the number of keys that the file claims for it.
    pub sizes: Vec<(usize, usize)>,
    offset: u64,
    bytes: Vec<u8>,
    decoded_keys: Vec<u8>,
    frames: Vec<Frame>,
}

impl Block {
    pub fn records(&self) -> impl ExactSizeIterator<Item = Record<'_>> + Clone {
        (0..self.frames.len()).map(|index| self.record(index))
    }

    #[inline]
    pub fn record(&self, index: usize) -> Record<'_> {
        let frame = &self.frames[index];
        let keys = if frame.is_key_decoded { &self.decoded_keys } else { &self.bytes };
        Record {
            db: frame.db,
            key: &keys[frame.key.clone()],
            deadline: frame.deadline,
            usage: frame.usage,
            offset: self.offset + frame.value.start as u64,
            bytes: &self.bytes[frame.value.clone()],
            layout: frame.layout,
        }
    }
}

/// Yields a file's blocks. It holds one at a time, which is as large as its largest record needs.
/// The checksum is known to match only once the blocks have run out with no error.
pub struct Reader<R> {
    source: R,
    version: Version,
    check_sum: bool,
    checksum: Checksum,
    db: usize,
    /// The bytes read that are in no block yet, and where they start.
    pending: Vec<u8>,
    offset: u64,
    last_frame_count: usize,
    is_over: bool,
}

/// A fault, and the key it was found in.
type Failure<'a> = (Fault, Option<Stored<'a>>);

impl<R: Read> Reader<R> {
    /// Reads the header. Later reads are large, and run past the end of the RDB if `source` does.
    pub fn new(mut source: R, check_sum: bool) -> Result<Self, Error> {
        let mut header = Vec::new();
        let version = fill(&mut source, &mut header, HEADER_LEN).and_then(|is_full| {
            if is_full { Version::of_header(&header) } else { Err(Fault::Truncated) }
        });
        Ok(Self {
            source,
            version: version.map_err(|fault| Error::at(0, fault))?,
            check_sum,
            checksum: Checksum::of(&header),
            db: 0,
            pending: Vec::new(),
            offset: HEADER_LEN as u64,
            last_frame_count: 0,
            is_over: false,
        })
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// How much of the file the header and the blocks so far cover.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The bytes that were read beyond `offset`, and the source of the rest.
    pub fn into_rest(self) -> (Vec<u8>, R) {
        (self.pending, self.source)
    }

    fn read_block(&mut self) -> Result<Block, Error> {
        let frames = Vec::with_capacity(self.last_frame_count * 9 / 8);
        let mut block = Block { offset: self.offset, frames, ..Block::default() };
        let mut bytes = mem::take(&mut self.pending);
        let len = loop {
            // Doubling keeps the rescans of one large record linear in all.
            let wanted = BLOCK_LEN.max(bytes.len());
            let may_go_on = fill(&mut self.source, &mut bytes, wanted)
                .map_err(|fault| Error::at(self.offset + bytes.len() as u64, fault))?;
            match self.frame(&bytes, may_go_on, &mut block)? {
                0 => {}
                len => break len,
            }
        };
        self.last_frame_count = block.frames.len();
        self.pending = bytes.split_off(len);
        self.offset += len as u64;
        if self.check_sum && self.version >= Version::CHECKSUM {
            self.verify(&bytes)?;
        }
        Ok(Block { bytes, ..block })
    }

    fn verify(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (summed, stored) = bytes.split_at(bytes.len() - if self.is_over { 8 } else { 0 });
        self.checksum.update(summed);
        if !self.checksum.agrees_with(stored) {
            return Err(Error::at(self.offset - 8, Fault::Checksum));
        }
        Ok(())
    }

    /// Adds the whole items that `bytes` starts with to `block`, and returns their length.
    fn frame(&mut self, bytes: &[u8], may_go_on: bool, block: &mut Block) -> Result<usize, Error> {
        let mut cursor = Cursor::new(bytes);
        while !self.is_over {
            let start = cursor.position();
            match self.item(&mut cursor, block) {
                Ok(()) => {}
                Err((Fault::Truncated, _)) if may_go_on => return Ok(start),
                Err((fault, key)) => {
                    let key = key.and_then(|key| Some(key.text().ok()?.to_vec()));
                    let offset = self.offset + cursor.position() as u64;
                    return Err(Error { fault, offset, key });
                }
            }
        }
        Ok(cursor.position())
    }

    /// Takes one key with all that describes it, or one opcode of another kind.
    #[inline]
    fn item<'a>(&mut self, cursor: &mut Cursor<'a>, block: &mut Block) -> Result<(), Failure<'a>> {
        let keyless = |fault| (fault, None);
        let (tag, deadline, usage) = attributes(cursor).map_err(keyless)?;
        if tag >= opcode::EXTENSION {
            return self.opcode(tag, cursor, block).map_err(keyless);
        }
        let key = cursor.string().map_err(keyless)?;
        let (start, keyed) = (cursor.position(), |fault| (fault, Some(key)));
        let layout = cursor.layout(tag, self.version.dialect()).map_err(keyed)?;
        cursor.skip(layout).map_err(keyed)?;
        let (text, is_key_decoded) =
            (key.text().map_err(keyless)?, !matches!(key, Stored::Plain(_)));
        let mut key_end = start;
        if is_key_decoded {
            block.decoded_keys.extend_from_slice(&text);
            key_end = block.decoded_keys.len();
        }
        let (key, value) = (key_end - text.len()..key_end, start..cursor.position());
        block.frames.push(Frame {
            db: self.db,
            key,
            is_key_decoded,
            value,
            layout,
            deadline,
            usage,
        });
        Ok(())
    }

    fn opcode(&mut self, opcode: u8, cursor: &mut Cursor, block: &mut Block) -> Parsed<()> {
        let Block { notes, sizes, .. } = block;
        match opcode {
            opcode::SELECT => self.db = cursor.length()?,
            opcode::SIZE_HINT => {
                let (keys, _with_deadlines) = (cursor.length()?, cursor.length()?);
                sizes.push((self.db, keys));
            }
            opcode::SLOT_INFO => _ = (cursor.length()?, cursor.length()?, cursor.length()?),
            opcode::AUX => {
                let (name, value) = (cursor.text()?.to_vec(), cursor.text()?.to_vec());
                notes.push(Note::Aux { name, value });
            }
            opcode::FUNCTION => notes.push(Note::Function(cursor.text()?.to_vec())),
            opcode::END => {
                cursor.take(if self.version >= Version::CHECKSUM { 8 } else { 0 })?;
                self.is_over = true;
            }
            opcode::MODULE_AUX => return Err(Fault::Module(cursor.length()? as u64)),
            opcode::DRAFT_FUNCTION => {
                return Err(Fault::Unsupported("a function from a Redis 7.0 release candidate"));
            }
            _ => {
                return Err(Fault::Unsupported(match self.version.dialect() {
                    Dialect::Redis => "a module's metadata on a key",
                    Dialect::Valkey => "a slot migration that was under way",
                }));
            }
        }
        Ok(())
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Block, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.is_over).then(|| self.read_block().inspect_err(|_| self.is_over = true))
    }
}

/// The names and values of the aux fields that come first in a file, given the file's start.
pub fn leading_fields(start: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut cursor = Cursor::new(start.get(HEADER_LEN..).unwrap_or_default());
    let field = || {
        cursor.byte().ok().filter(|&tag| tag == opcode::AUX)?;
        Some((cursor.text().ok()?.to_vec(), cursor.text().ok()?.to_vec()))
    };
    std::iter::from_fn(field).collect()
}

/// Appends `wanted` bytes, and returns whether the source had them all.
fn fill(source: &mut impl Read, bytes: &mut Vec<u8>, wanted: usize) -> Parsed<bool> {
    bytes.reserve_exact(wanted);
    let read = source.take(wanted as u64).read_to_end(bytes);
    Ok(read.map_err(|error| Fault::Io(error.kind()))? == wanted)
}

/// Reads the opcodes that describe the next key, and the byte after them.
#[inline]
fn attributes(cursor: &mut Cursor) -> Parsed<(u8, Option<i64>, Option<Usage>)> {
    let (mut deadline, mut usage) = (NO_DEADLINE, None);
    loop {
        match cursor.byte()? {
            opcode::DEADLINE_MS => deadline = cursor.int::<8>()?,
            opcode::DEADLINE_SECONDS => deadline = cursor.int::<4>()? * 1000,
            opcode::IDLE => usage = Some(Usage::IdleSeconds(cursor.length()? as u64)),
            opcode::FREQUENCY => usage = Some(Usage::Frequency(cursor.byte()?)),
            tag => return Ok((tag, (deadline != NO_DEADLINE).then_some(deadline), usage)),
        }
    }
}

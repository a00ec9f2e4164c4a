//! The format's numbers: versions, opcodes and value types.

use super::{Checksum, Fault};
use crate::text::number;

pub const HEADER_LEN: usize = 9;

/// Redis and Valkey share versions up to 11, and give later types different meanings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Redis,
    Valkey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    pub(super) const CHECKSUM: Self = Self(5);
    /// The first with DUMP, and the lowest that is written.
    pub const OLDEST: Self = Self(6);
    pub(super) const AUX: Self = Self(7);
    pub(super) const BINARY_SCORES: Self = Self(8);
    pub(super) const USAGE: Self = Self(9);
    pub(super) const FUNCTIONS: Self = Self(10);
    /// The last that Redis and Valkey share.
    pub const COMMON: Self = Self(11);
    pub const FIELD_DEADLINES: Self = Self(12);
    pub const REDIS: Self = Self(14);
    pub const VALKEY: Self = Self(80);

    pub fn dialect(self) -> Dialect {
        if self == Self::VALKEY { Dialect::Valkey } else { Dialect::Redis }
    }

    pub(super) fn known(self) -> Result<Self, Fault> {
        let is_known = self <= Self::REDIS || self == Self::VALKEY;
        if is_known { Ok(self) } else { Err(Fault::Version(self.0)) }
    }

    pub(super) fn of_header(header: &[u8]) -> Result<Self, Fault> {
        let digits = strip_signature(header).ok_or(Fault::NotRdb)?;
        let zeros = digits.iter().take_while(|&&digit| digit == b'0').count();
        Self(number::parse_u64(&digits[zeros..]).ok_or(Fault::NotRdb)? as u16).known()
    }
}

fn strip_signature(start: &[u8]) -> Option<&[u8]> {
    start.strip_prefix(b"REDIS").or_else(|| start.strip_prefix(b"VALKEY"))
}

/// Whether a file that starts with these bytes is, or begins with, an RDB.
pub fn has_signature(start: &[u8]) -> bool {
    strip_signature(start).is_some()
}

/// A file's first bytes. Their length is fixed, so they can be written last.
pub fn header(version: Version) -> [u8; HEADER_LEN] {
    let text = match version.dialect() {
        Dialect::Redis => format!("REDIS{:04}", version.0),
        Dialect::Valkey => format!("VALKEY{:03}", version.0),
    };
    text.as_bytes().try_into().expect("a version has at most four digits")
}

/// A file's last bytes, given the checksum of all that lies between them and the header. Without
/// one, the file says that it has no checksum.
pub fn footer(version: Version, body: Option<Checksum>) -> [u8; 9] {
    let mut whole = Checksum::default();
    if let Some(body) = body {
        whole = Checksum::of(&header(version)).then(body);
        whole.update(&[opcode::END]);
    }
    let mut footer = [opcode::END; 9];
    footer[1..].copy_from_slice(&whole.bytes());
    footer
}

/// What the eviction policy knew about a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

pub mod opcode {
    /// Module metadata for the next key in Redis; a slot migration under way in Valkey.
    pub const EXTENSION: u8 = 243;
    pub const SLOT_INFO: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const DRAFT_FUNCTION: u8 = 246;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const SIZE_HINT: u8 = 251;
    pub const DEADLINE_MS: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// The value types that are written. `read::layout` knows the rest.
pub mod tag {
    use super::{StreamForm, Version};

    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const VALKEY_TIMED_HASH: u8 = 22;
    pub const TIMED_HASH: u8 = 24;

    /// Each form of a stream, in order, with its tag and the version that brought it.
    pub const STREAMS: [(u8, Version, StreamForm); 5] = [
        (15, Version(9), StreamForm::Plain),
        (19, Version(10), StreamForm::Counters),
        (21, Version(11), StreamForm::Activity),
        (26, Version(13), StreamForm::Producers),
        (27, Version(14), StreamForm::Released),
    ];
}

/// The forms of a stream, each named for what it adds to the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamForm {
    Plain,
    /// How many entries were added and read, and the highest ID deleted.
    Counters,
    /// When each consumer last got an entry.
    Activity,
    Producers,
    /// The pending entries that have no owner.
    Released,
}

impl StreamForm {
    pub fn of(tag: u8) -> Option<Self> {
        tag::STREAMS.into_iter().find(|known| known.0 == tag).map(|(.., form)| form)
    }
}

/// The first byte of a length, or of a string that has none.
pub mod prefix {
    pub const LEN_14: u8 = 0x40;
    pub const LEN_32: u8 = 0x80;
    pub const LEN_64: u8 = 0x81;
    pub const INT_8: u8 = 0xc0;
    pub const INT_16: u8 = 0xc1;
    pub const INT_32: u8 = 0xc2;
    pub const COMPRESSED: u8 = 0xc3;
}

/// The deadline that stands for none, on a key or on a field in Valkey's form.
pub const NO_DEADLINE: i64 = -1;

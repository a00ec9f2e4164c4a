//! Writing. Collections are written element by element, in the oldest forms that hold them: every
//! server reads those, and they can be produced a piece at a time.

use super::format::{NO_DEADLINE, opcode, prefix, tag};
use super::{Dialect, Usage, Version, lzf, write_stream};
use crate::text::number;
use crate::value::hash::Field;
use crate::value::list::{Element, End};
use crate::value::zset::{Entry, Order};
use crate::value::{Collection, Str, View};

/// Shorter strings are not worth compressing.
const MIN_COMPRESSED: usize = 21;
/// Nor are shorter elements of a collection, where trying would take most of the time.
const MIN_COMPRESSED_ELEMENT: usize = 64;
/// What compression must save to pay for its own header.
const MIN_SAVING: usize = 4;
const MAX_INT_DIGITS: usize = "-2147483648".len();

/// Appends pieces of a file to buffers, and keeps the lowest version that holds them all.
#[derive(Clone)]
pub struct Encoder {
    compress: bool,
    dialect: Dialect,
    version: Version,
}

/// How a value was announced, which decides how its fields are written.
#[derive(Clone, Copy)]
pub struct Head {
    pub(super) tag: u8,
    /// A hash's soonest field deadline, from which the others count.
    base: i64,
}

impl Encoder {
    pub fn new(compress: bool) -> Self {
        Self { compress, dialect: Dialect::Redis, version: Version::OLDEST }
    }

    /// Chooses whose form to use for data that Redis and Valkey write differently.
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    pub fn compresses(&self) -> bool {
        self.compress
    }

    /// The lowest version that holds everything written so far. A file's is its encoders' highest.
    pub fn version(&self) -> Version {
        self.version
    }

    #[inline]
    fn require(&mut self, version: Version) {
        self.version = self.version.max(version);
    }

    pub fn aux(&mut self, out: &mut Vec<u8>, name: &[u8], value: &[u8]) {
        self.require(Version::AUX);
        out.push(opcode::AUX);
        self.text(out, name);
        self.text(out, value);
    }

    /// A function library's source.
    pub fn function(&mut self, out: &mut Vec<u8>, source: &[u8]) {
        self.require(Version::FUNCTIONS);
        out.push(opcode::FUNCTION);
        self.text(out, source);
    }

    /// Names the database of the keys that follow. A file may switch as often as it likes.
    pub fn select(&mut self, out: &mut Vec<u8>, db: usize) {
        out.push(opcode::SELECT);
        push_len(out, db as u64);
    }

    /// Tells a loader how many keys the selected database has in all, and how many have deadlines.
    pub fn size_hint(&mut self, out: &mut Vec<u8>, keys: usize, timed: usize) {
        self.require(Version::AUX);
        out.push(opcode::SIZE_HINT);
        push_len(out, keys as u64);
        push_len(out, timed as u64);
    }

    /// Describes the key that follows.
    pub fn usage(&mut self, out: &mut Vec<u8>, usage: Usage) {
        self.require(Version::USAGE);
        match usage {
            Usage::IdleSeconds(seconds) => {
                out.push(opcode::IDLE);
                push_len(out, seconds);
            }
            Usage::Frequency(counter) => out.extend([opcode::FREQUENCY, counter]),
        }
    }

    /// A whole key.
    #[inline]
    pub fn key(&mut self, out: &mut Vec<u8>, key: &[u8], deadline: Option<i64>, value: View) {
        let head = self.choose_head(value);
        push_name(out, head, key, deadline);
        self.body(out, head, value);
    }

    /// The start of a key that is written in pieces. Exactly what `value` holds now must follow:
    /// a string's bytes as they are, a list's `element`s from the left, a stream's parts, or in
    /// any order a set's `member`s, a hash's `field`s or a sorted set's `entry`s.
    pub fn head(
        &mut self,
        out: &mut Vec<u8>,
        key: &[u8],
        deadline: Option<i64>,
        value: View,
    ) -> Head {
        let head = self.choose_head(value);
        push_name(out, head, key, deadline);
        push_size(out, head, value);
        head
    }

    #[inline]
    pub fn element(&self, out: &mut Vec<u8>, element: Element) {
        match element {
            Element::Text(text) => self.bytes(out, text),
            Element::Integer(integer) => push_int(out, integer),
        }
    }

    #[inline]
    pub fn member(&self, out: &mut Vec<u8>, member: &[u8]) {
        self.text(out, member);
    }

    #[inline]
    pub fn field(&self, out: &mut Vec<u8>, head: Head, field: Field) {
        if head.tag == tag::TIMED_HASH {
            push_len(out, field.deadline.map_or(0, |deadline| deadline.abs_diff(head.base) + 1));
        }
        self.text(out, field.name);
        self.text(out, field.value);
        if head.tag == tag::VALKEY_TIMED_HASH {
            out.extend(field.deadline.unwrap_or(NO_DEADLINE).to_le_bytes());
        }
    }

    #[inline]
    pub fn entry(&self, out: &mut Vec<u8>, entry: Entry) {
        self.text(out, entry.member);
        out.extend(entry.score.to_le_bytes());
    }

    /// A value with no key, as in a DUMP payload.
    pub(super) fn value(&mut self, out: &mut Vec<u8>, value: View) {
        let head = self.choose_head(value);
        out.push(head.tag);
        self.body(out, head, value);
    }

    #[inline]
    fn choose_head(&mut self, value: View) -> Head {
        let (tag, version, base) = match value {
            View::String(_) => (tag::STRING, Version::OLDEST, 0),
            View::List(_) => (tag::LIST, Version::OLDEST, 0),
            View::Set(_) => (tag::SET, Version::OLDEST, 0),
            View::SortedSet(_) => (tag::SORTED_SET, Version::BINARY_SCORES, 0),
            View::Stream(stream) => {
                let (tag, version) = write_stream::choose_form(stream, self.dialect);
                (tag, version, 0)
            }
            View::Hash(hash) => match (hash.next_deadline(), self.dialect) {
                (None, _) => (tag::HASH, Version::OLDEST, 0),
                (Some(base), Dialect::Redis) => (tag::TIMED_HASH, Version::FIELD_DEADLINES, base),
                (Some(_), Dialect::Valkey) => (tag::VALKEY_TIMED_HASH, Version::VALKEY, 0),
            },
        };
        self.require(version);
        Head { tag, base }
    }

    #[inline]
    fn body(&self, out: &mut Vec<u8>, head: Head, value: View) {
        if !matches!(value, View::String(_)) {
            push_size(out, head, value);
        }
        match value {
            View::String(Str::Int(int)) => push_int(out, int),
            View::String(string) => self.string(out, &string.bytes(), MIN_COMPRESSED),
            View::List(list) => list.iter(End::Left, 0).for_each(|it| self.element(out, it)),
            View::Set(set) => set.iter().for_each(|member| self.member(out, &member)),
            View::Hash(hash) => hash.iter().for_each(|field| self.field(out, head, field)),
            View::Stream(it) => head.stream_parts(it).for_each(|it| _ = self.stream_part(out, it)),
            View::SortedSet(set) => {
                // Redis builds a skip list fastest from the highest score down.
                let order = if set.is_packed() { Order::Ascending } else { Order::Descending };
                set.range(0..set.len(), order).for_each(|entry| self.entry(out, entry));
            }
        }
    }

    /// A string that may spell a small integer.
    #[inline]
    fn text(&self, out: &mut Vec<u8>, text: &[u8]) {
        match (text.len() <= MAX_INT_DIGITS).then(|| number::parse_i64(text)).flatten() {
            Some(int) => push_int(out, int),
            None => self.bytes(out, text),
        }
    }

    #[inline]
    pub(super) fn bytes(&self, out: &mut Vec<u8>, bytes: &[u8]) {
        self.string(out, bytes, MIN_COMPRESSED_ELEMENT);
    }

    #[inline]
    fn string(&self, out: &mut Vec<u8>, bytes: &[u8], least_compressed: usize) {
        if !(self.compress && bytes.len() >= least_compressed && push_compressed(out, bytes)) {
            push_raw(out, bytes);
        }
    }
}

/// A key is written as it is, so that a loader can route it without decoding anything.
#[inline]
fn push_name(out: &mut Vec<u8>, head: Head, key: &[u8], deadline: Option<i64>) {
    if let Some(deadline) = deadline {
        out.push(opcode::DEADLINE_MS);
        out.extend(deadline.to_le_bytes());
    }
    out.push(head.tag);
    push_raw(out, key);
}

fn push_size(out: &mut Vec<u8>, head: Head, value: View) {
    if head.tag == tag::TIMED_HASH {
        out.extend(head.base.to_le_bytes());
    }
    if !matches!(value, View::Stream(_)) {
        push_len(out, value.size() as u64);
    }
}

#[inline(always)]
pub(super) fn push_len(out: &mut Vec<u8>, len: u64) {
    match len {
        ..0x40 => out.push(len as u8),
        0x40..0x4000 => out.extend([prefix::LEN_14 | (len >> 8) as u8, len as u8]),
        0x4000..=0xffff_ffff => {
            out.push(prefix::LEN_32);
            out.extend((len as u32).to_be_bytes());
        }
        _ => {
            out.push(prefix::LEN_64);
            out.extend(len.to_be_bytes());
        }
    }
}

#[inline]
pub(super) fn push_raw(out: &mut Vec<u8>, bytes: &[u8]) {
    push_len(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
fn push_int(out: &mut Vec<u8>, int: i64) {
    let [a, b, c, d, ..] = int.to_le_bytes();
    if i8::try_from(int).is_ok() {
        out.extend([prefix::INT_8, a]);
    } else if i16::try_from(int).is_ok() {
        out.extend([prefix::INT_16, a, b]);
    } else if i32::try_from(int).is_ok() {
        out.extend([prefix::INT_32, a, b, c, d]);
    } else {
        push_raw(out, itoa::Buffer::new().format(int).as_bytes());
    }
}

/// Appends the string compressed, if that makes it shorter.
fn push_compressed(out: &mut Vec<u8>, bytes: &[u8]) -> bool {
    let start = out.len();
    out.push(prefix::COMPRESSED);
    // The first length holds the place of the compressed one, which may use the same width.
    push_len(out, bytes.len() as u64);
    let width = out.len() - start - 1;
    push_len(out, bytes.len() as u64);
    let data = out.len();
    if !lzf::compress(bytes, bytes.len() - MIN_SAVING, out) {
        out.truncate(start);
        return false;
    }
    let len = ((out.len() - data) as u64).to_be_bytes();
    match &mut out[start + 1..][..width] {
        [short] => *short = len[7],
        [high, low] => [*high, *low] = [prefix::LEN_14 | len[6], len[7]],
        wide => wide[1..].copy_from_slice(&len[9 - width..]),
    }
    true
}

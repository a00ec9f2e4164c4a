//! HyperLogLog sketches, kept in strings in Redis's two formats, byte for byte.
//!
//! A 16-byte header holds `HYLL`, the format, and the last count in little-endian order with its top
//! bit set when stale. 16,384 registers follow. Clients can write any bytes here, so a sketch is
//! never trusted.

mod dense;
mod estimate;
mod hash;
mod self_test;
mod sparse;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

pub use hash::Mark;
pub use self_test::self_test;
use sparse::{Cursor, Raised};

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;

const MAGIC: &[u8] = b"HYLL";
const FORMAT_AT: usize = 4;
const COUNT_AT: usize = 8;
const HEADER_LEN: usize = 16;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;

/// A sparse sketch's runs do not add up to its registers.
#[derive(Debug, PartialEq)]
pub struct Corrupt;

/// A string with a sound header.
#[derive(Clone, Copy)]
pub struct Sketch<'a>(&'a [u8]);

impl<'a> Sketch<'a> {
    pub const EMPTY: Sketch<'static> = Sketch(b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff");

    #[inline]
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let (header, body) = bytes.split_at_checked(HEADER_LEN)?;
        let is_known =
            header[FORMAT_AT] == SPARSE || (header[FORMAT_AT] == DENSE && body.len() == dense::LEN);
        (header.starts_with(MAGIC) && is_known).then_some(Self(bytes))
    }

    #[inline]
    pub fn is_dense(self) -> bool {
        self.0[FORMAT_AT] == DENSE
    }

    fn body(self) -> &'a [u8] {
        &self.0[HEADER_LEN..]
    }

    #[inline]
    pub fn cached_count(self) -> Option<i64> {
        let count = i64::from_le_bytes(*self.0[COUNT_AT..].first_chunk()?);
        (count >= 0).then_some(count)
    }

    pub fn count(self) -> Result<i64, Corrupt> {
        if self.is_dense() {
            return Ok(self.with_values(estimate::tally).estimate());
        }
        Ok(sparse::tally(self.0)?.estimate())
    }

    /// Shows `read` a byte for each register of the sketch, which must be dense.
    #[inline]
    pub fn with_values<R>(self, read: impl FnOnce(&[u8; REGISTERS]) -> R) -> R {
        let mut values = [0; REGISTERS];
        dense::unpack(self.0, &mut values);
        read(&values)
    }

    /// Whether adding `mark` would change the sketch.
    #[inline]
    pub fn is_raised_by(self, mark: Mark) -> Result<bool, Corrupt> {
        let value = match self.is_dense() {
            true => dense::get(self.body(), mark.index),
            false => sparse::get(self.0, mark.index)?,
        };
        Ok(value < mark.value)
    }

    /// A sparse sketch's runs, in the notation of PFDEBUG DECODE.
    pub fn describe_runs(self) -> String {
        sparse::describe(self.body())
    }
}

/// Adds to the dense sketch in `bytes`, and returns how many marks changed it.
#[inline]
pub fn add_to_dense(bytes: &mut [u8], marks: impl Iterator<Item = Mark>) -> usize {
    mark_stale(bytes);
    marks.filter(|&mark| dense::raise(&mut bytes[HEADER_LEN..], mark)).count()
}

pub fn cache_count(bytes: &mut [u8], count: i64) {
    bytes[COUNT_AT..HEADER_LEN].copy_from_slice(&count.to_le_bytes());
}

fn mark_stale(bytes: &mut [u8]) {
    bytes[HEADER_LEN - 1] |= 0x80;
}

/// The union of any number of sketches, as a dense sketch.
pub struct Union {
    bytes: [u8; HEADER_LEN + dense::LEN],
    is_blank: bool,
}

impl Default for Union {
    #[inline]
    fn default() -> Self {
        Self { bytes: [0; HEADER_LEN + dense::LEN], is_blank: true }
    }
}

impl Union {
    pub fn include(&mut self, sketch: Sketch) -> Result<(), Corrupt> {
        let was_blank = std::mem::take(&mut self.is_blank);
        let body = &mut self.bytes[HEADER_LEN..];
        if !sketch.is_dense() {
            return sparse::visit(sketch.0, Cursor::START, |value, registers| {
                if value > 0 {
                    registers.for_each(|index| _ = dense::raise(body, Mark { index, value }));
                }
            });
        } else if was_blank {
            body.copy_from_slice(sketch.body());
        } else {
            dense::merge(&mut self.bytes, sketch.0);
        }
        Ok(())
    }

    /// Its header is all zeros.
    pub fn sketch(&self) -> Sketch<'_> {
        Sketch(&self.bytes)
    }

    /// Gives the dense sketch in `bytes` the union's values.
    pub fn overwrite(&self, bytes: &mut [u8]) {
        mark_stale(bytes);
        bytes[HEADER_LEN..].copy_from_slice(self.sketch().body());
    }
}

/// The marks that would give registers these values.
fn marks(values: &[u8; REGISTERS]) -> impl Iterator<Item = Mark> {
    let words = values.as_chunks::<8>().0.iter().enumerate().filter(|(_, word)| **word != [0; 8]);
    let indexes = words.flat_map(|(at, _)| at * 8..at * 8 + 8);
    indexes.map(|index| Mark { index, value: values[index] }).filter(|mark| mark.value > 0)
}

type Buffer = SmallVec<[u8; 3072]>;

/// A copy of a sketch, for changes that may alter its length or find it corrupt half way. Under the
/// default `hll-sparse-max-bytes`, a sparse one fits on the stack.
#[derive(Default)]
pub struct Draft(Buffer);

impl Draft {
    #[inline]
    pub fn load(&mut self, sketch: Sketch) {
        self.0.clear();
        self.0.extend_from_slice(sketch.0);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn sketch(&self) -> Sketch<'_> {
        Sketch(&self.0)
    }

    /// Returns whether the sketch changed. It turns dense rather than grow past `sparse_limit`.
    pub fn add(&mut self, mark: Mark, sparse_limit: usize) -> Result<bool, Corrupt> {
        let mut cursor = Cursor::START;
        let changed = self.raise(&mut cursor, mark, sparse_limit)?;
        if changed {
            mark_stale(&mut self.0);
        }
        Ok(changed)
    }

    fn raise(&mut self, from: &mut Cursor, mark: Mark, limit: usize) -> Result<bool, Corrupt> {
        if !self.sketch().is_dense() {
            match sparse::raise(&mut self.0, from, mark, limit)? {
                Raised::No => return Ok(false),
                Raised::Yes => return Ok(true),
                Raised::NeedsDense => self.make_dense()?,
            }
        }
        Ok(dense::raise(&mut self.0[HEADER_LEN..], mark))
    }

    pub fn make_dense(&mut self) -> Result<(), Corrupt> {
        let mut union = Union::default();
        union.include(self.sketch())?;
        self.replace_body(&union);
        Ok(())
    }

    fn replace_body(&mut self, union: &Union) {
        self.0.truncate(HEADER_LEN);
        self.0.reserve_exact(dense::LEN);
        self.0.extend_from_slice(union.sketch().body());
        self.0[FORMAT_AT] = DENSE;
    }

    /// Takes the values of a union that includes this sketch. With no limit, it turns dense.
    pub fn merge(&mut self, union: &Union, sparse_limit: Option<usize>) -> Result<(), Corrupt> {
        mark_stale(&mut self.0);
        let Some(limit) = sparse_limit else {
            self.replace_body(union);
            return Ok(());
        };
        let mut cursor = Cursor::START;
        union.sketch().with_values(|values| {
            marks(values).try_for_each(|mark| self.raise(&mut cursor, mark, limit).map(drop))
        })
    }
}

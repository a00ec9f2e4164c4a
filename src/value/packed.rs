//! Short strings packed in one buffer.
//!
//! An item is one length byte and then its bytes. From 255 bytes up, the length byte is 255 and
//! the real length follows in four more.

use std::mem;
use std::ops::Range;

use super::key::are_same;
use crate::memory;

/// No buffer should grow past this, whatever the configured limits say.
pub const MAX_BYTES: usize = 1 << 30;

const LONG: u8 = u8::MAX;
const LONG_PREFIX: usize = 1 + size_of::<u32>();
const HEADER: usize = size_of::<u32>();
const TAG_BITS: u32 = 2;

/// The bytes that an item of `len` bytes takes.
#[inline]
pub const fn encoded_len(len: usize) -> usize {
    len + if len < LONG as usize { 1 } else { LONG_PREFIX }
}

/// Writes `item` at the start of `out`, and returns what is left of `out`.
#[inline]
pub fn encode<'a>(out: &'a mut [u8], item: &[u8]) -> &'a mut [u8] {
    let (own, rest) = out.split_at_mut(encoded_len(item.len()));
    let (prefix, bytes) = own.split_at_mut(own.len() - item.len());
    if let [short] = prefix {
        *short = item.len() as u8;
    } else {
        let len = u32::try_from(item.len()).expect("an item is shorter than 4 GiB");
        prefix[0] = LONG;
        prefix[1..].copy_from_slice(&len.to_le_bytes());
    }
    bytes.copy_from_slice(item);
    rest
}

/// Where an item's bytes lie, counted from its first byte. `long` reads the four bytes after that.
#[inline]
pub(super) fn span(first: u8, long: impl FnOnce() -> [u8; 4]) -> Range<usize> {
    match first {
        LONG => LONG_PREFIX..LONG_PREFIX + u32::from_le_bytes(long()) as usize,
        short => 1..1 + short as usize,
    }
}

/// The first item of `bytes` and the bytes after it, unless `bytes` is empty.
#[inline(always)]
pub fn decode(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let span = span(*bytes.first()?, || [bytes[1], bytes[2], bytes[3], bytes[4]]);
    let (own, rest) = bytes.split_at(span.end);
    Some((&own[span.start..], rest))
}

/// The items encoded in a slice, first to last.
#[derive(Clone, Debug, Default)]
pub struct Items<'a> {
    rest: &'a [u8],
    end: usize,
}

impl<'a> Items<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, end: bytes.len() }
    }

    /// Where the next item starts.
    #[inline]
    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (item, rest) = decode(self.rest)?;
        self.rest = rest;
        Some(item)
    }
}

/// Counted items in an allocation of exactly their size. Offsets count from the first item, and
/// one is good until something before it changes.
#[derive(Clone, Debug, Default)]
pub struct Packed(Box<[u8]>);

impl Packed {
    #[inline]
    fn header(&self) -> u32 {
        self.0.first_chunk().map_or(0, |header| u32::from_le_bytes(*header))
    }

    /// The number of items.
    #[inline]
    pub fn len(&self) -> usize {
        (self.header() >> TAG_BITS) as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// An empty buffer that carries a number below 4, for an owner with several layouts.
    pub fn tagged(tag: u8) -> Self {
        assert!(tag < 1 << TAG_BITS);
        Self(u32::from(tag).to_le_bytes().into())
    }

    #[inline]
    pub fn tag(&self) -> u8 {
        (self.header() % (1 << TAG_BITS)) as u8
    }

    /// The encoded items. Their length is the offset at which to append.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.get(HEADER..).unwrap_or_default()
    }

    #[inline]
    pub fn iter(&self) -> Items<'_> {
        Items::new(self.bytes())
    }

    #[inline]
    pub fn iter_from(&self, offset: usize) -> Items<'_> {
        Items { rest: &self.bytes()[offset..], end: self.bytes().len() }
    }

    /// The offset of the first item equal to `wanted`, looking only at every `stride`th.
    #[inline]
    pub fn find(&self, wanted: &[u8], stride: usize) -> Option<usize> {
        let mut items = self.iter();
        loop {
            let (offset, item) = (items.offset(), items.next()?);
            if are_same(item, wanted) {
                return Some(offset);
            }
            for _ in 1..stride {
                items.next();
            }
        }
    }

    pub fn push(&mut self, items: &[&[u8]]) {
        self.insert(self.bytes().len(), items);
    }

    pub fn insert(&mut self, offset: usize, items: &[&[u8]]) {
        self.replace(offset, 0, items);
    }

    pub fn remove(&mut self, offset: usize, count: usize) {
        self.replace(offset, count, &[]);
    }

    /// Puts `items` in place of the `count` items that start at `offset`.
    #[inline]
    pub fn replace(&mut self, offset: usize, count: usize, items: &[&[u8]]) {
        let mut old = self.iter_from(offset);
        for _ in 0..count {
            old.next().expect("the items to replace exist");
        }
        let size = items.iter().map(|item| encoded_len(item.len())).sum();
        let gap = self.splice(offset..old.offset(), size, self.len() - count + items.len());
        items.iter().fold(gap, |gap, item| encode(gap, item));
    }

    /// Moves the items in `range` to the offset `to`, which is not among them.
    pub fn shift(&mut self, range: Range<usize>, to: usize) {
        let bytes = &mut self.0[HEADER..];
        if to <= range.start {
            bytes[to..range.end].rotate_right(range.len());
        } else {
            bytes[range.start..to].rotate_left(range.len());
        }
    }

    /// Turns the bytes in `range` into a gap of `size` bytes for the caller to fill, after which
    /// the buffer holds `len` items.
    pub(super) fn splice(&mut self, range: Range<usize>, size: usize, len: usize) -> &mut [u8] {
        let header = u32::try_from(len << TAG_BITS).expect("a buffer is under its size limit");
        let header = header | u32::from(self.tag());
        let (start, tail) = (HEADER + range.start, HEADER + range.end..HEADER + self.bytes().len());
        let total = start + size + tail.len();
        if total != self.0.len() {
            let mut buffer = mem::take(&mut self.0).into_vec();
            if total > buffer.len() {
                buffer.reserve_exact(total - buffer.len());
                buffer.resize(total, 0);
            }
            buffer.copy_within(tail, start + size);
            // A shrinking realloc would keep the larger block.
            let smaller_block = memory::footprint(total) < memory::footprint(buffer.len());
            buffer.truncate(total);
            self.0 = if smaller_block { buffer.as_slice().into() } else { buffer.into() };
        }
        self.0[..HEADER].copy_from_slice(&header.to_le_bytes());
        &mut self.0[start..start + size]
    }

    #[inline]
    pub fn prefetch(&self) {
        memory::prefetch_bytes(&self.0);
    }

    /// The heap bytes owned.
    pub fn memory(&self) -> usize {
        memory::footprint(self.0.len())
    }
}

/// Gathers items for a buffer that is then allocated once.
#[derive(Default)]
pub(super) struct Builder {
    bytes: smallvec::SmallVec<[u8; 1024]>,
    len: usize,
}

impl Builder {
    #[inline]
    pub fn push(&mut self, item: &[u8]) {
        if item.len() < LONG.into() {
            self.bytes.push(item.len() as u8);
            self.bytes.extend_from_slice(item);
        } else {
            let start = self.bytes.len();
            self.bytes.resize(start + encoded_len(item.len()), 0);
            encode(&mut self.bytes[start..], item);
        }
        self.len += 1;
    }

    pub fn finish(&self, tag: u8) -> Packed {
        let header = u32::try_from(self.len << TAG_BITS).expect("a buffer is under its size limit");
        Packed([&(header | u32::from(tag)).to_le_bytes(), &self.bytes[..]].concat().into())
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Packed {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut builder = Builder::default();
        items.into_iter().for_each(|item| builder.push(item.as_ref()));
        builder.finish(0)
    }
}

/// Whether no two of `items` have the same name.
pub(super) fn are_distinct<T>(items: &[T], name: impl Fn(&T) -> &[u8]) -> bool {
    const MOST_COMPARED: usize = 12;
    if items.len() > MOST_COMPARED {
        let mut seen = hashbrown::HashSet::with_capacity(items.len());
        return items.iter().all(|item| seen.insert(name(item)));
    }
    items
        .iter()
        .map(&name)
        .enumerate()
        .all(|(index, own)| items[..index].iter().map(&name).all(|other| !are_same(other, own)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_a_vector_of_strings() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut packed, mut model) = (Packed::tagged(2), Vec::<Vec<u8>>::new());
        let size_of_all = |items: &[Vec<u8>]| items.iter().map(|it| encoded_len(it.len())).sum();
        for _ in 0..3000 {
            let index = rng.usize(..=model.len());
            let count = rng.usize(..=(model.len() - index).min(3));
            let new: Vec<_> = (0..rng.usize(..3))
                .map(|_| vec![rng.u8(253..); [0, 1, 7, 254, 255, 256, 700][rng.usize(..7)]])
                .collect();
            packed.replace(
                size_of_all(&model[..index]),
                count,
                &new.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            );
            model.splice(index..index + count, new);

            assert!(packed.iter().eq(&model));
            assert_eq!((packed.len(), packed.tag()), (model.len(), 2));
            let found = (0..model.len()).step_by(2).find(|&at| model[at] == [254]);
            assert_eq!(packed.find(&[254], 2), found.map(|at| size_of_all(&model[..at])));
        }
    }
}

//! A run of elements in one allocation, with free room at both ends.

use std::mem;
use std::ops::Range;

use smallvec::SmallVec;

use super::End;
use super::element::{self, Element, Encoded};
use crate::memory;

/// The header's fields, each a `u32`: where the elements start and stop, and their number.
const START: usize = 0;
const STOP: usize = 4;
const LEN: usize = 8;
const HEADER: usize = 12;
/// A listpack's own header and end mark.
pub(super) const LISTPACK_OVERHEAD: usize = 7;

/// The header lies in the buffer so that a chunk, and with it a small list, is two words.
#[derive(Clone, Default)]
pub(super) struct Chunk(Box<[u8]>);

/// Takes one element off an end of `bytes`.
#[inline(always)]
pub(super) fn take<'a>(bytes: &mut &'a [u8], end: End) -> Option<Element<'a>> {
    if bytes.is_empty() {
        return None;
    }
    let (element, size) = match end {
        End::Left => element::first(bytes),
        End::Right => element::last(bytes),
    };
    *bytes = match end {
        End::Left => &bytes[size..],
        End::Right => &bytes[..bytes.len() - size],
    };
    Some(element)
}

impl Chunk {
    #[inline]
    pub fn prefetch(&self) {
        crate::memory::prefetch_bytes(&self.0);
    }

    /// An empty chunk into which `room` bytes can be pushed at `end` without moving any.
    pub fn with_room(room: usize, end: End) -> Self {
        let mut chunk = Self(vec![0; memory::footprint(HEADER + room)].into());
        let edge = if end == End::Left { chunk.0.len() } else { HEADER };
        chunk.set_header(edge..edge, 0);
        chunk
    }

    pub fn copy_of(bytes: &[u8], len: usize) -> Self {
        let mut chunk = Self::with_room(bytes.len(), End::Right);
        chunk.open(0, bytes.len(), len).copy_from_slice(bytes);
        chunk
    }

    #[inline]
    fn field(&self, at: usize) -> usize {
        let Some(header) = self.0.first_chunk::<HEADER>() else { return 0 };
        u32::from_ne_bytes(std::array::from_fn(|byte| header[at + byte])) as usize
    }

    #[inline]
    fn set_header(&mut self, span: Range<usize>, len: usize) {
        let header = &mut self.0[..HEADER];
        for (at, value) in [(START, span.start), (STOP, span.end), (LEN, len)] {
            let value = u32::try_from(value).expect("a chunk outgrew 4 GiB");
            header[at..at + 4].copy_from_slice(&value.to_ne_bytes());
        }
    }

    #[inline]
    fn span(&self) -> Range<usize> {
        self.field(START)..self.field(STOP)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.field(LEN)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0[self.span()]
    }

    /// The size of a listpack with the same elements.
    #[inline]
    pub fn listpack_size(&self) -> usize {
        self.span().len() + LISTPACK_OVERHEAD
    }

    pub fn memory(&self) -> usize {
        self.0.len()
    }

    /// The bytes taken by the elements before `index`, counted from the nearer end.
    #[inline]
    fn offset_of(&self, index: usize) -> usize {
        let mut rest = self.bytes();
        let size = rest.len();
        if index <= self.len() / 2 {
            (0..index).for_each(|_| _ = take(&mut rest, End::Left));
            size - rest.len()
        } else {
            (index..self.len()).for_each(|_| _ = take(&mut rest, End::Right));
            rest.len()
        }
    }

    /// The elements left after skipping `count` at `end`.
    #[inline]
    pub fn bytes_past(&self, end: End, count: usize) -> &[u8] {
        match end {
            End::Left => &self.bytes()[self.offset_of(count)..],
            End::Right => &self.bytes()[..self.offset_of(self.len() - count)],
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, text: &[u8]) {
        let encoded = Encoded::new(text);
        let offset = if end == End::Left { 0 } else { self.span().len() };
        if self.0.is_empty() {
            *self = Self::with_room(encoded.size(), end);
        }
        encoded.write(self.open_towards(end, offset, encoded.size(), 1));
    }

    pub fn insert(&mut self, index: usize, text: &[u8]) {
        let encoded = Encoded::new(text);
        encoded.write(self.open(self.offset_of(index), encoded.size(), 1));
    }

    pub fn replace(&mut self, index: usize, text: &[u8]) {
        let (encoded, offset) = (Encoded::new(text), self.offset_of(index));
        let (_, old_size) = element::first(&self.bytes()[offset..]);
        let at = self.span().start + offset;
        if old_size == encoded.size() {
            encoded.write(&mut self.0[at..at + old_size]);
        } else {
            self.cut(std::slice::from_ref(&(offset..offset + old_size)));
            encoded.write(self.open(offset, encoded.size(), 1));
            self.give_back_room();
        }
    }

    pub fn append(&mut self, other: &Self) {
        let gap = self.open(self.span().len(), other.span().len(), other.len());
        gap.copy_from_slice(other.bytes());
    }

    /// Two chunks: the elements before `index`, and the rest.
    pub fn split(&self, index: usize) -> [Self; 2] {
        let (left, right) = self.bytes().split_at(self.offset_of(index));
        [Self::copy_of(left, index), Self::copy_of(right, self.len() - index)]
    }

    /// Drops `count` elements, which must be there, at `end`.
    #[inline]
    pub fn drop_end(&mut self, end: End, count: usize) {
        let (span, kept) = (self.span(), self.bytes_past(end, count).len());
        let span = match end {
            End::Left => span.end - kept..span.end,
            End::Right => span.start..span.start + kept,
        };
        self.set_header(span, self.len() - count);
    }

    /// The offsets of up to `most` elements equal to `wanted`, sought from `end`, in order.
    pub fn find(&self, wanted: Element, end: End, most: usize) -> SmallVec<[Range<usize>; 8]> {
        let (mut rest, mut found) = (self.bytes(), SmallVec::new());
        let size = rest.len();
        while found.len() < most {
            let before = rest.len();
            match (take(&mut rest, end), end) {
                (None, _) => break,
                (Some(element), _) if element != wanted => {}
                (_, End::Left) => found.push(size - before..size - rest.len()),
                (_, End::Right) => found.push(rest.len()..before),
            }
        }
        if end == End::Right {
            found.reverse();
        }
        found
    }

    /// Removes the elements at these ascending offsets.
    pub fn cut(&mut self, holes: &[Range<usize>]) {
        let Some(first) = holes.first() else { return };
        let span = self.span();
        let mut stop = span.start + first.start;
        for (index, hole) in holes.iter().enumerate() {
            let next = holes.get(index + 1).map_or(span.len(), |next| next.start);
            self.0.copy_within(span.start + hole.end..span.start + next, stop);
            stop += next - hole.end;
        }
        self.set_header(span.start..stop, self.len() - holes.len());
    }

    /// Whether a smaller allocation would hold the elements.
    pub fn is_oversized(&self) -> bool {
        memory::footprint(HEADER + self.span().len()) < self.0.len()
    }

    /// A copy in the smallest allocation that holds it.
    pub fn fitted(&self) -> Self {
        Self::copy_of(self.bytes(), self.len())
    }

    /// Shrinks a chunk that is mostly free room.
    #[inline]
    pub fn give_back_room(&mut self) {
        if self.0.len() > 128 && self.span().len() < self.0.len() / 3 {
            *self = self.fitted();
        }
    }

    /// Makes a gap for `count` elements at `offset`, moving whichever side is shorter.
    fn open(&mut self, offset: usize, size: usize, count: usize) -> &mut [u8] {
        let end = if offset * 2 < self.span().len() { End::Left } else { End::Right };
        self.open_towards(end, offset, size, count)
    }

    #[inline]
    fn open_towards(&mut self, end: End, offset: usize, size: usize, count: usize) -> &mut [u8] {
        if self.room(end) < size {
            self.make_room(end, size);
        }
        let (old, at) = (self.span(), self.span().start + offset);
        let (span, moved, to) = match end {
            End::Left => (old.start - size..old.end, old.start..at, old.start - size),
            End::Right => (old.start..old.end + size, at..old.end, at + size),
        };
        if !moved.is_empty() {
            self.0.copy_within(moved, to);
        }
        self.set_header(span.clone(), self.len() + count);
        &mut self.0[span.start + offset..][..size]
    }

    #[inline]
    fn room(&self, end: End) -> usize {
        match end {
            End::Left => self.span().start.saturating_sub(HEADER),
            End::Right => self.0.len() - self.span().end,
        }
    }

    /// Every move leaves room in proportion to the bytes moved, which keeps pushes O(1) on
    /// average. The allocator's size classes supply most of it at no cost in memory.
    #[cold]
    fn make_room(&mut self, end: End, size: usize) {
        let (old, len, behind) = (self.span(), self.len(), self.room(end.opposite()));
        let needed = HEADER + old.len() + size;
        let capacity = memory::footprint(needed + old.len() / 32).max(self.0.len());
        let behind = behind.min((capacity - needed) / 2);
        let start = if end == End::Left { capacity - behind - old.len() } else { HEADER + behind };
        let span = start..start + old.len();
        if capacity == self.0.len() {
            self.0.copy_within(old, start);
        } else {
            let previous = mem::replace(&mut self.0, vec![0; capacity].into());
            self.0[span.clone()].copy_from_slice(&previous[old]);
        }
        self.set_header(span, len);
    }
}

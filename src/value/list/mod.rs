//! The list type: one chunk while Redis would keep a listpack, a deque of chunks beyond that.
//!
//! A list becomes large by itself as it grows. After removing or replacing elements, call
//! [`List::settle`] to let it become small again.

mod builder;
mod chunk;
mod deque;
mod element;
mod limit;
#[cfg(test)]
mod tests;

use std::collections::vec_deque;
use std::mem;

pub use builder::Builder;
use chunk::Chunk;
use deque::{Deque, Slot};
pub use element::{Element, Encoded};
pub use limit::Limit;

use super::{Collection, Garbage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

impl End {
    pub fn opposite(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }
}

#[derive(Clone)]
pub struct List(Layout);

#[derive(Clone)]
enum Layout {
    Small(Chunk),
    Large(Box<Deque>),
}

const _: () = assert!(size_of::<List>() <= 16);

impl Default for List {
    fn default() -> Self {
        Self(Layout::Small(Chunk::default()))
    }
}

impl List {
    /// The elements in order from one end, after skipping `skip` of them.
    #[inline]
    pub fn iter(&self, from: End, skip: usize) -> Iter<'_> {
        let bytes = match &self.0 {
            _ if skip >= self.len() => &[],
            Layout::Small(chunk) => chunk.bytes_past(from, skip),
            Layout::Large(deque) => return deque.iter(from, skip),
        };
        Iter { bytes, rest: Default::default(), from }
    }

    /// Becomes large if adding `count` elements of `bytes` in all would pass the limit.
    #[inline]
    pub fn expect(&mut self, count: usize, bytes: usize, limit: Limit) {
        if let Layout::Small(chunk) = &mut self.0
            && !limit.allows(chunk.listpack_size() + bytes, chunk.len() + count)
        {
            self.0 = Layout::Large(Box::new(Deque::new(mem::take(chunk), limit)));
        }
    }

    /// Becomes small if it is down to half the limit.
    #[inline]
    pub fn settle(&mut self, limit: Limit) {
        match &mut self.0 {
            Layout::Small(chunk) => chunk.give_back_room(),
            Layout::Large(deque) => {
                if let Some(chunk) = deque.only_chunk()
                    && limit.is_half_used(chunk.listpack_size(), chunk.len())
                {
                    self.0 = Layout::Small(chunk.fitted());
                }
            }
        }
    }

    #[inline]
    pub fn push(&mut self, end: End, text: &[u8], limit: Limit) {
        self.extend(end, std::iter::once(text), limit);
    }

    /// Pushes each of `texts` in turn.
    #[inline]
    pub fn extend<'a, I>(&mut self, end: End, texts: I, limit: Limit)
    where
        I: Iterator<Item = &'a [u8]> + Clone,
    {
        let (count, bytes) =
            texts.clone().fold((0, 0), |(count, bytes), text| (count + 1, bytes + text.len()));
        self.expect(count, bytes, limit);
        match &mut self.0 {
            Layout::Small(chunk) => texts.for_each(|text| chunk.push(end, text)),
            Layout::Large(deque) => texts.for_each(|text| deque.push(end, text)),
        }
    }

    /// Drops up to `count` elements at `end`. To pop them, read them with [`List::iter`] first.
    #[inline]
    pub fn drop_end(&mut self, end: End, count: usize) -> Option<Garbage> {
        let count = count.min(self.len());
        match &mut self.0 {
            _ if count == 0 => {}
            Layout::Small(chunk) => chunk.drop_end(end, count),
            Layout::Large(deque) => return deque.drop_end(end, count),
        }
        None
    }

    /// Inserts `text` on one side of the element at `index`, which must exist.
    pub fn insert(&mut self, index: usize, side: End, text: &[u8], limit: Limit) {
        self.expect(1, text.len(), limit);
        match &mut self.0 {
            Layout::Small(chunk) => chunk.insert(index + usize::from(side == End::Right), text),
            Layout::Large(deque) => deque.insert(index, side, text),
        }
    }

    /// Replaces the element at `index`, which must exist.
    pub fn replace(&mut self, index: usize, text: &[u8], limit: Limit) {
        self.expect(1, text.len(), limit);
        match &mut self.0 {
            Layout::Small(chunk) => chunk.replace(index, text),
            Layout::Large(deque) => deque.replace(index, text),
        }
    }

    /// Removes up to `most` elements equal to `text`, starting at `from`. Returns how many.
    pub fn remove_equal(&mut self, text: &[u8], from: End, most: usize) -> usize {
        match &mut self.0 {
            Layout::Small(chunk) => {
                let holes = chunk.find(Element::new(text), from, most);
                chunk.cut(&holes);
                holes.len()
            }
            Layout::Large(deque) => deque.remove_equal(Element::new(text), from, most),
        }
    }
}

impl Collection for List {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Layout::Small(chunk) => chunk.len(),
            Layout::Large(deque) => deque.len(),
        }
    }

    fn encoding(&self) -> &'static str {
        match self.0 {
            Layout::Small(_) => "listpack",
            Layout::Large(_) => "quicklist",
        }
    }

    fn memory(&self, samples: usize) -> usize {
        match &self.0 {
            Layout::Small(chunk) => chunk.memory(),
            Layout::Large(deque) => deque.memory(samples),
        }
    }

    #[inline]
    fn prefetch(&self) {
        if let Layout::Small(chunk) = &self.0 {
            chunk.prefetch();
        }
    }

    fn into_garbage(self) -> Option<Garbage> {
        match self.0 {
            Layout::Small(_) => None,
            Layout::Large(deque) => deque.into_garbage(),
        }
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    /// What is left of the current chunk.
    bytes: &'a [u8],
    rest: vec_deque::Iter<'a, Slot>,
    from: End,
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.bytes.is_empty() {
            let slot =
                if self.from == End::Left { self.rest.next() } else { self.rest.next_back() };
            self.bytes = slot?.bytes();
        }
        chunk::take(&mut self.bytes, self.from)
    }
}

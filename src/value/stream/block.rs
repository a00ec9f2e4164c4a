//! A run of entries in one buffer.
//!
//! The buffer starts with the first entry's field names, which later entries share if they can.
//! Each entry is a header (its size and two flags), its distance from the block's first ID, and
//! its values. A deleted entry stays, flagged, until its whole block goes.

use super::Id;
use crate::memory;
use crate::value::list::{Element, Encoded};

/// The flags have the values that they do in a listpack, but for the second being inverted.
const DELETED: u64 = 1;
const OWN_NAMES: u64 = 2;
const FLAG_BITS: u32 = 2;
/// A listpack's header and end mark.
const LISTPACK_FRAME: usize = 7;

#[derive(Clone)]
pub struct Block {
    /// The IDs at either end, deleted or not.
    pub first: Id,
    pub last: Id,
    live: u32,
    deleted: u32,
    /// No live entry lies before this offset.
    start: usize,
    /// The size of the names and entries in a listpack, which is what Redis's limit refers to.
    weight: usize,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub id: Id,
    flags: u64,
    /// Where the next entry starts.
    end: usize,
    /// The block's bytes, which start with the shared names.
    block: &'a [u8],
    body: &'a [u8],
}

#[inline]
fn push_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn varint_len(number: u64) -> usize {
    (number | 1).ilog2() as usize / 7 + 1
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first().expect("a number ends within its block");
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

/// The fewest bytes that hold an integer and its sign.
#[inline]
fn integer_len(integer: i64) -> usize {
    (64 - (integer ^ integer >> 63).leading_zeros() as usize) / 8 + 1
}

/// An element is twice its length, plus one for an integer, and then that many bytes.
#[inline]
fn push_element(out: &mut Vec<u8>, element: Element) {
    match element {
        Element::Text(text) => {
            push_varint(out, (text.len() as u64) << 1);
            out.extend_from_slice(text);
        }
        Element::Integer(integer) => {
            let len = integer_len(integer);
            out.push((len as u8) << 1 | 1);
            out.extend_from_slice(&integer.to_le_bytes()[..len]);
        }
    }
}

#[inline]
fn element_len(element: Element) -> usize {
    match element {
        Element::Text(text) => varint_len((text.len() as u64) << 1) + text.len(),
        Element::Integer(integer) => 1 + integer_len(integer),
    }
}

#[inline(always)]
fn take_element<'a>(bytes: &mut &'a [u8]) -> Element<'a> {
    let header = take_varint(bytes);
    let content = bytes.split_off(..(header >> 1) as usize).expect("an element is whole");
    if header & 1 == 0 {
        return Element::Text(content);
    }
    let sign = i64::from(content[content.len() - 1] as i8 >> 7);
    Element::Integer(content.iter().rfold(sign, |high, &byte| high << 8 | i64::from(byte)))
}

#[inline]
fn listpack_len(element: Element) -> usize {
    Encoded::from(element).size()
}

impl<'a> Entry<'a> {
    #[inline]
    fn is_live(&self) -> bool {
        self.flags & DELETED == 0
    }

    /// The names and values.
    #[inline(always)]
    pub fn fields(self) -> impl ExactSizeIterator<Item = (Element<'a>, Element<'a>)> {
        let (mut names, mut body, has_own) = (self.block, self.body, self.flags & OWN_NAMES != 0);
        let count = take_varint(if has_own { &mut body } else { &mut names });
        (0..count as usize).map(move |_| {
            let name = take_element(if has_own { &mut body } else { &mut names });
            (name, take_element(&mut body))
        })
    }

    /// Visits the elements that stand for the entry in a listpack whose first ID is `first`.
    #[inline]
    fn as_listpack(self, first: Id, mut visit: impl FnMut(Element)) {
        let integer = |number: u64| Element::Integer(number as i64);
        let (fields, has_own) = (self.fields(), self.flags & OWN_NAMES != 0);
        let count = fields.len() as u64;
        visit(integer(self.flags ^ OWN_NAMES));
        visit(integer(self.id.ms - first.ms));
        visit(integer(self.id.seq.wrapping_sub(first.seq)));
        if has_own {
            visit(integer(count));
        }
        for (name, value) in fields {
            if has_own {
                visit(name);
            }
            visit(value);
        }
        visit(integer(if has_own { 2 * count + 4 } else { count + 3 }));
    }
}

impl Block {
    /// An empty block for a first entry with this ID and these names.
    pub fn new<'a>(
        first: Id,
        names: impl ExactSizeIterator<Item = Element<'a>>,
        capacity: usize,
    ) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        push_varint(&mut bytes, names.len() as u64);
        names.for_each(|name| push_element(&mut bytes, name));
        let start = bytes.len();
        let mut block = Self { first, last: first, live: 0, deleted: 0, start, weight: 0, bytes };
        block.weight = block.listpack_names().map(listpack_len).sum();
        block
    }

    /// The number of entries that are not deleted.
    #[inline]
    pub fn live(&self) -> usize {
        self.live as usize
    }

    #[inline]
    pub fn slots(&self) -> usize {
        (self.live + self.deleted) as usize
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn memory(&self) -> usize {
        let counts = 2 * size_of::<usize>();
        memory::footprint(counts + size_of::<Self>()) + memory::footprint(self.bytes.capacity())
    }

    #[inline]
    fn names(&self) -> impl ExactSizeIterator<Item = Element<'_>> {
        let mut bytes = &self.bytes[..];
        (0..take_varint(&mut bytes) as usize).map(move |_| take_element(&mut bytes))
    }

    /// Adds an entry whose ID is the highest.
    #[inline]
    pub fn push<'a>(
        &mut self,
        id: Id,
        fields: impl ExactSizeIterator<Item = (Element<'a>, Element<'a>)> + Clone,
    ) {
        let has_own = !self.names().eq(fields.clone().map(|(name, _)| name));
        let (ms, count) = (id.ms - self.first.ms, fields.len() as u64);
        let seq = if ms == 0 { id.seq - self.first.seq } else { id.seq };
        let mut len = varint_len(ms) + varint_len(seq);
        len += fields.clone().map(|(_, value)| element_len(value)).sum::<usize>();
        if has_own {
            len += varint_len(count);
            len += fields.clone().map(|(name, _)| element_len(name)).sum::<usize>();
        }
        let header = (len as u64) << FLAG_BITS | if has_own { OWN_NAMES } else { 0 };
        let (offset, out) = (self.bytes.len(), &mut self.bytes);
        out.reserve(varint_len(header) + len);
        [header, ms, seq].into_iter().for_each(|number| push_varint(out, number));
        if has_own {
            push_varint(out, count);
        }
        for (name, value) in fields {
            if has_own {
                push_element(out, name);
            }
            push_element(out, value);
        }
        let (added, mut weight) = (self.all_from(offset).next().expect("it was just added"), 0);
        added.as_listpack(self.first, |element| weight += listpack_len(element));
        (self.last, self.live, self.weight) = (id, self.live + 1, self.weight + weight);
    }

    /// Drops the entries above `id`, which are all deleted and are not the first.
    pub(super) fn truncate(&mut self, id: Id) {
        let last = self.all().take_while(|entry| entry.id <= id).last().expect("the first stays");
        let (last, end, mut dropped, mut weight) = (last.id, last.end, 0, 0);
        for entry in self.all_from(end) {
            entry.as_listpack(self.first, |element| weight += listpack_len(element));
            dropped += 1;
        }
        self.bytes.truncate(end);
        (self.last, self.start) = (last, self.start.min(end));
        (self.deleted, self.weight) = (self.deleted - dropped, self.weight - weight);
    }

    /// Gives back spare room. Shrinking in place would keep up to half of it.
    pub fn seal(&mut self) {
        if memory::footprint(self.bytes.len()) < memory::footprint(self.bytes.capacity()) {
            self.bytes = self.bytes.clone();
        }
    }

    #[inline(always)]
    fn all_from(&self, offset: usize) -> impl Iterator<Item = Entry<'_>> {
        let (block, first, mut rest) = (&self.bytes[..], self.first, &self.bytes[offset..]);
        std::iter::from_fn(move || {
            let header = (!rest.is_empty()).then(|| take_varint(&mut rest))?;
            let mut body = rest.split_off(..(header >> FLAG_BITS) as usize)?;
            let (ms, seq) = (take_varint(&mut body), take_varint(&mut body));
            let id = Id { ms: first.ms + ms, seq: if ms == 0 { first.seq + seq } else { seq } };
            let end = block.len() - rest.len();
            Some(Entry { id, flags: header & (DELETED | OWN_NAMES), end, block, body })
        })
    }

    fn all(&self) -> impl Iterator<Item = Entry<'_>> {
        let names: usize = self.names().map(element_len).sum();
        self.all_from(varint_len(self.names().len() as u64) + names)
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.all_from(self.start).filter(Entry::is_live)
    }

    /// Deletes live entries from the front for as long as `judge` gives a verdict.
    #[inline]
    pub fn delete_where(&mut self, mut judge: impl FnMut(Id) -> Option<bool>) {
        let mut offset = self.start;
        loop {
            let Some(entry) = self.all_from(offset).next() else { return };
            let (end, mut is_live) = (entry.end, entry.is_live());
            if is_live {
                let Some(is_doomed) = judge(entry.id) else { return };
                if is_doomed {
                    self.bytes[offset] |= DELETED as u8;
                    (self.live, self.deleted, is_live) = (self.live - 1, self.deleted + 1, false);
                }
            }
            if !is_live && offset == self.start {
                self.start = end;
            }
            offset = end;
        }
    }

    fn listpack_counts(&self) -> [Element<'static>; 2] {
        [self.live, self.deleted].map(|count| Element::Integer(count.into()))
    }

    fn listpack_names(&self) -> impl Iterator<Item = Element<'_>> {
        let count = Element::Integer(self.names().len() as i64);
        [count].into_iter().chain(self.names()).chain([Element::Integer(0)])
    }

    /// The size of the listpack that Redis would hold these entries in.
    #[inline]
    pub fn listpack_size(&self) -> usize {
        LISTPACK_FRAME
            + self.listpack_counts().map(listpack_len).iter().sum::<usize>()
            + self.weight
    }

    /// Visits that listpack's elements.
    pub fn as_listpack(&self, mut visit: impl FnMut(Element)) {
        self.listpack_counts().into_iter().chain(self.listpack_names()).for_each(&mut visit);
        self.all().for_each(|entry| entry.as_listpack(self.first, &mut visit));
    }
}

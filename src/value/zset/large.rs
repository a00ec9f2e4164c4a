//! A large sorted set: a `Dict` that owns each member and its score, and a tree of links to them.
//!
//! Every link in the tree points to a record in the `Dict`. A record is unlinked before it is
//! changed or dropped, and no link leaves this module.
#![allow(unsafe_code)]

use std::ops::Range;
use std::{mem, ptr};

use super::tree::{Item, Tree};
use super::{Entry, Order, score};
use crate::memory;
use crate::value::record::Record;
use crate::value::{Dict, Garbage, Key, Keyed};

/// A copy of a record's pointer that does not own it.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
struct Link([u8; size_of::<Record>()]);

impl Link {
    #[inline]
    fn to(record: &Record) -> Self {
        // SAFETY: both types are transparent wrappers of the same byte array.
        unsafe { mem::transmute_copy(record) }
    }

    #[inline]
    fn record(&self) -> &Record {
        // SAFETY: the layouts are the same, and the record is live and unchanged while linked.
        unsafe { &*ptr::from_ref(self).cast() }
    }
}

impl Item for Link {
    #[inline]
    fn score(&self) -> f64 {
        score::decode(self.record().value())
    }

    #[inline]
    fn member(&self) -> &[u8] {
        self.record().key()
    }

    #[inline]
    fn prefetch(&self) {
        self.record().prefetch();
    }
}

impl<'a> From<&'a Record> for Entry<'a> {
    #[inline]
    fn from(record: &'a Record) -> Self {
        Self { score: score::decode(record.value()), member: record.key() }
    }
}

#[inline]
fn record_of(entry: Entry) -> Record {
    Record::new(entry.member, score::encode(entry.score).as_ref())
}

#[derive(Default)]
pub(super) struct Large {
    members: Dict<Record>,
    order: Tree<Link>,
    record_bytes: usize,
}

impl Large {
    /// Builds a set from entries in ascending order with distinct members.
    pub fn from_sorted<'a>(entries: impl Iterator<Item = Entry<'a>>) -> Self {
        let mut set = Self::default();
        let links: Vec<_> = entries.map(|entry| set.adopt(Key::new(entry.member), entry)).collect();
        set.order = Tree::from_sorted(&links);
        set
    }

    /// Builds a set from entries in any order. Those that repeat a member go to `repeats` instead.
    pub fn from_unsorted<'a>(
        entries: impl Iterator<Item = Entry<'a>>,
        repeats: &mut Vec<Entry<'a>>,
    ) -> Self {
        let mut set = Self::default();
        let mut links = Vec::with_capacity(entries.size_hint().0);
        for entry in entries {
            let key = Key::new(entry.member);
            if set.members.get(key).is_some() {
                repeats.push(entry);
            } else {
                links.push((entry.score, set.adopt(key, entry)));
            }
        }
        links.sort_unstable_by(|(score, link), (other_score, other)| {
            super::compare_scores(*score, *other_score)
                .then_with(|| link.member().cmp(other.member()))
        });
        let links: Vec<_> = links.into_iter().map(|(_, link)| link).collect();
        set.order = Tree::from_sorted(&links);
        set
    }

    /// Stores a new member, which the caller must then link.
    #[inline]
    fn adopt(&mut self, key: Key, entry: Entry) -> Link {
        let record = record_of(entry);
        let link = Link::to(&record);
        self.record_bytes += record.memory();
        self.members.insert_new(key.hash, record);
        link
    }

    pub fn members(&self) -> &Dict<Record> {
        &self.members
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Unless it `is_exact`, the time does not grow with the size.
    pub fn memory(&self, is_exact: bool) -> usize {
        let tables = if is_exact { self.members.memory() } else { self.members.estimated_memory() };
        let own = memory::footprint(size_of::<Self>());
        own + tables + self.order.memory(is_exact) + self.record_bytes
    }

    #[inline]
    pub fn prefetch(&self) {
        self.order.prefetch();
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.members.get(Key::new(member)).map(|record| Entry::from(record).score)
    }

    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        let link = Link::to(self.members.get(Key::new(member))?);
        Some((self.order.rank(link), link.score()))
    }

    pub fn count_scores(&self, before: impl Fn(f64) -> bool) -> usize {
        self.order.partition_point(|score, _| before(score))
    }

    pub fn count_members(&self, before: impl Fn(&[u8]) -> bool) -> usize {
        self.order.partition_point(|_, link| before(link.member()))
    }

    pub fn at(&self, rank: usize) -> Entry<'_> {
        Entry::from(self.order.at(rank).record())
    }

    pub fn range(&self, ranks: Range<usize>, order: Order) -> impl Iterator<Item = Entry<'_>> {
        self.order.range(ranks, order).map(|link| Entry::from(link.record()))
    }

    pub fn scan<'a>(&'a self, cursor: u32, count: usize, mut visit: impl FnMut(Entry<'a>)) -> u32 {
        self.members.scan(cursor, count, |record| visit(Entry::from(record)))
    }

    pub fn update(&mut self, member: &[u8], decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        let key = Key::new(member);
        let place = self.members.find(key);
        let old = place.map(|place| Entry::from(self.members.at(place)).score);
        let Some(score) = decide(old).filter(|&score| Some(score) != old) else { return };
        let Some(place) = place else {
            let link = self.adopt(key, Entry { score, member });
            return self.order.insert(link);
        };
        let record = self.members.at_mut(place);
        self.order.remove(Link::to(record));
        let stored = score::encode(score);
        if record.value().len() == stored.as_ref().len() {
            record.value_mut().copy_from_slice(stored.as_ref());
        } else {
            self.record_bytes -= record.memory();
            *record = Record::new(member, stored.as_ref());
            self.record_bytes += record.memory();
        }
        self.order.insert(Link::to(record));
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        let Some(record) = self.members.remove(Key::new(member)) else { return false };
        self.order.remove(Link::to(&record));
        self.record_bytes -= record.memory();
        true
    }

    pub fn remove_range(&mut self, ranks: Range<usize>) {
        self.order.remove_range(ranks, |link| {
            let place = self.members.find(Key::new(link.member())).expect("a link has its record");
            self.record_bytes -= self.members.remove_at(place).memory();
        });
    }

    pub fn into_garbage(self) -> Garbage {
        let records = self.members.into_chunks().map(|chunk| chunk.for_each(drop));
        Box::new(self.order.into_garbage().chain(records))
    }

    #[cfg(test)]
    pub fn check(&self) {
        assert_eq!(self.order.check(), self.members.len());
        assert_eq!(self.record_bytes, self.members.iter().map(Record::memory).sum());
    }
}

impl Clone for Large {
    fn clone(&self) -> Self {
        Self::from_sorted(self.range(0..self.len(), Order::Ascending))
    }
}

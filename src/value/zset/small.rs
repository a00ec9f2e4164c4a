//! A small sorted set: members and scores alternating in one buffer, in order.

use std::iter;
use std::ops::Range;

use super::{Entry, score};
use crate::value::dict::Prefetch;
use crate::value::packed::{Builder, Items, Packed};

#[derive(Clone, Default)]
pub(super) struct Small(Packed);

/// A member's position, good until the next change.
#[derive(Clone, Copy)]
pub(super) struct Found {
    offset: usize,
    pub score: f64,
}

#[inline]
fn next_entry<'a>(items: &mut Items<'a>) -> Option<Entry<'a>> {
    Some(Entry { member: items.next()?, score: score::decode(items.next()?) })
}

/// Adding zero turns -0 into 0, as Redis's listpacks do.
fn stored_score(entry: &Entry) -> score::Stored {
    score::encode(entry.score + 0.0)
}

impl Small {
    #[inline]
    pub fn prefetch(&self, step: Prefetch) {
        self.0.prefetch(step);
    }

    pub fn len(&self) -> usize {
        self.0.len() / 2
    }

    pub fn byte_len(&self) -> usize {
        self.0.bytes().len()
    }

    pub fn memory(&self) -> usize {
        self.0.memory()
    }

    fn offset_of(&self, rank: usize) -> usize {
        let mut items = self.0.iter();
        items.by_ref().take(rank * 2).for_each(drop);
        items.offset()
    }

    pub fn range(&self, ranks: Range<usize>) -> impl Iterator<Item = Entry<'_>> {
        let mut items = self.0.iter_from(self.offset_of(ranks.start));
        iter::from_fn(move || next_entry(&mut items)).take(ranks.len())
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.range(0..self.len())
    }

    pub fn find(&self, member: &[u8]) -> Option<Found> {
        let offset = self.0.find(member, 2)?;
        Some(Found { offset, score: next_entry(&mut self.0.iter_from(offset))?.score })
    }

    pub fn rank(&self, found: Found) -> usize {
        Items::new(&self.0.bytes()[..found.offset]).count() / 2
    }

    /// Adds a member that is not present.
    pub fn insert(&mut self, entry: Entry) {
        let mut items = self.0.iter();
        let mut offset = 0;
        while next_entry(&mut items).is_some_and(|other| other < entry) {
            offset = items.offset();
        }
        self.0.insert(offset, &[entry.member, stored_score(&entry).as_ref()]);
    }

    /// The entries are in order, and their members distinct.
    pub fn from_sorted(entries: &[Entry]) -> Self {
        let mut builder = Builder::default();
        for entry in entries {
            builder.push(entry.member);
            builder.push(stored_score(entry).as_ref());
        }
        Self(builder.finish(0))
    }

    pub fn remove(&mut self, found: Found) {
        self.0.remove(found.offset, 2);
    }

    pub fn remove_range(&mut self, ranks: Range<usize>) {
        self.0.remove(self.offset_of(ranks.start), ranks.len() * 2);
    }
}

//! A small sorted set: members and scores alternating in one buffer, in order.

use std::iter;
use std::ops::Range;

use super::{Entry, score};
use crate::value::packed::{Builder, Items, Packed, encoded_len};

#[derive(Clone, Default)]
pub(super) struct Small(Packed);

/// A member's position, good until the next change.
#[derive(Clone, Copy)]
pub(super) struct Found {
    offset: usize,
    pub score: f64,
}

#[inline(always)]
fn next_entry<'a>(items: &mut Items<'a>) -> Option<Entry<'a>> {
    Some(Entry { member: items.next()?, score: score::decode(items.next()?) })
}

/// Adding zero turns -0 into 0, as Redis's listpacks do.
fn stored_score(entry: &Entry) -> score::Stored {
    score::encode(entry.score + 0.0)
}

impl Small {
    #[inline]
    pub fn prefetch(&self) {
        self.0.prefetch();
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

    /// The offset of the first entry, from `offset` on, that does not sort before `entry`.
    fn place_for(&self, entry: Entry, mut offset: usize) -> usize {
        let mut items = self.0.iter_from(offset);
        while next_entry(&mut items).is_some_and(|other| other < entry) {
            offset = items.offset();
        }
        offset
    }

    /// Adds a member that is not present.
    pub fn insert(&mut self, entry: Entry) {
        self.0.insert(self.place_for(entry, 0), &[entry.member, stored_score(&entry).as_ref()]);
    }

    /// Gives the member that was found another score. It moves within the buffer.
    pub fn rescore(&mut self, found: Found, entry: Entry) {
        let (score, score_at) =
            (stored_score(&entry), found.offset + encoded_len(entry.member.len()));
        self.0.replace(score_at, 1, &[score.as_ref()]);
        let own = found.offset..score_at + encoded_len(score.as_ref().len());
        let to = self.place_for(entry, if entry.score > found.score { own.end } else { 0 });
        self.0.shift(own, to);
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

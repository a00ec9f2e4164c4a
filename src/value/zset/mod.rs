//! Sorted sets: packed in one buffer while small, then a `Dict` and a counted B-tree.
//!
//! Ranges of every kind are first turned into ranks, and then read or removed by rank.

mod large;
mod score;
mod small;
#[cfg(test)]
mod tests;
mod tree;

use std::cmp::Ordering;
use std::ops::Range;

use either::Either::{Left, Right};
use smallvec::SmallVec;

use self::large::Large;
use self::small::Small;
use super::record::Record;
use super::{Collection, Dict, Garbage, packed};

/// Sets up to this size are freed at once.
const FREED_AT_ONCE: usize = 256;
/// More than a packed entry takes beyond its member's bytes.
const ENTRY_OVERHEAD: usize = 16;

/// The largest set that stays packed: `zset-max-listpack-entries` and `zset-max-listpack-value`.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub entries: usize,
    pub value: usize,
}

impl Limits {
    /// Whether a packed set of `len` members in `bytes` bytes may take one more.
    fn admit(self, len: usize, bytes: usize, member: &[u8]) -> bool {
        len < self.entries
            && member.len() <= self.value
            && bytes + member.len() + ENTRY_OVERHEAD <= packed::MAX_BYTES
    }
}

/// A member and its score, which is never NaN. Entries compare in the set's order.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Entry<'a> {
    pub score: f64,
    pub member: &'a [u8],
}

impl Entry<'_> {
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        compare_scores(self.score, other.score).then_with(|| self.member.cmp(other.member))
    }
}

#[inline]
fn compare_scores(score: f64, other: f64) -> Ordering {
    score.partial_cmp(&other).expect("a score is never NaN")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Clone)]
pub struct SortedSet(Layout);

#[derive(Clone)]
enum Layout {
    Small(Small),
    Large(Box<Large>),
}

impl Default for SortedSet {
    fn default() -> Self {
        Self(Layout::Small(Small::default()))
    }
}

impl SortedSet {
    /// Builds a set in linear time from entries in ascending order with distinct members.
    pub fn from_sorted<'a>(entries: impl IntoIterator<Item = Entry<'a>>, limits: Limits) -> Self {
        let mut entries = entries.into_iter();
        // Looking ahead spares packing entries in vain, which would also lose the sign of -0.
        let (mut head, mut bytes) = (SmallVec::<[_; 32]>::new(), 0);
        while let Some(entry) = entries.next() {
            let fits = limits.admit(head.len(), bytes, entry.member);
            bytes += entry.member.len() + ENTRY_OVERHEAD;
            head.push(entry);
            if !fits {
                return Large::from_sorted(head.into_iter().chain(entries)).into();
            }
        }
        Self(Layout::Small(Small::from_sorted(&head)))
    }

    /// Builds a set from entries in any order, unless a member is repeated or a score is NaN.
    pub fn from_unsorted(entries: &[Entry], limits: Limits) -> Option<Self> {
        if entries.iter().any(|entry| entry.score.is_nan()) {
            return None;
        }
        if entries.len() > limits.entries {
            let (set, repeats) = Self::large_from(entries.iter().copied());
            return repeats.is_empty().then_some(set);
        }
        if !packed::are_distinct(entries, |entry| entry.member) {
            return None;
        }
        let mut entries = SmallVec::<[_; 32]>::from_slice(entries);
        entries.sort_unstable_by(Entry::compare);
        Some(Self::from_sorted(entries, limits))
    }

    /// Builds a large set from each member's first entry, and returns the other entries in order.
    pub fn large_from<'a>(entries: impl Iterator<Item = Entry<'a>>) -> (Self, Vec<Entry<'a>>) {
        let mut repeats = Vec::new();
        (Large::from_unsorted(entries, &mut repeats).into(), repeats)
    }

    /// Leaves the packed form now if a command brings more members than it could hold, as Redis
    /// does even when they turn out to be repeats.
    pub fn expect_members(&mut self, count: usize, limits: Limits) {
        if count > limits.entries {
            self.unpack();
        }
    }

    /// Changes to the large form, for good.
    pub fn unpack(&mut self) {
        if let Layout::Small(small) = &self.0 {
            *self = Large::from_sorted(small.iter()).into();
        }
    }

    /// Where a large one keeps its elements.
    pub(super) fn records(&self) -> Option<&Dict<Record>> {
        match &self.0 {
            Layout::Small(_) => None,
            Layout::Large(large) => Some(large.members()),
        }
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.0, Layout::Small(_))
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match &self.0 {
            Layout::Small(small) => small.find(member).map(|found| found.score),
            Layout::Large(large) => large.score(member),
        }
    }

    /// A member's rank in ascending order, and its score.
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Layout::Small(small) => {
                small.find(member).map(|found| (small.rank(found), found.score))
            }
            Layout::Large(large) => large.rank(member),
        }
    }

    /// How many leading entries have a score for which `before` holds.
    pub fn count_scores(&self, before: impl Fn(f64) -> bool) -> usize {
        match &self.0 {
            Layout::Small(small) => small.iter().take_while(|entry| before(entry.score)).count(),
            Layout::Large(large) => large.count_scores(before),
        }
    }

    /// How many leading entries have a member for which `before` holds. Unless members are in
    /// order, as when all scores are equal, this is merely some number up to the length.
    pub fn count_members(&self, before: impl Fn(&[u8]) -> bool) -> usize {
        match &self.0 {
            Layout::Small(small) => small.iter().take_while(|entry| before(entry.member)).count(),
            Layout::Large(large) => large.count_members(before),
        }
    }

    /// The entry of a rank below the length.
    pub fn at(&self, rank: usize) -> Entry<'_> {
        match &self.0 {
            Layout::Small(small) => small.iter().nth(rank).expect("the rank is in the set"),
            Layout::Large(large) => large.at(rank),
        }
    }

    /// The entries with these ascending ranks, all below the length, from either end.
    pub fn range(&self, ranks: Range<usize>, order: Order) -> impl Iterator<Item = Entry<'_>> {
        match (&self.0, order) {
            (Layout::Large(large), _) => Left(large.range(ranks, order)),
            (Layout::Small(small), Order::Ascending) => Right(Left(small.range(ranks))),
            (Layout::Small(small), Order::Descending) => {
                let entries: SmallVec<[_; 16]> = small.range(ranks).collect();
                Right(Right(entries.into_iter().rev()))
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.range(0..self.len(), Order::Ascending)
    }

    /// As `Dict::scan`. A packed set is visited whole, whatever the cursor.
    pub fn scan<'a>(&'a self, cursor: u32, count: usize, visit: impl FnMut(Entry<'a>)) -> u32 {
        match &self.0 {
            Layout::Small(small) => {
                small.iter().for_each(visit);
                0
            }
            Layout::Large(large) => large.scan(cursor, count, visit),
        }
    }

    /// Shows `decide` the member's score, if it has one, and sets the score it returns, if any.
    pub fn update(
        &mut self,
        member: &[u8],
        limits: Limits,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) {
        let decide =
            |old| decide(old).inspect(|new| assert!(!new.is_nan(), "a score is never NaN"));
        let small = match &mut self.0 {
            Layout::Small(small) => small,
            Layout::Large(large) => return large.update(member, decide),
        };
        let found = small.find(member);
        let Some(score) = decide(found.map(|found| found.score)) else { return };
        match found {
            Some(found) if found.score == score => return,
            Some(found) => return small.rescore(found, Entry { score, member }),
            None if limits.admit(small.len(), small.byte_len(), member) => {}
            None => {
                let mut large = Large::from_sorted(small.iter());
                large.update(member, |_| Some(score));
                return *self = large.into();
            }
        }
        small.insert(Entry { score, member });
    }

    /// Returns whether the member was present.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Layout::Small(small) => small.find(member).map(|found| small.remove(found)).is_some(),
            Layout::Large(large) => large.remove(member),
        }
    }

    /// Removes the entries with these ranks, all below the length.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        match &mut self.0 {
            Layout::Small(small) => small.remove_range(ranks),
            Layout::Large(large) => large.remove_range(ranks),
        }
    }
}

impl From<Large> for SortedSet {
    fn from(large: Large) -> Self {
        Self(Layout::Large(Box::new(large)))
    }
}

impl Collection for SortedSet {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Layout::Small(small) => small.len(),
            Layout::Large(large) => large.len(),
        }
    }

    fn encoding(&self) -> &'static str {
        if self.is_packed() { "listpack" } else { "skiplist" }
    }

    fn memory(&self, samples: usize) -> usize {
        match &self.0 {
            Layout::Small(small) => small.memory(),
            Layout::Large(large) => large.memory(samples == 0),
        }
    }

    #[inline]
    fn prefetch(&self) {
        match &self.0 {
            Layout::Small(small) => small.prefetch(),
            Layout::Large(large) => large.prefetch(),
        }
    }

    fn into_garbage(self) -> Option<Garbage> {
        match self.0 {
            Layout::Large(large) if large.len() > FREED_AT_ONCE => Some(large.into_garbage()),
            _ => None,
        }
    }
}

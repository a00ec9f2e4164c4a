//! Visiting a `Dict` a few items at a time, while it changes in between.
//!
//! SCAN takes a segment's range of positions at a time, and within it goes by tag: the top seven
//! bits of the hash, which hashbrown can search for without reading any item. The cursor names the
//! range that was begun, and an item's position and tag never change. So one that stays is visited,
//! however the segments split and merge between calls, and only once unless they split many times.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Dict, END, Key, Keyed, Segment, hash_of};

const TAG_SHIFT: u32 = 57;
const TAGS: u32 = 1 << (u64::BITS - TAG_SHIFT);
/// A cursor keeps a range's length in a bit above the tag, so no range is shorter than this.
const LEAST_SPAN: u64 = 2 * TAGS as u64;
/// How many buckets hashbrown searches at a time, from the one that a hash names.
const GROUP: usize = if cfg!(target_arch = "x86_64") { 16 } else { 8 };
/// Searching a table for more tags than this takes longer than hashing all its items.
const MOST_SEARCHED: usize = 3 * GROUP;
/// A range that has grown to more segments than this is begun again, or its pages would grow too.
const MOST_SEGMENTS: u64 = 8;

/// The items still to visit of a range of positions: those with this tag or a higher.
struct Cursor {
    positions: Range<u64>,
    tag: u32,
}

impl Cursor {
    /// A range that has been begun is written as its midpoint, whose lowest bit gives its length.
    fn encode(&self) -> u32 {
        match self.tag {
            TAGS => self.positions.end as u32,
            tag => self.positions.start.midpoint(self.positions.end) as u32 | tag,
        }
    }
}

impl<T: Keyed> Dict<T> {
    fn decode(&self, cursor: u32) -> Cursor {
        let (place, tag) = (u64::from(cursor - cursor % TAGS), cursor % TAGS);
        let lowest_bit = |bits: u64| 1 << (bits | END).trailing_zeros();
        let half = if tag > 0 && place > 0 { lowest_bit(place) } else { 0 };
        let start = (place - half) / LEAST_SPAN * LEAST_SPAN;
        let span = self.segment_at(start as u32).span().max(LEAST_SPAN);
        if (1..=span * MOST_SEGMENTS / 2).contains(&half) {
            return Cursor { positions: start..place + half, tag };
        }
        let span = span.min(lowest_bit(start));
        Cursor { positions: start..start + span, tag: 0 }
    }

    /// Visits about `count` items from `cursor` on. Returns the next cursor, or 0 at the end.
    pub fn scan<'a>(&'a self, mut cursor: u32, count: usize, mut visit: impl FnMut(&'a T)) -> u32 {
        let mut wanted = count.max(1);
        loop {
            let Cursor { positions, tag } = self.decode(cursor);
            let span = positions.end - positions.start;
            let share = |it: &Segment<T>| it.table.len() / (it.span() / span).max(1) as usize;
            let len: usize = self.segments_over(&positions).map(share).sum();
            // It aims a little high, since a second pass would cost more than a few extra items.
            let tags =
                (wanted.saturating_add(1).saturating_mul(TAGS as usize)).div_ceil(len.max(1));
            let tags = tag..tag + tags.min((TAGS - tag) as usize) as u32;
            for segment in self.segments_over(&positions) {
                segment.visit(&positions, &tags, |item| {
                    wanted = wanted.saturating_sub(1);
                    visit(item);
                });
            }
            cursor = Cursor { positions, tag: tags.end }.encode();
            if cursor == 0 || wanted == 0 {
                return cursor;
            }
        }
    }

    fn segments_over(&self, positions: &Range<u64>) -> impl Iterator<Item = &Segment<T>> {
        let (first, end) = (self.segment_at(positions.start as u32), positions.end);
        std::iter::successors(Some(first), move |segment| {
            let next = u64::from(segment.start) + segment.span();
            (next < end).then(|| self.segment_at(next as u32))
        })
    }

    /// Visits about `wanted` items in order of position, but none beyond the segment. Returns the
    /// next position.
    pub(super) fn scan_segment<'a>(
        &'a self,
        from: u64,
        wanted: u64,
        visit: impl FnMut(&'a T),
    ) -> u64 {
        let segment = self.segment_at(from as u32);
        let (start, len) = (u64::from(segment.start), segment.table.len() as u64);
        let end = start + segment.span();
        // Picking out a range hashes the whole segment, so aim a little high and do it once.
        let share = (segment.span() / len.max(1)).max(1).saturating_mul(wanted.saturating_add(2));
        let to = if wanted >= len { end } else { end.min(from.saturating_add(share)) };
        let whole = from == start && to == end;
        let is_wanted =
            |item: &&T| whole || (from..to).contains(&Key::position_of(hash_of(*item)).into());
        segment.table.iter().for_each(T::prefetch);
        segment.table.iter().filter(is_wanted).for_each(visit);
        to
    }
}

impl<T: Keyed> Segment<T> {
    fn visit<'a>(&'a self, positions: &Range<u64>, tags: &Range<u32>, visit: impl FnMut(&'a T)) {
        let (table, is_within) = (&self.table, self.span() <= positions.end - positions.start);
        let is_placed = |hash| positions.contains(&Key::position_of(hash).into());
        if tags.len() <= MOST_SEARCHED && table.num_buckets() >= GROUP {
            let mut found = SmallVec::<[&T; 256]>::new();
            for first in (0..table.num_buckets()).step_by(GROUP) {
                for tag in tags.clone() {
                    let buckets =
                        table.iter_hash_buckets(u64::from(tag) << TAG_SHIFT | first as u64);
                    // A search goes on to other groups if this one is full.
                    for bucket in buckets.take_while(|bucket| bucket.wrapping_sub(first) < GROUP) {
                        found.extend(table.get_bucket(bucket).inspect(|item| item.prefetch()));
                    }
                }
            }
            let is_wanted = |item: &&T| is_within || is_placed(hash_of(*item));
            return found.iter().copied().filter(is_wanted).for_each(visit);
        }
        let is_whole = is_within && *tags == (0..TAGS);
        let is_wanted = |hash: u64| tags.contains(&((hash >> TAG_SHIFT) as u32)) && is_placed(hash);
        table.iter().for_each(T::prefetch);
        table.iter().filter(|item| is_whole || is_wanted(hash_of(*item))).for_each(visit);
    }
}

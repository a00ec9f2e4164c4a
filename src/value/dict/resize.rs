//! Splitting and merging a `Dict`'s segments. Each step moves one segment's items at most.

use std::mem;

use hashbrown::HashTable;

use super::{Dict, Key, Keyed, Segment, hash_of};

/// Small enough that SCAN can hash a whole segment per call, and that a split takes microseconds.
pub(super) const FULL_BUCKETS: usize = 512;
/// hashbrown fills seven buckets in eight.
const FULL_LEN: usize = FULL_BUCKETS / 8 * 7;
/// Only colliding hashes need more directory slots per segment. Their table grows instead.
const MAX_SLOTS_PER_SEGMENT: usize = 64;

fn refill<T: Keyed>(source: HashTable<T>, mut place: impl FnMut(u64, T)) {
    source.iter().for_each(T::prefetch);
    for item in source {
        place(hash_of(&item), item);
    }
}

fn move_into<T: Keyed>(target: &mut HashTable<T>, source: HashTable<T>) {
    refill(source, |hash, item| _ = target.insert_unique(hash, item, hash_of));
}

impl<T: Keyed> Dict<T> {
    /// Called when a segment has no free bucket. One below full size is left to grow by itself.
    #[cold]
    pub(super) fn make_room(&mut self, index: usize) {
        let crowded = self.directory.len() > self.segments.len() * MAX_SLOTS_PER_SEGMENT;
        let segment = &mut self.segments[index];
        if segment.table.num_buckets() < FULL_BUCKETS {
            return;
        }
        if segment.table.len() < FULL_LEN / 8 * 7 {
            // Tombstones took the room. hashbrown would double the table to be rid of them.
            let old = mem::replace(&mut segment.table, HashTable::with_capacity(FULL_LEN));
            move_into(&mut segment.table, old);
        } else if segment.depth < self.depth || !(crowded || self.depth == 32) {
            self.split(index);
        }
    }

    /// Splits now the segments that would split on the way to `len` items, while they have few to
    /// move. It takes time in proportion to `len`, all at once.
    pub fn expect(&mut self, len: usize) {
        let mut index = 0;
        while let Some(segment) = self.segments.get(index) {
            let start = u64::from(segment.start);
            let share = Key::share_before(start + segment.span()) - Key::share_before(start);
            if share * len as f64 > FULL_LEN as f64 && segment.depth < 32 {
                self.split(index);
            } else {
                index += 1;
            }
        }
    }

    fn split(&mut self, index: usize) {
        if self.segments[index].depth == self.depth {
            self.directory = self.directory.iter().flat_map(|&segment| [segment; 2]).collect();
            self.depth += 1;
            self.deepest = 0;
        }
        let low = &mut self.segments[index];
        let old = mem::replace(&mut low.table, HashTable::with_capacity(FULL_LEN));
        low.depth += 1;
        let start = low.start + low.span() as u32;
        let mut high = Segment { table: HashTable::with_capacity(FULL_LEN), start, ..*low };
        refill(old, |hash, item| {
            let half = if Key::position_of(hash) < start { &mut *low } else { &mut high };
            half.table.insert_unique(hash, item, hash_of);
        });
        low.note_address(None);
        high.note_address(None);
        if high.depth == self.depth {
            self.deepest += 2;
        }
        self.segments.push(high);
        self.point_directory_at(self.segments.len() - 1);
    }

    /// Called when a segment is mostly empty.
    #[cold]
    pub(super) fn give_back_room(&mut self, mut index: usize) {
        while let Some(buddy) = self.mergeable_buddy(index) {
            index = self.merge(index.min(buddy), index.max(buddy));
        }
        let segment = &mut self.segments[index];
        segment.table.shrink_to(segment.table.len() * 2, hash_of);
        segment.note_address(None);
    }

    fn mergeable_buddy(&self, index: usize) -> Option<usize> {
        let segment = Some(&self.segments[index]).filter(|segment| segment.depth > 0)?;
        let buddy = self.directory[self.slot_at(segment.start ^ segment.span() as u32)] as usize;
        let other = &self.segments[buddy];
        let fits = segment.table.len() + other.table.len() <= FULL_LEN / 4 * 3;
        (other.depth == segment.depth && fits).then_some(buddy)
    }

    /// Moves the segment at `gone` into its buddy at the lower index `kept`, which it returns.
    fn merge(&mut self, kept: usize, gone: usize) -> usize {
        let removed = self.segments.swap_remove(gone);
        if gone < self.segments.len() {
            self.point_directory_at(gone);
        }
        if removed.depth == self.depth {
            self.deepest -= 2;
        }
        let segment = &mut self.segments[kept];
        segment.start = segment.start.min(removed.start);
        segment.depth -= 1;
        let len = segment.table.len() + removed.table.len();
        let own = mem::replace(&mut segment.table, HashTable::with_capacity(len));
        move_into(&mut segment.table, own);
        move_into(&mut segment.table, removed.table);
        self.point_directory_at(kept);
        if self.deepest == 0 {
            self.halve_directory();
        }
        kept
    }

    fn halve_directory(&mut self) {
        self.directory = self.directory.iter().copied().step_by(2).collect();
        self.depth -= 1;
        let deepest = self.segments.iter().filter(|segment| segment.depth == self.depth);
        self.deepest = deepest.count() as u32;
        self.segments.shrink_to_fit();
    }

    fn point_directory_at(&mut self, index: usize) {
        let segment = &self.segments[index];
        let first = self.slot_at(segment.start);
        self.directory[first..][..1 << (self.depth - segment.depth)].fill(index as u32);
    }
}

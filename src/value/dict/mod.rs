//! A hash table that never resizes all at once: a directory of small hashbrown tables, each
//! covering a range of positions, split and merged one at a time (extendible hashing).

mod export;
mod prefetch;
mod resize;
mod scan;
#[cfg(test)]
mod tests;

use std::cell::Cell;

pub use export::{Export, Exported};
use hashbrown::HashTable;
pub use prefetch::{Prefetch, Probe};

use super::key::{Key, are_same};
use crate::memory::{self, LongList, Remapping};

/// One past the last position.
const END: u64 = 1 << 32;

/// An item that holds its own key.
pub trait Keyed {
    fn key(&self) -> &[u8];

    /// Starts loading the memory that `key` reads, if it lies outside the item.
    fn prefetch(&self) {}
}

/// Where an item is. Good until the next insertion or removal.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    segment: u32,
    bucket: u32,
}

/// Where `Dict::sweep` goes on from.
#[derive(Default)]
pub struct Sweep(Cell<(usize, usize)>);

#[derive(Clone)]
pub struct Dict<T> {
    /// A segment's index for each value of a position's top `depth` bits.
    directory: Vec<u32>,
    segments: LongList<Segment<T>>,
    depth: u8,
    /// How many segments use all `depth` bits; at none, the directory can halve.
    deepest: u32,
    len: usize,
    export: export::Link<T>,
}

#[derive(Clone)]
struct Segment<T> {
    table: HashTable<T>,
    /// See `note_address`.
    address: usize,
    /// The first position covered; its top `depth` bits are common to all the items.
    start: u32,
    depth: u8,
}

impl<T> Segment<T> {
    fn span(&self) -> u64 {
        END >> self.depth
    }
}

fn hash_of<T: Keyed>(item: &T) -> u64 {
    Key::new(item.key()).hash
}

impl<T> Default for Dict<T> {
    fn default() -> Self {
        let root = Segment { table: HashTable::new(), address: 0, start: 0, depth: 0 };
        let export = export::Link::default();
        let mut segments = LongList::with_capacity_in(1, Remapping);
        segments.push(root);
        Self { directory: vec![0], segments, depth: 0, deepest: 1, len: 0, export }
    }
}

impl<T: Keyed> Dict<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    fn slot_at(&self, position: u32) -> usize {
        (u64::from(position) >> (32 - self.depth)) as usize
    }

    #[inline(always)]
    fn segment_for(&self, hash: u64) -> usize {
        self.directory[self.slot_at(Key::position_of(hash))] as usize
    }

    fn segment_at(&self, position: u32) -> &Segment<T> {
        &self.segments[self.directory[self.slot_at(position)] as usize]
    }

    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<Place> {
        self.find_by(
            key.hash,
            #[inline(always)]
            |item| are_same(item.key(), key.bytes),
        )
    }

    #[inline(always)]
    pub fn find_with_item(&self, key: Key) -> Option<(Place, &T)> {
        self.find(key).map(|place| (place, self.at(place)))
    }

    /// Finds an item by its key's hash. `is_wanted` may also be shown items with other hashes.
    #[inline(always)]
    pub fn find_by(&self, hash: u64, is_wanted: impl FnMut(&T) -> bool) -> Option<Place> {
        let segment = self.segment_for(hash);
        let bucket = self.segments[segment].table.find_bucket_index(hash, is_wanted)?;
        Some(Place { segment: segment as u32, bucket: bucket as u32 })
    }

    #[inline(always)]
    pub fn at(&self, place: Place) -> &T {
        let table = &self.segments[place.segment as usize].table;
        table.get_bucket(place.bucket as usize).expect("a place outlived its item")
    }

    /// The item must keep its key.
    #[inline(always)]
    pub fn at_mut(&mut self, place: Place) -> &mut T {
        if self.export.exists() {
            self.before_change(place);
        }
        let table = &mut self.segments[place.segment as usize].table;
        table.get_bucket_mut(place.bucket as usize).expect("a place outlived its item")
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        let table = &self.segments[self.segment_for(key.hash)].table;
        table.find(
            key.hash,
            #[inline(always)]
            |item| are_same(item.key(), key.bytes),
        )
    }

    /// Adds an item whose key, which hashes to `hash`, is not present.
    #[inline]
    pub fn insert_new(&mut self, hash: u64, item: T) -> Place {
        if self.export.exists() {
            self.before_insert(Key { bytes: item.key(), hash });
        }
        let mut segment = self.segment_for(hash);
        let table = &self.segments[segment].table;
        if table.len() == table.capacity() {
            self.make_room(segment);
            segment = self.segment_for(hash);
        }
        self.len += 1;
        let entry = self.segments[segment].table.insert_unique(hash, item, hash_of);
        let bucket = entry.bucket_index();
        self.segments[segment].note_address(Some(bucket));
        Place { segment: segment as u32, bucket: bucket as u32 }
    }

    pub fn remove_at(&mut self, place: Place) -> T {
        if self.export.exists() {
            self.before_change(place);
        }
        let table = &mut self.segments[place.segment as usize].table;
        let Ok(entry) = table.get_bucket_entry(place.bucket as usize) else {
            panic!("a place outlived its item");
        };
        let (item, _) = entry.remove();
        self.len -= 1;
        if table.len() * 8 < table.num_buckets() {
            self.give_back_room(place.segment as usize);
        }
        item
    }

    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.find(key).map(|place| self.remove_at(place))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        const LOOKAHEAD: usize = 12;
        self.segments.iter().flat_map(|segment| {
            let mut ahead = segment.table.iter();
            ahead.by_ref().take(LOOKAHEAD).for_each(T::prefetch);
            segment.table.iter().inspect(move |_| ahead.next().into_iter().for_each(T::prefetch))
        })
    }

    /// The items in the segment that covers `position`, some of which may lie before it, and the
    /// position after them, or 0 at the end. No export hears of changes to them.
    pub fn segment_mut(&mut self, position: u32) -> (impl Iterator<Item = &mut T>, u32) {
        let index = self.directory[self.slot_at(position)];
        let segment = &mut self.segments[index as usize];
        segment.table.iter().for_each(T::prefetch);
        let next = u64::from(segment.start) + segment.span();
        (segment.table.iter_mut(), next as u32)
    }

    /// Visits the next `count` items, going round and round. It is cheaper than `scan`, since it
    /// reads none of them, but an item that moves may be missed or met twice in a round.
    #[inline]
    pub fn sweep<'a>(&'a self, sweep: &Sweep, count: usize, mut visit: impl FnMut(&'a T)) {
        let ((mut segment, mut from), mut left) = (sweep.0.get(), count.min(self.len));
        while left > 0 {
            segment %= self.segments.len();
            let table = &self.segments[segment].table;
            for bucket in table.iter_buckets().skip_while(|&bucket| bucket < from) {
                visit(table.get_bucket(bucket).expect("the bucket is full"));
                left -= 1;
                if left == 0 {
                    return sweep.0.set((segment, bucket + 1));
                }
            }
            (segment, from) = (segment + 1, 0);
        }
    }

    /// The place of a uniformly random item.
    pub fn random(&self) -> Option<Place> {
        if self.is_empty() {
            return None;
        }
        loop {
            let segment = fastrand::usize(..self.segments.len());
            let table = &self.segments[segment].table;
            // Drawing from a full-sized table's buckets keeps shrunken segments from being favoured.
            let floor = if self.segments.len() > 1 { resize::FULL_BUCKETS } else { 1 };
            let bucket = fastrand::usize(..table.num_buckets().max(floor));
            if table.get_bucket(bucket).is_some() {
                return Some(Place { segment: segment as u32, bucket: bucket as u32 });
            }
        }
    }

    /// The bytes that the tables take, apart from what the items point to.
    pub fn memory(&self) -> usize {
        self.memory_from_every(1)
    }

    /// The same, in a time that does not grow with the size.
    pub fn estimated_memory(&self) -> usize {
        self.memory_from_every(self.segments.len().div_ceil(16))
    }

    fn memory_from_every(&self, stride: usize) -> usize {
        let tables = self.segments.iter().step_by(stride).map(|it| it.table.allocation_size());
        let (measured, bytes) = (tables.len(), tables.map(memory::footprint).sum::<usize>());
        let lists = [
            self.directory.capacity() * size_of::<u32>(),
            self.segments.capacity() * size_of::<Segment<T>>(),
        ];
        bytes * self.segments.len() / measured + lists.map(memory::footprint).iter().sum::<usize>()
    }

    /// The items, a few hundred at a time.
    pub fn into_chunks(mut self) -> impl Iterator<Item = impl Iterator<Item = T>> {
        self.dismantle().into_iter().map(|segment| segment.table.into_iter())
    }
}

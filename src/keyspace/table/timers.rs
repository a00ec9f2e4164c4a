//! The entries that have a deadline, in a heap with the soonest on top. Each entry knows its own
//! index, so that it can leave at any time.

use std::ptr::NonNull;

use super::Entry;
use crate::memory;

/// Children per node: four lie within a cache line or two, and halve the levels.
const FANOUT: usize = 4;
/// The heap is kept in chunks so that growing never copies it.
const CHUNK: usize = 4096;

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Timer {
    entry: NonNull<u8>,
    /// Never later than the entry's first deadline. 48 bits of milliseconds reach the year 10889.
    due: [u8; 6],
}

impl Timer {
    fn new(entry: NonNull<u8>, due: i64) -> Self {
        let [due @ .., _, _] = due.clamp(0, (1 << 48) - 1).to_le_bytes();
        Self { entry, due }
    }

    fn due(self) -> i64 {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&self.due);
        i64::from_le_bytes(bytes)
    }
}

#[derive(Default)]
pub struct Timers {
    chunks: Vec<Vec<Timer>>,
    len: usize,
}

impl Timers {
    /// The bytes that one timer takes.
    pub const ITEM_SIZE: usize = size_of::<Timer>();

    #[inline]
    fn get(&self, index: usize) -> Timer {
        self.chunks[index / CHUNK][index % CHUNK]
    }

    #[inline]
    fn put(&mut self, index: usize, timer: Timer) {
        self.chunks[index / CHUNK][index % CHUNK] = timer;
        Entry(timer.entry).set_timer_index(index as u32);
    }

    /// The soonest entry, and a time no later than its first deadline.
    #[inline]
    pub fn first(&self) -> Option<(Entry, i64)> {
        (self.len > 0).then(|| self.get(0)).map(|timer| (Entry(timer.entry), timer.due()))
    }

    /// About `count` entries, spread over the heap.
    pub fn sample(&self, count: usize) -> impl Iterator<Item = Entry> {
        let stride = (self.len / count.max(1)).max(1);
        let indexes = (fastrand::usize(..stride)..self.len).step_by(stride);
        indexes.map(|index| Entry(self.get(index).entry))
    }

    /// The bytes that the heap takes.
    pub fn memory(&self) -> usize {
        self.chunks.iter().map(|it| memory::footprint(it.capacity() * Self::ITEM_SIZE)).sum()
    }

    /// # Safety
    /// The entry is timed, and `follow` or `remove` is called whenever it moves or is freed.
    pub unsafe fn add(&mut self, entry: &Entry, due: i64) {
        assert!(self.len < u32::MAX as usize, "a shard holds at most 2^32 keys that expire");
        if self.len == self.chunks.len() * CHUNK {
            self.chunks.push(Vec::with_capacity(if self.len == 0 { 0 } else { CHUNK }));
        }
        let timer = Timer::new(entry.0, due);
        self.chunks[self.len / CHUNK].push(timer);
        self.len += 1;
        self.settle(self.len - 1, timer);
    }

    /// Notes that the entry at `index` may have moved, or be due at another time. A later time
    /// waits until the timer comes to the top, so refreshing a TTL does not disturb the heap.
    ///
    /// # Safety
    /// As for `add`.
    #[inline]
    pub unsafe fn follow(&mut self, index: usize, entry: &Entry, due: i64) {
        let old = self.get(index).due();
        if due < old {
            self.settle(index, Timer::new(entry.0, due));
        } else {
            self.put(index, Timer::new(entry.0, old));
        }
    }

    pub fn postpone_first(&mut self, due: i64) {
        self.settle(0, Timer::new(self.get(0).entry, due));
    }

    /// Forgets the timer at `index`, without reading its entry.
    pub fn remove(&mut self, index: usize) {
        self.len -= 1;
        let last = self.chunks[self.len / CHUNK].pop().expect("the chunks hold `len` timers");
        // One empty chunk stays, so that a length hovering at a boundary allocates nothing.
        self.chunks.truncate(self.len / CHUNK + 2);
        if index < self.len {
            self.settle(index, last);
        }
    }

    /// Puts `timer` where it belongs, starting from the hole at `index`.
    fn settle(&mut self, mut index: usize, timer: Timer) {
        while index > 0 && self.get((index - 1) / FANOUT).due() > timer.due() {
            self.put(index, self.get((index - 1) / FANOUT));
            index = (index - 1) / FANOUT;
        }
        loop {
            let children = index * FANOUT + 1..self.len.min((index + 1) * FANOUT + 1);
            match children.min_by_key(|&child| self.get(child).due()) {
                Some(child) if self.get(child).due() < timer.due() => {
                    self.put(index, self.get(child));
                    index = child;
                }
                _ => return self.put(index, timer),
            }
        }
    }
}

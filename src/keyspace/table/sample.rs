//! Looking at some of a table's entries. A sweep goes on from where the last ended, so unlike
//! random draws it meets every key in turn, and reads the buckets in order.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Entry, Table};
use crate::keyspace::evict::Stamp;
use crate::value::Keyed;

/// An entry of a table that is borrowed.
pub struct Sampled<'a>(Entry, PhantomData<&'a Table>);

impl Sampled<'_> {
    #[inline]
    fn prefetched(entry: &Entry) -> Self {
        entry.prefetch();
        Self(Entry(entry.0), PhantomData)
    }
}

impl Deref for Sampled<'_> {
    type Target = Entry;

    #[inline]
    fn deref(&self) -> &Entry {
        &self.0
    }
}

impl Table {
    /// Visits `count` entries, or all if there are fewer.
    pub fn sample<'a>(&'a self, count: usize, mut visit: impl FnMut(Sampled<'a>)) {
        self.dict.sweep(&self.sampling, count, |entry| visit(Sampled::prefetched(entry)));
    }

    /// The same for entries that have a deadline, or have a field that does.
    pub fn sample_timed<'a>(&'a self, count: usize, mut visit: impl FnMut(Sampled<'a>)) {
        self.timers.sample(count).for_each(|entry| visit(Sampled::prefetched(&entry)));
    }

    /// Changes the stamps of the next `count` entries.
    pub fn restamp(&self, count: usize, change: impl Fn(Stamp) -> Stamp) {
        self.dict.sweep(&self.ageing, count, |entry| entry.set_stamp(change(entry.stamp())));
    }
}

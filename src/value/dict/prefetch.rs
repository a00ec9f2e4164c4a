//! Loading, ahead of a lookup, the cache lines that it will read.

use super::{Dict, Keyed, Segment};
use crate::memory;

/// The steps towards an item, for callers that change the `Dict` between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefetch {
    Buckets,
    Item,
}

impl<T> Segment<T> {
    /// hashbrown cannot prefetch, so this works out where its control bytes are, from any full
    /// `bucket`: they start where the buckets, which run backwards, end. The address is only ever
    /// prefetched, so a wrong one costs nothing but speed.
    #[inline]
    pub(super) fn note_address(&mut self, bucket: Option<usize>) {
        let bucket = bucket.or_else(|| self.table.iter_buckets().next()).unwrap_or(0);
        let item = self.table.get_bucket(bucket).map_or(0, |item| std::ptr::from_ref(item).addr());
        self.address = item + (bucket + 1) * size_of::<T>();
    }
}

/// A lookup that is taken a step at a time. Each step needs the lines that the last one asked for.
pub struct Probe<'a, T> {
    segment: &'a Segment<T>,
    hash: u64,
    /// After the last step, the item most likely to have the hash.
    pub item: Option<&'a T>,
}

impl<T: Keyed> Dict<T> {
    #[inline(always)]
    pub fn prefetch(&self, hash: u64, step: Prefetch) {
        match step {
            Prefetch::Buckets => self.probe(hash).prefetch_buckets(),
            Prefetch::Item => self.probe(hash).prefetch_item(),
        }
    }

    #[inline(always)]
    pub fn probe(&self, hash: u64) -> Probe<'_, T> {
        let segment = &self.segments[self.segment_for(hash)];
        memory::prefetch(&segment.table);
        memory::prefetch(&segment.address);
        Probe { segment, hash, item: None }
    }
}

impl<T: Keyed> Probe<'_, T> {
    #[inline(always)]
    pub fn prefetch_buckets(&self) {
        let Segment { table, address, .. } = self.segment;
        let bucket = self.hash as usize & (table.num_buckets() - 1);
        let item = |bucket: usize| address.wrapping_sub((bucket + 1) * size_of::<T>());
        // A lookup reads sixteen control bytes, and mostly ends within a few buckets.
        for at in [address + bucket, address + bucket + 15, item(bucket), item(bucket + 3)] {
            memory::prefetch(std::ptr::without_provenance::<u8>(at));
        }
    }

    #[inline(always)]
    pub fn prefetch_item(&mut self) {
        self.item = self.segment.table.find(self.hash, |_| true).inspect(|item| item.prefetch());
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::filled;

    #[test]
    fn every_bucket_lies_where_the_noted_address_says() {
        for segment in &filled(5000).segments {
            for bucket in segment.table.iter_buckets() {
                let item = std::ptr::from_ref(segment.table.get_bucket(bucket).unwrap());
                assert_eq!(item.addr(), segment.address - (bucket + 1) * 4);
            }
        }
    }
}

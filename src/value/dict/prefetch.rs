//! Loading, ahead of a lookup, the cache lines that it will read.

use super::{Dict, Keyed, Segment};
use crate::memory::{self, CACHE_LINE};

/// The steps towards an item. Each needs the lines that the one before asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefetch {
    Buckets,
    Item,
}

impl Prefetch {
    /// Takes this step for a packed collection, which needs only one: its start and its end.
    #[inline]
    pub fn buffer(self, bytes: &[u8]) {
        if self == Self::Buckets {
            let lines = bytes.iter().step_by(CACHE_LINE).take(8).chain(bytes.last());
            lines.for_each(|byte| memory::prefetch(byte));
        }
    }
}

/// The addresses at which a lookup starts.
#[derive(Clone, Copy)]
pub struct Probe([usize; 4]);

impl Probe {
    #[inline(always)]
    pub fn prefetch(self) {
        self.0.into_iter().for_each(|at| memory::prefetch(std::ptr::without_provenance::<u8>(at)));
    }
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

impl<T: Keyed> Dict<T> {
    #[inline(always)]
    pub fn prefetch(&self, hash: u64, step: Prefetch) {
        match step {
            Prefetch::Buckets => self.probe(hash).prefetch(),
            Prefetch::Item => _ = self.candidate(hash).inspect(|item| item.prefetch()),
        }
    }

    #[inline(always)]
    pub fn probe(&self, hash: u64) -> Probe {
        let segment = &self.segments[self.segment_for(hash)];
        let bucket = hash as usize & (segment.table.num_buckets() - 1);
        let item = |bucket: usize| segment.address.wrapping_sub((bucket + 1) * size_of::<T>());
        // A probe reads sixteen control bytes, and mostly ends within a few buckets.
        Probe([
            segment.address + bucket,
            segment.address + bucket + 15,
            item(bucket),
            item(bucket + 3),
        ])
    }

    /// The item most likely to have this hash, found without reading any item.
    #[inline(always)]
    pub fn candidate(&self, hash: u64) -> Option<&T> {
        self.segments[self.segment_for(hash)].table.find(hash, |_| true)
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

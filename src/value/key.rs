//! A byte string with its hash, and how the hash's bits are shared out.
//!
//! | bits   | used by                          |
//! |--------|----------------------------------|
//! | 0..12  | the bucket in a hashbrown table  |
//! | 12..25 | the shard                        |
//! | 25..57 | the position in a `Dict`         |
//! | 57..64 | hashbrown's control byte         |

use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::LazyLock;

use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;

const SHARD_BITS: u32 = 13;

static SEEDS: LazyLock<(u64, SharedSeed)> = LazyLock::new(|| {
    // The standard library draws these from the kernel; foldhash's own seeds come from addresses.
    let random = RandomState::new();
    (random.hash_one(0), SharedSeed::from_u64(random.hash_one(1)))
});

#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    pub hash: u64,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let (seed, shared) = &*SEEDS;
        let mut hasher = FoldHasher::with_seed(*seed, shared);
        hasher.write(bytes);
        Self { bytes, hash: hasher.finish() }
    }

    /// The shard, out of `shards`, that owns keys with this hash.
    #[inline]
    pub fn shard_of(hash: u64, shards: usize) -> usize {
        let bits = (hash >> 12) as usize & ((1 << SHARD_BITS) - 1);
        (bits * shards) >> SHARD_BITS
    }

    /// Where a `Dict` files this hash. Positions are twice as dense at one end as at the other,
    /// so segments fill and split at different times and memory per key stays level as it grows.
    #[inline]
    pub(super) fn position_of(hash: u64) -> u32 {
        let even = (hash >> 25) as u32;
        even + ((u64::from(even) * u64::from(!even)) >> 32) as u32 / 3
    }
}

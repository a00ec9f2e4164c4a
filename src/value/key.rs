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

    /// The share of all hashes that lie before a position: the inverse of the curve above.
    pub(super) fn share_before(position: u64) -> f64 {
        2.0 - (4.0 - 3.0 * position as f64 / (1u64 << 32) as f64).sqrt()
    }
}

/// Equality without a call to memcmp, for the short strings that most keys and members are. They
/// tend to differ at the end, so that is compared first.
#[inline(always)]
pub fn are_same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn ends_match<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.last_chunk::<N>() == other.last_chunk() && one.first_chunk::<N>() == other.first_chunk()
    }
    one.len() == other.len()
        && match one.len() {
            8..=16 => ends_match::<8>(one, other),
            4..8 => ends_match::<4>(one, other),
            17..=32 => ends_match::<16>(one, other),
            2..4 => ends_match::<2>(one, other),
            _ => one.last() == other.last() && one == other,
        }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_difference_in_any_byte_shows() {
        let text: Vec<u8> = (0..40).collect();
        for len in 0..text.len() {
            assert!(super::are_same(&text[..len], &text.clone()[..len]));
            assert!(!super::are_same(&text[..len], &text[..len + 1]));
            for at in 0..len {
                let mut other = text[..len].to_vec();
                other[at] ^= 1;
                assert!(!super::are_same(&text[..len], &other));
            }
        }
    }
}

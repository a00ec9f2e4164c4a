//! From an element to a register. The format fixes the hash: MurmurHash64A, with this seed.

use super::{INDEX_BITS, REGISTERS};

const SEED: u64 = 0xadc8_3b19;
const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;

/// The largest value that an element can give a register.
pub const MAX_VALUE: u8 = (u64::BITS - INDEX_BITS + 1) as u8;

/// What an element leaves in a sketch: the least value that one register must have.
#[derive(Clone, Copy)]
pub struct Mark {
    pub(super) index: usize,
    pub(super) value: u8,
}

impl Mark {
    #[inline]
    pub fn of(element: &[u8]) -> Self {
        let hash = murmur64a(element);
        let zeros = (hash >> INDEX_BITS).trailing_zeros() as u8;
        Self { index: hash as usize % REGISTERS, value: MAX_VALUE.min(zeros + 1) }
    }
}

#[inline]
fn murmur64a(bytes: &[u8]) -> u64 {
    let spread = |word: u64| word.wrapping_mul(MULTIPLIER);
    let fold = |word: u64| word ^ word >> 47;
    let (words, rest) = bytes.as_chunks();
    let mut hash = SEED ^ spread(bytes.len() as u64);
    for word in words {
        hash = spread(hash ^ spread(fold(spread(u64::from_le_bytes(*word)))));
    }
    if !rest.is_empty() {
        hash = spread(hash ^ rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(spread(fold(hash)))
}

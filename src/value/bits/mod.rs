//! Strings as rows of bits, numbered from the most significant bit of the first byte.
//!
//! The loops over whole strings are compiled once for each vector width, and the processor's best
//! is chosen at run time.

mod combine;
mod field;
#[cfg(test)]
mod tests;

use std::ops::Range;

use multiversion::multiversion;

pub use combine::Operator;
pub use field::{Field, Overflow};

/// The words in a 256-bit vector.
const LANES: usize = 4;

/// Bits past the end are zero.
#[inline]
pub fn get(bytes: &[u8], bit: usize) -> bool {
    bytes.get(bit / 8).is_some_and(|byte| byte & mask(bit) != 0)
}

/// Returns the bit's old value.
#[inline]
pub fn replace(bytes: &mut [u8], bit: usize, value: bool) -> bool {
    let old = get(bytes, bit);
    bytes[bit / 8] ^= if old == value { 0 } else { mask(bit) };
    old
}

#[inline]
fn mask(bit: usize) -> u8 {
    0x80 >> (bit % 8)
}

/// Splits a range into its whole bytes and the bits before and after those.
fn split(bits: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let whole = bits.start.div_ceil(8)..bits.end / 8;
    if whole.is_empty() {
        return (bits, 0..0, 0..0);
    }
    (bits.start..whole.start * 8, whole.clone(), whole.end * 8..bits.end)
}

/// How many bits are set in a range within the string.
pub fn count(bytes: &[u8], bits: Range<usize>) -> usize {
    let (head, whole, tail) = split(bits);
    head.chain(tail).filter(|&bit| get(bytes, bit)).count() + count_ones(&bytes[whole])
}

/// Adds three bits in each position, and gives the carries and the sums.
#[inline(always)]
fn add_bits(a: u64, b: u64, c: u64) -> (u64, u64) {
    (a & b | (a ^ b) & c, a ^ b ^ c)
}

/// Harley and Seal's method: rows of words are added bit by bit, and only what carries out of eight
/// rows is counted.
#[inline(always)]
fn count_blocks(blocks: &[[[[u8; 8]; LANES]; 8]]) -> u64 {
    let [mut ones, mut twos, mut fours, mut eights] = [[0; LANES]; 4];
    for rows in blocks {
        for lane in 0..LANES {
            let mut add_four = |first: usize| {
                let word = |row: usize| u64::from_ne_bytes(rows[first + row][lane]);
                let (left, right, carry);
                (left, ones[lane]) = add_bits(word(0), word(1), ones[lane]);
                (right, ones[lane]) = add_bits(word(2), word(3), ones[lane]);
                (carry, twos[lane]) = add_bits(left, right, twos[lane]);
                carry
            };
            let carry;
            (carry, fours[lane]) = add_bits(add_four(0), add_four(4), fours[lane]);
            eights[lane] += u64::from(carry.count_ones());
        }
    }
    let count =
        |words: [u64; LANES]| words.iter().map(|it| u64::from(it.count_ones())).sum::<u64>();
    8 * eights.iter().sum::<u64>() + 4 * count(fours) + 2 * count(twos) + count(ones)
}

#[multiversion(targets = "simd")]
fn count_ones(bytes: &[u8]) -> usize {
    let blocks = bytes.as_chunks().0.as_chunks().0.as_chunks().0;
    let (words, rest) = bytes[size_of_val(blocks)..].as_chunks();
    let mut ones = count_blocks(blocks) as usize;
    for word in words {
        ones += u64::from_ne_bytes(*word).count_ones() as usize;
    }
    for byte in rest {
        ones += byte.count_ones() as usize;
    }
    ones
}

/// The first bit with this value in a range within the string.
pub fn find(bytes: &[u8], bits: Range<usize>, value: bool) -> Option<usize> {
    let among = |mut bits: Range<usize>| bits.find(|&bit| get(bytes, bit) == value);
    let (head, whole, tail) = split(bits);
    let in_whole_bytes = || {
        let at = whole.start + first_other(&bytes[whole], if value { 0 } else { 0xff })?;
        among(at * 8..at * 8 + 8)
    };
    among(head).or_else(in_whole_bytes).or_else(|| among(tail))
}

/// The index of the first byte that is not `filler`.
#[multiversion(targets = "simd")]
fn first_other(bytes: &[u8], filler: u8) -> Option<usize> {
    let mut skipped = 0;
    for block in bytes.as_chunks::<128>().0 {
        if block.iter().fold(0, |others, byte| others | (byte ^ filler)) != 0 {
            break;
        }
        skipped += block.len();
    }
    let fillers = bytes[skipped..].as_chunks().0.iter().take_while(|word| **word == [filler; 8]);
    skipped += fillers.count() * 8;
    Some(skipped + bytes[skipped..].iter().position(|&byte| byte != filler)?)
}

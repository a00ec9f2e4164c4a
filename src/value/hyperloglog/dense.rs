//! The dense format: six bits for each register, so four to three bytes, least significant first.

use multiversion::multiversion;

use super::{HEADER_LEN, Mark, REGISTERS};

pub const LEN: usize = REGISTERS / 4 * 3;

/// Eight registers fill three 16-bit lanes, and vector loops take sixteen times that.
const LANES: usize = 48;

/// Selects one register in each lane, given their first bits in three lanes.
const fn masks(first_bits: [Option<u32>; 3]) -> [u16; LANES] {
    let (mut masks, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        if let Some(bit) = first_bits[lane % 3] {
            masks[lane] = 63 << bit;
        }
        lane += 1;
    }
    masks
}

/// Six registers of the eight lie within a lane.
const WITHIN: [[u16; LANES]; 2] =
    [masks([Some(0), Some(2), Some(4)]), masks([Some(6), Some(8), Some(10)])];
/// The other two lie within lanes that start a byte earlier.
const ACROSS: [[u16; LANES]; 1] = [masks([None, Some(4), Some(6)])];

/// The first of two bytes that hold a register, and the register's first bit in them.
#[inline]
fn locate(index: usize) -> (usize, usize) {
    let at = (index * 6 / 8).min(LEN - 2);
    (at, index * 6 - at * 8)
}

#[inline]
pub fn get(body: &[u8], index: usize) -> u8 {
    let (at, shift) = locate(index);
    (u16::from_le_bytes([body[at], body[at + 1]]) >> shift) as u8 & 63
}

/// Returns whether the register was lower.
#[inline]
pub fn raise(body: &mut [u8], mark: Mark) -> bool {
    let (at, shift) = locate(mark.index);
    let rise = u16::from(mark.value.saturating_sub(get(body, mark.index))) << shift;
    let raised = u16::from_le_bytes([body[at], body[at + 1]]) + rise;
    body[at..at + 2].copy_from_slice(&raised.to_le_bytes());
    rise != 0
}

/// Raises each register of one whole sketch to its value in another, without unpacking either.
#[multiversion(targets = "simd")]
pub fn merge(target: &mut [u8], source: &[u8]) {
    raise_lanes(&mut target[HEADER_LEN..], &source[HEADER_LEN..], &WITHIN);
    raise_lanes(&mut target[HEADER_LEN - 1..], &source[HEADER_LEN - 1..], &ACROSS);
}

#[inline(always)]
fn raise_lanes<const N: usize>(target: &mut [u8], source: &[u8], masks: &[[u16; LANES]; N]) {
    let targets = target.as_chunks_mut::<2>().0.as_chunks_mut::<LANES>().0;
    for (target, source) in targets.iter_mut().zip(source.as_chunks().0.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            let (old, other) = (u16::from_le_bytes(target[lane]), u16::from_le_bytes(source[lane]));
            let mut new = old;
            for masks in masks {
                new += (other & masks[lane]).saturating_sub(old & masks[lane]);
            }
            target[lane] = new.to_le_bytes();
        }
    }
}

/// Gives each register of a whole sketch a byte.
#[multiversion(targets = "simd")]
pub fn unpack(sketch: &[u8], values: &mut [u8; REGISTERS]) {
    // Each word is read from two bytes before its eight registers, so that the last stays in bounds.
    let bytes = &sketch[HEADER_LEN - 2..][..LEN + 2];
    let mut words = [0; 64];
    let blocks = values.as_chunks_mut::<8>().0.as_chunks_mut::<64>().0;
    for (block, values) in blocks.iter_mut().enumerate() {
        let bytes = &bytes[block * 64 * 6..][..64 * 6 + 2];
        for (at, word) in words.iter_mut().enumerate() {
            *word = u64::from_le_bytes(*bytes[at * 6..].first_chunk().expect("it is in the block"));
        }
        for at in 0..64 {
            values[at] = spread(words[at] >> 16).to_le_bytes();
        }
    }
}

/// Spreads eight registers to a byte each, halving them three times.
#[inline(always)]
fn spread(eight: u64) -> u64 {
    let fours = eight & 0xff_ffff | eight << 8 & 0xff_ffff << 32;
    let twos = fours & 0xfff_0000_0fff | fours << 4 & 0xfff_0000_0fff << 16;
    twos & 0x3f_003f_003f_003f | twos << 2 & 0x3f00_3f00_3f00_3f00
}

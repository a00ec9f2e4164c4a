//! The dense format: six bits for each register, so four to three bytes, least significant first.

use multiversion::multiversion;

use super::{Mark, REGISTERS};

pub const LEN: usize = REGISTERS / 4 * 3;

/// Vector loops take this many groups at a time. The fixed size lets the compiler regroup their
/// bytes with one shuffle.
const GROUPS: usize = 16;

/// Spreads a group's four registers to a byte each.
#[inline(always)]
fn spread(group: u32) -> u32 {
    group & 0x3f | group << 2 & 0x3f00 | group << 4 & 0x3f_0000 | group << 6 & 0x3f00_0000
}

#[inline(always)]
fn squeeze(values: u32) -> u32 {
    values & 0x3f | values >> 2 & 0xfc0 | values >> 4 & 0x3_f000 | values >> 6 & 0xfc_0000
}

/// The first byte of a register's group, and the register's first bit in the group.
#[inline]
fn locate(index: usize) -> (usize, usize) {
    (index / 4 * 3, index % 4 * 6)
}

#[inline]
pub fn get(body: &[u8], index: usize) -> u8 {
    let (at, shift) = locate(index);
    (u32::from_le_bytes([body[at], body[at + 1], body[at + 2], 0]) >> shift) as u8 & 63
}

/// Returns whether the register was lower.
#[inline]
pub fn raise(body: &mut [u8], mark: Mark) -> bool {
    let (old, (at, shift)) = (get(body, mark.index), locate(mark.index));
    let flips = u32::from(old ^ old.max(mark.value)) << shift;
    body[at..at + 3].iter_mut().zip(flips.to_le_bytes()).for_each(|(byte, flips)| *byte ^= flips);
    flips != 0
}

/// Raises each of `registers` to its value in `body`.
#[multiversion(targets = "simd")]
pub fn include(registers: &mut [u8; REGISTERS], body: &[u8]) {
    let blocks = registers.as_chunks_mut::<{ GROUPS * 4 }>().0;
    for (registers, packed) in blocks.iter_mut().zip(body.as_chunks::<{ GROUPS * 3 }>().0) {
        let mut values = [[0; 4]; GROUPS];
        for (at, byte) in values.as_flattened_mut().iter_mut().enumerate() {
            *byte = packed[at / 4 * 3 + (at % 4).min(2)];
        }
        for group in &mut values {
            *group = spread(u32::from_le_bytes(*group)).to_le_bytes();
        }
        for (register, value) in registers.iter_mut().zip(values.as_flattened()) {
            *register = (*register).max(*value);
        }
    }
}

#[multiversion(targets = "simd")]
pub fn pack(body: &mut [u8], registers: &[u8; REGISTERS]) {
    let blocks = registers.as_chunks::<4>().0.as_chunks::<GROUPS>().0;
    for (packed, values) in body.as_chunks_mut::<{ GROUPS * 3 }>().0.iter_mut().zip(blocks) {
        let mut groups = *values;
        for group in &mut groups {
            *group = squeeze(u32::from_le_bytes(*group)).to_le_bytes();
        }
        for (at, byte) in packed.iter_mut().enumerate() {
            *byte = groups[at / 3][at % 3];
        }
    }
}

//! The dense format: six bits for each register, so four to three bytes, least significant first.

use multiversion::multiversion;

use super::{Mark, REGISTERS};

pub const LEN: usize = REGISTERS / 4 * 3;

/// Spreads a group's four registers to a byte each.
#[inline(always)]
fn unpack_group([low, middle, high]: [u8; 3]) -> [u8; 4] {
    [low & 63, (low >> 6 | middle << 2) & 63, (middle >> 4 | high << 4) & 63, high >> 2]
}

#[inline(always)]
fn pack_group([first, second, third, fourth]: [u8; 4]) -> [u8; 3] {
    [first | second << 6, second >> 2 | third << 4, third >> 4 | fourth << 2]
}

#[inline]
pub fn get(body: &[u8], index: usize) -> u8 {
    unpack_group(body.as_chunks().0[index / 4])[index % 4]
}

/// Returns whether the register was lower.
#[inline]
pub fn raise(body: &mut [u8], mark: Mark) -> bool {
    let group = &mut body.as_chunks_mut().0[mark.index / 4];
    let mut values = unpack_group(*group);
    let is_lower = values[mark.index % 4] < mark.value;
    if is_lower {
        values[mark.index % 4] = mark.value;
        *group = pack_group(values);
    }
    is_lower
}

/// Raises each of `registers` to its value in `body`.
#[multiversion(targets = "simd")]
pub fn include(registers: &mut [u8; REGISTERS], body: &[u8]) {
    // Two passes, because each vectorises well alone.
    let mut unpacked = [[0; 4]; 256];
    for (registers, groups) in registers.chunks_mut(1024).zip(body.as_chunks().0.chunks(256)) {
        for (values, group) in unpacked.iter_mut().zip(groups) {
            *values = unpack_group(*group);
        }
        for (register, value) in registers.iter_mut().zip(unpacked.as_flattened()) {
            *register = (*register).max(*value);
        }
    }
}

#[multiversion(targets = "simd")]
pub fn pack(body: &mut [u8], registers: &[u8; REGISTERS]) {
    for (group, values) in body.as_chunks_mut().0.iter_mut().zip(registers.as_chunks().0) {
        *group = pack_group(*values);
    }
}

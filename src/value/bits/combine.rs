//! Boolean operations on whole strings. Shorter ones count as padded with zeros.

use std::iter;
use std::ops::Range;

use multiversion::multiversion;

/// The result is made a block at a time, so that the block stays in the first-level cache while
/// every source passes over it.
const BLOCK: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Xor,
    Not,
    /// Set in the first source and in no other.
    OnlyFirst,
    /// Set in another source but not in the first.
    OnlyOthers,
    /// Set in the first source and in another.
    FirstAndOther,
    ExactlyOne,
}

impl Operator {
    /// The result is as long as the longest source. An operator that tells the first source from
    /// the others needs two, and any other needs one.
    pub fn apply(self, sources: &[&[u8]]) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let mut result = Vec::with_capacity(len);
        for start in (0..len).step_by(BLOCK) {
            push_block(self, &mut result, sources, start..len.min(start + BLOCK));
        }
        result
    }
}

#[multiversion(targets = "simd")]
fn push_block(operator: Operator, result: &mut Vec<u8>, sources: &[&[u8]], block: Range<usize>) {
    let mut parts = sources
        .iter()
        .map(|source| source.get(block.start..source.len().min(block.end)).unwrap_or_default());
    let first = parts.next().unwrap_or_default();
    let (end, union) = (block.end, |a, b| a | b);
    match operator {
        Operator::Not => push_mixed(result, first, first, |byte, _| !byte),
        Operator::And => _ = fold(result, end, first, parts, |a, b| a & b),
        Operator::Or => _ = fold(result, end, first, parts, union),
        Operator::Xor => _ = fold(result, end, first, parts, |a, b| a ^ b),
        Operator::OnlyFirst => _ = fold(result, end, first, parts, |a, b| a & !b),
        Operator::OnlyOthers | Operator::FirstAndOther => {
            let others = fold(result, end, parts.next().unwrap_or_default(), parts, union);
            let flip = if operator == Operator::OnlyOthers { 0xff } else { 0 };
            blend(others, first, |others, first| others & (first ^ flip));
        }
        Operator::ExactlyOne => {
            let (seen, mut repeated) = (fold(result, end, first, iter::empty(), union), [0; BLOCK]);
            for part in parts {
                for ((seen, repeated), byte) in seen.iter_mut().zip(&mut repeated).zip(part) {
                    *repeated |= *seen & byte;
                    *seen |= byte;
                }
            }
            blend(seen, &repeated, |seen, repeated| seen & !repeated);
        }
    }
}

/// Extends `result` to `end` with the mix of all the parts, and returns what that added. The first
/// two are mixed as they are written, which saves a pass.
#[inline(always)]
fn fold<'a, 'b>(
    result: &'a mut Vec<u8>,
    end: usize,
    first: &[u8],
    mut others: impl Iterator<Item = &'b [u8]>,
    mix: impl Fn(u8, u8) -> u8 + Copy,
) -> &'a mut [u8] {
    let start = result.len();
    match others.next() {
        None => result.extend_from_slice(first),
        Some(second) => {
            let both = first.len().min(second.len());
            let (first_rest, second_rest) = (&first[both..], &second[both..]);
            push_mixed(result, &first[..both], &second[..both], mix);
            push_mixed(result, first_rest, first_rest, |byte, _| mix(byte, 0));
            push_mixed(result, second_rest, second_rest, |byte, _| mix(0, byte));
        }
    }
    result.resize(end, 0);
    for part in others {
        blend(&mut result[start..], part, mix);
    }
    &mut result[start..]
}

/// The parts are of one length. `Vec::extend` would be vectorised only where it is inlined.
#[inline(always)]
fn push_mixed(result: &mut Vec<u8>, left: &[u8], right: &[u8], mix: impl Fn(u8, u8) -> u8) {
    const STEP: usize = 128;
    let ((lefts, left), (rights, right)) = (left.as_chunks::<STEP>(), right.as_chunks::<STEP>());
    for (left, right) in lefts.iter().zip(rights) {
        let mut mixed = [0; STEP];
        for at in 0..STEP {
            mixed[at] = mix(left[at], right[at]);
        }
        result.extend_from_slice(&mixed);
    }
    let start = result.len();
    result.extend_from_slice(left);
    blend(&mut result[start..], right, mix);
}

#[inline(always)]
fn blend(block: &mut [u8], part: &[u8], mix: impl Fn(u8, u8) -> u8) {
    let (covered, rest) = block.split_at_mut(part.len().min(block.len()));
    for (target, &byte) in covered.iter_mut().zip(part) {
        *target = mix(*target, byte);
    }
    for target in rest {
        *target = mix(*target, 0);
    }
}

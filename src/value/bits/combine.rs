//! Boolean operations on whole strings. Shorter ones count as padded with zeros.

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
    /// The result is as long as the longest source, and there must be at least one.
    pub fn apply(self, sources: &[&[u8]]) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        let mut result = Vec::with_capacity(len);
        for start in (0..len).step_by(BLOCK) {
            result.resize(len.min(start + BLOCK), 0);
            fill_block(self, &mut result[start..], sources, start);
        }
        result
    }
}

/// `block` starts as zeros, and is the part of the result from `start`.
#[multiversion(targets = "simd")]
fn fill_block(operator: Operator, block: &mut [u8], sources: &[&[u8]], start: usize) {
    let mut parts = sources.iter().map(|source| source.get(start..).unwrap_or_default());
    let first = parts.next().expect("there is a source");
    match operator {
        Operator::And => {
            blend(block, first, |_, byte| byte);
            for part in parts {
                intersect(block, part);
            }
        }
        Operator::Not => blend(block, first, |_, byte| !byte),
        Operator::Xor => {
            for part in parts.chain([first]) {
                blend(block, part, |odd, byte| odd ^ byte);
            }
        }
        Operator::ExactlyOne => {
            let mut repeated = [0; BLOCK];
            for part in parts.chain([first]) {
                for ((seen, repeated), byte) in block.iter_mut().zip(&mut repeated).zip(part) {
                    *repeated |= *seen & byte;
                    *seen |= byte;
                }
            }
            blend(block, &repeated, |seen, repeated| seen & !repeated);
        }
        Operator::OnlyFirst => {
            blend(block, first, |_, byte| byte);
            for part in parts {
                blend(block, part, |kept, byte| kept & !byte);
            }
        }
        Operator::Or | Operator::OnlyOthers | Operator::FirstAndOther => {
            for part in parts {
                blend(block, part, |others, byte| others | byte);
            }
            match operator {
                Operator::Or => blend(block, first, |others, byte| others | byte),
                Operator::OnlyOthers => blend(block, first, |others, byte| others & !byte),
                _ => intersect(block, first),
            }
        }
    }
}

/// Leaves alone any of `block` that lies past the end of `part`.
#[inline(always)]
fn blend(block: &mut [u8], part: &[u8], mix: impl Fn(u8, u8) -> u8) {
    for (target, &byte) in block.iter_mut().zip(part) {
        *target = mix(*target, byte);
    }
}

#[inline(always)]
fn intersect(block: &mut [u8], part: &[u8]) {
    blend(block, part, |kept, byte| kept & byte);
    block.get_mut(part.len()..).unwrap_or_default().fill(0);
}

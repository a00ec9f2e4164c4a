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
    /// The result is as long as the longest source. An operator that tells the first source from
    /// the others needs two, and any other needs one.
    pub fn apply(self, sources: &[&[u8]]) -> Vec<u8> {
        let len = sources.iter().map(|source| source.len()).max().unwrap_or(0);
        // These two take the union of the others first.
        let seed = usize::from(matches!(self, Self::OnlyOthers | Self::FirstAndOther));
        let mut result = Vec::with_capacity(len);
        for start in (0..len).step_by(BLOCK) {
            result.extend_from_slice(part(sources[seed], start));
            result.resize(len.min(start + BLOCK), 0);
            finish_block(self, &mut result[start..], sources, start);
        }
        result
    }
}

/// What a source has of the block that begins at `start`.
#[inline(always)]
fn part(source: &[u8], start: usize) -> &[u8] {
    source.get(start..source.len().min(start + BLOCK)).unwrap_or_default()
}

/// `block` is the result from `start`, and holds the seed's part of it.
#[multiversion(targets = "simd")]
fn finish_block(operator: Operator, block: &mut [u8], sources: &[&[u8]], start: usize) {
    let others = sources[1..].iter().map(|source| part(source, start));
    match operator {
        Operator::Not => block.iter_mut().for_each(|byte| *byte = !*byte),
        Operator::ExactlyOne => {
            let mut repeated = [0; BLOCK];
            for other in others {
                for ((seen, repeated), byte) in block.iter_mut().zip(&mut repeated).zip(other) {
                    *repeated |= *seen & byte;
                    *seen |= byte;
                }
            }
            blend(block, &repeated, |seen, repeated| seen & !repeated);
        }
        Operator::OnlyOthers | Operator::FirstAndOther => {
            for other in others.skip(1) {
                blend(block, other, |union, byte| union | byte);
            }
            match part(sources[0], start) {
                first if operator == Operator::FirstAndOther => intersect(block, first),
                first => blend(block, first, |union, byte| union & !byte),
            }
        }
        Operator::And | Operator::Or | Operator::Xor | Operator::OnlyFirst => {
            for other in others {
                match operator {
                    Operator::And => intersect(block, other),
                    Operator::Or => blend(block, other, |union, byte| union | byte),
                    Operator::Xor => blend(block, other, |odd, byte| odd ^ byte),
                    _ => blend(block, other, |kept, byte| kept & !byte),
                }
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

//! The improved estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog
//! sketches" (2017).

use std::f64::consts::LN_2;

use multiversion::multiversion;

use super::REGISTERS;
use super::hash::MAX_VALUE;

/// The weight of a register that is zero. Each step up halves it, to nothing at `MAX_VALUE`.
const FULL_WEIGHT: u64 = 1 << (MAX_VALUE - 1);

/// The weights of a block with no value above `LOW` add up in 32 bits, so in twice the vector lanes.
/// Nearly all blocks are such until a sketch has seen tens of millions of elements.
const BLOCK: usize = 512;
const LOW: u8 = 22;

/// All that the estimator needs of the registers. Unlike the paper's histogram, it vectorises.
#[derive(Default)]
pub struct Tally {
    empty: u64,
    saturated: u64,
    /// Wraps around only when every register is empty.
    weight: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, value: u8, registers: usize) {
        let registers = registers as u64;
        self.empty += u64::from(value == 0) * registers;
        self.saturated += u64::from(value == MAX_VALUE) * registers;
        self.weight = self.weight.wrapping_add((FULL_WEIGHT >> value).wrapping_mul(registers));
    }

    /// Adds `registers`, which are empty but for these runs, of under 256 registers in all.
    #[inline(always)]
    pub fn add_runs<const N: usize>(&mut self, values: &[u8; N], lens: &[u8; N], registers: usize) {
        let (mut filled, mut weight) = (0, 0);
        for at in 0..N {
            filled += lens[at];
            weight += (u64::from(lens[at]) * FULL_WEIGHT) >> values[at];
        }
        self.weight = self.weight.wrapping_add(weight);
        self.add(0, registers - usize::from(filled));
    }

    pub fn estimate(&self) -> i64 {
        let all = REGISTERS as f64;
        let between = self.weight.wrapping_sub(self.empty.wrapping_mul(FULL_WEIGHT)) as f64;
        let upper = all * tau(1.0 - self.saturated as f64 / all);
        let sum = (upper + between) / FULL_WEIGHT as f64 + all * sigma(self.empty as f64 / all);
        let estimate = (0.5 / LN_2 * all * all / sum).round();
        // Only forged registers go past the range, and this is Redis's answer for them.
        if estimate < i64::MAX as f64 { estimate as i64 } else { i64::MIN }
    }
}

#[multiversion(targets = "simd")]
pub fn tally(registers: &[u8; REGISTERS]) -> Tally {
    let mut tally = Tally::default();
    for block in registers.as_chunks::<BLOCK>().0 {
        let (mut empty, mut most) = (0, 0);
        for &value in block {
            (empty, most) = (empty + u16::from(value == 0), value.max(most));
        }
        tally.empty += u64::from(empty);
        if most <= LOW {
            let mut weight = 0u32;
            for values in block.as_chunks().0 {
                let values = u32::from_ne_bytes(*values);
                for at in 0..4 {
                    weight += 1 << LOW >> (values >> (8 * at) & 31);
                }
            }
            tally.weight = tally.weight.wrapping_add(u64::from(weight) * (FULL_WEIGHT >> LOW));
            continue;
        }
        for &value in block {
            tally.saturated += u64::from(value == MAX_VALUE);
            tally.weight = tally.weight.wrapping_add(FULL_WEIGHT >> (value & 63));
        }
    }
    tally
}

/// Corrects for the share of registers that are empty.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut factor) = (share, 0.5);
    sum_series(share, || {
        (power, factor) = (power * power, factor * 2.0);
        power * factor
    })
}

/// Corrects for saturated registers; `share` is that of the others.
fn tau(share: f64) -> f64 {
    if share == 0.0 || share == 1.0 {
        return 0.0;
    }
    let (mut root, mut factor) = (share, 1.0);
    let next = || {
        (root, factor) = (root.sqrt(), factor / 2.0);
        -(1.0 - root).powi(2) * factor
    };
    sum_series(1.0 - share, next) / 3.0
}

/// Adds terms until one makes no difference.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let before = sum;
        sum += next_term();
        if sum == before {
            return sum;
        }
    }
}

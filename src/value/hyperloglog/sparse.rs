//! The sparse format: runs of registers that have one value. Each field holds its number less one.
//!
//! | Bits                | Run                                     |
//! | ------------------- | --------------------------------------- |
//! | `00llllll`          | up to 64 zeros                          |
//! | `01llllll llllllll` | up to 16,384 zeros                      |
//! | `1vvvvvll`          | up to 4 registers with a value up to 32 |

use std::iter;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Buffer, Corrupt, HEADER_LEN, Mark, REGISTERS};

const LONG_ZEROS: u8 = 0x40;
const VALUES: u8 = 0x80;
const MAX_SHORT_ZEROS: usize = 64;
const MAX_REPEATS: usize = 4;
const MAX_VALUE: u8 = 32;
/// How far Redis looks for runs to join after a change. Looking further would give other bytes.
const JOIN_STEPS: usize = 5;

#[derive(Clone, Copy)]
struct Run {
    value: u8,
    len: usize,
    /// In bytes.
    size: usize,
}

impl Run {
    #[inline(always)]
    fn read(bytes: &[u8], at: usize) -> Option<Self> {
        let code = *bytes.get(at)?;
        if is_long(code) {
            // Redis reads a truncated run as if a zero byte followed.
            let low = bytes.get(at + 1).copied().unwrap_or(0);
            let len = usize::from(u16::from_be_bytes([code - LONG_ZEROS, low])) + 1;
            return Some(Self { value: 0, len, size: 2 });
        }
        let value = ((code >> 2 & 31) + 1) * (code >> 7);
        Some(Self { value, len: short_len(code).into(), size: 1 })
    }
}

#[inline(always)]
fn is_long(code: u8) -> bool {
    code & (VALUES | LONG_ZEROS) == LONG_ZEROS
}

#[inline(always)]
fn short_len(code: u8) -> u8 {
    (code & if code < VALUES { 63 } else { 3 }) + 1
}

fn values_code(value: u8, len: usize) -> u8 {
    VALUES | (value - 1) << 2 | (len - 1) as u8
}

fn write_run(value: u8, len: usize, codes: &mut SmallVec<[u8; 8]>) {
    match (value, len) {
        (_, 0) => {}
        (0, ..=MAX_SHORT_ZEROS) => codes.push((len - 1) as u8),
        (0, _) => codes.extend([LONG_ZEROS | ((len - 1) >> 8) as u8, (len - 1) as u8]),
        _ => codes.push(values_code(value, len)),
    }
}

#[inline]
fn runs(body: &[u8]) -> impl Iterator<Item = Run> {
    let mut at = 0;
    iter::from_fn(move || Run::read(body, at).inspect(|run| at += run.size))
}

/// Shows `each` every run's value and registers.
#[inline]
pub fn visit(body: &[u8], mut each: impl FnMut(u8, Range<usize>)) -> Result<(), Corrupt> {
    let mut first = 0;
    for run in runs(body) {
        let end = first + run.len;
        if end > REGISTERS {
            return Err(Corrupt);
        }
        each(run.value, first..end);
        first = end;
    }
    if first == REGISTERS { Ok(()) } else { Err(Corrupt) }
}

pub fn describe(body: &[u8]) -> String {
    let describe = |run: Run| match run {
        Run { size: 2, len, .. } => format!("Z:{len}"),
        Run { value: 0, len, .. } => format!("z:{len}"),
        Run { value, len, .. } => format!("v:{value},{len}"),
    };
    runs(body).map(describe).collect::<Vec<_>>().join(" ")
}

/// The start of a run.
#[derive(Clone, Copy)]
pub struct Cursor {
    at: usize,
    register: usize,
}

impl Cursor {
    pub const START: Self = Self { at: HEADER_LEN, register: 0 };

    /// Passes whole blocks of one-byte runs with vector sums, staying two runs short of `index`.
    #[inline]
    fn skip_blocks(&mut self, bytes: &[u8], index: usize) {
        const BLOCK: usize = 16;
        const MARGIN: usize = 2 * MAX_SHORT_ZEROS;
        while let Some(block) = bytes.get(self.at..).and_then(<[u8]>::first_chunk::<BLOCK>) {
            let has_long = block.iter().fold(false, |any, &code| any | is_long(code));
            let len = block.iter().map(|&code| u32::from(short_len(code))).sum::<u32>() as usize;
            let next_is_short =
                |ahead| bytes.get(self.at + BLOCK + ahead).is_some_and(|&code| !is_long(code));
            if has_long || self.register + len + MARGIN > index || !(0..2).all(next_is_short) {
                return;
            }
            *self = Self { at: self.at + BLOCK, register: self.register + len };
        }
    }

    /// Finds the run that holds `index`. Returns it with its own cursor, after the cursors of the
    /// two runs before it; at the start of the search, those are the starting cursor again.
    #[inline]
    fn seek(mut self, bytes: &[u8], index: usize) -> Result<([Self; 3], Run), Corrupt> {
        let mut trail = [self; 2];
        loop {
            self.skip_blocks(bytes, index);
            for _ in 0..8 {
                let run = Run::read(bytes, self.at).ok_or(Corrupt)?;
                if index < self.register + run.len {
                    return Ok(([trail[0], trail[1], self], run));
                }
                trail = [trail[1], self];
                self = Self { at: self.at + run.size, register: self.register + run.len };
            }
        }
    }
}

pub enum Raised {
    No,
    Yes,
    NeedsDense,
}

/// Searches the sketch from `from`, and moves that on to a run that this change leaves alone, for
/// a later mark with a higher index.
pub fn raise(
    sketch: &mut Buffer,
    from: &mut Cursor,
    mark: Mark,
    limit: usize,
) -> Result<Raised, Corrupt> {
    if mark.value > MAX_VALUE {
        return Ok(Raised::NeedsDense);
    }
    let ([untouched, previous, found], run) = from.seek(sketch, mark.index)?;
    *from = untouched;
    if run.value >= mark.value {
        return Ok(Raised::No);
    }
    let (before, mut codes) = (mark.index - found.register, SmallVec::new());
    write_run(run.value, before, &mut codes);
    write_run(mark.value, 1, &mut codes);
    write_run(run.value, run.len - before - 1, &mut codes);
    if codes.len() > run.size && sketch.len() + codes.len() - run.size > limit {
        return Ok(Raised::NeedsDense);
    }
    if found.at + run.size > sketch.len() {
        return Err(Corrupt);
    }
    sketch.drain(found.at..found.at + run.size);
    sketch.insert_from_slice(found.at, &codes);
    join_runs(sketch, previous.at);
    Ok(Raised::Yes)
}

fn join_runs(sketch: &mut Buffer, mut at: usize) {
    for _ in 0..JOIN_STEPS {
        let Some(run) = Run::read(sketch, at) else { return };
        let joins = |next: &Run| {
            run.value > 0 && next.value == run.value && run.len + next.len <= MAX_REPEATS
        };
        match Run::read(sketch, at + run.size).filter(joins) {
            Some(next) => {
                sketch.remove(at);
                sketch[at] = values_code(run.value, run.len + next.len);
            }
            None => at += run.size,
        }
    }
}

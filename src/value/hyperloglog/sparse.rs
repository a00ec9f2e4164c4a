//! The sparse format: runs of registers that have one value. Each field holds its number less one.
//!
//! | Bits                | Run                                     |
//! | ------------------- | --------------------------------------- |
//! | `00llllll`          | up to 64 zeros                          |
//! | `01llllll llllllll` | up to 16,384 zeros                      |
//! | `1vvvvvll`          | up to 4 registers with a value up to 32 |

use std::ops::Range;
use std::{iter, mem};

use multiversion::multiversion;
use smallvec::SmallVec;

use super::estimate::Tally;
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
        Some(Self { value: short_value(code), len: short_len(code).into(), size: 1 })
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

#[inline(always)]
fn short_value(code: u8) -> u8 {
    ((code >> 2 & 31) + 1) * (code >> 7)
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

/// Shows `each` the value and registers of every run from `from` on.
#[inline]
pub fn visit(
    sketch: &[u8],
    from: Cursor,
    mut each: impl FnMut(u8, Range<usize>),
) -> Result<(), Corrupt> {
    let mut first = from.register;
    for run in runs(&sketch[from.at..]) {
        let end = first + run.len;
        if end > REGISTERS {
            return Err(Corrupt);
        }
        each(run.value, first..end);
        first = end;
    }
    if first == REGISTERS { Ok(()) } else { Err(Corrupt) }
}

#[multiversion(targets = "simd")]
pub fn tally(sketch: &[u8]) -> Result<Tally, Corrupt> {
    let (mut tally, mut cursor) = (Tally::default(), Cursor::START);
    while let Some(block) = Block::read(sketch, cursor).filter(|it| it.end.register <= REGISTERS) {
        tally.add_runs(&block.values, &block.repeats, block.end.register - cursor.register);
        cursor = block.end;
    }
    visit(sketch, cursor, |value, registers| tally.add(value, registers.len()))?;
    Ok(tally)
}

pub fn get(sketch: &[u8], index: usize) -> Result<u8, Corrupt> {
    Ok(Cursor::START.seek(sketch, index)?.1.value)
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

    #[inline(always)]
    fn after(self, run: Run) -> Self {
        Self { at: self.at + run.size, register: self.register + run.len }
    }

    /// Finds the run that holds `index`. Returns it with its own cursor, after the cursors of the
    /// two runs before it; at the start of the search, those are the starting cursor again.
    #[inline]
    fn seek(self, sketch: &[u8], index: usize) -> Result<([Self; 3], Run), Corrupt> {
        let mut trail = [skip_blocks(sketch, self, index); 3];
        loop {
            let run = Run::read(sketch, trail[2].at).ok_or(Corrupt)?;
            let next = trail[2].after(run);
            if index < next.register {
                return Ok((trail, run));
            }
            trail = [trail[1], trail[2], next];
        }
    }
}

/// Passes whole blocks, staying at least two runs short of the one that holds `index`.
#[multiversion(targets = "simd")]
fn skip_blocks(sketch: &[u8], mut cursor: Cursor, index: usize) -> Cursor {
    let mut behind = cursor;
    while let Some(block) = Block::read(sketch, cursor).filter(|it| it.end.register <= index) {
        behind = mem::replace(&mut cursor, block.end);
    }
    let ahead = runs(&sketch[cursor.at..]).take(2).fold(cursor, Cursor::after);
    if ahead.register <= index { cursor } else { behind }
}

const BLOCK: usize = 32;
/// A block adds up its long runs' first bytes in one byte. Only a short sketch has longer runs.
const MAX_HIGH: u8 = u8::MAX / (BLOCK / 2) as u8;

/// Runs that are read together, a byte to a vector lane.
///
/// The second byte of a long run can look like any code. Unless three bytes in a row look like the
/// start of one, which only a forged sketch has, the two bytes before each tell which it is.
struct Block {
    /// How many registers each byte gives a value to, and where that is any, the value.
    repeats: [u8; BLOCK],
    values: [u8; BLOCK],
    end: Cursor,
}

impl Block {
    #[inline(always)]
    fn read(sketch: &[u8], start: Cursor) -> Option<Self> {
        let bytes: &[u8; BLOCK + 2] = sketch.get(start.at - 2..)?.first_chunk()?;
        let is_second = |at: usize| !is_long(bytes[at]) & is_long(bytes[at + 1]);
        let (mut repeats, mut values, mut low) = ([0; BLOCK], [0; BLOCK], [0; BLOCK]);
        let (mut is_unclear, mut high) = (false, 0u8);
        for at in 0..BLOCK {
            let (earlier, before, code) = (bytes[at], bytes[at + 1], bytes[at + 2]);
            is_unclear |= is_long(earlier) & is_long(before) & is_long(code);
            // A long run counts at its second byte, with the first adding the one.
            let own = if is_long(code) { 1 } else { short_len(code) };
            low[at] = if is_second(at) { code } else { own };
            let own_high = if is_second(at) { before & 63 } else { 0 };
            high = high.wrapping_add(own_high);
            is_unclear |= own_high > MAX_HIGH;
            repeats[at] = if is_second(at) | (code < VALUES) { 0 } else { own };
            values[at] = short_value(code | VALUES);
        }
        // The header can look like the start of a run too.
        if is_unclear | is_second(0) {
            return None;
        }
        let mut len = usize::from(high) << 8;
        for &low in &low {
            len += usize::from(low);
        }
        // A long run that the block's end cuts in two is left to the next.
        let cut = usize::from(is_second(BLOCK));
        let register = start.register + len - cut;
        Some(Self { repeats, values, end: Cursor { at: start.at + BLOCK - cut, register } })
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

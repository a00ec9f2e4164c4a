//! Where a command's keys are among its arguments.

use std::iter::StepBy;
use std::ops::Range;

use super::Command;
use super::spec::named;
use crate::resp::Args;
use crate::text::number;

bitflags::bitflags! {
    /// What a command does with a key, named and ordered as COMMAND INFO lists them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct KeyFlags: u16 {
        const RO = 1;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        const NOT_KEY = 1 << 8;
        const INCOMPLETE = 1 << 9;
        const VARIABLE_FLAGS = 1 << 10;
    }
}

#[derive(Clone, Copy)]
pub struct KeySpec {
    pub flags: KeyFlags,
    pub find: Find,
}

#[derive(Clone, Copy)]
pub enum Find {
    /// Every `step`th argument from `first` to `last`, which counts from the end if negative.
    Range { first: usize, last: isize, step: usize },
    /// The argument at `at` says how many keys follow it, `step` apart.
    Counted { at: usize, step: usize },
    /// Found by parsing the options; COMMAND INFO calls it unknown.
    Parsed(fn(Args) -> Range<usize>),
    /// Found by parsing too. COMMAND INFO says that they are all that follows `word`, which
    /// clients should look for from the argument `from`, or the first half of that.
    After { word: &'static str, from: isize, half: bool, find: fn(Args) -> Range<usize> },
    /// Like `After`, for an option that takes one key.
    Named { word: &'static str, from: usize, find: fn(Args) -> Range<usize> },
    /// The argument at `at`, in the forms of the command where it is a key.
    Optional { at: usize, is_key: fn(Args) -> bool },
}

impl KeySpec {
    const fn new(flags: &str, find: Find) -> Self {
        Self { flags: named!(KeyFlags, flags), find }
    }

    pub const fn at(index: usize, flags: &str) -> Self {
        Self::range(index, index as isize, 1, flags)
    }

    pub const fn range(first: usize, last: isize, step: usize, flags: &str) -> Self {
        Self::new(flags, Find::Range { first, last, step })
    }

    pub const fn counted(at: usize, step: usize, flags: &str) -> Self {
        Self::new(flags, Find::Counted { at, step })
    }

    pub const fn parsed(find: fn(Args) -> Range<usize>, flags: &str) -> Self {
        Self::new(flags, Find::Parsed(find))
    }

    pub const fn after(
        word: &'static str,
        from: isize,
        find: fn(Args) -> Range<usize>,
        flags: &str,
    ) -> Self {
        Self::new(flags, Find::After { word, from, half: false, find })
    }

    pub const fn first_half_after(
        word: &'static str,
        from: isize,
        find: fn(Args) -> Range<usize>,
        flags: &str,
    ) -> Self {
        Self::new(flags, Find::After { word, from, half: true, find })
    }

    pub const fn named(
        word: &'static str,
        from: usize,
        find: fn(Args) -> Range<usize>,
        flags: &str,
    ) -> Self {
        Self::new(flags, Find::Named { word, from, find })
    }

    pub const fn optional(at: usize, is_key: fn(Args) -> bool, flags: &str) -> Self {
        Self::new(flags, Find::Optional { at, is_key })
    }

    /// The indexes of the keys in arguments of the right arity, or nothing if they are malformed.
    #[inline]
    pub fn positions(&self, args: Args) -> Option<StepBy<Range<usize>>> {
        let (range, step) = match self.find {
            Find::Range { first, last, step } => {
                let base = if last < 0 { args.len() } else { 0 };
                (first..base.checked_add_signed(last + 1)?, step)
            }
            Find::Counted { at, step } => {
                let count = usize::try_from(number::parse_i64(args.get(at)?)?).ok()?;
                // What follows the last key is the handler's to miss.
                (at + 1..count.checked_mul(step)?.checked_add(at + 2)? - step, step)
            }
            Find::Parsed(find) | Find::After { find, .. } => (find(args), 1),
            Find::Named { find, .. } => (find(args), 1),
            Find::Optional { at, is_key } => (at..at + usize::from(is_key(args)), 1),
        };
        (range.end <= args.len()).then(|| range.step_by(step))
    }
}

impl Command {
    /// The index of each key and what these arguments do to it, or nothing if they are malformed.
    #[inline]
    pub fn keys_in(&self, args: Args) -> Option<impl Iterator<Item = (usize, KeyFlags)>> {
        let is_sound = |keys: &KeySpec| {
            let may_be_none = !matches!(keys.find, Find::Counted { .. });
            keys.positions(args).is_some_and(|found| may_be_none || found.len() > 0)
        };
        let found = self.keys.iter().flat_map(move |keys| {
            let is_variable = keys.flags.contains(KeyFlags::VARIABLE_FLAGS);
            let flags = if is_variable { flags_for(self, args, keys.flags) } else { keys.flags };
            let flags = flags - KeyFlags::INCOMPLETE;
            keys.positions(args).into_iter().flatten().map(move |at| (at, flags))
        });
        (self.sole_key.is_some() || self.keys.iter().all(is_sound)).then_some(found)
    }
}

/// Narrows a key's declared flags, which cover every form of the command, to this form's.
fn flags_for(command: &Command, args: Args, declared: KeyFlags) -> KeyFlags {
    let has = |from, words: &[&str]| {
        (from..args.len()).any(|at| words.iter().any(|word| args.is(at, word)))
    };
    let compares = |from| has(from, &["IFEQ", "IFNE", "IFDEQ", "IFDNE"]);
    match command.name {
        "set" if has(3, &["GET"]) => KeyFlags::RW | KeyFlags::ACCESS | KeyFlags::UPDATE,
        "set" if compares(3) => KeyFlags::RW | KeyFlags::UPDATE,
        "set" => KeyFlags::OW | KeyFlags::UPDATE,
        "bitfield" if super::bitmap::is_read_only(args) => KeyFlags::RO | KeyFlags::ACCESS,
        "delex" if !compares(2) => KeyFlags::RM | KeyFlags::DELETE,
        _ => declared - KeyFlags::VARIABLE_FLAGS,
    }
}

//! ZADD and ZINCRBY.

use smallvec::SmallVec;

use super::limits;
use crate::command::{Call, Outcome};
use crate::keyspace::Event;
use crate::resp::{Args, Error};
use crate::text::{number, words};
use crate::value::Collection;
use crate::value::zset::{Entry, SortedSet};

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct Options: u8 {
        const NX = 1;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

impl Options {
    const WORDS: &[(&str, Self)] = &[
        ("nx", Self::NX),
        ("xx", Self::XX),
        ("gt", Self::GT),
        ("lt", Self::LT),
        ("ch", Self::CH),
        ("incr", Self::INCR),
    ];

    /// Adds the options that follow the key, and returns the index of the first score.
    fn read(&mut self, args: Args) -> Result<usize, Error> {
        let mut first = 2;
        while let Some(option) = args.get(first).and_then(|word| words::choose(word, Self::WORDS)) {
            self.insert(option);
            first += 1;
        }
        let left = args.len() - first;
        let problem = if left == 0 || !left.is_multiple_of(2) {
            return Err(Error::SYNTAX);
        } else if self.contains(Self::NX | Self::XX) {
            "ERR XX and NX options at the same time are not compatible"
        } else if self.intersection(Self::NX | Self::GT | Self::LT).bits().count_ones() > 1 {
            "ERR GT, LT, and/or NX options at the same time are not compatible"
        } else if self.contains(Self::INCR) && left > 2 {
            "ERR INCR option supports a single increment-element pair"
        } else {
            return Ok(first);
        };
        Err(Error::fixed(problem))
    }

    /// The score that a member should have, unless the options leave it alone. It may be NaN.
    #[inline]
    fn decide(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.contains(Self::XX)).then_some(given) };
        let new = if self.contains(Self::INCR) { old + given } else { given };
        let refused = self.contains(Self::NX)
            || (self.contains(Self::GT) && new <= old)
            || (self.contains(Self::LT) && new >= old);
        (!refused).then_some(new)
    }
}

pub fn add(call: &mut Call, mut options: Options) -> Outcome {
    let first = options.read(call.args)?;
    let mut scores = SmallVec::<[f64; 16]>::new();
    for at in (first..call.args.len()).step_by(2) {
        scores.push(call.float(at)?);
    }
    let members = call.args.from(first).pairs().map(|(_, member)| member);
    give_scores(call, options, members, &scores)?;
    if call.keys.is_logging() && call.keys.has_changed() {
        log_in_decimal(call, first, &scores);
    }
    Ok(())
}

/// Logs the command with its scores in decimal if any is in hexadecimal, which Valkey refuses.
fn log_in_decimal(call: &mut Call, first: usize, scores: &[f64]) {
    let (args, pairs) = (call.args, call.args.from(first).pairs());
    if pairs.clone().any(|(score, _)| score.iter().any(|byte| b"xX".contains(byte))) {
        call.keys.log_with(|request| {
            request.array(args.len());
            request.arguments(args.slice(0..first));
            for ((_, member), &score) in pairs.zip(scores) {
                request.bulk(&*number::format_f64(score));
                request.bulk(member);
            }
        });
    }
}

/// Updates the set at the first key, and replies.
#[inline]
pub fn give_scores<'a>(
    call: &mut Call,
    options: Options,
    members: impl Iterator<Item = &'a [u8]>,
    scores: &[f64],
) -> Outcome {
    let limits = limits(call.config);
    let mut edit = call.keys.write(call.key(1)).edit_or_create::<SortedSet>()?;
    let set = &mut *edit;
    set.expect_members(scores.len(), limits);
    let (mut added, mut changed, mut last) = (0, 0, None);
    let mut entries = members.zip(scores).map(|(member, &score)| Entry { member, score });
    let mut repeats = Vec::new();
    // Sorting a new set's members takes far less time than finding each one's place.
    if scores.len() > limits.entries.max(1) && set.is_empty() && !options.contains(Options::XX) {
        (*set, repeats) = SortedSet::large_from(entries.by_ref());
        (added, changed) = (set.len(), set.len());
    }
    for Entry { member, score: given } in entries.chain(repeats) {
        set.update(member, limits, |old| {
            last = options.decide(old, given);
            let new = last.filter(|new| !new.is_nan())?;
            added += usize::from(old.is_none());
            changed += usize::from(old != Some(new));
            Some(new)
        });
    }
    let increments = options.contains(Options::INCR);
    if changed > 0 {
        edit.changed(Event::SortedSet(if increments { "zincr" } else { "zadd" }), changed);
    }
    match last {
        _ if !increments => {
            call.reply.count(if options.contains(Options::CH) { changed } else { added });
        }
        Some(score) if score.is_nan() => {
            return Err(Error::fixed("ERR resulting score is not a number (NaN)"));
        }
        score => super::write_score(score, call.reply),
    }
    Ok(())
}

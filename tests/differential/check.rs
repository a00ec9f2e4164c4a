//! When two replies count as the same. Errors must always be equal.

use std::mem::discriminant;
use std::time::Duration;

use crate::guard::{MILLIS, has_word};
use crate::pools::FIXED_DEADLINES;
use crate::support::Reply;
use crate::template::Args;

#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Exact,
    /// The same type of reply, whose content describes the server.
    SameType,
    /// The same entries, each of this many elements, in any order.
    Unordered(usize),
    /// The cursor is followed to its end, and entries of this many elements may repeat.
    Scan(usize),
    /// TTLs or deadlines, in a unit of which this many make a second.
    Clock(i64),
    /// Random picks from what the step's first command listed, in entries of this many elements.
    Picks(usize),
    /// What the step's first command listed, less what its second removed.
    Remainder,
    /// The same but for times of delivery, idle times and the size of Redis's radix tree.
    Stream,
}

/// One step's replies from both servers.
pub struct Outcome<'a> {
    pub expected: &'a [Reply],
    pub actual: &'a [Reply],
    /// No two runs of one command were further apart than this.
    pub elapsed: Duration,
}

impl Check {
    /// Judges the replies to `args`, the step's command number `at`.
    pub fn passes(self, args: &Args, at: usize, outcome: &Outcome) -> bool {
        let (expected, actual) = (&outcome.expected[at], &outcome.actual[at]);
        if expected.is_error() || actual.is_error() {
            return expected == actual;
        }
        let same_shape = || alike(expected, actual, &|a, b| discriminant(a) == discriminant(b));
        match self {
            Self::Exact => expected == actual,
            Self::SameType => discriminant(expected) == discriminant(actual),
            Self::Unordered(width) => {
                same_shape() && entries(expected, width) == entries(actual, width)
            }
            Self::Scan(width) => {
                let width = if has_word(args, "NOVALUES") { 1 } else { width };
                distinct(entries(expected, width)) == distinct(entries(actual, width))
            }
            Self::Clock(unit) => {
                alike(expected, actual, &|a, b| same_time(a, b, unit, outcome.elapsed))
            }
            Self::Picks(width) => {
                same_shape() && valid_picks(args, actual, &entries(&outcome.expected[0], width))
            }
            Self::Stream => timeless(expected) == timeless(actual),
            Self::Remainder => {
                let both = Reply::Array(vec![outcome.actual[1].clone(), actual.clone()]);
                same_shape() && entries(&both, 1) == entries(&outcome.expected[0], 1)
                    || outcome.actual[1].is_error() && entries(expected, 1) == entries(actual, 1)
            }
        }
    }
}

fn children(reply: &Reply) -> Option<&[Reply]> {
    matches!(reply, Reply::Array(_) | Reply::Set(_) | Reply::Map(_)).then(|| reply.items())
}

/// Whether two replies nest in the same way, with leaves that pass `same`.
fn alike(a: &Reply, b: &Reply, same: &dyn Fn(&Reply, &Reply) -> bool) -> bool {
    match (children(a), children(b)) {
        (Some(left), Some(right)) => {
            discriminant(a) == discriminant(b)
                && left.len() == right.len()
                && left.iter().zip(right).all(|(a, b)| alike(a, b, same))
        }
        _ => same(a, b),
    }
}

/// A stream command's reply, with each number that servers may differ on reduced to its sign.
fn timeless(reply: &Reply) -> Reply {
    const VARYING: [&str; 5] = ["radix-tree-nodes", "idle", "inactive", "seen-time", "active-time"];
    let Some(items) = children(reply) else { return reply.clone() };
    let is_varying = |at: usize| match (&items[..at], &items[at + 1..]) {
        // A pending entry ends with a time and its number of deliveries.
        ([Reply::Bulk(_), ..], [Reply::Integer(_)]) => true,
        ([.., Reply::Bulk(name)], _) => VARYING.iter().any(|it| it.as_bytes() == name),
        _ => false,
    };
    let items = items.iter().enumerate().map(|(at, item)| match item {
        Reply::Integer(0..) if is_varying(at) => Reply::Integer(0),
        _ => timeless(item),
    });
    (if matches!(reply, Reply::Map(_)) { Reply::Map } else { Reply::Array })(items.collect())
}

fn leaves(reply: &Reply) -> Vec<&Reply> {
    match children(reply) {
        Some(items) => items.iter().flat_map(leaves).collect(),
        None if reply.is_null() => Vec::new(),
        None => vec![reply],
    }
}

/// The leaves in sorted groups of `width`, which evens out RESP2's flat pairs and RESP3's nested.
fn entries(reply: &Reply, width: usize) -> Vec<Vec<&Reply>> {
    let mut entries: Vec<_> = leaves(reply).chunks(width).map(<[_]>::to_vec).collect();
    entries.sort();
    entries
}

fn distinct<T: PartialEq>(mut sorted: Vec<T>) -> Vec<T> {
    sorted.dedup();
    sorted
}

fn same_time(expected: &Reply, actual: &Reply, unit: i64, elapsed: Duration) -> bool {
    match (expected, actual) {
        (&Reply::Integer(a @ 1..), &Reply::Integer(b))
            if !FIXED_DEADLINES.contains(&(a / unit)) =>
        {
            let drift = (elapsed.as_millis() as u64 + 1).div_ceil((MILLIS / unit) as u64);
            // A script rounds its integers to doubles, so near ones can end up a whole step apart.
            let rounding = a as u64 >> (f64::MANTISSA_DIGITS - 1);
            a.abs_diff(b) <= drift + rounding
        }
        _ => expected == actual,
    }
}

/// `args` is `COMMAND [key [count [WITHVALUES]]]`.
fn valid_picks(args: &Args, reply: &Reply, population: &[Vec<&Reply>]) -> bool {
    let picks = entries(reply, if args.len() == 4 { 2 } else { 1 });
    let may_repeat = args.get(2).is_some_and(|count| count.starts_with(b"-"));
    picks.iter().all(|pick| population.iter().any(|entry| entry.starts_with(pick)))
        && (may_repeat || picks.windows(2).all(|pair| pair[0] != pair[1]))
}

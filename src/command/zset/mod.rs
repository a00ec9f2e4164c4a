//! Sorted-set commands.

pub(super) mod add;
mod algebra;
mod bounds;
mod members;
mod pop;
mod range;
mod table;

use std::mem;
use std::ops::Range;

pub use table::FAMILY;

use crate::config::Config;
use crate::keyspace::{Edit, Event, Slot, reclaim};
use crate::resp::Reply;
use crate::text::number;
use crate::value::Collection;
use crate::value::zset::{Entry, Limits, Order, SortedSet};

#[inline]
pub(super) fn limits(config: &Config) -> Limits {
    Limits { entries: config.zset_max_listpack_entries, value: config.zset_max_listpack_value }
}

/// Logs that `set` is about to replace the key, for a command that a peer would not replay alike.
pub(super) fn log_stored(slot: &mut Slot, set: &SortedSet) {
    if slot.exists() {
        slot.log("DEL", 0, |_| ());
    }
    if !set.is_empty() {
        slot.log("ZADD", set.len() * 2, |request| {
            for entry in set.iter() {
                request.bulk(&*number::format_f64(entry.score));
                request.bulk(entry.member);
            }
        });
    }
}

/// Skips `skip` of the ranks and keeps up to `take`, starting at the end where `order` starts.
fn take_from_end(ranks: Range<usize>, order: Order, skip: usize, take: usize) -> Range<usize> {
    let skip = skip.min(ranks.len());
    let take = take.min(ranks.len() - skip);
    let start =
        if order == Order::Ascending { ranks.start + skip } else { ranks.end - skip - take };
    start..start + take
}

fn remove_ranks(set: &mut Edit<SortedSet>, ranks: Range<usize>, event: &'static str) {
    let count = ranks.len();
    if count == set.len() {
        reclaim::defer(mem::take(&mut **set).into_garbage());
    } else {
        set.remove_range(ranks);
    }
    set.changed(Event::SortedSet(event), count);
}

fn write_score(score: Option<f64>, reply: &mut Reply) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

/// How an array lists entries.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Members,
    /// Members and scores by turns.
    Flat,
    Pairs,
}

impl Shape {
    /// The usual shape in the client's protocol.
    fn of(with_scores: bool, reply: &Reply) -> Self {
        match (with_scores, reply.is_resp3()) {
            (false, _) => Self::Members,
            (true, false) => Self::Flat,
            (true, true) => Self::Pairs,
        }
    }

    fn write<'a>(self, len: usize, entries: impl Iterator<Item = Entry<'a>>, reply: &mut Reply) {
        reply.array(if self == Self::Flat { len * 2 } else { len });
        entries.for_each(|entry| {
            if self == Self::Pairs {
                reply.array(2);
            }
            reply.bulk(entry.member);
            if self != Self::Members {
                reply.double(entry.score);
            }
        });
    }
}

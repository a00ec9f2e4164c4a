//! Reading, storing, counting and removing ranges.

use std::ops::Range;

use super::bounds::{Bounds, By};
use super::{Shape, limits, take_from_end};
use crate::command::{Call, Outcome};
use crate::keyspace::Event;
use crate::resp::Error;
use crate::value::Collection;
use crate::value::zset::{Order, SortedSet};

const LIMIT_NEEDS_BY: Error = Error::fixed(
    "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
);
const LEX_HAS_NO_SCORES: Error =
    Error::fixed("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

/// What an older command's name settles, where ZRANGE has options.
type Preset = Option<(By, Order)>;

struct Query<'a> {
    bounds: Bounds<'a>,
    order: Order,
    offset: i64,
    /// Negative for no limit.
    limit: i64,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// Parses the arguments after the source key, which is the second key if there are two.
    fn parse(call: &Call<'a>, source: usize, preset: Preset) -> Result<Self, Error> {
        let (mut by, mut order) = preset.unzip();
        let (mut offset, mut limit, mut with_scores) = (0, -1, false);
        let mut at = source + 3;
        while at < call.args.len() {
            let is = |word| call.args.is(at, word);
            if source == 1 && is("withscores") {
                with_scores = true;
            } else if is("limit") && at + 2 < call.args.len() {
                (offset, limit) = (call.int(at + 1)?, call.int(at + 2)?);
                at += 2;
            } else if order.is_none() && is("rev") {
                order = Some(Order::Descending);
            } else if by.is_none() && is("byscore") {
                by = Some(By::Score);
            } else if by.is_none() && is("bylex") {
                by = Some(By::Lex);
            } else {
                return Err(Error::SYNTAX);
            }
            at += 1;
        }
        let (by, order) = (by.unwrap_or(By::Rank), order.unwrap_or(Order::Ascending));
        let (from, to) = (call.args.at(source + 1), call.args.at(source + 2));
        let bounds = match (by, order) {
            (By::Rank, _) if limit != -1 => return Err(LIMIT_NEEDS_BY),
            (By::Lex, _) if with_scores => return Err(LEX_HAS_NO_SCORES),
            (By::Score | By::Lex, Order::Descending) => Bounds::parse(by, to, from)?,
            _ => Bounds::parse(by, from, to)?,
        };
        Ok(Self { bounds, order, offset, limit, with_scores })
    }

    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let ranks = self.bounds.ranks(set);
        if let Bounds::Rank(..) = self.bounds {
            return take_from_end(0..set.len(), self.order, ranks.start, ranks.len());
        }
        let unbounded_if_negative = |number| usize::try_from(number).unwrap_or(usize::MAX);
        let [skip, take] = [self.offset, self.limit].map(unbounded_if_negative);
        take_from_end(ranks, self.order, skip, take)
    }
}

pub fn list(call: &mut Call, preset: Preset) -> Outcome {
    let query = Query::parse(call, 1, preset)?;
    match call.keys.read::<SortedSet>(call.key(1))? {
        None => call.reply.array(0),
        Some(set) => {
            let (ranks, shape) = (query.ranks(set), Shape::of(query.with_scores, call.reply));
            shape.write(ranks.len(), set.range(ranks, query.order), call.reply);
        }
    }
    Ok(())
}

pub fn store(call: &mut Call) -> Outcome {
    let (query, limits) = (Query::parse(call, 2, None)?, limits(call.config));
    let mut result = SortedSet::default();
    if let Some(set) = call.keys.read::<SortedSet>(call.key(2))? {
        let ranks = query.ranks(set);
        if let Bounds::Rank(..) = query.bounds {
            result.expect_members(ranks.len(), limits);
        }
        for entry in set.range(ranks, query.order) {
            result.update(entry.member, limits, |_| Some(entry.score));
        }
    }
    call.reply.count(result.len());
    call.keys.write(call.key(1)).set_collection(result, Event::SortedSet("zrangestore"));
    Ok(())
}

pub fn count(call: &mut Call, by: By) -> Outcome {
    let bounds = Bounds::parse(by, call.args.at(2), call.args.at(3))?;
    call.reply.count(call.keys.read(call.key(1))?.map_or(0, |set| bounds.ranks(set).len()));
    Ok(())
}

pub fn remove(call: &mut Call, by: By) -> Outcome {
    let bounds = Bounds::parse(by, call.args.at(2), call.args.at(3))?;
    let set = call.keys.write(call.key(1)).edit::<SortedSet>()?;
    let ranks = set.as_ref().map_or(0..0, |set| bounds.ranks(set));
    call.reply.count(ranks.len());
    if let Some(mut set) = set.filter(|_| !ranks.is_empty()) {
        super::remove_ranks(&mut set, ranks, call.command.name);
    }
    Ok(())
}

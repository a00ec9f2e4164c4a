//! Intersections, unions and differences.

use std::cmp::Reverse;
use std::ops::Range;

use either::Either;
use smallvec::SmallVec;

use super::{limits, write_members};
use crate::command::{Call, Outcome, pop};
use crate::keyspace::{Entry, Event, Keyspace, reclaim};
use crate::resp::{Args, Error};
use crate::value::set::{Combination, Limits, Member, Set};
use crate::value::{Collection, Key};

/// The sets that a command names, with `None` for a missing key.
type Operands<'a> = SmallVec<[Option<&'a Set>; 8]>;

fn operands<'a>(keys: &'a mut Keyspace, names: Args) -> Result<Operands<'a>, Error> {
    for name in names.iter() {
        keys.read::<Set>(Key::new(name))?;
    }
    Ok(names.iter().map(|name| keys.peek(Key::new(name)).and_then(Entry::get)).collect())
}

fn size(set: &Option<&Set>) -> usize {
    set.map_or(0, Set::len)
}

fn members<'a>(sets: &[Option<&'a Set>]) -> impl Iterator<Item = Member<'a>> {
    sets.iter().flatten().flat_map(|set| set.iter())
}

fn fill<'a>(mut set: Set, members: impl Iterator<Item = Member<'a>>, limits: Limits) -> Set {
    members.for_each(|member| _ = set.insert(&member, limits));
    set
}

/// The members of the smallest set that the others have too. Puts that set first.
fn common<'a>(sets: &mut [Option<&'a Set>]) -> impl Iterator<Item = Member<'a>> {
    sets.sort_by_key(size);
    if let Some(values) = Set::combine_integers(sets, Combination::Intersection) {
        return Either::Left(values.into_iter().map(Member::from));
    }
    let (smallest, others) = sets.split_at(1);
    let is_common = |member: &Member| others.iter().flatten().all(|set| set.contains(member));
    Either::Right(members(smallest).filter(is_common))
}

fn combine(sets: Operands, how: Combination, limits: Limits) -> Set {
    // A copy of a set that is over a lowered limit is large, however many are then struck out.
    let may_pack = how != Combination::Difference || size(&sets[0]) <= limits.integers;
    match (may_pack.then(|| Set::combine_integers(&sets, how)).flatten(), how) {
        (Some(values), _) => Set::from_integers(values, limits),
        (None, Combination::Intersection) => intersection(sets, limits),
        (None, Combination::Union) => fill(Set::default(), members(&sets), limits),
        (None, Combination::Difference) => difference(sets, limits),
    }
}

fn intersection(mut sets: Operands, limits: Limits) -> Set {
    let smallest = sets.iter().copied().min_by_key(size).flatten();
    let mut result =
        fill(smallest.map(Set::empty_like).unwrap_or_default(), common(&mut sets), limits);
    result.compact(limits);
    result
}

/// Looks each member up in the other sets, or strikes theirs out of a copy: whichever is less work.
fn difference(mut sets: Operands, limits: Limits) -> Set {
    let lookups = size(&sets[0]).saturating_mul(sets.iter().flatten().count()) / 2;
    let strikes: usize = sets.iter().map(size).sum();
    let (first, others) = sets.split_at_mut(1);
    if lookups <= strikes {
        others.sort_by_key(|set| Reverse(size(set)));
        let others = &others[..others.partition_point(Option::is_some)];
        let is_own = |member: &Member| !others.iter().flatten().any(|set| set.contains(member));
        return fill(Set::default(), members(first).filter(is_own), limits);
    }
    let mut result = fill(Set::default(), members(first), limits);
    members(others).for_each(|member| _ = result.remove(&member));
    result
}

pub fn list(call: &mut Call, how: Combination) -> Outcome {
    let result = combine(operands(call.keys, call.args.from(1))?, how, limits(call.config));
    write_members(Some(&result), call.reply);
    reclaim::defer(result.into_garbage());
    Ok(())
}

pub fn store(call: &mut Call, how: Combination, event: &'static str) -> Outcome {
    let result = combine(operands(call.keys, call.args.from(2))?, how, limits(call.config));
    call.reply.count(result.len());
    call.keys.write(call.key(1)).set_collection(result, Event::Set(event));
    Ok(())
}

pub fn sinter(call: &mut Call) -> Outcome {
    let mut sets = operands(call.keys, call.args.from(1))?;
    let mark = call.reply.mark();
    let count = common(&mut sets).inspect(|member| call.reply.bulk(member)).count();
    call.reply.insert_at(mark, |reply| reply.set(count));
    Ok(())
}

pub fn sintercard(call: &mut Call) -> Outcome {
    let (keys, limit) = parse_sintercard(call)?;
    let mut sets = operands(call.keys, call.args.slice(keys))?;
    call.reply.count(common(&mut sets).take(limit).count());
    Ok(())
}

fn parse_sintercard(call: &Call) -> Result<(Range<usize>, usize), Error> {
    let (args, keys) = (call.args, pop::key_count(call, 1)?);
    if keys > args.len() - 2 {
        return Err(Error::fixed("ERR Number of keys can't be greater than number of args"));
    }
    let mut limit = 0;
    for at in (2 + keys..args.len()).step_by(2) {
        if !args.is(at, "limit") || at + 1 == args.len() {
            return Err(Error::SYNTAX);
        }
        limit = pop::at_least(call, at + 1, 0, "ERR LIMIT can't be negative")?;
    }
    Ok((2..2 + keys, if limit == 0 { usize::MAX } else { limit }))
}

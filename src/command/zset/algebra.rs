//! Unions, intersections and differences of sorted sets and sets.

use either::Either::{self, Left, Right};
use hashbrown::hash_table::Entry::{Occupied, Vacant};
use hashbrown::{HashSet, HashTable};

use super::{Shape, limits, log_stored};
use crate::command::{Call, Outcome};
use crate::keyspace::{Access, Event, Keyspace};
use crate::resp::{Args, Error};
use crate::text::{number, words};
use crate::value::set::{Member, Set};
use crate::value::zset::{Entry, SortedSet};
use crate::value::{Collection, Key};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    List,
    Store,
    Count,
}

#[derive(Clone, Copy, PartialEq)]
enum Aggregate {
    Sum,
    Min,
    Max,
    Count,
}

impl Aggregate {
    const WORDS: &[(&str, Self)] =
        &[("sum", Self::Sum), ("min", Self::Min), ("max", Self::Max), ("count", Self::Count)];

    /// What one source adds for a member. Infinity times zero makes it NaN.
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Self::Count { weight } else { score * weight }
    }

    fn combine(self, total: f64, next: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + next),
            Self::Min if next < total => next,
            Self::Max if next > total => next,
            Self::Min | Self::Max => total,
        }
    }
}

fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

type Scored<'a> = (f64, Member<'a>);

fn entry_of<'a>((score, member): &'a Scored) -> Entry<'a> {
    Entry { score: *score, member }
}

#[derive(Clone, Copy)]
struct Source<'a> {
    /// `None` for a missing key. A plain set's members all score 1.
    members: Option<Either<&'a SortedSet, &'a Set>>,
    weight: f64,
}

impl<'a> Source<'a> {
    fn open_all(keys: &'a mut Keyspace, names: Args) -> Result<Vec<Self>, Error> {
        for name in names.iter() {
            let slot = keys.open(Key::new(name), Access::Read);
            slot.get::<SortedSet>().map(drop).or_else(|_| slot.get::<Set>().map(drop))?;
        }
        let source = |name| {
            let entry = keys.peek(Key::new(name));
            let members = entry.and_then(|it| it.get().map(Left).or_else(|| it.get().map(Right)));
            Self { members, weight: 1.0 }
        };
        Ok(names.iter().map(source).collect())
    }

    fn len(&self) -> usize {
        self.members.map_or(0, |members| members.either(SortedSet::len, Set::len))
    }

    fn score(&self, member: &[u8]) -> Option<f64> {
        self.members?.either(|set| set.score(member), |set| set.contains(member).then_some(1.0))
    }

    fn iter(self) -> impl Iterator<Item = Scored<'a>> {
        self.members.into_iter().flat_map(|members| {
            members.map_either(
                |set| set.iter().map(|entry| (entry.score, Member::Stored(entry.member))),
                |set| set.iter().map(|member| (1.0, member)),
            )
        })
    }
}

struct Request<'a> {
    sources: Vec<Source<'a>>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: usize,
}

impl<'a> Request<'a> {
    /// Opens the sources before it reads the options, so that a wrong type is reported first.
    fn parse(
        keys: &'a mut Keyspace,
        (name, args): (&str, Args),
        operation: Operation,
        output: Output,
    ) -> Result<Self, Error> {
        let count = number::parse_i64(args.at(0)).ok_or(Error::NOT_INTEGER)?;
        let Ok(count @ 1..) = usize::try_from(count) else {
            return Err(Error::new(format!(
                "ERR at least 1 input key is needed for '{name}' command"
            )));
        };
        if count >= args.len() {
            return Err(Error::SYNTAX);
        }
        let sources = Source::open_all(keys, args.slice(1..count + 1))?;
        let mut request = Self { sources, aggregate: Aggregate::Sum, with_scores: false, limit: 0 };
        let mut options = args.from(count + 1);
        while !options.is_empty() {
            options = options.from(request.read_option(options, operation, output)?);
        }
        if operation != Operation::Difference {
            // Smallest first is the least work, and the order in which Redis adds scores up.
            request.sources.sort_by_key(Source::len);
        }
        Ok(request)
    }

    /// Returns how many arguments the option took.
    fn read_option(
        &mut self,
        args: Args,
        operation: Operation,
        output: Output,
    ) -> Result<usize, Error> {
        let scores_combine = operation != Operation::Difference && output != Output::Count;
        if scores_combine && args.is(0, "weights") && args.len() > self.sources.len() {
            for (source, text) in self.sources.iter_mut().zip(args.from(1).iter()) {
                let weight = number::parse_f64(text);
                source.weight = weight.ok_or(Error::fixed("ERR weight value is not a float"))?;
            }
            Ok(1 + self.sources.len())
        } else if scores_combine && args.is(0, "aggregate") && args.len() > 1 {
            self.aggregate = words::choose(args.at(1), Aggregate::WORDS).ok_or(Error::SYNTAX)?;
            Ok(2)
        } else if output == Output::List && args.is(0, "withscores") {
            self.with_scores = true;
            Ok(1)
        } else if output == Output::Count && args.is(0, "limit") && args.len() > 1 {
            let limit = number::parse_i64(args.at(1)).and_then(|limit| limit.try_into().ok());
            self.limit = limit.ok_or(Error::fixed("ERR LIMIT can't be negative"))?;
            Ok(2)
        } else {
            Err(Error::SYNTAX)
        }
    }

    fn union(&self) -> Vec<Scored<'a>> {
        let largest = self.sources.last().map_or(0, Source::len);
        let mut totals = Vec::<Scored>::with_capacity(largest);
        let mut index = HashTable::<(u64, usize)>::with_capacity(largest);
        for source in &self.sources {
            for (score, member) in source.iter() {
                let score = zero_if_nan(self.aggregate.weigh(score, source.weight));
                let hash = Key::new(&member).hash;
                match index.entry(hash, |&(_, at)| *totals[at].1 == *member, |&(hash, _)| hash) {
                    Occupied(known) => {
                        let (total, _) = &mut totals[known.get().1];
                        *total = self.aggregate.combine(*total, score);
                    }
                    Vacant(new) => {
                        new.insert((hash, totals.len()));
                        totals.push((score, member));
                    }
                }
            }
        }
        totals
    }

    fn intersection(&self) -> impl Iterator<Item = Scored<'a>> {
        let (first, others, aggregate) = (self.sources[0], &self.sources[1..], self.aggregate);
        first.iter().filter_map(move |(score, member)| {
            let own = zero_if_nan(aggregate.weigh(score, first.weight));
            let total = others.iter().try_fold(own, |total, other| {
                Some(aggregate.combine(total, aggregate.weigh(other.score(&member)?, other.weight)))
            })?;
            Some((total, member))
        })
    }

    /// Looks each member up in every other source, or in their union: whichever is less work.
    fn difference(&self) -> Vec<Scored<'a>> {
        let (first, others) = (self.sources[0], &self.sources[1..]);
        if first.len().saturating_mul(others.len()) / 2
            <= self.sources.iter().map(Source::len).sum()
        {
            let is_own = |member: &[u8]| others.iter().all(|other| other.score(member).is_none());
            return first.iter().filter(|(_, member)| is_own(member)).collect();
        }
        let struck: Vec<_> = others.iter().flat_map(|other| other.iter()).collect();
        let struck: HashSet<&[u8]> = struck.iter().map(|(_, it)| &**it).collect();
        first.iter().filter(|(_, member)| !struck.contains(&**member)).collect()
    }

    /// The result, in order.
    fn compute(&self, operation: Operation) -> Vec<Scored<'a>> {
        let mut result = match operation {
            Operation::Union => self.union(),
            Operation::Intersection => self.intersection().collect(),
            Operation::Difference => self.difference(),
        };
        result.sort_unstable_by(|one, other| entry_of(one).compare(&entry_of(other)));
        result
    }
}

pub fn list(call: &mut Call, operation: Operation) -> Outcome {
    let command = (call.command.name, call.args.from(1));
    let request = Request::parse(call.keys, command, operation, Output::List)?;
    let (result, shape) = (request.compute(operation), Shape::of(request.with_scores, call.reply));
    shape.write(result.len(), result.iter().map(entry_of), call.reply);
    Ok(())
}

pub fn store(call: &mut Call, operation: Operation) -> Outcome {
    let command = (call.command.name, call.args.from(2));
    let request = Request::parse(call.keys, command, operation, Output::Store)?;
    let (result, counts) = (request.compute(operation), request.aggregate == Aggregate::Count);
    let set = SortedSet::from_sorted(result.iter().map(entry_of), limits(call.config));
    call.reply.count(set.len());
    let mut slot = call.keys.write(call.key(1));
    // Valkey has no AGGREGATE COUNT, so its result is logged.
    if counts {
        log_stored(&mut slot, &set);
    }
    slot.set_collection(set, Event::SortedSet(call.command.name));
    Ok(())
}

pub fn count_common(call: &mut Call) -> Outcome {
    let command = (call.command.name, call.args.from(1));
    let request = Request::parse(call.keys, command, Operation::Intersection, Output::Count)?;
    let limit = if request.limit == 0 { usize::MAX } else { request.limit };
    call.reply.count(request.intersection().take(limit).count());
    Ok(())
}

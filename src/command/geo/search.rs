//! GEOSEARCH, GEORADIUS and their variants.

use smallvec::SmallVec;

use super::query::{Extras, Form, Query};
use super::{write_distance, write_point};
use crate::command::{Call, Outcome, zset};
use crate::keyspace::Event;
use crate::resp::Reply;
use crate::value::Collection;
use crate::value::geo::{Area, Match, Point};
use crate::value::zset::{Entry, Limits, Order, SortedSet};

type Matches<'a> = SmallVec<[Match<'a>; 64]>;

pub fn run(call: &mut Call, form: Form) -> Outcome {
    let source = call.key(form.source_at());
    call.keys.read::<SortedSet>(source)?;
    let set = call.keys.peek(source).and_then(|entry| entry.get());
    let query = Query::parse(call, form, set)?;
    let (mut found, area) = (Matches::new(), query.area());
    if let Some((set, area)) = set.zip(area) {
        find(set, area, &query, &mut found);
    }
    let unit = area.map_or(1.0, |area| area.unit);
    let Some(target_at) = query.target_at else {
        call.reply.array(found.len());
        found.iter().for_each(|found| write_match(found, query.extras, unit, call.reply));
        return Ok(());
    };
    let result = collect(found, query.stores_distances.then_some(unit), zset::limits(call.config));
    call.reply.count(result.len());
    let event = if form == Form::SearchStore { "geosearchstore" } else { "georadiusstore" };
    let mut slot = call.keys.write(call.key(target_at));
    // Where the count cuts between members at one distance, a peer would keep other ones.
    if query.count.is_some() {
        zset::log_stored(&mut slot, &result);
    }
    slot.set_collection(result, Event::SortedSet(event));
    Ok(())
}

fn find<'a>(set: &'a SortedSet, area: Area, query: &Query, found: &mut Matches<'a>) {
    let count = query.count.unwrap_or(usize::MAX);
    area.search(set, if query.any { count } else { usize::MAX }, found);
    let wants_nearest = query.count.is_some() && !query.any;
    let Some(order) = query.order.or(wants_nearest.then_some(Order::Ascending)) else { return };
    // Distances are never negative, so their bits sort as they do.
    let flip = if order == Order::Ascending { 0 } else { u64::MAX };
    let key = |found: &Match| found.distance.to_bits() ^ flip;
    if count < found.len() {
        let mut keys: SmallVec<[_; 64]> = found.iter().map(key).collect();
        let last = *keys.select_nth_unstable(count - 1).1;
        found.retain(|found| key(found) <= last);
    }
    // Members at one distance stay in the order found.
    found.sort_by_key(key);
    found.truncate(count);
}

fn write_match(found: &Match, extras: Extras, unit: f64, reply: &mut Reply) {
    if !extras.is_empty() {
        reply.array(1 + extras.bits().count_ones() as usize);
    }
    reply.bulk(found.entry.member);
    if extras.contains(Extras::DISTANCE) {
        write_distance(found.distance / unit, reply);
    }
    if extras.contains(Extras::HASH) {
        reply.int(found.entry.score as i64);
    }
    if extras.contains(Extras::POSITION) {
        write_point(Point::from_score(found.entry.score), reply);
    }
}

/// Given a unit, the scores are distances in it.
fn collect(found: Matches, unit: Option<f64>, limits: Limits) -> SortedSet {
    let entry = |Match { entry, distance }| Entry {
        score: unit.map_or(entry.score, |unit| distance / unit),
        member: entry.member,
    };
    let mut entries: Vec<_> = found.into_iter().map(entry).collect();
    entries.sort_unstable_by(Entry::compare);
    SortedSet::from_sorted(entries, limits)
}

//! Placing members, and reading where they are.

use smallvec::SmallVec;

use super::{parse_point, parse_unit, write_distance, write_point};
use crate::command::zset::add::{self, Options};
use crate::command::{Call, Outcome};
use crate::resp::{Error, Reply};
use crate::text::words;
use crate::value::geo::Point;
use crate::value::zset::SortedSet;

#[inline]
pub fn position(set: Option<&SortedSet>, member: &[u8]) -> Option<Point> {
    set?.score(member).map(Point::from_score)
}

pub fn geoadd(call: &mut Call) -> Outcome {
    const WORDS: &[(&str, Options)] =
        &[("NX", Options::NX), ("XX", Options::XX), ("CH", Options::CH)];
    let (args, mut options, mut first) = (call.args, Options::empty(), 2);
    while let Some(option) = args.get(first).and_then(|word| words::choose(word, WORDS)) {
        options |= option;
        first += 1;
    }
    let left = args.len() - first;
    if left == 0 || !left.is_multiple_of(3) || options.contains(Options::NX | Options::XX) {
        return Err(Error::SYNTAX);
    }
    let triples = (first..args.len()).step_by(3);
    let mut scores = SmallVec::<[f64; 16]>::new();
    for at in triples.clone() {
        scores.push(parse_point(call, at)?.score());
    }
    add::give_scores(call, options, triples.map(|at| args.at(at + 2)), &scores)
}

pub fn geopos(call: &mut Call) -> Outcome {
    list_positions(call, write_point, Reply::null_array)
}

pub fn geohash(call: &mut Call) -> Outcome {
    list_positions(call, |point, reply| reply.bulk(point.geohash()), Reply::null)
}

fn list_positions(
    call: &mut Call,
    found: fn(Point, &mut Reply),
    absent: fn(&mut Reply),
) -> Outcome {
    let (set, members) = (call.keys.read(call.key(1))?, call.args.from(2));
    call.reply.array(members.len());
    for member in members.iter() {
        match position(set, member) {
            Some(point) => found(point, call.reply),
            None => absent(call.reply),
        }
    }
    Ok(())
}

pub fn geodist(call: &mut Call) -> Outcome {
    let unit = match call.args.len() {
        4 => 1.0,
        5 => parse_unit(call.args.at(4))?,
        _ => return Err(Error::SYNTAX),
    };
    let set = call.keys.read(call.key(1))?;
    match [2, 3].map(|at| position(set, call.args.at(at))) {
        [Some(from), Some(to)] => write_distance(from.distance_to(to) / unit, call.reply),
        _ => call.reply.null(),
    }
    Ok(())
}

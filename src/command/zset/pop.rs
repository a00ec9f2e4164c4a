//! Taking the lowest or highest entries, at once or after waiting.

use super::{Shape, remove_ranks, take_from_end};
use crate::command::pop::{self, MultiPop};
use crate::command::{Call, Outcome};
use crate::keyspace::Edit;
use crate::resp::{Error, Reply};
use crate::value::zset::{Order, SortedSet};
use crate::value::{Collection, Type};

const SIDES: &[(&str, Order)] = &[("min", Order::Ascending), ("max", Order::Descending)];

fn plain_name(order: Order) -> &'static str {
    if order == Order::Ascending { "zpopmin" } else { "zpopmax" }
}

fn remove_from_end(mut set: Edit<SortedSet>, order: Order, count: usize) {
    let ranks = take_from_end(0..set.len(), order, 0, count);
    remove_ranks(&mut set, ranks, plain_name(order));
}

fn take(set: Edit<SortedSet>, order: Order, count: usize, shape: Shape, reply: &mut Reply) {
    let ranks = take_from_end(0..set.len(), order, 0, count);
    shape.write(ranks.len(), set.range(ranks, order), reply);
    remove_from_end(set, order, count);
}

pub fn from_key(call: &mut Call, order: Order) -> Outcome {
    if call.args.len() > 3 {
        return Err(Error::SYNTAX);
    }
    let count = pop::count(call, 2)?;
    match (call.keys.write(call.key(1)).edit()?, count) {
        (None, _) | (_, Some(0)) => call.reply.array(0),
        (Some(set), None) => take(set, order, 1, Shape::Flat, call.reply),
        (Some(set), Some(count)) => {
            take(set, order, count, Shape::of(true, call.reply), call.reply)
        }
    }
    Ok(())
}

pub fn or_wait(call: &mut Call, order: Order) -> Outcome {
    let keys = 1..call.args.len() - 1;
    let timeout = pop::timeout(call, keys.end)?;
    let effect = (plain_name(order), None);
    let popped =
        pop::from_first_key(call, keys.clone(), effect, |set: Edit<SortedSet>, key, reply| {
            let entry = set.at(take_from_end(0..set.len(), order, 0, 1).start);
            reply.array(3);
            reply.bulk(key);
            reply.bulk(entry.member);
            reply.double(entry.score);
            remove_from_end(set, order, 1);
        })?;
    if !popped {
        call.block(keys, Type::SortedSet, timeout, Reply::null_array);
    }
    Ok(())
}

fn take_from_any(call: &mut Call, request: &MultiPop<Order>) -> Result<bool, Error> {
    let effect = (plain_name(request.side), Some(request.count));
    pop::from_first_key(call, request.keys.clone(), effect, |set, key, reply| {
        reply.array(2);
        reply.bulk(key);
        take(set, request.side, request.count, Shape::Pairs, reply);
    })
}

pub fn from_any(call: &mut Call) -> Outcome {
    if !take_from_any(call, &MultiPop::parse(call, 1, SIDES)?)? {
        call.reply.null_array();
    }
    Ok(())
}

pub fn from_any_or_wait(call: &mut Call) -> Outcome {
    let (request, timeout) = (MultiPop::parse(call, 2, SIDES)?, pop::timeout(call, 1)?);
    if !take_from_any(call, &request)? {
        call.block(request.keys, Type::SortedSet, timeout, Reply::null_array);
    }
    Ok(())
}

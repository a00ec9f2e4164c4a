//! Pushing, popping and moving at the ends of lists, with or without waiting.

use std::ops::Range;

use smallvec::SmallVec;

use super::{limit, storable, write_element};
use crate::command::pop::{self, MultiPop};
use crate::command::{Call, Outcome};
use crate::keyspace::{Edit, Event, reclaim};
use crate::resp::{Args, Error, Reply};
use crate::text::words;
use crate::value::list::{End, Limit, List};
use crate::value::{Collection, Type};

const ENDS: &[(&str, End)] = &[("left", End::Left), ("right", End::Right)];

fn push_event(end: End) -> Event {
    Event::List(if end == End::Left { "lpush" } else { "rpush" })
}

fn pop_event(end: End) -> Event {
    Event::List(if end == End::Left { "lpop" } else { "rpop" })
}

#[inline]
fn pushed<'a>(call: &Call<'a>) -> Result<Args<'a>, Error> {
    let texts = call.args.from(2);
    texts.iter().try_for_each(|text| storable(text).map(drop)).map(|()| texts)
}

/// Returns the new length.
#[inline]
fn push_all(mut list: Edit<List>, end: End, texts: Args, limit: Limit) -> usize {
    let elements = &mut *list;
    elements.extend(end, texts.iter(), limit);
    let len = elements.len();
    list.changed(push_event(end), texts.len());
    len
}

pub fn push(call: &mut Call, end: End) -> Outcome {
    let (texts, limit) = (pushed(call)?, limit(call));
    let list = call.keys.write(call.key(1)).edit_or_create()?;
    call.reply.count(push_all(list, end, texts, limit));
    Ok(())
}

pub fn push_if_present(call: &mut Call, end: End) -> Outcome {
    let (texts, limit) = (pushed(call)?, limit(call));
    let list = call.keys.write(call.key(1)).edit()?;
    call.reply.count(list.map_or(0, |list| push_all(list, end, texts, limit)));
    Ok(())
}

/// Pops one element into the reply or, given a count, an array of up to that many.
#[inline]
fn pop_into(reply: &mut Reply, mut list: Edit<List>, end: End, count: Option<usize>, limit: Limit) {
    let elements = &mut *list;
    let popped = count.unwrap_or(1).min(elements.len());
    if count.is_some() {
        reply.array(popped);
    }
    if popped == 0 {
        return;
    }
    for element in elements.iter(end, 0).take(popped) {
        write_element(reply, element);
    }
    reclaim::defer(elements.drop_end(end, popped));
    elements.settle(limit);
    list.changed(pop_event(end), popped);
}

pub fn pop(call: &mut Call, end: End) -> Outcome {
    if call.args.len() > 3 {
        return Err(call.command.wrong_arity());
    }
    let (count, limit) = (pop::count(call, 2)?, limit(call));
    match call.keys.write(call.key(1)).edit()? {
        Some(list) => pop_into(call.reply, list, end, count, limit),
        None if count.is_some() => call.reply.null_array(),
        None => call.reply.null(),
    }
    Ok(())
}

/// Replies with the first list's name and what was popped from it. Returns false if there is none.
fn pop_first(
    call: &mut Call,
    keys: Range<usize>,
    end: End,
    count: Option<usize>,
) -> Result<bool, Error> {
    let limit = limit(call);
    let effect = if end == End::Left { "LPOP" } else { "RPOP" };
    pop::from_first_key(call, keys, (effect, count), |list, name, reply| {
        reply.array(2);
        reply.bulk(name);
        pop_into(reply, list, end, count, limit);
    })
}

pub fn blocking_pop(call: &mut Call, end: End) -> Outcome {
    let keys = 1..call.args.len() - 1;
    let timeout = pop::timeout(call, keys.end)?;
    if !pop_first(call, keys.clone(), end, None)? {
        call.block(keys, Type::List, timeout, Reply::null_array);
    }
    Ok(())
}

pub fn lmpop(call: &mut Call) -> Outcome {
    let MultiPop { keys, side, count } = MultiPop::parse(call, 1, ENDS)?;
    if !pop_first(call, keys, side, Some(count))? {
        call.reply.null_array();
    }
    Ok(())
}

pub fn blmpop(call: &mut Call) -> Outcome {
    let MultiPop { keys, side, count } = MultiPop::parse(call, 2, ENDS)?;
    let timeout = pop::timeout(call, 1)?;
    if !pop_first(call, keys.clone(), side, Some(count))? {
        call.block(keys, Type::List, timeout, Reply::null_array);
    }
    Ok(())
}

/// Moves an element and replies with it. Returns false if there is no source.
fn move_element(call: &mut Call, from: End, to: End) -> Result<bool, Error> {
    let (source, destination, limit) = (call.key(1), call.key(2), limit(call));
    let list = call.keys.write(source).into_ref::<List>()?;
    let Some(element) = list.and_then(|list| list.iter(from, 0).next()) else { return Ok(false) };
    let text = element.with_bytes(SmallVec::<[u8; 256]>::from_slice);
    let rotating = source.bytes == destination.bytes;

    let mut list = call.keys.write(destination).edit_or_create::<List>()?;
    if rotating {
        reclaim::defer(list.drop_end(from, 1));
    }
    list.push(to, &text, limit);
    list.changed(push_event(to), 0);
    if !rotating {
        drop(list);
        list = call.keys.write(source).edit()?.expect("the source was just read");
        reclaim::defer(list.drop_end(from, 1));
    }
    list.settle(limit);
    list.changed(pop_event(from), 1);
    call.reply.bulk(text);
    Ok(true)
}

pub fn move_now(call: &mut Call, from: End, to: End) -> Outcome {
    if !move_element(call, from, to)? {
        call.reply.null();
    }
    Ok(())
}

pub fn move_or_wait(call: &mut Call, from: End, to: End) -> Outcome {
    let timeout = pop::timeout(call, call.args.len() - 1)?;
    if move_element(call, from, to)? {
        // The plain command's arguments lack the timeout.
        let name = if call.command.name == "blmove" { "LMOVE" } else { "RPOPLPUSH" };
        let args = call.args.slice(1..call.args.len() - 1);
        call.keys.log_with(|request| {
            request.array(1 + args.len());
            request.bulk(name);
            request.arguments(args);
        });
    } else {
        call.block(1..2, Type::List, timeout, Reply::null);
    }
    Ok(())
}

fn end_at(call: &Call, index: usize) -> Result<End, Error> {
    words::choose(call.args.at(index), ENDS).ok_or(Error::SYNTAX)
}

pub fn lmove(call: &mut Call) -> Outcome {
    move_now(call, end_at(call, 3)?, end_at(call, 4)?)
}

pub fn blmove(call: &mut Call) -> Outcome {
    move_or_wait(call, end_at(call, 3)?, end_at(call, 4)?)
}

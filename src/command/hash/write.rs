//! Commands that change a hash's fields and values.

use super::limits;
use super::options::{self, Change};
use crate::command::{Call, Outcome};
use crate::keyspace::{Access, Edit, Event, Fields};
use crate::resp::{Args, Error, Reply};
use crate::text::long_double::LongDouble;
use crate::text::number;
use crate::value::hash::{Hash, Limits, OldDeadline};

const FLOAT_EVENT: &str = "hincrbyfloat";

/// Stores names and values, and returns how many of the fields are new.
#[inline]
pub fn set_pairs(hash: &mut Edit<Hash>, pairs: Args, old: OldDeadline, limits: Limits) -> usize {
    let (target, pairs) = (&mut **hash, pairs.pairs());
    let (count, names) = (pairs.len(), pairs.clone().map(|(name, _)| name));
    target.reserve(count, limits);
    let added = pairs.filter(|(name, value)| target.set(name, value, old, limits)).count();
    hash.concerning(names);
    hash.changed(Event::Hash("hset"), count);
    added
}

/// Logs an HSETEX of `count` fields, whose names and values `pairs` writes.
pub fn log_timed(
    hash: &mut Edit<Hash>,
    must_exist: Option<bool>,
    change: Option<Change>,
    count: usize,
    pairs: impl FnOnce(&mut Reply),
) {
    let (timing, deadline) = match change {
        Some(Change::To(deadline)) => (Some("PXAT"), Some(deadline)),
        other => (other.map(|_| "KEEPTTL"), None),
    };
    let words = [must_exist.map(|must| if must { "FXX" } else { "FNX" }), timing];
    let options = words.iter().flatten().count() + deadline.iter().len();
    hash.log("HSETEX", options + 2 + count * 2, |request| {
        words.into_iter().flatten().for_each(|word| request.bulk(word));
        deadline.into_iter().for_each(|deadline| request.bulk_int(deadline));
        request.bulk("FIELDS");
        request.bulk_int(count);
        pairs(request);
    });
}

#[inline]
fn set(call: &mut Call) -> Result<usize, Error> {
    if !call.args.len().is_multiple_of(2) {
        return Err(call.command.wrong_arity());
    }
    let mut hash = call.keys.write(call.key(1)).edit_or_create()?;
    Ok(set_pairs(&mut hash, call.args.from(2), OldDeadline::Clear, limits(call.config)))
}

pub fn hset(call: &mut Call) -> Outcome {
    set(call).map(|added| call.reply.count(added))
}

pub fn hmset(call: &mut Call) -> Outcome {
    set(call).map(|_| call.reply.ok())
}

/// Gives a field the value that `change` makes of its old one, if any, and returns that.
fn update<T: AsRef<[u8]>>(
    call: &mut Call,
    event: &'static str,
    change: impl FnOnce(Option<&[u8]>) -> Result<Option<T>, Error>,
) -> Result<Option<T>, Error> {
    let name = call.args.slice(2..3);
    let slot = call.keys.open_fields(call.key(1), Access::Write, Fields::Named(name));
    let old = slot.get::<Hash>()?.and_then(|hash| hash.get(name.at(0)));
    let new = change(old.map(|field| field.value))?;
    if let Some(value) = &new {
        let mut hash = slot.edit_or_create::<Hash>()?;
        hash.set(name.at(0), value.as_ref(), OldDeadline::Keep, limits(call.config));
        hash.concerning(name.iter());
        hash.changed(Event::Hash(event), 1);
        // Long doubles differ between machines.
        if event == FLOAT_EVENT {
            let pair = |request: &mut Reply| {
                request.arguments(name);
                request.bulk(value);
            };
            match hash.next_deadline() {
                Some(_) => log_timed(&mut hash, None, Some(Change::Keep), 1, pair),
                None => hash.log("HSET", 2, pair),
            }
        }
    }
    Ok(new)
}

pub fn set_if_new(call: &mut Call) -> Outcome {
    let value = call.args.at(3);
    let stored = update(call, "hset", |old| Ok(old.is_none().then_some(value)))?;
    call.reply.flag(stored.is_some());
    Ok(())
}

pub fn add_integer(call: &mut Call) -> Outcome {
    let (mut sum, mut digits) = (call.int(3)?, itoa::Buffer::new());
    update(call, "hincrby", |old| {
        let old = old.map_or(Some(0), number::parse_i64);
        let old = old.ok_or(Error::fixed("ERR hash value is not an integer"))?;
        let overflow = Error::fixed("ERR increment or decrement would overflow");
        sum = sum.checked_add(old).ok_or(overflow)?;
        Ok(Some(digits.format(sum)))
    })?;
    call.reply.int(sum);
    Ok(())
}

pub fn add_float(call: &mut Call) -> Outcome {
    let increment = LongDouble::parse(call.args.at(3)).ok_or(Error::NOT_FLOAT)?;
    if !increment.is_finite() {
        return Err(Error::fixed("ERR value is NaN or Infinity"));
    }
    let sum = update(call, FLOAT_EVENT, |old| {
        let old = old.map_or(Some(LongDouble::ZERO), LongDouble::parse);
        let sum = old.ok_or(Error::fixed("ERR hash value is not a float"))? + increment;
        if !sum.is_finite() {
            return Err(Error::fixed("ERR increment would produce NaN or Infinity"));
        }
        Ok(Some(sum.to_string()))
    })?;
    call.reply.bulk_or_null(sum);
    Ok(())
}

/// Removes fields, showing `before` the hash and each name first. Returns how many there were.
fn remove_all(
    mut hash: Option<Edit<Hash>>,
    names: Args,
    mut before: impl FnMut(Option<&Hash>, &[u8]),
) -> usize {
    let mut removed = 0;
    for name in names.iter() {
        before(hash.as_deref(), name);
        if let Some(hash) = &mut hash
            && hash.remove(name)
        {
            hash.concerning([name]);
            removed += 1;
        }
    }
    if let Some(mut hash) = hash.filter(|_| removed > 0) {
        hash.changed(Event::Hash("hdel"), removed);
        hash.log("HDEL", names.len(), |request| request.arguments(names));
    }
    removed
}

pub fn delete(call: &mut Call) -> Outcome {
    call.reply.count(remove_all(
        call.keys.write(call.key(1)).edit()?,
        call.args.from(2),
        |_, _| (),
    ));
    Ok(())
}

pub fn take(call: &mut Call) -> Outcome {
    let now = call.keys.expiry_ms();
    let mut hash = call.keys.write(call.key(1)).edit::<Hash>()?;
    let names = options::only_fields(call.args)?;
    if let Some(hash) = &mut hash {
        hash.expire_fields(now, Fields::Named(names));
    }
    call.reply.array(names.len());
    remove_all(hash, names, |hash, name| {
        call.reply.bulk_or_null(hash.and_then(|hash| hash.get(name)).map(|field| field.value));
    });
    Ok(())
}

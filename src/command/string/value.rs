//! Reading and storing whole strings.

use std::ops::Range;

use super::options::{Expiry, Grammar, Options};
use crate::command::deadline::TimeForm;
use crate::command::{Call, Outcome};
use crate::keyspace::{Access, Event, Removal};
use crate::resp::Error;

const SET: Event = Event::String("set");

pub fn get(call: &mut Call) -> Outcome {
    call.reply.string(call.keys.read_string(call.key(1))?);
    Ok(())
}

pub fn mget(call: &mut Call, at: usize) -> bool {
    call.reply.string(call.keys.read_string(call.key(at)).unwrap_or_default());
    true
}

pub fn getdel(call: &mut Call) -> Outcome {
    let mut slot = call.keys.open(call.key(1), Access::Read);
    call.reply.string(slot.string()?);
    slot.delete_and_log();
    Ok(())
}

pub fn getex(call: &mut Call) -> Outcome {
    let Options { expiry, .. } = Options::parse(call.args, 2, Grammar::GetEx)?;
    let deadline = Expiry::deadline(expiry, call);
    let mut slot = call.keys.open(call.key(1), Access::Read);
    call.reply.string(slot.string()?);
    if slot.exists() && expiry.is_some() {
        // A bad time is an error only once the key is known to be a string.
        match deadline? {
            None if slot.deadline().is_none() => {}
            deadline => slot.retime(deadline),
        }
    }
    Ok(())
}

pub fn set(call: &mut Call) -> Outcome {
    if call.args.len() == 3 {
        mset(call, 1);
        call.reply.ok();
        return Ok(());
    }
    let options = Options::parse(call.args, 3, Grammar::Set)?;
    match (store(call, 2, &options)?, options.get) {
        (_, true) => {}
        (true, _) => call.reply.ok(),
        (false, _) => call.reply.null(),
    }
    Ok(())
}

pub fn getset(call: &mut Call) -> Outcome {
    store(call, 2, &Options { get: true, ..Options::default() }).map(drop)
}

pub fn setnx(call: &mut Call) -> Outcome {
    let stored = store(call, 2, &Options { must_exist: Some(false), ..Options::default() })?;
    call.reply.flag(stored);
    Ok(())
}

pub fn setex(call: &mut Call, form: TimeForm) -> Outcome {
    store(call, 3, &Options { expiry: Some(Expiry::Given(form, 2)), ..Options::default() })?;
    call.reply.ok();
    Ok(())
}

/// Returns whether the conditions held. The only reply that it writes is GET's.
fn store(call: &mut Call, value_at: usize, options: &Options) -> Result<bool, Error> {
    let (deadline, now) = (Expiry::deadline(options.expiry, call)?, call.keys.expiry_ms());
    let value = call.value(value_at);
    let access = if options.get { Access::Read } else { Access::Write };
    let mut slot = call.keys.open(call.key(1), access);
    if options.get {
        call.reply.string(slot.string()?);
    }
    if options.must_exist == Some(!slot.exists()) {
        return Ok(false);
    }
    if let Some((test, operand)) = options.test {
        slot.stats.hits += u64::from(slot.exists());
        if !test.passes(slot.string()?, operand)? {
            return Ok(false);
        }
    }
    match deadline {
        Some(deadline) if deadline <= now => {
            slot.delete_for(Removal::Implied);
            return Ok(true);
        }
        Some(_) => {
            slot.set(value, deadline, SET);
            slot.changed(Event::EXPIRE, 0);
        }
        None if options.expiry == Some(Expiry::Keep) => slot.set(value, slot.deadline(), SET),
        None => slot.set(value, None, SET),
    }
    let is_own_effect = matches!(
        (call.args.len(), options.expiry),
        (4, Some(Expiry::Keep)) | (5, Some(Expiry::Given(TimeForm::PxAt, _)))
    );
    if !is_own_effect {
        slot.log_string(|request| request.arguments(call.args.slice(value_at..value_at + 1)));
    }
    Ok(true)
}

#[inline]
pub fn mset(call: &mut Call, at: usize) -> bool {
    let value = call.value(at + 1);
    call.keys.write(call.key(at)).set(value, None, SET);
    true
}

pub fn msetnx(call: &mut Call) -> Outcome {
    if call.args.len().is_multiple_of(2) {
        return Err(call.command.wrong_arity());
    }
    store_pairs(
        call,
        1..call.args.len(),
        &Options { must_exist: Some(false), ..Options::default() },
    )
}

pub fn msetex(call: &mut Call) -> Outcome {
    let count = call.int(1).ok().filter(|count| (1..=i32::MAX.into()).contains(count));
    let end = 2 + 2 * count.ok_or(Error::fixed("ERR invalid numkeys value"))? as usize;
    if end > call.args.len() {
        return Err(Error::fixed("ERR wrong number of key-value pairs"));
    }
    store_pairs(call, 2..end, &Options::parse(call.args, end, Grammar::MSetEx)?)
}

/// Stores all of the pairs or none, and replies which.
fn store_pairs(call: &mut Call, pairs: Range<usize>, options: &Options) -> Outcome {
    let deadline = Expiry::deadline(options.expiry, call)?;
    let keys = pairs.step_by(2);
    let allowed = options.must_exist.is_none_or(|must_exist| {
        keys.clone().all(|at| call.keys.write(call.key(at)).exists() == must_exist)
    });
    for at in keys.take_while(|_| allowed) {
        let value = call.value(at + 1);
        let mut slot = call.keys.write(call.key(at));
        if deadline.is_some() {
            // Unlike SET, this announces the deadline first, and stores even one that has passed.
            slot.set(value, deadline, Event::EXPIRE);
            slot.changed(SET, 0);
        } else {
            slot.set(value, slot.deadline().filter(|_| options.expiry == Some(Expiry::Keep)), SET);
        }
        slot.log_string(|request| request.arguments(call.args.slice(at + 1..at + 2)));
    }
    call.reply.flag(allowed);
    Ok(())
}

//! Strings used as numbers.

use crate::command::{Call, Outcome};
use crate::keyspace::{Event, Slot};
use crate::resp::Error;
use crate::text::long_double::LongDouble;
use crate::value::Value;

pub const INCRBY: Event = Event::String("incrby");
pub const INCRBYFLOAT: Event = Event::String("incrbyfloat");

/// A missing key counts as zero.
#[inline]
pub fn stored_int(slot: &Slot) -> Result<i64, Error> {
    slot.string()?.map_or(Some(0), |string| string.int()).ok_or(Error::NOT_INTEGER)
}

pub fn stored_float(slot: &Slot) -> Result<LongDouble, Error> {
    let string = slot.string()?;
    let float = string.map_or(Some(LongDouble::ZERO), |string| LongDouble::parse(&string.bytes()));
    float.ok_or(Error::NOT_FLOAT)
}

pub fn add(call: &mut Call, increment: i64) -> Outcome {
    let mut slot = call.keys.write(call.key(1));
    let sum = stored_int(&slot)?.checked_add(increment);
    let sum = sum.ok_or(Error::fixed("ERR increment or decrement would overflow"))?;
    slot.update(Value::Int(sum), slot.deadline(), INCRBY);
    call.reply.int(sum);
    Ok(())
}

pub fn incrby(call: &mut Call) -> Outcome {
    add(call, call.int(2)?)
}

pub fn decrby(call: &mut Call) -> Outcome {
    add(call, call.int(2)?.checked_neg().ok_or(Error::fixed("ERR decrement would overflow"))?)
}

pub fn incrbyfloat(call: &mut Call) -> Outcome {
    let mut slot = call.keys.write(call.key(1));
    let sum = stored_float(&slot)? + LongDouble::parse(call.args.at(2)).ok_or(Error::NOT_FLOAT)?;
    if !sum.is_finite() {
        return Err(Error::fixed("ERR increment would produce NaN or Infinity"));
    }
    let text = sum.to_text();
    slot.update(Value::Text(text[..].into()), slot.deadline(), INCRBYFLOAT);
    slot.log("SET", 2, |request| {
        request.bulk(&text);
        request.bulk("KEEPTTL");
    });
    call.reply.bulk(text);
    Ok(())
}

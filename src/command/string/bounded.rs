//! INCREX: a counter with bounds and a deadline, as a rate limiter needs.

use super::counter;
use super::options::Expiry;
use crate::command::deadline::TimeForm;
use crate::command::{Call, Outcome};
use crate::keyspace::{Event, Removal, Slot};
use crate::resp::{Args, Error, Reply};
use crate::text::long_double::LongDouble;
use crate::text::number;
use crate::value::Value;

#[derive(Clone, Copy)]
enum Increment {
    Int(i64),
    Float(LongDouble),
}

#[derive(Default)]
struct Options<'a> {
    increment: Option<Increment>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturate: bool,
    expiry: Option<Expiry>,
    /// ENX: a deadline that the key already has stays.
    first_deadline_only: bool,
}

impl<'a> Options<'a> {
    /// Unlike SET's options, none may be repeated.
    fn parse(args: Args<'a>) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut indexes = 2..args.len();
        while let Some(at) = indexes.next() {
            let is = |word| args.is(at, word);
            let mut value = || indexes.next().map(|at| args.at(at)).ok_or(Error::SYNTAX);
            let form = TimeForm::from_option(args.at(at)).filter(|_| options.expiry.is_none());
            if is("BYINT") && options.increment.is_none() {
                options.increment = Some(Increment::Int(argument("Increment", value()?)?));
            } else if is("BYFLOAT") && options.increment.is_none() {
                let increment: LongDouble = argument("Increment", value()?)?;
                if !increment.is_finite() {
                    return Err(Error::fixed("ERR BYFLOAT increment cannot be Infinity"));
                }
                options.increment = Some(Increment::Float(increment));
            } else if is("LBOUND") && options.lower.is_none() {
                options.lower = Some(value()?);
            } else if is("UBOUND") && options.upper.is_none() {
                options.upper = Some(value()?);
            } else if is("SATURATE") && !options.saturate {
                options.saturate = true;
            } else if let Some(form) = form {
                options.expiry = Some(value().map(|_| Expiry::Given(form, at + 1))?);
            } else if options.first_deadline_only {
                return Err(Error::SYNTAX);
            } else if is("ENX") && options.expiry != Some(Expiry::Persist) {
                options.first_deadline_only = true;
            } else if is("PERSIST") && options.expiry.is_none() {
                options.expiry = Some(Expiry::Persist);
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(options)
    }

    fn bounds<N: Number>(&self) -> Result<(N, N), Error> {
        let (least, most) = N::limits();
        let lower = self.lower.map_or(Ok(least), |text| argument("LBOUND", text))?;
        let upper = self.upper.map_or(Ok(most), |text| argument("UBOUND", text))?;
        if lower > upper {
            return Err(Error::fixed("ERR LBOUND can't be greater than UBOUND"));
        }
        Ok((lower, upper))
    }
}

fn argument<N: Number>(name: &str, text: &[u8]) -> Result<N, Error> {
    N::parse(text).ok_or_else(|| Error::new(format!("ERR {name} is not {}", N::EXPECTED)))
}

pub fn increx(call: &mut Call) -> Outcome {
    let options = Options::parse(call.args)?;
    match options.increment.unwrap_or(Increment::Int(1)) {
        Increment::Int(increment) => add_within(call, increment, &options),
        Increment::Float(increment) => add_within(call, increment, &options),
    }
}

fn add_within<N: Number>(call: &mut Call, increment: N, options: &Options) -> Outcome {
    let (lower, upper) = options.bounds::<N>()?;
    if options.first_deadline_only && options.expiry.is_none() {
        return Err(Error::fixed("ERR ENX flag requires an expiration"));
    }
    let (deadline, now) = (Expiry::deadline(options.expiry, call)?, call.keys.expiry_ms());
    let mut slot = call.keys.write(call.key(1));
    let old = N::stored(&slot)?;
    let new = match old.plus(increment) {
        Some(sum) if lower <= sum && sum <= upper => sum,
        _ if !options.saturate => return answer(call.reply, old, N::ZERO),
        Some(sum) if sum < lower => lower,
        None if increment < N::ZERO => lower,
        _ => upper,
    };
    let applied = new.minus(old).ok_or(N::STEP_TOO_LARGE)?;

    let current = slot.deadline();
    let retimes = options.expiry.is_some() && !(options.first_deadline_only && current.is_some());
    match deadline {
        _ if !retimes || current.or(deadline).is_none() => new.store(&mut slot, current),
        Some(deadline) if deadline <= now => _ = slot.delete_for(Removal::Expiry),
        _ => {
            new.store(&mut slot, deadline);
            slot.changed(if deadline.is_some() { Event::EXPIRE } else { Event::PERSIST }, 0);
        }
    }
    answer(call.reply, new, applied)
}

fn answer<N: Number>(reply: &mut Reply, value: N, applied: N) -> Outcome {
    reply.array(2);
    value.write(reply);
    applied.write(reply);
    Ok(())
}

/// What differs between counting in integers and in floats.
trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const EXPECTED: &str;
    const STEP_TOO_LARGE: Error;

    fn limits() -> (Self, Self);
    fn parse(text: &[u8]) -> Option<Self>;
    fn plus(self, other: Self) -> Option<Self>;
    fn minus(self, other: Self) -> Option<Self>;
    fn stored(slot: &Slot) -> Result<Self, Error>;
    fn store(self, slot: &mut Slot, deadline: Option<i64>);
    fn write(self, reply: &mut Reply);
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EXPECTED: &str = "an integer or out of range";
    const STEP_TOO_LARGE: Error = Error::fixed("ERR applied increment would overflow");

    fn limits() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        number::parse_i64(text)
    }

    fn plus(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.checked_sub(other)
    }

    fn stored(slot: &Slot) -> Result<Self, Error> {
        counter::stored_int(slot)
    }

    fn store(self, slot: &mut Slot, deadline: Option<i64>) {
        slot.update(Value::Int(self), deadline, counter::INCRBY);
        slot.log_string(|request| request.bulk_int(self));
    }

    fn write(self, reply: &mut Reply) {
        reply.int(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EXPECTED: &str = "a valid float";
    const STEP_TOO_LARGE: Error = Error::fixed("ERR applied increment would be Infinity");

    fn limits() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn parse(text: &[u8]) -> Option<Self> {
        Self::parse(text)
    }

    fn plus(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }

    fn minus(self, other: Self) -> Option<Self> {
        self.plus(-other)
    }

    fn stored(slot: &Slot) -> Result<Self, Error> {
        let finite = Some(counter::stored_float(slot)?).filter(|value| value.is_finite());
        finite.ok_or(Error::fixed("ERR value cannot be Infinity"))
    }

    fn store(self, slot: &mut Slot, deadline: Option<i64>) {
        let text = self.to_text();
        slot.update(Value::Text(text[..].into()), deadline, counter::INCRBYFLOAT);
        slot.log_string(|request| request.bulk(text));
    }

    fn write(self, reply: &mut Reply) {
        reply.double_text(&self.to_text());
    }
}

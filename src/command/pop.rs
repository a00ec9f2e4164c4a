//! What the collections' commands share: index ranges, counts, timeouts and multi-key pops.

use std::ops::Range;
use std::time::Duration;

use super::Call;
use crate::keyspace::{Edit, Stored};
use crate::resp::{Error, Reply};
use crate::text::{number, words};

/// The indexes from `first` to `last` inclusive that exist. Negative ones count from the end.
#[inline]
pub fn index_range(first: i64, last: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let absolute = |index: i64| if index < 0 { index + len } else { index };
    let (first, last) = (absolute(first).max(0), absolute(last).min(len - 1));
    if first > last { 0..0 } else { first as usize..last as usize + 1 }
}

/// An integer argument of at least `least`. Anything else gets the one `error`.
#[inline]
pub fn at_least(
    call: &Call,
    index: usize,
    least: usize,
    error: &'static str,
) -> Result<usize, Error> {
    let number = call.int(index).ok().and_then(|number| usize::try_from(number).ok());
    number.filter(|&number| number >= least).ok_or(Error::fixed(error))
}

/// A `numkeys` argument.
pub fn key_count(call: &Call, index: usize) -> Result<usize, Error> {
    at_least(call, index, 1, "ERR numkeys should be greater than 0")
}

/// The count of LPOP, SPOP or ZPOPMIN, if the argument is there.
#[inline]
pub fn count(call: &Call, index: usize) -> Result<Option<usize>, Error> {
    let parse = || at_least(call, index, 0, "ERR value is out of range, must be positive");
    (index < call.args.len()).then(parse).transpose()
}

/// A timeout in seconds, rounded up to a millisecond. Zero means none.
pub fn timeout(call: &Call, index: usize) -> Result<Option<Duration>, Error> {
    let seconds = number::parse_f64(call.args.at(index))
        .ok_or(Error::fixed("ERR timeout is not a float or out of range"))?;
    timeout_of(call, (seconds * 1000.0).ceil() as i64)
}

pub fn timeout_of(call: &Call, millis: i64) -> Result<Option<Duration>, Error> {
    if millis < 0 {
        return Err(Error::fixed("ERR timeout is negative"));
    }
    if millis.checked_add(call.keys.now_ms()).is_none() {
        return Err(Error::fixed("ERR timeout is out of range"));
    }
    Ok((millis > 0).then(|| Duration::from_millis(millis as u64)))
}

/// `numkeys key [key ...] side [COUNT count]`, as in LMPOP and ZMPOP.
pub struct MultiPop<S> {
    /// The keys' indexes among the arguments.
    pub keys: Range<usize>,
    pub side: S,
    pub count: usize,
}

impl<S: Copy> MultiPop<S> {
    /// Parses the arguments from `numkeys_at` to the end.
    pub fn parse(call: &Call, numkeys_at: usize, sides: &[(&str, S)]) -> Result<Self, Error> {
        let numkeys = key_count(call, numkeys_at)?;
        let keys = numkeys_at + 1..numkeys_at + 1 + numkeys;
        let side = call.args.get(keys.end).and_then(|word| words::choose(word, sides));
        let side = side.ok_or(Error::SYNTAX)?;
        let (mut count, mut next) = (1, keys.end + 1);
        if call.args.is(next, "count") && next + 1 < call.args.len() {
            count = at_least(call, next + 1, 1, "ERR count should be greater than 0")?;
            next += 2;
        }
        if next < call.args.len() { Err(Error::SYNTAX) } else { Ok(Self { keys, side, count }) }
    }
}

/// Gives `pop` the first of these keys that exists, with its name. Returns false if none does.
/// It is logged as the plain `effect` on that key, with `count` if there is one.
#[inline]
pub fn from_first_key<T: Stored>(
    call: &mut Call,
    keys: Range<usize>,
    (effect, count): (&str, Option<usize>),
    pop: impl FnOnce(Edit<T>, &[u8], &mut Reply),
) -> Result<bool, Error> {
    for index in keys {
        let key = call.key(index);
        if let Some(mut collection) = call.keys.write(key).edit::<T>()? {
            let count = count.map(|count| count.min(collection.len()));
            collection.log(effect, count.iter().len(), |request| {
                count.into_iter().for_each(|count| request.bulk_int(count));
            });
            pop(collection, key.bytes, call.reply);
            return Ok(true);
        }
    }
    Ok(false)
}

//! Arguments that several stream commands take.

use std::ops::Range;

use smallvec::SmallVec;

use crate::command::Call;
use crate::command::pop::at_least;
use crate::resp::{Args, Error};
use crate::text::{before_nul, number, words};
use crate::value::stream::{Id, References};

pub const INVALID_ID: Error =
    Error::fixed("ERR Invalid stream ID specified as stream command argument");
const MAX_ID_LEN: usize = 127;

pub const REFERENCES: &[(&str, References)] = &[
    ("KEEPREF", References::Keep),
    ("DELREF", References::Delete),
    ("ACKED", References::Respect),
];

pub type Ids = SmallVec<[Id; 16]>;

/// Half of an ID. Redis falls back on C's `strtoull`, and so takes spaces, signs and zeros first.
#[inline]
fn half(text: &[u8]) -> Option<u64> {
    number::parse_u64(text).or_else(|| {
        let lenient = |text: &[u8]| str::from_utf8(text).ok()?.parse::<u64>().ok();
        match text.trim_ascii_start() {
            _ if number::parse_i64(text).is_some() => None,
            [b'-', b'+', ..] => None,
            [b'-', digits @ ..] => lenient(digits).map(u64::wrapping_neg),
            digits => lenient(digits),
        }
    })
}

/// The milliseconds of an ID, and what follows its dash.
#[inline]
pub fn split_id(text: &[u8]) -> Result<(u64, Option<&[u8]>), Error> {
    let usable = Some(text).filter(|text| text.len() <= MAX_ID_LEN).ok_or(INVALID_ID)?;
    let mut halves = before_nul(usable).splitn(2, |&byte| byte == b'-');
    Ok((halves.next().and_then(half).ok_or(INVALID_ID)?, halves.next()))
}

#[inline]
fn id_with(text: &[u8], missing_seq: u64) -> Result<Id, Error> {
    let (ms, seq) = split_id(text)?;
    Ok(Id { ms, seq: seq.map_or(Some(missing_seq), half).ok_or(INVALID_ID)? })
}

#[inline]
pub fn id(text: &[u8]) -> Result<Id, Error> {
    id_with(text, 0)
}

#[inline]
pub fn ids(args: Args) -> Result<Ids, Error> {
    args.iter().map(id).collect()
}

/// An ID, or `-` or `+` for the lowest or highest.
pub fn id_or_edge(text: &[u8], missing_seq: u64) -> Result<Id, Error> {
    match text {
        b"-" => Ok(Id::MIN),
        b"+" => Ok(Id::MAX),
        _ => id_with(text, missing_seq),
    }
}

/// The first ID of a range, which `(` makes exclusive.
pub fn start(text: &[u8]) -> Result<Id, Error> {
    let [b'(', excluded @ ..] = text else { return id_or_edge(text, 0) };
    id(excluded)?.next().ok_or(Error::fixed("ERR invalid start ID for the interval"))
}

pub fn end(text: &[u8]) -> Result<Id, Error> {
    let [b'(', excluded @ ..] = text else { return id_or_edge(text, u64::MAX) };
    let before = id_with(excluded, u64::MAX)?.previous();
    before.ok_or(Error::fixed("ERR invalid end ID for the interval"))
}

/// A count, of which a negative one is zero.
pub fn count(call: &Call, index: usize) -> Result<usize, Error> {
    Ok(call.int(index)?.max(0) as usize)
}

/// The indexes of the IDs after `IDS numids`, where `at` is that of `numids`.
pub fn id_list(call: &Call, at: usize, errors: [&'static str; 2]) -> Result<Range<usize>, Error> {
    let end = at + 1 + at_least(call, at, 1, errors[0])?;
    if end > call.args.len() { Err(Error::fixed(errors[1])) } else { Ok(at + 1..end) }
}

/// `[KEEPREF | DELREF | ACKED] IDS numids id [id ...]` in either order, from the index `at` on.
pub fn deletion(call: &Call, mut at: usize) -> Result<(References, Range<usize>), Error> {
    const ERRORS: [&str; 2] = [
        "ERR Number of IDs must be a positive integer",
        "ERR The `numids` parameter must match the number of arguments",
    ];
    let (mut references, mut ids) = (None, None);
    while let Some(word) = call.args.get(at) {
        if let (None, Some(chosen)) = (references, words::choose(word, REFERENCES)) {
            (references, at) = (Some(chosen), at + 1);
        } else if call.args.is(at, "IDS") && at + 1 < call.args.len() {
            at = ids.insert(id_list(call, at + 1, ERRORS)?).end;
        } else {
            return Err(Error::SYNTAX);
        }
    }
    let ids = ids.ok_or(Error::fixed("ERR IDS option is required"))?;
    Ok((references.unwrap_or(References::Keep), ids))
}

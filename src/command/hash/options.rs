//! The arguments of the commands that take `FIELDS numfields ...`.
//!
//! Redis has three parsers for them, each with its own words for the same mistakes.

use crate::command::Command;
use crate::command::deadline::{Condition, TimeForm};
use crate::resp::{Args, Error};
use crate::text::{number, words};

/// The last deadline that Redis, and so its files, can hold for a field.
const MAX_DEADLINE: i64 = (1 << 46) - 1;

const TOO_FEW: Error = Error::fixed("ERR wrong number of arguments");
const REPEATED: Error = Error::fixed("ERR FIELDS keyword specified multiple times");
const MISSING: Error = Error::fixed("ERR missing FIELDS argument");

/// What to do to fields' deadlines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    To(i64),
    Persist,
    Keep,
}

pub struct ExpireOptions<'a> {
    pub deadline: i64,
    pub condition: Option<Condition>,
    pub names: Args<'a>,
}

/// The options of HGETEX or HSETEX.
pub struct AccessOptions<'a> {
    pub change: Option<Change>,
    /// Whether every field must exist (FXX), or none may (FNX).
    pub must_exist: Option<bool>,
    /// Names for HGETEX; names and values for HSETEX.
    pub fields: Args<'a>,
}

fn unknown(word: &[u8]) -> Error {
    Error::quoting("ERR unknown argument: ", word, "")
}

fn take<'a>(rest: &mut Args<'a>) -> Option<&'a [u8]> {
    let first = rest.get(0);
    *rest = rest.from(1);
    first
}

/// Takes `numfields` and `width` arguments for each field.
fn take_fields<'a>(rest: &mut Args<'a>, width: usize, bad_count: Error) -> Result<Args<'a>, Error> {
    let count = take(rest).and_then(number::parse_i64);
    let count = count.filter(|count| (1..=i32::MAX.into()).contains(count)).ok_or(bad_count)?;
    let len = Some(count as usize * width).filter(|&len| len <= rest.len()).ok_or(TOO_FEW)?;
    let fields = rest.slice(0..len);
    *rest = rest.from(len);
    Ok(fields)
}

fn deadline(command: &Command, time: &[u8], form: TimeForm, now: i64) -> Result<i64, Error> {
    let amount = number::parse_i64(time).ok_or(Error::NOT_INTEGER)?;
    if amount < 0 {
        return Err(Error::fixed("ERR invalid expire time, must be >= 0"));
    }
    let deadline = form.deadline(amount, now).filter(|&deadline| deadline <= MAX_DEADLINE);
    deadline.ok_or_else(|| command.invalid_expire_time())
}

/// The names in `COMMAND key FIELDS numfields field [field ...]`.
pub fn only_fields(args: Args<'_>) -> Result<Args<'_>, Error> {
    let problem = match number::parse_i64(args.at(3)) {
        _ if !args.is(2, "fields") => {
            "ERR Mandatory argument FIELDS is missing or not at the right position"
        }
        None | Some(..=0) => "ERR Number of fields must be a positive integer",
        Some(count) if count as usize == args.len() - 4 => return Ok(args.from(4)),
        Some(_) => "ERR The `numfields` parameter must match the number of arguments",
    };
    Err(Error::fixed(problem))
}

impl<'a> ExpireOptions<'a> {
    pub fn parse(
        command: &Command,
        args: Args<'a>,
        form: TimeForm,
        now: i64,
    ) -> Result<Self, Error> {
        let deadline = deadline(command, args.at(2), form, now)?;
        let (mut rest, mut names, mut condition) = (args.from(3), None, None);
        let mut conflicting = false;
        while let Some(word) = take(&mut rest) {
            if !word.eq_ignore_ascii_case(b"fields") {
                let given = Condition::from_option(word).ok_or_else(|| unknown(word))?;
                conflicting |= condition.replace(given).is_some_and(|earlier| earlier != given);
            } else if names.is_some() {
                return Err(REPEATED);
            } else if rest.len() < 2 {
                let text = "ERR FIELDS requires at least numfields and one field argument";
                return Err(Error::fixed(text));
            } else {
                let bad_count = Error::fixed("ERR Parameter `numFields` should be greater than 0");
                names = Some(take_fields(&mut rest, 1, bad_count)?);
            }
        }
        let names = names.ok_or(MISSING)?;
        if conflicting {
            return Err(Error::fixed("ERR Multiple condition flags specified"));
        }
        Ok(Self { deadline, condition, names })
    }
}

impl<'a> AccessOptions<'a> {
    pub fn parse(command: &Command, args: Args<'a>, now: i64) -> Result<Self, Error> {
        let is_set = command.name == "hsetex";
        let untimed = if is_set { ("KEEPTTL", Change::Keep) } else { ("PERSIST", Change::Persist) };
        let (mut rest, mut fields, mut change, mut must_exist) = (args.from(2), None, None, None);
        while let Some(word) = take(&mut rest) {
            let form = TimeForm::from_option(word);
            if word.eq_ignore_ascii_case(b"fields") {
                if fields.is_some() {
                    return Err(REPEATED);
                } else if rest.is_empty() {
                    return Err(command.wrong_arity());
                }
                let bad_count = Error::fixed("ERR invalid number of fields");
                fields = Some(take_fields(&mut rest, 1 + usize::from(is_set), bad_count)?);
            } else if form.is_some() || word.eq_ignore_ascii_case(untimed.0.as_bytes()) {
                if change.is_some() {
                    return Err(only_one_of(&format!("EX, PX, EXAT, PXAT or {}", untimed.0)));
                }
                change = Some(form.map_or(Ok(untimed.1), |form| {
                    let time = take(&mut rest).ok_or(Error::fixed("ERR missing expire time"))?;
                    deadline(command, time, form, now).map(Change::To)
                })?);
            } else {
                let given =
                    words::choose(word, &[("FXX", true), ("FNX", false)]).filter(|_| is_set);
                if must_exist.replace(given.ok_or_else(|| unknown(word))?).is_some() {
                    return Err(only_one_of("FXX or FNX"));
                }
            }
        }
        Ok(Self { change, must_exist, fields: fields.ok_or(MISSING)? })
    }
}

fn only_one_of(options: &str) -> Error {
    Error::new(format!("ERR Only one of {options} arguments can be specified"))
}

//! Tests of a string's value or digest, for compare-and-set and compare-and-delete.

use xxhash_rust::xxh3::xxh3_64;

use crate::command::{Call, Outcome};
use crate::keyspace::Access;
use crate::resp::Error;
use crate::text::words;
use crate::value::Str;

const DIGEST_LEN: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Test {
    of_digest: bool,
    wants_equal: bool,
}

impl Test {
    pub fn from_option(word: &[u8]) -> Option<Self> {
        let test = |of_digest, wants_equal| Self { of_digest, wants_equal };
        let tests = [
            ("IFEQ", test(false, true)),
            ("IFNE", test(false, false)),
            ("IFDEQ", test(true, true)),
            ("IFDNE", test(true, false)),
        ];
        words::choose(word, &tests)
    }

    /// A missing string equals nothing.
    pub fn passes(self, string: Option<Str>, operand: &[u8]) -> Result<bool, Error> {
        let is_equal = match string {
            None => false,
            Some(string) if !self.of_digest => *string.bytes() == *operand,
            Some(string) if operand.len() == DIGEST_LEN => {
                digest_of(string).eq_ignore_ascii_case(operand)
            }
            Some(_) => return Err(Error::fixed("ERR must be exactly 16 hexadecimal characters")),
        };
        Ok(is_equal == self.wants_equal)
    }
}

fn digest_of(string: Str) -> [u8; DIGEST_LEN] {
    let hash = xxh3_64(&string.bytes());
    std::array::from_fn(|digit| b"0123456789abcdef"[(hash << (4 * digit) >> 60) as usize])
}

pub fn digest(call: &mut Call) -> Outcome {
    call.reply.bulk_or_null(call.keys.read_string(call.key(1))?.map(digest_of));
    Ok(())
}

pub fn delex(call: &mut Call) -> Outcome {
    let deleted = match call.args.len() {
        2 => call.keys.write(call.key(1)).delete_and_log(),
        4 => delete_if_passing(call)?,
        _ => return Err(call.command.wrong_arity()),
    };
    call.reply.flag(deleted);
    Ok(())
}

fn delete_if_passing(call: &mut Call) -> Result<bool, Error> {
    let mut slot = call.keys.open(call.key(1), Access::Read);
    let string = slot.string().map_err(|_| {
        Error::fixed("ERR Key should be of string type if conditions are specified")
    })?;
    if string.is_none() {
        return Ok(false);
    }
    let test = Test::from_option(call.args.at(2))
        .ok_or(Error::fixed("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"))?;
    Ok(test.passes(string, call.args.at(3))? && slot.delete_and_log())
}

//! The commands that pass over whole strings, or ranges of them.

use std::ops::Range;

use smallvec::SmallVec;

use crate::command::{Call, Outcome};
use crate::keyspace::Event;
use crate::resp::Error;
use crate::text::words;
use crate::value::bits::{self, Operator};
use crate::value::{Str, Value};

/// An inclusive range, whose negative ends count from the end of the string.
struct Span {
    first: i64,
    last: i64,
    /// The bits in each position.
    unit: usize,
}

impl Span {
    const WHOLE: Self = Self { first: 0, last: -1, unit: 8 };

    /// Redis clamps each end by itself, so a range before the string holds its first position.
    fn bits(&self, bytes: &[u8]) -> Range<usize> {
        let len = bytes.len() * 8 / self.unit;
        let position =
            |index: i64| if index < 0 { (index + len as i64).max(0) } else { index } as usize;
        let end = len.min(position(self.last) + 1);
        position(self.first).min(end) * self.unit..end * self.unit
    }
}

fn unit(word: Option<&[u8]>) -> Result<usize, Error> {
    word.map_or(Some(8), |word| words::choose(word, &[("BYTE", 8), ("BIT", 1)]))
        .ok_or(Error::SYNTAX)
}

pub fn bitcount(call: &mut Call) -> Outcome {
    let span = match call.args.len() {
        2 => Span::WHOLE,
        4 | 5 => Span { first: call.int(2)?, last: call.int(3)?, unit: unit(call.args.get(4))? },
        _ => return Err(Error::SYNTAX),
    };
    let is_backwards = span.first < 0 && span.first > span.last;
    let bytes = call.keys.read_string(call.key(1))?.filter(|_| !is_backwards).map(Str::bytes);
    call.reply.count(bytes.map_or(0, |bytes| bits::count(&bytes, span.bits(&bytes))));
    Ok(())
}

pub fn bitpos(call: &mut Call) -> Outcome {
    let value = match call.int(2)? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(Error::fixed("ERR The bit argument must be 1 or 0.")),
    };
    let span = match call.args.len() {
        3 => Span::WHOLE,
        4 => Span { first: call.int(3)?, ..Span::WHOLE },
        5 | 6 => Span { first: call.int(3)?, unit: unit(call.args.get(5))?, last: call.int(4)? },
        _ => return Err(Error::SYNTAX),
    };
    let position = match call.keys.read_string(call.key(1))?.map(Str::bytes) {
        None => (!value).then_some(0),
        Some(bytes) => {
            let range = span.bits(&bytes);
            // With no end given, the zeros beyond the string count.
            let beyond = (!value && call.args.len() < 5 && !range.is_empty()).then_some(range.end);
            bits::find(&bytes, range, value).or(beyond)
        }
    };
    call.reply.int(position.map_or(-1, |position| position as i64));
    Ok(())
}

pub fn bitop(call: &mut Call) -> Outcome {
    let operator = operator(call.args.at(1), call.args.len() - 3)?;
    let keys: SmallVec<[_; 8]> = (3..call.args.len()).map(|at| call.key(at)).collect();
    for &key in &keys {
        call.keys.read_string(key)?;
    }
    let result = {
        let string = |&key| call.keys.peek(key)?.string().map(Str::bytes);
        let strings: SmallVec<[_; 8]> = keys.iter().map(string).collect();
        let sources = strings.iter().map(|bytes| bytes.as_deref().unwrap_or_default());
        operator.apply(&sources.collect::<SmallVec<[_; 8]>>())
    };
    call.reply.count(result.len());
    let mut slot = call.keys.write(call.key(2));
    if result.is_empty() {
        slot.delete_and_log();
    } else {
        // Valkey lacks the other operators, so their result is logged.
        if !matches!(operator, Operator::And | Operator::Or | Operator::Xor | Operator::Not) {
            slot.log("SET", 1, |request| request.bulk(&result));
        }
        slot.set(Value::EditedText(result.into()), None, Event::String("set"));
    }
    Ok(())
}

fn operator(word: &[u8], sources: usize) -> Result<Operator, Error> {
    const NAMES: &[(&str, Operator)] = &[
        ("AND", Operator::And),
        ("OR", Operator::Or),
        ("XOR", Operator::Xor),
        ("NOT", Operator::Not),
        ("DIFF", Operator::OnlyFirst),
        ("DIFF1", Operator::OnlyOthers),
        ("ANDOR", Operator::FirstAndOther),
        ("ONE", Operator::ExactlyOne),
    ];
    let needs = match words::choose(word, NAMES).ok_or(Error::SYNTAX)? {
        Operator::Not if sources > 1 => " must be called with a single source key.",
        Operator::OnlyFirst | Operator::OnlyOthers | Operator::FirstAndOther if sources < 2 => {
            " must be called with at least two source keys."
        }
        operator => return Ok(operator),
    };
    Err(Error::quoting("ERR BITOP ", &word.to_ascii_uppercase(), needs))
}

//! BITFIELD and BITFIELD_RO.

use smallvec::SmallVec;

use super::{SETBIT, bit_offset};
use crate::command::{Call, Flags, Outcome};
use crate::keyspace::Event;
use crate::resp::{Args, Error, Reply};
use crate::text::{number, words};
use crate::value::Str;
use crate::value::bits::{Field, Overflow};

struct Step {
    field: Field,
    change: Option<(Change, Overflow)>,
}

#[derive(Clone, Copy)]
enum Change {
    Set(i64),
    Add(i64),
}

impl Step {
    /// Writes the step's reply. Returns the field's old and new values, if it stored one.
    fn run(&self, bytes: &mut [u8], reply: &mut Reply) -> Option<(i64, i64)> {
        let old = self.field.read(bytes);
        let Some((change, overflow)) = self.change else {
            reply.int(old);
            return None;
        };
        let wanted = match change {
            Change::Set(value) if self.field.signed => i128::from(value),
            // To an unsigned field, a negative number is a very large one.
            Change::Set(value) => i128::from(value as u64),
            Change::Add(increment) => i128::from(old) + i128::from(increment),
        };
        let Some(new) = self.field.fit(wanted, overflow) else {
            reply.null();
            return None;
        };
        self.field.write(bytes, new);
        reply.int(if matches!(change, Change::Set(_)) { old } else { new });
        Some((old, new))
    }
}

pub fn bitfield(call: &mut Call) -> Outcome {
    let mut steps = SmallVec::new();
    parse(call, &mut steps)?;
    call.reply.array(steps.len());
    let changing = steps.iter().filter(|step| step.change.is_some());
    let Some(len) = changing.map(|step| step.field.bytes().end).max() else {
        let bytes = call.keys.read_string(call.key(1))?.unwrap_or(Str::Text(b"")).bytes();
        steps.iter().for_each(|step| call.reply.int(step.field.read(&bytes)));
        return Ok(());
    };
    if call.command.flags.contains(Flags::READONLY) {
        return Err(Error::fixed("ERR BITFIELD_RO only supports the GET subcommand"));
    }
    let mut slot = call.keys.write(call.key(1));
    let grows = slot.string()?.is_none_or(|string| string.bytes().len() < len);
    let changes = slot.edit_string_unannounced(len, |bytes| {
        let stored = steps.iter().filter_map(|step| step.run(bytes, call.reply));
        stored.filter(|(old, new)| grows || old != new).count()
    });
    // The padding is a change to log even if every step overflowed.
    if changes > 0 || grows {
        slot.changed(if changes > 0 { SETBIT } else { Event::Unnamed }, changes.max(1));
    }
    Ok(())
}

fn parse(call: &Call, steps: &mut SmallVec<[Step; 8]>) -> Outcome {
    const OVERFLOWS: &[(&str, Overflow)] =
        &[("WRAP", Overflow::Wrap), ("SAT", Overflow::Saturate), ("FAIL", Overflow::Fail)];
    let (mut at, mut overflow) = (2, Overflow::Wrap);
    while at < call.args.len() {
        let is = |word, operands| call.args.is(at, word) && at + operands < call.args.len();
        if is("GET", 2) {
            steps.push(Step { field: parse_field(call, at + 1)?, change: None });
            at += 3;
        } else if is("SET", 3) || is("INCRBY", 3) {
            let (field, operand) = (parse_field(call, at + 1)?, call.int(at + 3)?);
            let change = if is("SET", 3) { Change::Set(operand) } else { Change::Add(operand) };
            steps.push(Step { field, change: Some((change, overflow)) });
            at += 4;
        } else if is("OVERFLOW", 1) {
            overflow = words::choose(call.args.at(at + 1), OVERFLOWS)
                .ok_or(Error::fixed("ERR Invalid OVERFLOW type specified"))?;
            at += 2;
        } else {
            return Err(Error::SYNTAX);
        }
    }
    Ok(())
}

/// Reads an encoding such as `u8`, and the offset after it.
fn parse_field(call: &Call, at: usize) -> Result<Field, Error> {
    let encoding = call.args.at(at).split_first();
    let (signed, width) = match encoding.map(|(sign, digits)| (sign, number::parse_u64(digits))) {
        Some((b'i', Some(width @ 1..=64))) => (true, width as u32),
        Some((b'u', Some(width @ 1..=63))) => (false, width as u32),
        _ => {
            return Err(Error::fixed(
                "ERR Invalid bitfield type. Use something like i16 u8. \
                 Note that u64 is not supported but i64 is.",
            ));
        }
    };
    let offset = match call.args.at(at + 1) {
        [b'#', index @ ..] => bit_offset(call, index, width as usize),
        offset => bit_offset(call, offset, 1),
    }?;
    Ok(Field { offset, width, signed })
}

/// Whether a BITFIELD has nothing but GET and OVERFLOW steps.
pub fn is_read_only(args: Args) -> bool {
    let mut at = 2;
    while let Some(word) = args.get(at) {
        let Some(len) = words::choose(word, &[("GET", 3), ("OVERFLOW", 2)]) else { break };
        at += len;
    }
    at == args.len()
}

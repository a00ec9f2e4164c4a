//! Reading and changing parts of a string.

use std::ops::Range;

use crate::command::{Call, Outcome};
use crate::keyspace::{Event, Slot};
use crate::resp::Error;
use crate::value::Str;

const APPEND: Event = Event::String("append");

fn len_of(string: Option<Str>) -> usize {
    string.map_or(0, |string| string.bytes().len())
}

pub fn strlen(call: &mut Call) -> Outcome {
    call.reply.count(len_of(call.keys.read_string(call.key(1))?));
    Ok(())
}

pub fn getrange(call: &mut Call) -> Outcome {
    let (first, last) = (call.int(2)?, call.int(3)?);
    let string = call.keys.read_string(call.key(1))?;
    let range = clamp(first, last, len_of(string));
    match string.unwrap_or(Str::Text(b"")) {
        // Sharing a small part would make the next edit copy the whole, and keep the old one alive.
        Str::Shared(bytes) if range.len() >= bytes.len() / 2 => {
            call.reply.bulk_shared(&bytes.slice(range));
        }
        string => call.reply.bulk(&string.bytes()[range]),
    }
    Ok(())
}

/// Unlike a list's range, one that ends before the start of the string still holds its first byte.
fn clamp(first: i64, last: i64, len: usize) -> Range<usize> {
    let position =
        |index: i64| if index < 0 { (index + len as i64).max(0) } else { index } as usize;
    let range = position(first)..len.min(position(last) + 1);
    if range.is_empty() || (first < 0 && first > last) { 0..0 } else { range }
}

pub fn setrange(call: &mut Call) -> Outcome {
    let offset =
        usize::try_from(call.int(2)?).map_err(|_| Error::fixed("ERR offset is out of range"))?;
    let (part, limit) = (call.args.at(3), call.config.proto_max_bulk_len);
    let mut slot = call.keys.write(call.key(1));
    let mut len = len_of(slot.string()?);
    if !part.is_empty() {
        len = overwrite(&mut slot, offset, part, limit, Event::String("setrange"))?;
    }
    call.reply.count(len);
    Ok(())
}

pub fn append(call: &mut Call) -> Outcome {
    let (part, limit, value) = (call.args.at(2), call.config.proto_max_bulk_len, call.value(2));
    let mut slot = call.keys.write(call.key(1));
    let len = if slot.exists() {
        let end = len_of(slot.string()?);
        overwrite(&mut slot, end, part, limit, APPEND)?
    } else {
        slot.set(value, None, APPEND);
        part.len()
    };
    call.reply.count(len);
    Ok(())
}

/// Returns the string's new length.
fn overwrite(
    slot: &mut Slot,
    offset: usize,
    part: &[u8],
    limit: usize,
    event: Event,
) -> Result<usize, Error> {
    let end = offset + part.len();
    if end > limit {
        return Err(Error::fixed("ERR string exceeds maximum allowed size (proto-max-bulk-len)"));
    }
    Ok(slot.edit_string(end, event, |bytes| {
        bytes[offset..end].copy_from_slice(part);
        bytes.len()
    }))
}

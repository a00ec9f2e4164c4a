//! Reading by position.

use super::parse;
use crate::command::{Call, Outcome};
use crate::resp::{Error, Reply};
use crate::value::Collection;
use crate::value::stream::Stream;

pub fn xlen(call: &mut Call) -> Outcome {
    let stream = call.keys.read::<Stream>(call.key(1))?;
    call.reply.count(stream.map_or(0, Stream::len));
    Ok(())
}

pub fn xrange(call: &mut Call, is_reversed: bool) -> Outcome {
    let (low, high) = if is_reversed { (3, 2) } else { (2, 3) };
    let (start, end) = (parse::start(call.args.at(low))?, parse::end(call.args.at(high))?);
    let mut count = usize::MAX;
    for at in (4..call.args.len()).step_by(2) {
        if !call.args.is(at, "COUNT") || at + 1 == call.args.len() {
            return Err(Error::SYNTAX);
        }
        count = parse::count(call, at + 1)?;
    }
    match call.keys.read::<Stream>(call.key(1))? {
        None => call.reply.array(0),
        Some(_) if count == 0 => call.reply.null_array(),
        Some(stream) if is_reversed => {
            let entries = stream.entries.back_from(end).take_while(|entry| entry.id >= start);
            call.reply.list_of(entries.take(count), Reply::entry);
        }
        Some(stream) => {
            let entries = stream.entries.from(start).take_while(|entry| entry.id <= end);
            call.reply.list_of(entries.take(count), Reply::entry);
        }
    }
    Ok(())
}

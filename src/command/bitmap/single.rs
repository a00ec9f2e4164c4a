//! GETBIT and SETBIT.

use super::{SETBIT, bit_offset};
use crate::command::{Call, Outcome};
use crate::resp::Error;
use crate::value::bits;

pub fn getbit(call: &mut Call) -> Outcome {
    let offset = bit_offset(call, call.args.at(2), 1)?;
    let string = call.keys.read_string(call.key(1))?;
    call.reply.flag(string.is_some_and(|string| bits::get(&string.bytes(), offset)));
    Ok(())
}

pub fn setbit(call: &mut Call) -> Outcome {
    let offset = bit_offset(call, call.args.at(2), 1)?;
    let value = match call.args.at(3) {
        b"0" => false,
        b"1" => true,
        _ => return Err(Error::fixed("ERR bit is not an integer or out of range")),
    };
    let mut slot = call.keys.write(call.key(1));
    let len = offset / 8 + 1;
    let grows = slot.string()?.is_none_or(|string| string.bytes().len() < len);
    let old = slot.edit_string_unannounced(len, |bytes| bits::replace(bytes, offset, value));
    if grows || old != value {
        slot.changed(SETBIT, 1);
    }
    call.reply.flag(old);
    Ok(())
}

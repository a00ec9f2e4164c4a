//! `cmsgpack`: MessagePack, without its binary and extension types.

use std::convert::Infallible;

use super::NESTING_LIMIT;
use super::budget::{self, Budget};
use crate::script::lua::{Lua, Native, Raised, Returns, Value, numbers};

pub const NATIVES: &[(&str, Native)] = &[
    ("pack", pack),
    ("unpack", |lua| unpack(lua, 0, 0)),
    ("unpack_one", |lua| unpack(lua, 1, lua.int_argument_or(2, 0)?)),
    ("unpack_limit", |lua| unpack(lua, lua.int_argument(2)?, lua.int_argument_or(3, 0)?)),
];

/// Deeper tables are packed as nil, which is how cycles end.
const PACKING_DEPTH: usize = 16;

const FIX_MAP: u8 = 0x80;
const FIX_ARRAY: u8 = 0x90;
const FIX_STRING: u8 = 0xa0;
const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const FLOAT: u8 = 0xca;
const DOUBLE: u8 = 0xcb;
// Each is followed by the tags for twice the width, four times, and so on.
const UINT_8: u8 = 0xcc;
const INT_8: u8 = 0xd0;
const STRING_8: u8 = 0xd9;
const ARRAY_16: u8 = 0xdc;
const MAP_16: u8 = 0xde;
const NEGATIVE_FIX_INT: u8 = 0xe0;

fn pack(lua: Lua) -> Returns {
    if lua.top() == 0 {
        return Err(lua.bad_argument(0, "MessagePack pack needs input."));
    }
    if !lua.has_room(4 * PACKING_DEPTH as i32) {
        return Err(lua.bad_argument(0, "Too many arguments for MessagePack pack."));
    }
    let mut packer = Packer { lua, output: Vec::with_capacity(128), budget: Budget::default() };
    (1..=lua.top()).try_for_each(|index| packer.value(index, 0))?;
    lua.push_bytes(packer.output);
    Ok(1)
}

struct Packer<'a> {
    lua: Lua<'a>,
    output: Vec<u8>,
    budget: Budget,
}

impl Packer<'_> {
    fn value(&mut self, index: i32, depth: usize) -> Result<(), Raised> {
        if !self.budget.allows_another(self.lua, self.output.len()) {
            return Err(self.lua.fail(budget::EXCEEDED));
        }
        match self.lua.get(index) {
            Value::Boolean(value) => self.output.push(if value { TRUE } else { FALSE }),
            Value::Number(number) => self.number(number),
            Value::String(bytes) => {
                match bytes.len() {
                    len @ ..32 => self.output.push(FIX_STRING | len as u8),
                    len => self.unsigned(STRING_8, 1, len as u64),
                }
                self.output.extend_from_slice(bytes);
            }
            Value::Table if depth < PACKING_DEPTH => self.table(index, depth + 1)?,
            _ => self.output.push(NIL),
        }
        Ok(())
    }

    fn number(&mut self, number: f64) {
        match numbers::exact_integer(number) {
            Some(small @ -32..128) => self.output.push(small as u8),
            Some(integer @ 0..) => self.unsigned(UINT_8, 1, integer as u64),
            Some(integer) => self.sized(INT_8, 1, 65 - integer.leading_ones(), integer as u64),
            None if f64::from(number as f32) == number => {
                self.sized(FLOAT, 4, 32, (number as f32).to_bits().into());
            }
            None => self.sized(DOUBLE, 8, 64, number.to_bits()),
        }
    }

    fn unsigned(&mut self, first_tag: u8, first_width: u32, value: u64) {
        self.sized(first_tag, first_width, 64 - value.leading_zeros(), value);
    }

    /// Writes the value in the narrowest of a run of forms that holds so many bits.
    fn sized(&mut self, first_tag: u8, first_width: u32, bits: u32, value: u64) {
        let width = bits.div_ceil(8).next_power_of_two().max(first_width);
        self.output.push(first_tag + (width / first_width).ilog2() as u8);
        self.output.extend_from_slice(&value.to_be_bytes()[8 - width as usize..]);
    }

    /// A table is an array if its keys are exactly 1 to n.
    fn table(&mut self, table: i32, depth: usize) -> Result<(), Raised> {
        let (lua, mut count, mut greatest) = (self.lua, 0, 0);
        let Ok(()) = lua.each_pair::<Infallible>(table, || {
            let position = match lua.get(-2) {
                Value::Number(key) => numbers::exact_integer(key).filter(|&key| key > 0),
                _ => None,
            };
            (count, greatest) = (count + 1, greatest.max(position.unwrap_or(i64::MAX)));
            Ok(())
        });
        let is_array = count == greatest;
        let (fixed, wide) = if is_array { (FIX_ARRAY, ARRAY_16) } else { (FIX_MAP, MAP_16) };
        match count {
            ..16 => self.output.push(fixed | count as u8),
            _ => self.unsigned(wide, 2, count as u64),
        }
        let above = lua.top() + 1;
        if !is_array {
            return lua.each_pair(table, || {
                self.value(above, depth)?;
                self.value(above + 1, depth)
            });
        }
        for position in 1..=count as i32 {
            lua.push_item(table, position);
            self.value(above, depth)?;
            lua.pop(1);
        }
        Ok(())
    }
}

/// With neither a limit nor an offset, gives every value. Otherwise the values follow the offset
/// to go on from, which is -1 at the end.
fn unpack(lua: Lua, limit: i32, offset: i32) -> Returns {
    let input = lua.bytes_argument(1)?;
    let len = input.len();
    if offset < 0 || limit < 0 {
        let text = format!("Invalid request to unpack with offset of {offset} and limit of {len}.");
        return Err(lua.fail(text));
    }
    let Some(rest) = input.get(offset as usize..) else {
        return Err(lua.fail(format!("Start offset {offset} greater than input length {len}.")));
    };
    let (mut unpacker, everything) = (Unpacker { lua, rest }, limit == 0 && offset == 0);
    lua.set_top(1);
    while !unpacker.rest.is_empty() && (everything || lua.top() <= limit) {
        if !lua.has_room(4) {
            let advice = "too many return values at once; use unpack_one or unpack_limit instead.";
            return Err(lua.fail(format!("stack overflow ({advice})")));
        }
        unpacker.value(0)?;
    }
    if !everything {
        let left = unpacker.rest.len();
        lua.push_number(if left == 0 { -1.0 } else { (len - left) as f64 });
        lua.insert(2);
    }
    Ok(lua.top() - 1)
}

struct Unpacker<'a> {
    lua: Lua<'a>,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn take(&mut self, len: u64) -> Result<&'a [u8], Raised> {
        self.rest.split_off(..len as usize).ok_or_else(|| self.lua.fail("Missing bytes in input."))
    }

    fn unsigned(&mut self, width: u8) -> Result<u64, Raised> {
        Ok(self.take(width.into())?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn value(&mut self, depth: usize) -> Result<(), Raised> {
        let (lua, tag) = (self.lua, self.take(1)?[0]);
        match tag {
            ..FIX_MAP | NEGATIVE_FIX_INT.. => lua.push_number(tag.cast_signed()),
            FIX_MAP..FIX_ARRAY => self.map((tag - FIX_MAP).into(), depth)?,
            FIX_ARRAY..FIX_STRING => self.array((tag - FIX_ARRAY).into(), depth)?,
            FIX_STRING..NIL => lua.push_bytes(self.take((tag - FIX_STRING).into())?),
            NIL => lua.push_nil(),
            FALSE | TRUE => lua.push_boolean(tag == TRUE),
            FLOAT => lua.push_number(f32::from_bits(self.unsigned(4)? as u32)),
            DOUBLE => lua.push_number(f64::from_bits(self.unsigned(8)?)),
            // As in Redis, one of 2^63 or more comes out negative.
            UINT_8..INT_8 => lua.push_number(self.unsigned(1 << (tag - UINT_8))? as i64 as f64),
            INT_8..0xd4 => {
                let width = 1 << (tag - INT_8);
                let unused = 64 - 8 * width;
                lua.push_number((self.unsigned(width)?.cast_signed() << unused >> unused) as f64);
            }
            STRING_8..ARRAY_16 => {
                let len = self.unsigned(1 << (tag - STRING_8))?;
                lua.push_bytes(self.take(len)?);
            }
            ARRAY_16..MAP_16 => {
                self.unsigned(2 << (tag - ARRAY_16)).and_then(|len| self.array(len, depth))?
            }
            MAP_16..NEGATIVE_FIX_INT => {
                self.unsigned(2 << (tag - MAP_16)).and_then(|len| self.map(len, depth))?
            }
            _ => return Err(lua.fail("Bad data format in input.")),
        }
        Ok(())
    }

    fn descend(&self, depth: usize) -> Result<usize, Raised> {
        if depth == NESTING_LIMIT || !self.lua.has_room(6) {
            return Err(self.lua.fail("stack overflow (in function mp_decode_to_lua_array)"));
        }
        Ok(depth + 1)
    }

    /// The table grows as it would in Redis, on which `#` depends if some items are nil.
    fn array(&mut self, len: u64, depth: usize) -> Result<(), Raised> {
        let depth = self.descend(depth)?;
        self.lua.push_table(0, 0);
        for position in 1..=len {
            self.value(depth)?;
            self.lua.set_item(-2, position as i32);
        }
        Ok(())
    }

    fn map(&mut self, len: u64, depth: usize) -> Result<(), Raised> {
        let (lua, depth) = (self.lua, self.descend(depth)?);
        lua.push_table(0, 0);
        for _ in 0..len {
            self.value(depth)?;
            self.value(depth)?;
            match lua.get(-2) {
                Value::Nil => return Err(lua.fail_bare("table index is nil")),
                Value::Number(key) if key.is_nan() => {
                    return Err(lua.fail_bare("table index is NaN"));
                }
                _ => lua.store(-3),
            }
        }
        Ok(())
    }
}

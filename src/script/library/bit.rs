//! `bit`: operations on signed 32-bit integers.

use crate::script::lua::{Lua, Native, Raised, Returns};

pub const NATIVES: &[(&str, Native)] = &[
    ("tobit", |lua| answer(lua, bits(lua, 1)?)),
    ("bnot", |lua| answer(lua, !bits(lua, 1)?)),
    ("bswap", |lua| answer(lua, bits(lua, 1)?.swap_bytes())),
    ("band", |lua| fold(lua, |left, right| left & right)),
    ("bor", |lua| fold(lua, |left, right| left | right)),
    ("bxor", |lua| fold(lua, |left, right| left ^ right)),
    ("lshift", |lua| shift(lua, u32::wrapping_shl)),
    ("rshift", |lua| shift(lua, u32::wrapping_shr)),
    ("arshift", |lua| shift(lua, |bits, by| bits.cast_signed().wrapping_shr(by).cast_unsigned())),
    ("rol", |lua| shift(lua, u32::rotate_left)),
    ("ror", |lua| shift(lua, u32::rotate_right)),
    ("tohex", to_hex),
];

fn bits(lua: Lua, index: i32) -> Result<u32, Raised> {
    /// Adding this rounds to a whole number, and leaves it in the low bits in two's complement.
    const BIAS: f64 = (3u64 << 51) as f64;
    Ok((lua.number_argument(index)? + BIAS).to_bits() as u32)
}

fn answer(lua: Lua, bits: u32) -> Returns {
    lua.push_number(bits.cast_signed());
    Ok(1)
}

fn fold(lua: Lua, combine: fn(u32, u32) -> u32) -> Returns {
    let mut others = (2..=lua.top()).rev();
    answer(lua, others.try_fold(bits(lua, 1)?, |all, index| Ok(combine(all, bits(lua, index)?)))?)
}

fn shift(lua: Lua, shift: fn(u32, u32) -> u32) -> Returns {
    answer(lua, shift(bits(lua, 1)?, bits(lua, 2)?))
}

/// A negative number of digits asks for upper case.
fn to_hex(lua: Lua) -> Returns {
    let value = bits(lua, 1)?;
    let digits = if lua.top() < 2 { 8 } else { bits(lua, 2)?.cast_signed() };
    let text = if digits < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    lua.push_bytes(&text[8 - digits.unsigned_abs().min(8) as usize..]);
    Ok(1)
}

//! `struct`: values to and from the layout of a C structure.

use crate::script::lua::{Lua, Native, Raised, Returns, numbers};
use crate::text::before_nul;

pub const NATIVES: &[(&str, Native)] = &[("pack", pack), ("unpack", unpack), ("size", size)];

const WIDEST_INTEGER: usize = 32;
const WIDEST_ALIGNMENT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer {
        signed: bool,
    },
    Float,
    Padding,
    /// So many bytes; with a size of 0, as many as the string or the number before it says.
    Bytes,
    Terminated,
    Unknown(u8),
}

#[derive(Clone, Copy)]
struct Field {
    kind: Kind,
    size: usize,
}

struct Format<'a> {
    lua: Lua<'a>,
    rest: &'a [u8],
    big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(lua: Lua<'a>) -> Result<Self, Raised> {
        let rest = before_nul(lua.bytes_argument(1)?);
        Ok(Self { lua, rest, big_endian: cfg!(target_endian = "big"), alignment: 1 })
    }

    fn next(&mut self) -> Result<Option<Field>, Raised> {
        while let Some(&letter) = self.rest.split_off_first() {
            let integer = Kind::Integer { signed: letter.is_ascii_lowercase() };
            let (kind, size) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => (integer, self.integer_size()?),
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Bytes, self.count(1)?),
                b's' => (Kind::Terminated, 0),
                b' ' | b'<' | b'>' | b'!' => {
                    self.control(letter)?;
                    continue;
                }
                _ => (Kind::Unknown(letter), 0),
            };
            return Ok(Some(Field { kind, size }));
        }
        Ok(None)
    }

    fn control(&mut self, letter: u8) -> Result<(), Raised> {
        match letter {
            b'<' | b'>' => self.big_endian = letter == b'>',
            b'!' => self.alignment = self.count(WIDEST_ALIGNMENT)?,
            _ => {}
        }
        if !self.alignment.is_power_of_two() {
            return Err(self.lua.fail(format!("alignment {} is not a power of 2", self.alignment)));
        }
        Ok(())
    }

    fn count(&mut self, default: usize) -> Result<usize, Raised> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.rest.split_at(len);
        self.rest = rest;
        let add =
            |count: i32, digit: &u8| count.checked_mul(10)?.checked_add((digit - b'0').into());
        match digits.iter().try_fold(0, add) {
            Some(count) => Ok(if len == 0 { default } else { count as usize }),
            None => Err(self.lua.fail("integral size overflow")),
        }
    }

    fn integer_size(&mut self) -> Result<usize, Raised> {
        match self.count(4)? {
            size @ ..=WIDEST_INTEGER => Ok(size),
            size => Err(self
                .lua
                .fail(format!("integral size {size} is larger than limit of {WIDEST_INTEGER}"))),
        }
    }

    /// Where the field starts, if the one before it ends at `offset`.
    fn align(&self, field: Field, offset: usize) -> usize {
        if field.size == 0 || field.kind == Kind::Bytes {
            return offset;
        }
        let unit = field.size.min(self.alignment);
        offset + ((unit - (offset & (unit - 1))) & (unit - 1))
    }

    /// Turns little-endian bytes to the chosen order, or back.
    fn reorder(&self, bytes: &mut [u8]) {
        if self.big_endian {
            bytes.reverse();
        }
    }

    fn invalid(&self, letter: u8) -> Raised {
        self.lua.bad_argument(1, &format!("invalid format option '{}'", letter.escape_ascii()))
    }
}

fn pack(lua: Lua) -> Returns {
    let (mut format, mut output, mut index) = (Format::new(lua)?, Vec::new(), 1);
    // Redis reports a missing value as nil.
    lua.push_nil();
    while let Some(field) = format.next()? {
        output.resize(format.align(field, output.len()), 0);
        index += i32::from(field.kind != Kind::Padding);
        match field.kind {
            Kind::Padding => output.push(0),
            Kind::Integer { .. } | Kind::Float => {
                let start = output.len();
                output.extend(number_to_bits(field, lua.number_argument(index)?).to_le_bytes());
                output.resize(start + field.size, 0);
                format.reorder(&mut output[start..]);
            }
            Kind::Bytes | Kind::Terminated => {
                let bytes = lua.bytes_argument(index)?;
                let len = if field.size == 0 { bytes.len() } else { field.size };
                let too_short = || lua.bad_argument(index + 1, "string too short");
                output.extend_from_slice(bytes.get(..len).ok_or_else(too_short)?);
                output.extend((field.kind == Kind::Terminated).then_some(0));
            }
            Kind::Unknown(letter) => return Err(format.invalid(letter)),
        }
    }
    lua.push_bytes(output);
    Ok(1)
}

fn number_to_bits(field: Field, number: f64) -> u64 {
    const SIGN: u64 = 1 << 63;
    match (field.kind, field.size) {
        (Kind::Float, 4) => (number as f32).to_bits().into(),
        (Kind::Float, _) => number.to_bits(),
        _ if number >= SIGN as f64 => numbers::truncate(number - SIGN as f64) as u64 ^ SIGN,
        _ => numbers::truncate(number) as u64,
    }
}

fn bits_to_number(field: Field, bits: u64) -> f64 {
    match (field.kind, field.size) {
        (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
        (Kind::Float, _) => f64::from_bits(bits),
        (Kind::Integer { signed: true }, size @ 1..) => {
            let unused = 64 - 8 * size.min(8);
            (bits.cast_signed() << unused >> unused) as f64
        }
        _ => bits as f64,
    }
}

fn unpack(lua: Lua) -> Returns {
    let (mut format, data) = (Format::new(lua)?, lua.bytes_argument(2)?);
    let mut offset = match lua.int_argument_or(3, 1)? {
        0 => return Err(lua.bad_argument(3, "offset must be 1 or greater")),
        position => (position as usize) - 1,
    };
    let slice = |start: usize, len: usize| {
        let bytes = data.get(start..).and_then(|rest| rest.get(..len));
        bytes.ok_or_else(|| lua.bad_argument(2, "data string too short"))
    };
    lua.set_top(2);
    while let Some(field) = format.next()? {
        slice(offset, 0)?;
        offset = format.align(field, offset);
        let mut bytes = slice(offset, field.size)?;
        if !lua.has_room(4) {
            return Err(lua.fail("stack overflow (too many results)"));
        }
        match field.kind {
            Kind::Padding => {}
            Kind::Integer { .. } | Kind::Float => {
                let mut wide = [0; WIDEST_INTEGER];
                wide[..field.size].copy_from_slice(bytes);
                format.reorder(&mut wide[..field.size]);
                let low = *wide.first_chunk().expect("it is wider");
                lua.push_number(bits_to_number(field, u64::from_le_bytes(low)));
            }
            Kind::Bytes => {
                if field.size == 0 {
                    let len = lua.to_number(-1).filter(|_| lua.top() > 2);
                    let len = len.ok_or_else(|| lua.fail("format 'c0' needs a previous size"))?;
                    bytes = slice(offset, numbers::truncate(len) as usize)?;
                    lua.pop(1);
                }
                lua.push_bytes(bytes);
            }
            Kind::Terminated => {
                let text = before_nul(&data[offset..]);
                let terminated = data.get(offset..=offset + text.len());
                bytes = terminated.ok_or_else(|| lua.fail("unfinished string in data"))?;
                lua.push_bytes(text);
            }
            Kind::Unknown(letter) => return Err(format.invalid(letter)),
        }
        offset += bytes.len();
    }
    lua.push_number((offset + 1).cast_signed() as f64);
    Ok(lua.top() - 2)
}

fn size(lua: Lua) -> Returns {
    let (mut format, mut size) = (Format::new(lua)?, 0);
    while let Some(field) = format.next()? {
        match (field.kind, field.size) {
            (Kind::Terminated, _) => {
                return Err(lua.bad_argument(1, "option 's' has no fixed size"));
            }
            (Kind::Bytes, 0) => return Err(lua.bad_argument(1, "option 'c0' has no fixed size")),
            (Kind::Unknown(letter), _) if !letter.is_ascii_alphanumeric() => {
                return Err(format.invalid(letter));
            }
            _ => size = format.align(field, size) + field.size,
        }
    }
    lua.push_number(size as f64);
    Ok(1)
}

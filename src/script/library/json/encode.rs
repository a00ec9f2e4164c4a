//! `cjson.encode`.

use std::io::Write;

use super::{ARRAY_MARK, OFF, ON, Setting, expect_one_argument};
use crate::script::library::budget::{self, Budget};
use crate::script::lua::{Lua, Raised, Returns, Value, numbers};
use crate::script::sandbox;

pub fn encode(lua: Lua) -> Returns {
    expect_one_argument(lua)?;
    let (digits, max_depth) = (Setting::Precision.get(lua) as u32, Setting::EncodeDepth.depth(lua));
    let (output, budget) = (Vec::with_capacity(256), Budget::default());
    let mut encoder = Encoder { lua, digits, max_depth, output, budget };
    encoder.value(0)?;
    lua.push_bytes(encoder.output);
    Ok(1)
}

struct Encoder<'a> {
    lua: Lua<'a>,
    digits: u32,
    max_depth: usize,
    output: Vec<u8>,
    budget: Budget,
}

impl Encoder<'_> {
    /// Writes the value on top of the stack.
    fn value(&mut self, depth: usize) -> Result<(), Raised> {
        if !self.budget.allows_another(self.lua, self.output.len()) {
            return Err(self.lua.fail(budget::EXCEEDED));
        }
        match self.lua.get(-1) {
            Value::String(bytes) => self.string(bytes),
            Value::Number(number) => self.number(number)?,
            Value::Boolean(true) => self.output.extend(b"true"),
            Value::Boolean(false) => self.output.extend(b"false"),
            Value::Nil | Value::Null => self.output.extend(b"null"),
            Value::Table => self.table(depth + 1)?,
            Value::Function | Value::Thread => return Err(self.refuse(-1, "type not supported")),
        }
        Ok(())
    }

    fn refuse(&self, index: i32, reason: &str) -> Raised {
        self.lua.fail(format!("Cannot serialise {}: {reason}", self.lua.type_name(index)))
    }

    fn number(&mut self, number: f64) -> Result<(), Raised> {
        match if number.is_finite() { ON } else { Setting::EncodeInvalidNumbers.get(self.lua) } {
            OFF => return Err(self.lua.fail("Cannot serialise number: must not be NaN or Inf")),
            ON if number.is_nan() => self.output.extend(b"nan"),
            ON => numbers::write_rounded(number, self.digits, &mut self.output),
            _ => self.output.extend(b"null"),
        }
        Ok(())
    }

    fn string(&mut self, mut rest: &[u8]) {
        let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'/' | 0x7f);
        self.output.push(b'"');
        while let Some(at) = rest.iter().position(is_special) {
            self.output.extend_from_slice(&rest[..at]);
            match rest[at] {
                byte @ (b'"' | b'\\' | b'/') => self.output.extend([b'\\', byte]),
                byte @ (8..=10 | 12 | 13) => {
                    self.output.extend([b'\\', b"btn-fr"[usize::from(byte - 8)]])
                }
                byte => write!(self.output, "\\u{byte:04x}").expect("a vector takes any write"),
            }
            rest = &rest[at + 1..];
        }
        self.output.extend_from_slice(rest);
        self.output.push(b'"');
    }

    fn table(&mut self, depth: usize) -> Result<(), Raised> {
        let lua = self.lua;
        if depth > self.max_depth || !lua.has_room(6) {
            return Err(lua.fail(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        let Some(len) = self.array_length()? else { return self.object(depth) };
        self.output.push(b'[');
        for position in 1..=len {
            self.output.extend((position > 1).then_some(b','));
            lua.push_item(-1, position);
            self.value(depth)?;
            lua.pop(1);
        }
        self.output.push(b']');
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Raised> {
        self.output.push(b'{');
        let start = self.output.len();
        self.lua.each_pair(-1, || {
            self.output.extend((self.output.len() > start).then_some(b','));
            match self.lua.get(-2) {
                Value::String(key) => self.string(key),
                Value::Number(key) => {
                    self.output.push(b'"');
                    self.number(key)?;
                    self.output.push(b'"');
                }
                _ => return Err(self.refuse(-2, "table key must be a number or string")),
            }
            self.output.push(b':');
            self.value(depth)
        })?;
        self.output.push(b'}');
        Ok(())
    }

    /// The length of the table on top, unless it is to be written as an object.
    fn array_length(&self) -> Result<Option<i32>, Raised> {
        let (lua, table) = (self.lua, self.lua.top());
        if is_marked_as_array(lua) {
            return Ok(Some(lua.length(table)));
        }
        let (mut count, mut greatest) = (0i64, 0);
        let all_positions = lua.each_pair(table, || match lua.get(-2) {
            Value::Number(key) if key >= 1.0 && f64::from(key as i32) == key => {
                (count, greatest) = (count + 1, greatest.max(key as i32));
                Ok(())
            }
            _ => Err(()),
        });
        lua.set_top(table);
        if all_positions.is_err() || count == 0 {
            return Ok(None);
        }
        let ratio = i64::from(Setting::SparseRatio.get(lua));
        let is_sparse = ratio > 0
            && i64::from(greatest) > count * ratio
            && greatest > Setting::SparseSafeLength.get(lua);
        if is_sparse && Setting::SparseAsObject.get(lua) == OFF {
            return Err(self.refuse(table, "excessively sparse array"));
        }
        Ok((!is_sparse).then_some(greatest))
    }
}

fn is_marked_as_array(lua: Lua) -> bool {
    let table = lua.top();
    let marked = lua.push_metatable(table) && {
        sandbox::push_contents(lua, -1);
        lua.push_field(-1, ARRAY_MARK);
        lua.is_true(-1)
    };
    lua.set_top(table);
    marked
}

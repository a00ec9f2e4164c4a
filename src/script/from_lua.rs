//! Turns a script's result into a reply.

use super::api;
use super::library::NESTING_LIMIT;
use super::library::budget::{self, Budget};
use super::lua::{Lua, Value, numbers};
use crate::command::{Call, Outcome};
use crate::resp::{Error, Protocol, Reply};
use crate::stats::Meter;
use crate::text::before_nul;

/// How many bytes can be moved for the cost of writing one.
const MOVES_PER_BYTE: usize = 32;

/// Writes the value on top of the stack. The script's protocol decides what booleans mean.
#[inline]
pub fn write_result(lua: Lua, protocol: Protocol, call: &mut Call) -> Outcome {
    let (reply, meter) = (&mut *call.reply, &call.keys.meter);
    let (earlier, depth_left) = (reply.len(), NESTING_LIMIT);
    let (budget, moved, overflowed, is_exhausted, has_error) = Default::default();
    let mut writer = Writer {
        lua,
        protocol,
        reply,
        meter,
        has_error,
        depth_left,
        overflowed,
        budget,
        earlier,
        moved,
        is_exhausted,
    };
    writer.write_value();
    if writer.is_exhausted {
        return Err(Error::new(format!("ERR {}", budget::EXCEEDED)));
    }
    if writer.has_error {
        meter.count_failure(call.command.id);
    }
    Ok(())
}

struct Writer<'a> {
    lua: Lua<'a>,
    protocol: Protocol,
    reply: &'a mut Reply,
    meter: &'a Meter,
    has_error: bool,
    depth_left: usize,
    /// No table is opened once one was too deep, or one that holds itself twice would never end.
    overflowed: bool,
    budget: Budget,
    /// The bytes of other replies, and those moved up to put headers in front of them.
    earlier: usize,
    moved: usize,
    is_exhausted: bool,
}

impl Writer<'_> {
    /// Writes the value on top of the stack, and pops it.
    fn write(&mut self) {
        let below = self.lua.top() - 1;
        self.write_value();
        self.lua.set_top(below);
        let cost = self.reply.len() - self.earlier + self.moved / MOVES_PER_BYTE;
        self.is_exhausted |= !self.budget.allows_another(self.lua, cost);
    }

    fn insert_header(&mut self, mark: usize, write: impl FnOnce(&mut Reply)) {
        if !self.is_exhausted {
            self.moved += self.reply.mark() - mark;
            self.reply.insert_at(mark, write);
        }
    }

    #[inline]
    fn write_value(&mut self) {
        match self.lua.get(-1) {
            Value::String(bytes) => self.reply.bulk(bytes),
            Value::Number(number) => self.reply.int(numbers::truncate(number)),
            Value::Boolean(value) if self.protocol == Protocol::Resp3 => self.reply.boolean(value),
            Value::Boolean(true) => self.reply.int(1),
            Value::Table => {
                self.overflowed |= self.depth_left == 0 || !self.lua.has_room(8);
                if self.overflowed {
                    return self.write_error(&Error::fixed("ERR reached lua stack limit"), false);
                }
                self.depth_left -= 1;
                self.write_table(self.lua.top());
                self.depth_left += 1;
            }
            _ => self.reply.null(),
        }
    }

    fn write_error(&mut self, error: &Error, is_counted: bool) {
        if !is_counted {
            self.meter.count_error(error);
        }
        self.reply.error(error);
        self.has_error = true;
    }

    fn write_table(&mut self, table: i32) {
        let lua = self.lua;
        let field = |name| {
            lua.set_top(table);
            lua.push_field(table, name)
        };
        if let Value::String(text) = field("err") {
            let text = before_nul(text);
            let len = text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1);
            self.write_error(&Error::new(&text[..len]), api::is_counted_error(lua, table));
        } else if let Value::String(text) = field("ok") {
            self.reply.simple(before_nul(text));
        } else if let Value::Number(number) = field("double") {
            self.reply.double(number);
        } else if let Value::String(digits) = field("big_number") {
            self.reply.big_number(digits);
        } else if field("verbatim_string") == Value::Table
            && let Value::String(format) = lua.push_field(-1, "format")
            && let Value::String(text) = lua.push_field(-2, "string")
        {
            let format = [0, 1, 2].map(|at| before_nul(format).get(at).copied().unwrap_or(b' '));
            self.reply.verbatim_as(format, text);
        } else if field("map") == Value::Table {
            self.write_pairs(Reply::map, &[-2, -1]);
        } else if field("set") == Value::Table {
            self.write_pairs(Reply::set, &[-2]);
        } else {
            lua.set_top(table);
            self.write_array(table);
        }
    }

    /// Writes the `parts` of each pair in the table on top: -2 for its key, and -1 for its value.
    fn write_pairs(&mut self, open: fn(&mut Reply, usize), parts: &[i32]) {
        let (lua, mark, mut count) = (self.lua, self.reply.mark(), 0);
        _ = lua.each_pair(-1, || {
            for &part in parts {
                lua.push_copy(part);
                self.write();
            }
            count += 1;
            if self.is_exhausted { Err(()) } else { Ok(()) }
        });
        self.insert_header(mark, |reply| open(reply, count));
    }

    /// An array ends at its first nil.
    fn write_array(&mut self, table: i32) {
        let (mark, mut count) = (self.reply.mark(), 0);
        loop {
            self.lua.push_item(table, count + 1);
            if self.lua.get(-1) == Value::Nil || self.is_exhausted {
                return self.insert_header(mark, |reply| reply.array(count as usize));
            }
            self.write();
            count += 1;
        }
    }
}

//! Turns a script's result into a reply.

use super::library::budget::{self, Budget};
use super::library::{NESTING_LIMIT, before_nul};
use super::lua::{Lua, Value, numbers};
use crate::command::Outcome;
use crate::resp::{Error, Protocol, Reply};

/// How many bytes can be moved for the cost of writing one.
const MOVES_PER_BYTE: usize = 32;

/// Writes the value on top of the stack. The script's protocol decides what booleans mean.
#[inline]
pub fn write_result(lua: Lua, protocol: Protocol, reply: &mut Reply) -> Outcome {
    let (mark, earlier) = (reply.mark(), reply.len());
    let (budget, moved, overflowed, is_exhausted) = Default::default();
    let depth_left = NESTING_LIMIT;
    let mut writer = Writer {
        lua,
        protocol,
        reply,
        depth_left,
        overflowed,
        budget,
        earlier,
        moved,
        is_exhausted,
    };
    let outcome = writer.try_write();
    if writer.is_exhausted {
        reply.truncate(mark);
        return Err(Error::new(format!("ERR {}", budget::EXCEEDED)));
    }
    outcome
}

struct Writer<'a> {
    lua: Lua<'a>,
    protocol: Protocol,
    reply: &'a mut Reply,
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
        if let Err(error) = self.try_write() {
            self.reply.error(&error);
        }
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
    fn try_write(&mut self) -> Outcome {
        match self.lua.get(-1) {
            Value::String(bytes) => self.reply.bulk(bytes),
            Value::Number(number) => self.reply.int(numbers::truncate(number)),
            Value::Boolean(value) if self.protocol == Protocol::Resp3 => self.reply.boolean(value),
            Value::Boolean(true) => self.reply.int(1),
            Value::Table => {
                self.overflowed |= self.depth_left == 0 || !self.lua.has_room(8);
                if self.overflowed {
                    return Err(Error::fixed("ERR reached lua stack limit"));
                }
                self.depth_left -= 1;
                let outcome = self.write_table(self.lua.top());
                self.depth_left += 1;
                return outcome;
            }
            _ => self.reply.null(),
        }
        Ok(())
    }

    fn write_table(&mut self, table: i32) -> Outcome {
        let lua = self.lua;
        let field = |name| {
            lua.set_top(table);
            lua.push_field(table, name)
        };
        if let Value::String(text) = field("err") {
            let text = before_nul(text);
            let len = text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1);
            return Err(Error::new(&text[..len]));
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
        Ok(())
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

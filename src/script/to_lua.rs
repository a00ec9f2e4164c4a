//! Turns a command's reply into a Lua value.

use super::api;
use super::lua::{Lua, Value, numbers};
use crate::resp::{Cursor, Reply};
use crate::text::number::parse_i64;

/// Pushes the reply, and says whether it is anything but an error.
#[inline]
pub fn push_reply(lua: Lua, reply: &Reply) -> bool {
    let piece = reply.piece(Cursor::default());
    Reader { lua, reply, cursor: Cursor::default(), piece, rest: piece }.push_value();
    piece[0] != b'-'
}

/// Reads the server's own output, which is well formed. No line or string spans two pieces.
struct Reader<'a> {
    lua: Lua<'a>,
    reply: &'a Reply,
    /// Where `piece` starts.
    cursor: Cursor,
    piece: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    fn take(&mut self, len: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        if rest.is_empty() && self.piece.len() < self.reply.len() {
            self.reply.advance(&mut self.cursor, self.piece.len());
            self.piece = self.reply.piece(self.cursor);
            self.rest = self.piece;
        }
        taken
    }

    #[inline]
    fn string(&mut self, len: usize) -> &'a [u8] {
        let string = self.take(len);
        self.take(2);
        string
    }

    fn push_value(&mut self) {
        let end = self.rest.iter().position(|&byte| byte == b'\r').expect("a line ends");
        let (lua, line) = (self.lua, self.string(end));
        let (kind, text) = (line[0], &line[1..]);
        let integer = || parse_i64(text).expect("an integer");
        match kind {
            b':' => lua.push_number(integer() as f64),
            b'$' | b'*' if text == b"-1" => lua.push_boolean(false),
            b'$' => lua.push_bytes(self.string(integer() as usize)),
            b'+' => push_tagged(lua, "ok", text),
            b'(' => push_tagged(lua, "big_number", text),
            b'-' => api::push_counted_error(lua, text),
            b'_' => lua.push_nil(),
            b'#' => lua.push_boolean(text == b"t"),
            b',' => {
                lua.push_number(numbers::read_prefix(text).expect("a double").0);
                lua.wrap_in_field("double");
            }
            b'=' => self.push_verbatim(integer() as usize),
            b'%' => self.push_pairs("map", integer() as usize, Self::push_value),
            b'~' => {
                self.push_pairs("set", integer() as usize, |reader| reader.lua.push_boolean(true))
            }
            // Scripts do not see attributes.
            b'|' => {
                self.push_array(integer() as usize * 2);
                lua.pop(1);
                self.push_value();
            }
            _ => self.push_array(integer() as usize),
        }
    }

    fn open_table(&self, items: usize, fields: usize) {
        assert!(self.lua.has_room(8), "no command's reply is nested thousands deep");
        self.lua.push_table(items, fields);
    }

    fn push_array(&mut self, len: usize) {
        self.open_table(len, 0);
        for position in 1..=len {
            self.push_value();
            self.lua.set_item(-2, position as i32);
        }
    }

    fn push_pairs(&mut self, tag: &str, len: usize, push_value: fn(&mut Self)) {
        self.open_table(0, 0);
        for _ in 0..len {
            self.push_value();
            push_value(self);
            if self.lua.get(-2) == Value::Nil { self.lua.pop(2) } else { self.lua.store(-3) }
        }
        self.lua.wrap_in_field(tag);
    }

    fn push_verbatim(&mut self, len: usize) {
        let (format, text) = self.string(len).split_at("txt:".len());
        push_tagged(self.lua, "string", text);
        self.lua.push_bytes(&format[..3]);
        self.lua.set_field(-2, "format");
        self.lua.wrap_in_field("verbatim_string");
    }
}

#[inline]
fn push_tagged(lua: Lua, tag: &str, text: &[u8]) {
    lua.push_table(0, 1);
    lua.push_bytes(tag);
    lua.push_bytes(text);
    lua.store(-3);
}

//! `cjson.decode`.

use super::{ARRAY_MARK, ON, Setting, expect_one_argument};
use crate::script::lua::{Lua, Raised, Returns, numbers};
use crate::script::sandbox;
use crate::text::before_nul;

/// Where the metatable for arrays is, if they are to have one.
const ARRAY_METATABLE: i32 = 2;

pub fn decode(lua: Lua) -> Returns {
    expect_one_argument(lua)?;
    let text = lua.bytes_argument(1)?;
    if matches!(text, [0, _, ..] | [_, 0, ..]) {
        return Err(lua.fail("JSON parser does not support UTF-16 or UTF-32"));
    }
    let mut decoder = Decoder {
        lua,
        text: before_nul(text),
        at: 0,
        token_start: 0,
        max_depth: Setting::DecodeDepth.depth(lua),
        lenient: Setting::DecodeInvalidNumbers.get(lua) == ON,
        marks_arrays: Setting::MarkArrays.get(lua) == ON,
        unescaped: Vec::new(),
    };
    if decoder.marks_arrays {
        lua.push_boolean(true);
        lua.wrap_in_field(ARRAY_MARK);
        sandbox::seal(lua);
    }
    let first = decoder.token();
    decoder.value(first, 0)?;
    decoder.expect(Token::End, "the end").map(|()| 1)
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Mark(u8),
    /// A value of the named type, which has been pushed.
    Scalar(&'static str),
    End,
    Invalid(&'static str),
}

const STRING: Token = Token::Scalar("T_STRING");

struct Decoder<'a> {
    lua: Lua<'a>,
    text: &'a [u8],
    at: usize,
    token_start: usize,
    max_depth: usize,
    /// Whether numbers may be spelt in any way that C reads.
    lenient: bool,
    marks_arrays: bool,
    unescaped: Vec<u8>,
}

impl Decoder<'_> {
    fn value(&mut self, first: Token, depth: usize) -> Result<(), Raised> {
        let depth = depth + 1;
        match first {
            Token::Scalar(_) => Ok(()),
            Token::Mark(b'[' | b'{') if depth > self.max_depth || !self.lua.has_room(6) => {
                let at = self.at;
                let text =
                    format!("Found too many nested data structures ({depth}) at character {at}");
                Err(self.lua.fail(text))
            }
            Token::Mark(b'[') => self.array(depth),
            Token::Mark(b'{') => self.object(depth),
            _ => Err(self.unexpected(first, "value")),
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), Raised> {
        let (lua, mut position) = (self.lua, 0);
        self.table(b']', "comma or array end", |decoder, first| {
            decoder.value(first, depth)?;
            position += 1;
            lua.set_item(-2, position);
            Ok(())
        })?;
        if self.marks_arrays {
            lua.push_copy(ARRAY_METATABLE);
            lua.set_metatable(-2);
        }
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Raised> {
        self.table(b'}', "comma or object end", |decoder, key| {
            if key != STRING {
                return Err(decoder.unexpected(key, "object key string"));
            }
            decoder.expect(Token::Mark(b':'), "colon")?;
            let first = decoder.token();
            decoder.value(first, depth)?;
            decoder.lua.store(-3);
            Ok(())
        })
    }

    /// Pushes a table, and calls `member` with the first token of each, up to the `closer`.
    fn table(
        &mut self,
        closer: u8,
        between: &str,
        mut member: impl FnMut(&mut Self, Token) -> Result<(), Raised>,
    ) -> Result<(), Raised> {
        self.lua.push_table(0, 0);
        let mut first = self.token();
        if first == Token::Mark(closer) {
            return Ok(());
        }
        loop {
            member(self, first)?;
            match self.token() {
                Token::Mark(b',') => first = self.token(),
                Token::Mark(mark) if mark == closer => return Ok(()),
                other => return Err(self.unexpected(other, between)),
            }
        }
    }

    fn expect(&mut self, wanted: Token, name: &str) -> Result<(), Raised> {
        let token = self.token();
        if token == wanted { Ok(()) } else { Err(self.unexpected(token, name)) }
    }

    #[cold]
    fn unexpected(&self, token: Token, wanted: &str) -> Raised {
        let (found, at) = match token {
            Token::Invalid(reason) => (reason, self.at),
            Token::Scalar(name) => (name, self.token_start),
            Token::End => ("T_END", self.token_start),
            Token::Mark(b'{') => ("T_OBJ_BEGIN", self.token_start),
            Token::Mark(b'}') => ("T_OBJ_END", self.token_start),
            Token::Mark(b'[') => ("T_ARR_BEGIN", self.token_start),
            Token::Mark(b']') => ("T_ARR_END", self.token_start),
            Token::Mark(b':') => ("T_COLON", self.token_start),
            Token::Mark(_) => ("T_COMMA", self.token_start),
        };
        self.lua.fail(format!("Expected {wanted} but found {found} at character {}", at + 1))
    }

    fn token(&mut self) -> Token {
        while matches!(self.text.get(self.at), Some(b' ' | b'\t' | b'\r' | b'\n')) {
            self.at += 1;
        }
        self.token_start = self.at;
        let (lua, rest) = (self.lua, &self.text[self.at..]);
        let (token, len) = match rest {
            [] => return Token::End,
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Mark(*mark), 1),
            [b'"', ..] => return self.string(),
            [b't', b'r', b'u', b'e', ..] | [b'f', b'a', b'l', b's', b'e', ..] => {
                lua.push_boolean(rest[0] == b't');
                (Token::Scalar("T_BOOLEAN"), if rest[0] == b't' { 4 } else { 5 })
            }
            [b'n', b'u', b'l', b'l', ..] => {
                lua.push_null();
                (Token::Scalar("T_NULL"), 4)
            }
            [b'-' | b'0'..=b'9', ..] => return self.number(),
            _ if self.lenient && is_foreign_number(rest) => return self.number(),
            _ => return Token::Invalid("invalid token"),
        };
        self.at += len;
        token
    }

    fn number(&mut self) -> Token {
        let rest = &self.text[self.at..];
        match numbers::read_prefix(rest).filter(|_| self.lenient || !is_foreign_number(rest)) {
            Some((number, len)) => {
                self.lua.push_number(number);
                self.at += len;
                Token::Scalar("T_NUMBER")
            }
            None => Token::Invalid("invalid number"),
        }
    }

    fn string(&mut self) -> Token {
        self.unescaped.clear();
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let (plain, rest) =
                rest.split_at(memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len()));
            self.at += plain.len();
            if self.unescaped.is_empty() && rest.starts_with(b"\"") {
                self.lua.push_bytes(plain);
                break;
            }
            self.unescaped.extend_from_slice(plain);
            let (character, len) = match rest {
                [] => return Token::Invalid("unexpected end of string"),
                [b'"', ..] => break self.lua.push_bytes(&self.unescaped),
                _ => match escape(rest) {
                    Ok(escaped) => escaped,
                    Err(reason) => return Token::Invalid(reason),
                },
            };
            self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += len;
        }
        self.at += 1;
        STRING
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &[u8]) -> Result<(char, usize), &'static str> {
    let character = match text.get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\x08',
        Some(b'f') => '\x0c',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let units = text.chunks_exact(6).map_while(utf16_unit);
            let character = char::decode_utf16(units).next().and_then(Result::ok);
            let character = character.ok_or("invalid unicode escape code")?;
            return Ok((character, 6 * character.len_utf16()));
        }
        _ => return Err("invalid escape code"),
    };
    Ok((character, 2))
}

fn utf16_unit(escape: &[u8]) -> Option<u16> {
    let add = |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
    escape.strip_prefix(b"\\u")?.iter().try_fold(0, add)
}

/// Whether the text starts like a number that C reads and JSON does not have.
fn is_foreign_number(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let is = |word: &[u8]| unsigned.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(word));
    text.starts_with(b"+")
        || matches!(unsigned, [b'0', b'x' | b'X' | b'0'..=b'9', ..])
        || is(b"inf")
        || is(b"nan")
}

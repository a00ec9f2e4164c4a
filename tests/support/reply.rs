//! A RESP2 or RESP3 reply. Reading is strict, so equal replies were equal bytes.

use std::fmt;
use std::io::{self, BufRead, ErrorKind};

use super::notation::{escape, quote};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reply {
    Simple(Vec<u8>),
    Error(Vec<u8>),
    Integer(i64),
    Bulk(Vec<u8>),
    Nil,
    NilArray,
    Null,
    Double(Vec<u8>),
    Boolean(Vec<u8>),
    BigNumber(Vec<u8>),
    Verbatim(Vec<u8>),
    Array(Vec<Reply>),
    Set(Vec<Reply>),
    Push(Vec<Reply>),
    /// Keys and values alternate, as they do in the RESP2 form of a map.
    Map(Vec<Reply>),
}

impl Reply {
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "connection closed"));
        }
        let [kind, body @ .., b'\r', b'\n'] = &line[..] else { return Err(malformed(&line)) };
        let mut items = |count: usize| -> io::Result<Vec<Self>> {
            (0..count).map(|_| Self::read(input)).collect()
        };
        Ok(match (kind, body) {
            (b'$', b"-1") => Self::Nil,
            (b'*', b"-1") => Self::NilArray,
            (b'_', b"") => Self::Null,
            (b'+', _) => Self::Simple(body.to_vec()),
            (b'-', _) => Self::Error(body.to_vec()),
            (b',', _) => Self::Double(body.to_vec()),
            (b'#', _) => Self::Boolean(body.to_vec()),
            (b'(', _) => Self::BigNumber(body.to_vec()),
            (b':', _) => Self::Integer(number(body)?),
            (b'*', _) => Self::Array(items(number(body)?)?),
            (b'~', _) => Self::Set(items(number(body)?)?),
            (b'>', _) => Self::Push(items(number(body)?)?),
            (b'%', _) => Self::Map(items(2 * number::<usize>(body)?)?),
            (b'$', _) => Self::Bulk(payload(input, number(body)?)?),
            (b'=', _) => Self::Verbatim(payload(input, number(body)?)?),
            _ => return Err(malformed(&line)),
        })
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Nil | Self::NilArray | Self::Null)
    }

    #[track_caller]
    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(value) => *value,
            _ => panic!("expected an integer, got {self}"),
        }
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Simple(bytes) | Self::Bulk(bytes) | Self::Double(bytes) => bytes,
            Self::Verbatim(bytes) => &bytes["txt:".len()..],
            _ => panic!("expected a string, got {self}"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("the reply is UTF-8")
    }

    #[track_caller]
    pub fn items(&self) -> &[Reply] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) | Self::Map(items) => items,
            _ => panic!("expected an aggregate, got {self}"),
        }
    }

    /// The elements, if this is an aggregate.
    pub fn items_mut(&mut self) -> Option<&mut Vec<Reply>> {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) | Self::Map(items) => {
                Some(items)
            }
            _ => None,
        }
    }
}

fn malformed(bytes: &[u8]) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("malformed reply at {}", quote(bytes)))
}

/// A number in its one canonical spelling.
fn number<T: std::str::FromStr + ToString>(digits: &[u8]) -> io::Result<T> {
    let value = str::from_utf8(digits).ok().and_then(|text| text.parse::<T>().ok());
    value.filter(|value| value.to_string().as_bytes() == digits).ok_or_else(|| malformed(digits))
}

fn payload(input: &mut impl BufRead, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length + 2];
    input.read_exact(&mut bytes)?;
    if !bytes.ends_with(b"\r\n") {
        return Err(malformed(&bytes));
    }
    bytes.truncate(length);
    Ok(bytes)
}

/// The notation of `tests/cases/README.md`.
impl fmt::Display for Reply {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let line = |bytes: &[u8]| if bytes.contains(&b' ') { quote(bytes) } else { escape(bytes) };
        let rendered = |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>();
        let sorted = |mut parts: Vec<String>| {
            parts.sort();
            parts.join(" ")
        };
        match self {
            Self::Simple(bytes) => write!(out, "+{}", line(bytes)),
            Self::Error(bytes) => write!(out, "-{}", line(bytes)),
            Self::Double(bytes) => write!(out, ",{}", line(bytes)),
            Self::Boolean(bytes) => write!(out, "#{}", line(bytes)),
            Self::BigNumber(bytes) => write!(out, "({}", line(bytes)),
            Self::Integer(value) => write!(out, ":{value}"),
            Self::Bulk(bytes) => out.write_str(&quote(bytes)),
            Self::Verbatim(bytes) => write!(out, "={}", quote(bytes)),
            Self::Nil => out.write_str("nil"),
            Self::NilArray => out.write_str("nil-array"),
            Self::Null => out.write_str("null"),
            Self::Array(items) => write!(out, "[{}]", rendered(items).join(" ")),
            Self::Push(items) => write!(out, ">[{}]", rendered(items).join(" ")),
            Self::Set(items) => write!(out, "~[{}]", sorted(rendered(items))),
            Self::Map(items) => {
                let pairs = rendered(items).chunks(2).map(|pair| pair.join(": ")).collect();
                write!(out, "{{{}}}", sorted(pairs))
            }
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Lets a test write `assert_eq!(client.call("GET k"), "nil")`, wildcards included.
impl PartialEq<&str> for Reply {
    fn eq(&self, pattern: &&str) -> bool {
        super::matches(pattern, &self.to_string())
    }
}

//! Reads requests, RESP or inline, from input that may be split at any byte.

use super::{ArgStore, Error, SHARE_FROM};
use crate::text::{number, words};

/// The longest inline request or length line, as in Redis.
const MAX_LINE: usize = 64 * 1024;
/// Keys, fields and members keep their lengths in 32 bits, whatever `proto-max-bulk-len` allows.
const MAX_ARGUMENT: usize = u32::MAX as usize;
/// Before authentication, a request needs no more arguments than HELLO has, nor longer ones.
const GUEST_ARGUMENTS: i64 = 10;
const GUEST_ARGUMENT: usize = 16 * 1024;
/// A large argument's buffer runs at most this many times ahead of the bytes received.
const GROWTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProtocolError {
    LongInline,
    LongCount,
    LongLength,
    UnbalancedQuotes,
    BadCount,
    BadLength,
    GuestCount,
    GuestLength,
    NotBulk(u8),
}

impl From<ProtocolError> for Error {
    fn from(error: ProtocolError) -> Self {
        let reason: &[u8] = match error {
            ProtocolError::LongInline => b"too big inline request",
            ProtocolError::LongCount => b"too big mbulk count string",
            ProtocolError::LongLength => b"too big bulk count string",
            ProtocolError::UnbalancedQuotes => b"unbalanced quotes in request",
            ProtocolError::BadCount => b"invalid multibulk length",
            ProtocolError::BadLength => b"invalid bulk length",
            ProtocolError::GuestCount => b"unauthenticated multibulk length",
            ProtocolError::GuestLength => b"unauthenticated bulk length",
            ProtocolError::NotBulk(got) => &[b"expected '$', got '", &[got][..], b"'"].concat(),
        };
        Error::new([b"ERR Protocol error: ", reason].concat())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parsed {
    /// A request's arguments were added to the store; a blank request has none.
    Request,
    /// What is left of the input must be offered again, with more after it.
    NeedMore,
}

#[derive(Default)]
pub struct Parser {
    unfinished: Option<Box<Unfinished>>,
}

/// The start of a request that did not arrive in one piece, so that nothing is parsed twice.
struct Unfinished {
    args: ArgStore,
    missing: usize,
    large: Option<LargeArg>,
}

struct LargeArg {
    bytes: Vec<u8>,
    len: usize,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_bulk: usize,
    /// The client has yet to authenticate.
    pub is_guest: bool,
}

/// For a source that needs no authentication.
impl From<usize> for Limits {
    fn from(max_bulk: usize) -> Self {
        Self { max_bulk, is_guest: false }
    }
}

impl Parser {
    /// Takes one request from the front of `input`.
    #[inline(always)]
    pub fn parse(
        &mut self,
        input: &mut &[u8],
        store: &mut ArgStore,
        limits: impl Into<Limits>,
    ) -> Result<Parsed, ProtocolError> {
        let limits = limits.into();
        if self.unfinished.is_none() {
            match input.first() {
                None => return Ok(Parsed::NeedMore),
                Some(b'*') => {}
                Some(_) => return parse_inline(input, store),
            }
            let Some((count, line)) = number_line(input, ProtocolError::LongCount)? else {
                return Ok(Parsed::NeedMore);
            };
            let count = count.filter(|&count| count <= i32::MAX.into());
            let mut missing = count.ok_or(ProtocolError::BadCount)?.max(0) as usize;
            if limits.is_guest && count > Some(GUEST_ARGUMENTS) {
                return Err(ProtocolError::GuestCount);
            }
            *input = &input[line..];
            let first = store.len();
            let large = parse_small_args(input, store, &mut missing, limits)?;
            if missing == 0 {
                return Ok(Parsed::Request);
            }
            let args = store.args(first..store.len()).to_store();
            store.truncate(first);
            self.unfinished = Some(Box::new(Unfinished { args, missing, large }));
        }
        self.resume(input, store, limits)
    }

    #[inline(never)]
    fn resume(
        &mut self,
        input: &mut &[u8],
        store: &mut ArgStore,
        limits: Limits,
    ) -> Result<Parsed, ProtocolError> {
        let Unfinished { args, missing, large } = self.unfinished.as_deref_mut().expect("begun");
        loop {
            if let Some(mut arg) = large.take() {
                if !arg.fill(input) {
                    *large = Some(arg);
                    return Ok(Parsed::NeedMore);
                }
                args.push_shared(arg.bytes.into());
                *missing -= 1;
            }
            *large = parse_small_args(input, args, missing, limits)?;
            if *missing == 0 {
                store.append(args);
                self.unfinished = None;
                return Ok(Parsed::Request);
            }
            if large.is_none() {
                return Ok(Parsed::NeedMore);
            }
        }
    }

    /// Takes back the request just parsed, whose arguments start at `first`, to give it again.
    pub fn put_back(&mut self, store: &mut ArgStore, first: usize) {
        let args = store.args(first..store.len()).to_store();
        store.truncate(first);
        self.unfinished = Some(Box::new(Unfinished { args, missing: 0, large: None }));
    }

    /// How much of a large argument is still to come, if one has begun.
    #[inline]
    pub fn missing_bytes(&self) -> usize {
        let large = self.unfinished.as_ref().and_then(|request| request.large.as_ref());
        large.map_or(0, |arg| arg.len - arg.bytes.len())
    }

    /// The buffer of a large argument that lacks bytes. They may be read straight into its spare
    /// capacity, which is not empty and ends no later than the argument.
    pub fn large_buffer(&mut self) -> Option<&mut Vec<u8>> {
        let arg = self.unfinished.as_mut()?.large.as_mut().filter(|it| it.bytes.len() < it.len)?;
        arg.make_room(1);
        Some(&mut arg.bytes).filter(|bytes| bytes.capacity() <= arg.len)
    }

    /// The bytes held for a request that is still arriving.
    pub fn buffered(&self) -> usize {
        self.unfinished.as_ref().map_or(0, |request| {
            request.args.size() + request.large.as_ref().map_or(0, |arg| arg.bytes.len())
        })
    }
}

impl LargeArg {
    /// Takes what it can, and says whether the argument and its line ending are now complete.
    fn fill(&mut self, input: &mut &[u8]) -> bool {
        let piece;
        (piece, *input) = input.split_at(input.len().min(self.len - self.bytes.len()));
        self.make_room(piece.len());
        self.bytes.extend_from_slice(piece);
        self.bytes.len() == self.len && input.split_off(..2).is_some()
    }

    fn make_room(&mut self, more: usize) {
        let received = self.bytes.len() + more;
        if received > self.bytes.capacity() {
            self.bytes.reserve_exact(self.len.min(received * GROWTH) - self.bytes.len());
        }
    }
}

/// Takes whole arguments until none is missing, the input runs out or a large one begins.
#[inline(always)]
fn parse_small_args(
    input: &mut &[u8],
    store: &mut ArgStore,
    missing: &mut usize,
    limits: Limits,
) -> Result<Option<LargeArg>, ProtocolError> {
    let max_bulk = limits.max_bulk.min(MAX_ARGUMENT);
    let (mut rest, mut large) = (*input, None);
    while *missing > 0 {
        let Some((len, line)) = number_line(rest, ProtocolError::LongLength)? else { break };
        if rest[0] != b'$' {
            return Err(ProtocolError::NotBulk(rest[0]));
        }
        let len = len.and_then(|len| usize::try_from(len).ok()).filter(|&len| len <= max_bulk);
        let len = len.ok_or(ProtocolError::BadLength)?;
        if limits.is_guest && len > GUEST_ARGUMENT {
            return Err(ProtocolError::GuestLength);
        }
        if len >= SHARE_FROM {
            large = Some(LargeArg { bytes: Vec::new(), len });
            rest = &rest[line..];
            break;
        }
        let Some(after) = rest.get(line + len + 2..) else { break };
        store.mark(input.len() - rest.len() + line, len);
        rest = after;
        *missing -= 1;
    }
    store.fill(&input[..input.len() - rest.len()]);
    *input = rest;
    Ok(large)
}

/// The number after a line's type byte, if it is one, and the line's length once it is whole.
#[inline(always)]
fn number_line(
    input: &[u8],
    too_long: ProtocolError,
) -> Result<Option<(Option<i64>, usize)>, ProtocolError> {
    let digit = |byte: u8| i64::from(byte - b'0');
    Ok(match *input {
        [b'*' | b'$', ones @ b'0'..=b'9', b'\r', _, ..] => Some((Some(digit(ones)), 4)),
        [b'*' | b'$', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ..] => {
            Some((Some(digit(tens) * 10 + digit(ones)), 5))
        }
        _ => match memchr::memchr(b'\r', input) {
            None if input.len() > MAX_LINE => return Err(too_long),
            end => end
                .filter(|end| end + 2 <= input.len())
                .map(|end| (input.get(1..end).and_then(number::parse_i64), end + 2)),
        },
    })
}

#[inline(never)]
fn parse_inline(input: &mut &[u8], store: &mut ArgStore) -> Result<Parsed, ProtocolError> {
    let Some(end) = memchr::memchr(b'\n', input) else {
        let too_long = input.len() > MAX_LINE;
        return if too_long { Err(ProtocolError::LongInline) } else { Ok(Parsed::NeedMore) };
    };
    let line = input[..end].strip_suffix(b"\r").unwrap_or(&input[..end]);
    if line.iter().all(|&byte| byte >= b' ' && byte != b'"' && byte != b'\'') {
        // With nothing to unquote, the words need no buffers of their own.
        line.split(|&byte| byte == b' ')
            .filter(|word| !word.is_empty())
            .for_each(|w| store.push(w));
    } else {
        words::split(line)
            .ok_or(ProtocolError::UnbalancedQuotes)?
            .iter()
            .for_each(|w| store.push(w));
    }
    *input = &input[end + 1..];
    Ok(Parsed::Request)
}

#[cfg(test)]
mod tests {
    use super::*;

    type Request = Vec<Vec<u8>>;

    fn parse_in_pieces(wire: &[u8], piece: usize) -> Result<Vec<Request>, ProtocolError> {
        let (mut parser, mut store) = (Parser::default(), ArgStore::default());
        let (mut backlog, mut requests) = (Vec::new(), Vec::new());
        for piece in wire.chunks(piece) {
            backlog.extend_from_slice(piece);
            let mut input = &backlog[..];
            while parser.parse(&mut input, &mut store, 1 << 20)? == Parsed::Request {
                requests.push(store.all().iter().map(<[u8]>::to_vec).collect());
                store.clear();
            }
            backlog = input.to_vec();
        }
        Ok(requests)
    }

    #[test]
    fn requests_read_the_same_however_they_are_split() {
        let mut rng = fastrand::Rng::with_seed(3);
        let sizes = [0, 1, 9, 10, 99, 100, SHARE_FROM - 1, SHARE_FROM, 70_000];
        let mut requests: Vec<Request> = sizes
            .map(|size| vec![b"SET".to_vec(), (0..size).map(|_| rng.u8(..)).collect(), vec![b'x']])
            .into();
        let mut wire = Vec::new();
        for request in &requests {
            wire.extend(format!("*{}\r\n", request.len()).bytes());
            for arg in request {
                wire.extend([format!("${}\r\n", arg.len()).as_bytes(), arg, b"\r\n"].concat());
            }
        }
        wire.extend(b"*-1\r\n\r\nECHO  \"a b\"\r\n PING x\n");
        let words = |words: &[&str]| words.iter().map(|word| word.as_bytes().to_vec()).collect();
        requests.extend([vec![], vec![], words(&["ECHO", "a b"]), words(&["PING", "x"])]);
        for piece in [1, 2, 3, 7, 4096, wire.len()] {
            assert!(parse_in_pieces(&wire, piece).unwrap() == requests, "pieces of {piece}");
        }
    }

    #[test]
    fn no_setting_admits_an_argument_too_long_to_store() {
        let parse = |mut input: &[u8]| {
            Parser::default().parse(&mut input, &mut ArgStore::default(), usize::MAX)
        };
        assert_eq!(parse(b"*1\r\n$4294967295\r\n"), Ok(Parsed::NeedMore));
        assert_eq!(parse(b"*1\r\n$4294967296\r\n"), Err(ProtocolError::BadLength));
    }

    #[test]
    fn malformed_requests_name_their_fault() {
        let long = "1".repeat(MAX_LINE + 1);
        for (wire, error) in [
            ("*x\r\n".into(), ProtocolError::BadCount),
            ("*2147483648\r\n".into(), ProtocolError::BadCount),
            ("*1\r\n$-1\r\n".into(), ProtocolError::BadLength),
            ("*1\r\n$01\r\n".into(), ProtocolError::BadLength),
            ("*1\r\n$1048577\r\n".into(), ProtocolError::BadLength),
            ("*1\r\n*1\r\n".into(), ProtocolError::NotBulk(b'*')),
            ("*1\r\n\r\n".into(), ProtocolError::NotBulk(b'\r')),
            ("GET \"a\r\n".into(), ProtocolError::UnbalancedQuotes),
            (format!("*{long}"), ProtocolError::LongCount),
            (format!("*1\r\n${long}"), ProtocolError::LongLength),
            (long.clone(), ProtocolError::LongInline),
        ] {
            assert_eq!(parse_in_pieces(wire.as_bytes(), 1000), Err(error));
        }
    }
}

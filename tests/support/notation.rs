//! The text form of commands and expected replies, described in `tests/cases/README.md`.

use std::fmt::Write;

/// Bytes as printable ASCII, with backslash escapes.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b'"' | b'\'' => text.push(byte.into()),
            _ => write!(text, "{}", byte.escape_ascii()).unwrap(),
        }
    }
    text
}

/// Bytes as one double-quoted word, which [`words`] reads back.
pub fn quote(bytes: &[u8]) -> String {
    format!("\"{}\"", escape(bytes).replace('"', "\\\""))
}

/// Splits a command line into arguments, quoted as in redis-cli.
pub fn words(line: &str) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    let mut rest = line.as_bytes().trim_ascii_start();
    while !rest.is_empty() {
        let (word, after) = match rest {
            [mark @ (b'"' | b'\''), inside @ ..] => {
                unquote(*mark, inside).unwrap_or_else(|| panic!("bad quoting in: {line}"))
            }
            _ => {
                let end = rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len());
                (rest[..end].to_vec(), &rest[end..])
            }
        };
        words.push(word);
        rest = after.trim_ascii_start();
    }
    words
}

/// The word that ends at the closing `mark`, and what follows it.
fn unquote(mark: u8, mut rest: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut word = Vec::new();
    loop {
        let (byte, length) = match (mark, rest) {
            (b'"', [b'\\', b'x', ..]) => {
                (u8::from_str_radix(str::from_utf8(rest.get(2..4)?).ok()?, 16).ok()?, 4)
            }
            (b'"', [b'\\', b'n', ..]) => (b'\n', 2),
            (b'"', [b'\\', b'r', ..]) => (b'\r', 2),
            (b'"', [b'\\', b't', ..]) => (b'\t', 2),
            (b'"', [b'\\', byte, ..]) | (b'\'', [b'\\', byte @ b'\'', ..]) => (*byte, 2),
            (_, [byte, after @ ..]) if *byte == mark => return Some((word, after)),
            _ => (*rest.first()?, 1),
        };
        word.push(byte);
        rest = &rest[length..];
    }
}

/// Whether a rendered reply fits `pattern`, in which `...` stands for any text and `:5..9` for
/// an integer in that range.
pub fn matches(mut pattern: &str, mut reply: &str) -> bool {
    loop {
        if let Some(after) = pattern.strip_prefix("...") {
            return (0..=reply.len()).any(|skipped| matches(after, &reply[skipped..]));
        }
        if let Some((low, after)) = integer_after(":", pattern)
            && let Some((high, after)) = integer_after("..", after)
        {
            match integer_after(":", reply) {
                Some((value, rest)) if (low..=high).contains(&value) => reply = rest,
                _ => return false,
            }
            pattern = after;
            continue;
        }
        let Some(literal) = pattern.chars().next() else { return reply.is_empty() };
        let Some(rest) = reply.strip_prefix(literal) else { return false };
        (pattern, reply) = (&pattern[literal.len_utf8()..], rest);
    }
}

fn integer_after<'a>(prefix: &str, text: &'a str) -> Option<(i64, &'a str)> {
    let text = text.strip_prefix(prefix)?;
    let rest = text.strip_prefix('-').unwrap_or(text);
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

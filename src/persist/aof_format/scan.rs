//! Finding where a logged command ends. This is stricter than the request parser, since here any
//! stray byte means damage, and it copies nothing.

/// Why the bytes do not start with a whole item.
#[derive(Clone, Copy)]
pub enum Stop {
    /// They could be the start of one.
    Short,
    Malformed(&'static str),
}

pub enum Item<'a> {
    Command {
        name: &'a [u8],
    },
    /// The line, without its `#` and its ending.
    Annotation(&'a [u8]),
}

/// Takes an item from the front of `rest`, which after a failure starts where the fault is.
#[inline]
pub fn item<'a>(rest: &mut &'a [u8]) -> Result<Item<'a>, Stop> {
    if let Some(line) = rest.strip_prefix(b"#") {
        let len = memchr::memchr(b'\n', line).ok_or(Stop::Short)?;
        *rest = &line[len + 1..];
        return Ok(Item::Annotation(line[..len].trim_ascii_end()));
    }
    expect(rest, b'*', "expected a command")?;
    let more = number(rest)?.checked_sub(1).ok_or(Stop::Malformed("a command is empty"))?;
    let name = argument(rest)?;
    (0..more).try_for_each(|_| argument(rest).map(drop))?;
    Ok(Item::Command { name })
}

#[inline]
fn argument<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Stop> {
    expect(rest, b'$', "expected an argument")?;
    let len = number(rest)?;
    let bytes = rest.split_off(..len).ok_or(Stop::Short)?;
    line_end(rest).map(|()| bytes)
}

#[inline]
fn number(rest: &mut &[u8]) -> Result<usize, Stop> {
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if rest.is_empty() {
        return Err(Stop::Short);
    }
    let number = crate::text::number::parse_i64(&rest[..digits]);
    let number = number.ok_or(Stop::Malformed("a length is malformed"))?;
    *rest = &rest[digits..];
    line_end(rest).map(|()| number as usize)
}

#[inline]
fn line_end(rest: &mut &[u8]) -> Result<(), Stop> {
    b"\r\n".iter().try_for_each(|&byte| expect(rest, byte, "expected CRLF"))
}

#[inline]
fn expect(rest: &mut &[u8], wanted: u8, complaint: &'static str) -> Result<(), Stop> {
    let (&first, after) = rest.split_first().ok_or(Stop::Short)?;
    if first != wanted {
        return Err(Stop::Malformed(complaint));
    }
    *rest = after;
    Ok(())
}

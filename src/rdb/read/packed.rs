//! The four forms in which Redis packs a small collection into one string.

use super::Parsed;
use super::cursor::Cursor;
use crate::rdb::Fault;
use crate::value::list::Element;

const END: u8 = 0xff;
/// In a ziplist or zipmap, the byte that says a length follows in four more.
const WIDE: u8 = 0xfe;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Zipmap,
    Ziplist,
    Intset,
    Listpack,
}

impl Packing {
    /// Checks the whole of `bytes`, and returns the elements.
    pub fn unpack(self, bytes: &[u8]) -> Parsed<Vec<Element<'_>>> {
        let (cursor, mut elements) = (&mut Cursor::new(bytes), Vec::with_capacity(32));
        let (is_sound, complaint) = match self {
            Self::Zipmap => (zipmap(cursor, &mut elements), "a zipmap is malformed"),
            Self::Ziplist => (ziplist(cursor, &mut elements), "a ziplist is malformed"),
            Self::Intset => (intset(cursor, &mut elements), "an intset is malformed"),
            Self::Listpack => (listpack(cursor, &mut elements), "a listpack is malformed"),
        };
        if is_sound == Ok(true) { Ok(elements) } else { Err(Fault::Damaged(complaint)) }
    }
}

impl<'a> Cursor<'a> {
    fn unsigned_32(&mut self) -> Parsed<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    #[inline]
    fn is_at_end_mark(&self) -> bool {
        self.rest() == [END]
    }

    #[inline]
    fn element(&mut self, len: usize) -> Parsed<Element<'a>> {
        self.take(len).map(Element::Text)
    }

    fn short_or_wide(&mut self) -> Parsed<usize> {
        match self.byte()? {
            END => Err(Fault::Truncated),
            WIDE => self.unsigned_32(),
            short => Ok(short.into()),
        }
    }
}

/// A count that does not fit its field is stored as the field's highest value.
fn count_agrees(stored: u16, count: usize) -> bool {
    stored == u16::MAX || usize::from(stored) == count
}

fn listpack<'a>(cursor: &mut Cursor<'a>, elements: &mut Vec<Element<'a>>) -> Parsed<bool> {
    let (size, count) = (cursor.unsigned_32()?, u16::from_le_bytes(cursor.array()?));
    while !cursor.is_at_end_mark() {
        let start = cursor.position();
        elements.push(match cursor.byte()? {
            tag @ ..0x80 => Element::Integer(tag.into()),
            tag @ 0x80..0xc0 => cursor.element(usize::from(tag & 0x3f))?,
            tag @ 0xc0..0xe0 => {
                Element::Integer((i16::from_be_bytes([tag, cursor.byte()?]) << 3 >> 3).into())
            }
            tag @ 0xe0..0xf0 => {
                let len = u16::from_be_bytes([tag & 0xf, cursor.byte()?]);
                cursor.element(len.into())?
            }
            0xf0 => cursor.unsigned_32().and_then(|len| cursor.element(len))?,
            0xf1 => Element::Integer(cursor.int::<2>()?),
            0xf2 => Element::Integer(cursor.int::<3>()?),
            0xf3 => Element::Integer(cursor.int::<4>()?),
            0xf4 => Element::Integer(cursor.int::<8>()?),
            _ => return Ok(false),
        });
        if !trailer_agrees(cursor.position() - start, cursor)? {
            return Ok(false);
        }
    }
    Ok(size == cursor.position() + 1 && count_agrees(count, elements.len()))
}

/// A listpack entry ends with its size, seven bits to a byte. At some sizes Redis starts that with
/// a needless zero.
#[inline]
fn trailer_agrees(size: usize, cursor: &mut Cursor) -> Parsed<bool> {
    let mut stored = usize::from(cursor.byte()?);
    while stored < size {
        stored = stored << 7 | usize::from(cursor.byte()? & 0x7f);
    }
    Ok(stored == size)
}

fn ziplist<'a>(cursor: &mut Cursor<'a>, elements: &mut Vec<Element<'a>>) -> Parsed<bool> {
    let (size, tail) = (cursor.unsigned_32()?, cursor.unsigned_32()?);
    let count = u16::from_le_bytes(cursor.array()?);
    let mut previous = cursor.position();
    while !cursor.is_at_end_mark() {
        let start = cursor.position();
        if cursor.short_or_wide()? != start - previous {
            return Ok(false);
        }
        previous = start;
        elements.push(match cursor.rest().first() {
            // A string's length is written as it is in the file at large.
            Some(..=0x80) => cursor.length().and_then(|len| cursor.element(len))?,
            _ => Element::Integer(match cursor.byte()? {
                0xc0 => cursor.int::<2>()?,
                0xd0 => cursor.int::<4>()?,
                0xe0 => cursor.int::<8>()?,
                0xf0 => cursor.int::<3>()?,
                0xfe => cursor.int::<1>()?,
                tag @ 0xf1..0xfe => i64::from(tag - 0xf1),
                _ => return Ok(false),
            }),
        });
    }
    Ok(size == cursor.position() + 1 && tail == previous && count_agrees(count, elements.len()))
}

fn zipmap<'a>(cursor: &mut Cursor<'a>, elements: &mut Vec<Element<'a>>) -> Parsed<bool> {
    let pairs = cursor.byte()?;
    while !cursor.is_at_end_mark() {
        let name_len = cursor.short_or_wide()?;
        elements.push(cursor.element(name_len)?);
        let (value_len, spare) = (cursor.short_or_wide()?, cursor.byte()?);
        elements.push(cursor.element(value_len)?);
        cursor.take(spare.into())?;
    }
    Ok(!elements.is_empty() && (pairs >= WIDE || usize::from(pairs) * 2 == elements.len()))
}

fn intset<'a>(cursor: &mut Cursor<'a>, elements: &mut Vec<Element<'a>>) -> Parsed<bool> {
    let (width, count) = (cursor.unsigned_32()?, cursor.unsigned_32()?);
    let mut previous = None;
    for _ in 0..count {
        let integer = match width {
            2 => cursor.int::<2>()?,
            4 => cursor.int::<4>()?,
            8 => cursor.int::<8>()?,
            _ => return Ok(false),
        };
        if previous.replace(integer) >= Some(integer) {
            return Ok(false);
        }
        elements.push(Element::Integer(integer));
    }
    Ok(count > 0 && cursor.rest().is_empty())
}

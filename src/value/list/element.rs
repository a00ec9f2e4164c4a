//! One element and its bytes in a chunk.
//!
//! The encoding is that of a listpack entry: a tag, the content, and the size of both written
//! backwards. It reads in either direction, and a chunk's size is the one Redis's limits refer to.

use crate::text::number;

/// Text that spells an integer is always held as one, so equal texts are equal elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element<'a> {
    Text(&'a [u8]),
    Integer(i64),
}

/// The tags of integers too wide for 13 bits, with the bytes that follow each.
const WIDE_INTEGERS: [(u8, usize); 4] = [(0xf1, 2), (0xf2, 3), (0xf3, 4), (0xf4, 8)];
const LONG_TEXT: u8 = 0xf0;

impl<'a> Element<'a> {
    /// The longest text that a list can hold: a chunk counts its bytes in 32 bits.
    pub const MAX_LEN: usize = u32::MAX as usize - (1 << 20);

    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        number::parse_i64(text).map_or(Self::Text(text), Self::Integer)
    }

    /// Calls `read` with the element as it was pushed.
    #[inline]
    pub fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        let mut digits = itoa::Buffer::new();
        read(match self {
            Self::Text(text) => text,
            Self::Integer(integer) => digits.format(integer).as_bytes(),
        })
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.with_bytes(<[u8]>::to_vec)
    }
}

/// An element ready to be written.
pub struct Encoded<'a> {
    /// The tag and the length or integer after it, in little-endian order.
    head: u128,
    head_len: usize,
    text: &'a [u8],
}

impl<'a> From<Element<'a>> for Encoded<'a> {
    #[inline]
    fn from(element: Element<'a>) -> Self {
        let two_bytes = |bits: u16| (u128::from(bits.swap_bytes()), 2);
        let ((head, head_len), text) = match element {
            Element::Text(text) => match text.len() {
                len @ ..64 => ((0x80 | len as u128, 1), text),
                len @ ..4096 => (two_bytes(0xe000 | len as u16), text),
                len => ((u128::from(LONG_TEXT) | (len as u128) << 8, 5), text),
            },
            Element::Integer(integer) => match integer {
                0..128 => ((integer as u128, 1), &[][..]),
                -4096..4096 => (two_bytes(0xc000 | integer as u16 & 0x1fff), &[][..]),
                _ => (wide_integer(integer), &[][..]),
            },
        };
        Self { head, head_len, text }
    }
}

impl<'a> Encoded<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Element::new(text).into()
    }

    #[inline]
    pub fn size(&self) -> usize {
        let body = self.head_len + self.text.len();
        body + trailer_len(body)
    }

    /// Fills `out`, which is `size` bytes long.
    #[inline]
    pub fn write(&self, out: &mut [u8]) {
        let body = self.head_len + self.text.len();
        match self.head_len {
            1 => out[0] = self.head as u8,
            len => out[..len].copy_from_slice(&self.head.to_le_bytes()[..len]),
        }
        out[self.head_len..body].copy_from_slice(self.text);
        for (place, byte) in out[body..].iter_mut().rev().enumerate() {
            *byte = (body >> (7 * place)) as u8 | 0x80;
        }
        out[body] &= 0x7f;
    }
}

fn wide_integer(integer: i64) -> (u128, usize) {
    let mut widths = WIDE_INTEGERS.into_iter();
    let narrowest = widths.find(|&(_, width)| sign_extend(integer, width * 8) == integer);
    let (tag, width) = narrowest.expect("eight bytes hold any integer");
    (u128::from(tag) | (integer as u128) << 8, 1 + width)
}

#[inline]
fn sign_extend(value: i64, bits: usize) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

#[inline]
fn trailer_len(body: usize) -> usize {
    if body < 0x80 { 1 } else { body.ilog2() as usize / 7 + 1 }
}

/// The element that `bytes` starts with, and its encoded size.
#[inline(always)]
pub(super) fn first(bytes: &[u8]) -> (Element<'_>, usize) {
    let text = |head: usize, len: usize| {
        (Element::Text(&bytes[head..head + len]), head + len + trailer_len(head + len))
    };
    let two_bytes = || u16::from_be_bytes([bytes[0], bytes[1]]);
    let little_endian =
        |width: usize| bytes[1..=width].iter().rfold(0, |sum, &byte| sum << 8 | i64::from(byte));
    match bytes[0] {
        tag @ 0x80..0xc0 => text(1, usize::from(tag & 0x3f)),
        tag @ ..0x80 => (Element::Integer(tag.into()), 2),
        0xc0..0xe0 => (Element::Integer(sign_extend(two_bytes().into(), 13)), 3),
        0xe0..LONG_TEXT => text(2, usize::from(two_bytes() & 0xfff)),
        LONG_TEXT => text(5, little_endian(4) as usize),
        tag => {
            let (_, width) = WIDE_INTEGERS[usize::from(tag - LONG_TEXT - 1)];
            (Element::Integer(sign_extend(little_endian(width), width * 8)), width + 2)
        }
    }
}

/// The element that `bytes` ends with, and its encoded size.
#[inline(always)]
pub(super) fn last(bytes: &[u8]) -> (Element<'_>, usize) {
    let (mut body, mut trailer) = (0, 0);
    loop {
        let byte = bytes[bytes.len() - 1 - trailer];
        body |= usize::from(byte & 0x7f) << (7 * trailer);
        trailer += 1;
        if byte < 0x80 {
            return first(&bytes[bytes.len() - trailer - body..]);
        }
    }
}

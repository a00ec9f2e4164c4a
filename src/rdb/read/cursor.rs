//! The format's scalars: lengths, strings and scores.

use std::ops::Deref;

use super::Parsed;
use crate::rdb::format::prefix;
use crate::rdb::{Fault, lzf};
use crate::text::number;
use crate::value::list::Element;
use crate::value::set::Member;

pub struct Cursor<'a> {
    rest: &'a [u8],
    len: usize,
}

/// A string as it lies in the file.
#[derive(Clone, Copy)]
pub enum Stored<'a> {
    Plain(&'a [u8]),
    Int(i64),
    Compressed { data: &'a [u8], len: usize },
}

/// A string's bytes.
pub enum Text<'a> {
    Direct(Member<'a>),
    Expanded(Vec<u8>),
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Direct(bytes) => bytes,
            Self::Expanded(bytes) => bytes,
        }
    }
}

impl<'a> From<Element<'a>> for Text<'a> {
    #[inline]
    fn from(element: Element<'a>) -> Self {
        Self::Direct(match element {
            Element::Text(bytes) => Member::Stored(bytes),
            Element::Integer(integer) => integer.into(),
        })
    }
}

pub fn expand(data: &[u8], len: usize, out: &mut Vec<u8>) -> Parsed<()> {
    lzf::expand(data, len, out).ok_or(Fault::Damaged("a compressed string is malformed"))
}

pub fn parse_score(text: &[u8]) -> Parsed<f64> {
    number::parse_f64(text).ok_or(Fault::Damaged("a score is not a number"))
}

impl<'a> Stored<'a> {
    /// The bytes of anything but a string value, which alone may pass 4 GiB.
    #[inline]
    pub fn text(self) -> Parsed<Text<'a>> {
        match self {
            Self::Int(int) => Ok(Element::Integer(int).into()),
            Self::Plain(bytes) if bytes.len() <= Element::MAX_LEN => {
                Ok(Element::Text(bytes).into())
            }
            Self::Compressed { data, len } if len <= Element::MAX_LEN => {
                let mut bytes = Vec::new();
                expand(data, len, &mut bytes)?;
                Ok(Text::Expanded(bytes))
            }
            _ => Err(Fault::Unsupported("a key or element of 4 GiB")),
        }
    }
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, len: bytes.len() }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.len - self.rest.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Parsed<&'a [u8]> {
        self.rest.split_off(..len).ok_or(Fault::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(Fault::Truncated)?;
        self.rest = rest;
        Ok(*array)
    }

    #[inline]
    pub fn byte(&mut self) -> Parsed<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A signed little-endian integer of `N` bytes.
    #[inline]
    pub fn int<const N: usize>(&mut self) -> Parsed<i64> {
        let mut bytes = [0; 8];
        bytes[8 - N..].copy_from_slice(&self.array::<N>()?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * N))
    }

    #[inline]
    pub fn length(&mut self) -> Parsed<usize> {
        let first = self.byte()?;
        self.length_after(first)
    }

    #[inline]
    fn length_after(&mut self, first: u8) -> Parsed<usize> {
        Ok(match first {
            ..prefix::LEN_14 => first.into(),
            prefix::LEN_14..prefix::LEN_32 => {
                u16::from_be_bytes([first & 0x3f, self.byte()?]).into()
            }
            prefix::LEN_32 => u32::from_be_bytes(self.array()?) as usize,
            prefix::LEN_64 => u64::from_be_bytes(self.array()?) as usize,
            _ => return Err(Fault::Damaged("a length is malformed")),
        })
    }

    #[inline(always)]
    pub fn string(&mut self) -> Parsed<Stored<'a>> {
        match self.byte()? {
            prefix::INT_8 => self.int::<1>().map(Stored::Int),
            prefix::INT_16 => self.int::<2>().map(Stored::Int),
            prefix::INT_32 => self.int::<4>().map(Stored::Int),
            prefix::COMPRESSED => {
                let (stored, len) = (self.length()?, self.length()?);
                Ok(Stored::Compressed { data: self.take(stored)?, len })
            }
            first => {
                let len = self.length_after(first)?;
                self.take(len).map(Stored::Plain)
            }
        }
    }

    #[inline]
    pub fn text(&mut self) -> Parsed<Text<'a>> {
        self.string()?.text()
    }

    /// A score as it was written before version 8.
    pub fn spelled_score(&mut self) -> Parsed<f64> {
        match self.byte()? {
            253 => Ok(f64::NAN),
            254 => Ok(f64::INFINITY),
            255 => Ok(f64::NEG_INFINITY),
            len => parse_score(self.take(len.into())?),
        }
    }
}

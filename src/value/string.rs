//! String values.

use std::mem;
use std::ops::Deref;

use bytes::{Bytes, BytesMut};
use smallvec::SmallVec;

use super::{Collection, Garbage};
use crate::memory::{self, release};
use crate::text::number;

/// A string too long to sit in its key's entry. Replies share it, and an edit copies it only if
/// one is still being sent.
#[derive(Clone, Default)]
pub struct Blob {
    bytes: Bytes,
    capacity: usize,
}

impl Blob {
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// Pads the string with zeros to at least `min_len`, and lets `edit` change it.
    pub fn edit<R>(&mut self, min_len: usize, edit: impl FnOnce(&mut [u8]) -> R) -> R {
        let mut bytes = BytesMut::from(mem::take(&mut self.bytes));
        bytes.resize(bytes.len().max(min_len), 0);
        let result = edit(&mut bytes);
        *self = Self { capacity: bytes.capacity(), bytes: bytes.freeze() };
        result
    }
}

impl From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Self {
        Self { capacity: bytes.len(), bytes }
    }
}

impl Collection for Blob {
    fn len(&self) -> usize {
        self.bytes.len()
    }

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn memory(&self, _samples: usize) -> usize {
        memory::footprint(self.capacity)
    }

    fn into_garbage(self) -> Option<Garbage> {
        if release::is_short()
            && let Ok(mut bytes) = self.bytes.try_into_mut()
        {
            release::discard(&mut bytes);
        }
        None
    }
}

/// A stored string, in the form it is stored in.
#[derive(Clone, Copy)]
pub enum Str<'a> {
    Int(i64),
    Text(&'a [u8]),
    Shared(&'a Bytes),
}

impl<'a> Str<'a> {
    #[inline]
    pub fn bytes(self) -> StrBytes<'a> {
        match self {
            Self::Int(int) => StrBytes::Digits(itoa::Buffer::new().format(int).as_bytes().into()),
            Self::Text(bytes) => StrBytes::Borrowed(bytes),
            Self::Shared(bytes) => StrBytes::Borrowed(bytes),
        }
    }

    #[inline(always)]
    #[expect(clippy::len_without_is_empty)]
    pub fn len(self) -> usize {
        match self {
            Self::Int(int) => {
                int.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1 + usize::from(int < 0)
            }
            Self::Text(bytes) => bytes.len(),
            Self::Shared(bytes) => bytes.len(),
        }
    }

    #[inline]
    pub fn int(self) -> Option<i64> {
        match self {
            Self::Int(int) => Some(int),
            _ => number::parse_i64(&self.bytes()),
        }
    }
}

/// A stored string's bytes; an integer's are spelled out on the stack.
pub enum StrBytes<'a> {
    Borrowed(&'a [u8]),
    Digits(SmallVec<[u8; 20]>),
}

impl Deref for StrBytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Digits(digits) => digits,
        }
    }
}

//! A set's member as text, whichever way it is stored.

use std::ops::Deref;

const MAX_DIGITS: usize = "-9223372036854775808".len();

#[derive(Clone, Copy, Debug)]
pub enum Member<'a> {
    Stored(&'a [u8]),
    Digits([u8; MAX_DIGITS], u8),
}

impl From<i64> for Member<'_> {
    fn from(value: i64) -> Self {
        let (mut buffer, mut digits) = (itoa::Buffer::new(), [0; MAX_DIGITS]);
        let text = buffer.format(value).as_bytes();
        digits[..text.len()].copy_from_slice(text);
        Self::Digits(digits, text.len() as u8)
    }
}

impl Deref for Member<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Stored(bytes) => bytes,
            Self::Digits(digits, len) => &digits[..usize::from(*len)],
        }
    }
}

impl AsRef<[u8]> for Member<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

//! The layout of the block that holds a key and its value:
//!
//! ```text
//! header (6) | timer (12, if any) | lengths (5, if either is long) | key | payload
//! ```
//!
//! The payload is a string's bytes, an integer, or a collection aligned to 8 bytes.

use crate::value::hash::Hash;
use crate::value::list::List;
use crate::value::set::Set;
use crate::value::stream::Stream;
use crate::value::zset::SortedSet;
use crate::value::{Blob, Collection, Type, Value};

/// The longest string kept in the entry itself.
pub const MAX_INLINE: usize = (16 << 10) - 1;
/// How many bits of a string's length the header holds.
pub const TEXT_BITS: usize = 12;
/// Before the key of a long entry are its length, in four bytes, and the rest of the string's.
pub const LENGTHS_LEN: usize = 5;
/// The header's key length that marks a long entry.
pub const LONG_KEY: usize = (1 << 6) - 1;
/// The header is three bytes of shape, then three of `Stamp`.
pub const STAMP_AT: usize = 3;
pub const HEADER_LEN: usize = 6;
/// The timer is a deadline, then the entry's index among the table's timers.
pub const TIMER_INDEX_AT: usize = HEADER_LEN + 8;
pub const TIMER_LEN: usize = 12;

/// A type whose values can be an entry's payload.
///
/// # Safety
/// No other type has the same `KIND`.
pub unsafe trait Stored: Collection {
    const KIND: Kind;
    const TYPE: Type;

    fn into_value(self) -> Value<'static>;
}

macro_rules! kinds {
    ($($object:ident is $type:ident),*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Kind { Int, Text, EditedText, $($object),* }

        impl Kind {
            pub fn of(value: &Value) -> Self {
                match value {
                    Value::Int(_) => Self::Int,
                    Value::Text(_) => Self::Text,
                    Value::EditedText(_) => Self::EditedText,
                    $(Value::$object(_) => Self::$object),*
                }
            }

            pub fn value_type(self) -> Type {
                match self {
                    Self::Int | Self::Text | Self::EditedText => Type::String,
                    $(Self::$object => Type::$type),*
                }
            }
        }

        // SAFETY: each type has the kind of its own name.
        $(unsafe impl Stored for $object {
            const KIND: Kind = Kind::$object;
            const TYPE: Type = Type::$type;

            fn into_value(self) -> Value<'static> {
                const { assert!(align_of::<Self>() == 8) };
                Value::$object(self)
            }
        })*

        /// Evaluates `$then` with `$T` naming the kind's type, or `$else` for an inline string.
        macro_rules! by_kind {
            ($kind:expr, $T:ident => $then:expr, $else:expr) => {
                match $kind {
                    $(Kind::$object => { type $T = $object; $then })*
                    Kind::Int | Kind::Text | Kind::EditedText => $else,
                }
            };
        }

        /// # Safety
        /// `payload` has the room and alignment for `value`'s kind.
        #[inline]
        pub unsafe fn write_payload(payload: *mut u8, value: Value) {
            // SAFETY: the caller's promise.
            unsafe {
                match value {
                    Value::Int(int) => payload.cast::<i64>().write_unaligned(int),
                    Value::Text(text) | Value::EditedText(text) => {
                        payload.copy_from_nonoverlapping(text.as_ptr(), text.len());
                    }
                    $(Value::$object(object) => payload.cast::<$object>().write(object)),*
                }
            }
        }
    };
}

kinds!(Blob is String, List is List, Hash is Hash, Set is Set, SortedSet is SortedSet, Stream is Stream);

/// Everything that decides an entry's layout.
#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    pub timed: bool,
    /// No part of the layout, but stored among these bits. See `capture`.
    pub epoch: bool,
    pub key_len: usize,
    pub text_len: usize,
}

impl Shape {
    #[inline]
    pub fn new(key_len: usize, value: &Value, timed: bool, epoch: bool) -> Self {
        let text_len = match value {
            Value::Text(text) | Value::EditedText(text) => text.len(),
            _ => 0,
        };
        assert!(text_len <= MAX_INLINE && u32::try_from(key_len).is_ok());
        Self { kind: Kind::of(value), timed, epoch, key_len, text_len }
    }

    #[inline]
    pub fn is_long(self) -> bool {
        (self.key_len >= LONG_KEY) | (self.text_len >> TEXT_BITS != 0)
    }

    #[inline]
    pub fn key_at(self) -> usize {
        HEADER_LEN + usize::from(self.timed) * TIMER_LEN + usize::from(self.is_long()) * LENGTHS_LEN
    }

    #[inline]
    pub fn payload_at(self) -> usize {
        let key_end = self.key_at() + self.key_len;
        by_kind!(self.kind, T => key_end.next_multiple_of(align_of::<T>()), key_end)
    }

    #[inline]
    pub fn payload_len(self) -> usize {
        let inline = if self.kind == Kind::Int { size_of::<i64>() } else { self.text_len };
        by_kind!(self.kind, T => size_of::<T>(), inline)
    }

    #[inline]
    pub fn len(self) -> usize {
        self.payload_at() + self.payload_len()
    }
}

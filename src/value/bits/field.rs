//! Integers of any width up to 64 bits, at any bit of a string.

use std::ops::{Range, RangeInclusive};

/// What becomes of a number that does not fit its field.
#[derive(Clone, Copy)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    /// From 1 to 64, or to 63 if unsigned.
    pub width: u32,
    pub signed: bool,
}

impl Field {
    /// The bytes that hold any of the field.
    #[inline]
    pub fn bytes(self) -> Range<usize> {
        self.offset / 8..self.end().div_ceil(8)
    }

    /// Bits past the end of the string are zero.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> i64 {
        self.wrap((self.window(bytes) >> self.spare_bits()) as i128)
    }

    /// The string must reach to the end of the field.
    #[inline]
    pub fn write(self, bytes: &mut [u8], value: i64) {
        let flips = (self.read(bytes) ^ value) as u128 & ((1 << self.width) - 1);
        let mut flips = flips << self.spare_bits();
        for byte in bytes[self.bytes()].iter_mut().rev() {
            *byte ^= flips as u8;
            flips >>= 8;
        }
    }

    /// The value to store for `number`, if any.
    #[inline]
    pub fn fit(self, number: i128, overflow: Overflow) -> Option<i64> {
        let range = self.range();
        match overflow {
            Overflow::Wrap => Some(self.wrap(number)),
            Overflow::Saturate => Some(number.clamp(*range.start(), *range.end()) as i64),
            Overflow::Fail => range.contains(&number).then_some(number as i64),
        }
    }

    fn end(self) -> usize {
        self.offset + self.width as usize
    }

    /// How many bits follow the field in its last byte.
    fn spare_bits(self) -> usize {
        self.bytes().end * 8 - self.end()
    }

    fn window(self, bytes: &[u8]) -> u128 {
        self.bytes().fold(0, |window, at| window << 8 | u128::from(*bytes.get(at).unwrap_or(&0)))
    }

    fn range(self) -> RangeInclusive<i128> {
        let half = 1 << (self.width - 1);
        if self.signed { -half..=half - 1 } else { 0..=2 * half - 1 }
    }

    fn wrap(self, number: i128) -> i64 {
        let unused = 64 - self.width;
        let raised = (number as u64) << unused;
        if self.signed { raised as i64 >> unused } else { (raised >> unused) as i64 }
    }
}

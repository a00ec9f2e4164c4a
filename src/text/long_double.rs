//! The 80-bit floats of INCRBYFLOAT, computed in software so that every processor gives the
//! answers Redis gives on x86-64.

use std::fmt;
use std::io::Write;
use std::ops::{Add, Neg};

use rustc_apfloat::Float;
use rustc_apfloat::ieee::X87DoubleExtended as Extended;
use smallvec::SmallVec;

use super::number::{Form, Literal};

/// Redis refuses a number this long. It is more than the digits of the largest value.
const TEXT_LIMIT: usize = 5 * 1024;
const DECIMALS: usize = 17;

/// Displays as INCRBYFLOAT prints: up to 17 decimals and never an exponent.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(Extended);

impl LongDouble {
    pub const ZERO: Self = Self(Extended::ZERO);

    /// The largest finite value.
    pub fn largest() -> Self {
        Self(Extended::largest())
    }

    /// Reads a decimal or hexadecimal number or an infinity. Refuses NaN, spaces, and numbers out
    /// of range.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() >= TEXT_LIMIT {
            return None;
        }
        let literal = Literal::read(text)?;
        let value = round_short_decimal(&literal).or_else(|| literal.round())?;
        literal.is_in_range(value.is_infinite(), value.is_zero()).then_some(Self(value))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// What `Display` writes, on the stack unless the number is huge.
    pub fn to_text(self) -> SmallVec<[u8; 40]> {
        let mut text = SmallVec::new();
        write!(text, "{self}").expect("writing to memory succeeds");
        text
    }

    /// The magnitude as a whole part and a count of 10^-17, unless it is too large for that.
    fn to_fixed_point(self) -> Option<(u64, u64)> {
        const ONE: u128 = 10u128.pow(DECIMALS as u32);
        if self.0.is_zero() {
            return Some((0, 0));
        }
        if !self.is_finite() {
            return None;
        }
        let point = u32::try_from(63 - self.0.ilogb()).ok()?.min(127);
        let exact = u128::from(self.0.to_bits() as u64) * ONE;
        let (units, twice_rest) = (exact >> point, exact % (1 << point) * 2);
        // Adding the last bit sends a tie to the even neighbour.
        let units = units + u128::from(twice_rest + units % 2 > 1 << point);
        Some(((units / ONE) as u64, (units % ONE) as u64))
    }
}

/// Rounds an everyday decimal with one division, many times faster than the general routine.
fn round_short_decimal(literal: &Literal) -> Option<Extended> {
    /// Dividing by 5^26 still leaves a rounding bit and a spare one below the 64 that are kept.
    const MOST_DECIMALS: usize = 26;
    let decimals = literal.fraction.len();
    if literal.form != Form::Decimal || literal.exponent != 0 || decimals > MOST_DECIMALS {
        return None;
    }
    let digits = literal.whole.iter().chain(literal.fraction).try_fold(0u128, |value, digit| {
        value.checked_mul(10)?.checked_add((digit - b'0').into())
    })?;
    let shift = digits.leading_zeros().min(127);
    let (dividend, divisor) = (digits << shift, u128::from(5u64.pow(decimals as u32)));
    let quotient = (dividend / divisor) | u128::from(dividend % divisor != 0);
    let size = Extended::from_u128(quotient).value.scalbn(-(shift as i32 + decimals as i32));
    Some(if literal.negative { -size } else { size })
}

impl Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl fmt::Display for LongDouble {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Some((whole, mut fraction)) = self.to_fixed_point() else {
            // Such a value is an integer. The width asks for zeros in place of an exponent.
            return write!(out, "{:TEXT_LIMIT$.TEXT_LIMIT$}", self.0);
        };
        if self.0.is_negative() && (whole, fraction) != (0, 0) {
            out.write_str("-")?;
        }
        out.write_str(itoa::Buffer::new().format(whole))?;
        if fraction == 0 {
            return Ok(());
        }
        let mut decimals = DECIMALS;
        while fraction % 10 == 0 {
            (fraction, decimals) = (fraction / 10, decimals - 1);
        }
        write!(out, ".{fraction:0decimals$}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> LongDouble {
        LongDouble::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, sum) in [
            ("10.5", "0.1", "10.6"),
            ("5.0e3", "2.0e2", "5200"),
            ("0", "12345.678901234", "12345.67890123399999958"),
            ("0", "123456789012345678901", "123456789012345678904"),
            ("0", "1e23", "100000000000000000000000"),
            ("-0x10", "0.25", "-15.75"),
            ("-0", "-1e-400", "0"),
            ("0", "0x1p-18", "0.00000381469726562"),
            ("0", "0x3p-18", "0.00001144409179688"),
        ] {
            assert_eq!((number(left) + number(right)).to_string(), sum);
        }
        assert!(!(number("1e4932") + number("1e4932")).is_finite());
        assert!(number("-inf") < -LongDouble::largest());
    }

    #[test]
    fn refuses_what_redis_refuses() {
        for text in ["", "nan", " 1", "1 ", "1e5000", "1e-5000", &"0".repeat(TEXT_LIMIT)] {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn the_short_route_rounds_like_the_general_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (whole, fraction) = (random.u64(..) >> random.u32(24..64), random.u64(..));
            let text = format!("{whole}.{:01$}", fraction >> random.u32(..64), random.usize(..=26));
            let literal = Literal::read(text.as_bytes()).unwrap();
            assert_eq!(round_short_decimal(&literal), literal.round(), "{text}");
        }
    }
}

//! The spellings of a floating-point number that C's `strtod` reads.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

/// Reads a score: decimal, hexadecimal or an infinity. Refuses NaN, spaces, and numbers well
/// outside a double's range.
pub fn parse_f64(text: &[u8]) -> Option<f64> {
    let quick = str::from_utf8(text).ok()?.parse::<f64>().ok();
    if quick.is_some_and(f64::is_normal) {
        return quick;
    }
    let literal = Literal::read(text)?;
    let value =
        quick.or_else(|| Some(f64::from_bits(literal.round::<Double>()?.to_bits() as u64)))?;
    (literal.is_in_range(value.is_infinite(), value == 0.0) || escapes_range_check(&literal))
        .then_some(value)
}

/// Reads the end of a score range, which Redis takes from `strtod` almost unchecked: it stops at a
/// NUL, may be empty or start with spaces, and may overflow.
pub fn parse_f64_leniently(text: &[u8]) -> Option<f64> {
    parse_f64(text).or_else(|| {
        let text @ [_, ..] = crate::text::before_nul(text) else { return Some(0.0) };
        let start = text.iter().position(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))?;
        Some(f64::from_bits(Literal::read(&text[start..])?.round::<Double>()?.to_bits() as u64))
    })
}

/// Redis's quick route for short decimals lets 1.8e308 become infinity and 1e-330 zero.
fn escapes_range_check(literal: &Literal) -> bool {
    let digits = literal.whole.iter().chain(literal.fraction).skip_while(|&&digit| digit == b'0');
    let scale = i64::from(literal.exponent) - literal.fraction.len() as i64;
    literal.form == Form::Decimal && digits.count() <= 19 && (-342..=308).contains(&scale)
}

/// A well-formed number, taken apart.
pub(in crate::text) struct Literal<'a> {
    pub negative: bool,
    pub form: Form,
    pub whole: &'a [u8],
    pub fraction: &'a [u8],
    pub exponent: i32,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::text) enum Form {
    Decimal,
    Hexadecimal,
    Infinity,
}

impl<'a> Literal<'a> {
    pub fn read(text: &'a [u8]) -> Option<Self> {
        let (negative, text) = split_sign(text);
        if text.eq_ignore_ascii_case(b"inf") || text.eq_ignore_ascii_case(b"infinity") {
            let form = Form::Infinity;
            return Some(Self { negative, form, whole: &[], fraction: &[], exponent: 0 });
        }
        let (form, radix, marker, text) = match text {
            [b'0', b'x' | b'X', rest @ ..] => (Form::Hexadecimal, 16, b'p', rest),
            _ => (Form::Decimal, 10, b'e', text),
        };
        let (whole, rest) = split_digits(text, radix);
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest, radix),
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            [] => 0,
            [first, rest @ ..] if first.to_ascii_lowercase() == marker => read_exponent(rest)?,
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self {
            negative,
            form,
            whole,
            fraction,
            exponent,
        })
    }

    /// The nearest value of type `F`.
    pub fn round<F: Float>(&self) -> Option<F> {
        let whole = str::from_utf8(self.whole).ok()?;
        let fraction = str::from_utf8(self.fraction).ok()?;
        let magnitude = match self.form {
            Form::Infinity => F::INFINITY,
            Form::Decimal => format!("0{whole}.{fraction}0e{}", self.exponent).parse().ok()?,
            Form::Hexadecimal => {
                format!("0x0{whole}.{fraction}0p{}", self.exponent).parse().ok()?
            }
        };
        Some(if self.negative { -magnitude } else { magnitude })
    }

    /// Whether rounding kept the number from overflowing to infinity or vanishing to zero.
    pub fn is_in_range(&self, became_infinite: bool, became_zero: bool) -> bool {
        if became_infinite {
            return self.form == Form::Infinity;
        }
        !became_zero || self.whole.iter().chain(self.fraction).all(|&digit| digit == b'0')
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8], radix: u32) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count())
}

fn read_exponent(text: &[u8]) -> Option<i32> {
    /// Beyond the range of every format, and small enough for any arithmetic on it.
    const LIMIT: i32 = 30_000;
    let (negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text, 10) else { return None };
    let size = digits.iter().fold(0, |size, digit| LIMIT.min(size * 10 + i32::from(digit - b'0')));
    Some(if negative { -size } else { size })
}

//! The text of a double in a reply.

use std::ops::Deref;

use super::grisu::{Decimal, to_decimal};

/// The text of a double, held on the stack.
#[derive(Clone, Copy, Default)]
pub struct FormattedDouble {
    bytes: [u8; 31],
    len: u8,
}

/// Writes a double as Redis does in replies.
pub fn format_f64(value: f64) -> FormattedDouble {
    format_with_exact_limit(value, (1u64 << 62) as f64)
}

/// The same, but a whole number that ends in many zeros gets an exponent.
pub fn format_f64_briefly(value: f64) -> FormattedDouble {
    format_with_exact_limit(value, 0.0)
}

/// Whole numbers up to `exact_limit` in size are written with all their digits.
#[inline]
fn format_with_exact_limit(value: f64, exact_limit: f64) -> FormattedDouble {
    let mut text = FormattedDouble::default();
    if value.is_nan() {
        text.push(b"nan");
        return text;
    }
    if value.is_sign_negative() {
        text.push(b"-");
    }
    let size = value.abs();
    if size <= exact_limit && size as i64 as f64 == size {
        text.push_integer(size as u64);
    } else if size.is_infinite() {
        text.push(b"inf");
    } else {
        text.push_decimal(to_decimal(size));
    }
    text
}

/// Writes a number that is not negative with up to nine decimal places.
#[inline]
pub fn format_fixed(value: f64, places: u32) -> FormattedDouble {
    let (mut text, one) = (FormattedDouble::default(), 10u64.pow(places));
    let units = (value * one as f64).round_ties_even() as u64;
    text.push_integer(units / one);
    if places > 0 {
        // The leading 1 keeps the fraction's zeros, and gives its place to the point.
        let point = usize::from(text.len);
        text.push_integer(one + units % one);
        text.bytes[point] = b'.';
    }
    text
}

/// Writes a double with 17 significant digits, as C's `%.17g` does.
pub fn format_f64_in_full(value: f64) -> FormattedDouble {
    let scientific = format!("{value:.16e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return format_f64(value) };
    let (digits, suffix) = match exponent.parse::<i32>().expect("Rust wrote the exponent") {
        exponent @ -4..17 => (&*format!("{value:.*}", (16 - exponent) as usize), String::new()),
        exponent => (digits, format!("e{exponent:+03}")),
    };
    let digits = if digits.contains('.') {
        digits.trim_end_matches('0').trim_end_matches('.')
    } else {
        digits
    };
    let mut text = FormattedDouble::default();
    text.push(digits.as_bytes());
    text.push(suffix.as_bytes());
    text
}

impl FormattedDouble {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.len.into()..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len() as u8;
    }

    fn push_integer(&mut self, value: u64) {
        self.push(itoa::Buffer::new().format(value).as_bytes());
    }

    fn push_zeros(&mut self, count: i32) {
        (0..count).for_each(|_| self.push(b"0"));
    }

    fn push_with_point(&mut self, digits: &[u8], whole_digits: usize) {
        let (whole, fraction) = digits.split_at(whole_digits);
        self.push(whole);
        if !fraction.is_empty() {
            self.push(b".");
            self.push(fraction);
        }
    }

    fn push_decimal(&mut self, Decimal { digits, exponent }: Decimal) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(digits).as_bytes();
        let whole_digits = digits.len() as i32 + exponent;
        let magnitude = whole_digits - 1;
        if (0..=7).contains(&exponent) {
            self.push(digits);
            self.push_zeros(exponent);
        } else if exponent > 0 || (exponent <= -7 && magnitude.abs() >= 4) {
            self.push_with_point(digits, 1);
            self.push(if magnitude < 0 { b"e-" } else { b"e+" });
            self.push_integer(magnitude.unsigned_abs().into());
        } else if whole_digits > 0 {
            self.push_with_point(digits, whole_digits as usize);
        } else {
            self.push(b"0.");
            self.push_zeros(-whole_digits);
            self.push(digits);
        }
    }
}

impl Deref for FormattedDouble {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

//! Integers and doubles, read and written as Redis does.

mod format;
mod grisu;
mod parse_float;
#[cfg(test)]
mod tests;

pub use format::{
    FormattedDouble, format_f64, format_f64_briefly, format_f64_in_full, format_fixed,
};
pub(super) use parse_float::{Form, Literal};
pub use parse_float::{parse_f64, parse_f64_leniently};

/// Reads an integer in its one canonical spelling: no `+`, spaces, leading zeros or `-0`.
#[inline]
pub fn parse_i64(text: &[u8]) -> Option<i64> {
    match text {
        [b'-', b'0', ..] => None,
        [b'-', digits @ ..] => 0i64.checked_sub_unsigned(parse_u64(digits)?),
        digits => parse_u64(digits)?.try_into().ok(),
    }
}

/// Like [`parse_i64`], without a sign.
#[inline]
pub fn parse_u64(text: &[u8]) -> Option<u64> {
    if matches!(text, [] | [b'0', _, ..]) {
        return None;
    }
    text.iter().try_fold(0u64, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 { None } else { value.checked_mul(10)?.checked_add(digit.into()) }
    })
}

//! C's conversions of doubles, which scripts can observe.

use std::ffi::c_int;
use std::ptr;

use smallvec::SmallVec;

/// The whole part. As in C on x86-64, what does not fit becomes the least integer.
#[inline]
pub fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

/// The number as an integer, if it is exactly one.
#[inline]
pub fn exact_integer(number: f64) -> Option<i64> {
    Some(truncate(number)).filter(|&integer| integer as f64 == number)
}

/// Appends what `%.{digits}g` gives, for up to 17 digits.
pub fn write_rounded(number: f64, digits: u32, output: &mut Vec<u8>) {
    let shown_in_full = |integer: &i64| (1..10u64.pow(digits)).contains(&integer.unsigned_abs());
    if let Some(integer) = exact_integer(number).filter(shown_in_full) {
        return output.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
    }
    let mut text = [0u8; 32];
    // SAFETY: the format takes an int and a double, and no more than the buffer is written.
    let len = unsafe {
        let format = c"%.*g".as_ptr();
        libc::snprintf(text.as_mut_ptr().cast(), text.len(), format, digits as c_int, number)
    };
    output.extend_from_slice(&text[..len as usize]);
}

/// The number that `strtod` finds at the start of `text`, and its length.
pub fn read_prefix(text: &[u8]) -> Option<(f64, usize)> {
    let possible = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let mut word: SmallVec<[u8; 32]> = text.iter().take_while(possible).copied().collect();
    if let Some(integer) = crate::text::number::parse_i64(&word) {
        return Some((integer as f64, word.len()));
    }
    word.push(0);
    let mut end = ptr::null_mut();
    // SAFETY: the word ends in NUL.
    let number = unsafe { libc::strtod(word.as_ptr().cast(), &mut end) };
    let len = end.addr() - word.as_ptr().addr();
    (len > 0).then_some((number, len))
}

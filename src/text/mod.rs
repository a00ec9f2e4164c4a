//! Conversions between bytes and what they spell: numbers, quoted words and patterns.

pub mod glob;
pub mod long_double;
pub mod number;
pub mod words;

/// What C would see of the text. Redis treats many arguments as C strings.
#[inline]
pub fn before_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

/// An error as C's `strerror` words it, without the number that Rust adds.
pub fn strerror(error: &std::io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().into()
}

//! Conversions between bytes and what they spell: numbers, quoted words and patterns.

pub mod glob;
pub mod long_double;
pub mod number;
pub mod words;

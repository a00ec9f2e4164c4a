//! Conversions between bytes and what they spell: numbers, quoted words and patterns.

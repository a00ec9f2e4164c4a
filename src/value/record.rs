//! A field and its value in one allocation.

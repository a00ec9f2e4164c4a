//! Any pattern can be matched, and text matches the pattern made by escaping it.

#![no_main]

use skerry::text::glob::{matches, matches_ignoring_case};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (pattern, text) = input.split_at(input.iter().position(|&it| it == b'\n').unwrap_or(0));
    let text = text.strip_prefix(b"\n").unwrap_or(text);
    matches_ignoring_case(pattern, text);
    // Only an empty pattern matches empty text, as in Redis.
    if matches(pattern, text) && !text.is_empty() {
        assert!(matches(&[b"*", pattern].concat(), &[b"x", text].concat()));
    }
    let escaped: Vec<u8> = text.iter().flat_map(|&byte| [b'\\', byte]).collect();
    assert!(matches(&escaped, text));
    assert!(!matches(&escaped, &[text, b"x"].concat()));
});

//! Redis's patterns: `*`, `?`, `[a-z]`, `[^abc]` and `\` to escape.

/// Redis matches nothing with a pattern that has more runs of stars, not counting one at its end.
const MAX_STAR_RUNS: usize = 1000;

/// Whether `pattern` matches all of `text`, in time at most the product of their lengths.
///
/// As in Redis, only the empty pattern matches empty text. Commands for which a lone `*` means
/// "everything" test for it themselves.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    matches_folded(pattern, text, |byte| byte)
}

/// Like [`matches`], taking ASCII letters of either case as equal.
pub fn matches_ignoring_case(pattern: &[u8], text: &[u8]) -> bool {
    matches_folded(pattern, text, |byte| byte.to_ascii_lowercase())
}

fn matches_folded(mut pattern: &[u8], mut text: &[u8], fold: impl Fn(u8) -> u8 + Copy) -> bool {
    if text.is_empty() {
        return pattern.is_empty();
    }
    // Only the latest star is ever retried: it can absorb whatever an earlier one could.
    let (mut retry, mut star_runs) = (None, 0);
    while let [byte, later @ ..] = text {
        if let [b'*', after_star @ ..] = pattern {
            if after_star.is_empty() {
                return true;
            }
            star_runs += usize::from(after_star[0] != b'*');
            if star_runs > MAX_STAR_RUNS {
                return false;
            }
            (pattern, retry) = (after_star, Some((after_star, text)));
        } else if let Some(rest) = match_one(pattern, *byte, fold) {
            (pattern, text) = (rest, later);
        } else if let Some((after_star, [_, later @ ..])) = retry {
            (pattern, text, retry) = (after_star, later, Some((after_star, later)));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// What follows the pattern's first element, if that element accepts `byte`.
fn match_one(pattern: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> Option<&[u8]> {
    let (accepted, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte, fold);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte, fold),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (fold(*literal) == fold(byte), rest),
    };
    accepted.then_some(rest)
}

/// Whether the class holds `byte`, and what follows it. An unclosed class ends with the pattern.
fn search_class(mut class: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (hit, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', literal, rest @ ..] => (*literal == byte, rest),
            [from, b'-', to, rest @ ..] => {
                // Redis orders the ends of a range as signed bytes.
                let (from, to) = (*from as i8, *to as i8);
                let signed = |byte: i8| fold(byte as u8) as i8;
                ((signed(from.min(to))..=signed(from.max(to))).contains(&signed(byte as i8)), rest)
            }
            [literal, rest @ ..] => (fold(*literal) == fold(byte), rest),
        };
        (found, class) = (found || hit, rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_redis() {
        for (pattern, text, expected) in [
            ("", "", true),
            ("*", "", false),
            ("a**", "a", true),
            ("h?llo", "hello", true),
            ("h?llo", "hllo", false),
            ("*a*b", "xaxbxb", true),
            ("*a*b", "xaxbx", false),
            ("[z-a]", "m", true),
            ("[^a-c]x", "dx", true),
            ("[^a-c]x", "bx", false),
            ("[ab", "b", true),
            ("[]", "]", false),
            ("[a-]", "_", true),
            (r"[\]]", "]", true),
            (r"\*", "*", true),
            (r"\*", "a", false),
            (r"a\", r"a\", true),
            ("A", "a", false),
        ] {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} {text}");
        }
        assert!(matches_ignoring_case(b"MAX[A-Z]*", b"maxmemory"));
    }

    #[test]
    fn many_stars_do_not_multiply_the_work() {
        let pattern = "a*".repeat(500) + "b";
        assert!(!matches(pattern.as_bytes(), &[b'a'; 100_000]));
    }

    #[test]
    fn gives_up_where_redis_does() {
        let passes = |runs| matches(("**?".repeat(runs) + "*").as_bytes(), &[b'a'; 2000]);
        assert!(passes(1000) && !passes(1001));
    }
}

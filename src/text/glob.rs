//! Redis's patterns: `*`, `?`, `[a-z]`, `[^abc]` and `\` to escape.

use std::iter;

/// Redis matches nothing with a pattern that has more runs of stars, not counting one at its end.
const MAX_STAR_RUNS: usize = 1000;
/// Backtracking may take this many steps for each byte of the pattern and the text. Past that, what
/// follows a star is found by a search that costs more to set up but never goes back.
const RETRY_STEPS: usize = 32;
/// That search takes a step per byte for each 64 elements, and gives up on more than this.
const MAX_SEARCHED_ELEMENTS: usize = 4096;

/// Whether `pattern` matches all of `text`, in time proportional to the sum of their lengths.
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
    // Most texts differ from a pattern within its literal start.
    while let ([literal, rest @ ..], [byte, later @ ..]) = (pattern, text)
        && !matches!(literal, b'*' | b'?' | b'[' | b'\\')
    {
        if fold(*literal) != fold(*byte) {
            return false;
        }
        (pattern, text) = (rest, later);
    }
    // Only the latest star is ever retried: it can absorb whatever an earlier one could.
    let (mut retry, mut star_runs) = (None, 0);
    let mut steps_left = RETRY_STEPS * (pattern.len() + text.len());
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
            continue;
        }
        let (accepted, rest) = match_one(pattern, *byte, fold);
        if accepted {
            (pattern, text) = (rest, later);
            continue;
        }
        let Some((after_star, [_, later @ ..])) = retry else { return false };
        steps_left = steps_left.saturating_sub(after_star.len() - rest.len());
        if steps_left > 0 {
            (pattern, text, retry) = (after_star, later, Some((after_star, later)));
        } else if let Some(start) = search(after_star, later, fold) {
            (pattern, text, retry) = (after_star, &later[start..], None);
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// Where in `text` the pattern's elements up to its next star must go, by the shift-and method.
#[cold]
fn search(pattern: &[u8], text: &[u8], fold: impl Fn(u8) -> u8 + Copy) -> Option<usize> {
    let elements = iter::successors(Some(pattern), |rest| Some(match_one(rest, 0, fold).1));
    let ends_run = |rest: &&[u8]| matches!(rest, [] | [b'*', ..]);
    let (len, after) = elements.clone().enumerate().find(|(_, rest)| ends_run(rest))?;
    if after.is_empty() {
        return text.len().checked_sub(len);
    } else if len > MAX_SEARCHED_ELEMENTS {
        return None;
    }
    // For each byte, a bit for each element that accepts it.
    let words = len.div_ceil(64);
    let mut accepting = vec![0u64; 256 * words];
    for (at, element) in elements.take(len).enumerate() {
        for byte in (0..=u8::MAX).filter(|&byte| match_one(element, byte, fold).0) {
            accepting[usize::from(byte) * words + at / 64] |= 1 << (at % 64);
        }
    }
    // A bit for each number of elements that match the text up to here.
    let mut matched = vec![0u64; words];
    let last = text.iter().position(|&byte| {
        let mut carry = 1;
        for (word, accepts) in matched.iter_mut().zip(&accepting[usize::from(byte) * words..]) {
            (*word, carry) = ((*word << 1 | carry) & accepts, *word >> 63);
        }
        matched[words - 1] >> ((len - 1) % 64) != 0
    })?;
    Some(last + 1 - len)
}

/// Whether the pattern's first element accepts `byte`, and what follows that element.
fn match_one(pattern: &[u8], byte: u8, fold: impl Fn(u8) -> u8) -> (bool, &[u8]) {
    match pattern {
        [] => (false, pattern),
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte, fold);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte, fold),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (fold(*literal) == fold(byte), rest),
    }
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
    fn near_misses_do_not_multiply_the_work() {
        let (run, text) = ("a".repeat(50_000), "a".repeat(100_000) + "b");
        let (run_of_any, class) = ("?".repeat(1000), "c".repeat(50_000));
        for (pattern, expected) in [
            (format!("*{run}b"), true),
            (format!("*{run}c"), false),
            (format!("*{run}c*"), false),
            (format!("*{run_of_any}b*"), true),
            (format!("*[{class}b]*"), true),
        ] {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected);
        }
    }

    #[test]
    fn the_search_finds_the_first_place() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let len = rng.usize(1..200);
            let mut pick = |common, rare: &[&'static str]| {
                if rng.usize(..len) == 0 { rare[rng.usize(..rare.len())] } else { common }
            };
            let run: String = (0..len).map(|_| pick("a", &["b", "?", "[^a]", r"\*"])).collect();
            let text: String = (0..400).map(|_| pick("a", &["b", "*"])).collect();
            let expected = text.as_bytes().windows(len).position(|it| matches(run.as_bytes(), it));
            assert_eq!(search((run + "*").as_bytes(), text.as_bytes(), |byte| byte), expected);
        }
    }

    #[test]
    fn gives_up_where_redis_does() {
        let passes = |runs| matches(("**?".repeat(runs) + "*").as_bytes(), &[b'a'; 2000]);
        assert!(passes(1000) && !passes(1001));
    }
}

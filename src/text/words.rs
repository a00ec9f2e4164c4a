//! The quoting of inline commands and configuration files.

/// Splits a line into words. `None` if a quote is left open, or closed in the middle of a word.
pub fn split(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut rest = super::before_nul(line);
    let mut words = Vec::new();
    while let Some(start) = rest.iter().position(|&byte| !is_space(byte)) {
        let mut word = Vec::new();
        rest = read_word(&rest[start..], &mut word)?;
        words.push(word);
    }
    Some(words)
}

/// Writes `word` in double quotes and printable ASCII, so that [`split`] reads it back.
pub fn quote(word: &[u8]) -> String {
    let mut quoted = String::from('"');
    for &byte in word {
        match byte {
            b'\'' => quoted.push('\''),
            0x07 => quoted.push_str(r"\a"),
            0x08 => quoted.push_str(r"\b"),
            _ => quoted.extend(byte.escape_ascii().map(char::from)),
        }
    }
    quoted + "\""
}

/// Like [`quote`], but leaves a word bare if it reads back so.
pub fn quote_if_needed(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !br#""'\"#.contains(byte);
    if word.is_empty() || !word.iter().all(is_plain) {
        return quote(word);
    }
    String::from_utf8_lossy(word).into()
}

/// What `word` stands for among `choices`, in any letter case.
#[inline]
pub fn choose<T: Copy>(word: &[u8], choices: &[(&str, T)]) -> Option<T> {
    let chosen = choices.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
    chosen.map(|&(_, meaning)| meaning)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// Moves one word from `text` to `word` and returns what follows it.
fn read_word<'a>(text: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let bare = text.iter().take_while(|byte| !b" \t\r\n\"'".contains(byte)).count();
    word.extend_from_slice(&text[..bare]);
    match &text[bare..] {
        [mark @ (b'"' | b'\''), quoted @ ..] => read_quoted(quoted, *mark, word),
        rest => Some(rest),
    }
}

fn read_quoted<'a>(mut text: &'a [u8], mark: u8, word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, rest) = match text {
            [] => return None,
            [b'\\', escape, rest @ ..] if mark == b'"' => unescape(*escape, rest),
            [b'\\', b'\'', rest @ ..] => (b'\'', rest),
            [byte, rest @ ..] if *byte == mark => {
                return rest.first().is_none_or(|&next| is_space(next)).then_some(rest);
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(escape: u8, rest: &[u8]) -> (u8, &[u8]) {
    let hex_digit = |index: usize| char::from(*rest.get(index)?).to_digit(16);
    match (escape, hex_digit(0), hex_digit(1)) {
        (b'x', Some(high), Some(low)) => ((high * 16 + low) as u8, &rest[2..]),
        (b'n', ..) => (b'\n', rest),
        (b'r', ..) => (b'\r', rest),
        (b't', ..) => (b'\t', rest),
        (b'a', ..) => (0x07, rest),
        (b'b', ..) => (0x08, rest),
        _ => (escape, rest),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_redis_does() {
        for (line, words) in [
            (" \t\r\n", &[][..]),
            ("set  key\tvalue\r\n", &["set", "key", "value"]),
            (r#""" a"b c" 'd'"#, &["", "ab c", "d"]),
            (r#""\x41\xZ\n\"\q""#, &["AxZ\n\"q"]),
            (r"'it\'s \n' a\n", &[r"it's \n", r"a\n"]),
        ] {
            let words = words.iter().map(|word| word.as_bytes().to_vec()).collect();
            assert_eq!(split(line.as_bytes()), Some(words), "{line}");
        }
    }

    #[test]
    fn refuses_unbalanced_quotes() {
        for line in [r#""a"#, "'a", r#""a"b"#, "'a'b", r#""a\""#, r#""a\"#] {
            assert_eq!(split(line.as_bytes()), None, "{line}");
        }
    }

    #[test]
    fn quoting_keeps_every_byte() {
        let word: Vec<u8> = (0..=255).collect();
        assert_eq!(split(quote(&word).as_bytes()), Some(vec![word]));
        assert_eq!(quote(b"a'\"\x07\r\n\xff"), r#""a'\"\a\r\n\xff""#);
    }
}

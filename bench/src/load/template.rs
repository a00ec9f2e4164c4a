//! Commands rendered to RESP once. Numbers have a fixed width, so a batch is patched in place.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::numbers::{DIGITS, Last, Numbers, PLACEHOLDERS, Source};

/// One connection's place in the rotation of commands.
#[derive(Default)]
pub struct Cursor {
    command: usize,
    last: Last,
}

/// Where a command begins in a template's `bytes` and `slots`.
struct Boundary {
    byte: usize,
    slot: usize,
}

/// The commands in rotation, repeated until a full batch can start at any of them.
pub struct Template {
    bytes: Vec<u8>,
    slots: Vec<(usize, Source)>,
    boundaries: Vec<Boundary>,
    rotation: usize,
}

impl Template {
    pub fn new(commands: &[&str], pipeline: usize, value_size: usize, max: usize) -> Result<Self> {
        let too_big = "the batches need too much memory: lower the pipeline or the value size";
        ensure!(value_size <= max, too_big);
        let commands: Vec<_> =
            commands.iter().map(|command| words(command, value_size)).collect::<Result<_>>()?;
        let mut template = Self {
            bytes: Vec::new(),
            slots: Vec::new(),
            boundaries: vec![Boundary { byte: 0, slot: 0 }],
            rotation: commands.len(),
        };
        let rendered = pipeline.saturating_add(commands.len() - 1);
        let word_bytes: usize = commands.iter().flatten().map(String::len).sum();
        ensure!((rendered / commands.len()).saturating_mul(word_bytes) <= max, too_big);
        for words in commands.iter().cycle().take(rendered) {
            template.push_command(words);
        }
        Ok(template)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Writes fresh numbers into the next `count` commands of `buffer`, a copy of `bytes()`, and
    /// returns where those commands lie.
    pub fn patch(
        &self,
        buffer: &mut [u8],
        count: usize,
        cursor: &mut Cursor,
        numbers: &mut Numbers,
    ) -> Range<usize> {
        let start = &self.boundaries[cursor.command];
        let end = &self.boundaries[cursor.command + count];
        for &(at, source) in &self.slots[start.slot..end.slot] {
            write_number(&mut buffer[at..at + DIGITS], numbers.draw(source, &mut cursor.last));
        }
        cursor.command = (cursor.command + count) % self.rotation;
        start.byte..end.byte
    }

    fn push_command(&mut self, words: &[String]) {
        self.bytes.extend(format!("*{}\r\n", words.len()).bytes());
        for word in words {
            self.push_word(word.as_bytes());
        }
        self.boundaries.push(Boundary { byte: self.bytes.len(), slot: self.slots.len() });
    }

    fn push_word(&mut self, mut word: &[u8]) {
        let (mut text, mut slots) = (Vec::new(), Vec::new());
        while let Some((&first, rest)) = word.split_first() {
            if let Some((name, source)) =
                PLACEHOLDERS.iter().find(|s| word.starts_with(s.0.as_bytes()))
            {
                slots.push((text.len(), *source));
                text.extend([b'0'; DIGITS]);
                word = &word[name.len()..];
            } else {
                text.push(first);
                word = rest;
            }
        }
        self.bytes.extend(format!("${}\r\n", text.len()).bytes());
        let base = self.bytes.len();
        self.slots.extend(slots.into_iter().map(|(at, source)| (base + at, source)));
        self.bytes.extend(text);
        self.bytes.extend(b"\r\n");
    }
}

/// Splits a command as a shell would, and expands `{value}`.
pub fn words(command: &str, value_size: usize) -> Result<Vec<String>> {
    let words = shlex::split(command).with_context(|| format!("unclosed quote in {command:?}"))?;
    ensure!(words.first().is_some_and(|name| !name.is_empty()), "a command is empty");
    let value = "x".repeat(value_size);
    Ok(words.iter().map(|word| word.replace("{value}", &value)).collect())
}

fn write_number(digits: &mut [u8], mut number: u64) {
    static TRIPLES: [[u8; 3]; 1000] = {
        let mut triples = [[0; 3]; 1000];
        let mut n = 0;
        while n < 1000 {
            triples[n] =
                [b'0' + (n / 100) as u8, b'0' + (n / 10 % 10) as u8, b'0' + (n % 10) as u8];
            n += 1;
        }
        triples
    };
    for triple in digits.as_chunks_mut().0.iter_mut().rev() {
        *triple = TRIPLES[(number % 1000) as usize];
        number /= 1000;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batches(commands: &[&str], keys: u64, sizes: &[usize]) -> Vec<String> {
        let template = Template::new(commands, sizes[0], 3, 1 << 20).unwrap();
        let mut buffer = template.bytes().to_vec();
        let mut numbers = Numbers::new(keys, 1, fastrand::Rng::with_seed(1)).unwrap();
        let mut cursor = Cursor::default();
        let batch = |&count: &usize| {
            let range = template.patch(&mut buffer, count, &mut cursor, &mut numbers);
            String::from_utf8(buffer[range].to_vec()).unwrap().replace("\r\n", " ")
        };
        sizes.iter().map(batch).collect()
    }

    #[test]
    fn renders_placeholders_and_keeps_other_braces() {
        assert_eq!(
            batches(&["SET '{a b}:{seq}' {value}"], 10, &[1]),
            ["*3 $3 SET $18 {a b}:000000000000 $3 xxx "]
        );
    }

    #[test]
    fn the_rotation_and_the_numbers_carry_across_batches() {
        let a = |n| format!("*2 $1 A $12 {n:012} ");
        let b = |n| format!("*2 $1 B $12 {n:012} ");
        assert_eq!(
            batches(&["A {seq}", "B {same}"], 3, &[3, 3, 1]),
            [a(0) + &b(0) + &a(1), b(1) + &a(2) + &b(2), a(0)]
        );
    }

    #[test]
    fn random_numbers_cover_exactly_the_keys() {
        let seen = std::collections::BTreeSet::from_iter(batches(&["{rand}"], 5, &[1; 200]));
        assert_eq!(seen, (0..5).map(|n| format!("*1 $12 {n:012} ")).collect());
    }

    #[test]
    fn writes_every_digit() {
        let mut digits = [0; DIGITS];
        write_number(&mut digits, 987_054_321_009);
        assert_eq!(&digits, b"987054321009");
    }

    #[test]
    fn refuses_bad_commands_and_huge_batches() {
        for (command, pipeline) in [("GET 'k", 1), (" ", 1), ("PING", usize::MAX)] {
            assert!(Template::new(&[command], pipeline, 0, 1 << 20).is_err(), "{command}");
        }
    }
}

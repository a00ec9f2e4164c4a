//! Settings that load are written as a file that loads as the same settings.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::Corpus;
use skerry::config::{Config, LoadError};
use skerry::text::words;

static DEFAULTS: LazyLock<String> = LazyLock::new(|| skerry_fuzz::CONFIG.to_file_text());

libfuzzer_sys::fuzz_target!(|input: &[u8]| -> Corpus {
    // The first byte picks the first directive, since a fuzzer would seldom guess a name.
    let Some((&choice, rest)) = input.split_first() else { return Corpus::Reject };
    let mut names = DEFAULTS.lines().filter_map(|line| line.split_inclusive(' ').next()).cycle();
    let text = [names.nth(choice.into()).expect("there are settings").as_bytes(), rest].concat();
    if may_include(&text) {
        return Corpus::Reject;
    }
    if let Ok(config) = load(&text) {
        let written = config.to_file_text();
        let rewritten = load(written.as_bytes()).expect("our file loads").to_file_text();
        assert_eq!(written.lines().count(), rewritten.lines().count());
        // A relative `dir` is joined to the default one each time.
        let pairs = written.lines().zip(rewritten.lines()).filter(|it| !it.0.starts_with("dir "));
        pairs.for_each(|(before, after)| assert_eq!(before, after));
    }
    Corpus::Keep
});

fn load(text: &[u8]) -> Result<Config, LoadError> {
    Config::load(["-".into()], text)
}

/// The fuzzer must not read this machine's files.
fn may_include(text: &[u8]) -> bool {
    let mut words = text.split(|&byte| byte == b'\n').filter_map(words::split).flatten();
    words.any(|word| word.eq_ignore_ascii_case(b"include"))
}

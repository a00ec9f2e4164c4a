//! Checking files without holding their data.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use skerry::persist::aof_format::TornTail;
use skerry::rdb::Note;
use skerry::text::words;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::input::{self, Item};

pub fn run(path: &Path) -> Result<String> {
    let (mut keys, mut libraries, mut commands) = (HashSet::new(), 0, 0);
    let torn = input::read(&input::files(path)?, |item| {
        match item {
            Item::Key(record, _) => ensure!(
                keys.insert(xxh3_128_with_seed(record.key, record.db as u64)),
                "at offset {}: the key {} is repeated",
                record.offset,
                words::quote(record.key)
            ),
            Item::Note(note) => libraries += usize::from(matches!(note, Note::Function(_))),
            Item::Commands(_, run) => commands += run.commands,
        }
        Ok(())
    })?;
    if let Some(torn) = torn {
        bail!("{}; `skerry-data repair` cuts that off", describe(&torn));
    }
    Ok(format!(
        "Sound. Keys: {}, function libraries: {libraries}, commands: {commands}",
        keys.len()
    ))
}

pub fn describe(TornTail { file, whole }: &TornTail) -> String {
    format!("{}: the command or transaction at offset {whole} is unfinished", file.display())
}

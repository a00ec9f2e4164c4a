//! Figures about the keys that a file holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::{self, Write};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use skerry::rdb;
use skerry::text::words;
use skerry::value::{Keyed, Type, View};

use crate::input::{self, Item};
use crate::replay::Replay;
use crate::verify;

const HOUR_MS: i64 = 3_600_000;
/// Each band's name, and the most milliseconds that a key in it has left.
const BANDS: [(&str, i64); 5] = [
    ("expired", 0),
    ("up to an hour", HOUR_MS),
    ("up to a day", 24 * HOUR_MS),
    ("up to 30 days", 30 * 24 * HOUR_MS),
    ("longer", i64::MAX),
];

pub fn run(path: &Path, top: usize, databases: usize) -> Result<String> {
    let files = input::files(path)?;
    let fresh =
        || Summary { now_ms: jiff::Timestamp::now().as_millisecond(), top, ..Summary::default() };
    // A snapshot is counted as it streams by, and held in memory only if commands follow it.
    let (mut summary, mut has_commands) = (fresh(), !starts_with_snapshot(&files));
    let mut torn = None;
    if !has_commands {
        torn = input::read(&files, |item| {
            match item {
                Item::Key(it, value) => {
                    summary.add(it.db, it.key, it.deadline, it.value_type(), value.view());
                }
                Item::Note(_) => {}
                Item::Commands(..) => has_commands = true,
            }
            Ok(())
        })?;
    }
    let mut report = String::new();
    if has_commands {
        let mut replay = Replay::new(databases);
        torn = input::read(&files, |item| match item {
            Item::Key(record, value) => replay.store(record, value),
            Item::Note(_) => Ok(()),
            Item::Commands(file, run) => replay.run(file, run),
        })?;
        summary = fresh();
        for (db, it) in replay.entries() {
            summary.add(db, it.key(), it.deadline(), it.value_type(), it.view());
        }
        section(&mut report, "Logged commands", replay.counts)?;
    }
    let warning = torn.map(|torn| format!("\n{}, and is left out", verify::describe(&torn)));
    Ok(format!("{summary}{report}{}", warning.unwrap_or_default()))
}

fn starts_with_snapshot(files: &[PathBuf]) -> bool {
    let first = files.first().and_then(|path| File::open(path).ok());
    first.is_some_and(|file| rdb::Reader::new(file, false).is_ok())
}

#[derive(Default)]
struct Summary {
    now_ms: i64,
    top: usize,
    databases: BTreeMap<usize, usize>,
    types: BTreeMap<&'static str, Tally>,
    lasting: usize,
    bands: [usize; BANDS.len()],
}

#[derive(Default)]
struct Tally {
    keys: usize,
    size: usize,
    /// Size, database and name, with the smallest on top.
    biggest: BinaryHeap<Reverse<(usize, usize, Vec<u8>)>>,
}

impl Summary {
    fn add(&mut self, db: usize, key: &[u8], deadline: Option<i64>, kind: Type, value: View) {
        *self.databases.entry(db).or_default() += 1;
        match deadline.map(|deadline| deadline.saturating_sub(self.now_ms)) {
            Some(left) => self.bands[BANDS.partition_point(|band| band.1 < left)] += 1,
            None => self.lasting += 1,
        }
        let (tally, size) = (self.types.entry(kind.name()).or_default(), value.size());
        (tally.keys, tally.size) = (tally.keys + 1, tally.size + size);
        let biggest = &mut tally.biggest;
        if biggest.len() < self.top || biggest.peek().is_some_and(|least| least.0.0 < size) {
            biggest.push(Reverse((size, db, key.to_vec())));
            if biggest.len() > self.top {
                biggest.pop();
            }
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "Keys: {}", self.databases.values().sum::<usize>())?;
        section(out, "By database", self.databases.iter().map(|(db, keys)| (db, *keys)))?;
        section(out, "By type", self.types.iter().map(|(name, tally)| (name, tally.keys)))?;
        let bands = BANDS.iter().map(|band| band.0).zip(self.bands);
        section(out, "By time to live", [("none", self.lasting)].into_iter().chain(bands))?;
        for (&name, tally) in self.types.iter().filter(|_| self.top > 0) {
            let unit = if name == Type::String.name() { "bytes" } else { "elements" };
            let rows = tally.biggest.clone().into_sorted_vec().into_iter();
            let rows = rows.map(|Reverse((size, db, key))| {
                (format!("{} in database {db}", words::quote(&key)), size)
            });
            section(out, &format!("Biggest {name} keys, of {} {unit} in all", tally.size), rows)?;
        }
        Ok(())
    }
}

fn section(
    out: &mut impl Write,
    title: &str,
    rows: impl IntoIterator<Item = (impl fmt::Display, usize)>,
) -> fmt::Result {
    writeln!(out, "\n{title}")?;
    rows.into_iter().try_for_each(|(label, number)| writeln!(out, "{number:>12}  {label}"))
}

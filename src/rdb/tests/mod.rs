mod damage;
mod peers;
mod round_trip;

use std::collections::BTreeMap;

use super::payload::Payload;
use super::*;
use crate::value::list::{End, Limit};
use crate::value::{Collection, View, hash, set, stream, zset};

/// The limits that the fixtures were written under.
const LIMITS: Limits = Limits {
    list: Limit(3),
    hash: hash::Limits { entries: 4, value: 64 },
    set: set::Limits { integers: 4, entries: 4, value: 64 },
    sorted_set: zset::Limits { entries: 4, value: 64 },
    stream: stream::Retention::DEFAULT,
};

const WRITERS: [&str; 4] = ["redis-6.2.6", "redis-7.0.15", "redis-8.8.0", "valkey-9.1.0"];

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/rdb/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn text(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

/// A collection's encoding and elements, which are sorted unless it is a list or a sorted set.
fn describe(value: View) -> String {
    let (encoding, mut elements): (_, Vec<_>) = match value {
        View::String(string) => return text(&string.bytes()),
        View::List(it) => {
            (it.encoding(), it.iter(End::Left, 0).map(|it| it.with_bytes(text)).collect())
        }
        View::Set(it) => (it.encoding(), it.iter().map(|it| text(&it)).collect()),
        View::SortedSet(it) => {
            let entries = it.iter().map(|it| format!("{}={:?}", text(it.member), it.score));
            (it.encoding(), entries.collect())
        }
        View::Stream(it) => {
            let entries = it.entries.from(stream::Id::MIN).map(|entry| {
                format!("{}{:?}", entry.id.with_text(text), entry.fields().collect::<Vec<_>>())
            });
            (it.encoding(), entries.collect())
        }
        View::Hash(it) => {
            let fields = it
                .iter()
                .map(|it| format!("{}={}{}", text(it.name), text(it.value), until(it.deadline)));
            (it.encoding(), fields.collect())
        }
    };
    if matches!(value, View::Set(_) | View::Hash(_)) {
        elements.sort();
    }
    format!("{encoding} {}", elements.join(","))
}

fn until(deadline: Option<i64>) -> String {
    deadline.map(|deadline| format!("@{deadline}")).unwrap_or_default()
}

#[derive(Debug, Default)]
struct Loaded {
    keys: BTreeMap<(usize, String), String>,
    notes: Vec<Note>,
    usage: Option<Usage>,
}

fn load(file: &[u8], check_sum: bool) -> Result<Loaded, Error> {
    let (mut loaded, mut decoder) = (Loaded::default(), Decoder::new(LIMITS));
    for block in Reader::new(file, check_sum)? {
        let block = block?;
        for record in block.records() {
            loaded.usage = record.usage;
            if let Some(value) = decoder.decode(&record)? {
                let described = describe(value.view()) + &until(record.deadline);
                loaded.keys.insert((record.db, text(record.key)), described);
            }
        }
        loaded.notes.extend(block.notes);
    }
    Ok(loaded)
}

fn restore(payload: &[u8]) -> Result<Option<String>, Error> {
    let mut decoder = Decoder::new(LIMITS);
    Ok(Payload::open(payload, true)?.value(&mut decoder)?.map(|value| describe(value.view())))
}

/// Restores a payload's body, as the given version.
fn restore_body(body: &[u8], version: u16) -> Result<Option<String>, Error> {
    restore(&[body, &version.to_le_bytes(), &[0; 8]].concat())
}

fn file_of(body: &[u8], version: Version) -> Vec<u8> {
    [&header(version)[..], body, &footer(version, Some(Checksum::of(body)))].concat()
}

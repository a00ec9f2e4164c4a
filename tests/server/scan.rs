//! A cursor returns everything that stays put, while the tables under it grow and shrink.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::support::{Client, at_each_shard_count};

const STABLE: usize = 1000;
const PASSING: usize = 24_000;
const CHANGES_PER_PAGE: usize = 800;

struct Container {
    scan: &'static str,
    add: &'static str,
    remove: &'static str,
    entry: fn(&str) -> String,
}

impl Container {
    fn insert(&self, client: &mut Client, prefix: &str, range: Range<usize>) {
        let entries: Vec<_> = range.map(|n| (self.entry)(&format!("{prefix}:{n}"))).collect();
        client.run([format!("{} {}", self.add, entries.join(" "))]);
    }

    fn delete(&self, client: &mut Client, prefix: &str, range: Range<usize>) {
        let names: Vec<_> = range.map(|n| format!("{prefix}:{n}")).collect();
        client.run([format!("{} {}", self.remove, names.join(" "))]);
    }

    /// Scans to the end, calling `change` with a new range of passing names after each page.
    fn scan_all(&self, client: &mut Client, change: impl Fn(&mut Client, Range<usize>)) {
        let mut starts = (0..PASSING).step_by(CHANGES_PER_PAGE);
        let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
        loop {
            let page = client.call(&format!("{} {cursor} COUNT 40", self.scan));
            let names = page.items()[1].items().iter().map(|name| name.text().to_owned());
            seen.extend(names.filter(|name| name.starts_with("stable:")));
            cursor = page.items()[0].text().to_owned();
            if cursor == "0" {
                break;
            }
            if let Some(start) = starts.next() {
                change(client, start..start + CHANGES_PER_PAGE);
            }
        }
        assert_eq!(starts.next(), None, "{} ended before the changes did", self.scan);
        assert_eq!(seen.len(), STABLE, "{} missed some", self.scan);
    }

    fn check(&self) {
        at_each_shard_count(|server| {
            let client = &mut server.connect();
            self.insert(client, "stable", 0..STABLE);
            self.scan_all(client, |client, range| self.insert(client, "passing", range));
            self.scan_all(client, |client, range| self.delete(client, "passing", range));
        });
    }
}

#[test]
fn scan_returns_every_stable_key() {
    Container { scan: "SCAN", add: "MSET", remove: "DEL", entry: |key| format!("{key} v") }.check();
}

#[test]
fn hscan_returns_every_stable_field() {
    let entry = |field: &str| format!("{field} v");
    Container { scan: "HSCAN h", add: "HSET h", remove: "HDEL h", entry }.check();
}

#[test]
fn sscan_returns_every_stable_member() {
    Container { scan: "SSCAN s", add: "SADD s", remove: "SREM s", entry: str::to_owned }.check();
}

#[test]
fn zscan_returns_every_stable_member() {
    let entry = |member: &str| format!("{} {member}", member.len());
    Container { scan: "ZSCAN z", add: "ZADD z", remove: "ZREM z", entry }.check();
}

//! The record of what was refused.

use std::collections::VecDeque;

use super::Reason;
use crate::resp::Reply;

/// A refusal is counted under a like one that is among this many entries, and this recent.
const GROUPING_ENTRIES: usize = 10;
const GROUPING_MS: i64 = 60_000;

/// By `Reason`: its name in ACL LOG, and in INFO.
const NAMES: [(&str, &str); 5] = [
    ("auth", "auth"),
    ("command", "cmd"),
    ("key", "key"),
    ("channel", "channel"),
    ("tls-cert", "tls_cert"),
];

#[derive(PartialEq)]
pub struct Refusal {
    pub reason: Reason,
    /// `toplevel`, `multi` or `lua`.
    pub context: &'static str,
    /// The command, key or channel.
    pub object: Vec<u8>,
    pub user: Vec<u8>,
}

struct Entry {
    refusal: Refusal,
    id: usize,
    count: usize,
    /// The latest client's line in CLIENT LIST.
    client: String,
    created_ms: i64,
    updated_ms: i64,
}

#[derive(Default)]
pub struct Log {
    /// Newest first.
    entries: VecDeque<Entry>,
    next_id: usize,
    totals: [u64; NAMES.len()],
}

impl Log {
    pub fn record(&mut self, refusal: Refusal, client: String, now_ms: i64, max_len: usize) {
        self.totals[refusal.reason as usize] += 1;
        let is_like =
            |entry: &Entry| entry.refusal == refusal && now_ms - entry.updated_ms <= GROUPING_MS;
        let like = self.entries.iter().take(GROUPING_ENTRIES).position(is_like);
        let (id, count, created_ms) = match like.and_then(|at| self.entries.remove(at)) {
            Some(entry) => (entry.id, entry.count + 1, entry.created_ms),
            None => (self.next_id, 1, now_ms),
        };
        self.next_id += usize::from(like.is_none() && max_len > 0);
        self.entries.push_front(Entry {
            refusal,
            id,
            count,
            client,
            created_ms,
            updated_ms: now_ms,
        });
        self.entries.truncate(max_len);
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    /// How many refusals there have been for each reason.
    pub fn totals(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.into_iter().map(|(_, field)| field).zip(self.totals)
    }

    pub fn reset_totals(&mut self) {
        self.totals.fill(0);
    }

    /// ACL LOG's reply.
    pub fn write(&self, count: usize, now_ms: i64, reply: &mut Reply) {
        reply.array(count.min(self.entries.len()));
        for entry @ Entry { refusal, .. } in self.entries.iter().take(count) {
            reply.map(10);
            reply.bulk("count");
            reply.count(entry.count);
            for text in ["reason", NAMES[refusal.reason as usize].0, "context", refusal.context] {
                reply.bulk(text);
            }
            for text in [&b"object"[..], &refusal.object, b"username", &refusal.user] {
                reply.bulk(text);
            }
            reply.bulk("age-seconds");
            reply.double((now_ms - entry.updated_ms).max(0) as f64 / 1000.0);
            reply.bulk("client-info");
            reply.bulk(&entry.client);
            for (name, number) in [
                ("entry-id", entry.id as i64),
                ("timestamp-created", entry.created_ms),
                ("timestamp-last-updated", entry.updated_ms),
            ] {
                reply.bulk(name);
                reply.int(number);
            }
        }
    }
}

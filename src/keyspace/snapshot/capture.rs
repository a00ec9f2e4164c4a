//! Encoding one table's entries.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::large::{self, LargeValue};
use super::{PIECE_CAPACITY, PIECE_LEN, Piece, STEP_LEN, Snapshot};
use crate::keyspace::Entry;
use crate::keyspace::evict::Held;
use crate::rdb::Encoder;
use crate::sync::lock;
use crate::value::{Keyed, Str, View};

pub struct Capture {
    /// The position that the walk has reached.
    pub cursor: u32,
    snapshot: Arc<Snapshot>,
    shard: usize,
    db: usize,
    encoder: Encoder,
    bytes: Vec<u8>,
    /// The keys taken since the last step began, and about how many bytes they came to.
    keys: usize,
    effort: usize,
}

impl Capture {
    pub(super) fn new(snapshot: Arc<Snapshot>, shard: usize, db: usize) -> Self {
        let encoder = snapshot.encoder.clone();
        Self { cursor: 0, snapshot, shard, db, encoder, bytes: Vec::new(), keys: 0, effort: 0 }
    }

    pub fn begin_step(&mut self) {
        self.snapshot.keys_done.fetch_add(mem::take(&mut self.keys), Relaxed);
        self.effort = 0;
    }

    #[inline]
    pub fn is_step_over(&self) -> bool {
        self.effort >= STEP_LEN
    }

    #[inline]
    pub fn write(&mut self, entry: &Entry) {
        self.keys += 1;
        if entry.is_expired(self.snapshot.now_ms) || self.snapshot.is_abandoned() {
            return;
        }
        let (key, deadline) = (entry.key(), entry.deadline());
        let (value, size) = (entry.view(), large::size_of_value(entry));
        self.effort += key.len() + size;
        match value {
            View::String(Str::Shared(bytes)) if size > STEP_LEN => {
                let (key, bytes) = (key.to_vec(), Held::new(self.db, key).around(bytes.clone()));
                let usage = self.snapshot.usage_of(entry);
                self.snapshot.send(Piece::String { db: self.db, key, deadline, usage, bytes });
            }
            _ if size > STEP_LEN && large::can_be_written_in_steps(value) => {
                let value = LargeValue::new(&self.snapshot, self.db, entry);
                lock(&self.snapshot.backlogs[self.shard]).values.push_back(value);
            }
            _ => {
                if self.bytes.is_empty() {
                    self.encoder.select(&mut self.bytes, self.db);
                }
                self.snapshot.write_usage(entry, &mut self.encoder, &mut self.bytes);
                self.encoder.key(&mut self.bytes, key, deadline, value);
                if self.bytes.len() >= PIECE_LEN {
                    self.send(Vec::with_capacity(PIECE_CAPACITY));
                }
            }
        }
    }

    fn send(&mut self, next: Vec<u8>) {
        let bytes = mem::replace(&mut self.bytes, next);
        self.snapshot.send(Piece::Keys(bytes, self.encoder.version()));
    }

    pub fn finish(mut self) {
        self.begin_step();
        self.send(Vec::new());
        lock(&self.snapshot.backlogs[self.shard]).tables -= 1;
        self.snapshot.finish_one();
    }
}

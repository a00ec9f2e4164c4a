//! The keyspace as it was at one ticket, turned into pieces of an RDB file while commands go on.
//!
//! Each table is walked by its own shard, and writes an entry early if it is about to change. A
//! table keeps the number that it had at the cut, whether it is swapped or flushed. Values too
//! large for one step wait in their shard's queue, and are written one at a time.

mod capture;
mod large;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
pub(super) use capture::Capture;
use crossbeam::channel::{self, Receiver, Sender};
use large::LargeValue;

use super::evict::Meter;
use super::{Entry, Keyspace, Shard, Table, reclaim};
use crate::memory::{self, Purpose, Transient};
use crate::rdb::{Encoder, Usage, Version};
use crate::sync::lock;

/// How many bytes are gathered into a piece.
const PIECE_LEN: usize = 128 << 10;
const PIECE_CAPACITY: usize = PIECE_LEN + PIECE_LEN / 8;
/// How many bytes a step encodes, roughly, and the most that a value may take to be done in one.
const STEP_LEN: usize = 64 << 10;
/// Each shard's share of the queue. The walk stops when that is full.
const PIECES_PER_SHARD: usize = 4;
/// The room kept for entries about to change. Commands wait for the disk when that is full too.
const SPARE_PIECES: usize = 32;

/// What a snapshot sends to its writer.
pub enum Piece {
    /// Whole keys, after the number of their database.
    Keys(Vec<u8>, Version),
    /// A long string, which is shared and not copied.
    String {
        db: usize,
        key: Vec<u8>,
        deadline: Option<i64>,
        usage: Option<Usage>,
        bytes: Bytes,
    },
    /// Part of one key. Nothing may come between its parts in the file.
    Part {
        value: u64,
        bytes: Vec<u8>,
        version: Version,
        is_last: bool,
    },
    /// The shard has stopped taking steps.
    Pause(usize),
    End,
}

pub struct Snapshot {
    /// Keys that expire before this time are left out.
    now_ms: i64,
    encoder: Encoder,
    /// For keys' usage, if that is saved, with the time of the cut.
    meter: Option<(Meter, i64)>,
    /// What the queued pieces take, and those being filled.
    buffers: Transient,
    pieces: Sender<Piece>,
    backlogs: Box<[Mutex<Backlog>]>,
    /// How many tables and large values are not yet wholly sent.
    unfinished: AtomicUsize,
    last_value: AtomicU64,
    is_abandoned: AtomicBool,
    pub keys: usize,
    keys_done: AtomicUsize,
}

/// What one shard has left to do.
#[derive(Default)]
struct Backlog {
    tables: usize,
    values: VecDeque<LargeValue>,
}

impl Keyspace {
    /// Makes the cut. Every shard is at hand, and unless they are empty, none has work left from
    /// an earlier snapshot.
    pub fn begin_snapshot(&mut self, encoder: Encoder) -> (Arc<Snapshot>, Receiver<Piece>) {
        let shards = self.shards.len();
        // A shard may add a piece and a pause to a full share.
        let (pieces, receiver) = channel::bounded(shards * (PIECES_PER_SHARD + 2) + SPARE_PIECES);
        let backlog = |shard: &Shard| Backlog {
            tables: shard.tables().filter(|table| !table.dict().is_empty()).count(),
            values: VecDeque::new(),
        };
        let backlogs: Vec<_> = self.shards().map(backlog).collect();
        let snapshot = Arc::new(Snapshot {
            now_ms: if self.keeps_expired() { i64::MIN } else { self.now_ms() },
            encoder,
            meter: self.policy().saved_meter().map(|meter| (meter, self.now_ms())),
            buffers: Transient::new(Purpose::Snapshot),
            pieces,
            unfinished: (1 + backlogs.iter().map(|it| it.tables).sum::<usize>()).into(),
            backlogs: backlogs.into_iter().map(Mutex::new).collect(),
            last_value: 0.into(),
            is_abandoned: false.into(),
            keys: self.total_keys(),
            keys_done: 0.into(),
        });
        snapshot.send_sizes(self);
        for shard in self.shards_mut() {
            let tables = shard.dbs.iter_mut().map(|db| &mut db.table).enumerate();
            for (db, table) in tables.filter(|(_, table)| !table.dict().is_empty()) {
                table.begin_capture(Capture::new(Arc::clone(&snapshot), shard.id, db));
            }
        }
        snapshot.finish_one();
        (snapshot, receiver)
    }
}

impl Snapshot {
    /// Lets Redis size its tables before it loads them.
    fn send_sizes(&self, keys: &Keyspace) {
        let (mut encoder, mut bytes) = (self.encoder.clone(), Vec::new());
        for db in 0..keys.databases() {
            let tables = || keys.shards().map(|shard| &shard.dbs[db].table);
            let count = tables().map(|table| table.dict().len()).sum();
            if count > 0 {
                encoder.select(&mut bytes, db);
                encoder.size_hint(&mut bytes, count, tables().map(Table::volatile).sum());
            }
        }
        self.send(Piece::Keys(bytes, encoder.version()));
    }

    /// Waits if the queue is full.
    fn send(&self, piece: Piece) {
        // Only a late pause can find the writer gone.
        _ = self.pieces.send(piece);
        let pieces = self.pieces.len() + self.backlogs.len();
        self.buffers.set(pieces * memory::footprint(PIECE_CAPACITY));
    }

    #[inline]
    fn usage_of(&self, entry: &Entry) -> Option<Usage> {
        self.meter.map(|(meter, now_ms)| meter.saved(entry.stamp(), now_ms))
    }

    /// Describes the entry, which must be written next.
    #[inline]
    fn write_usage(&self, entry: &Entry, encoder: &mut Encoder, bytes: &mut Vec<u8>) {
        self.usage_of(entry).into_iter().for_each(|usage| encoder.usage(bytes, usage));
    }

    fn finish_one(&self) {
        if self.unfinished.fetch_sub(1, AcqRel) == 1 {
            self.send(Piece::End);
        }
    }

    pub fn pause(&self, shard: usize) {
        self.send(Piece::Pause(shard));
    }

    /// Whether the writer is keeping up.
    pub fn has_room(&self) -> bool {
        self.pieces.len() < self.backlogs.len() * PIECES_PER_SHARD
    }

    /// Stops encoding. The steps must still be taken, to bring every entry into the new epoch.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, SeqCst);
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(SeqCst)
    }

    pub fn keys_done(&self) -> usize {
        self.keys_done.load(Relaxed)
    }

    /// A shard with none can be given more by another's step.
    pub fn has_work_for(&self, shard: usize) -> bool {
        let backlog = lock(&self.backlogs[shard]);
        backlog.tables > 0 || !backlog.values.is_empty()
    }

    /// Whether the rest of a large value is among the shard's work.
    pub fn is_writing(&self, shard: usize, value: u64) -> bool {
        lock(&self.backlogs[shard]).values.iter().any(|large| large.id == value)
    }

    /// Does some tens of microseconds of the shard's work. Returns false if it had none.
    pub fn step(&self, shard: &mut Shard) -> bool {
        let (value, has_tables) = {
            let mut backlog = lock(&self.backlogs[shard.id]);
            (backlog.values.pop_front(), backlog.tables > 0)
        };
        let has_work = value.is_some() || has_tables;
        if !value.is_some_and(|value| value.step(self, shard)) && has_tables {
            self.walk(shard);
        }
        has_work
    }

    /// Flushed tables go first, since their memory is waiting to be freed.
    fn walk(&self, shard: &mut Shard) {
        let Some(table) = shard.flushed.last_mut() else {
            let mut tables = shard.dbs.iter_mut().map(|db| &mut db.table);
            return tables
                .find(|table| table.is_captured())
                .expect("it was counted")
                .capture_step();
        };
        if self.is_abandoned() {
            table.abandon_capture()
        } else {
            table.capture_step()
        }
        reclaim::defer(shard.flushed.pop_if(|table| !table.is_captured()).map(Table::into_garbage));
    }
}

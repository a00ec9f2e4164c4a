//! One shard's slice of every database.

use std::mem;
use std::sync::Arc;

use super::effects::ValkeyGuard;
use super::evict::Stamp;
use super::expiry::LocalDeadlines;
use super::reclaim;
use super::table::Table;
use super::tracking::Readers;
use super::waiters::Waiters;
use super::watch::{Watched, Watchers};
use crate::pubsub::Hub;
use crate::value::{Key, Value};

pub struct Shard {
    pub id: usize,
    pub stats: Stats,
    pub(super) dbs: Vec<Db>,
    pub(super) readers: Readers,
    /// None while nobody listens.
    pub(super) hub: Option<Arc<Hub>>,
    /// Tables that are gone, but that a snapshot has yet to finish with.
    pub(super) flushed: Vec<Table>,
    pub(super) watchers: Watchers,
    /// How many times running `tidy` has found a table sparse.
    pub(super) sparse_for: u8,
}

#[derive(Default)]
pub(super) struct Db {
    pub table: Table,
    pub waiters: Waiters,
    pub watched: Watched,
    pub local: LocalDeadlines,
    pub valkey_guard: ValkeyGuard,
}

#[derive(Clone, Default)]
pub struct Stats {
    pub hits: u64,
    pub misses: u64,
    /// Keys and hash fields that expired, and how many of those the active cycle found.
    pub expired_keys: u64,
    pub expired_keys_active: u64,
    pub expired_fields: u64,
    pub expired_fields_active: u64,
    pub evicted_keys: u64,
    /// Changes made, counted as Redis counts them towards a save point.
    pub changes: u64,
    /// Work done on the shard's own core, on another, and while lent along with other shards.
    pub home: Work,
    pub away: Work,
    pub lent: Work,
}

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub operations: u64,
    pub nanoseconds: u64,
}

impl Shard {
    pub fn new(id: usize, databases: usize) -> Self {
        let dbs = (0..databases).map(|_| Db::default()).collect();
        Self {
            id,
            stats: Stats::default(),
            readers: Readers::default(),
            hub: None,
            dbs,
            flushed: Vec::new(),
            watchers: Watchers::default(),
            sparse_for: 0,
        }
    }

    /// The old table's memory is freed in slices.
    pub(super) fn replace_table(&mut self, db: usize, table: Table, now_ms: i64) {
        let old = mem::replace(&mut self.dbs[db].table, table);
        self.dbs[db].watched.touch_all_in(&old, now_ms);
        if old.is_captured() {
            self.flushed.push(old);
        } else if !old.dict().is_empty() {
            reclaim::defer(Some(old.into_garbage()));
        }
    }

    /// Has the other shard's keys in place of its own.
    pub fn take_keys_of(&mut self, other: Self, now_ms: i64) {
        for (index, db) in other.dbs.into_iter().enumerate() {
            let Db { table, watched, .. } = &mut self.dbs[index];
            watched.touch_all_in(table, i64::MIN);
            watched.touch_all_in(&db.table, i64::MIN);
            self.replace_table(index, db.table, now_ms);
        }
    }

    /// Stores a key from a file, which is not a change. Returns whether it replaced another.
    #[inline]
    pub fn load(
        &mut self,
        db: usize,
        key: Key,
        value: Value,
        deadline: Option<i64>,
        stamp: Stamp,
    ) -> bool {
        let table = &mut self.dbs[db].table;
        let old = table.dict().find(key);
        if let Some(place) = old {
            table.preserve(place);
            table.remove(place);
        }
        let place = table.insert(key, value, deadline);
        table.dict().at(place).set_stamp(stamp);
        old.is_some()
    }

    /// Makes room for a database that is being loaded to reach this many keys.
    pub fn expect(&mut self, db: usize, keys: usize) {
        self.dbs[db].table.expect(keys);
    }

    #[inline]
    pub fn table(&self, db: usize) -> &Table {
        &self.dbs[db].table
    }

    /// Each database's keys in this shard.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.dbs.iter().map(|db| &db.table)
    }

    /// How many keys have a client blocked on them.
    pub fn awaited_keys(&self) -> usize {
        self.dbs.iter().map(|db| db.waiters.keys().len()).sum()
    }
}

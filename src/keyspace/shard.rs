//! One shard's slice of every database.

use super::table::Table;
use super::waiters::Waiters;

pub struct Shard {
    pub id: usize,
    pub stats: Stats,
    pub(super) dbs: Vec<Db>,
}

#[derive(Default)]
pub(super) struct Db {
    pub table: Table,
    pub waiters: Waiters,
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
        Self { id, stats: Stats::default(), dbs: (0..databases).map(|_| Db::default()).collect() }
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

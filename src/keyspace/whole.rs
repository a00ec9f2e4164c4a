//! Operations on whole databases, for commands that hold every shard.

use std::mem;

use super::{Access, Entry, Keyspace, Shard, Table};
use crate::value::{Key, Keyed};

/// How many expired keys RANDOMKEY deletes before it looks for a live one in turn instead.
const RANDOM_TRIES: usize = 100;

impl Keyspace {
    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.shards().map(|shard| &shard.dbs[self.round.db].table)
    }

    /// The number of keys in the selected database, counting expired ones not yet deleted.
    pub fn key_count(&self) -> usize {
        self.tables().map(|table| table.dict().len()).sum()
    }

    pub(super) fn databases(&self) -> usize {
        self.shards().next().map_or(0, |shard| shard.dbs.len())
    }

    /// The number of keys over all databases.
    pub fn total_keys(&self) -> usize {
        self.shards().flat_map(Shard::tables).map(|table| table.dict().len()).sum()
    }

    /// How many changes have ever been made.
    pub fn changes(&self) -> u64 {
        self.shards().map(|shard| shard.stats.changes).sum()
    }

    /// The selected database's keys that have not expired.
    pub fn live_entries(&self) -> impl Iterator<Item = &Entry> {
        let entries = self.tables().flat_map(|table| table.dict().iter());
        entries.filter(|entry| !entry.is_expired(self.round.now_ms))
    }

    /// Visits about `count` entries, expired or not, from `cursor` on. Returns the next cursor,
    /// or 0 at the end. A cursor is a shard and a position in it.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(&'a Entry)) -> u64 {
        let (mut position, mut wanted) = (cursor as u32, count);
        for (shard, table) in self.tables().enumerate().skip((cursor >> 32) as usize) {
            let shard = (shard as u64) << 32;
            if wanted == 0 && !table.dict().is_empty() {
                return shard;
            }
            position = table.dict().scan(position, wanted, |entry| {
                wanted = wanted.saturating_sub(1);
                visit(entry);
            });
            if position != 0 {
                return shard | u64::from(position);
            }
        }
        0
    }

    /// The expired keys that it meets are logged one by one if it `is_alone`, outside any
    /// transaction or script.
    pub fn random_key(&mut self, is_alone: bool) -> Option<Vec<u8>> {
        for _ in 0..RANDOM_TRIES {
            let mut rank = fastrand::choice(0..self.key_count())?;
            let dict = self
                .tables()
                .map(Table::dict)
                .find(|dict| rank.checked_sub(dict.len()).map(|rest| rank = rest).is_none())?;
            let key = dict.at(dict.random()?).key().to_vec();
            if is_alone {
                self.begin_unit();
            }
            if self.open(Key::new(&key), Access::Quiet).exists() {
                return Some(key);
            }
        }
        // As in Redis, a server that has only expired keys, and must keep them, names one.
        let any = || self.tables().find_map(|table| table.dict().iter().next());
        let kept = || any().filter(|_| self.keeps_expired());
        self.live_entries().next().or_else(kept).map(|entry| entry.key().to_vec())
    }

    /// Empties a database at once; its memory is freed in slices.
    pub fn flush(&mut self, db: usize) {
        self.note_change();
        for shard in self.shards.iter_mut().flatten() {
            shard.dbs[db].waiters.keys().for_each(|key| self.round.mark_ready(db, key));
            shard.stats.changes += shard.table(db).dict().len() as u64;
            shard.replace_table(db, Table::default(), self.round.now_ms);
            shard.dbs[db].local.clear();
        }
    }

    /// Makes it known that all of the keys have been replaced with another server's.
    pub fn note_replacement(&mut self) {
        for shard in self.shards.iter_mut().flatten() {
            for (index, db) in shard.dbs.iter_mut().enumerate() {
                db.local.clear();
                db.waiters.keys().for_each(|key| self.round.mark_ready(index, key));
                shard.stats.changes += db.table.dict().len() as u64;
            }
            shard.stats.changes += u64::from(shard.id == 0);
        }
    }

    /// Swaps two databases' keys. Blocked clients stay with their database's number.
    pub fn swap(&mut self, first: usize, second: usize) {
        self.note_change();
        for shard in self.shards.iter_mut().flatten() {
            shard.stats.changes += u64::from(shard.id == 0);
            let Ok([one, other]) = shard.dbs.get_disjoint_mut([first, second]) else { continue };
            mem::swap(&mut one.table, &mut other.table);
            mem::swap(&mut one.local, &mut other.local);
            for watched in [&mut one.watched, &mut other.watched] {
                watched.touch_all_in(&one.table, self.round.now_ms);
                watched.touch_all_in(&other.table, self.round.now_ms);
            }
            for (index, db) in [(first, one), (second, other)] {
                db.waiters.keys().for_each(|key| self.round.mark_ready(index, key));
            }
        }
    }
}

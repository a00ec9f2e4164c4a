//! The active expiry cycle. Timers are in deadline order, so it visits only what is due.

use smallvec::SmallVec;

use super::{Access, Edit, Event, Keyspace, Shard};
use crate::value::hash::Hash;
use crate::value::{Key, Keyed};

/// The least work in one slice, in keys or fields: about a tenth of a millisecond.
const SLICE: usize = 256;

impl Keyspace {
    fn attached(&mut self, id: usize) -> &mut Shard {
        self.shards[id].as_mut().expect("the shard was attached")
    }

    /// Deletes one slice of a shard's expired keys and fields, the longest overdue database first.
    pub fn expire_slice(&mut self, shard: usize) {
        let now = self.now_ms();
        // Growing with the timers added since the last slice, it keeps up with any rate of writes.
        let tables = self.attached(shard).dbs.iter_mut().map(|db| &mut db.table);
        let added: usize = tables.map(|table| table.take_timers_added()).sum();
        let mut budget = SLICE + added.min(SLICE * 8);
        while budget > 0 {
            let dues = self.attached(shard).tables().enumerate();
            let first = dues.filter_map(|(db, table)| Some((table.next_due()?, db))).min();
            let Some((_, db)) = first.filter(|&(due, _)| due < now) else { return };
            self.select(db);
            while budget > 0
                && self.attached(shard).dbs[db].table.next_due().is_some_and(|due| due < now)
            {
                budget = budget.saturating_sub(self.expire_first(shard, budget).max(1));
            }
        }
    }

    /// Deals with the selected database's first timer, and returns how many fields that removed.
    fn expire_first(&mut self, shard: usize, limit: usize) -> usize {
        let (db, now) = (self.db(), self.now_ms());
        let Some(entry) = self.attached(shard).dbs[db].table.check_first_timer(now) else {
            return 0;
        };
        let key = SmallVec::<[u8; 64]>::from_slice(entry.key());
        let slot = self.open(Key::new(&key), Access::Quiet);
        slot.stats.expired_keys_active += u64::from(!slot.exists());
        let Ok(Some(mut hash)) = slot.edit::<Hash>() else { return 0 };
        let removed = hash.expire_fields(now, limit);
        hash.stats().expired_fields_active += removed as u64;
        removed
    }
}

impl Edit<'_, Hash> {
    /// Removes up to `limit` fields whose deadline is before `now_ms`, and returns how many.
    pub fn expire_fields(&mut self, now_ms: i64, limit: usize) -> usize {
        let removed = self.expire_due(now_ms, limit, |_| ());
        if removed > 0 {
            self.stats().expired_fields += removed as u64;
            self.changed(Event::Hash("hexpired"), 0);
        }
        removed
    }
}

//! The active expiry cycle. Timers are in deadline order, so it visits only what is due.

use smallvec::SmallVec;

use super::{Access, Edit, Entry, Event, Keyspace, Shard, Slot};
use crate::resp::Args;
use crate::value::hash::Hash;
use crate::value::{Key, Keyed};

/// The least work in one slice, in keys or fields: about a tenth of a millisecond.
const SLICE: usize = 256;

impl Keyspace {
    fn attached(&mut self, id: usize) -> &mut Shard {
        self.shards[id].as_mut().expect("the shard was attached")
    }

    /// Deletes one slice of a shard's expired keys and fields, the longest overdue database first.
    /// Returns whether more may be due.
    pub fn expire_slice(&mut self, shard: usize) -> bool {
        let now = self.now_ms();
        // Growing with the timers added since the last slice, it keeps up with any rate of writes.
        let tables = self.attached(shard).dbs.iter_mut().map(|db| &mut db.table);
        let added: usize = tables.map(|table| table.take_timers_added()).sum();
        let mut budget = SLICE + added.min(SLICE * 8);
        while budget > 0 {
            let dues = self.attached(shard).tables().enumerate();
            let first = dues.filter_map(|(db, table)| Some((table.next_due()?, db))).min();
            let Some((_, db)) = first.filter(|&(due, _)| due < now) else { return false };
            self.select(db);
            while budget > 0
                && self.attached(shard).dbs[db].table.next_due().is_some_and(|due| due < now)
            {
                budget = budget.saturating_sub(self.expire_first(shard, budget).max(1));
            }
        }
        true
    }

    /// Deals with the selected database's first timer, and returns how many fields that removed.
    fn expire_first(&mut self, shard: usize, limit: usize) -> usize {
        let (db, now) = (self.db(), self.now_ms());
        let Some(entry) = self.attached(shard).dbs[db].table.check_first_timer(now) else {
            return 0;
        };
        let key = SmallVec::<[u8; 64]>::from_slice(entry.key());
        self.begin_unit();
        let slot = self.open(Key::new(&key), Access::Quiet);
        slot.stats.expired_keys_active += u64::from(!slot.exists());
        let Ok(Some(mut hash)) = slot.edit::<Hash>() else { return 0 };
        let removed = hash.expire_fields(now, Fields::Soonest(limit));
        hash.stats().expired_fields_active += removed as u64;
        removed
    }
}

/// Which of a hash's fields to remove if they are due.
#[derive(Clone, Copy)]
pub enum Fields<'a> {
    Named(Args<'a>),
    /// At most this many, the longest overdue first.
    Soonest(usize),
}

impl Keyspace {
    /// Opens a key. If it is a hash, those of `fields` that are due go first, and with the last of
    /// its fields the key. Where what has expired is kept, a read leaves them for its caller to hide.
    #[inline]
    pub fn open_fields<'a>(&'a mut self, key: Key<'a>, access: Access, fields: Fields) -> Slot<'a> {
        let keeps = self.keeps_expired() && access != Access::Write;
        let now = if keeps { i64::MIN } else { self.expiry_ms() };
        let mut slot = self.open(key, access);
        if slot.entry().and_then(Entry::get::<Hash>).is_some_and(|hash| hash.has_due(now)) {
            slot.edit_briefly(|mut hash: Edit<Hash>| _ = hash.expire_fields(now, fields));
        }
        slot
    }
}

impl Edit<'_, Hash> {
    /// Removes those of `fields` whose deadline is before `now_ms`, and returns how many.
    pub fn expire_fields(&mut self, now_ms: i64, fields: Fields) -> usize {
        let mut gone = Vec::new();
        match fields {
            Fields::Soonest(limit) => {
                _ = self.expire_due(now_ms, limit, |name| gone.push(name.to_vec()))
            }
            Fields::Named(names) => {
                let due = |name: &&[u8]| {
                    self.get(name).is_some_and(|it| it.is_due(now_ms)) && self.remove(name)
                };
                gone.extend(names.iter().filter(due).map(<[u8]>::to_vec));
            }
        }
        let removed = gone.len();
        if removed > 0 {
            let mut command = vec![b"HDEL", self.slot.key.bytes];
            command.extend(gone.iter().map(Vec::as_slice));
            self.slot.log_expiry(&command);
            self.stats().expired_fields += removed as u64;
            self.concerning(gone.iter().map(Vec::as_slice));
            self.changed(Event::FIELDS_EXPIRED, 0);
        }
        removed
    }
}

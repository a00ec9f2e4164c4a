//! The active expiry cycle. Timers are in deadline order, so it visits only what is due.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Edit, Entry, Event, Keyspace, Shard, Slot, reclaim};
use crate::resp::Args;
use crate::value::hash::Hash;
use crate::value::{Key, Keyed};

/// The least work in one slice, in keys or fields: about a tenth of a millisecond.
const SLICE: usize = 256;

impl Keyspace {
    fn attached(&mut self, id: usize) -> &mut Shard {
        self.shards[id].as_mut().expect("the shard was attached")
    }

    /// Growing with the timers added since the last slice, it keeps up with any rate of writes.
    fn slice_budget(&mut self, shard: usize) -> usize {
        let tables = self.attached(shard).dbs.iter_mut().map(|db| &mut db.table);
        let added: usize = tables.map(|table| table.take_timers_added()).sum();
        SLICE + added.min(SLICE * 8)
    }

    /// Deletes one slice of a shard's expired keys and fields, the longest overdue database first.
    /// Returns whether more may be due.
    pub fn expire_slice(&mut self, shard: usize) -> bool {
        let (now, mut budget) = (self.now_ms(), self.slice_budget(shard));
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
        self.expire_key(&key, limit)
    }

    /// Deletes a key that is due, or up to `limit` of its fields, and returns how many fields.
    fn expire_key(&mut self, key: &[u8], limit: usize) -> usize {
        let now = self.now_ms();
        self.begin_unit();
        self.set_touch(false);
        // Only a write deletes where what has expired is kept.
        let slot = self.open(Key::new(key), Access::Write);
        slot.stats.expired_keys_active += u64::from(!slot.exists());
        let Ok(Some(mut hash)) = slot.edit::<Hash>() else { return 0 };
        let removed = hash.expire_fields(now, Fields::Soonest(limit));
        hash.stats().expired_fields_active += removed as u64;
        removed
    }

    /// As `expire_slice`, for the keys among `LocalDeadlines`.
    pub fn expire_local_slice(&mut self, shard: usize) -> bool {
        let (now, mut budget) = (self.now_ms(), self.slice_budget(shard));
        for db in 0..self.databases() {
            while let Some((due, key)) = self.attached(shard).dbs[db].local.take_due(now) {
                // The primary may have given the key another deadline since, and with it, its fate.
                let entry = self.attached(shard).table(db).dict().get(Key::new(&key));
                if entry.and_then(Entry::first_deadline) == Some(due) {
                    self.select(db);
                    budget -= self.expire_key(&key, budget);
                }
                budget = budget.saturating_sub(1);
                if budget == 0 {
                    return true;
                }
            }
        }
        false
    }
}

/// The keys whose deadlines a replica's own clients have set. No DEL will come for them.
#[derive(Default)]
pub(super) struct LocalDeadlines {
    by_key: BTreeMap<Arc<[u8]>, i64>,
    by_time: BTreeSet<(i64, Arc<[u8]>)>,
}

impl LocalDeadlines {
    fn set(&mut self, key: &[u8], due: Option<i64>) {
        if let Some((key, old)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(old, key));
        }
        if let Some(due) = due {
            let key = Arc::from(key);
            self.by_key.insert(Arc::clone(&key), due);
            self.by_time.insert((due, key));
        }
    }

    fn take_due(&mut self, now_ms: i64) -> Option<(i64, Arc<[u8]>)> {
        let (due, key) = self.by_time.first().filter(|&&(due, _)| due < now_ms)?.clone();
        self.set(&key, None);
        Some((due, key))
    }

    /// Its memory is freed in slices.
    pub(super) fn clear(&mut self) {
        let Self { by_key, by_time } = mem::take(self);
        if !by_key.is_empty() {
            let mut steps = by_key.into_iter().map(drop).chain(by_time.into_iter().map(drop));
            reclaim::defer(Some(Box::new(std::iter::from_fn(move || steps.nth(SLICE)))));
        }
    }
}

impl Slot<'_> {
    /// Follows a client's change to a key while what has expired is kept.
    #[cold]
    pub(super) fn follow_local_deadline(&mut self, event: Event) {
        // Whole keys come and go, with their deadlines, under generic events.
        let may_set = matches!(event, Event::Generic(_) | Event::Hash("hexpire" | "hexpired"));
        if may_set || self.db.local.by_key.contains_key(self.key.bytes) {
            let due = self.entry().and_then(Entry::first_deadline);
            self.db.local.set(self.key.bytes, due);
        }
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
            let key = self.slot.key.bytes;
            gone.iter().for_each(|name| self.slot.log_expiry(&[b"HDEL", key, name]));
            self.stats().expired_fields += removed as u64;
            self.concerning(gone.iter().map(Vec::as_slice));
            self.changed(Event::FIELDS_EXPIRED, 0);
        }
        removed
    }
}

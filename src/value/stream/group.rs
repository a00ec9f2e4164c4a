//! A consumer group. Its maps are persistent, so a copy shares them however large they are.

use imbl::{OrdMap, OrdSet};

use super::{Entries, Id, Name, in_slices};
use crate::value::Garbage;

#[derive(Clone, Default)]
pub struct Group {
    pub progress: Progress,
    pending: OrdMap<Id, Pending>,
    /// The same entries, longest idle first.
    queue: OrdMap<Place, Id>,
    consumers: OrdMap<Name, Consumer>,
    released: usize,
    /// Counts deliveries, to order those made in one millisecond.
    serial: u64,
}

/// How far a group has read.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub last_id: Id,
    /// How many entries were ever added up to there, if that is known.
    pub read: Option<u64>,
}

/// An entry that was delivered and not yet acknowledged.
#[derive(Clone)]
pub struct Pending {
    /// None once it is released for anyone to claim.
    pub owner: Option<Name>,
    pub delivered_ms: i64,
    pub deliveries: u64,
    serial: u64,
}

type Place = (i64, u64);

#[derive(Clone)]
pub struct Consumer {
    /// When it last tried to read or claim, and when it last got something.
    pub seen_ms: i64,
    pub active_ms: Option<i64>,
    pending: OrdSet<Id>,
}

impl Pending {
    fn place(&self) -> Place {
        (if self.owner.is_some() { self.delivered_ms } else { i64::MIN }, self.serial)
    }

    /// None for a released entry, which counts as idle for ever.
    pub fn idle_ms(&self, now_ms: i64) -> Option<i64> {
        self.owner.as_ref().map(|_| now_ms.saturating_sub(self.delivered_ms).max(0))
    }

    pub fn has_idled(&self, least_ms: i64, now_ms: i64) -> bool {
        self.idle_ms(now_ms).is_none_or(|idle| idle >= least_ms)
    }
}

impl Consumer {
    pub fn pending(&self) -> &OrdSet<Id> {
        &self.pending
    }
}

impl Progress {
    /// Moves on to the next entry, which has this ID.
    #[inline]
    pub fn advance(&mut self, id: Id, entries: &Entries) {
        let is_unbroken =
            || self.last_id >= entries.first_id() && !entries.has_gaps_from(self.last_id);
        self.read = match self.read {
            Some(read) if is_unbroken() => Some(read.wrapping_add(1)),
            _ => entries.added_through(id),
        };
        self.last_id = id;
    }

    /// How many entries are still to be delivered, where that can be told.
    pub fn lag(self, entries: &Entries) -> Option<i64> {
        let first = entries.first_id();
        if entries.is_empty() || (self.last_id < first && entries.max_deleted < first) {
            return Some(entries.len() as i64);
        }
        let counted = self.read.filter(|_| !entries.has_gaps_from(self.last_id));
        let read = counted.or_else(|| entries.added_through(self.last_id))?;
        Some(entries.added.wrapping_sub(read) as i64)
    }
}

impl Group {
    pub fn new(progress: Progress) -> Self {
        Self { progress, ..Self::default() }
    }

    pub fn pending(&self) -> &OrdMap<Id, Pending> {
        &self.pending
    }

    pub fn consumers(&self) -> &OrdMap<Name, Consumer> {
        &self.consumers
    }

    /// How many pending entries have no owner. They come first in `by_idleness`.
    pub fn released(&self) -> usize {
        self.released
    }

    pub fn by_idleness(&self) -> impl Iterator<Item = (Id, &Pending)> {
        self.queue.values().map(|id| (*id, &self.pending[id]))
    }

    /// Notes that a consumer was seen. Returns its shared name, and whether it is new.
    #[inline]
    pub fn visit(&mut self, name: &[u8], now_ms: i64) -> (Name, bool) {
        if let Some((name, consumer)) = self.consumers.get_key_value_mut(name) {
            consumer.seen_ms = now_ms;
            return (name.clone(), false);
        }
        let consumer = Consumer { seen_ms: now_ms, active_ms: None, pending: OrdSet::new() };
        let name = Name::from(name);
        self.consumers.insert(name.clone(), consumer);
        (name, true)
    }

    #[inline]
    fn consumer(&mut self, name: &[u8]) -> &mut Consumer {
        self.consumers.get_mut(name).expect("the consumer was visited")
    }

    pub fn mark_active(&mut self, name: &[u8], active_ms: Option<i64>) {
        self.consumer(name).active_ms = active_ms;
    }

    /// Forgets a consumer and what it had pending. Returns how much that was.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        for id in &consumer.pending {
            let pending = self.pending.remove(id).expect("a consumer's entries are the group's");
            self.queue.remove(&pending.place());
        }
        Some(consumer.pending.len())
    }

    /// Makes an entry pending for a consumer that has been visited, or for nobody.
    #[inline]
    pub fn assign(&mut self, id: Id, owner: Option<&Name>, delivered_ms: i64, deliveries: u64) {
        self.serial += 1;
        let pending =
            Pending { owner: owner.cloned(), delivered_ms, deliveries, serial: self.serial };
        self.queue.insert(pending.place(), id);
        if let Some(old) = self.pending.insert(id, pending) {
            self.unlink(id, &old);
        }
        match owner {
            Some(owner) => _ = self.consumer(owner).pending.insert(id),
            None => self.released += 1,
        }
    }

    /// Returns whether the entry was pending.
    #[inline]
    pub fn acknowledge(&mut self, id: Id) -> bool {
        self.pending.remove(&id).map(|old| self.unlink(id, &old)).is_some()
    }

    #[inline]
    fn unlink(&mut self, id: Id, old: &Pending) {
        self.queue.remove(&old.place());
        match &old.owner {
            Some(owner) => _ = self.consumer(owner).pending.remove(&id),
            None => self.released -= 1,
        }
    }

    /// An estimate, which takes the maps' nodes to be half full.
    pub(super) fn memory(&self) -> usize {
        let pending = size_of::<(Id, Pending)>() + size_of::<(Place, Id)>() + size_of::<Id>();
        let consumer = size_of::<(Name, Consumer)>();
        size_of::<Self>() + 2 * (self.pending.len() * pending + self.consumers.len() * consumer)
    }

    pub fn into_garbage(self) -> Garbage {
        in_slices(self.into_steps())
    }

    /// Frees the group an element at a time.
    pub(super) fn into_steps(self) -> impl Iterator<Item = ()> {
        let consumers = self.consumers.into_iter();
        let owned = consumers.flat_map(|(_, it)| it.pending.into_iter().map(drop).chain([()]));
        self.pending.into_iter().map(drop).chain(self.queue.into_iter().map(drop)).chain(owned)
    }
}

//! A hash in a `Dict`, with its deadlines in order beside it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::{iter, mem};

use super::Field;
use crate::memory;
use crate::value::record::Record;
use crate::value::{Dict, Garbage, Key, Keyed};

/// What an entry in the schedule costs, with the tree's nodes a little over half full.
const SCHEDULE_ENTRY_BYTES: usize = 40;
const SCHEDULE_ENTRIES_FREED_PER_STEP: usize = 2048;

#[derive(Clone, Default)]
pub struct Large {
    fields: Dict<Record>,
    /// How many fields have each deadline and hash of their name: one, unless hashes collide.
    schedule: BTreeMap<(i64, u64), u32>,
}

impl Large {
    #[inline]
    pub fn fields(&self) -> &Dict<Record> {
        &self.fields
    }

    /// Stores a field, with the deadline that `deadline` makes of its old one. True if it is new.
    #[inline]
    pub fn set(
        &mut self,
        name: &[u8],
        value: &[u8],
        deadline: impl FnOnce(Option<i64>) -> Option<i64>,
    ) -> bool {
        let key = Key::new(name);
        let place = self.fields.find(key);
        let old = place.and_then(|place| self.fields.at(place).deadline());
        let new = deadline(old);
        match place.map(|place| self.fields.at_mut(place)) {
            Some(record) if old == new && record.value().len() == value.len() => {
                record.value_mut().copy_from_slice(value);
            }
            Some(record) => *record = Record::with_deadline(name, value, new),
            None => _ = self.fields.insert_new(key.hash, Record::with_deadline(name, value, new)),
        }
        self.reschedule(key.hash, old, new);
        place.is_none()
    }

    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<i64>) {
        let key = Key::new(name);
        if let Some(place) = self.fields.find(key) {
            let record = self.fields.at_mut(place);
            let old = mem::replace(record, Record::with_deadline(name, record.value(), deadline));
            self.reschedule(key.hash, old.deadline(), deadline);
        }
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        let key = Key::new(name);
        let removed = self.fields.remove(key);
        removed.map(|record| self.reschedule(key.hash, record.deadline(), None)).is_some()
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.schedule.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    /// Removes the field with the soonest deadline, if that is before `now`.
    pub fn pop_due(&mut self, now: i64) -> Option<Record> {
        let &(deadline, hash) = self.schedule.keys().next().filter(|(due, _)| *due < now)?;
        let place = self.fields.find_by(hash, |record| {
            record.deadline() == Some(deadline) && Key::new(record.key()).hash == hash
        });
        self.reschedule(hash, Some(deadline), None);
        Some(self.fields.remove_at(place.expect("a scheduled field exists")))
    }

    #[inline]
    fn reschedule(&mut self, hash: u64, old: Option<i64>, new: Option<i64>) {
        if old == new {
            return;
        }
        if let Some(Entry::Occupied(mut count)) = old.map(|old| self.schedule.entry((old, hash))) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        if let Some(new) = new {
            *self.schedule.entry((new, hash)).or_default() += 1;
        }
    }

    pub fn memory(&self, samples: usize) -> usize {
        memory::footprint(size_of::<Self>())
            + self.fields.memory_with_records(samples)
            + self.schedule.len() * SCHEDULE_ENTRY_BYTES
    }

    pub fn into_garbage(self) -> Option<Garbage> {
        let fields = self.fields.free_in_steps()?;
        let mut schedule = self.schedule.into_iter();
        let schedule = iter::from_fn(move || schedule.nth(SCHEDULE_ENTRIES_FREED_PER_STEP));
        Some(Box::new(fields.chain(schedule.map(drop))))
    }
}

impl<'a> From<&'a Record> for Field<'a> {
    #[inline]
    fn from(record: &'a Record) -> Self {
        Self { name: record.key(), value: record.value(), deadline: record.deadline() }
    }
}

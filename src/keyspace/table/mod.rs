//! One shard's keys in one database. This is the safe face of the entries, which the dict and the
//! timers both point at: every entry here came from this table's slab, and is among the timers
//! exactly when it is timed.
#![allow(unsafe_code)]

#[macro_use]
mod shape;

mod capture;
mod classes;
mod compact;
mod entry;
mod sample;
mod sizes;
mod slab;
#[cfg(test)]
mod tests;
mod timers;

use std::mem;

use bytes::Bytes;
pub use entry::Entry;
use shape::MAX_INLINE;
pub use shape::Stored;
pub use sizes::Bin;
use sizes::Sizes;
use slab::Slab;
use timers::Timers;

use super::snapshot::Capture;
use crate::value::dict::{Place, Sweep};
use crate::value::{Blob, Dict, Garbage, Key, Keyed, Str, Type, Value};

#[derive(Default)]
pub struct Table {
    dict: Dict<Entry>,
    timers: Timers,
    slab: Slab,
    /// How many keys have a deadline, and the sum of those deadlines.
    volatile: usize,
    deadline_sum: i128,
    timers_added: usize,
    /// How many hashes have a field with a deadline, apart from one being edited.
    volatile_hashes: usize,
    /// The epoch of the entries that no snapshot is waiting for.
    epoch: bool,
    capture: Option<Box<Capture>>,
    /// A collection that is being edited is counted at the size that it had before.
    pub(super) sizes: Box<Sizes>,
    sampling: Sweep,
    ageing: Sweep,
}

// SAFETY: the pointers lead only to memory that the table owns, and every payload is `Send`.
unsafe impl Send for Table {}

/// Long strings live outside their entries.
#[inline(always)]
fn storable(value: Value) -> Value {
    match value {
        Value::Text(text) | Value::EditedText(text) if text.len() > MAX_INLINE => {
            Value::Blob(Bytes::from(text.into_owned()).into())
        }
        value => value,
    }
}

#[inline(always)]
fn needs_timer(value: &Value, deadline: Option<i64>) -> bool {
    deadline.is_some() || matches!(value, Value::Hash(hash) if hash.next_deadline().is_some())
}

impl Table {
    #[inline]
    pub fn dict(&self) -> &Dict<Entry> {
        &self.dict
    }

    /// See `Dict::expect`.
    pub fn expect(&mut self, keys: usize) {
        self.dict.expect(keys);
    }

    /// How many keys have a deadline.
    pub fn volatile(&self) -> usize {
        self.volatile
    }

    /// How many hashes have a field with a deadline.
    pub fn volatile_hashes(&self) -> usize {
        self.volatile_hashes
    }

    #[inline]
    fn has_volatile_fields(&self, place: Place) -> bool {
        self.dict.at(place).first_field_deadline().is_some()
    }

    pub fn deadline_sum(&self) -> i128 {
        self.deadline_sum
    }

    /// How many values are of this type and size.
    pub fn count_in(&self, bin: Bin) -> usize {
        self.sizes.count(bin)
    }

    /// The bytes that the table takes to find keys by name, and by deadline.
    pub fn overhead(&self) -> (usize, usize) {
        (self.dict.estimated_memory(), self.timers.memory())
    }

    /// The bytes that an entry takes with its share of the table.
    pub fn memory_of(entry: &Entry, samples: usize) -> usize {
        /// A pointer and a control byte, in tables that are three fifths full on average.
        const SLOT_SHARE: usize = 16;
        entry.memory(samples) + SLOT_SHARE + entry.timer_index().map_or(0, |_| Timers::ITEM_SIZE)
    }

    /// Change a hash's field deadlines only between `unschedule` and `reschedule`.
    #[inline(always)]
    pub fn get_mut<T: Stored>(&mut self, place: Place) -> Option<&mut T> {
        self.dict.at_mut(place).get_mut()
    }

    /// Adds a key that is not present.
    #[inline]
    pub fn insert(&mut self, key: Key, value: Value, deadline: Option<i64>) -> Place {
        let timed = needs_timer(&value, deadline);
        let entry = Entry::new(&mut self.slab, key.bytes, storable(value), timed, self.epoch);
        self.sizes.add(entry.bin());
        let place = self.dict.insert_new(key.hash, entry);
        if timed {
            self.retime(place, None, None, deadline);
            self.volatile_hashes += usize::from(self.has_volatile_fields(place));
        }
        place
    }

    /// Rebuilds an entry, which may move it or add or drop its timer, and gives it `deadline`.
    #[inline(always)]
    fn rebuild(
        &mut self,
        place: Place,
        deadline: Option<i64>,
        change: impl FnOnce(&mut Entry, &mut Slab),
    ) {
        let entry = self.dict.at_mut(place);
        let (old_index, old_deadline) = (entry.timer_index(), entry.deadline());
        change(entry, &mut self.slab);
        if old_index.is_some() || entry.timer_index().is_some() {
            self.retime(place, old_index, old_deadline, deadline);
        }
    }

    fn retime(&mut self, place: Place, index: Option<usize>, old: Option<i64>, new: Option<i64>) {
        self.recount(old, new);
        let entry = self.dict.at_mut(place);
        if entry.timer_index().is_none() {
            return self.timers.remove(index.expect("it had a timer or has one"));
        }
        entry.set_deadline(new);
        let due = entry.first_deadline().unwrap_or(i64::MAX);
        self.timers_added += usize::from(index.is_none());
        // SAFETY: the entry is timed, and only `rebuild` and `unlink` move or free entries.
        unsafe {
            match index {
                Some(index) => self.timers.follow(index, entry, due),
                None => self.timers.add(entry, due),
            }
        }
    }

    fn recount(&mut self, old: Option<i64>, new: Option<i64>) {
        self.volatile = self.volatile + usize::from(new.is_some()) - usize::from(old.is_some());
        self.deadline_sum += i128::from(new.unwrap_or(0)) - i128::from(old.unwrap_or(0));
    }

    #[inline(always)]
    pub fn replace(&mut self, place: Place, value: Value, deadline: Option<i64>) {
        let entry = self.dict.at_mut(place);
        let old_bin = entry.bin();
        if entry.deadline() == deadline && entry.overwrite(&value) {
            return self.sizes.shift(old_bin, entry.bin());
        }
        self.reshape(place, value, deadline);
    }

    fn reshape(&mut self, place: Place, value: Value, deadline: Option<i64>) {
        let (timed, value) = (needs_timer(&value, deadline), storable(value));
        self.unschedule(place);
        let view = value.view();
        self.sizes.shift(self.dict.at(place).bin(), Bin::new(view.value_type(), view.size()));
        // SAFETY: the entry came from this slab.
        self.rebuild(place, deadline, |entry, slab| unsafe { entry.replace(slab, value, timed) });
        self.volatile_hashes += usize::from(timed && self.has_volatile_fields(place));
    }

    pub fn set_deadline(&mut self, place: Place, deadline: Option<i64>) {
        self.rebuild(place, deadline, |entry, slab| {
            let timed = deadline.or(entry.first_field_deadline()).is_some();
            // SAFETY: the entry came from this slab.
            unsafe { entry.set_timed(slab, timed) }
        });
    }

    /// Stops counting an entry's field deadlines, which are about to change.
    #[inline]
    pub fn unschedule(&mut self, place: Place) {
        self.volatile_hashes -=
            usize::from(self.volatile_hashes > 0 && self.has_volatile_fields(place));
    }

    /// Brings an entry's timer into line with its fields' deadlines.
    #[inline]
    pub fn reschedule(&mut self, place: Place) {
        let entry = self.dict.at(place);
        if entry.timer_index().is_some() || entry.first_field_deadline().is_some() {
            self.set_deadline(place, entry.deadline());
            self.volatile_hashes += usize::from(self.has_volatile_fields(place));
        }
    }

    /// Pads a string with zeros to at least `min_len`, and lets `edit` change it.
    pub fn edit_string<R>(
        &mut self,
        place: Place,
        min_len: usize,
        edit: impl FnOnce(&mut [u8]) -> R,
    ) -> R {
        let entry = self.dict.at(place);
        let (string, deadline) = (entry.string().expect("a string"), entry.deadline());
        let len = string.len().max(min_len);
        let (old_bin, new_bin) = (entry.bin(), Bin::new(Type::String, len));
        match string {
            Str::Shared(_) => {
                self.sizes.shift(old_bin, new_bin);
                return self.get_mut::<Blob>(place).expect("shared").edit(len, edit);
            }
            Str::Text(_) if len <= MAX_INLINE => {
                self.sizes.shift(old_bin, new_bin);
                let mut result = None;
                self.rebuild(place, deadline, |entry, slab| {
                    // SAFETY: the entry came from this slab.
                    result = Some(edit(unsafe { entry.grow_text(slab, len) }));
                });
                return result.expect("the edit ran");
            }
            _ => {}
        }
        let mut bytes = vec![0; len];
        bytes[..string.bytes().len()].copy_from_slice(&string.bytes());
        let result = edit(&mut bytes);
        self.replace(place, Value::EditedText(bytes.into()), deadline);
        result
    }

    #[inline]
    fn unlink(&mut self, place: Place) -> Entry {
        let entry = self.dict.remove_at(place);
        self.sizes.remove(entry.bin());
        if let Some(index) = entry.timer_index() {
            self.timers.remove(index);
            self.recount(entry.deadline(), None);
            self.volatile_hashes -= usize::from(entry.first_field_deadline().is_some());
        }
        entry
    }

    #[inline]
    pub fn remove(&mut self, place: Place) {
        // SAFETY: the entry came from this slab, and nothing points at it any more.
        unsafe { self.unlink(place).free(&mut self.slab) }
    }

    pub fn take(&mut self, place: Place) -> Value<'static> {
        // SAFETY: the entry came from this slab, and nothing points at it any more.
        unsafe { self.unlink(place).into_value(&mut self.slab) }
    }

    /// A time no later than the first deadline of any key or field.
    pub fn next_due(&self) -> Option<i64> {
        self.timers.first().map(|(_, due)| due)
    }

    /// Looks at the first timer. Gives its entry if a deadline there has passed; otherwise moves
    /// the timer to its true time.
    pub fn check_first_timer(&mut self, now_ms: i64) -> Option<&Entry> {
        let (entry, _) = self.timers.first()?;
        let due = entry.first_deadline().unwrap_or(i64::MAX);
        if due >= now_ms {
            self.timers.postpone_first(due);
            return None;
        }
        self.dict.get(Key::new(entry.key()))
    }

    /// How many timers were added since the last call.
    pub fn take_timers_added(&mut self) -> usize {
        mem::take(&mut self.timers_added)
    }

    pub fn into_garbage(mut self) -> Garbage {
        let mut remains = Remains {
            chunks: mem::take(&mut self.dict).into_chunks(),
            slab: mem::take(&mut self.slab),
        };
        Box::new(std::iter::from_fn(move || remains.free_chunk()))
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        let chunks = mem::take(&mut self.dict).into_chunks();
        drop(Remains { chunks, slab: mem::take(&mut self.slab) });
    }
}

/// A table's entries, with the slab that they came from, on their way out.
struct Remains<I: Iterator<Item: Iterator<Item = Entry>>> {
    chunks: I,
    slab: Slab,
}

impl<I: Iterator<Item: Iterator<Item = Entry>>> Remains<I> {
    fn free_chunk(&mut self) -> Option<()> {
        // SAFETY: the entries came from this slab, and their timers are never read again.
        self.chunks.next()?.for_each(|entry| unsafe { entry.free(&mut self.slab) });
        Some(())
    }
}

impl<I: Iterator<Item: Iterator<Item = Entry>>> Drop for Remains<I> {
    fn drop(&mut self) {
        while self.free_chunk().is_some() {}
    }
}

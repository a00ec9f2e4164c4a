//! The one path to a key. `Keyspace::open` is where every access expires it, counts it and marks
//! it used; `Slot::changed` is where every change is made known.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::evict::Measure;
use super::shard::{Db, Stats};
use super::table::{Bin, Entry, Stored, Table};
use super::{Event, Keyspace, Removal, Round};
use crate::rdb::Usage;
use crate::resp::Error;
use crate::value::dict::Place;
use crate::value::{Key, Str, Type, Value};

/// How a lookup counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A hit or a miss, and a use of the key.
    Read,
    /// A hit or a miss, but not a use: TYPE, TTL, EXISTS.
    Inspect,
    /// The same, but a miss is not published: OBJECT.
    Describe,
    /// A use, but neither hit nor miss.
    Write,
    /// None of them.
    Quiet,
}

/// A key, present or not, that is open for reading and changing.
pub struct Slot<'a> {
    pub(super) key: Key<'a>,
    place: Option<Place>,
    pub(super) db: &'a mut Db,
    pub stats: &'a mut Stats,
    pub(super) round: &'a mut Round,
}

impl Round {
    #[inline(always)]
    fn note_use(&self, entry: &Entry) {
        if let Some(stamp) = self.policy.meter.used(|| entry.stamp(), self.now_ms) {
            entry.set_stamp(stamp);
        }
    }
}

impl Keyspace {
    #[inline(always)]
    pub fn open<'a>(&'a mut self, key: Key<'a>, access: Access) -> Slot<'a> {
        let index = Key::shard_of(key.hash, self.shards.len());
        let shard = self.shards[index].as_mut().expect("the command declared this key");
        let (db, round) = (&mut shard.dbs[self.round.db], &mut self.round);
        let (place, entry) = db.table.dict().find_with_item(key).unzip();
        let expired = entry.is_some_and(|entry| entry.is_expired(round.expiry_ms()));
        if let Some(entry) = entry
            && matches!(access, Access::Read | Access::Write)
            && round.touch
        {
            round.note_use(entry);
        }
        let mut slot = Slot { key, place, db, stats: &mut shard.stats, round };
        if expired {
            slot = slot.expired(access);
        }
        if matches!(access, Access::Read | Access::Inspect | Access::Describe) {
            slot.stats.hits += u64::from(slot.exists());
            slot.stats.misses += u64::from(!slot.exists());
            if !slot.exists() && access != Access::Describe {
                slot = slot.missed();
            }
        }

        slot
    }
}

#[inline(always)]
fn typed<'a, T>(
    entry: Option<&'a Entry>,
    view: impl FnOnce(&'a Entry) -> Option<T>,
) -> Result<Option<T>, Error> {
    entry.map(|entry| view(entry).ok_or(Error::WRONG_TYPE)).transpose()
}

impl<'a> Slot<'a> {
    #[inline]
    pub fn exists(&self) -> bool {
        self.place.is_some()
    }

    #[inline(always)]
    pub fn entry(&self) -> Option<&Entry> {
        self.place.map(|place| self.db.table.dict().at(place))
    }

    #[inline(always)]
    pub fn into_entry(self) -> Option<&'a Entry> {
        self.place.map(|place| self.db.table.dict().at(place))
    }

    #[inline(always)]
    pub fn string(&self) -> Result<Option<Str<'_>>, Error> {
        typed(self.entry(), Entry::string)
    }

    #[inline(always)]
    pub fn into_string(self) -> Result<Option<Str<'a>>, Error> {
        typed(self.into_entry(), Entry::string)
    }

    #[inline(always)]
    pub fn get<T: Stored>(&self) -> Result<Option<&T>, Error> {
        typed(self.entry(), Entry::get)
    }

    #[inline(always)]
    pub fn into_ref<T: Stored>(self) -> Result<Option<&'a T>, Error> {
        typed(self.into_entry(), Entry::get)
    }

    #[inline]
    pub fn deadline(&self) -> Option<i64> {
        self.entry()?.deadline()
    }

    #[inline]
    pub fn touch(&mut self) {
        self.entry().inspect(|entry| self.round.note_use(entry));
    }

    /// Gives the key the history of use that it had on another server, or none.
    #[inline(always)]
    pub fn set_usage(&mut self, usage: Option<Usage>) {
        let stamp = self.round.policy.meter.restored(usage, self.round.now_ms);
        self.entry().inspect(|entry| entry.set_stamp(stamp));
    }

    // These two take the slot by value, so that a hit can keep it in registers.
    #[cold]
    fn expired(mut self, access: Access) -> Self {
        if self.round.keeps_expired && access != Access::Write {
            self.place = None;
        } else {
            self.expire();
        }
        self
    }

    #[inline(never)]
    fn missed(mut self) -> Self {
        self.notify(Event::Miss);
        self
    }

    /// The table, just before this key changes in it.
    #[inline(always)]
    fn table_mut(&mut self) -> &mut Table {
        if let Some(place) = self.place {
            self.db.table.preserve(place);
        }
        &mut self.db.table
    }

    fn present(&self) -> Place {
        self.place.expect("the command checked that the key exists")
    }

    /// Makes a change known. `count` is what Redis would add to its dirty counter; use 0 for a
    /// further event of a change already counted.
    #[inline]
    pub fn changed(&mut self, event: Event, count: usize) {
        self.stats.changes += count as u64;
        self.round.changed |= count > 0;
        self.stats.expired_keys += u64::from(event == Event::Expired);
        if self.round.policy.meter.measure == Measure::LastChange {
            self.set_usage(None);
        }
        if matches!(event, Event::StreamState(_)) {
            return self.notify(event);
        }
        if matches!(event, Event::Generic(_) | Event::Hash(_))
            && self.round.keeps_expired
            && !self.round.replaying
        {
            self.follow_local_deadline(event);
        }
        // A watch notices for itself that its key's deadline has passed.
        if event != Event::Expired {
            self.db.watched.touch(self.key.bytes);
        }
        self.notify(event);
        self.wake_waiters();
    }

    #[inline]
    fn wake_waiters(&mut self) {
        if self.db.waiters.has(self.key.bytes) {
            self.round.mark_ready(self.round.db, self.key.bytes);
        }
    }

    #[inline(always)]
    fn store(&mut self, value: Value, deadline: Option<i64>) {
        let key = self.key;
        if let Some(records) = value.view().records() {
            // A snapshot may be part way through a value that is being renamed.
            records.readdress(key.bytes);
        }
        if self.round.keeps_expired && self.place.is_none() {
            // The key may only be hidden.
            self.place = self.db.table.dict().find(key);
        }
        match self.place {
            Some(place) => self.table_mut().replace(place, value, deadline),
            None => {
                self.place = Some(self.table_mut().insert(key, value, deadline));
                self.set_usage(None);
            }
        }
    }

    /// Gives the key this value and deadline, whatever it held.
    #[inline(always)]
    pub fn set(&mut self, value: Value, deadline: Option<i64>, event: Event) {
        let old = self.type_if_heard();
        self.store_anew(value, deadline);
        self.notify_overwritten(old);
        self.changed(event, 1);
    }

    /// Like `set`, for a value worked out from the old one, which does not count as overwritten.
    #[inline(always)]
    pub fn update(&mut self, value: Value, deadline: Option<i64>, event: Event) {
        self.store_anew(value, deadline);
        self.changed(event, 1);
    }

    /// Like `set`, for a whole key that comes from elsewhere. The caller has notified `Event::New`,
    /// which such a key is even if it takes another's place.
    pub fn receive(&mut self, value: Value, deadline: Option<i64>, event: Event) {
        let old = self.type_if_heard();
        self.store(value, deadline);
        self.changed(event, 1);
        self.notify_overwritten(old);
    }

    #[inline(always)]
    fn store_anew(&mut self, value: Value, deadline: Option<i64>) {
        if !self.exists() {
            self.notify(Event::New);
        }
        self.store(value, deadline);
    }

    /// The key must exist.
    pub fn set_deadline(&mut self, deadline: Option<i64>) {
        let place = self.present();
        self.table_mut().set_deadline(place, deadline);
        self.changed(if deadline.is_some() { Event::EXPIRE } else { Event::PERSIST }, 1);
    }

    /// Like `set_deadline`, but deletes the key if the deadline has come, and logs the outcome.
    pub fn retime(&mut self, deadline: Option<i64>) {
        if deadline.is_some_and(|deadline| deadline <= self.round.expiry_ms()) {
            self.delete_for(Removal::Expiry);
            return;
        }
        self.set_deadline(deadline);
        match deadline {
            Some(deadline) => self.log("PEXPIREAT", 1, |request| request.bulk_int(deadline)),
            None => self.log("PERSIST", 0, |_| ()),
        }
    }

    /// Like `delete`, for a command that is to be logged as a DEL.
    pub fn delete_and_log(&mut self) -> bool {
        self.delete_for(Removal::Asked)
    }

    /// The same, as DEL or UNLINK.
    pub fn delete_for(&mut self, removal: Removal) -> bool {
        let existed = self.delete();
        if existed {
            self.log(self.round.unlinks.command(removal), 0, |_| ());
        }
        existed
    }

    /// Pads the string with zeros to at least `min_len`, and lets `edit` change it. The key must
    /// be a string, or absent.
    pub fn edit_string<R>(
        &mut self,
        min_len: usize,
        event: Event,
        edit: impl FnOnce(&mut [u8]) -> R,
    ) -> R {
        let result = self.edit_string_unannounced(min_len, edit);
        self.changed(event, 1);
        result
    }

    /// For an edit that may change nothing. Call `changed` if it did, or if the string grew.
    #[inline]
    pub fn edit_string_unannounced<R>(
        &mut self,
        min_len: usize,
        edit: impl FnOnce(&mut [u8]) -> R,
    ) -> R {
        if !self.exists() {
            self.store_anew(Value::EditedText([][..].into()), None);
        }
        let place = self.present();
        self.table_mut().edit_string(place, min_len, edit)
    }

    #[inline]
    fn discard(&mut self) -> bool {
        let Some(place) = self.place else { return false };
        self.table_mut().remove(place);
        self.place = None;
        true
    }

    #[inline(never)]
    fn discard_emptied(&mut self, was_known: bool) {
        if self.discard() && was_known {
            self.changed(Event::DEL, 0);
        }
    }

    /// Returns whether there was a key to delete.
    #[inline]
    pub fn delete(&mut self) -> bool {
        let existed = self.discard();
        if existed {
            self.changed(Event::DEL, 1);
        }
        existed
    }

    #[cold]
    fn expire(&mut self) {
        self.discard();
        self.log_loss(Removal::Expiry);
        self.changed(Event::Expired, 0);
    }

    /// Deletes the key, if there is one, for the sake of its memory.
    pub(super) fn evict(&mut self) {
        if self.discard() {
            self.stats.evicted_keys += 1;
            self.log_loss(Removal::Eviction);
            self.changed(Event::Evicted, 0);
        }
    }

    fn log_loss(&mut self, removal: Removal) {
        self.log_expiry(&[self.round.unlinks.command(removal).as_bytes(), self.key.bytes]);
    }

    /// Logs what time has done to the key, besides any effect of the running command.
    pub(super) fn log_expiry(&mut self, command: &[&[u8]]) {
        self.round.record(|request| request.bulks(command));
    }

    /// Removes the key, and returns its value and deadline for another key to have.
    pub fn take(&mut self, event: Event) -> Option<(Value<'static>, Option<i64>)> {
        let (place, deadline) = (self.place?, self.deadline());
        let value = self.table_mut().take(place);
        self.place = None;
        self.changed(event, 0);
        Some((value, deadline))
    }

    /// Gives the key a collection, or deletes it if the collection is empty.
    pub fn set_collection<T: Stored>(&mut self, collection: T, event: Event) {
        if collection.is_empty() {
            self.delete();
        } else {
            self.set(collection.into_value(), None, event);
        }
    }

    #[inline(always)]
    pub fn edit<T: Stored>(self) -> Result<Option<Edit<'a, T>>, Error> {
        let exists = self.get::<T>()?.is_some();
        Ok(exists.then(|| Edit::new(self, true)))
    }

    /// Edits the collection, if there is one of this type, and stays open afterwards.
    pub(super) fn edit_briefly<T: Stored>(&mut self, change: impl FnOnce(Edit<T>)) {
        let slot = Slot { db: self.db, stats: self.stats, round: self.round, ..*self };
        if let Ok(Some(collection)) = slot.edit() {
            change(collection);
        }
        self.place = self.db.table.dict().find(self.key);
    }

    /// Starts an empty collection if there is no key. One left empty was never there.
    #[inline(always)]
    pub fn edit_or_create<T: Stored>(mut self) -> Result<Edit<'a, T>, Error> {
        let is_known = self.get::<T>()?.is_some();
        if !is_known {
            self.create::<T>();
        }
        Ok(Edit::new(self, is_known))
    }

    #[inline(never)]
    fn create<T: Stored>(&mut self) {
        self.store(T::default().into_value(), None);
    }
}

/// A collection open for changes. Call `changed` after making any; if it is left empty, its key
/// is deleted.
pub struct Edit<'a, T: Stored> {
    pub(super) slot: Slot<'a>,
    /// Whether clients could know that the key exists.
    is_known: bool,
    /// Where the table counts it, until the edit ends.
    bin: Bin,
    collection: PhantomData<T>,
}

impl<'a, T: Stored> Edit<'a, T> {
    #[inline(always)]
    fn new(slot: Slot<'a>, is_known: bool) -> Self {
        if T::TYPE == Type::Hash {
            slot.db.table.unschedule(slot.present());
        }
        let len = slot.entry().and_then(Entry::get::<T>).map_or(0, T::len);
        Self { slot, is_known, bin: Bin::new(T::TYPE, len), collection: PhantomData }
    }

    /// See `Slot::changed`.
    #[inline]
    pub fn changed(&mut self, event: Event, count: usize) {
        if !std::mem::replace(&mut self.is_known, true) {
            self.slot.notify(Event::New);
        }
        self.slot.changed(event, count);
    }

    /// Counts a change that Redis tells nobody about.
    #[inline]
    pub fn changed_quietly(&mut self, count: usize) {
        self.slot.stats.changes += count as u64;
        self.slot.round.changed |= count > 0;
    }

    /// Has the commands blocked on the key run again.
    pub fn wake_waiters(&mut self) {
        self.slot.wake_waiters();
    }

    pub fn stats(&mut self) -> &mut Stats {
        self.slot.stats
    }
}

impl<T: Stored> Deref for Edit<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.slot.entry().and_then(Entry::get).expect("the type was checked")
    }
}

impl<T: Stored> DerefMut for Edit<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        let place = self.slot.present();
        self.slot.table_mut().get_mut(place).expect("the type was checked")
    }
}

impl<T: Stored> Drop for Edit<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let len = self.len();
        self.slot.db.table.sizes.shift(self.bin, Bin::new(T::TYPE, len));
        if len > 0 || (T::LASTS_WHEN_EMPTY && self.is_known) {
            if T::TYPE == Type::Hash {
                self.slot.db.table.reschedule(self.slot.present());
            }
        } else {
            self.slot.discard_emptied(self.is_known);
        }
    }
}

//! Reading a `Dict` in steps, as it was at one moment, while it goes on changing.
//!
//! The export walks the positions in order. An item ahead of it that is about to change leaves its
//! old form with the export, and its key among those to skip; so does the key of a new item. A
//! `Dict` that is dropped leaves the export all of its items.

use std::mem;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Dict, END, Key, Keyed, Place, Segment};
use crate::memory::{LongList, Remapping};
use crate::sync::lock;
use crate::value::Garbage;
use crate::value::record::Record;

/// A `Dict`'s end of its export. A copy of the `Dict` has none.
pub(super) struct Link<T>(OnceLock<Arc<Mutex<State<T>>>>);

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Clone for Link<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T> Link<T> {
    #[inline]
    pub fn exists(&self) -> bool {
        self.0.get().is_some()
    }
}

/// Empty once the export is over.
type State<T> = Option<Progress<T>>;

struct Progress<T> {
    cursor: u64,
    old_forms: Vec<T>,
    skipped: Dict<Record>,
    orphan: Option<Dict<T>>,
    address: Vec<u8>,
    copy: fn(&T) -> T,
}

/// The reader's end of an export.
pub struct Export(Arc<Mutex<State<Record>>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exported {
    Some,
    All,
    /// The `Dict` is neither the one offered, nor dropped yet.
    Elsewhere,
}

impl<T: Keyed> Dict<T> {
    #[cold]
    pub(super) fn before_change(&mut self, place: Place) {
        let Some(link) = self.export.0.get() else { return };
        let (mut state, item) = (lock(link), self.at(place));
        if let Some(progress) = &mut *state {
            if progress.skip(Key::new(item.key())) {
                progress.old_forms.push((progress.copy)(item));
            }
            return;
        }
        drop(state);
        self.export = Link::default();
    }

    #[cold]
    pub(super) fn before_insert(&mut self, key: Key) {
        let skipped = self.export.0.get().and_then(|link| Some(lock(link).as_mut()?.skip(key)));
        if skipped.is_none() {
            self.export = Link::default();
        }
    }
}

impl<T> Dict<T> {
    /// The segments, unless an export still needs them. The `Dict` is then fit only to drop.
    pub(super) fn dismantle(&mut self) -> LongList<Segment<T>> {
        let segments = mem::replace(&mut self.segments, LongList::new_in(Remapping));
        let Some(link) = self.export.0.take() else { return segments };
        let Some(progress) = &mut *lock(&link) else { return segments };
        let directory = mem::take(&mut self.directory);
        progress.orphan = Some(Self { directory, segments, export: Link::default(), ..*self });
        LongList::new_in(Remapping)
    }
}

impl<T> Drop for Dict<T> {
    fn drop(&mut self) {
        self.dismantle();
    }
}

impl<T> Progress<T> {
    /// Returns whether the walk would otherwise have taken the key.
    fn skip(&mut self, key: Key) -> bool {
        let is_ahead = u64::from(Key::position_of(key.hash)) >= self.cursor;
        let is_new = is_ahead && self.skipped.get(key).is_none();
        if is_new {
            self.skipped.insert_new(key.hash, Record::new(key.bytes, &[]));
        }
        is_new
    }
}

impl Dict<Record> {
    /// Starts an export. `address` is the reader's note of where to find the `Dict` again.
    pub fn export(&self, address: &[u8]) -> Export {
        let link = self.export.0.get_or_init(Arc::default);
        let earlier = lock(link).replace(Progress {
            cursor: 0,
            old_forms: Vec::new(),
            skipped: Dict::default(),
            orphan: None,
            address: address.to_vec(),
            copy: Record::clone,
        });
        assert!(earlier.is_none(), "a dict has one export at a time");
        Export(Arc::clone(link))
    }

    /// Tells the export, if there is one, that the `Dict` has moved.
    pub fn readdress(&self, address: &[u8]) {
        if let Some(link) = self.export.0.get()
            && let Some(progress) = &mut *lock(link)
        {
            address.clone_into(&mut progress.address);
        }
    }
}

impl Export {
    fn with_progress<R>(&self, act: impl FnOnce(&mut Progress<Record>) -> R) -> R {
        act(lock(&self.0).as_mut().expect("only `end` ends an export"))
    }

    pub fn address(&self) -> Vec<u8> {
        self.with_progress(|progress| progress.address.clone())
    }

    pub fn is_of(&self, dict: &Dict<Record>) -> bool {
        dict.export.0.get().is_some_and(|link| Arc::ptr_eq(link, &self.0))
    }

    /// Visits about `count` more items. `dict` is the one exported, if the caller can reach it.
    pub fn step(
        &self,
        dict: Option<&Dict<Record>>,
        count: usize,
        mut visit: impl FnMut(&Record),
    ) -> Exported {
        self.with_progress(|Progress { cursor, old_forms, skipped, orphan, .. }| {
            let kept = old_forms.len().saturating_sub(count);
            old_forms.drain(kept..).for_each(|record| visit(&record));
            if kept > 0 {
                return Exported::Some;
            }
            let Some(dict) = dict.or(orphan.as_ref()) else { return Exported::Elsewhere };
            *cursor = dict.scan_segment(*cursor, count as u64, |record| {
                if skipped.is_empty() || skipped.remove(Key::new(record.key())).is_none() {
                    visit(record);
                }
            });
            if *cursor == END { Exported::All } else { Exported::Some }
        })
    }

    /// Ends the export, finished or not, and gives what is left to free.
    pub fn end(self) -> impl Iterator<Item = Garbage> {
        let progress = lock(&self.0).take().expect("an export ends once");
        let old_forms: Garbage = Box::new(progress.old_forms.into_iter().step_by(256).map(drop));
        let dicts = [progress.skipped].into_iter().chain(progress.orphan);
        dicts.filter_map(Dict::free_in_steps).chain([old_forms])
    }
}

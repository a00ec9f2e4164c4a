//! Large values that a snapshot has yet to write. Evicting one frees nothing until it has, so its
//! bytes then pass to the snapshot's account. Otherwise eviction would go on to take every key.

use std::collections::BTreeMap;
use std::sync::Mutex;

use bytes::Bytes;

use crate::memory::{Purpose, Transient};
use crate::sync::lock;
use crate::value::Key;

/// A database, and a key's hash.
type Name = (usize, u64);

static HELD: Mutex<BTreeMap<Name, Transient>> = Mutex::new(BTreeMap::new());

/// Lives for as long as the snapshot needs the value.
pub struct Held(Name);

impl Held {
    pub fn new(db: usize, key: &[u8]) -> Self {
        let name = (db, Key::new(key).hash);
        lock(&HELD).insert(name, Transient::new(Purpose::Snapshot));
        Self(name)
    }

    /// The same bytes, with the hold lasting for as long as they do.
    pub fn around(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(HeldBytes { bytes, _held: self })
    }

    /// Whether there is a snapshot that could hold anything.
    pub(super) fn is_possible() -> bool {
        Transient::total_for(Purpose::Snapshot) > 0
    }

    pub(super) fn note_evicted(db: usize, key: Key, bytes: usize) {
        lock(&HELD).get(&(db, key.hash)).inspect(|account| account.set(bytes));
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        lock(&HELD).remove(&self.0);
    }
}

struct HeldBytes {
    bytes: Bytes,
    _held: Held,
}

impl AsRef<[u8]> for HeldBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

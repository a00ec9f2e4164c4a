//! Which tracking clients have read which keys. As in Redis, a key is one name in all databases.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::listeners::hub_of;
use super::{Keyspace, Shard, reclaim};
use crate::pubsub::Hub;
use crate::session::SessionFlags;
use crate::value::dict::{Dict, Place};
use crate::value::{Key, Keyed};

/// How many keys a shard drops at a time to get under `tracking-table-max-keys`.
const TRIM_SLICE: usize = 256;

#[derive(Default)]
pub(super) struct Readers {
    keys: Dict<ReadKey>,
    /// The number of pairs of a key and a reader.
    pairs: usize,
}

struct ReadKey {
    name: Box<[u8]>,
    /// Session ids, ascending.
    readers: SmallVec<[u64; 2]>,
}

impl Keyed for ReadKey {
    fn key(&self) -> &[u8] {
        &self.name
    }
}

impl Shard {
    /// How many keys have a tracking reader, and how many readers they have between them.
    pub fn tracked(&self) -> (usize, usize) {
        (self.readers.keys.len(), self.readers.pairs)
    }
}

impl Keyspace {
    /// Names the client, if any, whose reads are to be remembered.
    #[inline]
    pub fn set_reader(&mut self, id: Option<u64>) {
        self.round.listeners.reader = id;
    }

    #[inline]
    pub fn remembers_reads(&self) -> bool {
        let listeners = &self.round.listeners;
        listeners.reader.is_some() && listeners.reader == listeners.client
    }

    /// Remembers that the running command's client may cache this key.
    pub fn remember_read(&mut self, key: Key) {
        let id = Key::shard_of(key.hash, self.shards.len());
        let Shard { readers: table, hub, .. } =
            self.shards[id].as_deref_mut().expect("the command declared this key");
        let (Some(hub), Some(reader)) = (hub, self.round.listeners.reader) else { return };
        let place = table.keys.find(key).unwrap_or_else(|| {
            hub.trackers.remembered_keys.fetch_add(1, Relaxed);
            table
                .keys
                .insert_new(key.hash, ReadKey { name: key.bytes.into(), readers: SmallVec::new() })
        });
        let readers = &mut table.keys.at_mut(place).readers;
        if let Err(index) = readers.binary_search(&reader) {
            readers.insert(index, reader);
            table.pairs += 1;
            self.trim_readers(id, 1);
        }
    }

    /// Tells the clients that may have cached a key that `author`, or else time, has changed it.
    pub(super) fn invalidate(&mut self, name: &[u8], author: Option<u64>) {
        let Some(hub) = hub_of(&self.shards).filter(|hub| !hub.trackers.is_empty()) else { return };
        hub.trackers.broadcast(name, author, self.round.mail());
        let key = Key::new(name);
        let shard = self.shards[Key::shard_of(key.hash, self.shards.len())].as_ref();
        let shard = shard.expect("the key was changed here");
        if let Some(place) = shard.readers.keys.find(key) {
            hub.trackers.remembered_keys.fetch_sub(1, Relaxed);
            self.drop_read_key(shard.id, place, author);
        }
    }

    fn drop_read_key(&mut self, shard: usize, place: Place, author: Option<u64>) {
        let Shard { readers: table, hub, .. } =
            self.shards[shard].as_deref_mut().expect("the shard was attached");
        let ReadKey { name, readers } = table.keys.remove_at(place);
        table.pairs -= readers.len();
        for tracker in readers.iter().filter_map(|&id| hub.as_ref()?.trackers.get(id)) {
            if tracker.hears_from(author)
                && !tracker.session.flags().contains(SessionFlags::BROADCAST)
            {
                tracker.invalidate(Some(&[&name]), self.round.mail());
            }
        }
    }

    /// Invalidates some of the keys of the shards at hand, if the server remembers too many.
    /// Returns whether there may be more to do.
    pub fn trim_tracking(&mut self) -> bool {
        (0..self.shards.len()).fold(false, |more, id| self.trim_readers(id, TRIM_SLICE) | more)
    }

    /// Returns whether it dropped all of `most` keys.
    fn trim_readers(&mut self, id: usize, most: usize) -> bool {
        let limit = self.round.listeners.max_tracked_keys;
        let one_fewer = |keys: usize| (limit > 0 && keys > limit).then(|| keys - 1);
        let mut drop_one = || {
            let shard = self.shards[id].as_ref()?;
            let total = &shard.hub.as_ref()?.trackers.remembered_keys;
            one_fewer(total.load(Relaxed))?;
            let place = shard.readers.keys.random()?;
            total.fetch_update(Relaxed, Relaxed, one_fewer).ok()?;
            self.drop_read_key(id, place, None);
            Some(())
        };
        (0..most).all(|_| drop_one().is_some())
    }

    /// Tells every tracking client to drop its whole cache; the client `early` before it gets the
    /// running command's reply. The caller holds every shard.
    pub fn invalidate_all(&mut self, early: Option<u64>) {
        let Some(hub) = self.shards().next().and_then(|shard| shard.hub.clone()) else { return };
        for tracker in hub.trackers.iter() {
            let mail = self.round.mail();
            if early == Some(tracker.session.id) {
                mail.ahead_of_reply(|mail| tracker.invalidate(None, mail));
            } else {
                tracker.invalidate(None, mail);
            }
        }
        self.forget_readers(&hub);
    }

    pub(super) fn forget_readers(&mut self, hub: &Hub) {
        hub.trackers.remembered_keys.store(0, Relaxed);
        for shard in self.shards_mut().filter(|shard| !shard.readers.keys.is_empty()) {
            let chunks = std::mem::take(&mut shard.readers).keys.into_chunks();
            reclaim::defer(Some(Box::new(chunks.map(drop))));
        }
    }
}

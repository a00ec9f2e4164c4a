//! WATCH. A watched key has a version, which every change raises, so a write costs the same
//! however many clients watch. Each shard remembers what each client saw of its keys.

use hashbrown::hash_map::EntryRef;
use hashbrown::{HashMap, HashSet};

use super::{Entry, Keyspace, Shard, Table};
use crate::value::Key;

/// One database's watched keys.
#[derive(Default)]
pub(super) struct Watched(HashMap<Vec<u8>, Versioned>);

#[derive(Default)]
struct Versioned {
    version: u64,
    watchers: usize,
}

/// By session id, then by database and key.
pub(super) type Watchers = HashMap<u64, HashMap<(usize, Vec<u8>), Seen>>;

pub(super) struct Seen {
    version: u64,
    /// Passing it counts as a change, whether or not the key has been deleted yet.
    deadline: Option<i64>,
}

fn live<'a>(table: &'a Table, key: Key, now_ms: i64) -> Option<&'a Entry> {
    table.dict().get(key).filter(|entry| !entry.is_expired(now_ms))
}

impl Watched {
    #[inline]
    pub fn touch(&mut self, key: &[u8]) {
        if !self.0.is_empty()
            && let Some(watched) = self.0.get_mut(key)
        {
            watched.version += 1;
        }
    }

    /// Touches the keys that a table holds, as it comes into the database or leaves it.
    pub fn touch_all_in(&mut self, table: &Table, now_ms: i64) {
        for (key, watched) in &mut self.0 {
            watched.version += u64::from(live(table, Key::new(key), now_ms).is_some());
        }
    }
}

impl Shard {
    fn is_dirty(&self, session: u64, now_ms: i64) -> bool {
        self.watchers.get(&session).into_iter().flatten().any(|((db, key), seen)| {
            self.dbs[*db].watched.0[key].version != seen.version
                || seen.deadline.is_some_and(|deadline| deadline < now_ms)
        })
    }

    fn unwatch(&mut self, session: u64) {
        for ((db, key), _) in self.watchers.remove(&session).into_iter().flatten() {
            let keys = &mut self.dbs[db].watched.0;
            let EntryRef::Occupied(mut watched) = keys.entry_ref(&key) else {
                unreachable!("a key stays watched while it has a watcher");
            };
            watched.get_mut().watchers -= 1;
            if watched.get().watchers == 0 {
                watched.remove();
            }
            if keys.is_empty() {
                keys.shrink_to(KEPT_CAPACITY);
            }
        }
    }
}

/// How much room a database keeps for watched keys while it has none.
const KEPT_CAPACITY: usize = 64;

impl Keyspace {
    pub fn watch(&mut self, session: u64, key: Key) {
        let (db, now_ms) = (self.db(), self.now_ms());
        let index = Key::shard_of(key.hash, self.shards.len());
        let shard = self.shards[index].as_mut().expect("the command declared this key");
        let seen = shard.watchers.entry(session).or_default();
        seen.entry((db, key.bytes.to_vec())).or_insert_with(|| {
            let db = &mut shard.dbs[db];
            let watched = db.watched.0.entry_ref(key.bytes).or_default();
            watched.watchers += 1;
            let deadline = live(&db.table, key, now_ms).and_then(Entry::deadline);
            Seen { version: watched.version, deadline }
        });
    }

    /// Drops a session's watches on the shards at hand.
    pub fn unwatch(&mut self, session: u64) {
        self.shards_mut().for_each(|shard| shard.unwatch(session));
    }

    /// Whether a key that the session watches on the shards at hand has changed.
    pub fn is_watch_dirty(&self, session: u64) -> bool {
        self.shards().any(|shard| shard.is_dirty(session, self.now_ms()))
    }

    /// The keys that a session watches. As in Redis, there are none once one has changed.
    pub fn watched_by(&self, session: u64) -> impl Iterator<Item = &(usize, Vec<u8>)> {
        let is_clean = !self.is_watch_dirty(session);
        let shards = self.shards().filter(move |_| is_clean);
        shards.filter_map(move |shard| shard.watchers.get(&session)).flat_map(HashMap::keys)
    }

    /// How many clients watch keys, and how many different keys they watch.
    pub fn watch_counts(&self) -> (usize, usize) {
        let mut sessions: HashSet<_> =
            self.shards().flat_map(|shard| shard.watchers.keys().copied()).collect();
        sessions.retain(|&session| !self.is_watch_dirty(session));
        let keys = sessions.iter().flat_map(|&session| self.watched_by(session));
        (sessions.len(), keys.collect::<HashSet<_>>().len())
    }
}

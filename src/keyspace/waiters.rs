//! Clients blocked on keys. Whoever serves, times out or drops a waiter holds the shards of all
//! its keys, so exactly one of them gets to.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use hashbrown::HashMap;

use super::Keyspace;
use crate::resp::Reply;
use crate::session::{Notice, Session, Turn, Wait};
use crate::value::Key;

/// For each key, its waiters in the order they came.
#[derive(Default)]
pub(super) struct Waiters(HashMap<Vec<u8>, BTreeMap<Turn, Arc<Session>>>);

impl Waiters {
    #[inline]
    pub fn has(&self, key: &[u8]) -> bool {
        !self.0.is_empty() && self.0.contains_key(key)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0.keys().map(Vec::as_slice)
    }
}

impl Keyspace {
    fn waiters(&mut self, db: usize, key: &[u8]) -> &mut Waiters {
        let index = Key::shard_of(Key::new(key).hash, self.shards.len());
        &mut self.shards[index].as_mut().expect("a waiter's shards are gathered").dbs[db].waiters
    }

    pub fn block(&mut self, session: &Arc<Session>, wait: Wait) {
        for key in wait.args.args(wait.keys.clone()).iter() {
            let queue = self.waiters(wait.db, key).0.entry_ref(key).or_default();
            queue.insert(wait.turn, Arc::clone(session));
        }
        *session.wait() = Some(Arc::new(wait));
    }

    /// Ends a client's wait with this reply. Returns false if it was not waiting.
    pub fn unblock(&mut self, session: &Arc<Session>, reply: Reply) -> bool {
        let Some(wait) = session.wait().take() else { return false };
        for key in wait.args.args(wait.keys.clone()).iter() {
            let waiters = &mut self.waiters(wait.db, key).0;
            if let Some(queue) = waiters.get_mut(key) {
                queue.remove(&wait.turn);
                if queue.is_empty() {
                    waiters.remove(key);
                }
            }
        }
        self.post(session, Notice::Unblocked(reply));
        true
    }

    /// Ends a client's wait as its timeout would.
    pub fn time_out(&mut self, session: &Arc<Session>) -> bool {
        let mut reply = Reply::new(session.protocol());
        reply.null_array();
        self.unblock(session, reply)
    }

    #[inline]
    pub fn has_ready_keys(&self) -> bool {
        !self.round.ready.is_empty()
    }

    /// The next changed key that clients are blocked on, with its database.
    pub fn next_ready_key(&mut self) -> Option<(usize, Vec<u8>)> {
        self.round.ready.pop_front()
    }

    /// The first client blocked on a key that came later than `after`.
    pub fn next_waiter(&mut self, db: usize, key: &[u8], after: Turn) -> Option<Arc<Session>> {
        let queue = self.waiters(db, key).0.get(key)?;
        let (_, session) = queue.range((Bound::Excluded(after), Bound::Unbounded)).next()?;
        Some(Arc::clone(session))
    }
}

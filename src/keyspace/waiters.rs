//! Clients blocked on keys. Whoever serves, times out or drops a waiter holds the shards of all
//! its keys, so exactly one of them gets to.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Keyspace, Shard};
use crate::resp::{Error, Reply};
use crate::session::{Notice, Session, Turn, Wait};
use crate::value::Key;

/// For each key, its waiters in the order they came.
#[derive(Default)]
pub(super) struct Waiters(HashMap<Vec<u8>, Queue>);

#[derive(Default)]
struct Queue {
    sessions: BTreeMap<Turn, Arc<Session>>,
    /// How many of their waits end with the key.
    ending: usize,
}

impl Waiters {
    #[inline]
    pub fn has(&self, key: &[u8]) -> bool {
        !self.0.is_empty() && self.0.contains_key(key)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0.keys().map(Vec::as_slice)
    }
}

impl Shard {
    /// How many keys have a waiter that their deletion would wake.
    pub fn keys_awaited_until_gone(&self) -> usize {
        self.dbs.iter().flat_map(|db| db.waiters.0.values()).filter(|it| it.ending > 0).count()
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
            let is_new = queue.sessions.insert(wait.turn, Arc::clone(session)).is_none();
            queue.ending += usize::from(is_new && wait.ends_with_key);
        }
        *session.wait() = Some(Arc::new(wait));
    }

    /// Ends a client's wait with this reply. Returns false if it was not waiting.
    pub fn unblock(&mut self, session: &Arc<Session>, reply: Reply) -> bool {
        let Some(command) = session.wait().as_ref().map(|wait| wait.command) else { return false };
        if !reply.is_empty() {
            self.meter.count(command);
        }
        if let [b'-', text @ ..] = reply.since(0) {
            self.meter.fail(command, &Error::new(text));
        }
        self.release(session, reply);
        true
    }

    /// Like `unblock`, for a waiting command that is in the statistics already.
    pub fn release(&mut self, session: &Arc<Session>, reply: Reply) {
        let wait = session.wait().take().expect("the client is waiting");
        for key in wait.args.args(wait.keys.clone()).iter() {
            let waiters = &mut self.waiters(wait.db, key).0;
            if let Some(queue) = waiters.get_mut(key) {
                let was_queued = queue.sessions.remove(&wait.turn).is_some();
                queue.ending -= usize::from(was_queued && wait.ends_with_key);
                if queue.sessions.is_empty() {
                    waiters.remove(key);
                }
            }
        }
        self.post(session, Notice::Unblocked(reply));
    }

    /// Whether it is worth going through the waiters of a key that is gone.
    pub fn has_waiters_that_end_with(&mut self, db: usize, key: &[u8]) -> bool {
        self.waiters(db, key).0.get(key).is_some_and(|queue| queue.ending > 0)
    }

    /// Whether the shards of all of a wait's keys are at hand.
    pub fn can_serve(&self, wait: &Wait) -> bool {
        let is_here =
            |key| self.shards[Key::shard_of(Key::new(key).hash, self.shards.len())].is_some();
        wait.args.args(wait.keys.clone()).iter().all(is_here)
    }

    /// Has the commands blocked on a wait's keys run again.
    pub fn wake(&mut self, wait: &Wait) {
        wait.args
            .args(wait.keys.clone())
            .iter()
            .for_each(|key| self.round.mark_ready(wait.db, key));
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
        let (_, session) =
            queue.sessions.range((Bound::Excluded(after), Bound::Unbounded)).next()?;
        Some(Arc::clone(session))
    }
}

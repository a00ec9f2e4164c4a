//! Blocked clients: serving them, timing them out, and making sure that whoever feeds one holds
//! every shard that serving it may need.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::Worker;
use super::batch::{Batch, Cancellation, Op, Task};
use super::run::Executor;
use crate::command::{Blocking, Flags, table};
use crate::resp::Reply;
use crate::session::{Session, Turn};
use crate::value::Key;

/// The hashes of a shard's keys that a command of several keys may be waiting on, counted. Serving
/// that command can touch other shards and wake further waiters there, so a batch that writes one
/// of these keys borrows every shard. They are noted under the inbox's lock, which no later batch
/// can get past.
#[derive(Default)]
pub(super) struct SpanningKeys(HashMap<u64, usize>);

impl SpanningKeys {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.0.contains_key(&hash)
    }

    pub fn add(&mut self, hash: u64) {
        *self.0.entry(hash).or_default() += 1;
    }

    fn remove(&mut self, hash: u64) {
        let count = self.0.get_mut(&hash).expect("the key was noted");
        *count -= 1;
        if *count == 0 {
            self.0.remove(&hash);
        }
    }
}

impl Batch {
    /// The index, among the batch's shards, of the one that owns this hash.
    pub fn tail_of(&self, hash: u64) -> usize {
        self.shards.binary_search(&self.shard_of(hash)).expect("the key's shard is in the batch")
    }

    /// Whether the batch writes a key that `is_spanning`, given its shard's index and its hash.
    pub fn may_feed(&self, is_spanning: impl Fn(usize, u64) -> bool) -> bool {
        let writes =
            |op: &&Op| op.key_at != 0 && op.command.is_some_and(|c| c.flags.contains(Flags::WRITE));
        let mut hashes = self.ops.iter().filter(writes).map(|op| &op.hash).chain(&self.more_writes);
        self.lent.contains(&false) && hashes.any(|&hash| is_spanning(self.tail_of(hash), hash))
    }
}

impl Executor {
    /// Runs again the commands blocked on keys that have just changed, first come first served.
    #[cold]
    pub fn serve_waiters(&mut self) {
        while let Some((db, name)) = self.keys.next_ready_key() {
            let (key, mut after) = (Key::new(&name), Turn::default());
            self.keys.select(db);
            while let Some(held) = self.keys.peek(key).map(|entry| entry.value_type())
                && let Some(session) = self.keys.next_waiter(db, &name, after)
            {
                let wait = session.wait().clone().expect("a queued client is waiting");
                after = wait.turn;
                if wait.wanted != held {
                    continue;
                }
                let (args, mut reply) = (wait.args.all(), Reply::new(session.protocol()));
                let command = table::resolve(args).expect("the command ran once already");
                let mut call = self.call(command, args, &session, db, &mut reply);
                call.run();
                if !matches!(call.blocking, Blocking::Requested { .. }) {
                    self.keys.unblock(&session, reply);
                }
            }
        }
    }

    pub fn cancel_wait(&mut self, cancellation: &Cancellation) {
        let Cancellation { session, turn, timed_out } = cancellation;
        if session.wait().as_ref().is_none_or(|wait| wait.turn != *turn) {
            return;
        }
        if *timed_out {
            self.keys.time_out(session);
        } else {
            self.keys.unblock(session, Reply::default());
        }
    }
}

/// A core's blocked connections, by session id.
#[derive(Default)]
pub(super) struct Waits {
    waiting: HashMap<u64, Waiting>,
    deadlines: BTreeSet<(Instant, u64)>,
    /// Waits to cancel at the end of the turn, and whether each timed out.
    ending: Vec<(Arc<Session>, bool)>,
}

struct Waiting {
    session: Arc<Session>,
    deadline: Option<Instant>,
    spanning: Vec<u64>,
}

impl Waits {
    pub fn any_ending(&self) -> bool {
        !self.ending.is_empty()
    }
}

impl Worker {
    pub(super) fn begin_wait(
        &mut self,
        session: &Arc<Session>,
        timeout: Option<Duration>,
        spanning: &[u64],
    ) {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.waits.deadlines.extend(deadline.map(|deadline| (deadline, session.id)));
        let waiting =
            Waiting { session: Arc::clone(session), deadline, spanning: spanning.to_vec() };
        self.waits.waiting.insert(session.id, waiting);
    }

    pub(super) fn end_wait(&mut self, session: &Session) {
        let waiting = self.waits.waiting.remove(&session.id).expect("the client was waiting");
        waiting.deadline.map(|deadline| self.waits.deadlines.remove(&(deadline, session.id)));
        self.forget_spanning(&waiting.spanning);
    }

    pub(super) fn forget_spanning(&self, hashes: &[u64]) {
        for &hash in hashes {
            self.engine.inboxes.lock_tails(&[self.open.shard_of(hash)])[0].notes.remove(hash);
        }
    }

    /// Ends a wait with no reply, because the client has gone. It may still be served first; the
    /// recipient hears of the end either way.
    pub fn abandon_wait(&mut self, session: &Arc<Session>) {
        self.waits.ending.push((Arc::clone(session), false));
    }

    /// When the next wait times out.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.waits.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Adds the cancellations that are due to the open batch, after every share.
    pub(super) fn time_out_waits(&mut self) {
        while self.next_deadline().is_some_and(|deadline| deadline <= self.clock.instant) {
            let (_, id) = self.waits.deadlines.pop_first().expect("there is one");
            self.waits.ending.push((Arc::clone(&self.waits.waiting[&id].session), true));
        }
        for (session, timed_out) in self.waits.ending.drain(..) {
            let Some(wait) = session.wait().clone() else { continue };
            let mut shard = 0;
            for key in wait.args.args(wait.keys.clone()).iter() {
                shard = self.open.shard_of(Key::new(key).hash);
                self.open.lent[shard] |= wait.keys.len() > 1;
            }
            let owner = self.open.cancellations.len() as u32;
            self.open.ops.push(Op { owner, ..Op::bare(Task::Cancel, shard as u16) });
            self.open.cancellations.push(Cancellation { session, turn: wait.turn, timed_out });
        }
    }
}

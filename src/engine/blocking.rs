//! Blocked clients: serving them, timing them out, and making sure that whoever feeds one holds
//! every shard that serving it may need.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::Worker;
use super::batch::{Batch, Op};
use super::run::Executor;
use crate::command::{Blocking, Flags, Via, table};
use crate::keyspace::Keyspace;
use crate::resp::Reply;
use crate::session::{Notice, Session, Turn};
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
            while let Some(session) = self.keys.next_waiter(db, &name, after) {
                let wait = session.wait().clone().expect("a queued client is waiting");
                after = wait.turn;
                let live = self.keys.peek(key).filter(|it| !it.is_expired(self.keys.now_ms()));
                let held = live.map(|entry| entry.value_type());
                if held != Some(wait.wanted) && !wait.ends_with_key {
                    if held.is_none() && !self.keys.has_waiters_that_end_with(db, &name) {
                        break;
                    }
                    continue;
                }
                if !self.keys.can_serve(&wait) {
                    // The key has expired, which no plan could foresee.
                    self.keys.post(&session, Notice::Retry(Duration::ZERO));
                    continue;
                }
                let (args, mut reply) = (wait.args.all(), Reply::new(session.protocol()));
                let command = table::resolve(args).expect("the command ran once already");
                let refusal = self.engine.access_refusal(&session, command, args, Via::Retry);
                if let Some(refusal) = refusal {
                    self.keys.meter.reject(Some(command.id), &refusal);
                    reply.error(&refusal);
                    self.keys.release(&session, reply);
                    continue;
                }
                self.keys.begin_unit();
                let mut call = self.call(command, args, &session, db, &mut reply);
                call.run_unshown();
                let Blocking::Requested { terms, .. } = call.blocking else {
                    session.note_write(self.keys.ticket());
                    self.keys.release(&session, reply);
                    continue;
                };
                if let Some(after) = terms.and_then(|terms| terms.retry) {
                    self.keys.post(&session, Notice::Retry(after));
                }
            }
        }
    }
}

/// A core's blocked connections, by session id.
#[derive(Default)]
pub(super) struct Waits {
    waiting: HashMap<u64, Waiting>,
    deadlines: BTreeSet<(Instant, u64)>,
    retries: BTreeSet<(Instant, u64)>,
}

struct Waiting {
    session: Arc<Session>,
    deadline: Option<Instant>,
    retry: Option<Instant>,
    spanning: Vec<u64>,
}

fn pop_due(timers: &mut BTreeSet<(Instant, u64)>, now: Instant) -> Option<u64> {
    timers.first().filter(|(due, _)| *due <= now)?;
    timers.pop_first().map(|(_, id)| id)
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
        let waiting = Waiting {
            session: Arc::clone(session),
            deadline,
            retry: None,
            spanning: spanning.to_vec(),
        };
        self.waits.waiting.insert(session.id, waiting);
    }

    pub(super) fn end_wait(&mut self, session: &Session) {
        let waiting = self.waits.waiting.remove(&session.id).expect("the client was waiting");
        waiting.deadline.map(|deadline| self.waits.deadlines.remove(&(deadline, session.id)));
        waiting.retry.map(|retry| self.waits.retries.remove(&(retry, session.id)));
        self.forget_spanning(&waiting.spanning);
    }

    /// Has a client's blocked command, if it still has one, run again no later than this.
    pub(super) fn retry_wait(&mut self, session: &Session, after: Duration) {
        let waiting = self.waits.waiting.get_mut(&session.id);
        let Some((waiting, due)) = waiting.zip(Instant::now().checked_add(after)) else { return };
        if waiting.retry.is_none_or(|planned| due < planned) {
            waiting.retry.replace(due).map(|later| self.waits.retries.remove(&(later, session.id)));
            self.waits.retries.insert((due, session.id));
        }
    }

    pub(super) fn forget_spanning(&self, hashes: &[u64]) {
        for &hash in hashes {
            self.engine.inboxes.lock_tails(&[self.open.shard_of(hash)])[0].notes.remove(hash);
        }
    }

    /// Ends a wait with no reply, because the client has gone. It may still be served first; the
    /// recipient hears of the end either way.
    pub fn abandon_wait(&self, session: &Arc<Session>) {
        self.cancel_wait(session, |keys, session| keys.unblock(session, Reply::default()));
    }

    /// When the next wait times out or is retried.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.waits
            .deadlines
            .first()
            .into_iter()
            .chain(self.waits.retries.first())
            .map(|it| it.0)
            .min()
    }

    pub(super) fn time_out_waits(&mut self) {
        while let Some(id) = pop_due(&mut self.waits.retries, self.clock.instant) {
            let waiting = self.waits.waiting.get_mut(&id).expect("the client is waiting");
            waiting.retry = None;
            if let Some(wait) = waiting.session.wait().clone() {
                // Others that wait on the same keys may span any shards.
                self.engine.request(0..self.engine.shards(), move |keys, _| keys.wake(&wait));
            }
        }
        while let Some(id) = pop_due(&mut self.waits.deadlines, self.clock.instant) {
            self.cancel_wait(&self.waits.waiting[&id].session, Keyspace::time_out);
        }
    }

    /// Has `end` called on the shards of a client's wait, unless it is over by then.
    fn cancel_wait(&self, session: &Arc<Session>, end: fn(&mut Keyspace, &Arc<Session>) -> bool) {
        let Some(wait) = session.wait().clone() else { return };
        let keys = wait.args.args(wait.keys.clone());
        let shards = keys.iter().map(|key| self.open.shard_of(Key::new(key).hash));
        let (session, turn) = (Arc::clone(session), wait.turn);
        self.engine.request(shards.chain(keys.is_empty().then_some(self.core)), move |keys, _| {
            if session.wait().as_ref().is_some_and(|wait| wait.turn == turn) {
                end(keys, &session);
            }
        });
    }
}

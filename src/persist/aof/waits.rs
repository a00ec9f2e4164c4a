//! Clients that wait for their writes to be synced.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};

use super::{Aof, wake};
use crate::resp::{Error, Reply};
use crate::session::Session;
use crate::sync::lock;

/// A WAITAOF.
pub struct SyncWait {
    pub session: Arc<Session>,
    /// The tickets of the command itself, and of the client's last write.
    pub ticket: u64,
    pub last_write: u64,
    pub wants_local: bool,
    pub replicas: u64,
    pub deadline: Option<Instant>,
}

impl SyncWait {
    pub const NO_AOF: Error =
        Error::fixed("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

    fn is_blocked(&self) -> bool {
        self.session.wait().as_ref().is_some_and(|wait| wait.turn.ticket == self.ticket)
    }

    pub fn is_met(&self, aof: &Aof) -> bool {
        self.replicas == 0 && (!self.wants_local || aof.has_synced(self.last_write))
    }

    pub fn answer(&self, aof: &Aof, reply: &mut Reply) {
        reply.array(2);
        reply.flag(aof.has_synced(self.last_write));
        reply.int(0);
    }
}

impl Aof {
    fn has_synced(&self, ticket: u64) -> bool {
        self.state().is_whole && ticket <= self.synced.load(Acquire)
    }

    /// Takes over a wait from a command that holds every shard and is about to block.
    pub fn await_sync(self: &Arc<Self>, wait: SyncWait) {
        let aof = Arc::clone(self);
        // By the time of the chore, the client is blocked and its writes are in the log.
        self.engine.request([0], move |_, _| {
            lock(&aof.waits).push(wait);
            wake(&aof.syncer);
        });
    }

    pub(super) fn is_sync_awaited(&self) -> bool {
        lock(&self.waits).iter().any(|wait| wait.last_write > self.synced.load(Acquire))
    }

    /// Answers the waits that are over, and says how long it is until the next deadline.
    pub(super) fn end_waits(&self) -> Option<Duration> {
        let (mut waits, now) = (lock(&self.waits), Instant::now());
        let is_off = !waits.is_empty() && !self.engine.config().appendonly;
        let is_refused = |wait: &SyncWait| wait.wants_local && is_off;
        let is_over = |wait: &mut SyncWait| {
            let is_late = wait.deadline.is_some_and(|deadline| deadline <= now);
            is_late || is_refused(wait) || wait.is_met(self) || !wait.is_blocked()
        };
        for wait in waits.extract_if(.., is_over) {
            let mut reply = Reply::new(wait.session.protocol());
            if is_refused(&wait) {
                reply.error(&SyncWait::NO_AOF)
            } else {
                wait.answer(self, &mut reply)
            }
            self.engine.request([0], move |keys, _| {
                if wait.is_blocked() {
                    keys.unblock(&wait.session, reply);
                }
            });
        }
        waits.iter().filter_map(|wait| wait.deadline).min().map(|deadline| deadline - now)
    }
}

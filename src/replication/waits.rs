//! Clients that wait for their writes to reach replicas, or disks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Replica, Replication};
use crate::resp::{Error, Reply};
use crate::session::Session;
use crate::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// WAIT.
    Applied,
    /// WAITAOF, and whether this server's own AOF is among those waited for.
    Synced { here_too: bool },
}

pub struct Wait {
    pub session: Arc<Session>,
    /// The tickets of the command itself, and of the client's last write.
    pub ticket: u64,
    pub last_write: u64,
    pub wanted: Wanted,
    pub replicas: usize,
    pub deadline: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Waits {
    waiting: Vec<Wait>,
    /// The offset after the last request for acknowledgements.
    asked_at: Option<u64>,
}

impl Wait {
    pub const NO_AOF: Error =
        Error::fixed("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

    fn is_blocked(&self) -> bool {
        self.session.wait().as_ref().is_some_and(|wait| wait.turn.ticket == self.ticket)
    }

    pub fn needs_aof(&self) -> bool {
        self.wanted == Wanted::Synced { here_too: true }
    }
}

impl Replication {
    /// How many replicas have done what a wait wants.
    fn count(&self, wait: &Wait) -> usize {
        let offset = match wait.last_write {
            0 => Some(0),
            ticket => self.engine.log.stream_offset_after(ticket),
        };
        let has_it = |replica: &&Arc<Replica>| {
            let progress = replica.progress();
            let done =
                if wait.wanted == Wanted::Applied { progress.applied } else { progress.synced };
            progress.is_online() && offset.is_some() && done >= offset
        };
        self.state().live_replicas().filter(has_it).count()
    }

    /// Writes the reply, if the wait is met or `must_end`, and says whether it did.
    pub fn answer(&self, wait: &Wait, must_end: bool, reply: &mut Reply) -> bool {
        let is_synced = || self.persistence.aof.has_synced(wait.last_write);
        let count = self.count(wait);
        if !must_end && (count < wait.replicas || wait.needs_aof() && !is_synced()) {
            return false;
        }
        if wait.wanted != Wanted::Applied {
            reply.array(2);
            reply.flag(is_synced());
        }
        reply.count(count);
        true
    }

    /// Takes over a wait from a command that holds every shard and is about to block.
    pub fn begin_wait(self: &Arc<Self>, wait: Wait) {
        let this = Arc::clone(self);
        // By the time of the chore, the client is blocked and its writes are in the log.
        self.engine.request([wait.session.address().core], move |_, engine| {
            if wait.needs_aof() {
                this.persistence.aof.sync_soon(wait.last_write);
            }
            let mut waits = lock(&this.waits);
            let may_ask = wait.replicas > 0 && !this.state().is_handing_over();
            if may_ask && waits.asked_at != Some(engine.log.stream_offset()) {
                waits.asked_at = engine.tell_replicas(&["REPLCONF", "GETACK", "*"]);
            }
            // The keeper looks round often enough for all but the soonest deadlines.
            let is_soon = |deadline| deadline < Instant::now() + super::TICK;
            let wakes_keeper = waits.waiting.is_empty() || wait.deadline.is_some_and(is_soon);
            waits.waiting.push(wait);
            drop(waits);
            this.review_waits();
            if wakes_keeper {
                this.wake_keeper();
            }
        });
    }

    /// Answers the waits that are over, and says how soon the others must be looked at again.
    pub(super) fn review_waits(&self) -> Option<Duration> {
        let (waiting, now) = (&mut lock(&self.waits).waiting, Instant::now());
        let has_aof = waiting.is_empty() || self.engine.config().appendonly;
        waiting.retain(|wait| {
            let mut reply = Reply::new(wait.session.protocol());
            if wait.needs_aof() && !has_aof {
                reply.error(&Wait::NO_AOF);
            } else if !self.answer(wait, wait.deadline.is_some_and(|it| it <= now), &mut reply) {
                return wait.is_blocked();
            }
            let wait = Wait { session: Arc::clone(&wait.session), ..*wait };
            self.engine.request([wait.session.address().core], move |keys, _| {
                if wait.is_blocked() {
                    keys.unblock(&wait.session, reply);
                }
            });
            false
        });
        let pause = |wait: &Wait| wait.deadline.map_or(super::TICK, |it| super::TICK.min(it - now));
        waiting.iter().map(pause).min()
    }
}

//! CLIENT PAUSE: commands, or just those that may write, wait unread until a deadline.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI64};

use super::{Engine, Worker};
use crate::command::{Command, Control, Flags, table};
use crate::resp::Args;
use crate::session::{Session, SessionFlags};

/// The Unix milliseconds until which each kind of command waits.
#[derive(Default)]
pub(super) struct Pause {
    writes_until: AtomicI64,
    reads_until: AtomicI64,
    /// Writes also wait while the server itself has this set.
    is_held: AtomicBool,
}

impl Engine {
    /// A pause that is in force is only ever lengthened, and made stricter.
    pub fn pause_clients(&self, now_ms: i64, until_ms: i64, reads_too: bool) {
        let until_ms = until_ms.max(self.pause.writes_until.fetch_max(until_ms, Release));
        if reads_too || now_ms < self.pause.reads_until.load(Acquire) {
            self.pause.reads_until.store(until_ms, Release);
        }
    }

    pub fn unpause_clients(&self) {
        self.pause.reads_until.store(0, Release);
        self.pause.writes_until.store(0, Release);
        self.ring_all();
    }

    #[inline]
    pub fn is_paused(&self, now_ms: i64) -> bool {
        now_ms < self.pause.writes_until.load(Acquire) || self.pause.is_held.load(Acquire)
    }

    /// A pause of writes that CLIENT UNPAUSE does not end, for a failover or a shutdown.
    pub fn hold_writes(&self, is_held: bool) {
        self.pause.is_held.store(is_held, Release);
        self.ring_all();
    }
}

impl Worker {
    /// Whether the request just parsed must wait for the pause that is in force to end.
    #[cold]
    pub(super) fn must_pause(&self, session: &Session, first_arg: usize) -> bool {
        let may_write = |(command, args): (&Command, Args)| {
            let is_harmless = |flags: Flags| !flags.contains(Flags::WRITE);
            command.may_replicate()
                && !self.executor.host.script_flags(command, args).is_some_and(is_harmless)
        };
        let args = self.open.args.args(first_arg..self.open.args.len());
        let is_exempt = session.flags().contains(SessionFlags::REPLICA);
        table::resolve(args).ok().filter(|_| !is_exempt).is_some_and(|command| {
            let is_exec = matches!(command.control, Some(Control::Exec));
            self.clock.unix_ms < self.engine.pause.reads_until.load(Acquire)
                || may_write((command, args))
                || is_exec && self.transactions.queued(session).any(may_write)
        })
    }
}

//! CLIENT PAUSE: commands, or just those that may write, wait unread until a deadline.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Engine, Worker};
use crate::command::{Command, Control, Flags, table};
use crate::session::Session;

/// The Unix milliseconds until which each kind of command waits.
#[derive(Default)]
pub(super) struct Pause {
    writes_until: AtomicI64,
    reads_until: AtomicI64,
}

impl Engine {
    /// A pause that is in force is only ever lengthened, and made stricter.
    pub fn pause_clients(&self, until_ms: i64, reads_too: bool) {
        self.pause.writes_until.fetch_max(until_ms, Release);
        if reads_too {
            self.pause.reads_until.fetch_max(until_ms, Release);
        }
    }

    pub fn unpause_clients(&self) {
        self.pause.reads_until.store(0, Release);
        self.pause.writes_until.store(0, Release);
        (0..self.shards()).for_each(|core| self.doorbell(core).ring());
    }

    #[inline]
    pub fn is_paused(&self, now_ms: i64) -> bool {
        now_ms < self.pause.writes_until.load(Acquire)
    }
}

pub(super) fn may_write(command: &Command) -> bool {
    command.flags.contains(Flags::WRITE)
        || matches!(command.name, "eval" | "evalsha" | "fcall" | "publish" | "spublish" | "pfcount")
}

impl Worker {
    /// Whether the request just parsed must wait for the pause that is in force to end.
    #[cold]
    pub(super) fn must_pause(&self, session: &Session, first_arg: usize) -> bool {
        let args = self.open.args.args(first_arg..self.open.args.len());
        table::resolve(args).is_ok_and(|command| {
            let is_exec = matches!(command.control, Some(Control::Exec));
            self.clock.unix_ms < self.engine.pause.reads_until.load(Acquire)
                || may_write(command)
                || is_exec && self.transactions.queued(session).any(may_write)
        })
    }
}

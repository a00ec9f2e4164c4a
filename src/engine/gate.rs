//! States of the whole server in which commands are refused before they are planned.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Engine;
use crate::command::{Command, Flags};
use crate::config::Config;
use crate::resp::Error;

const SAVE_FAILED: Error = Error::fixed(
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to \
     disk. Commands that may modify the data set are disabled, because this instance is configured \
     to report errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). \
     Please check the Redis logs for details about the RDB error.",
);

#[derive(Default)]
pub struct Gate {
    loading: AtomicBool,
    save_failed: AtomicBool,
}

impl Engine {
    /// The error that a command gets because of the server's state, if any. A script's `flags`
    /// follow from what it declares.
    #[inline(always)]
    pub fn refusal(&self, command: &Command, flags: Flags, config: &Config) -> Option<Error> {
        if flags.contains(Flags::DENYOOM) && self.is_out_of_memory(config) {
            return Some(Error::OUT_OF_MEMORY);
        }
        if self.gate.has_save_failed() || self.log.is_failing() {
            // PING is refused along with writes, so that a health check notices.
            let needs_disk = flags.contains(Flags::WRITE) || command.name == "ping";
            if let Some(refusal) = self.disk_refusal(config).filter(|_| needs_disk) {
                return Some(refusal);
            }
        }
        let is_early = || self.gate.is_loading() && !flags.contains(Flags::LOADING);
        self.role_refusal(flags, config).or_else(|| is_early().then_some(Error::LOADING))
    }

    #[cold]
    fn disk_refusal(&self, config: &Config) -> Option<Error> {
        let stops_writes = config.stop_writes_on_bgsave_error && !config.save.0.is_empty();
        (stops_writes && self.gate.has_save_failed()).then_some(SAVE_FAILED).or(self.log.refusal())
    }
}

impl Gate {
    #[inline]
    pub fn is_loading(&self) -> bool {
        self.loading.load(Acquire)
    }

    pub fn set_loading(&self, loading: bool) {
        self.loading.store(loading, Release);
    }

    /// Whether a background save has failed since the last save that worked.
    #[inline]
    pub fn has_save_failed(&self) -> bool {
        self.save_failed.load(Acquire)
    }

    pub fn set_save_failed(&self, failed: bool) {
        self.save_failed.store(failed, Release);
    }
}

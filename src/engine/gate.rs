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
    /// The error that a command gets because of the server's state, if any.
    #[inline]
    pub fn refusal(&self, command: &Command, config: &Config) -> Option<Error> {
        if !self.gate.is_open()
            && let Err(refusal) = self.gate.check(command, config)
        {
            return Some(refusal);
        }
        self.log.refusal(command)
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

    /// Whether every command passes.
    #[inline]
    fn is_open(&self) -> bool {
        !self.is_loading() && !self.has_save_failed()
    }

    #[cold]
    fn check(&self, command: &Command, config: &Config) -> Result<(), Error> {
        // PING is refused along with writes, so that a health check notices.
        let needs_disk = command.flags.contains(Flags::WRITE) || command.name == "ping";
        let stops_writes = config.stop_writes_on_bgsave_error && !config.save.0.is_empty();
        if needs_disk && stops_writes && self.has_save_failed() {
            return Err(SAVE_FAILED);
        }
        if self.is_loading() && !command.flags.contains(Flags::LOADING) {
            return Err(Error::LOADING);
        }
        Ok(())
    }
}

//! Who writes the log and when, and what happens when the disk fails.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::disk::{Cache, Disk};
use super::writer::Writer;
use super::{Aof, TICK, wake};
use crate::config::Config;
use crate::resp::Error;
use crate::sync::lock;

const SYNC_INTERVAL: Duration = Duration::from_secs(1);

impl Aof {
    /// Has the pending log written, at the end of a core's turn. Returns whether the core must
    /// come back for more.
    #[inline]
    pub fn end_turn(&self, config: &Config) -> bool {
        let log = &self.engine.log;
        if !log.has_pending() || log.is_failing() {
            return false;
        }
        if self.policy(config) == "always" {
            wake(&self.syncer);
            return false;
        }
        // Either this gets the lock, or its holder sees what is pending once it has let go.
        fence(SeqCst);
        let Ok(mut writer) = self.writer.try_lock() else { return false };
        if let Err(cause) = self.write(&mut writer, &mut Cache) {
            self.report(Err(cause));
        }
        drop(writer);
        fence(SeqCst);
        log.has_pending()
    }

    #[inline]
    fn policy(&self, config: &Config) -> &'static str {
        let is_paused = config.no_appendfsync_on_rewrite && self.state().rewrites.time().is_some();
        if is_paused { "no" } else { config.appendfsync }
    }

    fn write(&self, writer: &mut Writer, disk: &mut impl Disk) -> io::Result<()> {
        if !writer.taken.is_empty() {
            writer.write(disk)?;
            self.engine.acknowledge_log();
        }
        self.engine.log.take(&mut writer.taken);
        while let Some(increment) = self.arriving.pop() {
            writer.add(increment);
        }
        writer.write(disk)?;
        self.engine.acknowledge_log();
        Ok(())
    }

    /// Takes the writer's role away from the end of a turn.
    fn as_writer<R>(&self, act: impl FnOnce(&mut Writer) -> R) -> R {
        let result = act(&mut lock(&self.writer));
        fence(SeqCst);
        if self.engine.log.has_pending() && !self.engine.log.is_failing() {
            self.engine.doorbell(0).ring();
        }
        result
    }

    /// Writes what is pending and syncs all that is written. `durably` holds replies back until
    /// then; otherwise the cores go on writing during the sync.
    fn sync(&self, durably: bool) -> io::Result<()> {
        let ring = &mut *lock(&self.ring);
        if !self.engine.log.is_recording() {
            return Ok(());
        }
        let (written, files, ticket) = self.as_writer(|writer| {
            let written =
                if durably { self.write(writer, ring) } else { self.write(writer, &mut Cache) };
            (written, mem::take(&mut writer.unsynced), self.engine.log.cleared())
        });
        if let Err(cause) = files.iter().try_for_each(|file| ring.sync(file)) {
            self.as_writer(|writer| {
                writer.unsynced.retain(|new| !files.iter().any(|old| Arc::ptr_eq(old, new)));
                writer.unsynced.splice(..0, files);
            });
            // The kernel drops the pages that it failed to write, so only a new base is sure.
            self.state().rewrites.is_needed = true;
            return Err(cause);
        }
        self.synced.store(ticket, Release);
        written
    }

    /// Waits until all that has been logged is on disk, or the disk has failed.
    pub fn sync_now(&self) {
        let result = self.sync(self.policy(&self.engine.config()) == "always");
        self.report(result);
    }

    /// Tries a failed write again, and lets go of the files that are no longer written.
    fn write_without_sync(&self) -> io::Result<()> {
        let (written, _to_close_unlocked) = self.as_writer(|writer| {
            let old = writer.unsynced.len().saturating_sub(1);
            let old: Vec<_> = writer.unsynced.drain(..old).collect();
            (self.write(writer, &mut Cache), old)
        });
        written
    }

    pub(super) fn keep_syncing(&self) -> ! {
        let (mut last_sync, mut pause) = (Instant::now(), TICK);
        loop {
            thread::park_timeout(pause);
            let is_due = || {
                last_sync.elapsed() >= SYNC_INTERVAL
                    || self.engine.log.is_failing()
                    || self.is_sync_awaited()
            };
            match self.policy(&self.engine.config()) {
                "everysec" if !is_due() => {}
                "no" => self.report(self.write_without_sync()),
                _ => {
                    last_sync = Instant::now();
                    self.sync_now();
                }
            }
            pause = self.end_waits().map_or(TICK, |next| next.min(TICK));
        }
    }

    fn report(&self, result: io::Result<()>) {
        match (result, self.engine.log.is_failing()) {
            (Err(cause), false) => {
                log::warn!("Refusing writes, because the AOF cannot be written: {cause}");
                let (cause, prefix) = (cause.to_string(), "MISCONF Errors writing to the AOF file");
                let cause = cause.split(" (os error").next().unwrap_or_default();
                self.engine.set_log_failing(Some(Error::new(format!("{prefix}: {cause}"))));
            }
            (Ok(()), true) => {
                log::warn!("Accepting writes again, now that the AOF can be written");
                self.engine.set_log_failing(None);
            }
            _ => {}
        }
    }
}

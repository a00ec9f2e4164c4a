//! Who writes the log and when, and what happens when the disk fails.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::disk::{Cache, Disk};
use super::writer::Writer;
use super::{Aof, TICK, wake};
use crate::config::Config;
use crate::resp::Error;
use crate::sync::lock;
use crate::text::strerror;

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
        let started = (config.latency_monitor_threshold > 0).then(Instant::now);
        if let Err(cause) = self.write(&mut writer, &mut Cache) {
            self.report(Err(cause));
        }
        drop(writer);
        started.inspect(|it| self.engine.statistics.note_spike("aof-write", it.elapsed(), config));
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
        if !self.engine.log.has_aof() {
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
            let mut state = self.state();
            (state.may_have_gap, state.rewrites.has_sync_failed) = (true, true);
            return Err(cause);
        }
        self.synced.store(ticket, Release);
        written
    }

    /// Waits until all that has been logged is on disk, or the disk has failed.
    pub fn sync_now(&self) {
        let (config, started) = (self.engine.config(), Instant::now());
        let durably = self.policy(&config) == "always";
        let result = self.sync(durably);
        if durably {
            self.engine.statistics.note_spike("aof-fsync-always", started.elapsed(), &config);
        }
        self.report(result);
    }

    /// Whether every effect up to this ticket would survive a loss of power.
    pub fn has_synced(&self, ticket: u64) -> bool {
        let state = self.state();
        state.is_whole && !state.may_have_gap && ticket <= self.synced.load(Acquire)
    }

    /// Has a joined batch synced without waiting for the second to end.
    pub fn sync_soon(&self, ticket: u64) {
        self.awaited.fetch_max(ticket, Release);
        wake(&self.syncer);
    }

    /// Has `tell` called whenever `has_synced` may have changed.
    pub fn on_sync(&self, tell: impl Fn() + Send + Sync + 'static) {
        assert!(self.on_sync.set(Box::new(tell)).is_ok(), "there is one listener");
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
        let mut last_sync = Instant::now();
        loop {
            thread::park_timeout(TICK);
            let is_due = || {
                last_sync.elapsed() >= SYNC_INTERVAL
                    || self.engine.log.is_failing()
                    || self.awaited.load(Acquire) > self.synced.load(Acquire)
            };
            match self.policy(&self.engine.config()) {
                "everysec" if !is_due() => {}
                "no" => self.report(self.write_without_sync()),
                _ => {
                    last_sync = Instant::now();
                    self.sync_now();
                }
            }
            self.on_sync.get().inspect(|tell| tell());
        }
    }

    fn report(&self, result: io::Result<()>) {
        match (result, self.engine.log.is_failing()) {
            (Err(cause), false) => {
                log::warn!("Refusing writes, because the AOF cannot be written: {cause}");
                let text = format!("MISCONF Errors writing to the AOF file: {}", strerror(&cause));
                self.engine.set_log_failing(Some(Error::new(text)));
            }
            (Ok(()), true) => {
                log::warn!("Accepting writes again, now that the AOF can be written");
                self.engine.set_log_failing(None);
            }
            _ => {}
        }
    }
}

//! Giving the AOF a new base. A rewrite also starts an AOF where there was none.
//!
//! A new increment is listed first, and takes the log from the snapshot's cut on. Once the snapshot
//! is on disk, the two replace all older files. The manifest is whole at every step.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::Context;
use crossbeam::channel;

use super::{Aof, Directory, State, TICK, spawn, wake};
use crate::config::Config;
use crate::persist::Persistence;
use crate::persist::aof_format::Part;
use crate::persist::history::Position;
use crate::persist::snapshot::{Failure, Order};
use crate::sync::lock;

/// The wait after a failure doubles each time, between these.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Rewrites {
    /// One is to start at once.
    is_requested: bool,
    /// A sync has failed since the last one started.
    pub(super) has_sync_failed: bool,
    running: Option<Running>,
    not_before: Option<Instant>,
    pub count: u64,
    pub consecutive_failures: u32,
    pub last_duration: Option<Duration>,
}

struct Running {
    started: Instant,
    order: Option<Arc<Order>>,
    is_abandoned: bool,
}

fn is_cancelled(cause: &anyhow::Error) -> bool {
    matches!(cause.downcast_ref(), Some(Failure::Cancelled))
}

impl Rewrites {
    /// How long the rewrite that is under way has taken.
    pub fn time(&self) -> Option<Duration> {
        let running = self.running.as_ref().filter(|running| !running.is_abandoned);
        running
            .map(|running| running.started.elapsed())
            .or(self.is_requested.then_some(Duration::ZERO))
    }

    fn is_abandoned(&self) -> bool {
        self.running.as_ref().is_none_or(|running| running.is_abandoned)
    }

    pub(super) fn abandon(&mut self) {
        self.is_requested = false;
        if let Some(running) = &mut self.running {
            running.is_abandoned = true;
            running.order.iter().for_each(|order| order.cancel());
        }
    }

    fn end(&mut self, result: &anyhow::Result<()>) {
        let running = self.running.take().expect("a rewrite was running");
        self.last_duration = Some(running.started.elapsed());
        match result {
            Ok(()) => (self.consecutive_failures, self.not_before) = (0, None),
            Err(cause) if is_cancelled(cause) => {}
            Err(_) => {
                let delay = FIRST_RETRY * 2u32.saturating_pow(self.consecutive_failures);
                self.not_before = Some(Instant::now() + delay.min(LAST_RETRY));
                self.consecutive_failures += 1;
            }
        }
    }
}

impl Aof {
    pub fn request_rewrite(&self) {
        self.state().rewrites.is_requested = true;
        wake(&self.rewriter);
    }

    /// Makes a base, and the increment that has had the log since its cut, the whole AOF.
    /// `is_live` says whether the increment still gets the log.
    pub(super) fn publish_base(
        &self,
        mut directory: Directory,
        base: Part,
        increment: Option<Part>,
        (position, offset): (Position, u64),
        is_live: impl FnOnce(&State) -> bool,
    ) -> anyhow::Result<()> {
        let size = directory.size(std::slice::from_ref(&base))?;
        directory.replace(base, increment);
        directory.stamp(position);
        directory.publish()?;

        let mut state = self.state();
        (state.is_whole, state.may_have_gap) = (is_live(&state), state.rewrites.has_sync_failed);
        (state.rewritten_size, state.rewritten_offset) = (size, offset);
        drop(state);
        directory.delete_history()
    }

    /// Follows a failure to give the AOF a base. No core may call this.
    pub(super) fn stop_unless_whole(self: &Arc<Self>) {
        if !self.state().is_whole && self.engine.log.has_aof() {
            // The log is going to a file that no manifest lists.
            let aof = Arc::clone(self);
            self.engine.run_everywhere(move |keys, _| aof.stop_logging(keys));
        }
    }

    fn is_rewrite_due(&self, state: &State, config: &Config) -> bool {
        let (size, percentage) = (self.size(state), config.auto_aof_rewrite_percentage);
        let has_grown = percentage > 0
            && size > config.auto_aof_rewrite_min_size as u64
            && (size - state.rewritten_size) * 100 / state.rewritten_size.max(1) >= percentage;
        let rewrites = &state.rewrites;
        let may_start =
            config.appendonly && rewrites.not_before.is_none_or(|it| it <= Instant::now());
        let is_unsound = state.may_have_gap || !state.is_whole;
        rewrites.is_requested || may_start && (has_grown || is_unsound)
    }
}

impl Persistence {
    pub(in crate::persist) fn start_rewriter(self: &Arc<Self>) -> io::Result<()> {
        let persistence = Arc::clone(self);
        spawn("aof-rewrite", &self.aof.rewriter, move || {
            loop {
                match persistence.rewrite_if_due() {
                    Ok(()) => {}
                    Err(cause) if is_cancelled(&cause) => {
                        log::info!("The AOF rewrite is cancelled")
                    }
                    Err(cause) => log::warn!("Cannot rewrite the AOF: {cause:#}"),
                }
                thread::park_timeout(TICK);
            }
        })
    }

    pub(in crate::persist) fn rewrite_if_due(self: &Arc<Self>) -> anyhow::Result<()> {
        let _rewriting = lock(&self.aof.rewriting);
        let mut state = self.aof.state();
        let config = self.engine.config();
        if !self.aof.is_rewrite_due(&state, &config) {
            return Ok(());
        }
        let rewrites = &mut state.rewrites;
        rewrites.running =
            Some(Running { started: Instant::now(), order: None, is_abandoned: false });
        (rewrites.is_requested, rewrites.count) = (false, rewrites.count + 1);
        rewrites.has_sync_failed = false;
        let was_whole = state.is_whole;
        drop(state);

        log::info!("Background append only file rewriting started");
        let result = self.rewrite(&config, was_whole);
        if result.is_ok() {
            log::info!("Background AOF rewrite finished successfully");
        } else {
            self.aof.stop_unless_whole();
        }
        self.aof.state().rewrites.end(&result);
        result
    }

    fn rewrite(self: &Arc<Self>, config: &Config, is_whole: bool) -> anyhow::Result<()> {
        Directory::claim(config)?;
        let mut directory = Directory::read(config)?;
        directory.prepare()?;
        let base = directory.manifest.next_base(&directory.stem);
        let increment =
            config.appendonly.then(|| directory.manifest.next_increment(&directory.stem));
        let file = increment.as_ref().map(|part| directory.open(part)).transpose()?;
        if is_whole {
            directory.manifest.increments.extend(increment.clone());
            directory.publish()?;
        }
        let path = directory.path.join(&base.name);
        let cut = self.write_base(path.clone(), file);
        let cut = cut.with_context(|| path.display().to_string())?;
        let is_live = |state: &State| config.appendonly && !state.rewrites.is_abandoned();
        self.aof.publish_base(directory, base, increment, cut, is_live)
    }

    /// Returns the cut's place in the history and in the log, which goes to `increment` from then.
    fn write_base(
        self: &Arc<Self>,
        path: PathBuf,
        increment: Option<File>,
    ) -> Result<(Position, u64), Failure> {
        let ((tell_cut, cut), (tell_end, end)) = (channel::bounded(1), channel::bounded(1));
        let (persistence, mut state) = (Arc::clone(self), self.aof.state());
        let running = state.rewrites.running.as_mut().filter(|running| !running.is_abandoned);
        running.ok_or(Failure::Cancelled)?.order.replace(self.snapshots.take(
            path,
            move |keys, engine| {
                let (mut aux, aof) = (persistence.describe(keys), &persistence.aof);
                aux.add("aof-base", 1);
                _ = tell_cut.send((aof.position(keys), engine.log.offset()));
                increment.into_iter().for_each(|file| aof.switch_to(file, 0, keys));
                aux
            },
            move |result| _ = tell_end.send(result),
        ));
        drop(state);
        end.recv().expect("a snapshot always reports its end")?;
        Ok(cut.recv().expect("a finished snapshot had a cut"))
    }
}

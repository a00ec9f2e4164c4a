//! Times one core's commands. The end of one is the start of the next, so each costs one reading
//! of the processor's counter.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use quanta::Clock;

use super::{SlowCommand, Statistics, Tally};
use crate::config::Config;
use crate::resp::Error;

pub(super) static CLOCK: LazyLock<Clock> = LazyLock::new(Clock::new);

pub struct Meter {
    pub all: Arc<Statistics>,
    own: Arc<Tally>,
    clock: Clock,
    last_reading: u64,
    ticks_per_usec: u64,
}

/// One that reports to nobody.
impl Default for Meter {
    fn default() -> Self {
        Self::new(Arc::new(Statistics::new(1)), 0)
    }
}

impl Meter {
    pub fn new(all: Arc<Statistics>, core: usize) -> Self {
        const SAMPLE: u64 = 1 << 30;
        Self {
            own: Arc::clone(&all.cores[core]),
            all,
            clock: CLOCK.clone(),
            last_reading: 0,
            ticks_per_usec: SAMPLE * 1000 / CLOCK.delta_as_nanos(0, SAMPLE),
        }
    }

    /// Leaves the time since the last reading out of the next command's.
    #[inline(always)]
    pub fn restart(&mut self) {
        self.last_reading = self.clock.raw();
    }

    /// When the command that is about to run starts.
    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.last_reading
    }

    /// Adds the time since `start` to a command's, and a call if `is_call`. Returns the time if
    /// it is worth `review`.
    #[inline(always)]
    pub fn stop(
        &mut self,
        command: usize,
        start: u64,
        is_call: bool,
        config: &Config,
    ) -> Option<u64> {
        self.restart();
        let ticks = self.last_reading.saturating_sub(start);
        self.own.add(command, is_call.into(), ticks);
        let is_notable = ticks > self.ticks_per_usec || config.slowlog_log_slower_than == 0;
        (is_notable && is_call).then_some(ticks)
    }

    /// Records a call's time wherever it belongs. `describe` gives its entry for the slow log,
    /// if it may have one.
    pub fn review(
        &mut self,
        (command, event): (usize, &'static str),
        ticks: u64,
        config: &Config,
        describe: impl FnOnce() -> Option<SlowCommand>,
    ) {
        let took = self.clock.delta(0, ticks);
        let threshold = u64::try_from(config.slowlog_log_slower_than).map(Duration::from_micros);
        let entry = threshold.is_ok_and(|least| took >= least).then(describe).flatten();
        self.own.edit(command, |totals| {
            totals.record(took);
            if entry.is_some() {
                totals.slow_calls += 1;
                totals.slow_time += took;
                totals.slowest = totals.slowest.max(took);
            }
        });
        if let Some(entry) = entry {
            self.all.slowlog().add(entry, took, config.slowlog_max_len);
        }
        self.all.note_spike(event, took, config);
    }

    /// Counts a call that has no time of its own.
    #[inline]
    pub fn count(&self, command: usize) {
        self.own.add(command, 1, 0);
    }

    /// Counts a call that ended in an error, but not the error.
    pub fn count_failure(&self, command: usize) {
        self.own.edit(command, |totals| totals.failed += 1);
    }

    #[cold]
    pub fn fail(&mut self, command: usize, error: &Error) {
        self.count_failure(command);
        self.count_error(error);
    }

    /// Counts a request that was refused, which may have named no command.
    #[cold]
    pub fn reject(&mut self, command: Option<usize>, error: &Error) {
        command.inspect(|&command| self.own.edit(command, |totals| totals.rejected += 1));
        self.count_error(error);
    }

    /// Counts an error, but against no command.
    pub fn count_error(&self, error: &Error) {
        self.own.add_error(error.text());
    }
}

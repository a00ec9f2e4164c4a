//! What the server measures of its commands: counts, times, errors and the slow log. Each core
//! writes its own tally, and a report adds them up.

mod meter;
mod rates;
mod serial;
mod slowlog;
mod spikes;
mod tally;

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub use meter::Meter;
pub use rates::Rates;
pub use serial::SerialStep;
pub use slowlog::{SlowCommand, Slowlog};
pub use spikes::{Series, Spikes};
use tally::Tally;
pub use tally::{CommandTotals, MOST_COMMANDS};

use crate::config::Config;
use crate::sync::lock;

pub struct Statistics {
    cores: Box<[Arc<Tally>]>,
    slowlog: Mutex<Slowlog>,
    spikes: Mutex<Spikes>,
    rates: Mutex<Rates>,
    /// Holding an inbox to push a batch, and adding a batch to the log.
    pub ordering: SerialStep,
    pub logging: SerialStep,
    /// Whether any client is in MONITOR.
    pub is_monitored: AtomicBool,
}

impl Statistics {
    pub fn new(cores: usize) -> Self {
        let (slowlog, spikes, rates, ordering, logging, is_monitored) = Default::default();
        let cores = (0..cores).map(|_| Arc::default()).collect();
        Self { cores, slowlog, spikes, rates, ordering, logging, is_monitored }
    }

    pub fn slowlog(&self) -> MutexGuard<'_, Slowlog> {
        lock(&self.slowlog)
    }

    pub fn spikes(&self) -> MutexGuard<'_, Spikes> {
        lock(&self.spikes)
    }

    pub fn rates(&self) -> MutexGuard<'_, Rates> {
        lock(&self.rates)
    }

    /// Tells LATENCY of an event, if it took long enough.
    #[inline]
    pub fn note_spike(&self, event: &'static str, took: Duration, config: &Config) {
        let threshold = config.latency_monitor_threshold;
        if threshold > 0 && took >= Duration::from_millis(threshold) {
            self.spikes().add(event, took.as_millis() as u64);
        }
    }

    /// The figures of each command that has any, by id.
    pub fn commands(&self) -> BTreeMap<usize, CommandTotals> {
        let mut totals = BTreeMap::new();
        self.cores.iter().for_each(|tally| tally.add_to(&mut totals));
        totals
    }

    /// The slow log's figures, of all commands together.
    pub fn slow_totals(&self) -> CommandTotals {
        let mut total = CommandTotals::default();
        self.cores.iter().for_each(|tally| tally.visit_rare(|own| total.absorb_slow(own)));
        total
    }

    pub fn calls(&self) -> u64 {
        self.cores.iter().map(|tally| tally.calls()).sum()
    }

    /// How many errors had each code, and how many there were in all.
    pub fn errors(&self) -> (BTreeMap<Vec<u8>, u64>, u64) {
        let mut by_code = BTreeMap::new();
        let total = self.cores.iter().map(|tally| tally.add_errors_to(&mut by_code)).sum();
        (by_code, total)
    }

    pub fn reset(&self) {
        self.cores.iter().for_each(|tally| tally.reset());
        self.ordering.reset();
        self.logging.reset();
        *self.rates() = Rates::default();
    }
}

fn unix_seconds() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

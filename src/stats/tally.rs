//! One core's counts. A quick command that succeeds costs two plain stores; the rest take a lock
//! that only a report contends for.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use hashbrown::HashMap;
use hdrhistogram::Histogram;

use super::meter::CLOCK;
use crate::session::Gauge;
use crate::sync::lock;

/// More than there are in the table.
pub const MOST_COMMANDS: usize = 512;
/// Scripts can make up error codes without end.
const MOST_ERROR_CODES: usize = 128;
const LONGEST_ERROR_CODE: usize = 32;
/// As in Redis, a longer time counts as this.
const LONGEST_USEC: u64 = 1_000_000;

pub(super) struct Tally {
    quick: [Quick; MOST_COMMANDS],
    rare: Mutex<Rare>,
}

#[derive(Default)]
struct Quick {
    calls: Gauge,
    ticks: Gauge,
}

#[derive(Default)]
struct Rare {
    commands: HashMap<usize, CommandTotals>,
    /// Each command's calls and ticks at the last reset, since only its core may write `Quick`.
    baselines: Vec<(u64, u64)>,
    errors: HashMap<Vec<u8>, u64>,
    error_count: u64,
}

#[derive(Default)]
pub struct CommandTotals {
    pub calls: u64,
    pub time: Duration,
    pub rejected: u64,
    pub failed: u64,
    /// Of the calls that reached the slow log.
    pub slow_calls: u64,
    pub slow_time: Duration,
    pub slowest: Duration,
    /// The microseconds of the calls that took more than one.
    lengthy: Option<Histogram<u64>>,
}

fn empty_histogram() -> Histogram<u64> {
    Histogram::new_with_max(LONGEST_USEC, 2).expect("the bounds are valid")
}

impl CommandTotals {
    pub(super) fn record(&mut self, took: Duration) {
        let usec = (took.as_nanos() as u64).div_ceil(1000);
        self.lengthy.get_or_insert_with(empty_histogram).saturating_record(usec);
    }

    /// Every call's time, rounded up to a microsecond.
    pub fn histogram(&self) -> Histogram<u64> {
        let mut histogram = self.lengthy.clone().unwrap_or_else(empty_histogram);
        histogram.saturating_record_n(1, self.calls.saturating_sub(histogram.len()));
        histogram
    }

    pub(super) fn absorb_slow(&mut self, other: &Self) {
        self.slow_calls += other.slow_calls;
        self.slow_time += other.slow_time;
        self.slowest = self.slowest.max(other.slowest);
    }

    fn absorb(&mut self, other: &Self) {
        self.rejected += other.rejected;
        self.failed += other.failed;
        self.absorb_slow(other);
        if let Some(lengthy) = &other.lengthy {
            *self.lengthy.get_or_insert_with(empty_histogram) += lengthy;
        }
    }
}

impl Default for Tally {
    fn default() -> Self {
        Self { quick: std::array::from_fn(|_| Quick::default()), rare: Mutex::default() }
    }
}

impl Tally {
    #[inline(always)]
    pub fn add(&self, command: usize, calls: u64, ticks: u64) {
        let quick = &self.quick[command % MOST_COMMANDS];
        quick.calls.add(calls);
        quick.ticks.add(ticks);
    }

    pub fn edit(&self, command: usize, edit: impl FnOnce(&mut CommandTotals)) {
        edit(lock(&self.rare).commands.entry(command).or_default());
    }

    pub fn add_error(&self, text: &[u8]) {
        let space = text.iter().take(LONGEST_ERROR_CODE).position(|&byte| byte == b' ');
        let code = space.map_or(&b"ERR"[..], |end| &text[..end]);
        let rare = &mut *lock(&self.rare);
        rare.error_count += 1;
        if rare.errors.len() < MOST_ERROR_CODES || rare.errors.contains_key(code) {
            *rare.errors.entry_ref(code).or_default() += 1;
        }
    }

    /// Each command's calls and ticks since the last reset.
    fn counts(&self, rare: &Rare) -> impl Iterator<Item = (u64, u64)> {
        self.quick.iter().enumerate().map(|(command, quick)| {
            let (calls, ticks) = rare.baselines.get(command).copied().unwrap_or_default();
            (quick.calls.get() - calls, quick.ticks.get() - ticks)
        })
    }

    pub fn visit_rare(&self, visit: impl FnMut(&CommandTotals)) {
        lock(&self.rare).commands.values().for_each(visit);
    }

    pub fn calls(&self) -> u64 {
        self.counts(&lock(&self.rare)).map(|(calls, _)| calls).sum()
    }

    pub fn add_to(&self, totals: &mut BTreeMap<usize, CommandTotals>) {
        let rare = lock(&self.rare);
        for (command, (calls, ticks)) in self.counts(&rare).enumerate() {
            if calls > 0 || ticks > 0 {
                let total = totals.entry(command).or_default();
                total.calls += calls;
                total.time += CLOCK.delta(0, ticks);
            }
        }
        rare.commands.iter().for_each(|(&id, own)| totals.entry(id).or_default().absorb(own));
    }

    /// Returns how many errors there were, with a counted code or not.
    pub fn add_errors_to(&self, by_code: &mut BTreeMap<Vec<u8>, u64>) -> u64 {
        let rare = lock(&self.rare);
        for (code, count) in &rare.errors {
            *by_code.entry(code.clone()).or_default() += count;
        }
        rare.error_count
    }

    pub fn reset(&self) {
        let mut rare = lock(&self.rare);
        let baselines = self.quick.iter().map(|it| (it.calls.get(), it.ticks.get())).collect();
        *rare = Rare { baselines, ..Rare::default() };
    }
}

//! Samples of how long a batch holds what all cores share, which bounds how far the server scales.

use std::sync::Mutex;
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::sync::lock;

pub struct SerialStep(Mutex<Histogram<u32>>);

impl Default for SerialStep {
    fn default() -> Self {
        Self(Mutex::new(Histogram::new_with_max(1_000_000, 2).expect("the bounds are valid")))
    }
}

impl SerialStep {
    /// Whether the batch with this ticket is one of those that are timed.
    #[inline]
    pub fn samples(ticket: u64) -> bool {
        ticket.is_multiple_of(61)
    }

    pub fn record(&self, took: Duration) {
        lock(&self.0).saturating_record(took.as_nanos() as u64);
    }

    pub fn median_nanoseconds(&self) -> u64 {
        lock(&self.0).value_at_quantile(0.5)
    }

    pub(super) fn reset(&self) {
        lock(&self.0).reset();
    }
}

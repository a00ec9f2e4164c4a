//! The events that passed `latency-monitor-threshold`.

use std::collections::{BTreeMap, VecDeque};

/// How many seconds with a spike are remembered for each event.
const HISTORY: usize = 160;

#[derive(Default)]
pub struct Spikes(pub BTreeMap<&'static str, Series>);

#[derive(Default)]
pub struct Series {
    /// Unix seconds, the oldest first, each with its worst time in milliseconds. Never empty.
    pub samples: VecDeque<(u64, u64)>,
    pub worst_ms: u64,
}

impl Spikes {
    pub(super) fn add(&mut self, event: &'static str, took_ms: u64) {
        let (series, now) = (self.0.entry(event).or_default(), super::unix_seconds());
        series.worst_ms = series.worst_ms.max(took_ms);
        let same_second = series.samples.pop_back_if(|(second, _)| *second == now);
        series.samples.push_back((now, same_second.map_or(took_ms, |(_, ms)| ms.max(took_ms))));
        if series.samples.len() > HISTORY {
            series.samples.pop_front();
        }
    }

    pub fn get(&self, event: &[u8]) -> Option<&Series> {
        self.0.get(str::from_utf8(event).ok()?)
    }
}

//! How fast counters have lately been rising.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

/// With ten samples a second, as in Redis.
const WINDOW: usize = 16;

#[derive(Default)]
pub struct Rates(BTreeMap<&'static str, VecDeque<(Instant, u64)>>);

impl Rates {
    pub fn sample(&mut self, counter: &'static str, now: Instant, value: u64) {
        let samples = self.0.entry(counter).or_default();
        if samples.len() > WINDOW {
            samples.pop_front();
        }
        samples.push_back((now, value));
    }

    pub fn per_second(&self, counter: &str) -> f64 {
        let ends = self.0.get(counter).and_then(|samples| samples.front().zip(samples.back()));
        ends.filter(|(first, last)| first.0 < last.0).map_or(0.0, |(first, last)| {
            last.1.saturating_sub(first.1) as f64 / (last.0 - first.0).as_secs_f64()
        })
    }
}

#[test]
fn a_rate_covers_only_the_latest_samples() {
    let (mut rates, start) = (Rates::default(), Instant::now());
    for second in 0..100 {
        let value = if second < 50 { 0 } else { second * 7 };
        rates.sample("calls", start + std::time::Duration::from_secs(second), value);
    }
    assert_eq!((rates.per_second("calls"), rates.per_second("other")), (7.0, 0.0));
}

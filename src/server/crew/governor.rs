//! Decides the crew's size. Whether more cores help depends on the clients and on what else the
//! host runs, so a larger crew is a trial, and is kept only if more commands get done.

use std::ops::{Range, RangeInclusive};
use std::time::{Duration, Instant};

const TRIAL: Duration = Duration::from_millis(40);
/// What a trial must gain. One that fails under overload leaves a backlog, which the next clears,
/// and so passes.
const GAIN: f64 = 1.1;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A crew shrinks if, over this long, fewer cores would each have been no busier than this.
const CALM: Duration = Duration::from_millis(100);
const COMFORTABLE: f64 = 0.7;

/// The whole process's totals at one time.
#[derive(Clone, Copy)]
pub struct Reading {
    pub at: Instant,
    pub commands: u64,
    pub cpu: Duration,
}

impl Reading {
    fn per_second(self, earlier: Self, amount: f64) -> f64 {
        amount / (self.at - earlier.at).as_secs_f64()
    }

    fn throughput_since(self, earlier: Self) -> f64 {
        self.per_second(earlier, self.commands.saturating_sub(earlier.commands) as f64)
    }

    fn cores_used_since(self, earlier: Self) -> f64 {
        self.per_second(earlier, self.cpu.saturating_sub(earlier.cpu).as_secs_f64())
    }
}

#[derive(Default)]
pub struct Governor {
    /// When the current trial, or the current watch for calm, began.
    since: Option<Reading>,
    /// In a trial, the size before it and the throughput then.
    before: Option<(usize, f64)>,
    next_trial: Option<Instant>,
}

impl Governor {
    /// Hears whether one core was saturated over `span`. Returns a size if the connections are to
    /// be dealt again.
    pub fn review(
        &mut self,
        size: usize,
        allowed: RangeInclusive<usize>,
        Range { start, end: now }: Range<Reading>,
        is_saturated: bool,
    ) -> Option<usize> {
        let (least, most) = allowed.into_inner();
        let since = *self.since.get_or_insert(start);
        let elapsed = now.at - since.at;
        let next = if size < least {
            self.before = None;
            Some(least)
        } else if let Some((old_size, old_throughput)) = self.before {
            if elapsed < TRIAL {
                return None;
            }
            self.before = None;
            let has_failed = now.throughput_since(since) <= old_throughput * GAIN;
            self.next_trial = has_failed.then(|| now.at + PAUSE_AFTER_FAILURE);
            Some(old_size.max(least)).filter(|&old_size| has_failed && old_size != size)
        } else if is_saturated && self.is_due(size, most, start..now) {
            self.before = Some((size, now.throughput_since(start)));
            Some(most.min(size * 2))
        } else if elapsed >= CALM {
            let needed = (now.cores_used_since(since) / COMFORTABLE).ceil() as usize;
            Some(needed.max(least)).filter(|&needed| needed < size)
        } else {
            return None;
        };
        self.since = Some(now);
        next
    }

    /// A crew that cannot grow is dealt again, if some of it is idle.
    fn is_due(&self, size: usize, most: usize, Range { start, end }: Range<Reading>) -> bool {
        let is_uneven = || size > 1 && end.cores_used_since(start) < size as f64 * COMFORTABLE;
        self.next_trial.is_none_or(|due| end.at >= due) && (size < most || is_uneven())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_millis(20);

    /// A server of eight cores, each of which can run a million commands a second.
    struct Model {
        governor: Governor,
        reading: Reading,
        size: usize,
        least: usize,
    }

    impl Model {
        fn new() -> Self {
            let reading = Reading { at: Instant::now(), commands: 0, cpu: Duration::ZERO };
            Self { governor: Governor::default(), reading, size: 1, least: 1 }
        }

        /// The size after each step, under a load of this many cores.
        fn run(&mut self, steps: usize, load: f64) -> Vec<usize> {
            let step = |_| {
                let (start, used) = (self.reading, load.min(self.size as f64));
                let cpu = STEP.mul_f64(used);
                let commands = start.commands + cpu.as_micros() as u64;
                self.reading = Reading { at: start.at + STEP, commands, cpu: start.cpu + cpu };
                let is_saturated = used > 0.9 * self.size as f64;
                let (span, allowed) = (start..self.reading, self.least..=8);
                let next = self.governor.review(self.size, allowed, span, is_saturated);
                self.size = next.unwrap_or(self.size);
                self.size
            };
            (0..steps).map(step).collect()
        }
    }

    #[test]
    fn the_crew_follows_the_load_up_and_down() {
        let mut model = Model::new();
        assert_eq!(model.run(50, 0.8), [1; 50]);
        assert_eq!(model.run(8, 100.0), [2, 2, 2, 4, 4, 4, 8, 8]);
        assert_eq!(model.run(50, 100.0), [8; 50]);
        assert_eq!(model.run(50, 2.5)[10..], [4; 40]);
        assert_eq!(model.run(50, 0.1)[10..], [1; 40]);
    }

    #[test]
    fn a_load_just_over_one_core_keeps_two() {
        assert_eq!(Model::new().run(200, 1.2), [2; 200]);
    }

    #[test]
    fn cores_that_gain_nothing_are_tried_once_a_second() {
        let sizes = Model::new().run(520, 1.0);
        assert_eq!(sizes.iter().filter(|&&size| size > 1).count(), 20);
    }

    #[test]
    fn the_least_size_holds_at_once() {
        let mut model = Model { least: 3, ..Model::new() };
        assert_eq!(model.run(50, 0.0), [3; 50]);
        model.least = 1;
        assert_eq!(model.run(10, 0.0)[5..], [1; 5]);
    }
}

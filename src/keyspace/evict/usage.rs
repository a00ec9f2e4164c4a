//! The 24 bits in which an entry records its use. What they mean depends on the policy:
//!
//! | policy | bits |
//! |--------|------|
//! | LFU    | the minute of the last use (16), and a logarithmic count of uses (8) |
//! | others | when it was last used: in ticks if lately, and otherwise in seconds |
//!
//! A busy cache can turn over within a second, so seconds alone could not order its keys.

use crate::rdb::Usage;

const TICK_MS: i64 = 16;
/// Stamps below this are ticks, which wrap after nine hours. The rest are seconds.
const TICKS: i64 = 1 << 21;
const SECONDS: i64 = (1 << 24) - TICKS;
/// `Stamp::aged` turns ticks into seconds after this long.
const LATELY_MS: i64 = 2 * 3_600_000;
/// Idle times stop here, a little before the seconds would wrap.
const LONGEST_IDLE_MS: i64 = 168 * 86_400_000;
/// A stamp up to an hour ahead has not wrapped: a snapshot reads stamps by the time of its cut.
const SKEW_MINUTES: u16 = 60;
const SKEW_TICKS: i64 = SKEW_MINUTES as i64 * 60_000 / TICK_MS;
/// A new key's count, which lets it outlast keys that have fallen out of use.
const FIRST_COUNT: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Stamp(pub(in crate::keyspace) u32);

impl Stamp {
    #[inline(always)]
    fn at(now_ms: i64) -> Self {
        Self((now_ms as u64 / TICK_MS as u64 % TICKS as u64) as u32)
    }

    fn idle_for(idle_ms: i64, now_ms: i64) -> Self {
        let then = now_ms - idle_ms.min(LONGEST_IDLE_MS);
        if idle_ms < LATELY_MS {
            return Self::at(then);
        }
        Self((TICKS + (then / 1000).rem_euclid(SECONDS)) as u32)
    }

    #[inline]
    pub fn idle_ms(self, now_ms: i64) -> i64 {
        let stamp = i64::from(self.0);
        if stamp >= TICKS {
            return (now_ms / 1000 - (stamp - TICKS)).rem_euclid(SECONDS) * 1000;
        }
        let ticks = (now_ms / TICK_MS + SKEW_TICKS - stamp).rem_euclid(TICKS) - SKEW_TICKS;
        (ticks * TICK_MS + now_ms % TICK_MS).max(0)
    }

    /// The same time in a form that will not wrap soon. Every stamp needs this every few hours.
    pub(super) fn aged(self, now_ms: i64) -> Self {
        Self::idle_for(self.idle_ms(now_ms), now_ms)
    }

    fn counted(count: u8, now_ms: i64) -> Self {
        Self(u32::from((now_ms / 60_000) as u16) << 8 | u32::from(count))
    }

    fn idle_minutes(self, now_ms: i64) -> u16 {
        let latest = ((now_ms / 60_000) as u16).wrapping_add(SKEW_MINUTES);
        latest.wrapping_sub((self.0 >> 8) as u16).saturating_sub(SKEW_MINUTES)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    LastUse,
    LastChange,
    Frequency,
}

/// Makes and reads stamps as the settings ask.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    pub measure: Measure,
    pub(super) log_factor: u64,
    /// How many idle minutes take one off a count; with 0, none do.
    pub(super) decay_minutes: u32,
}

impl Meter {
    /// The stamp of a key that is new, or has just changed under an LRM policy.
    #[inline(always)]
    pub fn fresh(&self, now_ms: i64) -> Stamp {
        match self.measure {
            Measure::Frequency => Stamp::counted(FIRST_COUNT, now_ms),
            _ => Stamp::at(now_ms),
        }
    }

    /// The stamp after one more use, unless uses are not recorded.
    #[inline(always)]
    pub fn used(&self, old: impl FnOnce() -> Stamp, now_ms: i64) -> Option<Stamp> {
        match self.measure {
            Measure::LastUse => Some(Stamp::at(now_ms)),
            Measure::LastChange => None,
            Measure::Frequency => Some(self.count_use(old(), now_ms)),
        }
    }

    /// The higher a count is, the less likely a use is to raise it.
    #[inline(never)]
    fn count_use(&self, old: Stamp, now_ms: i64) -> Stamp {
        let count = self.frequency(old, now_ms);
        let odds = u64::from(count.saturating_sub(FIRST_COUNT)) * self.log_factor;
        Stamp::counted(count.saturating_add(u8::from(fastrand::u64(..=odds) == 0)), now_ms)
    }

    #[inline]
    pub fn frequency(&self, stamp: Stamp, now_ms: i64) -> u8 {
        let decay = u32::from(stamp.idle_minutes(now_ms)).checked_div(self.decay_minutes);
        (stamp.0 & 0xFF).saturating_sub(decay.unwrap_or(0)) as u8
    }

    /// Higher for a key that is less worth keeping.
    #[inline]
    pub(super) fn coldness(&self, stamp: Stamp, now_ms: i64) -> u64 {
        if self.measure != Measure::Frequency {
            return stamp.idle_ms(now_ms) as u64;
        }
        u64::from(!self.frequency(stamp, now_ms)) << 16 | u64::from(stamp.idle_minutes(now_ms))
    }

    /// What a file says of a key with this stamp.
    pub fn saved(&self, stamp: Stamp, now_ms: i64) -> Usage {
        match self.measure {
            Measure::Frequency => Usage::Frequency(self.frequency(stamp, now_ms)),
            _ => Usage::IdleSeconds(stamp.idle_ms(now_ms) as u64 / 1000),
        }
    }

    /// The stamp of a key from a file or another server. Usage of the other kind is ignored.
    #[inline]
    pub fn restored(&self, usage: Option<Usage>, now_ms: i64) -> Stamp {
        match (usage, self.measure == Measure::Frequency) {
            (Some(Usage::Frequency(count)), true) => Stamp::counted(count, now_ms),
            (Some(Usage::IdleSeconds(idle)), false) => {
                Stamp::idle_for(idle.min(u32::MAX.into()) as i64 * 1000, now_ms)
            }
            _ => self.fresh(now_ms),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: i64 = 1_800_000_000_000;
    const HOUR: i64 = 3_600_000;

    #[test]
    fn an_aged_stamp_keeps_its_time_to_the_second_until_it_stops() {
        let mut stamp = Stamp::at(START);
        for idle in (0..400 * 24).step_by(5).map(|hours| hours * HOUR) {
            stamp = stamp.aged(START + idle);
            assert_eq!(stamp.idle_ms(START + idle), idle.min(LONGEST_IDLE_MS));
        }
    }

    #[test]
    fn a_stamp_from_just_ahead_is_not_idle() {
        assert_eq!(Stamp::at(START + 500).idle_ms(START), 0);
        assert_eq!(Stamp::counted(9, START + 120_000).idle_minutes(START), 0);
    }

    #[test]
    fn a_count_grows_ever_more_slowly_and_decays() {
        fastrand::seed(1);
        let meter = Meter { measure: Measure::Frequency, log_factor: 10, decay_minutes: 2 };
        let after = |uses| (0..uses).fold(meter.fresh(START), |it, _| meter.count_use(it, START));
        let count = |uses| meter.frequency(after(uses), START);
        assert_eq!((count(0), count(1), count(1_000_000)), (5, 6, 255));
        assert!((14..26).contains(&count(1000)));
        assert_eq!(meter.frequency(after(1), START + 5 * 60_000), 4);
        assert_eq!(meter.frequency(after(1), START + HOUR), 0);
    }
}

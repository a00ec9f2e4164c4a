//! The numbers that stand for placeholders.

use anyhow::{Result, ensure};

/// As wide as redis-benchmark's numbers, so that both tools reach the same keys.
pub const DIGITS: usize = 12;
/// The usual skew of cache benchmarks.
const ZIPF_EXPONENT: f64 = 0.99;

pub const PLACEHOLDERS: [(&str, Source); 7] = [
    ("{rand}", Source::Random),
    ("{zipf}", Source::Zipf),
    ("{seq}", Source::Sequence),
    ("{same}", Source::Same),
    ("{lap}", Source::Lap),
    ("{member}", Source::Member),
    ("{same-member}", Source::SameMember),
];

#[derive(Clone, Copy)]
pub enum Source {
    Random,
    Zipf,
    Sequence,
    Same,
    Lap,
    Member,
    SameMember,
}

/// What one connection drew last.
#[derive(Default)]
pub struct Last {
    key: u64,
    member: u64,
}

/// The numbers of one load, shared by its connections.
pub struct Numbers {
    keys: u64,
    members: u64,
    zipf: Zipf,
    random: fastrand::Rng,
    in_sequence: u64,
}

impl Numbers {
    pub fn new(keys: u64, members: u64, random: fastrand::Rng) -> Result<Self> {
        let fits = keys.max(members) <= 10u64.pow(DIGITS as u32);
        ensure!(fits, "numbers have at most {DIGITS} digits");
        Ok(Self { keys, members, zipf: Zipf::new(keys), random, in_sequence: 0 })
    }

    pub fn draw(&mut self, source: Source, last: &mut Last) -> u64 {
        match source {
            Source::Random => last.key = self.random.u64(..self.keys),
            Source::Zipf => last.key = self.zipf.draw(&mut self.random),
            Source::Sequence => {
                last.key = self.in_sequence % self.keys;
                self.in_sequence += 1;
            }
            Source::Same => {}
            Source::Lap => return self.in_sequence.saturating_sub(1) / self.keys,
            Source::Member => {
                last.member = self.random.u64(..self.members);
                return last.member;
            }
            Source::SameMember => return last.member,
        }
        last.key
    }
}

/// Ranks from zero, by inverting the continuous form of Zipf's law.
pub struct Zipf {
    keys: u64,
    area: f64,
}

impl Zipf {
    const POWER: f64 = 1.0 - ZIPF_EXPONENT;

    pub fn new(keys: u64) -> Self {
        Self { keys, area: (keys as f64 + 1.0).powf(Self::POWER) - 1.0 }
    }

    pub fn draw(&self, random: &mut fastrand::Rng) -> u64 {
        let rank = (1.0 + random.f64() * self.area).powf(Self::POWER.recip());
        (rank as u64).min(self.keys) - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_decade_of_zipf_ranks_is_about_as_popular() {
        let (zipf, mut random) = (Zipf::new(9_999), fastrand::Rng::with_seed(1));
        let mut decades = [0; 4];
        for _ in 0..40_000 {
            decades[(zipf.draw(&mut random) + 1).ilog10() as usize] += 1;
        }
        assert!(decades.iter().all(|count| (9_000..11_000).contains(count)), "{decades:?}");
    }

    #[test]
    fn laps_and_members_leave_the_key_alone() {
        let mut numbers = Numbers::new(2, 1_000, fastrand::Rng::with_seed(1)).unwrap();
        let mut last = Last::default();
        let mut draw = |source| numbers.draw(source, &mut last);
        for expected in [[0, 0], [1, 0], [0, 1], [1, 1]] {
            assert_eq!([draw(Source::Sequence), draw(Source::Lap)], expected);
            assert_eq!(draw(Source::Member), draw(Source::SameMember));
            assert_eq!(draw(Source::Same), expected[0]);
        }
    }
}

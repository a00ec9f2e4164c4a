//! What `maxmemory-policy` and its companions ask for.

use super::{Measure, Meter};
use crate::config::Config;
use crate::keyspace::{Entry, Table};

/// The keys that may be evicted.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    None,
    Volatile,
    All,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Order {
    Usage,
    Deadline,
    #[default]
    Random,
}

#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub scope: Scope,
    order: Order,
    pub meter: Meter,
    /// How many keys are looked at for each one evicted.
    pub(super) samples: usize,
}

impl Policy {
    #[inline]
    pub fn new(config: &Config) -> Self {
        let name = config.maxmemory_policy.as_bytes();
        let scope = match name {
            [b'a', ..] => Scope::All,
            [b'v', ..] => Scope::Volatile,
            _ => Scope::None,
        };
        let (order, measure) = match name.last_chunk() {
            Some(b"lru") => (Order::Usage, Measure::LastUse),
            Some(b"lrm") => (Order::Usage, Measure::LastChange),
            Some(b"lfu") => (Order::Usage, Measure::Frequency),
            Some(b"ttl") => (Order::Deadline, Measure::LastUse),
            _ => (Order::Random, Measure::LastUse),
        };
        let (log_factor, decay_minutes) = (config.lfu_log_factor, config.lfu_decay_time as u32);
        // A sweep that took every key it met would empty the table from one end.
        let samples = config.maxmemory_samples.max(2);
        Self { scope, order, meter: Meter { measure, log_factor, decay_minutes }, samples }
    }

    /// The meter for keys' usage, if the policy is one for which files hold that.
    pub fn saved_meter(&self) -> Option<Meter> {
        (self.order == Order::Usage).then_some(self.meter)
    }

    /// How many of a table's keys may be evicted.
    #[inline]
    pub(super) fn candidates_in(&self, table: &Table) -> usize {
        match self.scope {
            Scope::None => 0,
            Scope::Volatile => table.volatile(),
            Scope::All => table.dict().len(),
        }
    }

    /// Higher for a key that should go sooner.
    #[inline]
    pub(super) fn coldness(&self, entry: &Entry, now_ms: i64) -> u64 {
        match self.order {
            Order::Usage => self.meter.coldness(entry.stamp(), now_ms),
            Order::Deadline => entry.deadline().map_or(0, |deadline| i64::MAX.abs_diff(deadline)),
            Order::Random => fastrand::u64(..),
        }
    }
}

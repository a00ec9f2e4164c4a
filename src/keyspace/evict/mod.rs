//! Choosing keys to evict. A round samples each table at hand in proportion to its size, and
//! evicts the coldest few of them all, so a table of hot keys loses none while another has colder.

mod held;
mod policy;
mod tidy;
mod usage;

use std::cmp::Reverse;

pub use held::Held;
pub use policy::{Policy, Scope};
pub use usage::{Measure, Meter, Stamp};

use super::{Access, Keyspace, Shard, reclaim};
use crate::config::Config;
use crate::memory::{self, release};
use crate::resp::ArgStore;
use crate::value::{Key, Keyed};

/// The bounds of a round's sample. The largest stays in the processor's nearest caches.
const LEAST_SAMPLE: usize = 64;
const MOST_SAMPLE: usize = 320;
/// The work in a slice, in keys looked at: about a third of a millisecond.
const SLICE: usize = 16_384;
/// The work of evicting a key, and of a step in freeing a large value.
const EVICTION_WORK: usize = 4;
const FREEING_WORK: usize = 512;
/// How many of a collection's elements its size is judged by.
const SIZE_SAMPLES: usize = 32;
/// At the limit, at most one in this many of the slabs' pages is left spare.
const SPARE_SHARE: usize = 12;
const SPARE_SHARE_IF_SHORT: usize = 32;
/// How much of a slice may go on keeping it so.
const COMPACTION_SLICE: usize = SLICE / 4 * 3;

/// The keys that a round chose, coldest first, and their databases.
#[derive(Default)]
struct Victims {
    keys: ArgStore,
    dbs: Vec<usize>,
}

impl Keyspace {
    /// Takes the eviction settings, before each run of commands.
    #[inline]
    pub fn apply_policy(&mut self, config: &Config) {
        self.round.policy = Policy::new(config);
        self.round.unlinks = super::effects::Unlinks::new(config);
    }

    #[inline]
    pub fn policy(&self) -> &Policy {
        &self.round.policy
    }

    /// How many of a shard's keys may be evicted.
    pub fn evictable(&self, shard: &Shard) -> usize {
        shard.tables().map(|table| self.policy().candidates_in(table)).sum()
    }

    fn evictable_at_hand(&self) -> usize {
        self.shards().map(|shard| self.evictable(shard)).sum()
    }

    /// Evicts one slice of keys from the shards at hand, or as many as bring the memory that is
    /// counted down to `target`. A key is expected to free `key_size` bytes.
    pub fn evict_slice(&mut self, target: usize, key_size: usize) {
        let (mut work, mut victims) = (0, Victims::default());
        // What eviction frees may be of no use to keys of other sizes until it is in whole pages.
        let share = if release::is_short() { SPARE_SHARE_IF_SHORT } else { SPARE_SHARE };
        for shard in self.shards_mut() {
            work += shard.compact(share, COMPACTION_SLICE.saturating_sub(work));
        }
        work = work.min(COMPACTION_SLICE);
        // A shard by itself has only so many of the server's coldest keys.
        let is_alone = self.shards().count() < self.shards.len();
        let slice = if is_alone { SLICE.min(work + self.evictable_at_hand() / 2) } else { SLICE };
        while work < slice {
            let excess = memory::counted().saturating_sub(target);
            if excess == 0 {
                return;
            }
            // Memory that is on its way out must not cost further keys.
            if reclaim::pending() > 0 {
                work += if reclaim::step() { FREEING_WORK } else { SLICE };
                continue;
            }
            let Some(sampled) = self.choose(excess.div_ceil(key_size.max(1)), &mut victims) else {
                return;
            };
            work += sampled + victims.dbs.len() * EVICTION_WORK;
            for (key, &db) in victims.keys.all().iter().zip(&victims.dbs) {
                self.evict_key(db, Key::new(key));
                if memory::counted() <= target || reclaim::pending() > 0 {
                    break;
                }
            }
        }
    }

    fn evict_key(&mut self, db: usize, key: Key) {
        self.select(db);
        self.begin_unit();
        let mut slot = self.open(key, Access::Write);
        let size = slot.entry().filter(|_| Held::is_possible()).map(|it| it.memory(SIZE_SAMPLES));
        slot.evict();
        size.inspect(|&size| Held::note_evicted(db, key, size));
    }

    /// Chooses at most `wanted` keys. Returns how many it looked for, unless none may be evicted.
    fn choose(&self, wanted: usize, victims: &mut Victims) -> Option<usize> {
        let (policy, now_ms) = (self.policy(), self.now_ms());
        let total = self.evictable_at_hand();
        let size = wanted.saturating_mul(policy.samples).clamp(LEAST_SAMPLE, MOST_SAMPLE);
        let mut sample = Vec::with_capacity(size + LEAST_SAMPLE);
        for (db, table) in self.shards().flat_map(|shard| shard.tables().enumerate()) {
            let share = (policy.candidates_in(table) * size).div_ceil(total.max(1));
            let add = |entry| sample.push((0, db, entry));
            match policy.scope {
                _ if share == 0 => {}
                Scope::Volatile => table.sample_timed(share, add),
                _ => table.sample(share, add),
            }
        }
        // Apart from the sampling, which has asked for the entries to be loaded meanwhile.
        sample.retain(|(.., entry)| policy.scope == Scope::All || entry.deadline().is_some());
        sample.iter_mut().for_each(|(cold, _, entry)| *cold = policy.coldness(entry, now_ms));
        let count = wanted.min(sample.len().div_ceil(policy.samples));
        if count < sample.len() {
            sample.select_nth_unstable_by_key(count, |&(cold, ..)| Reverse(cold));
            sample.truncate(count);
        }
        sample.sort_unstable_by_key(|&(cold, ..)| Reverse(cold));
        victims.keys.clear();
        victims.dbs.clear();
        for (_, db, entry) in sample {
            victims.keys.push(entry.key());
            victims.dbs.push(db);
        }
        (total > 0).then_some(size)
    }
}

//! Keeps the server within `maxmemory`. A core that finds it over the limit submits a chore that
//! evicts a slice of keys. Clients go on meanwhile, unless they are outrunning it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicIsize, AtomicUsize};
use std::time::Instant;

use crossbeam::utils::CachePadded;
use smallvec::SmallVec;

use super::{Engine, Worker};
use crate::config::Config;
use crate::keyspace::evict::{Policy, Scope};
use crate::keyspace::{Keyspace, reclaim};
use crate::memory::{self, release};
use crate::script::running;

/// With this many keys each, the hash has made every shard a fair sample of the whole.
const FAIR_SAMPLE: usize = 4096;
/// How much of what a lower limit calls for is evicted before the next command.
const EVICTED_AT_ONCE: usize = 4 << 20;

/// How far clients may push the excess back up before they wait.
fn slack(config: &Config) -> isize {
    (config.maxmemory / 64).max(256 << 10) as isize
}

/// Eviction goes a little below the limit, so that not every write needs a chore.
fn target(config: &Config) -> usize {
    config.maxmemory - (config.maxmemory / 1024).min(128 << 10)
}

#[inline]
fn excess(config: &Config) -> usize {
    if config.maxmemory == 0 { 0 } else { memory::counted().saturating_sub(config.maxmemory) }
}

#[derive(Default)]
pub struct Budget {
    /// The memory in use before any key was loaded or any client came.
    pub startup: usize,
    shards: Box<[CachePadded<ShardState>]>,
    /// Whether clients wait.
    stalled: CachePadded<AtomicBool>,
    /// When the server went over the limit, in Unix milliseconds, or 0 if it is under it.
    over_since: AtomicI64,
    /// The least that the excess has been since then.
    least_excess: AtomicIsize,
    /// The milliseconds of earlier spells over the limit.
    time_over: AtomicI64,
}

#[derive(Default)]
struct ShardState {
    evictable: AtomicUsize,
    has_chore: AtomicBool,
}

impl Budget {
    pub fn new(config: &Config) -> Self {
        release::start(config.shards, !config.disable_thp);
        release::set_limit(config.maxmemory);
        let shards = (0..config.shards).map(|_| Default::default()).collect();
        Self { shards, startup: memory::used(), ..Self::default() }
    }

    /// How many milliseconds the server has been over the limit: in this spell, and in all.
    pub fn time_over(&self, now_ms: i64) -> (i64, i64) {
        let since = self.over_since.load(Relaxed);
        let current = if since == 0 { 0 } else { (now_ms - since).max(0) };
        (current, current + self.time_over.load(Relaxed))
    }

    pub fn reset_stats(&self) {
        self.time_over.store(0, Relaxed);
    }
}

impl Engine {
    /// Whether commands that may take more memory must be refused.
    #[inline]
    pub fn is_out_of_memory(&self, config: &Config) -> bool {
        excess(config) > 0 && self.is_beyond_help(config)
    }

    #[cold]
    fn is_beyond_help(&self, config: &Config) -> bool {
        // The last key or large value may have been freed since the caller looked.
        !self.can_free(config) && self.heeds_limit(config) && excess(config) > 0
    }

    fn heeds_limit(&self, config: &Config) -> bool {
        !(self.gate.is_loading() || self.role.is_replica() && config.replica_ignore_maxmemory)
    }

    fn may_evict(&self, config: &Config, now_ms: i64) -> bool {
        self.heeds_limit(config) && !self.is_paused(now_ms)
    }

    fn can_free(&self, config: &Config) -> bool {
        let has_keys = || self.budget.shards.iter().any(|it| it.evictable.load(Relaxed) > 0);
        Policy::new(config).scope != Scope::None && has_keys() || reclaim::pending() > 0
    }

    /// Tells the other cores how many keys the shards at hand could lose.
    #[inline]
    pub fn note_evictable(&self, keys: &Keyspace) {
        if keys.policy().scope != Scope::None {
            for shard in keys.shards() {
                let (noted, count) =
                    (&self.budget.shards[shard.id].evictable, keys.evictable(shard));
                if noted.load(Relaxed) != count {
                    noted.store(count, Relaxed);
                }
            }
        }
    }

    /// Follows a change of the limit or the policy. The caller holds every shard.
    pub fn change_budget(&self, keys: &mut Keyspace) {
        let config = &self.config();
        release::set_limit(config.maxmemory);
        keys.apply_policy(config);
        self.note_evictable(keys);
        let left = excess(config).saturating_sub(EVICTED_AT_ONCE);
        if excess(config) > 0 {
            self.budget.least_excess.store(left as isize - slack(config), Relaxed);
        }
        self.review_budget(config, keys.now_ms());
    }

    /// Decides whether clients wait. Returns whether there is memory to free now.
    fn review_budget(&self, config: &Config, now_ms: i64) -> bool {
        let (budget, excess) = (&self.budget, excess(config) as isize);
        let (mut has_work, mut stalls) = (false, false);
        if excess > 0 {
            _ = budget.over_since.compare_exchange(0, now_ms, Relaxed, Relaxed);
            if self.may_evict(config, now_ms) {
                let least = budget.least_excess.fetch_min(excess, Relaxed);
                has_work = self.can_free(config);
                stalls = has_work && excess > least.saturating_add(slack(config));
            } else {
                budget.least_excess.store(excess, Relaxed);
            }
        } else if budget.over_since.load(Relaxed) != 0 {
            budget.time_over.fetch_add(budget.time_over(now_ms).0, Relaxed);
            budget.over_since.store(0, Relaxed);
            budget.least_excess.store(0, Relaxed);
        }
        if budget.stalled.load(Relaxed) != stalls {
            budget.stalled.store(stalls, Relaxed);
            self.ring_all();
        }
        has_work
    }

    /// The shards for a core's next eviction, and how many keys the server could lose. While they
    /// are much alike, any one's coldest keys are as cold as another's, so one will do, and cores
    /// evict in parallel. Otherwise their keys must be compared.
    fn shards_to_evict_from(&self, home: usize) -> (SmallVec<[usize; 8]>, usize) {
        let counts: SmallVec<[_; 8]> =
            self.budget.shards.iter().map(|it| it.evictable.load(Relaxed)).collect();
        let ids = 0..counts.len();
        let fullest = ids.clone().max_by_key(|&id| counts[id]).expect("there is a shard");
        let most = counts[fullest];
        let shards = if counts.iter().any(|&count| count < FAIR_SAMPLE.max(most - most / 4)) {
            ids.collect()
        } else if counts[home] >= most - most / 64 {
            SmallVec::from_slice(&[home])
        } else {
            SmallVec::from_slice(&[fullest])
        };
        (shards, counts.iter().sum())
    }

    fn evict(&self, keys: &mut Keyspace, evictable: usize) {
        let config = &self.config();
        if excess(config) > 0 && self.may_evict(config, keys.now_ms()) {
            let (started, before) = (Instant::now(), memory::counted());
            keys.evict_slice(target(config), before / evictable.max(1));
            memory::publish();
            release::note_evicted(before.saturating_sub(memory::counted()));
            self.statistics.note_spike("eviction-cycle", started.elapsed(), config);
        }
        self.note_evictable(keys);
    }
}

impl Worker {
    #[inline]
    pub(super) fn is_out_of_memory(&mut self) -> bool {
        self.engine.is_out_of_memory(self.executor.config.get(&self.engine))
    }

    /// Whether clients must wait for eviction to catch up.
    #[inline]
    pub(super) fn awaits_eviction(&self) -> bool {
        // A busy script holds eviction up, and SCRIPT KILL must still be heard.
        self.engine.budget.stalled.load(Relaxed) && running::busy().is_none()
    }

    /// Called after each batch of clients' commands is submitted, and at each end of a turn.
    #[inline]
    pub(super) fn make_room(&mut self) {
        let (engine, config) = (&self.engine, self.executor.config.get(&self.engine));
        let budget = &engine.budget;
        let matters = config.maxmemory != 0
            || budget.over_since.load(Relaxed) != 0
            || budget.stalled.load(Relaxed);
        if !matters {
            return;
        }
        // The cores that have large values to free keep turning, and so come back here.
        if engine.review_budget(config, self.clock.unix_ms) && reclaim::pending() == 0 {
            self.submit_eviction();
        }
    }

    fn submit_eviction(&mut self) {
        let (shards, evictable) = self.engine.shards_to_evict_from(self.core);
        let (first, core) = (shards[0], self.core);
        if self.engine.budget.shards[first].has_chore.swap(true, Relaxed) {
            return;
        }
        let chore = move |keys: &mut Keyspace, engine: &Engine| {
            engine.evict(keys, evictable);
            engine.budget.shards[first].has_chore.store(false, Relaxed);
            if engine.review_budget(&engine.config(), keys.now_ms()) {
                engine.doorbell(core).ring();
            }
        };
        self.submit_chore(&shards, Box::new(chore));
    }
}

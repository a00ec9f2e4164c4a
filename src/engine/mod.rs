//! Turns requests into batches, gives the batches one order, and runs them on the shards.
//! No sockets and no disk.

pub mod access;
mod admission;
mod batch;
mod blocking;
mod busy;
mod chore;
mod deliver;
pub mod evict;
mod gate;
pub mod log;
mod manner;
mod order;
mod pausable;
mod pause;
mod plan;
mod post;
mod prefetch;
pub mod role;
mod run;
mod slices;
mod submit;
mod transaction;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crossbeam::queue::SegQueue;
use crossbeam::utils::CachePadded;
pub use deliver::{Recipient, ShareEnd, Stamp};
pub use gate::Gate;
pub use log::Log;
pub use order::Doorbell;
pub use plan::Fed;
pub use worker::{Clock, Worker};

use crate::config::Config;
use crate::keyspace::Shard;
use crate::stats::Statistics;
use crate::sync::lock;

/// What all cores share.
pub struct Engine {
    inboxes: order::Inboxes<Box<Shard>, batch::Job, blocking::SpanningKeys>,
    desks: Box<[Desk]>,
    sequence: CachePadded<Sequence>,
    pub log: CachePadded<Log>,
    sorting_office: CachePadded<Mutex<post::SortingOffice>>,
    pub gate: Gate,
    pub statistics: Arc<Statistics>,
    pub access: access::Access,
    pub budget: evict::Budget,
    pub role: role::Role,
    config: Mutex<Arc<Config>>,
    config_version: AtomicU64,
    /// No batch runs at an earlier time than this. Only the holder of every shard raises it.
    earliest_ms: AtomicI64,
    pause: pause::Pause,
    /// Whether the active expiry cycle runs.
    pub active_expiry: AtomicBool,
    /// Whether the cores leave out their periodic housekeeping.
    pub housekeeping_paused: AtomicBool,
}

/// What other cores need to reach of one core and its shard.
#[derive(Default)]
struct Desk {
    mailbox: SegQueue<post::Parcel>,
    chores: SegQueue<(Vec<usize>, chore::Chore)>,
    slices: SegQueue<slices::Sliced>,
    slicing_core: AtomicUsize,
    expiring: AtomicBool,
    /// A moving average of the shard's nanoseconds per operation.
    operation_cost: CachePadded<AtomicU32>,
}

#[derive(Default)]
struct Sequence {
    last_ticket: AtomicU64,
    now_ms: AtomicI64,
}

impl Engine {
    /// Takes one doorbell for each of the configured shards.
    pub fn new(config: Config, doorbells: Vec<Doorbell>) -> Self {
        assert_eq!(doorbells.len(), config.shards);
        let shards = (0..config.shards).map(|id| Box::new(Shard::new(id, config.databases)));
        Self {
            inboxes: order::Inboxes::new(shards.zip(doorbells)),
            desks: (0..config.shards)
                .map(|id| Desk { slicing_core: id.into(), ..Desk::default() })
                .collect(),
            sequence: CachePadded::default(),
            log: CachePadded::default(),
            sorting_office: CachePadded::default(),
            gate: Gate::default(),
            statistics: Arc::new(Statistics::new(config.shards)),
            access: access::Access::new(&config),
            budget: evict::Budget::new(&config),
            role: role::Role::default(),
            config: Mutex::new(Arc::new(config)),
            config_version: AtomicU64::new(0),
            earliest_ms: AtomicI64::new(0),
            pause: pause::Pause::default(),
            active_expiry: AtomicBool::new(true),
            housekeeping_paused: AtomicBool::new(false),
        }
    }

    pub fn shards(&self) -> usize {
        self.desks.len()
    }

    pub fn doorbell(&self, core: usize) -> &Doorbell {
        self.inboxes.doorbell(core)
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.config))
    }

    /// Called by a command that holds every shard, so the change has one place in the order.
    pub fn set_config(&self, config: Config) {
        *lock(&self.config) = Arc::new(config);
        self.config_version.fetch_add(1, Ordering::Release);
    }
}

/// A core's own reference to the settings.
struct CachedConfig {
    config: Arc<Config>,
    version: u64,
}

impl CachedConfig {
    fn new(engine: &Engine) -> Self {
        let version = engine.config_version.load(Ordering::Acquire);
        Self { config: engine.config(), version }
    }

    #[inline]
    fn get(&mut self, engine: &Engine) -> &Config {
        if self.version != engine.config_version.load(Ordering::Acquire) {
            *self = Self::new(engine);
        }
        &self.config
    }
}

//! One core's side of the engine. Each turn it is fed requests, submits them, runs shards and
//! delivers replies; those steps have a file each.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::Engine;
use super::batch::Batch;
use super::blocking::Waits;
use super::post::Parcel;
use super::run::Executor;
use super::transaction::Transactions;
use crate::command::Host;
use crate::config::Config;
use crate::keyspace::Shard;

/// The time at which a core's turn began.
#[derive(Clone, Copy)]
pub struct Clock {
    pub instant: Instant,
    pub unix_ms: i64,
}

impl Clock {
    pub fn now() -> Self {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { instant: Instant::now(), unix_ms: since_epoch.as_millis() as i64 }
    }
}

pub struct Worker {
    pub(super) engine: Arc<Engine>,
    pub(super) core: usize,
    pub(super) clock: Clock,
    pub(super) executor: Executor,
    pub(super) held_shards: Vec<(usize, Box<Shard>)>,
    /// The batch being filled, those submitted and not yet delivered, and those to reuse.
    pub(super) open: Batch,
    pub(super) in_flight: VecDeque<Arc<Batch>>,
    pub(super) spare: Vec<Arc<Batch>>,
    /// The latest batch's ticket, and its session if it had just one.
    pub(super) last_ticket: u64,
    pub(super) last_session: Option<u64>,
    /// The mailbox's first parcel, while it waits for earlier replies.
    pub(super) parcel: Option<Parcel>,
    pub(super) commands: u64,
    pub(super) last_slice_end: Instant,
    pub(super) waits: Waits,
    pub(super) transactions: Transactions,
}

impl Worker {
    pub fn new(engine: Arc<Engine>, host: Arc<dyn Host>, core: usize) -> Self {
        Self {
            core,
            clock: Clock::now(),
            executor: Executor::new(Arc::clone(&engine), host, core),
            held_shards: Vec::new(),
            open: Batch::new(core, engine.shards()),
            in_flight: VecDeque::new(),
            spare: Vec::new(),
            last_ticket: 0,
            last_session: None,
            parcel: None,
            commands: 0,
            last_slice_end: Instant::now(),
            waits: Waits::default(),
            transactions: Transactions::default(),
            engine,
        }
    }

    pub fn config(&mut self) -> &Config {
        self.executor.config.get(&self.engine)
    }

    /// How many commands this core has taken from its connections.
    pub fn commands(&self) -> u64 {
        self.commands
    }

    /// Says that only the first `cores` have busy connections, so the rest are better left asleep.
    pub fn set_serving_cores(&mut self, cores: usize) {
        self.executor.serving_cores = cores;
    }

    /// Starts a turn, and runs this core's shard if another core left it work.
    pub fn begin_turn(&mut self, clock: Clock) {
        self.clock = clock;
        self.executor.begin_turn();
        if self.engine.doorbell(self.core).answer() {
            self.executor.resume_script();
            self.drive(self.core);
        }
        self.make_room();
    }

    /// Submits the turn's last requests, and the housekeeping that is due.
    pub fn end_turn(&mut self) {
        self.time_out_waits();
        self.submit();
        self.submit_chores();
        self.submit_slice();
    }

    /// Spare batches are as many and as large as the last burst made them.
    pub fn free_spares(&mut self) {
        self.spare.clear();
    }

    pub(super) fn drive(&mut self, shard: usize) {
        self.engine.inboxes.drive(shard, &mut self.executor, &mut self.held_shards);
    }
}

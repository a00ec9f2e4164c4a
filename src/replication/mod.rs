//! The primary's and the replica's ends of the log, in Redis's protocol.
//!
//! Streaming is the cores' work: a replica is a connection that is fed from the backlog, and the
//! primary is one whose commands are run. A thread makes each link to a primary and loads its
//! snapshot. Another, the keeper, does what is due by the clock.

mod channel;
mod full_sync;
mod handover;
mod handshake;
mod history;
mod link;
mod primary;
mod replica;
mod roles;
mod upstream;
mod waits;

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub use channel::Parts;
pub use handover::{Departure, Failover, FailoverPlan};
use hashbrown::HashMap;
pub use history::{History, Id};
pub use link::Link;
pub use replica::{Announced, Replica};
pub use upstream::{Address, Phase, Upstream};
pub use waits::{Wait, Wanted};

use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::persist::{Persistence, threads};
use crate::session::Session;
use crate::sync::lock;

/// How often the keeper looks round while there is a stream.
const TICK: Duration = Duration::from_millis(100);

/// What replication needs of the layer above.
pub trait Host: Send + Sync {
    /// Puts the link to the primary on a core.
    fn adopt(&self, parts: Parts, link: Link) -> io::Result<()>;

    /// Called once the settings name another primary, or none.
    fn role_changed(&self);

    /// Ends every blocked command. Every shard is held.
    fn release_blocked(&self, keys: &mut Keyspace);
}

pub struct Replication {
    engine: Arc<Engine>,
    persistence: Arc<Persistence>,
    /// It is locked after `waits`, and before any replica.
    state: Mutex<State>,
    waits: Mutex<waits::Waits>,
    pub counters: Counters,
    host: OnceLock<Arc<dyn Host>>,
    keeper: OnceLock<Thread>,
}

pub struct State {
    pub history: History,
    pub replicas: Vec<Arc<Replica>>,
    pub upstream: Option<Arc<Upstream>>,
    pub failover: Option<Arc<Failover>>,
    /// The shutdowns under way, those of them that are waiting for replicas, and how often those
    /// have been called off.
    departures: usize,
    waiting_departures: usize,
    aborted_departures: u64,
    /// What clients that have yet to ask for the stream have said of themselves, by their ids.
    candidates: HashMap<u64, (Weak<Session>, Announced)>,
    /// The stream before this offset may hold commands that Valkey refuses.
    fit_for_valkey_from: u64,
    last_ping: Instant,
    last_had_replicas: Instant,
}

#[derive(Default)]
pub struct Counters {
    pub full_syncs: AtomicU64,
    pub partial_syncs: AtomicU64,
    pub refused_partial_syncs: AtomicU64,
    pub bytes_in: AtomicU64,
    pub bytes_out: AtomicU64,
    /// The errors that the primary's commands have met here.
    pub unexpected_errors: AtomicU64,
}

impl Replication {
    pub fn new(persistence: Arc<Persistence>) -> Arc<Self> {
        let (engine, now) = (Arc::clone(&persistence.engine), Instant::now());
        let state = Mutex::new(State {
            history: History::new(Id::random()),
            replicas: Vec::new(),
            upstream: None,
            failover: None,
            departures: 0,
            waiting_departures: 0,
            aborted_departures: 0,
            candidates: HashMap::new(),
            fit_for_valkey_from: 0,
            last_ping: now,
            last_had_replicas: now,
        });
        let (waits, counters, host, keeper) = Default::default();
        Arc::new(Self { engine, persistence, state, waits, counters, host, keeper })
    }

    /// Takes the role that the settings give. Call it before the data is loaded.
    pub fn start(self: &Arc<Self>, host: Arc<dyn Host>) -> anyhow::Result<()> {
        assert!(self.host.set(host).is_ok(), "replication starts once");
        self.reconfigure();
        let this = Arc::clone(self);
        _ = self.keeper.set(threads::start("replication", move || this.keep())?);
        let this = Arc::clone(self);
        self.persistence.aof.on_sync(move || {
            this.review_waits();
            this.state().upstream.iter().for_each(|upstream| upstream.ring(&this.engine));
        });
        let this = Arc::clone(self);
        self.persistence.on_resume(move |position, keys| this.resume_stream(position, keys));
        if let Some(address) = Address::of_setting(&self.engine.config().replicaof.0)? {
            self.engine.role.set_replica(true);
            self.state().upstream = Some(self.start_following(address, None)?);
        }
        Ok(())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Follows a change of settings.
    pub fn reconfigure(&self) {
        let config = self.engine.config();
        self.engine.log.backlog().size = config.repl_backlog_size;
        self.count_good_replicas(&self.state(), &config);
    }

    fn host(&self) -> &dyn Host {
        &**self.host.get().expect("replication has started")
    }

    fn wake_keeper(&self) {
        self.keeper.get().inspect(|keeper| keeper.unpark());
    }

    fn keep(self: &Arc<Self>) {
        loop {
            let next_tick = self.tend_replicas().then_some(TICK);
            match self.review_waits().into_iter().chain(next_tick).min() {
                Some(pause) => thread::park_timeout(pause),
                None => thread::park(),
            }
        }
    }

    /// Has `chore` run on every shard once all commands admitted so far have run, and waits for
    /// its result. No core may call this.
    fn once_settled<R: Send + 'static>(
        &self,
        chore: impl FnOnce(&mut Keyspace, &Engine) -> R + Send + 'static,
    ) -> R {
        let (sender, result) = crossbeam::channel::bounded(1);
        self.engine.after_admitted(move |keys, engine| _ = sender.send(chore(keys, engine)));
        result.recv().expect("every chore runs")
    }
}

//! Cores, sockets and connections.

mod admin;
mod clients;
mod connection;
mod connections;
mod core;
mod crew;
mod launch;
mod limits;
mod link;
mod listen;
mod metrics;
mod outbox;
mod ring;
mod runtime;
mod settle;
pub mod startup;
mod tls;

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use clients::Clients;
use connection::Connection;
use crew::Crew;
use crossbeam::channel::Sender;
use crossbeam::queue::SegQueue;
use crossbeam::utils::CachePadded;
pub use launch::run;
use limits::Counters;
use listen::Listeners;

use crate::engine::{Clock, Engine};
use crate::persist::Persistence;
use crate::replication::Replication;
use crate::script::Scripts;

/// What the cores share.
pub struct Server {
    pub engine: Arc<Engine>,
    pub persistence: Arc<Persistence>,
    pub replication: Arc<Replication>,
    pub clients: Mutex<Clients>,
    pub cores: Box<[CachePadded<CoreState>]>,
    pub crew: Crew,
    pub counters: Counters,
    pub scripts: Arc<Scripts>,
    pub started: Clock,
    listeners: Listeners,
    main: Sender<Notice>,
}

/// What other threads can see of one core.
pub struct CoreState {
    /// The CPU that it has when it is pinned.
    pub cpu: usize,
    commands: AtomicU64,
    pub bytes_in: AtomicU64,
    pub bytes_out: AtomicU64,
    /// The longest that it has gone between two looks at its sockets.
    pub longest_turn_usec: AtomicU64,
    /// Receives, sends and turns completed, and the time that the turns took.
    pub reads: AtomicU64,
    pub writes: AtomicU64,
    pub turns: AtomicU64,
    pub turn_nsec: AtomicU64,
    /// The largest input and output buffers of the last few seconds.
    pub recent_peaks: [AtomicU64; 2],
    arrivals: Arc<SegQueue<Box<Connection>>>,
    wake_fd: Arc<OwnedFd>,
}

impl CoreState {
    fn new(cpu: usize, wake_fd: OwnedFd) -> Self {
        let zero = AtomicU64::default;
        Self {
            cpu,
            commands: zero(),
            bytes_in: zero(),
            bytes_out: zero(),
            longest_turn_usec: zero(),
            reads: zero(),
            writes: zero(),
            turns: zero(),
            turn_nsec: zero(),
            recent_peaks: Default::default(),
            arrivals: Arc::default(),
            wake_fd: Arc::new(wake_fd),
        }
    }
}

/// What the main thread waits to hear.
enum Notice {
    Loaded(anyhow::Result<()>),
    Signal(i32),
    /// The process is to end, for this reason.
    Exit(&'static str),
}

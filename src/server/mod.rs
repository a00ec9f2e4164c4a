//! Cores, sockets and connections.

mod admin;
mod clients;
mod connection;
mod connections;
mod core;
mod launch;
mod outbox;
mod ring;
mod runtime;
mod settle;
pub mod startup;

use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use clients::Clients;
use crossbeam::channel::Sender;
use crossbeam::queue::SegQueue;
use crossbeam::utils::CachePadded;
pub use launch::run;
use socket2::Socket;

use crate::engine::{Clock, Engine};
use crate::persist::Persistence;
use crate::script::Scripts;
use crate::session::Session;

/// What the cores share.
pub struct Server {
    pub engine: Arc<Engine>,
    pub persistence: Arc<Persistence>,
    pub replication: crate::replication::Replication,
    pub clients: Mutex<Clients>,
    pub cores: Box<[CachePadded<CoreState>]>,
    pub counters: Counters,
    pub scripts: Arc<Scripts>,
    pub started: Clock,
    listeners: Vec<Socket>,
    main: Sender<Notice>,
}

#[derive(Default)]
pub struct Counters {
    pub connections: AtomicU64,
    pub rejected_connections: AtomicU64,
    pub query_limit_disconnections: AtomicU64,
    pub output_limit_disconnections: AtomicU64,
}

/// What other threads can see of one core.
pub struct CoreState {
    /// The CPU that it is pinned to.
    pub cpu: usize,
    pub bytes_in: AtomicU64,
    pub bytes_out: AtomicU64,
    /// The longest that it has gone between two looks at its sockets.
    pub longest_turn_usec: AtomicU64,
    arrivals: SegQueue<(Socket, Arc<Session>)>,
    wake_fd: Arc<OwnedFd>,
}

/// What the main thread waits to hear.
enum Notice {
    Loaded(anyhow::Result<()>),
    Signal(i32),
    /// The process is to end, for this reason.
    Exit(&'static str),
}

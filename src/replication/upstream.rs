//! The primary that this server follows, and the thread that makes each link to it.

use std::fmt::{self, Display, Formatter};
use std::io::{self, Read};
use std::net::Shutdown;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use socket2::Socket;

use super::channel::Channel;
use super::handshake::{self, Answer, End, Payload};
use super::{Failover, Id, Link, Replication};
use crate::config::Config;
use crate::engine::log::Source;
use crate::engine::{Clock, Engine};
use crate::keyspace::Keyspace;
use crate::persist::aof::{NewBase, Received};
use crate::persist::load::{Loaded, Options, Progress, Staged};
use crate::persist::{StreamPosition, threads};
use crate::sync::lock;
use crate::text::number;

/// The wait before another attempt doubles each time, between these.
const FIRST_RETRY: Duration = Duration::from_millis(10);
const LAST_RETRY: Duration = Duration::from_secs(1);
/// The longest wait after a snapshot that failed, since each costs the primary dear.
const LAST_SYNC_RETRY: Duration = Duration::from_secs(30);
const NOT_WANTED: &str = "it is no longer this server's primary";

#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub(super) fn of_setting(words: &[String]) -> anyhow::Result<Option<Self>> {
        let address = match words {
            [] => return Ok(None),
            [host, port] => port.parse().ok().map(|port| Self { host: host.clone(), port }),
            _ => None,
        };
        address.map(Some).context("replicaof takes a host, and a port from 0 to 65535")
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host.escape_debug(), self.port)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Between two attempts.
    Resting,
    Connecting,
    /// A snapshot is coming, whose length may be known.
    Syncing(Option<u64>),
    Connected,
}

pub struct Upstream {
    pub address: Address,
    is_cancelled: AtomicBool,
    /// The primary has sent REPLCONF GETACK.
    pub(super) wants_ack: AtomicBool,
    /// The offset that has been received, and how much of a snapshot has.
    pub read_offset: AtomicU64,
    pub snapshot_bytes: AtomicU64,
    status: Mutex<Status>,
}

pub struct Status {
    pub phase: Phase,
    /// When the link last came up or went down, if it has ever been up.
    pub changed: Option<Instant>,
    pub heard: Instant,
    /// When the last full sync began.
    sync_began: Clock,
    /// The connection in use, and the core that has it.
    socket: Option<Socket>,
    pub(super) core: Option<usize>,
}

impl Upstream {
    pub fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    /// How much of a snapshot has come, if one is coming. A length that is not known is 0.
    pub fn progress(&self) -> Option<Progress> {
        let Status { phase: Phase::Syncing(len), sync_began: started, .. } = *self.status() else {
            return None;
        };
        let loaded_bytes = self.snapshot_bytes.load(Relaxed);
        Some(Progress { started, total_bytes: len.unwrap_or(0), loaded_bytes })
    }

    pub fn ask_for_ack(&self) {
        self.wants_ack.store(true, Relaxed);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// Ends whatever the thread or the link is waiting for. The replication's state is locked.
    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        self.status().socket.take().inspect(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    /// Lets `cancel` reach a new connection.
    pub(super) fn watch(&self, socket: &Socket) -> anyhow::Result<()> {
        self.status().socket = Some(socket.try_clone()?);
        ensure!(!self.is_cancelled(), NOT_WANTED);
        Ok(())
    }

    /// Has the link's core look at it.
    pub(super) fn ring(&self, engine: &Engine) {
        self.status().core.inspect(|&core| engine.doorbell(core).ring());
    }
}

/// Where a link takes up the stream.
pub(super) struct Start {
    pub offset: u64,
    pub db: usize,
    /// By this ticket, all of the stream before it has been applied.
    pub ticket: u64,
}

impl Start {
    fn here(keys: &Keyspace, engine: &Engine) -> Self {
        let backlog = engine.log.backlog();
        Self { offset: backlog.span().end, db: backlog.db.unwrap_or(0), ticket: keys.ticket() }
    }
}

/// Passes a snapshot on, counting it and copying it for the AOF.
struct Tap<'a, R> {
    source: R,
    upstream: &'a Upstream,
    base: &'a mut Option<NewBase>,
}

impl<R: Read> Read for Tap<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.base.iter_mut().for_each(|base| base.write(&buffer[..count]));
        self.upstream.snapshot_bytes.fetch_add(count as u64, Relaxed);
        self.upstream.status().heard = Instant::now();
        Ok(count)
    }
}

impl Replication {
    pub(super) fn start_following(
        self: &Arc<Self>,
        address: Address,
        failover: Option<Arc<Failover>>,
    ) -> io::Result<Arc<Upstream>> {
        let (phase, heard) = (Phase::Resting, Instant::now());
        let (sync_began, (changed, socket, core)) = (Clock::now(), Default::default());
        let status = Mutex::new(Status { phase, changed, heard, sync_began, socket, core });
        let (is_cancelled, wants_ack, read_offset, snapshot_bytes) = Default::default();
        let upstream =
            Upstream { address, is_cancelled, wants_ack, read_offset, snapshot_bytes, status };
        let (this, upstream) = (Arc::clone(self), Arc::new(upstream));
        let followed = Arc::clone(&upstream);
        threads::start("primary-link", move || this.keep_following(&followed, failover))?;
        Ok(upstream)
    }

    fn keep_following(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        mut failover: Option<Arc<Failover>>,
    ) {
        let (mut pause, mut last_problem) = (FIRST_RETRY, String::new());
        while !upstream.is_cancelled() {
            if self.engine.gate.is_loading() || self.engine.log.is_failing() {
                thread::sleep(FIRST_RETRY);
                continue;
            }
            let began = Instant::now();
            let result = self.follow_once(upstream, &mut failover);
            let mut status = upstream.status();
            let was_syncing = matches!(status.phase, Phase::Syncing(_));
            (status.phase, status.socket) = (Phase::Resting, None);
            drop(status);
            let problem = result.as_ref().err().map(|cause| format!("{cause:#}"));
            let problem = problem.unwrap_or_default();
            if let Some(failover) = failover.take() {
                self.undo_failover(failover, &problem);
            } else if !problem.is_empty() && problem != last_problem && !upstream.is_cancelled() {
                log::warn!("Cannot sync with the primary at {}: {problem}", upstream.address);
            }
            last_problem = problem;
            let has_lasted = result.is_ok() && began.elapsed() > LAST_RETRY;
            let longest = if was_syncing { LAST_SYNC_RETRY } else { LAST_RETRY };
            pause = if has_lasted { FIRST_RETRY } else { longest.min(pause * 2) };
            threads::free_garbage();
            thread::sleep(pause);
        }
    }

    /// Makes a link, and waits for it to end.
    fn follow_once(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        failover: &mut Option<Arc<Failover>>,
    ) -> anyhow::Result<()> {
        let held = self.stop_own_stream(upstream)?;
        upstream.status().phase = Phase::Connecting;
        let config = self.engine.config();
        let mut channel = Channel::open(upstream, &config)?;
        handshake::introduce(&mut channel, &config)?;
        let has = held.as_ref().map(|start| (self.state().history.id, start.offset));
        let answer = handshake::ask(&mut channel, has, failover.is_some())?;
        failover.take().inspect(|failover| self.end_failover(failover));
        let (start, new_id) = match answer {
            Answer::Continue(id) => (held.expect("only a stream that is held continues"), id),
            Answer::Full(id, at) => (self.load(upstream, &mut channel, &config, (id, at))?, None),
        };
        let parts = channel.into_parts()?;

        let mut state = self.state();
        ensure!(!upstream.is_cancelled(), NOT_WANTED);
        if let Some(id) = new_id.filter(|&id| id != state.history.id) {
            self.branch(&mut state, id);
        }
        log::info!("Following the primary at {} from offset {}", upstream.address, start.offset);
        let (link, ended) = Link::new(Arc::clone(self), Arc::clone(upstream), &start);
        self.engine.role.set_link_up(true);
        drop(state);
        self.wake_keeper();
        self.host().adopt(parts, link)?;
        // Loading may have left the old data for this thread to free.
        threads::free_garbage();
        _ = ended.recv();
        Ok(())
    }

    /// Leaves the stream to the primary from here on, and says where it is if there is one. It
    /// first takes in any write that was admitted while this server was a primary, so a server
    /// that has strayed cannot pass for one that is merely behind.
    fn stop_own_stream(&self, upstream: &Arc<Upstream>) -> anyhow::Result<Option<Start>> {
        let upstream = Arc::clone(upstream);
        self.once_settled(move |keys, engine| {
            ensure!(!upstream.is_cancelled(), NOT_WANTED);
            engine.log.switch_stream(Source::Primary, keys);
            let has_stream = engine.log.backlog().source() != Source::None;
            Ok(has_stream.then(|| Start::here(keys, engine)))
        })
    }

    /// Reads a snapshot into new shards, which replace the old ones only if all of it is good.
    fn load(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        channel: &mut Channel,
        config: &Config,
        (id, offset): (Id, u64),
    ) -> anyhow::Result<Start> {
        log::info!("Starting a full sync with the primary at {}", upstream.address);
        upstream.snapshot_bytes.store(0, Relaxed);
        upstream.status().sync_began = Clock::now();
        upstream.status().phase = Phase::Syncing(None);
        let end = End::parse(&channel.line()?)?;
        if let End::After(len) = end {
            upstream.status().phase = Phase::Syncing(Some(len));
        }
        let (mut staged, mut base) = (Staged::new(config), self.persistence.new_base());
        let tap = Tap { source: &mut channel.input, upstream, base: &mut base };
        let (payload, loads) = (Payload::new(tap, end), &self.persistence.loads);
        let options = Options { keep_expired: true, replace: false };
        let loaded = loads.read(config, payload, staged.shards(), options);
        self.counters.bytes_in.fetch_add(upstream.snapshot_bytes.load(Relaxed), Relaxed);
        let Loaded { aux, len, read_ahead, source } = loaded.context("cannot load its snapshot")?;
        source.finish(read_ahead)?;
        let db = aux.get(StreamPosition::DB).and_then(number::parse_u64).unwrap_or(0) as usize;
        ensure!(db < config.databases, "its stream is in database {db}, past `databases`");

        let (this, wanted) = (Arc::clone(self), Arc::clone(upstream));
        let received = Received { staged, aux, base, len };
        self.persistence.replace_data(
            received,
            move || !wanted.is_cancelled(),
            move |keys| {
                this.take_up(&mut this.state(), id, offset, db, keys);
                Start::here(keys, &this.engine)
            },
        )
    }
}

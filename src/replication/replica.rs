//! One replica of this server: what it is still to be sent, and what it has acknowledged.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::Replication;
use crate::engine::Engine;
use crate::engine::log::Reader;
use crate::memory::{Purpose, Transient};
use crate::resp::Reply;
use crate::session::{Session, SessionFlags};
use crate::sync::lock;

/// The most that is handed to the connection at a time.
const SEND_LEN: usize = 256 << 10;
/// With this much of a snapshot waiting for a replica, the walk stops.
const QUEUE_LEN: usize = 8 << 20;
/// A longer piece of a snapshot is one value, and no measure of how the replica is keeping up.
const LONGEST_COUNTED: usize = 1 << 20;
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);

/// What a replica says with REPLCONF.
#[derive(Clone, Default)]
pub struct Announced {
    pub port: i64,
    pub host: Option<String>,
    /// It takes a snapshot that ends with a mark, whose length need not be known.
    pub takes_mark: bool,
    /// It takes a new ID with a partial sync.
    pub takes_new_id: bool,
    pub is_skerry: bool,
    /// Valkey's major version. Redis announces none.
    pub version: Option<u64>,
    pub wants_no_stream: bool,
    pub wants_no_compression: bool,
    /// If it wants no keys, whether it wants the functions.
    pub wants_only_functions: Option<bool>,
    /// It came by PSYNC, so it is told the ID and offset.
    pub knows_offsets: bool,
}

impl Announced {
    pub(super) fn acknowledges(&self) -> bool {
        self.knows_offsets && !self.wants_no_stream
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// For a snapshot's cut.
    Waiting,
    Receiving,
    /// It knows the mark only as the last bytes received, so nothing may follow until it answers.
    Loading,
    Online,
}

pub struct Replica {
    pub session: Arc<Session>,
    pub announced: Announced,
    progress: Mutex<Progress>,
}

pub struct Progress {
    pub(super) stage: Stage,
    /// What goes before the stream, and whether each piece counts towards the limit.
    queue: VecDeque<(Bytes, bool)>,
    queued: usize,
    counted: usize,
    memory: Transient,
    pub(super) reader: Option<Arc<Reader>>,
    /// The offsets that it has applied, and synced to its AOF.
    pub applied: Option<u64>,
    pub(super) synced: Option<u64>,
    /// When it last acknowledged, or else showed that it is alive.
    pub heard: Instant,
    bytes_heard: u64,
    kept_alive: Instant,
}

impl Progress {
    pub(super) fn push(&mut self, mut bytes: Bytes) {
        let counts = bytes.len() <= LONGEST_COUNTED;
        self.queued += bytes.len();
        self.counted += if counts { bytes.len() } else { 0 };
        while !bytes.is_empty() {
            self.queue.push_back((bytes.split_to(bytes.len().min(SEND_LEN)), counts));
        }
        self.memory.set(self.counted);
    }

    pub(super) fn has_room(&self) -> bool {
        self.queued < QUEUE_LEN
    }

    pub fn is_online(&self) -> bool {
        matches!(self.stage, Stage::Loading | Stage::Online) && self.queue.is_empty()
    }

    pub fn state_name(&self) -> &'static str {
        match self.stage {
            Stage::Waiting => "wait_bgsave",
            _ if self.is_online() => "online",
            _ => "send_bulk",
        }
    }

    fn lag(&self, engine: &Engine) -> usize {
        let lag = |reader: &Arc<Reader>| engine.log.stream_offset().saturating_sub(reader.offset());
        self.reader.as_ref().map_or(0, lag) as usize
    }
}

impl Replica {
    pub(super) fn new(session: Arc<Session>, announced: Announced, stage: Stage) -> Self {
        let now = Instant::now();
        let progress = Mutex::new(Progress {
            stage,
            queue: VecDeque::new(),
            queued: 0,
            counted: 0,
            memory: Transient::new(Purpose::Replication),
            reader: None,
            applied: None,
            synced: None,
            heard: now,
            bytes_heard: 0,
            kept_alive: now,
        });
        Self { session, announced, progress }
    }

    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Where it can be reached.
    pub fn host(&self) -> &str {
        let peer = &self.session.origin.peer;
        let peer = || peer.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        self.announced.host.as_deref().unwrap_or_else(peer)
    }

    pub(super) fn name(&self) -> String {
        format!("{}:{}", self.host(), self.announced.port)
    }

    pub fn is_gone(&self) -> bool {
        self.session.flags().intersects(SessionFlags::CLOSING)
    }

    /// Has its core look at it.
    pub(super) fn ring(&self, engine: &Engine) {
        engine.doorbell(self.session.address().core).ring();
    }

    pub(super) fn dismiss(&self, engine: &Engine, reason: &str) {
        if !self.is_gone() {
            log::warn!("Closing the link to replica {}: {reason}", self.name());
            self.session.set_flags(SessionFlags::KILLED, true);
            self.ring(engine);
        }
    }

    /// The bytes that count against its output limit. A walk that the replica paces adds none.
    pub fn arrears(&self, engine: &Engine) -> usize {
        let progress = self.progress();
        progress.lag(engine) + progress.counted.saturating_sub(2 * QUEUE_LEN)
    }

    /// Whether its core has anything to do for it.
    pub fn needs_attention(&self, engine: &Engine) -> bool {
        let progress = self.progress();
        !progress.queue.is_empty() || progress.lag(engine) > 0 || self.is_gone()
    }

    /// Gives its connection, which has sent all that it had, the next bytes.
    pub fn fill(&self, replication: &Replication, output: &mut Reply) {
        let progress = &mut *self.progress();
        while output.len() < SEND_LEN / 2
            && let Some((bytes, counts)) = progress.queue.pop_front()
        {
            output.encoded(&bytes);
            progress.queued -= bytes.len();
            progress.counted -= if counts { bytes.len() } else { 0 };
            progress.heard = Instant::now();
        }
        progress.memory.set(progress.counted);
        if progress.is_online() && self.announced.wants_no_stream {
            self.session.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
        } else if progress.queue.is_empty()
            && progress.stage == Stage::Online
            && progress.lag(&replication.engine) > 0
            && let Some(reader) = &progress.reader
        {
            replication.engine.log.backlog().read(reader, SEND_LEN, output);
        }
        replication.counters.bytes_out.fetch_add(output.len() as u64, Relaxed);
    }

    /// Keeps it from timing out while it has nothing to read, and drops it if it has.
    pub(super) fn tend(&self, engine: &Engine, timeout: Duration) {
        let (mut progress, now) = (self.progress(), Instant::now());
        let is_kept_waiting = match progress.stage {
            Stage::Waiting => true,
            stage => stage == Stage::Receiving && !self.announced.takes_mark,
        };
        if is_kept_waiting && now - progress.kept_alive >= KEEP_ALIVE_INTERVAL {
            progress.kept_alive = now;
            progress.push(Bytes::from_static(b"\n"));
            self.ring(engine);
        }
        // One that is loading sends empty lines.
        let bytes_heard = self.session.activity.bytes_in.get();
        let has_spoken = std::mem::replace(&mut progress.bytes_heard, bytes_heard) != bytes_heard;
        let is_excused = match progress.stage {
            Stage::Waiting | Stage::Receiving => progress.queue.is_empty(),
            _ => progress.queue.is_empty() && !self.announced.acknowledges(),
        };
        if has_spoken || is_excused {
            progress.heard = now;
        } else if now - progress.heard > timeout {
            self.dismiss(engine, "it has timed out");
        }
    }
}

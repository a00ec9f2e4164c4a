//! What one connection may hold and for how long, and what all of them may hold together.

use std::cmp::Reverse;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicU64};
use std::time::{Duration, Instant};

use super::Server;
use super::connection::{Connection, Flow, Receiving};
use super::core::Core;
use crate::config::{BufferLimit, Config};
use crate::session::{Notice, Session, SessionFlags};
use crate::sync::lock;

const HANDSHAKE_LIMIT_MS: i64 = 10_000;
/// Unsent replies before authentication, which need be no more than a few errors.
const GUEST_OUTPUT_LIMIT: usize = 64 * 1024;
/// Redis does not count this much, so no setting stops short replies.
const LEAST_OUTPUT_LIMIT: usize = 16 * 1024;
/// A smaller `maxmemory-clients` would close even the client that tries to raise it.
const LEAST_CLIENT_MEMORY: usize = 128 * 1024;
/// Peaks of buffer sizes are reported for between one and two of these.
const PEAK_PERIOD: Duration = Duration::from_secs(4);

const LINKS: SessionFlags = SessionFlags::PRIMARY.union(SessionFlags::REPLICA);
const NEVER_IDLE: SessionFlags = LINKS.union(SessionFlags::MONITOR).union(SessionFlags::SUBSCRIBED);
/// Others' commands add to their output, so stopping their own does not bound it.
const PUSHED_TO: SessionFlags =
    SessionFlags::MONITOR.union(SessionFlags::BROADCAST).union(SessionFlags::REDIRECTED_TO);

#[derive(Default)]
pub struct Counters {
    pub connections: AtomicU64,
    pub rejected_connections: AtomicU64,
    pub query_limit_disconnections: AtomicU64,
    pub output_limit_disconnections: AtomicU64,
    pub evicted_clients: AtomicU64,
    /// The sum of `Usage::charged`.
    client_memory: AtomicIsize,
}

/// One connection's standing against the limits.
#[derive(Default)]
pub struct Usage {
    over_soft_limit_since: Option<Instant>,
    /// What it adds to the total that `maxmemory-clients` limits. Nothing, while there is no limit.
    charged: usize,
}

/// One core's figures, which it has yet to publish.
#[derive(Default)]
pub struct Tally {
    charged: isize,
    peaks: Peaks,
}

/// The largest input and output buffers.
#[derive(Default)]
struct Peaks {
    current: [usize; 2],
    earlier: [usize; 2],
    since: Option<Instant>,
}

/// The bytes that the server holds for a client.
pub fn memory_of(session: &Session) -> usize {
    let activity = &session.activity;
    let buffers = activity.input_len.get() + activity.queued_len.get() + activity.output_len.get();
    size_of::<Connection>() + size_of::<Session>() + buffers as usize
}

fn client_memory_limit(config: &Config) -> Option<usize> {
    let limit = config.maxmemory_clients.bytes(config.maxmemory);
    (limit > 0).then(|| limit.max(LEAST_CLIENT_MEMORY))
}

#[inline]
fn charge(session: &Session, config: &Config) -> usize {
    let counts = client_memory_limit(config).is_some()
        && !session.flags().intersects(LINKS.union(SessionFlags::KILLED));
    if counts { memory_of(session) } else { 0 }
}

#[inline]
fn output_limit(session: &Session, config: &Config) -> BufferLimit {
    let (limits, flags) = (&config.client_output_buffer_limit, session.flags());
    if flags.contains(SessionFlags::REPLICA) {
        // A partial resync sends the whole backlog at once.
        let BufferLimit { hard, .. } = limits.replica;
        let hard = if hard == 0 { 0 } else { hard.max(config.repl_backlog_size) };
        BufferLimit { hard, ..limits.replica }
    } else if flags.contains(SessionFlags::SUBSCRIBED) {
        limits.pubsub
    } else if flags.intersects(PUSHED_TO) && limits.normal.hard == 0 {
        BufferLimit { hard: limits.replica.hard, ..limits.normal }
    } else if session.login.is_stranger() {
        BufferLimit { hard: GUEST_OUTPUT_LIMIT, ..limits.normal }
    } else {
        limits.normal
    }
}

impl Core {
    #[inline]
    pub(super) fn check_size_limits(&mut self, slot: usize) {
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        let (input, output) =
            (connection.input_len(), connection.unsent() + self.ring.unsent(slot));
        let (session, usage) = (&connection.session, &mut connection.usage);
        session.activity.input_len.set(input as u64);
        session.activity.output_len.set(output as u64);
        let [most_input, most_output] = self.tally.peaks.current;
        self.tally.peaks.current = [most_input.max(input), most_output.max(output)];

        let (config, counters) = (self.worker.config(), &self.server.counters);
        let charged = charge(session, config);
        self.tally.charged += charged as isize - mem::replace(&mut usage.charged, charged) as isize;

        let limit = output_limit(session, config);
        let over = |limit: usize| limit > 0 && output >= limit.max(LEAST_OUTPUT_LIMIT);
        usage.over_soft_limit_since =
            over(limit.soft).then(|| usage.over_soft_limit_since.unwrap_or(self.clock.instant));
        let grace = Duration::from_secs(limit.soft_seconds);
        let soft_expired =
            usage.over_soft_limit_since.is_some_and(|since| self.clock.instant - since > grace);
        let queued = session.activity.queued_len.get() as usize;
        let (counter, setting) = if input + queued > config.client_query_buffer_limit
            && !session.flags().contains(SessionFlags::PRIMARY)
        {
            (&counters.query_limit_disconnections, "client-query-buffer-limit")
        } else if over(limit.hard) || soft_expired {
            (&counters.output_limit_disconnections, "client-output-buffer-limit")
        } else {
            return;
        };
        if !connection.is_killed() {
            log::warn!("Closing {}, which passed {setting}", connection.session.origin.peer);
            counter.fetch_add(1, Relaxed);
            connection.kill();
        }
    }

    /// Takes a connection that has left the core out of the totals.
    pub(super) fn discharge(&mut self, connection: &Connection) {
        self.tally.charged -= connection.usage.charged as isize;
    }

    /// Applies `maxmemory-clients`, once the turn's connections are settled.
    #[inline]
    pub(super) fn check_client_memory(&mut self) {
        let change = mem::take(&mut self.tally.charged);
        if change == 0 {
            return;
        }
        let total = self.server.counters.client_memory.fetch_add(change, Relaxed) + change;
        let config = self.worker.config();
        if change > 0 && client_memory_limit(config).is_some_and(|limit| total as usize > limit) {
            self.server.evict_clients(config);
        }
    }

    /// Applies the limits that time alone can break.
    pub(super) fn check_time_limits(&mut self) {
        self.publish_peaks();
        let (config, now_ms) = (self.worker.config(), self.clock.unix_ms);
        let idle_limit_ms = config.timeout as i64 * 1000;
        for slot in 0..self.connections.slot_count() {
            let Some(connection) = self.connections.get(slot) else { continue };
            let (session, activity) = (&connection.session, &connection.session.activity);
            if self.ring.unsent(slot) + connection.unsent() < activity.output_len.get() as usize {
                // A client that is slowly reading a long reply is not idle.
                activity.last_active_ms.set(now_ms as u64);
            }
            let idle_ms = now_ms - activity.last_active_ms.get() as i64;
            let may_be_idle = connection.flow != Flow::Open
                || connection.paused
                || connection.shares_in_flight > 0
                || session.flags().intersects(NEVER_IDLE);
            let is_stalled = connection.tls.as_ref().is_some_and(|it| it.session.is_handshaking())
                && (connection.receiving == Receiving::Ended
                    || now_ms - session.origin.connected_ms > HANDSHAKE_LIMIT_MS);
            if is_stalled || idle_limit_ms > 0 && idle_ms > idle_limit_ms && !may_be_idle {
                connection.kill();
            }
            if connection.is_killed()
                || connection.sending
                || activity.input_len.get() > 0
                || connection.usage.charged != charge(session, config)
            {
                self.connections.touch(slot);
            }
        }
    }

    fn publish_peaks(&mut self) {
        let (peaks, now) = (&mut self.tally.peaks, self.clock.instant);
        for (side, published) in self.server.cores[self.index].recent_peaks.iter().enumerate() {
            published.store(peaks.current[side].max(peaks.earlier[side]) as u64, Relaxed);
        }
        if peaks.since.is_none_or(|since| now - since > PEAK_PERIOD) {
            (peaks.earlier, peaks.since) = (mem::take(&mut peaks.current), Some(now));
        }
    }
}

impl Server {
    /// Closes the largest clients until the rest fit in `maxmemory-clients`.
    #[cold]
    pub(super) fn evict_clients(&self, config: &Config) {
        let Some(limit) = client_memory_limit(config) else { return };
        // Held throughout, so that two cores do not both make room for one excess.
        let mut clients = lock(&self.clients);
        let mut sizes: Vec<_> = clients.sessions().map(|it| (charge(it, config), it)).collect();
        let mut total: usize = sizes.iter().map(|(size, _)| size).sum();
        sizes.retain(|(size, it)| *size > 0 && !it.flags().contains(SessionFlags::NO_EVICT));
        sizes.sort_unstable_by_key(|&(size, _)| Reverse(size));
        let needed = sizes.into_iter().take_while(|(size, _)| {
            let is_over = total > limit;
            total -= size;
            is_over
        });
        for (size, victim) in needed.map(|(size, it)| (size, Arc::clone(it))).collect::<Vec<_>>() {
            log::warn!("Evicting {}, which holds {size} bytes", victim.origin.peer);
            self.counters.evicted_clients.fetch_add(1, Relaxed);
            victim.set_flags(SessionFlags::KILLED, true);
            clients.unlist(&victim);
            let core = victim.address().core;
            self.engine.request([core], move |keys, _| keys.post(&victim, Notice::Killed));
        }
    }
}

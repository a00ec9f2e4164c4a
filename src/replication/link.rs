//! The link to the primary once it is streaming, as the core that has it sees it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};

use super::upstream::Start;
use super::{Phase, Replication, Upstream};
use crate::config::Config;
use crate::engine::log::Relay;
use crate::engine::{Fed, Worker};
use crate::resp::{Cursor, Parser, Reply};
use crate::session::{Session, SessionFlags};
use crate::text::number;

/// How often the offset is acknowledged unasked, while it is moving and while it is not.
const BUSY_ACK_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_ACK_INTERVAL: Duration = Duration::from_secs(1);

/// A place in the stream, and the ticket by which it was applied.
#[derive(Clone, Copy)]
struct Mark {
    offset: u64,
    ticket: u64,
}

pub struct Link {
    replication: Arc<Replication>,
    upstream: Arc<Upstream>,
    /// The database that the stream starts in.
    pub first_db: usize,
    relay: Relay,
    /// Where each share in flight ends, and whether it asks for an acknowledgement.
    in_flight: VecDeque<(u64, bool)>,
    /// The replies to its commands, which are only searched for errors.
    pub replies: Reply,
    applied: Mark,
    /// The offset that the AOF has synced, and the place that it is to be asked about next.
    synced: Option<u64>,
    syncing: Mark,
    is_ack_due: bool,
    last_ack: (Instant, u64),
    heard: Instant,
    /// Dropping it tells the thread that made the link.
    _end: Sender<()>,
}

impl Link {
    pub(super) fn new(
        replication: Arc<Replication>,
        upstream: Arc<Upstream>,
        &Start { offset, db, ticket }: &Start,
    ) -> (Self, Receiver<()>) {
        let ((end, ended), now) = (channel::bounded(0), Instant::now());
        upstream.read_offset.store(offset, Relaxed);
        let mut status = upstream.status();
        (status.phase, status.changed, status.heard) = (Phase::Connected, Some(now), now);
        drop(status);
        let link = Self {
            replication,
            upstream,
            first_db: db,
            relay: Relay::new(offset),
            in_flight: VecDeque::new(),
            replies: Reply::default(),
            applied: Mark { offset, ticket },
            synced: None,
            syncing: Mark { offset, ticket },
            is_ack_due: true,
            last_ack: (now, offset),
            heard: now,
            _end: end,
        };
        (link, ended)
    }

    pub fn settle_on(&self, core: usize) {
        self.upstream.status().core = Some(core);
    }

    /// Notes bytes as they come, whether or not they can be run yet.
    pub fn receive(&mut self, len: usize) {
        self.upstream.read_offset.fetch_add(len as u64, Relaxed);
        self.replication.counters.bytes_in.fetch_add(len as u64, Relaxed);
        self.heard = Instant::now();
        self.upstream.status().heard = self.heard;
    }

    /// As `Worker::feed_shares`.
    pub fn feed(
        &mut self,
        worker: &mut Worker,
        session: &Arc<Session>,
        parser: &mut Parser,
        input: &mut &[u8],
    ) -> (Fed, usize) {
        if self.upstream.is_cancelled() {
            session.set_flags(SessionFlags::KILLED, true);
        }
        let (fed, shared) = worker.relay(session, parser, input, &mut self.relay);
        if shared {
            let wants_ack = self.upstream.wants_ack.swap(false, Relaxed);
            self.in_flight.push_back((self.relay.offset, wants_ack));
        }
        if session.flags().contains(SessionFlags::CLOSE_AFTER_REPLY) {
            // Going on from here would meet the same bytes again.
            self.replication.forget_history();
        }
        (fed, shared.into())
    }

    /// Called as each share is delivered, with its replies in `replies`.
    pub fn delivered(&mut self, ticket: u64) {
        let (offset, wants_ack) = self.in_flight.pop_front().expect("the share was fed");
        self.applied = Mark { offset, ticket: ticket.max(self.applied.ticket) };
        self.is_ack_due |= wants_ack;
        errors_in(&self.replies).for_each(|error| self.report(error));
        self.replies.clear();
    }

    #[cold]
    fn report(&self, error: &[u8]) {
        let before = self.replication.counters.unexpected_errors.fetch_add(1, Relaxed);
        let config = self.replication.engine.config();
        let is_fatal = match config.propagation_error_behavior {
            "panic-on-replicas" => config.replica_read_only,
            behavior => behavior == "panic",
        };
        if is_fatal || before < 100 || before.is_power_of_two() {
            let error = String::from_utf8_lossy(error.trim_ascii_end());
            log::warn!("CRITICAL: a command from the primary has failed here with {error}");
        }
        assert!(!is_fatal, "stopping, as propagation-error-behavior asks");
    }

    /// Whether the link should be closed. `is_listening` is false while this server is the one
    /// that is behind.
    pub fn is_over(&mut self, now: Instant, is_listening: bool, config: &Config) -> bool {
        if !is_listening {
            self.heard = now;
        }
        let is_silent = now - self.heard > Duration::from_secs(config.repl_timeout);
        if is_silent {
            log::warn!("The primary has sent nothing for {} seconds", config.repl_timeout);
        }
        // What a failing AOF cannot take would pile up in memory without end.
        is_silent || self.upstream.is_cancelled() || self.replication.engine.log.is_failing()
    }

    /// Whether it is time for `acknowledge`.
    pub fn is_ack_due(&mut self, now: Instant) -> bool {
        let Replication { engine, persistence, .. } = &*self.replication;
        if self.synced != Some(self.applied.offset) && engine.log.has_aof() {
            let marks = [self.applied, self.syncing].into_iter();
            let mut synced = marks.filter(|mark| persistence.aof.has_synced(mark.ticket));
            if let Some(Mark { offset, .. }) = synced.next() {
                self.is_ack_due |= self.synced.replace(offset) != Some(offset);
                self.syncing = self.applied;
            }
        }
        let (then, offset) = self.last_ack;
        let interval =
            if offset == self.applied.offset { IDLE_ACK_INTERVAL } else { BUSY_ACK_INTERVAL };
        self.is_ack_due || now - then >= interval
    }

    pub fn acknowledge(&mut self, now: Instant, output: &mut Reply) {
        (self.is_ack_due, self.last_ack) = (false, (now, self.applied.offset));
        output.array(if self.synced.is_some() { 5 } else { 3 });
        output.bulk("REPLCONF");
        for (name, offset) in [("ACK", Some(self.applied.offset)), ("FACK", self.synced)] {
            offset.inspect(|_| output.bulk(name)).into_iter().for_each(|it| output.bulk_int(it));
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _no_change_of_role = self.replication.state();
        let mut status = self.upstream.status();
        (status.phase, status.changed, status.core) = (Phase::Resting, Some(Instant::now()), None);
        if !self.upstream.is_cancelled() {
            log::warn!("The link to the primary at {} is lost", self.upstream.address);
            self.replication.engine.role.set_link_up(false);
        }
    }
}

/// The errors among some RESP2 replies, at any depth.
fn errors_in(replies: &Reply) -> impl Iterator<Item = &[u8]> {
    let mut cursor = Cursor::default();
    let first = replies.piece(cursor);
    let may_have_any = first.len() < replies.len() || memchr::memchr(b'-', first).is_some();
    let lines = std::iter::from_fn(move || {
        let piece = Some(replies.piece(cursor)).filter(|_| may_have_any)?;
        let line = &piece[..=memchr::memchr(b'\n', piece)?];
        let len = line.strip_prefix(b"$").and_then(|len| number::parse_u64(len.trim_ascii_end()));
        replies.advance(&mut cursor, line.len() + len.map_or(0, |len| len as usize + 2));
        Some(line)
    });
    lines.filter(|line| line.starts_with(b"-"))
}

#[test]
fn errors_are_found_in_transactions_and_not_in_values() {
    let mut replies = Reply::default();
    replies.int(-1);
    replies.bulk("\r\n-ERR a value\r\n");
    replies.array(3);
    replies.bulk_shared(&vec![b'-'; 100_000].into());
    replies.null();
    replies.error(&crate::resp::Error::fixed("ERR real"));
    assert_eq!(errors_in(&replies).collect::<Vec<_>>(), [b"-ERR real\r\n"]);
}

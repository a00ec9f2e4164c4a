//! One core's loop. A turn takes the ring's events, feeds requests to the engine, and starts
//! sending the replies; one system call then submits it all and waits for more.

use std::collections::VecDeque;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Server;
use super::connection::Receiving;
use super::connections::Connections;
use super::crew::Duty;
use super::limits::Tally;
use super::listen::Accepting;
use super::ring::{Event, Input, RECEIVE_BUFFERS, Ring};
use crate::engine::{Clock, Worker};
use crate::keyspace::reclaim;
use crate::memory;

/// How often housekeeping runs, active expiry included.
pub const TICK: Duration = Duration::from_millis(100);
/// The least time given to freeing large values in a turn that has any to free.
const RECLAIM_SLICE: Duration = Duration::from_micros(200);

pub struct Core {
    pub(super) server: Arc<Server>,
    pub(super) index: usize,
    pub(super) ring: Ring,
    pub(super) worker: Worker,
    pub(super) connections: Connections,
    pub(super) duty: Duty,
    pub(super) clock: Clock,
    /// Slots with whole requests in their backlog, and slots waiting to receive.
    pub(super) runnable: VecDeque<usize>,
    pub(super) unarmed: VecDeque<usize>,
    /// Slots whose replies wait for the log, each with its ticket.
    pub(super) awaiting_log: Vec<(u64, usize)>,
    /// Slots of replicas, and of the primary.
    pub(super) links: Vec<usize>,
    pub(super) accepting: Accepting,
    pub(super) tally: Tally,
    next_tick: Instant,
    pub(super) any_paused: bool,
    pub(super) bytes_in: u64,
    pub(super) bytes_out: u64,
    reads: u64,
    writes: u64,
    touched: Vec<usize>,
}

impl Core {
    pub fn new(server: Arc<Server>, index: usize) -> std::io::Result<Self> {
        let clock = Clock::now();
        Ok(Self {
            index,
            ring: Ring::new(server.cores[index].wake_fd.as_raw_fd())?,
            worker: Worker::new(Arc::clone(&server.engine), server.clone(), index),
            connections: Connections::new(Arc::clone(&server.cores[index].arrivals)),
            duty: Duty::new(&server, clock.instant),
            clock,
            runnable: VecDeque::new(),
            unarmed: VecDeque::new(),
            awaiting_log: Vec::new(),
            links: Vec::new(),
            accepting: Accepting::new(),
            tally: Tally::default(),
            next_tick: clock.instant,
            any_paused: false,
            bytes_in: 0,
            bytes_out: 0,
            reads: 0,
            writes: 0,
            touched: Vec::new(),
            server,
        })
    }

    pub async fn run(mut self) {
        loop {
            let (busy, now) = self.turn();
            if busy || !self.server.engine.doorbell(self.index).may_sleep() {
                self.ring.poll();
                continue;
            }
            let alarm =
                self.worker.next_deadline().map_or(self.next_tick, |due| due.min(self.next_tick));
            // Only this call wakes promptly. Deferred completions never make the ring's descriptor
            // readable, and they signal a registered eventfd some 15 ms late.
            self.ring.wait(alarm.saturating_duration_since(now));
        }
    }

    /// Returns whether work is left over, and the time.
    fn turn(&mut self) -> (bool, Instant) {
        self.clock = Clock::now();
        self.follow_crew();
        self.worker.begin_turn(self.clock);
        self.worker.deliver(&mut self.connections);
        self.connections.take_arrivals();
        if self.clock.instant >= self.next_tick {
            self.tick();
        }
        self.end_pause();
        self.feed_backlogs();
        for _ in 0..self.ring.ready() {
            if let Some(event) = self.ring.next_event() {
                self.handle(event);
            }
        }
        self.worker.end_turn();
        self.worker.deliver(&mut self.connections);
        let logging = self.server.persistence.aof.end_turn(self.worker.config());
        self.tend_links();
        self.settle_touched();
        self.check_client_memory();
        self.arm_receives();
        let reclaiming = self.reclaim();
        let can_feed = !self.runnable.is_empty() && self.worker.has_room();
        let owes_sockets = !self.unarmed.is_empty() || self.connections.is_putting_off;
        (logging || reclaiming || can_feed || owes_sockets, self.publish_counters())
    }

    #[inline]
    fn handle(&mut self, event: Event) {
        match event {
            Event::Received { slot, input, armed } => self.received(slot, input, armed),
            Event::Sent { slot, reply, failed } => {
                let connection = self.connections.touch(slot);
                connection.sending = false;
                if failed {
                    connection.kill();
                } else {
                    let len = connection.tls.as_ref().map_or(reply.len(), |tls| tls.carried) as u64;
                    connection.session.activity.bytes_out.add(len);
                    connection.session.activity.last_active_ms.set(self.clock.unix_ms as u64);
                    self.bytes_out += len;
                    self.writes += 1;
                }
                self.connections.recycle(reply);
            }
            Event::Accepted { listener, socket, armed } => self.accepted(listener, socket, armed),
        }
    }

    #[inline]
    fn received(&mut self, slot: usize, input: Input, armed: bool) {
        let connection = self.connections.touch(slot);
        if !armed {
            connection.receiving = Receiving::Stopped;
        }
        match input {
            Input::Bytes(filled) => {
                let bytes = self.ring.bytes(&filled);
                connection.session.activity.last_active_ms.set(self.clock.unix_ms as u64);
                let len = if connection.tls.is_some() {
                    connection.take_records(bytes, &mut self.worker, &self.server)
                } else {
                    connection.take_input(bytes, &mut self.worker);
                    bytes.len() + connection.read_in_place()
                };
                connection.session.activity.bytes_in.add(len as u64);
                self.bytes_in += len as u64;
                self.reads += 1;
                self.ring.recycle(filled);
                self.submit_if_full();
            }
            Input::Interrupted => {}
            Input::Ended => connection.receiving = Receiving::Ended,
            Input::Failed => {
                connection.receiving = Receiving::Ended;
                connection.kill();
            }
        }
    }

    fn submit_if_full(&mut self) {
        if self.worker.is_full() {
            self.worker.submit();
            self.worker.deliver(&mut self.connections);
        }
    }

    /// Gives each connection with a backlog one share.
    fn feed_backlogs(&mut self) {
        for _ in 0..self.runnable.len() {
            let Some(slot) = self.runnable.pop_front_if(|_| self.worker.has_room()) else { return };
            let connection = self.connections.touch(slot);
            connection.queued = false;
            if connection.is_runnable() {
                connection.feed_backlog(&mut self.worker);
                self.submit_if_full();
            }
        }
    }

    fn settle_touched(&mut self) {
        for (_, slot) in self.awaiting_log.drain(..) {
            self.connections.touch(slot);
        }
        let mut touched = std::mem::take(&mut self.touched);
        self.connections.swap_touched(&mut touched);
        touched.drain(..).for_each(|slot| self.settle(slot));
        self.touched = touched;
        if let Some(&(ticket, _)) = self.awaiting_log.iter().min() {
            self.server.engine.ring_when_cleared(self.index, ticket);
        }
    }

    /// Arming more receives than there are buffers would only make them fail again.
    fn arm_receives(&mut self) {
        for slot in self.unarmed.drain(..self.unarmed.len().min(RECEIVE_BUFFERS)) {
            let connection = self.connections.get(slot).expect("a queued slot is kept");
            if connection.is_bulky() {
                connection.receiving = Receiving::ArmedOnce;
                self.ring.receive_once(slot, &connection.socket);
            } else {
                connection.receiving = Receiving::Armed;
                self.ring.receive(slot, &connection.socket);
            }
        }
    }

    /// Frees large values for a slice that grows with the turn, so that it keeps up with the
    /// commands that drop them. Returns whether any are left.
    fn reclaim(&mut self) -> bool {
        if !reclaim::step() {
            return false;
        }
        let now = Instant::now();
        let until = now + RECLAIM_SLICE.max((now - self.clock.instant) / 2);
        while Instant::now() < until && reclaim::step() {}
        true
    }

    fn publish_counters(&mut self) -> Instant {
        let (counters, now) = (&self.server.cores[self.index], Instant::now());
        counters.commands.store(self.worker.commands(), Relaxed);
        counters.bytes_in.fetch_add(std::mem::take(&mut self.bytes_in), Relaxed);
        counters.bytes_out.fetch_add(std::mem::take(&mut self.bytes_out), Relaxed);
        counters.reads.fetch_add(std::mem::take(&mut self.reads), Relaxed);
        counters.writes.fetch_add(std::mem::take(&mut self.writes), Relaxed);
        counters.turns.fetch_add(1, Relaxed);
        counters.turn_nsec.fetch_add((now - self.clock.instant).as_nanos() as u64, Relaxed);
        let took = (now - self.clock.instant).as_micros() as u64;
        if took > counters.longest_turn_usec.load(Relaxed) {
            counters.longest_turn_usec.store(took, Relaxed);
        }
        memory::publish();
        now
    }

    fn tick(&mut self) {
        self.next_tick = self.clock.instant + TICK;
        if self.server.engine.housekeeping_paused.load(Relaxed) {
            return;
        }
        if !self.server.engine.gate.is_loading() {
            self.server.engine.start_expiry(self.index);
        } else if self.server.started.instant.elapsed() < TICK {
            // Early clients wait to be accepted, so that a quick load shows none of them -LOADING.
            return self.next_tick = self.clock.instant + Duration::from_millis(1);
        }
        if self.index == 0 {
            self.server.persistence.tick();
            self.server.sample_rates();
            self.accept_everywhere();
        }
        self.check_time_limits();
        self.worker.free_spares();
        self.connections.free_spares();
        crate::command::dump::link::close_idle();
    }
}

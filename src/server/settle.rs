//! Brings a connection's socket into line with its state: sends, receives, limits and closing.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::connection::{Flow, Receiving};
use super::core::Core;
use crate::sync::lock;

impl Core {
    #[inline]
    pub(super) fn settle(&mut self, slot: usize) {
        self.check_size_limits(slot);
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        connection.touched = false;
        self.any_paused |= connection.paused;
        let killed = connection.is_killed();
        if connection.flow == Flow::Blocked
            && (killed || connection.receiving == Receiving::Ended)
            && connection.session.is_blocked()
        {
            connection.flow = Flow::Abandoned;
            self.worker.abandon_wait(&connection.session);
        }
        if !killed && !connection.sending && !connection.outbox.is_empty() {
            match connection.outbox.release(&self.server.engine.log) {
                Ok(replies) => {
                    connection.sending = true;
                    self.ring.send(slot, &connection.socket, replies);
                }
                Err(ticket) => self.awaiting_log.push((ticket, slot)),
            }
        }
        if !connection.is_shut && (killed || connection.is_finished()) {
            lock(&self.server.clients).unlist(&connection.session);
            connection.shut();
        }
        if connection.is_runnable() && !mem::replace(&mut connection.queued, true) {
            self.runnable.push_back(slot);
        }
        match (connection.receiving, connection.wants_input()) {
            (Receiving::Stopped, true) => {
                connection.receiving = Receiving::Queued;
                self.unarmed.push_back(slot);
            }
            (Receiving::Armed, false) => {
                connection.receiving = Receiving::Stopping;
                self.ring.stop_receiving(slot);
            }
            (Receiving::Stopped | Receiving::Ended, _)
                if connection.is_shut && connection.is_quiet() && !connection.queued =>
            {
                let closed = self.connections.remove(slot);
                self.worker.forget(&closed.session);
                self.worker.forget_listener(&closed.session);
                log::debug!("Closed {}", closed.session.origin.peer);
                lock(&self.server.clients).remove(&closed.session);
            }
            _ => {}
        }
    }

    #[inline]
    fn check_size_limits(&mut self, slot: usize) {
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        let (input, output) =
            (connection.input_len(), connection.outbox.len() + self.ring.unsent(slot));
        connection.session.activity.input_len.set(input as u64);
        connection.session.activity.output_len.set(output as u64);

        let queued = connection.session.activity.queued_len.get() as usize;
        let (config, counters) = (self.worker.config(), &self.server.counters);
        let limits = &config.client_output_buffer_limit;
        let limit =
            if connection.session.is_subscribed() { &limits.pubsub } else { &limits.normal };
        let over = |limit| limit > 0 && output >= limit;
        connection.over_soft_limit_since = over(limit.soft)
            .then(|| connection.over_soft_limit_since.unwrap_or(self.clock.instant));
        let grace = Duration::from_secs(limit.soft_seconds);
        let soft_expired = connection
            .over_soft_limit_since
            .is_some_and(|since| self.clock.instant - since > grace);
        let (counter, setting) = if input + queued > config.client_query_buffer_limit {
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

    /// Lets paused connections go on, once the pause is over.
    pub(super) fn end_pause(&mut self) {
        if !self.any_paused || self.server.engine.is_paused(self.clock.unix_ms) {
            return;
        }
        self.any_paused = false;
        for slot in 0..self.connections.slot_count() {
            if self.connections.get(slot).is_some_and(|connection| connection.paused) {
                self.connections.touch(slot).paused = false;
            }
        }
    }

    /// Applies the limits that time alone can break.
    pub(super) fn check_time_limits(&mut self) {
        let config = self.worker.config();
        let idle_limit_ms = config.timeout as i64 * 1000;
        let limits = config.client_output_buffer_limit;
        if idle_limit_ms == 0 && limits.normal.soft == 0 && limits.pubsub.soft == 0 {
            return;
        }
        for slot in 0..self.connections.slot_count() {
            let Some(connection) = self.connections.get(slot) else { continue };
            let activity = &connection.session.activity;
            if self.ring.unsent(slot) + connection.outbox.len() < activity.output_len.get() as usize
            {
                // A client that is slowly reading a long reply is not idle.
                activity.last_active_ms.set(self.clock.unix_ms as u64);
            }
            let idle_ms = self.clock.unix_ms - activity.last_active_ms.get() as i64;
            let waits_for_server = connection.flow != Flow::Open
                || connection.paused
                || connection.shares_in_flight > 0
                || connection.session.is_subscribed();
            if idle_limit_ms > 0 && idle_ms > idle_limit_ms && !waits_for_server {
                connection.kill();
            }
            if connection.is_killed() || connection.sending {
                self.connections.touch(slot);
            }
        }
    }
}

//! Brings a connection's socket into line with its state: sends, receives and closing.

use std::mem;

use super::connection::{Flow, Receiving};
use super::core::Core;
use crate::sync::lock;

impl Core {
    #[inline]
    pub(super) fn settle(&mut self, slot: usize) {
        if self.connections.get(slot).is_some_and(|connection| connection.is_link()) {
            self.settle_link(slot);
        }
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
        if !(killed || connection.sending || connection.is_corked() && self.worker.has_room()) {
            self.send(slot);
        }
        if self.move_if_due(slot) {
            return;
        }
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        if !connection.is_shut && (connection.is_killed() || connection.is_finished()) {
            lock(&self.server.clients).unlist(&connection.session);
            connection.shut();
        }
        if connection.sending && connection.has_more_to_do() {
            self.ring.await_send();
        }
        if connection.is_runnable() && !mem::replace(&mut connection.queued, true) {
            self.runnable.push_back(slot);
        }
        match (connection.receiving, connection.wants_input()) {
            (Receiving::Stopped, true) => {
                connection.receiving = Receiving::Queued;
                self.unarmed.push_back(slot);
            }
            (Receiving::Armed, wants_input) if !wants_input || connection.is_bulky() => {
                connection.receiving = Receiving::Stopping;
                self.ring.stop_receiving(slot);
            }
            (Receiving::Stopped | Receiving::Ended, _)
                if connection.is_shut && connection.is_quiet() && !connection.queued =>
            {
                let closed = self.connections.remove(slot);
                self.discharge(&closed);
                if closed.is_link() {
                    self.forget_link(&closed);
                }
                self.worker.forget(&closed.session);
                self.worker.forget_listener(&closed.session);
                log::debug!("Closed {}", closed.session.origin.peer);
                lock(&self.server.clients).remove(&closed.session);
            }
            _ => {}
        }
    }

    #[inline]
    fn send(&mut self, slot: usize) {
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        if connection.tls.is_some() {
            self.send_records(slot);
        } else if !connection.outbox.is_empty() {
            match connection.outbox.release(&self.server.engine.log) {
                Ok(replies) => {
                    connection.sending = true;
                    self.ring.send(slot, &connection.socket, replies);
                }
                Err(ticket) => self.awaiting_log.push((ticket, slot)),
            }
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
                let connection = self.connections.touch(slot);
                connection.set_paused(false);
                // It goes before whatever arrives in this turn.
                if connection.is_runnable() && !mem::replace(&mut connection.queued, true) {
                    self.runnable.push_back(slot);
                }
            }
        }
    }
}

//! Moves a connection to the core that it is dealt, once nothing on this one refers to it.

use std::time::{Duration, Instant};

use crate::server::connection::{Connection, Flow, Receiving};
use crate::server::core::Core;
use crate::session::SessionFlags;
use crate::sync::lock;

/// A connection stays where it was accepted until it has sent this many commands. So those that
/// subscribe, and can never move, are spread over all the cores.
const SETTLING_COMMANDS: u64 = 64;
/// Nothing is read from a connection that is leaving, and its client may not read until it has
/// finished writing. So one that has not left by its first event after this time stays for now.
const PATIENCE: Duration = Duration::from_millis(20);
/// Every other flag means that something has the connection's address, or that its core has state.
const PORTABLE: SessionFlags = SessionFlags::NO_TOUCH.union(SessionFlags::NO_EVICT);

pub struct Placement {
    /// It stays until it has sent this many commands.
    settled_after: u64,
    /// The last deal that it had a part in.
    deal: u32,
    /// Where it is going, and until when it may.
    leaving: Option<(usize, Instant)>,
}

impl Default for Placement {
    fn default() -> Self {
        Self { settled_after: SETTLING_COMMANDS, deal: 0, leaving: None }
    }
}

impl Placement {
    #[inline]
    pub fn is_leaving(&self) -> bool {
        self.leaving.is_some()
    }
}

impl Connection {
    fn is_portable(&self) -> bool {
        PORTABLE.contains(self.session.flags())
            && matches!(self.flow, Flow::Open | Flow::Held)
            && self.receiving != Receiving::Ended
    }
}

impl Core {
    /// Returns whether the connection has gone.
    #[inline]
    pub(in crate::server) fn move_if_due(&mut self, slot: usize) -> bool {
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        let Placement { deal, leaving, .. } = connection.placement;
        (leaving.is_some() || deal != self.duty.deal && connection.is_portable())
            && self.leave(slot)
    }

    fn leave(&mut self, slot: usize) -> bool {
        let (server, now) = (&self.server, self.clock.instant);
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        let commands = connection.session.activity.commands.get();
        if commands < connection.placement.settled_after {
            return false;
        }
        let deal = || (server.crew.next_core(), now + PATIENCE);
        let (core, deadline) = connection.placement.leaving.take().unwrap_or_else(deal);
        connection.placement.deal = self.duty.deal;
        if now > deadline {
            connection.placement =
                Placement { settled_after: commands * 2, ..Placement::default() };
        }
        if core == self.index || now > deadline {
            return false;
        }
        let is_free = connection.receiving == Receiving::Stopped
            && connection.is_quiet()
            && connection.unsent() == 0
            && !connection.queued;
        // Whoever kills or anchors a connection takes this lock before reading its address.
        let clients = is_free.then(|| lock(&server.clients));
        if !connection.is_portable() || self.worker.is_watching(&connection.session) {
            // It is dealt again when that is over.
            connection.placement.deal = 0;
            return false;
        }
        let Some(mut clients) = clients else {
            connection.placement.leaving = Some((core, deadline));
            return false;
        };
        clients.relocate(&connection.session, core);
        server.hand_over(self.connections.remove(slot));
        true
    }
}

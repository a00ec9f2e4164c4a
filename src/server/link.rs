//! The connections that carry replication: those of replicas, which are fed from the backlog, and
//! the one to the primary, whose commands are run and not answered.

use std::io;
use std::sync::Arc;

use super::connection::{Connection, Flow, Receiving};
use super::core::Core;
use super::tls::Tls;
use super::{Server, clients, startup};
use crate::engine::Clock;
use crate::keyspace::Keyspace;
use crate::replication::{self, Link, Parts, Replica};
use crate::resp::{Error, Reply};
use crate::session::SessionFlags;
use crate::sync::lock;

const DEMOTED: Error = Error::fixed(
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
);

/// Who is at the other end of a connection that is not a client's.
pub enum Peer {
    /// With the bytes that were waiting for it elsewhere when it was last settled.
    Replica(Arc<Replica>, usize),
    Primary(Box<Link>),
}

impl Connection {
    #[inline]
    pub fn link(&mut self) -> Option<&mut Link> {
        match self.peer.as_deref_mut()? {
            Peer::Primary(link) => Some(link),
            Peer::Replica(..) => None,
        }
    }
}

impl replication::Host for Server {
    fn adopt(&self, Parts { socket, tls, received }: Parts, link: Link) -> io::Result<()> {
        let origin = clients::prepare(&socket, &self.engine.config(), Clock::now().unix_ms)?;
        let session = lock(&self.clients).add(origin, SessionFlags::PRIMARY);
        session.set_db(link.first_db);
        session.activity.last_active_ms.set(session.origin.connected_ms as u64);
        link.settle_on(session.address().core);
        let mut connection = Connection::new(socket, session, tls.map(Tls::new));
        connection.peer = Some(Box::new(Peer::Primary(Box::new(link))));
        connection.keep_input(&received);
        self.hand_over(Box::new(connection));
        Ok(())
    }

    fn role_changed(&self) {
        startup::follow_role(&self.engine.config());
    }

    fn release_blocked(&self, keys: &mut Keyspace) {
        let clients = lock(&self.clients);
        let blocked: Vec<_> = clients.sessions().filter(|it| it.is_blocked()).cloned().collect();
        drop(clients);
        for session in blocked {
            let mut reply = Reply::new(session.protocol());
            reply.error(&DEMOTED);
            keys.unblock(&session, reply);
            session.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
        }
    }
}

impl Core {
    /// Touches the links that have something to send or must close, which no event of theirs says.
    #[inline]
    pub(super) fn tend_links(&mut self) {
        for &slot in &self.links {
            let connection = self.connections.get(slot).expect("a listed link is kept");
            let (now, is_listening) = (self.clock.instant, connection.wants_input());
            let is_due = match connection.peer.as_deref_mut().expect("a listed link has a peer") {
                Peer::Replica(replica, _) => replica.needs_attention(&self.server.engine),
                Peer::Primary(_) if connection.is_shut => false,
                Peer::Primary(link) => {
                    if link.is_over(now, is_listening, self.worker.config()) {
                        connection.session.set_flags(SessionFlags::KILLED, true);
                    }
                    link.is_ack_due(now)
                }
            };
            if is_due || connection.is_killed() {
                self.connections.touch(slot);
            }
        }
    }

    /// Gives a link's outbox what is to be sent next.
    pub(super) fn settle_link(&mut self, slot: usize) {
        if !self.links.contains(&slot) && !self.list_link(slot) {
            return;
        }
        let (mut output, now) = (self.connections.spare_buffer(), self.clock.instant);
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        let is_idle = !connection.sending && connection.buffered() == 0;
        match connection.peer.as_deref_mut().expect("a listed link has a peer") {
            Peer::Replica(replica, arrears) if replica.is_gone() => *arrears = 0,
            Peer::Replica(..) if connection.receiving == Receiving::Ended => connection.kill(),
            Peer::Replica(replica, arrears) => {
                if is_idle {
                    replica.fill(&self.server.replication, &mut output);
                }
                *arrears = replica.arrears(&self.server.engine);
            }
            Peer::Primary(link) => {
                if is_idle && link.is_ack_due(now) {
                    link.acknowledge(now, &mut output);
                }
            }
        }
        if !output.is_empty() {
            std::mem::swap(connection.outbox.replies(), &mut output);
        }
        self.connections.recycle(output);
    }

    /// Returns false if PSYNC's own reply has yet to be delivered.
    fn list_link(&mut self, slot: usize) -> bool {
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        if connection.peer.is_none() {
            let replica = self.server.replication.replica_of(&connection.session);
            let Some(replica) = replica.filter(|_| connection.flow == Flow::Open) else {
                return false;
            };
            connection.peer = Some(Box::new(Peer::Replica(replica, 0)));
            // It fails on a Unix socket, which has no such delay.
            _ = connection.socket.set_tcp_nodelay(!self.worker.config().repl_disable_tcp_nodelay);
        }
        self.links.push(slot);
        true
    }

    pub(super) fn forget_link(&mut self, closed: &Connection) {
        self.links.retain(|&slot| slot != closed.session.address().slot);
        self.server.replication.forget(&closed.session);
    }
}

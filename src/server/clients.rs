//! Every connection on every core: admitting them, spreading them, listing and killing them.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use socket2::{SockAddr, Socket, TcpKeepalive};

use super::Server;
use super::connection::Connection;
use super::tls::Tls;
use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::resp::Reply;
use crate::session::{Address, Notice, Origin, Session, SessionFlags};
use crate::sync::lock;

const TOO_MANY: &str = "-ERR max number of clients reached\r\n";
const PROTECTED: &str = "-DENIED Redis is running in protected mode because protected mode is enabled \
    and no password is set for the default user. Only clients on this host may connect. To allow others, \
    make sure that the port is not open to the internet, then set 'protected-mode no' in the config file, \
    on the command line, or with CONFIG SET from this host.\r\n";

pub struct Clients {
    sessions: BTreeMap<u64, Arc<Session>>,
    last_id: u64,
    cores: Vec<Slots>,
}

/// Which places in a core's list of connections are taken.
#[derive(Clone, Default)]
struct Slots {
    used: usize,
    free: Vec<usize>,
}

impl Slots {
    fn take(&mut self) -> usize {
        self.used += 1;
        self.free.pop().unwrap_or(self.used - 1)
    }

    fn give_back(&mut self, slot: usize) {
        self.used -= 1;
        self.free.push(slot);
    }
}

impl Clients {
    pub fn new(cores: usize) -> Self {
        Self { sessions: BTreeMap::new(), last_id: 0, cores: vec![Slots::default(); cores] }
    }

    /// In the order they connected.
    pub fn sessions(&self) -> impl ExactSizeIterator<Item = &Arc<Session>> {
        self.sessions.values()
    }

    pub fn get(&self, id: u64) -> Option<&Arc<Session>> {
        self.sessions.get(&id)
    }

    pub fn count_on(&self, core: usize) -> usize {
        self.cores[core].used
    }

    /// Places a session on the core that has the fewest.
    pub(super) fn add(&mut self, origin: Origin, flags: SessionFlags) -> Arc<Session> {
        let cores = self.cores.iter_mut().enumerate();
        let (core, slots) = cores.min_by_key(|(_, slots)| slots.used).expect("there is a core");
        let slot = slots.take();
        self.last_id += 1;
        let session = Arc::new(Session::new(self.last_id, Address { core, slot }, origin));
        session.set_flags(flags, true);
        self.sessions.insert(session.id, Arc::clone(&session));
        session
    }

    /// Stops listing a session that is closing.
    pub fn unlist(&mut self, session: &Session) {
        self.sessions.remove(&session.id);
    }

    /// Frees the place of a session that has closed.
    pub fn remove(&mut self, session: &Session) {
        self.unlist(session);
        let Address { core, slot } = session.address();
        self.cores[core].give_back(slot);
    }

    /// Gives a session a place on another core, in exchange for the one that it has.
    pub(super) fn relocate(&mut self, session: &Session, core: usize) {
        let old = session.address();
        self.cores[old.core].give_back(old.slot);
        session.set_address(Address { core, slot: self.cores[core].take() });
    }

    /// The session with this id, which will stay where it is now.
    pub fn anchor(&self, id: u64) -> Option<Arc<Session>> {
        self.get(id).inspect(|session| session.set_flags(SessionFlags::ANCHORED, true)).cloned()
    }
}

impl Server {
    /// Hands a new connection to a core, or refuses it.
    pub(super) fn admit(
        &self,
        socket: Socket,
        tls: Option<Box<Tls>>,
        config: &Config,
        now_ms: i64,
    ) {
        // It fails only if the peer has gone already.
        let Ok(origin) = prepare(&socket, config, now_ms) else { return };
        let mut clients = lock(&self.clients);
        let refusal = if clients.sessions.len() >= config.maxclients {
            Some(TOO_MANY)
        } else {
            (config.protected_mode && !origin.loopback && self.is_open_to_all())
                .then_some(PROTECTED)
        };
        let counters = &self.counters;
        let counter =
            if refusal.is_some() { &counters.rejected_connections } else { &counters.connections };
        counter.fetch_add(1, Relaxed);
        match (refusal, &tls) {
            (Some(refusal), None) => {
                let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
                _ = socket.send_with_flags(refusal.as_bytes(), flags);
                return;
            }
            // Telling it why would take a handshake, and there is no room for one.
            (Some(TOO_MANY), Some(_)) => return,
            _ => {}
        }
        let session = clients.add(origin, SessionFlags::empty());
        drop(clients);
        self.log_in_by_default(&session);
        log::debug!("Accepted {}", session.origin.peer);
        session.activity.last_active_ms.set(now_ms as u64);
        let mut connection = Connection::new(socket, session, tls);
        if let Some(refusal) = refusal {
            connection.outbox.replies().encoded(refusal.as_bytes());
            connection.session.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
        }
        self.hand_over(Box::new(connection));
    }

    /// Gives a connection to the core that its session was placed on.
    pub(super) fn hand_over(&self, connection: Box<Connection>) {
        let core = connection.session.address().core;
        self.cores[core].arrivals.push(connection);
        self.engine.doorbell(core).ring();
    }

    /// Closes another client's connection. The caller holds every shard, and not `clients`.
    pub fn kill(&self, session: &Arc<Session>, keys: &mut Keyspace) {
        session.set_flags(SessionFlags::KILLED, true);
        lock(&self.clients).unlist(session);
        keys.unblock(session, Reply::default());
        keys.forget_listener(session);
        keys.post(session, Notice::Killed);
    }
}

pub(super) fn prepare(
    socket: &Socket,
    config: &Config,
    connected_ms: i64,
) -> std::io::Result<Origin> {
    let (peer, local) = (socket.peer_addr()?, socket.local_addr()?);
    let (fd, unix_socket) = (socket.as_raw_fd(), local.is_unix());
    if !unix_socket {
        socket.set_tcp_nodelay(true)?;
        if config.tcp_keepalive > 0 {
            // The kernel refuses longer times.
            let idle = Duration::from_secs(config.tcp_keepalive.min(i16::MAX as u64));
            let interval = (idle / 3).max(Duration::from_secs(1));
            socket.set_tcp_keepalive(
                &TcpKeepalive::new().with_time(idle).with_interval(interval).with_retries(3),
            )?;
        }
    }
    let name = |address: &SockAddr| match address.as_socket() {
        Some(address) => address.to_string(),
        None => format!("{}:0", config.unixsocket.display()),
    };
    let loopback = peer.as_socket().is_none_or(|peer| peer.ip().to_canonical().is_loopback());
    Ok(Origin { peer: name(&peer), local: name(&local), fd, unix_socket, loopback, connected_ms })
}

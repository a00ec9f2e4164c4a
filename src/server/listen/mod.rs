//! Where the server listens, which CONFIG SET can change, and the first core's accepting there.

pub(super) mod sockets;

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};

use anyhow::{Context, ensure};
use rustls::ServerConnection;
use socket2::Socket;

use super::core::Core;
use super::tls::Tls;
use crate::config::Config;
use crate::sync::lock;
use crate::tls::{self, Serving};

const NOWHERE: &str = "nowhere to listen: set port and bind, or tls-port, or unixsocket";

pub struct Listener {
    socket: Socket,
    /// A Unix socket has none.
    address: Option<SocketAddr>,
    is_tls: bool,
}

impl Listener {
    /// Frees the address at once and ends the core's accept, which lets go of the socket.
    fn stop(&self) {
        _ = self.socket.shutdown(Shutdown::Read);
    }
}

#[derive(Default)]
pub struct Listeners {
    open: Mutex<Vec<Arc<Listener>>>,
    tls: Mutex<Option<Serving>>,
}

/// The listeners that a core has an accept on, by descriptor.
pub type Accepting = BTreeMap<usize, Arc<Listener>>;

impl Listeners {
    pub fn open(config: &Config) -> anyhow::Result<Self> {
        let listeners = Self::default();
        listeners.set_tls(load_tls(config).context("cannot set up TLS")?);
        listeners.rebind(config)?;
        let mut open = lock(&listeners.open);
        if !config.unixsocket.as_os_str().is_empty() {
            let socket = sockets::unix(config)?;
            open.push(Arc::new(Listener { socket, address: None, is_tls: false }));
        }
        ensure!(!open.is_empty(), NOWHERE);
        drop(open);
        Ok(listeners)
    }

    /// Gives new connections this configuration. One already being accepted still needs the last,
    /// so none never replaces it.
    pub fn set_tls(&self, serving: Option<Serving>) {
        if serving.is_some() {
            *lock(&self.tls) = serving;
        }
    }

    pub fn certificate_expiry(&self) -> Option<u64> {
        lock(&self.tls).as_ref()?.expiry
    }

    /// Listens where `bind`, `port` and `tls-port` say, or else goes on as before.
    pub fn rebind(&self, config: &Config) -> anyhow::Result<()> {
        let mut wanted = Vec::new();
        for (port, is_tls) in [(config.port, false), (config.tls_port, true)] {
            wanted.extend(sockets::places(&config.bind, port)?.into_iter().map(|it| (it, is_tls)));
        }
        let mut open = lock(&self.open);
        let (mut next, leaving): (Vec<_>, Vec<_>) = open.iter().cloned().partition(|listener| {
            let Some(address) = listener.address else { return true };
            let serves = |(place, is_tls): &(sockets::Place, bool)| {
                place.address == address && *is_tls == listener.is_tls
            };
            wanted.iter().position(serves).map(|at| wanted.remove(at)).is_some()
        });
        // A wildcard and a single address cannot both listen on one port.
        let in_the_way = leaving.iter().filter(|listener| {
            let port = listener.address.map(|address| address.port());
            wanted.iter().any(|(place, _)| port == Some(place.address.port()))
        });
        in_the_way.clone().for_each(|listener| listener.stop());
        let opened = wanted.iter().try_for_each(|&(ref place, is_tls)| {
            let (socket, address) = (place.listen(config.tcp_backlog)?, Some(place.address));
            next.extend(socket.map(|socket| Arc::new(Listener { socket, address, is_tls })));
            Ok(())
        });
        if opened.is_ok() {
            leaving.iter().for_each(|listener| listener.stop());
            *open = next;
            return opened;
        }
        drop(next);
        for listener in in_the_way {
            if let Err(cause) = listener.socket.listen(config.tcp_backlog) {
                log::warn!("Cannot listen again after a refused change: {cause}");
            }
        }
        opened
    }

    fn start_session(&self) -> io::Result<Box<Tls>> {
        let Serving { config, .. } = lock(&self.tls).clone().ok_or(io::ErrorKind::NotFound)?;
        ServerConnection::new(config).map(Tls::new).map_err(io::Error::other)
    }
}

/// Finds the faults in the network's settings that show without binding a port.
pub fn check(config: &Config) -> anyhow::Result<()> {
    load_tls(config).context("cannot set up TLS")?;
    sockets::places(&config.metrics_bind, config.metrics_port)?;
    let places = sockets::places(&config.bind, config.port.max(config.tls_port))?;
    ensure!(!places.is_empty() || !config.unixsocket.as_os_str().is_empty(), NOWHERE);
    ensure!(config.port == 0 || config.port != config.tls_port, "port and tls-port must differ");
    Ok(())
}

/// Reads and checks the files of every use of TLS that is on, and returns what `tls-port` serves.
pub fn load_tls(config: &Config) -> anyhow::Result<Option<Serving>> {
    if config.tls_replication {
        tls::client_config(config)?;
    }
    (config.tls_port != 0).then(|| tls::serving(config)).transpose()
}

impl Core {
    /// Starts accepting on the listeners that are new, or whose last accept failed.
    pub(super) fn accept_everywhere(&mut self) {
        for listener in lock(&self.server.listeners.open).iter() {
            let id = listener.socket.as_raw_fd() as usize;
            if self.accepting.insert(id, Arc::clone(listener)).is_none() {
                self.ring.accept(id, &listener.socket);
            }
        }
    }

    pub(super) fn accepted(&mut self, id: usize, socket: io::Result<Socket>, armed: bool) {
        let listener = &self.accepting[&id];
        let is_tls = listener.is_tls;
        match (armed, &socket) {
            (true, _) => {}
            // A full completion queue ends the request too.
            (false, Ok(_)) => self.ring.accept(id, &listener.socket),
            // Tried again at the next tick, since a lack of descriptors would fail at once.
            (false, Err(_)) => _ = self.accepting.remove(&id),
        }
        let start_tls = || is_tls.then(|| self.server.listeners.start_session()).transpose();
        match socket.and_then(|socket| Ok((socket, start_tls()?))) {
            Ok((socket, tls)) => {
                self.server.admit(socket, tls, self.worker.config(), self.clock.unix_ms);
            }
            // The listener was stopped.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
            Err(error) => log::warn!("Cannot accept a connection: {error}"),
        }
    }
}

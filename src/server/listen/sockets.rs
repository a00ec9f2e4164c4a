//! Opening the listening sockets.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use socket2::{Domain, SockAddr, Socket, Type};

use crate::config::{Config, Words};

/// An address to listen on.
pub struct Place {
    pub address: SocketAddr,
    is_optional: bool,
}

/// Where a list of hosts and a port say to listen, which for port 0 is nowhere.
pub fn places(hosts: &Words, port: u16) -> anyhow::Result<Vec<Place>> {
    let place = |entry: &String| {
        let optional_host = entry.strip_prefix('-');
        let address = resolve(optional_host.unwrap_or(entry), port)?;
        Ok(Place { address, is_optional: optional_host.is_some() })
    };
    hosts.0.iter().filter(|_| port != 0).map(place).collect()
}

impl Place {
    /// Gives no socket for an optional address that this machine lacks.
    pub fn listen(&self, backlog: i32) -> anyhow::Result<Option<Socket>> {
        let address = self.address;
        match listen_at(address, backlog) {
            Ok(listener) => {
                log::info!("Listening on {address}");
                Ok(Some(listener))
            }
            Err(cause) if self.is_optional && is_absent(&cause) => {
                log::info!("Skipping the optional address {address}: {cause}");
                Ok(None)
            }
            Err(cause) => bail!("cannot listen on {address}: {cause}{}", remedy(&cause)),
        }
    }
}

fn resolve(host: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let name = match host {
        "*" => "0.0.0.0",
        "::*" => "::",
        name => name,
    };
    // Redis takes a host name to mean its IPv4 address.
    let addresses = (name, port).to_socket_addrs().into_iter().flatten();
    addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| anyhow!("cannot resolve {host:?}: give bind an IP address of this machine"))
}

fn listen_at(address: SocketAddr, backlog: i32) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // Never SO_REUSEPORT, which would let a second server silently share the port.
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    socket.listen(backlog)?;
    Ok(socket)
}

/// Whether this machine lacks the address or its whole family.
fn is_absent(cause: &io::Error) -> bool {
    matches!(
        cause.raw_os_error(),
        Some(libc::EADDRNOTAVAIL | libc::EAFNOSUPPORT | libc::EPROTONOSUPPORT)
    )
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::AddrInUse => "; stop the program that holds the port, or choose another --port",
        ErrorKind::PermissionDenied => "; choose a --port above 1023",
        _ if is_absent(cause) => "; remove the address from bind, or mark it optional with a '-'",
        _ => "",
    }
}

pub fn unix(config: &Config) -> anyhow::Result<Socket> {
    let path = &config.unixsocket;
    let open = || -> anyhow::Result<Socket> {
        let address = SockAddr::unix(path)?;
        remove_if_stale(path, &address)?;
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.bind(&address)?;
        // Before `listen`, so that nobody connects under looser permissions.
        if config.unixsocketperm != 0 {
            fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
        }
        socket.listen(config.tcp_backlog)?;
        Ok(socket)
    };
    let socket = open().with_context(|| format!("cannot listen on {}", path.display()))?;
    log::info!("Listening on {}", path.display());
    Ok(socket)
}

/// Removes the socket file of a server that died, and nothing else.
fn remove_if_stale(path: &Path, address: &SockAddr) -> anyhow::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    if !metadata.file_type().is_socket() {
        bail!("it exists and is not a socket; remove it, or choose another --unixsocket");
    }
    // Without blocking, in case a live server's backlog is full.
    let probe = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
    match probe.connect(address) {
        Err(cause) if cause.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(cause) if cause.kind() != ErrorKind::WouldBlock => Err(cause.into()),
        _ => bail!("another server is using it; stop that one, or choose another --unixsocket"),
    }
}

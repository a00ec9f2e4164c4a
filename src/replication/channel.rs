//! The blocking connection to a primary, for the handshake and the snapshot.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use rustls::ClientConnection;
use socket2::{Domain, Socket, Type};

use super::Upstream;
use crate::config::Config;
use crate::resp::Reply;

const LONGEST_LINE: u64 = 64 << 10;

/// What a core needs to take the connection over.
pub struct Parts {
    pub socket: Socket,
    pub tls: Option<ClientConnection>,
    /// The start of the stream, which came with the last reply.
    pub received: Vec<u8>,
}

pub struct Wire {
    socket: Socket,
    tls: Option<ClientConnection>,
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        };
        read.map_err(|cause| match cause.kind() {
            io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut.into(),
            _ => cause,
        })
    }
}

pub struct Channel {
    pub input: BufReader<Wire>,
}

impl Channel {
    /// Every wait is bounded by `repl-timeout`, and ends if `upstream` is cancelled.
    pub fn open(upstream: &Upstream, config: &Config) -> anyhow::Result<Self> {
        let (host, port) = (&upstream.address.host[..], upstream.address.port);
        let tls = config.tls_replication.then(|| crate::tls::client_session(config, host));
        let none = Err(anyhow!("the name has no address"));
        let socket = (host, port).to_socket_addrs()?.fold(none, |earlier, address| {
            earlier.or_else(|_| connect(address, upstream, config))
        })?;
        Ok(Self { input: BufReader::new(Wire { socket, tls: tls.transpose()? }) })
    }

    pub fn send(&mut self, request: &[&[u8]]) -> io::Result<()> {
        let (mut encoded, Wire { socket, tls }) = (Reply::default(), self.input.get_mut());
        encoded.bulks(request);
        let Some(tls) = tls else { return socket.write_all(encoded.since(0)) };
        let mut stream = rustls::Stream::new(tls, socket);
        stream.write_all(encoded.since(0)).and_then(|()| stream.flush())
    }

    /// The next line that is not empty. A primary sends empty ones while it makes a replica wait.
    pub fn line(&mut self) -> anyhow::Result<String> {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() {
            line.clear();
            self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
            ensure!(line.len() < LONGEST_LINE as usize, "its reply is too long");
            ensure!(line.ends_with(b"\n"), "it closed the connection");
        }
        Ok(String::from_utf8_lossy(line.trim_ascii()).into_owned())
    }

    pub fn call(&mut self, request: &[&[u8]]) -> anyhow::Result<String> {
        self.send(request)?;
        self.line()
    }

    pub fn into_parts(self) -> io::Result<Parts> {
        let mut received = self.input.buffer().to_vec();
        let Wire { socket, mut tls } = self.input.into_inner();
        if let Some(tls) = &mut tls {
            // It ends with an error once it has given all that it has decrypted.
            _ = tls.reader().read_to_end(&mut received);
        }
        socket.set_read_timeout(None)?;
        socket.set_write_timeout(None)?;
        Ok(Parts { socket, tls, received })
    }
}

fn connect(address: SocketAddr, upstream: &Upstream, config: &Config) -> anyhow::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if !config.bind_source_addr.is_empty() {
        let bind = || {
            let source: IpAddr = str::from_utf8(&config.bind_source_addr)?.parse()?;
            anyhow::Ok(socket.bind(&SocketAddr::new(source, 0).into())?)
        };
        bind().context("cannot use bind-source-addr")?;
    }
    upstream.watch(&socket)?;
    let timeout = Duration::from_secs(config.repl_timeout);
    socket.connect_timeout(&address.into(), timeout)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    Ok(socket)
}

//! A replica and a primary that do only what a test tells them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use crate::support::{PATIENCE, Reply, Server, encode, words};

pub const ID: &str = "0123456789012345678901234567890123456789";

pub struct Tap(pub BufReader<TcpStream>);

impl Tap {
    fn over(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn connect(server: &Server) -> Self {
        Self::over(TcpStream::connect((Ipv4Addr::LOCALHOST, server.port())).unwrap())
    }

    /// Asks for the stream, and passes over the snapshot.
    pub fn attach(server: &Server) -> Self {
        let mut tap = Self::connect(server);
        tap.snapshot();
        tap
    }

    pub fn snapshot(&mut self) -> Vec<u8> {
        self.send("SYNC");
        let mut snapshot = vec![0; self.line()[1..].parse().unwrap()];
        self.0.read_exact(&mut snapshot).unwrap();
        snapshot
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    /// Returns how many bytes the command took.
    pub fn send(&mut self, line: &str) -> usize {
        let request = encode(&words(line));
        self.write(&request);
        request.len()
    }

    pub fn line(&mut self) -> String {
        let mut lines = self.0.by_ref().lines().map(Result::unwrap);
        lines.find(|line| !line.is_empty()).unwrap()
    }

    pub fn commands(&mut self, count: usize) -> String {
        let text =
            |request: Reply| request.items().iter().map(Reply::text).collect::<Vec<_>>().join(" ");
        (0..count).map(|_| text(Reply::read(&mut self.0).unwrap())).collect::<Vec<_>>().join(", ")
    }

    /// Reads until the other end closes the connection.
    pub fn await_end(mut self) {
        let end = io::copy(&mut self.0, &mut io::sink());
        assert!(end.err().is_none_or(|cause| cause.kind() == io::ErrorKind::ConnectionReset));
    }
}

pub struct MockPrimary(TcpListener);

impl MockPrimary {
    pub fn of(replica: &Server) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        socket2::SockRef::from(&listener).set_read_timeout(Some(PATIENCE)).unwrap();
        replica.point_at(listener.local_addr().unwrap().port());
        Self(listener)
    }

    /// Takes the replica's next attempt as far as its PSYNC, which it returns.
    pub fn accept(&self) -> (Tap, String) {
        let mut tap = Tap::over(self.0.accept().unwrap().0);
        loop {
            match tap.commands(1) {
                request if request.starts_with("PSYNC") => return (tap, request),
                _ => tap.write(b"+OK\r\n"),
            }
        }
    }

    /// Answers the next attempt with a snapshot that is said to be `len` bytes long.
    pub fn send(&self, snapshot: &[u8], len: usize) -> Tap {
        let (mut tap, _) = self.accept();
        tap.write(
            &[format!("\n+FULLRESYNC {ID} 1000\r\n\n${len}\r\n").as_bytes(), snapshot].concat(),
        );
        tap
    }
}

//! MIGRATE's blocking connections to other servers, which are kept for a while between uses.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::RecvFlags;

use crate::sync::lock;

const MOST_KEPT: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(10);
const MAX_REPLY_LEN: u64 = 64 << 10;
const WRITE_LEN: usize = 64 << 10;

/// The least recently used comes first.
static KEPT: Mutex<Vec<Link>> = Mutex::new(Vec::new());

pub fn kept_count() -> usize {
    lock(&KEPT).len()
}

pub fn close_idle() {
    lock(&KEPT).retain(|link| link.last_used.elapsed() < KEPT_FOR);
}

pub(super) struct Link {
    host: String,
    port: u16,
    input: BufReader<TcpStream>,
    output: Vec<u8>,
    /// The database selected at the other end.
    pub db: Option<i64>,
    last_used: Instant,
}

impl Link {
    /// `timeout` bounds each wait, not the whole exchange.
    pub fn to(host: &[u8], port: &[u8], timeout: Duration) -> io::Result<Self> {
        let host = String::from_utf8_lossy(host).into_owned();
        let port = String::from_utf8_lossy(port).parse();
        let port = port.map_err(|_| io::Error::other("the port is not a number up to 65535"))?;
        let old = lock(&KEPT).extract_if(.., |link| link.host == host && link.port == port).next();
        let link = match old.filter(Self::is_open) {
            Some(link) => link,
            None => {
                let input = BufReader::new(connect(&host, port, timeout)?);
                Self { host, port, input, output: Vec::new(), db: None, last_used: Instant::now() }
            }
        };
        let stream = link.input.get_ref();
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(timeout))?;
        stream.set_write_timeout(Some(timeout))?;
        Ok(link)
    }

    /// An idle link has nothing to read, not even its end.
    fn is_open(&self) -> bool {
        let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT;
        self.input.buffer().is_empty()
            && rustix::net::recv(self.input.get_ref(), &mut [0], flags) == Err(Errno::AGAIN)
    }

    pub fn send(&mut self, request: &[&[u8]]) -> io::Result<()> {
        write!(self.output, "*{}\r\n", request.len())?;
        for argument in request {
            write!(self.output, "${}\r\n", argument.len())?;
            if self.output.len() + argument.len() > WRITE_LEN {
                self.flush()?;
                self.input.get_ref().write_all(argument)?;
            } else {
                self.output.extend_from_slice(argument);
            }
            self.output.extend_from_slice(b"\r\n");
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.input.get_ref().write_all(self.output.drain(..).as_slice())
    }

    /// Reads a reply: nothing for `+OK`, or an error's text. Anything else is not from a server
    /// that stored a key.
    pub fn complaint(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        self.input.by_ref().take(MAX_REPLY_LEN).read_until(b'\n', &mut line)?;
        match &line[..] {
            b"+OK\r\n" => Ok(None),
            [b'-', text @ .., b'\r', b'\n'] => Ok(Some(text.to_vec())),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Keeps a link whose every request has been answered.
    pub fn keep(self) {
        let mut kept = lock(&KEPT);
        if kept.len() == MOST_KEPT {
            kept.remove(0);
        }
        kept.push(Self { last_used: Instant::now(), ..self });
    }
}

fn connect(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    (host, port).to_socket_addrs()?.fold(none, |earlier, address| {
        earlier.or_else(|_| TcpStream::connect_timeout(&address, timeout))
    })
}

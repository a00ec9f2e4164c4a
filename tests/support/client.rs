//! A blocking client. Its methods fail the test on a timeout or a broken connection; those named
//! `try_` return the error.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use socket2::Socket;

use super::{PATIENCE, Reply, words};

const QUIET_TIME: Duration = Duration::from_millis(100);

/// A command as it goes on the wire.
pub fn encode(args: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut wire = format!("*{}\r\n", args.len()).into_bytes();
    for arg in args {
        write!(wire, "${}\r\n", arg.as_ref().len()).unwrap();
        wire.extend_from_slice(arg.as_ref());
        wire.extend_from_slice(b"\r\n");
    }
    wire
}

pub struct Client {
    input: BufReader<Socket>,
}

impl Client {
    pub fn try_tcp(address: impl ToSocketAddrs) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Self::over(stream.into())
    }

    pub fn try_unix(path: &Path) -> io::Result<Self> {
        Self::over(UnixStream::connect(path)?.into())
    }

    fn over(socket: Socket) -> io::Result<Self> {
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { input: BufReader::new(socket) })
    }

    pub fn socket(&self) -> &Socket {
        self.input.get_ref()
    }

    pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.input.get_mut().write_all(bytes)
    }

    pub fn try_read(&mut self) -> io::Result<Reply> {
        Reply::read(&mut self.input)
    }

    pub fn try_call(&mut self, args: &[impl AsRef<[u8]>]) -> io::Result<Reply> {
        self.try_write(&encode(args))?;
        self.try_read()
    }

    /// Sends raw bytes.
    #[track_caller]
    pub fn write(&mut self, bytes: &[u8]) {
        self.try_write(bytes).expect("the server takes the request");
    }

    /// Sends a command line, quoted as in redis-cli, without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        self.write(&encode(&words(line)));
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().expect("the server replies")
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> Reply {
        self.call_args(&words(line))
    }

    #[track_caller]
    pub fn call_args(&mut self, args: &[impl AsRef<[u8]>]) -> Reply {
        self.try_call(args).expect("the server replies")
    }

    /// Sends all the command lines in one write, then reads their replies.
    #[track_caller]
    pub fn pipeline(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<Reply> {
        let commands: Vec<_> = lines.into_iter().map(|l| encode(&words(l.as_ref()))).collect();
        self.write(&commands.concat());
        commands.iter().map(|_| self.read()).collect()
    }

    /// A pipeline in which no command may fail.
    #[track_caller]
    pub fn run(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) {
        assert_eq!(self.pipeline(lines).into_iter().find(Reply::is_error), None);
    }

    /// Follows the cursor of SCAN, HSCAN, SSCAN or ZSCAN to its end, and joins the pages into one
    /// array. A reply that is not a page is returned as it is.
    pub fn try_scan(&mut self, args: &[Vec<u8>]) -> io::Result<Reply> {
        let cursor_at = if args[0].eq_ignore_ascii_case(b"SCAN") { 1 } else { 2 };
        let (mut args, mut found) = (args.to_vec(), Vec::new());
        for _ in 0..100_000 {
            let reply = self.try_call(&args)?;
            let Reply::Array(page) = &reply else { return Ok(reply) };
            let [Reply::Bulk(cursor), Reply::Array(items)] = &page[..] else { return Ok(reply) };
            found.extend_from_slice(items);
            if cursor == b"0" {
                return Ok(Reply::Array(found));
            }
            args[cursor_at] = cursor.clone();
        }
        Err(io::Error::other("the cursor never returned to 0"))
    }

    /// One field of INFO, if it is there.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> Option<String> {
        let report = self.call("INFO everything");
        let mut lines = report.text().lines();
        lines.find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }

    #[track_caller]
    pub fn info_number(&mut self, field: &str) -> u64 {
        let value = self.info(field).unwrap_or_else(|| panic!("INFO has no {field}"));
        value.parse().unwrap_or_else(|_| panic!("INFO has {field}:{value}"))
    }

    /// Whether the connection stays open and silent for a moment.
    pub fn is_quiet(&mut self) -> bool {
        self.socket().set_read_timeout(Some(QUIET_TIME)).unwrap();
        let quiet = self.input.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.socket().set_read_timeout(Some(PATIENCE)).unwrap();
        quiet
    }

    /// Reads replies until the server closes the connection.
    pub fn try_read_to_end(&mut self) -> io::Result<Vec<Reply>> {
        let mut replies = Vec::new();
        loop {
            match self.input.fill_buf() {
                Ok([]) => return Ok(replies),
                Ok(_) => replies.push(self.try_read()?),
                // Closing a socket with unread input resets it.
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(replies),
                Err(error) => return Err(error),
            }
        }
    }

    #[track_caller]
    pub fn read_to_end(&mut self) -> Vec<Reply> {
        self.try_read_to_end().expect("the server closes the connection")
    }

    /// Closes the sending half, and returns what arrives before the server closes the other.
    #[track_caller]
    pub fn hang_up(mut self) -> Vec<Reply> {
        match self.socket().shutdown(Shutdown::Write) {
            Err(error) if error.kind() != ErrorKind::NotConnected => panic!("shutdown: {error}"),
            _ => self.read_to_end(),
        }
    }
}

//! Connections that read every message published during a run.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};

const CHANNEL: &str = "news";
/// The lines in the reply to SUBSCRIBE.
const CONFIRMATION_LINES: usize = 6;
const BUFFER_SIZE: usize = 256 << 10;

/// Each with the thread that counts the bytes it receives.
pub struct Subscribers(Vec<(TcpStream, JoinHandle<io::Result<u64>>)>);

impl Subscribers {
    pub fn start(address: SocketAddr, count: usize) -> Result<Self> {
        let start_one = |_| {
            let mut socket = TcpStream::connect(address)?;
            socket.write_all(format!("SUBSCRIBE {CHANNEL}\r\n").as_bytes())?;
            let mut input = BufReader::with_capacity(BUFFER_SIZE, socket.try_clone()?);
            (0..CONFIRMATION_LINES).try_for_each(|_| input.skip_until(b'\n').map(drop))?;
            Ok((socket, thread::spawn(move || io::copy(&mut input, &mut io::sink()))))
        };
        (0..count).map(start_one).collect::<Result<_>>().map(Self)
    }

    /// Waits until each has read all that was published: `messages` of this size.
    pub fn finish(self, messages: u64, size: usize) -> Result<()> {
        let framing =
            format!("*3\r\n$7\r\nmessage\r\n${}\r\n{CHANNEL}\r\n${size}\r\n\r\n", CHANNEL.len());
        let expected = messages * (framing.len() + size) as u64;
        for (mut socket, reader) in self.0 {
            socket.write_all(b"QUIT\r\n").context("a subscriber was dropped")?;
            let received = reader.join().expect("reading does not panic")?;
            ensure!(received >= expected, "a subscriber got {received} of {expected} bytes");
        }
        Ok(())
    }
}

//! A blocking RESP2 client, for the measurements that need to read their replies.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, bail};

use crate::load::SILENCE_LIMIT;

#[derive(Debug, PartialEq)]
pub enum Reply {
    Nil,
    /// A status, an integer or a bulk string.
    Bytes(Vec<u8>),
    Array(Vec<Reply>),
}

impl Reply {
    pub fn text(self) -> Result<String> {
        let Self::Bytes(bytes) = self else { bail!("expected text, not {self:?}") };
        Ok(String::from_utf8(bytes)?)
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(SILENCE_LIMIT))?;
        socket.set_write_timeout(Some(SILENCE_LIMIT))?;
        socket.set_nodelay(true)?;
        Ok(Self(BufReader::new(socket)))
    }

    /// Sends one inline command and reads its reply.
    pub fn call(&mut self, command: &str) -> Result<Reply> {
        self.send(format!("{command}\r\n").as_bytes())?;
        self.read()
    }

    pub fn send(&mut self, requests: &[u8]) -> Result<()> {
        Ok(self.0.get_mut().write_all(requests)?)
    }

    /// Fails on an error reply.
    pub fn read(&mut self) -> Result<Reply> {
        let mut line = String::new();
        self.0.read_line(&mut line).context("no reply came")?;
        Ok(match line.trim_end().split_at_checked(1) {
            Some(("$" | "*", "-1")) => Reply::Nil,
            Some(("+" | ":", text)) => Reply::Bytes(text.into()),
            Some(("$", length)) => {
                let mut bytes = vec![0; length.parse()?];
                self.0.read_exact(&mut bytes)?;
                self.0.read_exact(&mut [0; 2])?;
                Reply::Bytes(bytes)
            }
            Some(("*", length)) => Reply::Array(
                (0..length.parse::<u32>()?).map(|_| self.read()).collect::<Result<_>>()?,
            ),
            _ => bail!("the server replied {line:?}"),
        })
    }
}

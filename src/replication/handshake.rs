//! What a replica says to its primary before the stream, and how a snapshot is framed.

use std::io::{self, Read};

use anyhow::{Context, bail, ensure};

use super::Id;
use super::channel::Channel;
use crate::config::Config;
use crate::persist::StreamPosition;

/// The Valkey whose snapshots can be read here. Without it, Valkey sends no field deadlines.
const VALKEY_VERSION: &str = "9.1.0";

/// A primary's answer to PSYNC.
pub enum Answer {
    /// The stream follows, under this ID if it gives one.
    Continue(Option<Id>),
    /// A snapshot follows, and then the stream from this offset.
    Full(Id, u64),
}

pub fn introduce(channel: &mut Channel, config: &Config) -> anyhow::Result<()> {
    if !config.masterauth.is_empty() {
        let words = [b"AUTH", &config.masteruser[..], &config.masterauth];
        let reply =
            channel.call(&words.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>())?;
        // A server that has renamed AUTH quotes the password after this.
        let reason = reply.split(", with args").next().unwrap_or_default();
        ensure!(reply.starts_with('+'), "it refused masterauth: {reason}");
    }
    let own_port = if config.tls_replication { config.tls_port } else { 0 };
    let port = [config.replica_announce_port, own_port].into_iter().find(|&port| port != 0);
    let port = port.unwrap_or(config.port).to_string();
    let options: [(&str, &[u8]); 7] = [
        ("listening-port", port.as_bytes()),
        ("ip-address", &config.replica_announce_ip),
        ("capa", b"eof"),
        ("capa", b"psync2"),
        ("capa", b"skerry"),
        ("version", VALKEY_VERSION.as_bytes()),
        // Compressing and expanding take longer than a local network does to carry the difference.
        ("rdb-no-compress", b"1"),
    ];
    let options = options.iter().filter(|(_, value)| !value.is_empty());
    for (name, value) in options.clone() {
        channel.send(&[b"REPLCONF", name.as_bytes(), value])?;
    }
    // A primary refuses those that it does not know, and PSYNC meets any graver refusal.
    options.clone().try_for_each(|_| channel.line().map(drop))
}

/// Asks for the stream after what the replica has, if it has any.
pub fn ask(
    channel: &mut Channel,
    has: Option<(Id, u64)>,
    is_failover: bool,
) -> anyhow::Result<Answer> {
    let (id, next) =
        has.map_or(("?".into(), "-1".into()), |(id, has)| (id.to_string(), (has + 1).to_string()));
    let request = [b"PSYNC", id.as_bytes(), next.as_bytes(), b"FAILOVER"];
    let reply = channel.call(&request[..3 + usize::from(is_failover)])?;
    let id = |text: &str| Id::parse(text.as_bytes());
    let answer = match reply.split(' ').collect::<Vec<_>>()[..] {
        ["+CONTINUE"] if has.is_some() => Some(Answer::Continue(None)),
        ["+CONTINUE", new] if has.is_some() => id(new).map(|id| Answer::Continue(Some(id))),
        ["+FULLRESYNC", new, offset, ..] => id(new)
            .zip(StreamPosition::offset(offset.as_bytes()))
            .map(|(id, at)| Answer::Full(id, at)),
        _ => None,
    };
    answer.with_context(|| format!("it answered PSYNC with {reply}"))
}

/// How the end of a snapshot is known.
pub enum End {
    /// This many bytes are left.
    After(u64),
    /// The mark, and the last bytes received. Nothing follows the mark until it is acknowledged.
    Mark(Vec<u8>, Vec<u8>),
}

/// Reads a snapshot, with its mark if it has one, and not a byte more.
pub struct Payload<R> {
    source: R,
    pub end: End,
}

impl End {
    pub fn parse(line: &str) -> anyhow::Result<Self> {
        match (line.strip_prefix("$EOF:"), line.strip_prefix('$').map(str::parse)) {
            (Some(mark), _) if mark.len() == Id::LEN => Ok(Self::Mark(mark.into(), Vec::new())),
            (_, Some(Ok(len))) => Ok(Self::After(len)),
            _ => bail!("it sent {line} in place of a snapshot"),
        }
    }
}

impl<R: Read> Payload<R> {
    pub fn new(source: R, end: End) -> Self {
        Self { source, end }
    }

    /// Fails unless the RDB, which the caller has read with these bytes beyond it, was all of it.
    pub fn finish(mut self, mut rest: Vec<u8>) -> anyhow::Result<()> {
        self.by_ref().take(Id::LEN as u64 + 1).read_to_end(&mut rest)?;
        let is_whole = match &self.end {
            End::After(left) => *left == 0 && rest.is_empty(),
            End::Mark(mark, _) => rest == *mark,
        };
        ensure!(is_whole, "its snapshot does not end where it should");
        Ok(())
    }
}

impl<R: Read> Read for Payload<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.end {
            End::After(left) => {
                let count = self.source.by_ref().take(*left).read(buffer)?;
                *left -= count as u64;
                Ok(count)
            }
            End::Mark(mark, last) if mark == last => Ok(0),
            End::Mark(_, last) => {
                let count = self.source.read(buffer)?;
                last.extend(&buffer[count.saturating_sub(Id::LEN)..count]);
                last.drain(..last.len().saturating_sub(Id::LEN));
                Ok(count)
            }
        }
    }
}

#[test]
fn a_payload_ends_at_its_mark_however_it_is_split() {
    let mark = Id::random().to_string();
    let sent = format!("the snapshot{mark}");
    for split in 1..sent.len() {
        let (first, second) = sent.as_bytes().split_at(split);
        let source = first.chain(second).chain(&b"the stream"[..]);
        let mut payload = Payload::new(source, End::parse(&format!("$EOF:{mark}")).unwrap());
        let mut read = Vec::new();
        payload.read_to_end(&mut read).unwrap();
        assert_eq!(read, sent.as_bytes());
        payload.finish(mark.clone().into()).unwrap();
    }
}

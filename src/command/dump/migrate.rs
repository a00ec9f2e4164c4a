//! MIGRATE. As in Redis, the keys' shards wait for the other server, which makes the move atomic.

use std::io;
use std::ops::Range;
use std::time::Duration;

use super::link::Link;
use crate::command::{Call, KeySpec, Outcome};
use crate::keyspace::Access;
use crate::rdb::payload;
use crate::resp::{Args, Error};
use crate::value::Key;

const KEY_AT: usize = 3;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
const CANNOT_WRITE: Error = Error::fixed("IOERR error or timeout writing to target instance");
const CANNOT_READ: Error = Error::fixed("IOERR error or timeout reading to target instance");

pub const KEYS: &[KeySpec] = &[
    KeySpec::optional(KEY_AT, |args| listed_keys(args).is_empty(), "RW access delete"),
    KeySpec::after("KEYS", -2, listed_keys, "RW access delete incomplete"),
];

#[derive(Default)]
struct Options {
    copy: bool,
    replace: bool,
    /// The arguments of AUTH.
    credentials: Range<usize>,
    /// The arguments after KEYS, if it is there.
    listed: Option<Range<usize>>,
}

impl Options {
    fn parse(args: Args) -> Result<Self, Error> {
        let (mut options, mut at) = (Self::default(), 6);
        while at < args.len() && options.listed.is_none() {
            let is = |word| args.is(at, word);
            let next = at + 1 + usize::from(is("AUTH")) + 2 * usize::from(is("AUTH2"));
            if is("COPY") {
                options.copy = true;
            } else if is("REPLACE") {
                options.replace = true;
            } else if is("KEYS") {
                options.listed = Some(next..args.len());
            } else if (at + 2..=args.len()).contains(&next) {
                options.credentials = at + 1..next;
            } else {
                return Err(Error::SYNTAX);
            }
            at = next;
        }
        if options.listed.is_some() && !args.at(KEY_AT).is_empty() {
            return Err(Error::fixed(
                "ERR When using MIGRATE KEYS option, the key argument must be set to the empty \
                 string",
            ));
        }
        Ok(options)
    }
}

fn listed_keys(args: Args) -> Range<usize> {
    Options::parse(args).ok().and_then(|options| options.listed).unwrap_or_default()
}

pub fn run(call: &mut Call) -> Outcome {
    let options = Options::parse(call.args)?;
    let timeout = match call.int(5)? {
        ..=0 => DEFAULT_TIMEOUT,
        millis => Duration::from_millis(millis.min(i32::MAX.into()) as u64),
    };
    let db = call.int(4)?;
    let indexes = options.listed.clone().unwrap_or(KEY_AT..KEY_AT + 1);
    let mut keys: Vec<_> = indexes.map(|at| call.key(at)).collect();
    keys.retain(|&key| call.keys.open(key, Access::Read).exists());
    if keys.is_empty() {
        call.reply.simple("NOKEY");
        return Ok(());
    }
    let mut link = Link::to(call.args.at(1), call.args.at(2), timeout).map_err(unreachable)?;
    prepare(&mut link, call.args.slice(options.credentials.clone()), db)?;
    send(call, &mut link, &keys, options.replace).or(Err(CANNOT_WRITE))?;
    let (accepted, outcome) = receive(link, &keys);
    if !options.copy && !accepted.is_empty() {
        accepted.iter().for_each(|&key| _ = call.keys.open(key, Access::Quiet).delete());
        let names = accepted.iter().map(|key| key.bytes);
        call.keys.log(&[&b"DEL"[..]].into_iter().chain(names).collect::<Vec<_>>());
    }
    outcome.map(|()| call.reply.ok())
}

fn unreachable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::TimedOut => Error::fixed("IOERR error or timeout connecting to the client"),
        io::ErrorKind::ConnectionRefused => CANNOT_WRITE,
        _ => Error::new(format!("ERR Can't connect to target node: {error}")),
    }
}

/// Waits for each reply, so that no key goes to another database or user than was asked for.
fn prepare(link: &mut Link, credentials: Args, db: i64) -> Outcome {
    let is_selected = link.db.replace(db) == Some(db);
    let mut ask = |request: &[&[u8]]| {
        link.send(request).and_then(|()| link.flush()).or(Err(CANNOT_WRITE))?;
        link.complaint().or(Err(CANNOT_READ))?.map_or(Ok(()), |text| Err(refused(&text)))
    };
    if !credentials.is_empty() {
        ask(&[&b"AUTH"[..]].into_iter().chain(credentials.iter()).collect::<Vec<_>>())?;
    }
    if is_selected { Ok(()) } else { ask(&[b"SELECT", db.to_string().as_bytes()]) }
}

fn send(call: &Call, link: &mut Link, keys: &[Key], replace: bool) -> io::Result<()> {
    for &key in keys {
        let entry = call.keys.peek(key).expect("the key was just seen");
        let left = |deadline: i64| deadline.saturating_sub(call.keys.now_ms()).max(1);
        let ttl = entry.deadline().map_or(0, left).to_string();
        let payload = payload::of_value(entry.view(), call.config.rdbcompression);
        let request: [&[u8]; 5] = [b"RESTORE", key.bytes, ttl.as_bytes(), &payload, b"REPLACE"];
        link.send(&request[..4 + usize::from(replace)])?;
    }
    link.flush()
}

/// The keys that the other server took, and the first thing that went wrong.
fn receive<'a>(mut link: Link, keys: &[Key<'a>]) -> (Vec<Key<'a>>, Outcome) {
    let (mut accepted, mut outcome) = (Vec::new(), Ok(()));
    for &key in keys {
        match link.complaint() {
            Ok(None) => accepted.push(key),
            Ok(Some(text)) => outcome = outcome.and(Err(refused(&text))),
            Err(_) => return (accepted, outcome.and(Err(CANNOT_READ))),
        }
    }
    link.keep();
    (accepted, outcome)
}

fn refused(complaint: &[u8]) -> Error {
    Error::quoting("ERR Target instance replied with error: ", complaint, "")
}

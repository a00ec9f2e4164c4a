//! A snapshot that is sent as it is made, with no file.
//!
//! The receiver sets the pace of the walk, but the writer never waits for it: entries that are
//! about to change keep coming, and commands must not be held up by a slow network.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::steps::Feed;
use super::{Aux, Failure, encode_long_string};
use crate::keyspace::snapshot::Piece;
use crate::memory::{Purpose, Transient};
use crate::rdb::{self, Checksum, Encoder, Version};

/// How a streamed snapshot is written. Its header comes first, so the version is chosen up front.
#[derive(Clone)]
pub struct Format {
    pub encoder: Encoder,
    pub version: Version,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    More,
    NotYet,
    None,
}

/// Where a streamed snapshot goes. Neither method may wait.
pub trait Outlet: Send + 'static {
    fn send(&mut self, bytes: Bytes);

    /// `set_aside` is how many more bytes are being held for it.
    fn demand(&mut self, set_aside: usize) -> Demand;
}

struct Sender<'a, O> {
    outlet: &'a mut O,
    checksum: Checksum,
    /// The large value that the stream is in the middle of. Only its shard takes steps meanwhile.
    open_value: Option<u64>,
    /// What has come since: parts of other large values, and under `None`, whole keys.
    set_aside: BTreeMap<Option<u64>, Parts>,
    set_aside_len: usize,
}

#[derive(Default)]
struct Parts {
    bytes: Vec<Bytes>,
    is_whole: bool,
}

/// A snapshot with no keys.
pub fn of_aux(aux: &Aux, Format { mut encoder, version }: Format) -> Bytes {
    let body = aux.encode(&mut encoder);
    [&rdb::header(version)[..], &body, &rdb::footer(version, Some(Checksum::of(&body)))]
        .concat()
        .into()
}

/// Takes all of the pieces, whatever becomes of the outlet.
pub(super) fn send(
    feed: &mut Feed,
    aux: &Aux,
    Format { mut encoder, version }: Format,
    outlet: &mut impl Outlet,
) -> Result<(), Failure> {
    outlet.send(rdb::header(version).to_vec().into());
    let (checksum, open_value, set_aside, set_aside_len) = Default::default();
    let mut sender = Sender { outlet, checksum, open_value, set_aside, set_aside_len };
    sender.send(aux.encode(&mut encoder).into());
    let memory = Transient::new(Purpose::Replication);
    loop {
        memory.set(sender.set_aside_len);
        let demand = sender.outlet.demand(sender.set_aside_len);
        if demand == Demand::None {
            feed.snapshot.abandon();
        }
        feed.pace(demand == Demand::NotYet, sender.open_value);
        match feed.next() {
            Piece::End => break,
            _ if feed.snapshot.is_abandoned() => {}
            Piece::Keys(bytes, _) => sender.put(None, bytes.into(), true),
            Piece::Part { value, bytes, is_last, .. } => {
                sender.put(Some(value), bytes.into(), is_last)
            }
            Piece::Pause(_) => {}
            string => encode_long_string(string, &mut encoder)
                .for_each(|bytes| sender.put(None, bytes, true)),
        }
    }
    if feed.snapshot.is_abandoned() {
        return Err(Failure::Cancelled);
    }
    let footer = rdb::footer(version, Some(sender.checksum));
    sender.outlet.send(footer.to_vec().into());
    Ok(())
}

impl<O: Outlet> Sender<'_, O> {
    fn send(&mut self, bytes: Bytes) {
        self.checksum.update(&bytes);
        self.outlet.send(bytes);
    }

    fn put(&mut self, value: Option<u64>, bytes: Bytes, is_last: bool) {
        if self.open_value.is_some_and(|open| Some(open) != value) {
            self.set_aside_len += bytes.len();
            let parts = self.set_aside.entry(value).or_default();
            parts.bytes.push(bytes);
            return parts.is_whole = is_last;
        }
        self.send(bytes);
        self.open_value = value.filter(|_| !is_last);
        while self.open_value.is_none()
            && let Some((value, parts)) = self.set_aside.pop_first()
        {
            self.set_aside_len -= parts.bytes.iter().map(Bytes::len).sum::<usize>();
            parts.bytes.into_iter().for_each(|bytes| self.send(bytes));
            self.open_value = value.filter(|_| !parts.is_whole);
        }
    }
}

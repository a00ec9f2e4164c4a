//! The data, as a command sees it: one plain, single-threaded keyspace, made of whichever shards
//! the engine has gathered for it.

mod digest;
mod effects;
mod event;
pub mod evict;
mod expiry;
mod listeners;
mod notify;
pub mod reclaim;
mod shard;
mod slot;
pub mod snapshot;
mod table;
mod tracking;
mod waiters;
mod watch;
mod whole;

use std::collections::VecDeque;
use std::sync::Arc;

pub use digest::Digest;
pub use effects::{Cause, Effect, Effects, Removal, Sinks};
pub use event::Event;
pub use expiry::Fields;
pub use shard::{Shard, Stats, Work};
pub use slot::{Access, Edit, Slot};
pub use table::{Bin, Entry, Stored, Table};

use crate::pubsub::Mail;
use crate::resp::Error;
use crate::session::{Letter, Notice, Session, Turn};
use crate::stats::Meter;
use crate::value::{Key, Str};

pub struct Keyspace {
    /// By id. Only the shards that the running commands need are here.
    shards: Box<[Option<Box<Shard>>]>,
    round: Round,
    pub meter: Meter,
}

/// The running command's circumstances, and what it leaves for the engine to do.
#[derive(Default)]
struct Round {
    db: usize,
    ticket: u64,
    now_ms: i64,
    touch: bool,
    policy: evict::Policy,
    replaying: bool,
    keeps_expired: bool,
    logging: bool,
    cause: Cause,
    effects: Effects,
    unlinks: effects::Unlinks,
    /// Whether the running command has changed data, and has logged its own effects.
    changed: bool,
    logged: bool,
    wrote: bool,
    /// Changed keys that clients are blocked on, each with its database.
    ready: VecDeque<(usize, Vec<u8>)>,
    mail: Mail,
    listeners: listeners::Listeners,
}

impl Round {
    #[inline]
    fn expiry_ms(&self) -> i64 {
        if self.replaying { i64::MIN } else { self.now_ms }
    }

    #[cold]
    fn mark_ready(&mut self, db: usize, key: &[u8]) {
        if self.ready.back().is_none_or(|last| (last.0, &last.1[..]) != (db, key)) {
            self.ready.push_back((db, key.to_vec()));
        }
    }
}

impl Keyspace {
    pub fn new(shards: usize) -> Self {
        Self::with_meter(shards, Meter::default())
    }

    pub fn with_meter(shards: usize, meter: Meter) -> Self {
        Self { shards: (0..shards).map(|_| None).collect(), round: Round::default(), meter }
    }

    pub fn attach(&mut self, shard: Box<Shard>) {
        let id = shard.id;
        self.shards[id] = Some(shard);
    }

    pub fn detach(&mut self, id: usize) -> Box<Shard> {
        self.shards[id].take().expect("the shard was attached")
    }

    /// The shards at hand: all of them, for a command that reaches every shard.
    pub fn shards(&self) -> impl Iterator<Item = &Shard> {
        self.shards.iter().flatten().map(Box::as_ref)
    }

    pub fn shards_mut(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.shards.iter_mut().flatten().map(Box::as_mut)
    }

    /// The table that holds keys with this hash.
    #[inline]
    pub fn table_for(&self, db: usize, hash: u64) -> &Table {
        let shard = self.shards[Key::shard_of(hash, self.shards.len())].as_ref();
        &shard.expect("the command declared this key").dbs[db].table
    }

    /// The batch's timestamp, in Unix milliseconds: the only clock that commands read.
    #[inline]
    pub fn now_ms(&self) -> i64 {
        self.round.now_ms
    }

    /// The time that deadlines are judged by. While a log is replayed none has passed, since the
    /// log itself says what expired and when.
    #[inline]
    pub fn expiry_ms(&self) -> i64 {
        self.round.expiry_ms()
    }

    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.round.replaying
    }

    pub fn set_replaying(&mut self, replaying: bool) {
        self.round.replaying = replaying;
    }

    /// Whether what has expired is only hidden from reads, as on a replica and during a pause.
    #[inline]
    pub fn keeps_expired(&self) -> bool {
        self.round.keeps_expired
    }

    pub fn set_keeps_expired(&mut self, keeps: bool) {
        self.round.keeps_expired = keeps;
    }

    pub fn set_now_ms(&mut self, now_ms: i64) {
        self.round.now_ms = now_ms;
    }

    pub fn ticket(&self) -> u64 {
        self.round.ticket
    }

    /// The running command's place in the order.
    pub fn turn(&self) -> Turn {
        Turn { ticket: self.round.ticket, position: self.round.cause.position }
    }

    pub fn begin_batch(&mut self, ticket: u64, now_ms: i64) {
        (self.round.ticket, self.round.now_ms, self.round.logging) = (ticket, now_ms, false);
    }

    #[inline]
    pub fn db(&self) -> usize {
        self.round.db
    }

    /// Chooses the database that keys are looked up in.
    #[inline]
    pub fn select(&mut self, db: usize) {
        self.round.db = db;
    }

    /// Whether an access resets the key's idle clock.
    #[inline]
    pub fn set_touch(&mut self, touch: bool) {
        self.round.touch = touch;
    }

    #[inline(always)]
    pub fn read<'a, T: Stored>(&'a mut self, key: Key<'a>) -> Result<Option<&'a T>, Error> {
        self.open(key, Access::Read).into_ref()
    }

    #[inline(always)]
    pub fn read_string<'a>(&'a mut self, key: Key<'a>) -> Result<Option<Str<'a>>, Error> {
        self.open(key, Access::Read).into_string()
    }

    #[inline(always)]
    pub fn write<'a>(&'a mut self, key: Key<'a>) -> Slot<'a> {
        self.open(key, Access::Write)
    }

    /// A key that this command has already opened. Several can be held at once this way.
    #[inline]
    pub fn peek(&self, key: Key) -> Option<&Entry> {
        let entry = self.table_for(self.round.db, key.hash).dict().get(key);
        entry.filter(|entry| !(self.round.keeps_expired && entry.is_expired(self.expiry_ms())))
    }

    /// Sends a connection a notice, which reaches it in this command's place in the order.
    pub fn post(&mut self, to: &Arc<Session>, notice: Notice) {
        self.round.mail().post(Letter { to: Arc::clone(to), core: to.address().core, notice });
    }
}

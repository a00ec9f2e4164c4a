//! The part of a connection that commands and other cores can see.

pub mod login;

use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::resp::{ArgStore, Protocol, Reply};
use crate::sync::lock;
use crate::value::Type;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SessionFlags: u32 {
        /// Run no further command, and close once the replies so far are sent.
        const CLOSE_AFTER_REPLY = 1;
        /// Run no further command, and close without sending more.
        const KILLED = 1 << 1;
        const NO_TOUCH = 1 << 2;
        /// Another client's invalidations are sent to it.
        const REDIRECTED_TO = 1 << 3;
        /// It has a channel, a pattern or a shard channel.
        const SUBSCRIBED = 1 << 4;
        /// CLIENT TRACKING is on, and its options.
        const TRACKING = 1 << 5;
        const BROADCAST = 1 << 6;
        const OPT_IN = 1 << 7;
        const OPT_OUT = 1 << 8;
        const NO_LOOP = 1 << 9;
        /// CLIENT CACHING has made an exception of the next command.
        const CACHING = 1 << 10;
        const BROKEN_REDIRECT = 1 << 11;
        /// CLIENT REPLY OFF; SKIP, before and during the command that it silences.
        const REPLIES_OFF = 1 << 12;
        const SKIP_NEXT_REPLY = 1 << 13;
        const SKIP_REPLY = 1 << 14;
        /// The latest command's reply is dropped, even if it comes after a wait.
        const MUTED = 1 << 15;
        /// Commands are being queued for EXEC.
        const MULTI = 1 << 16;
        /// Its next command waits for a pause to end.
        const PAUSED = 1 << 17;
        const MONITOR = 1 << 18;
        /// `maxmemory-clients` never closes it.
        const NO_EVICT = 1 << 19;
        /// The link to this server's primary. Its commands are never refused, paused or answered,
        /// and no key has expired for them.
        const PRIMARY = 1 << 20;
        /// A replica of this server.
        const REPLICA = 1 << 21;
        /// Others may send to its address at any time, so it stays on its core.
        const ANCHORED = 1 << 22;
    }
}

impl SessionFlags {
    pub const CLOSING: Self = Self::CLOSE_AFTER_REPLY.union(Self::KILLED);
    pub const TRACKING_STATE: Self = Self::TRACKING
        .union(Self::BROADCAST)
        .union(Self::OPT_IN)
        .union(Self::OPT_OUT)
        .union(Self::NO_LOOP)
        .union(Self::CACHING)
        .union(Self::BROKEN_REDIRECT);
    const LISTENING: Self = Self::SUBSCRIBED.union(Self::TRACKING).union(Self::MONITOR);
    /// Each of the connection's commands needs treatment of its own.
    pub const ONE_BY_ONE: Self = Self::LISTENING
        .union(Self::REPLIES_OFF)
        .union(Self::SKIP_NEXT_REPLY)
        .union(Self::SKIP_REPLY)
        .union(Self::MUTED);

    /// Whether the keys that the next command reads are to be remembered.
    pub fn tracks_reads(self) -> bool {
        self.contains(Self::TRACKING)
            && !self.contains(Self::BROADCAST)
            && !self.contains(Self::OPT_OUT | Self::CACHING)
            && (self.contains(Self::CACHING) || !self.contains(Self::OPT_IN))
    }
}

/// Where a connection lives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Address {
    pub core: usize,
    pub slot: usize,
}

/// What is known of a connection when it is accepted.
#[derive(Default)]
pub struct Origin {
    pub peer: String,
    pub local: String,
    pub fd: i32,
    pub unix_socket: bool,
    /// Whether the peer is on this host.
    pub loopback: bool,
    pub connected_ms: i64,
}

/// What a client says about itself.
#[derive(Clone, Default)]
pub struct Identity {
    pub name: Vec<u8>,
    pub lib_name: Vec<u8>,
    pub lib_version: Vec<u8>,
}

/// What a subscription names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];
}

/// What a client listens to.
#[derive(Default)]
pub struct Interests {
    /// By topic.
    pub names: [BTreeSet<Vec<u8>>; Topic::ALL.len()],
    /// CLIENT TRACKING's prefixes, and the id that it redirects to or else 0.
    pub prefixes: BTreeSet<Vec<u8>>,
    pub redirect: u64,
}

impl Interests {
    pub fn count(&self, topic: Topic) -> usize {
        self.names[topic as usize].len()
    }
}

/// A figure that one thread writes and any may read, at the cost of a plain store.
#[derive(Default)]
pub struct Gauge(AtomicU64);

impl Gauge {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }
}

/// Kept up to date by the connection's own core.
#[derive(Default)]
pub struct Activity {
    pub last_active_ms: Gauge,
    /// One more than the latest command's id; 0 before the first, and for an unknown one.
    pub last_command: Gauge,
    /// The same as of its last batch to get a ticket, which is what other clients may know.
    pub ordered_command: Gauge,
    pub commands: Gauge,
    pub bytes_in: Gauge,
    pub bytes_out: Gauge,
    /// Bytes received and not yet run.
    pub input_len: Gauge,
    /// The commands queued for EXEC, and their bytes.
    pub queued_commands: Gauge,
    pub queued_len: Gauge,
    /// Bytes of replies not yet sent.
    pub output_len: Gauge,
    /// 0 until a share has been answered.
    share_ops: Gauge,
}

/// A reply's size is unknown until its command has run, so a connection's shares grow only while
/// its replies are small, and stop at a size that does not crowd out the others. The first fits a
/// short pipeline, which applications are used to seeing run without a break.
const FIRST_SHARE_OPS: usize = 128;
const MOST_SHARE_OPS: usize = 1024;
const SHARE_BYTES: usize = 8 << 20;

impl Activity {
    /// How many ops the connection may add to a batch at a time.
    #[inline]
    pub fn share_ops(&self) -> usize {
        match self.share_ops.get() {
            0 => FIRST_SHARE_OPS,
            ops => ops as usize,
        }
    }

    #[inline]
    pub fn note_share(&self, ops: usize, reply_bytes: usize) {
        let allowed = if reply_bytes > SHARE_BYTES {
            (SHARE_BYTES * ops / reply_bytes).max(1)
        } else if reply_bytes < SHARE_BYTES / 4 {
            self.share_ops().max(ops * 4).min(MOST_SHARE_OPS)
        } else {
            ops
        };
        self.share_ops.set(allowed as u64);
    }
}

#[derive(Default)]
pub struct Session {
    pub id: u64,
    /// The core in the high half, and the slot in the low.
    address: AtomicU64,
    pub origin: Origin,
    pub activity: Activity,
    pub login: login::Login,
    db: AtomicUsize,
    last_write: AtomicU64,
    resp3: AtomicBool,
    flags: AtomicU32,
    identity: Mutex<Identity>,
    interests: Mutex<Interests>,
    wait: Mutex<Option<Arc<Wait>>>,
}

impl Session {
    pub fn new(id: u64, address: Address, origin: Origin) -> Self {
        let session = Self { id, origin, ..Self::default() };
        session.set_address(address);
        session
    }

    /// It changes only while no command, wait or message of the session's is under way.
    #[inline]
    pub fn address(&self) -> Address {
        let packed = self.address.load(Relaxed);
        Address { core: (packed >> 32) as usize, slot: packed as u32 as usize }
    }

    pub fn set_address(&self, Address { core, slot }: Address) {
        self.address.store((core as u64) << 32 | slot as u64, Relaxed);
    }

    #[inline]
    pub fn db(&self) -> usize {
        self.db.load(Relaxed)
    }

    pub fn set_db(&self, db: usize) {
        self.db.store(db, Relaxed);
    }

    #[inline]
    pub fn protocol(&self) -> Protocol {
        if self.resp3.load(Relaxed) { Protocol::Resp3 } else { Protocol::Resp2 }
    }

    pub fn set_protocol(&self, protocol: Protocol) {
        self.resp3.store(protocol == Protocol::Resp3, Relaxed);
    }

    #[inline]
    pub fn flags(&self) -> SessionFlags {
        SessionFlags::from_bits_retain(self.flags.load(Relaxed))
    }

    pub fn set_flags(&self, flags: SessionFlags, on: bool) {
        if on {
            self.flags.fetch_or(flags.bits(), Relaxed);
        } else {
            self.flags.fetch_and(!flags.bits(), Relaxed);
        }
    }

    /// The ticket of its last logged write, or 0.
    pub fn last_write(&self) -> u64 {
        self.last_write.load(Relaxed)
    }

    #[inline]
    pub fn note_write(&self, ticket: u64) {
        if self.last_write() < ticket {
            self.last_write.fetch_max(ticket, Relaxed);
        }
    }

    pub fn identity(&self) -> MutexGuard<'_, Identity> {
        lock(&self.identity)
    }

    #[inline]
    pub fn is_subscribed(&self) -> bool {
        self.flags().contains(SessionFlags::SUBSCRIBED)
    }

    /// Whether it subscribes, tracks or monitors.
    #[inline]
    pub fn is_listening(&self) -> bool {
        self.flags().intersects(SessionFlags::LISTENING)
    }

    pub fn interests(&self) -> impl Deref<Target = Interests> {
        lock(&self.interests)
    }

    pub fn edit_interests<R>(&self, edit: impl FnOnce(&mut Interests) -> R) -> R {
        let mut interests = lock(&self.interests);
        let result = edit(&mut interests);
        let is_subscribed = interests.names.iter().any(|names| !names.is_empty());
        self.set_flags(SessionFlags::SUBSCRIBED, is_subscribed);
        result
    }

    /// The id that invalidations are redirected to: 0 for none, and -1 if tracking is off.
    pub fn redirect(&self) -> i64 {
        let is_tracking = self.flags().contains(SessionFlags::TRACKING);
        if is_tracking { self.interests().redirect as i64 } else { -1 }
    }

    /// Whether the client is in a wait that it, or another client, can end.
    pub fn is_blocked(&self) -> bool {
        self.wait().as_ref().is_some_and(|wait| !wait.is_busy)
    }

    /// The command that the client is blocked in. Only the keyspace changes it.
    pub fn wait(&self) -> MutexGuard<'_, Option<Arc<Wait>>> {
        lock(&self.wait)
    }
}

/// A command's place in the one order: its batch's ticket, then its position in the batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub ticket: u64,
    pub position: u32,
}

/// A blocked command, which is run again when one of its keys holds the wanted type.
pub struct Wait {
    /// The command's id.
    pub command: usize,
    pub args: ArgStore,
    /// The arguments that name the keys waited for.
    pub keys: Range<usize>,
    pub wanted: Type,
    /// It is also run again when one of them holds something else, or nothing.
    pub ends_with_key: bool,
    pub db: usize,
    pub turn: Turn,
    /// The command is only slow, as SAVE is: nothing but its own end releases the client.
    pub is_busy: bool,
}

/// Something for a connection that is not the reply to a command in its core's own batch.
pub struct Letter {
    pub to: Arc<Session>,
    /// Where it was posted to. Other cores read the same mail, perhaps after `to` has moved there.
    pub core: usize,
    pub notice: Notice,
}

pub enum Notice {
    /// The blocked command is over, with this reply.
    Unblocked(Reply),
    /// The blocked command is to be run again after this long. The engine sees to it.
    Retry(std::time::Duration),
    Killed,
}

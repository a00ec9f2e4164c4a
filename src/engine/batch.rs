//! The commands that one core read in one go, and their replies.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::chore::Chore;
use super::log::Relayed;
use super::manner::Manner;
use super::order::Gathering;
use crate::command::Command;
use crate::keyspace::{Effects, Shard};
use crate::memory;
use crate::pubsub::Mail;
use crate::resp::{ArgStore, Args, Protocol, Reply};
use crate::session::Session;

/// In `Op::shard`: the sender wrote this op's reply itself.
pub const NO_SHARD: u16 = u16::MAX;

/// A batch's part, as an inbox holds it.
pub struct Job {
    pub batch: Arc<Batch>,
    pub part: usize,
}

impl Job {
    pub fn part(&self) -> &Part {
        &self.batch.parts[self.part]
    }
}

/// One step of work, or of putting replies together.
#[derive(Clone, Copy)]
pub struct Op {
    /// The hash of the argument at `key_at`, unless that is 0.
    pub hash: u64,
    pub key_at: u32,
    pub command: Option<&'static Command>,
    pub first_arg: u32,
    pub arg_count: u32,
    pub db: u32,
    pub share: u32,
    /// In a transaction, the position of its `Task::Commit`; otherwise 0.
    pub commit: u32,
    /// The shard that runs the op; for one that needs several, any of them.
    pub shard: u16,
    pub protocol: Protocol,
    pub task: Task,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Whole,
    /// One key of a per-key command.
    Piece,
    /// The same, for a command that replies with a count.
    CountedPiece,
    /// The count of the pieces before it.
    Total,
    Written,
    /// Written too, but only the start or end of a per-key command's reply.
    Frame,
    /// Runs the `Queued` ops that follow it, unless a watched key has changed.
    Exec,
    Queued,
    /// The end of a transaction. What it does to blocked clients is logged here.
    Commit,
    /// Drops the session's watches on one shard.
    Unwatch,
    /// Tells the monitors of a command that no shard runs.
    Show,
    Chore,
}

impl Op {
    pub fn bare(task: Task, shard: u16) -> Self {
        let (command, protocol) = (None, Protocol::Resp2);
        Self {
            hash: 0,
            key_at: 0,
            command,
            first_arg: 0,
            arg_count: 0,
            db: 0,
            share: 0,
            commit: 0,
            shard,
            protocol,
            task,
        }
    }

    /// The same for the pieces of one command, and for the ops of one transaction.
    #[inline]
    pub fn unit(&self) -> u64 {
        if self.commit == 0 { self.first_arg.into() } else { 1 << 63 | u64::from(self.commit) }
    }

    #[inline]
    pub fn is_piece_of(&self, other: &Self) -> bool {
        self.task == other.task && self.first_arg == other.first_arg
    }

    #[inline]
    pub fn args<'a>(&self, store: &'a ArgStore) -> Args<'a> {
        let first = self.first_arg as usize;
        store.args(first..first + self.arg_count as usize)
    }
}

/// One connection's run of ops.
pub struct Share {
    pub session: Arc<Session>,
    pub ops: Range<usize>,
    /// The connection sends nothing more until this share is done.
    pub holds: bool,
    /// The hashes of the keys that the last command may wait for across shards.
    pub spanning: Vec<u64>,
    /// Whether it logged any change.
    pub wrote: AtomicBool,
    pub manner: Manner,
    /// It was answered while a script was busy, and must not run.
    pub answered: AtomicBool,
}

/// The ops that one shard runs or, in a lend, that several run together.
#[derive(Default)]
pub struct Part {
    pub ops: Vec<u32>,
    pub shard_count: usize,
    pub gathering: Gathering<Box<Shard>>,
    pub output: Mutex<Output>,
}

#[derive(Default)]
pub struct Output {
    pub replies: Reply,
    /// Where each op's reply ends.
    pub ends: Vec<usize>,
    /// Whether each counted piece counted.
    pub counted: Vec<bool>,
    /// The shares whose last command blocked, each with its timeout.
    pub blocked: Vec<(u32, Option<Duration>)>,
    pub effects: Effects,
    pub mail: Option<Mail>,
}

impl Output {
    /// Claims the room for this many replies of a typical length: see `memory::claim`.
    pub fn claim(&self, ops: usize) {
        const TYPICAL_REPLY: usize = 48;
        self.replies.claim(self.replies.mark().max(ops * TYPICAL_REPLY));
        memory::claim(&self.ends, ops);
    }

    #[inline]
    pub fn end_reply(&mut self) {
        self.ends.push(self.replies.mark());
    }

    fn clear(&mut self) {
        self.replies.clear();
        self.ends.clear();
        self.counted.clear();
        self.blocked.clear();
        self.effects.clear();
    }
}

#[derive(Default)]
pub struct Batch {
    pub sender: usize,
    pub ticket: u64,
    pub now_ms: i64,
    pub args: ArgStore,
    pub ops: Vec<Op>,
    pub shares: Vec<Share>,
    pub chore: Mutex<Option<Chore>>,
    /// For a batch from the primary: its bytes, and how much input is left after them.
    pub relayed: Mutex<Option<Relayed>>,
    pub unread: usize,
    /// The replies that the sender wrote itself.
    pub written: Output,
    /// The hashes of the keys written, but for those that an op carries.
    pub more_writes: Vec<u64>,
    /// Whether each shard is in the lend. There is one at most: every op of its shards joins it,
    /// so a pipeline full of RENAMEs pays for one hand-over.
    pub lent: Vec<bool>,
    /// Whether the lend is there only to save work: its sender would run every part anyway.
    pub is_joined: bool,
    /// How many ops each shard has.
    pub op_counts: Vec<u32>,
    /// Whether it may run a script, in which case every shard is lent.
    pub has_script: bool,
    /// The shards involved, ascending, and each shard's part.
    pub shards: Vec<usize>,
    pub part_of: Vec<u16>,
    /// The first `part_count` are in use; the rest only keep their memory.
    pub parts: Vec<Part>,
    pub part_count: usize,
    pub unfinished_parts: AtomicUsize,
    /// Its replies wait until its mail, and that of all earlier batches, is posted.
    pub awaits_sorting: AtomicBool,
}

impl Batch {
    /// A batch that grew past this is freed rather than reused.
    const KEPT_BYTES: usize = 2 << 20;

    pub fn new(sender: usize, shards: usize) -> Self {
        Self {
            sender,
            lent: vec![false; shards],
            op_counts: vec![0; shards],
            part_of: vec![NO_SHARD; shards],
            ..Self::default()
        }
    }

    /// Shares out the ops among the parts.
    pub fn partition(&mut self) {
        self.parts[..self.part_count].iter_mut().for_each(|part| part.ops.clear());
        self.part_count = 0;
        self.op_counts.fill(0);
        for op in &self.ops {
            self.op_counts.get_mut(usize::from(op.shard)).into_iter().for_each(|count| *count += 1);
        }
        if self.is_joined {
            self.lent.iter_mut().zip(&self.op_counts).for_each(|(lent, &ops)| *lent |= ops > 0);
        }
        let lent = self.lent.iter().filter(|&&lent| lent).count();
        let lend = (lent > 0).then(|| self.add_part(lent));
        for shard in 0..self.lent.len() {
            let own = |batch: &mut Self| (batch.op_counts[shard] > 0).then(|| batch.add_part(1));
            let part = if self.lent[shard] { lend } else { own(self) };
            self.part_of[shard] = part.unwrap_or(NO_SHARD);
        }
        let positions = self.ops.iter().zip(0..).filter(|(op, _)| op.shard != NO_SHARD);
        match &mut self.parts[..self.part_count] {
            [only] => only.ops.extend(positions.map(|(_, at)| at)),
            parts => positions.for_each(|(op, at)| {
                parts[usize::from(self.part_of[usize::from(op.shard)])].ops.push(at);
            }),
        }
        self.shards.clear();
        self.shards
            .extend((0..self.part_of.len()).filter(|&shard| self.part_of[shard] != NO_SHARD));
        *self.unfinished_parts.get_mut() = self.part_count;
    }

    fn add_part(&mut self, shard_count: usize) -> u16 {
        if self.parts.len() == self.part_count {
            self.parts.push(Part::default());
        }
        self.parts[self.part_count].shard_count = shard_count;
        self.part_count += 1;
        self.part_count as u16 - 1
    }

    /// Makes a finished batch ready to be filled again.
    pub fn clear(&mut self) {
        let mut bytes = self.args.size() + size_of_val(&self.ops[..]) + self.written.replies.mark();
        for part in &mut self.parts[..self.part_count] {
            let output = part.output.get_mut().expect("a panic aborts the process");
            bytes += output.replies.mark() + output.effects.bytes.mark();
            output.clear();
        }
        if bytes > Self::KEPT_BYTES {
            *self = Self::new(self.sender, self.lent.len());
        }
        if self.part_count > 1 {
            // Other cores may have read these, and this one is about to write them again.
            self.args.claim();
            memory::claim(&self.ops, self.ops.len());
            self.parts.iter().for_each(|part| memory::claim(&part.ops, part.ops.len()));
        }
        self.args.clear();
        self.ops.clear();
        self.shares.clear();
        self.written.clear();
        self.more_writes.clear();
        self.lent.fill(false);
        self.has_script = false;
    }
}

//! A script that overruns. It holds every shard, so nothing behind it in the order can run. It
//! pauses to let its core take turns, and each core answers its own waiting requests itself.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use hashbrown::HashSet;

use super::batch::{Batch, Job, NO_SHARD, Op, Output, Share, Task};
use super::pausable::{self, Pausable, Shards};
use super::run::Executor;
use super::transaction::aborted_by;
use super::{Engine, Recipient, ShareEnd, Stamp, Worker};
use crate::command::{Blocking, Flags};
use crate::resp::{Cursor, Error, Reply};
use crate::script::running;
use crate::session::{Session, SessionFlags, Turn};

impl Engine {
    /// Called again and again by the overrunning script at `turn`.
    pub fn pause_script(&self, turn: Turn) {
        if running::hold_up(turn) {
            self.ring_all();
        }
        pausable::pause();
    }
}

impl Executor {
    /// Runs a job that may pause, in which case it keeps the shards.
    pub fn run_pausably(&mut self, job: Job, shards: &mut Shards) {
        let scripts = self.scripts.get_or_insert_with(|| {
            let mut inner = Self::new(Arc::clone(&self.engine), Arc::clone(&self.host), self.core);
            Pausable::new(move |job, shards| inner.run_job(job, shards))
        });
        let started = Instant::now();
        match scripts.start(job, mem::take(shards)) {
            Some(returned) => *shards = returned,
            None => self.note_pause(),
        }
        self.spent += started.elapsed();
    }

    fn note_pause(&mut self) {
        self.is_paused = true;
        self.engine.doorbell(self.core).ring();
    }

    /// Gives the paused script, if any, another slice.
    pub fn resume_script(&mut self) {
        if !mem::take(&mut self.is_paused) {
            return;
        }
        match self.scripts.as_mut().expect("a script has run").resume() {
            Some(shards) => {
                shards.into_iter().for_each(|(id, shard)| self.engine.inboxes.give_back(id, shard))
            }
            None => self.note_pause(),
        }
    }

    /// Does what is left to do of an op whose share was answered. Watches begin and end as if
    /// after the script, which is all the same to a client that could read nothing meanwhile.
    #[cold]
    pub fn skip_op(&mut self, batch: &Batch, op: &Op, output: &mut Output) {
        let session = &batch.shares[op.share as usize].session;
        match (op.task, op.command) {
            (Task::CountedPiece, _) => output.counted.push(false),
            (Task::Exec, _) => self.keys.unwatch(session.id),
            (Task::Piece, Some(command)) if command.flags.contains(Flags::ALLOW_BUSY) => {
                let (args, db) = (op.args(&batch.args), op.db as usize);
                self.call(command, args, session, db, &mut output.replies)
                    .run_piece(op.key_at as usize);
            }
            _ => {}
        }
    }
}

impl Share {
    fn is_pending(&self) -> bool {
        !self.answered.load(Relaxed)
    }
}

impl Worker {
    /// Whether a session must wait with its next command because a script is busy. Then the
    /// script's own client is not told so, and cannot pile up batches behind it.
    #[inline]
    pub(super) fn is_held_up(&self, session: &Session) -> bool {
        let mut shares = self.in_flight.iter().flat_map(|batch| &batch.shares);
        running::busy().is_some()
            && shares.any(|share| share.session.id == session.id && share.is_pending())
    }

    /// Answers the shares that wait behind a busy script.
    #[cold]
    pub(super) fn answer_held_up(&mut self, recipient: &mut impl Recipient, busy: &Error) {
        let Some(claimed) = running::while_holding_up(|turn| self.claim_behind(turn)) else {
            return;
        };
        for shares in claimed.chunk_by(|one, next| one.0 == next.0) {
            let batch = Arc::clone(&self.in_flight[shares[0].0]);
            let mut written = WrittenReader::new(&batch);
            for share in shares.iter().map(|&(_, share)| &batch.shares[share]) {
                let mut unsent = Reply::default();
                let to =
                    if share.manner.muted { &mut unsent } else { recipient.outbox(&share.session) };
                self.answer(share, &mut written, busy, to);
                self.forget_spanning(&share.spanning);
                let end = if share.holds { ShareEnd::Released } else { ShareEnd::Done };
                recipient.share_ended(&share.session, end, Stamp::default());
            }
        }
        self.in_flight.retain(|batch| batch.shares.iter().any(Share::is_pending));
    }

    /// Marks the shares that have not begun, but for those whose replies must follow one that has.
    /// Returns the index of each one's batch, and its own.
    fn claim_behind(&self, script: Turn) -> Vec<(usize, usize)> {
        let (mut claimed, mut waiting) = (Vec::new(), HashSet::new());
        for (at, batch) in self.in_flight.iter().enumerate() {
            for (index, share) in batch.shares.iter().enumerate().filter(|(_, it)| it.is_pending())
            {
                let start = Turn { ticket: batch.ticket, position: share.ops.start as u32 };
                let needs_shards =
                    batch.ops[share.ops.clone()].iter().any(|op| op.shard != NO_SHARD);
                // The primary does not send a command twice.
                let is_primary = share.session.flags().contains(SessionFlags::PRIMARY);
                if needs_shards && start <= script || is_primary {
                    waiting.insert(share.session.id);
                } else if !waiting.contains(&share.session.id) {
                    share.answered.store(true, Relaxed);
                    claimed.push((at, index));
                }
            }
        }
        claimed
    }

    fn answer(&mut self, share: &Share, written: &mut WrittenReader, busy: &Error, to: &mut Reply) {
        let batch = written.batch;
        let mut last_refused = None;
        for (position, op) in share.ops.clone().zip(&batch.ops[share.ops.clone()]) {
            match (op.task, op.command) {
                (Task::Commit, _) => to.error(&aborted_by(busy)),
                (Task::Show, _) => {}
                _ if op.commit != 0 => {}
                (Task::Written, _) => written.copy(position, to),
                (Task::Whole, Some(command)) if command.flags.contains(Flags::ALLOW_BUSY) => {
                    let (args, mut reply) = (op.args(&batch.args), Reply::new(op.protocol));
                    let mut call = self.executor.call(
                        command,
                        args,
                        &share.session,
                        op.db as usize,
                        &mut reply,
                    );
                    call.blocking = Blocking::Forbidden;
                    call.run();
                    to.append(&reply);
                }
                // The pieces of one command get one error.
                (_, Some(command))
                    if !command.flags.contains(Flags::ALLOW_BUSY)
                        && last_refused != Some(op.first_arg) =>
                {
                    last_refused = Some(op.first_arg);
                    to.error(busy);
                }
                _ => {}
            }
        }
    }
}

/// Picks out, in order, some of the replies that a batch's sender wrote.
struct WrittenReader<'a> {
    batch: &'a Batch,
    cursor: Cursor,
    /// How many ops it has passed, and how many of those had a reply written.
    ops: usize,
    replies: usize,
}

impl<'a> WrittenReader<'a> {
    fn new(batch: &'a Batch) -> Self {
        Self { batch, cursor: Cursor::default(), ops: 0, replies: 0 }
    }

    fn copy(&mut self, position: usize, to: &mut Reply) {
        let Output { replies, ends, .. } = &self.batch.written;
        let passed = self.batch.ops[self.ops..position].iter();
        self.replies += passed.filter(|op| matches!(op.task, Task::Written | Task::Frame)).count();
        self.ops = position;
        if let Some(previous) = self.replies.checked_sub(1) {
            replies.copy_to(&mut self.cursor, ends[previous], &mut Reply::default());
        }
        replies.copy_to(&mut self.cursor, ends[self.replies], to);
    }
}

//! Hands finished batches' replies, and letters, to this core's connections in ticket order.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use smallvec::SmallVec;

use super::Worker;
use super::batch::{Batch, Op, Output, Task};
use crate::pubsub::{Addressee, Pushes};
use crate::resp::{Cursor, Reply};
use crate::script::running;
use crate::session::{Letter, Session, Turn};
use crate::sync::lock;

/// A core's connections.
pub trait Recipient {
    /// Where a session's replies go. It stays valid while it has a share undelivered.
    fn outbox(&mut self, session: &Session) -> &mut Reply;

    fn share_ended(&mut self, session: &Session, end: ShareEnd, stamp: Stamp);

    /// The session may have closed since the letter was posted, unless it was blocked.
    fn receive(&mut self, letter: &Letter, stamp: Stamp);

    fn push(&mut self, to: Addressee, pushes: &Pushes, stamp: Stamp);
}

/// What `Log::clears` needs to know before some replies may be sent.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub ticket: u64,
    pub wrote: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShareEnd {
    Done,
    /// The share held the connection, which may now go on.
    Released,
    /// Its last command is waiting. A letter will bring the reply.
    Blocked,
}

/// Reads one output's replies in order.
struct Reader<'a> {
    output: &'a Output,
    cursor: Cursor,
    ops: usize,
    pieces: usize,
}

impl Reader<'_> {
    /// Copies the replies of the ops passed so far.
    #[inline]
    fn flush(&mut self, outbox: &mut Reply) {
        if let Some(last) = self.ops.checked_sub(1) {
            self.output.replies.copy_to(&mut self.cursor, self.output.ends[last], outbox);
        }
    }
}

impl Worker {
    pub fn deliver(&mut self, recipient: &mut impl Recipient) {
        loop {
            // Asked first, since all earlier mail has come by the time a batch is finished.
            let finished = self.in_flight.front().is_some_and(|batch| {
                batch.unfinished_parts.load(Acquire) == 0 && !batch.awaits_sorting.load(Acquire)
            });
            self.deliver_mail(recipient);
            let Some(mut batch) = self.in_flight.pop_front_if(|_| finished) else { break };
            self.deliver_batch(&batch, recipient);
            // A core that has just finished a part may not have let go yet; then it frees the batch.
            if let Some(contents) = Arc::get_mut(&mut batch) {
                contents.clear();
                self.spare.push(batch);
            }
        }
        if let Some(kind) = running::busy() {
            self.answer_held_up(recipient, &kind.busy_error());
        }
    }

    fn deliver_batch(&mut self, batch: &Batch, recipient: &mut impl Recipient) {
        let parts = &batch.parts[..batch.part_count];
        let outputs: SmallVec<[_; 8]> = parts.iter().map(|part| lock(&part.output)).collect();
        if outputs.len() > 1 {
            outputs.iter().for_each(|output| output.claim(output.ends.len()));
        }
        let sources = outputs.iter().map(|output| &**output).chain([&batch.written]);
        let reader = |output| Reader { output, cursor: Cursor::default(), ops: 0, pieces: 0 };
        let mut readers: SmallVec<[_; 9]> = sources.map(reader).collect();

        for (index, share) in batch.shares.iter().enumerate() {
            let ops = &batch.ops[share.ops.clone()];
            if share.answered.load(Relaxed) {
                merge(batch, ops, &mut readers, &mut Reply::default());
                continue;
            }
            let outbox = recipient.outbox(&share.session);
            let (start, len) = (outbox.mark(), outbox.len());
            let last = merge(batch, ops, &mut readers, outbox);
            share.session.activity.note_share(ops.len(), outbox.len() - len);
            if share.manner.muted {
                outbox.truncate(start);
            }
            let mut end = ShareEnd::Done;
            if share.holds {
                let blocked = &readers[last].output.blocked;
                end = match blocked.binary_search_by_key(&(index as u32), |&(share, _)| share) {
                    Ok(found) => {
                        self.begin_wait(&share.session, blocked[found].1, &share.spanning);
                        ShareEnd::Blocked
                    }
                    Err(_) => {
                        self.forget_spanning(&share.spanning);
                        ShareEnd::Released
                    }
                };
            }
            // Replies that no shard had a part in owe nothing to the log, which a busy script stops.
            let ticket = if parts.is_empty() { 0 } else { batch.ticket };
            let stamp = Stamp { ticket, wrote: share.wrote.load(Relaxed) };
            recipient.share_ended(&share.session, end, stamp);
            let horizon = Turn { ticket: batch.ticket, position: share.ops.end as u32 };
            self.deliver_mail_before(horizon, recipient);
        }
    }
}

/// Puts one share's replies back in request order, copying each run from one part in one go.
/// Returns the index of the reader that had the last.
#[inline]
fn merge(batch: &Batch, ops: &[Op], readers: &mut [Reader], outbox: &mut Reply) -> usize {
    let written = readers.len() - 1;
    let source =
        |op: &Op| batch.part_of.get(usize::from(op.shard)).map_or(written, |&part| part.into());
    let (mut current, mut total) = (source(&ops[0]), 0);
    for op in ops {
        if source(op) != current {
            readers[current].flush(outbox);
            current = source(op);
        }
        let reader = &mut readers[current];
        match op.task {
            Task::Total => outbox.count(std::mem::take(&mut total)),
            Task::Queued | Task::Commit => {}
            Task::CountedPiece => {
                total += usize::from(reader.output.counted[reader.pieces]);
                reader.pieces += 1;
                reader.ops += 1;
            }
            _ => reader.ops += 1,
        }
    }
    readers[current].flush(outbox);
    current
}

//! Gives the open batch its place in the one order.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::batch::{Batch, Job, Share};
use super::{Engine, Worker};
use crate::script::running;
use crate::stats::SerialStep;

/// A batch this long is submitted without waiting for the turn to end, while it is still in cache.
const FULL_OPS: usize = 512;
/// How far a core may run ahead of a slow shard.
const MAX_IN_FLIGHT: usize = 16;

impl Worker {
    /// Whether `feed` may be called.
    pub fn has_room(&self) -> bool {
        (self.in_flight.len() < MAX_IN_FLIGHT || running::busy().is_some())
            && !self.engine.log.is_congested()
            && !self.awaits_eviction()
    }

    pub fn is_full(&self) -> bool {
        self.open.ops.len() >= FULL_OPS
    }

    /// Submits the open batch, and runs as much of it as is worth running here.
    pub fn submit(&mut self) {
        self.submit_batch();
        self.make_room();
    }

    pub(super) fn submit_batch(&mut self) {
        if self.open.ops.is_empty() {
            // Requests that ran nothing may still have left their bytes.
            return self.open.args.clear();
        }
        let mut batch = self
            .spare
            .pop()
            .unwrap_or_else(|| Arc::new(Batch::new(self.core, self.engine.shards())));
        let contents = Arc::get_mut(&mut batch).expect("spare batches are not shared");
        mem::swap(contents, &mut self.open);
        contents.is_joined = self.executor.would_run_all_of(contents);
        contents.partition();
        contents.ticket = self.last_ticket;
        if !contents.shards.is_empty() {
            self.engine.enqueue(&mut batch, self.clock.unix_ms);
        }
        for Share { session, .. } in &batch.shares {
            session.activity.ordered_command.set(session.activity.last_command.get());
        }
        if !batch.shards.is_empty() {
            self.run_or_hand_over(&batch);
        }
        self.in_flight.push_back(batch);
    }

    fn run_or_hand_over(&mut self, batch: &Batch) {
        let session = match &batch.shares[..] {
            [only] => Some(only.session.id),
            _ => None,
        };
        // With one client and one part there is nothing to run in parallel, however long it takes.
        let uncontended = batch.ticket == self.last_ticket + 1 && batch.part_count == 1;
        self.executor.alone = uncontended && session.is_some() && session == self.last_session;
        (self.last_ticket, self.last_session) = (batch.ticket, session);

        let home = self.core;
        batch.shards.iter().filter(|&&shard| shard != home).for_each(|&shard| self.drive(shard));
        if batch.shards.binary_search(&home).is_ok() {
            self.drive(home);
        }
        self.executor.alone = false;
    }
}

impl Engine {
    fn enqueue(&self, batch: &mut Arc<Batch>, now_ms: i64) {
        let contents = Arc::get_mut(batch).expect("no inbox has the batch yet");
        // Until the batch has a ticket, this is its core's last.
        let started = SerialStep::samples(contents.ticket).then(Instant::now);
        let mut tails = self.inboxes.lock_tails(&contents.shards);
        let any_spanning = tails.iter().any(|tail| !tail.notes.is_empty());
        if any_spanning && contents.may_feed(|at, hash| tails[at].notes.contains(hash)) {
            drop(tails);
            contents.lent.fill(true);
            contents.partition();
            tails = self.inboxes.lock_tails(&contents.shards);
        }
        for &hash in contents.shares.iter().flat_map(|share| &share.spanning) {
            tails[contents.tail_of(hash)].notes.add(hash);
        }
        contents.ticket = self.sequence.last_ticket.fetch_add(1, Relaxed) + 1;
        contents.now_ms = self.sequence.now_ms.fetch_max(now_ms, Relaxed).max(now_ms);
        let locked = started.map(|started| (started.elapsed(), Instant::now()));
        // Each tail is let go at once, so the next batch locks the first while this pushes the rest.
        for (mut tail, &shard) in tails.into_iter().zip(&batch.shards) {
            tail.push(Job { batch: Arc::clone(batch), part: batch.part_of[shard].into() });
        }
        if let Some((locking, since)) = locked.filter(|_| !batch.shares.is_empty()) {
            // The first tail was held for the locking, and the last for the pushing.
            self.statistics.ordering.record(locking.max(since.elapsed()));
        }
    }
}

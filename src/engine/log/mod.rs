//! The one log: every batch's effects, merged in command order and joined in ticket order.
//! A writer above takes the bytes and acknowledges them; replies wait for that.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use smallvec::SmallVec;

use super::Engine;
use super::batch::{Batch, Task};
use crate::keyspace::{Effect, Keyspace};
use crate::resp::{Cursor, Error, Reply};
use crate::sync::lock;

/// With this many bytes waiting for the writer, no more commands are taken.
const PENDING_LIMIT: usize = 16 << 20;

pub struct Log {
    recording: AtomicBool,
    failing: AtomicBool,
    has_pending: AtomicBool,
    congested: AtomicBool,
    /// What writes are refused with while the log is failing.
    refusal: Mutex<Option<Error>>,
    /// Every effect up to this ticket is written.
    cleared: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Every batch up to this ticket has been joined.
    joined: u64,
    /// Batches that finished before an earlier one, from the ticket after `joined` on.
    early: VecDeque<Option<Merged>>,
    pending: Reply,
    /// The first ticket with effects in `pending`, and among those the writer has taken.
    first_pending: Option<u64>,
    first_taken: Option<u64>,
    /// The database that the log has selected.
    db: Option<usize>,
    /// How many bytes have ever been joined.
    offset: u64,
    /// Cores to ring, each once its ticket is cleared.
    sleepers: Vec<(usize, u64)>,
}

/// One batch's effects.
#[derive(Default)]
pub(super) struct Merged {
    bytes: Reply,
    /// The database that they start in, which is not yet selected, and the one they end in.
    dbs: Option<(usize, usize)>,
}

fn select(db: usize, request: &mut Reply) {
    request.array(2);
    request.bulk("SELECT");
    request.bulk_int(db);
}

impl Merged {
    fn enter(&mut self, db: usize) {
        let (first, last) = self.dbs.unwrap_or((db, db));
        if last != db {
            select(db, &mut self.bytes);
        }
        self.dbs = Some((first, db));
    }

    /// Interleaves the parts' effects in the order of their ops. A unit of several, such as an
    /// MSET split among shards, becomes a transaction.
    pub fn fill(&mut self, batch: &Batch) {
        let parts = &batch.parts[..batch.part_count];
        let outputs: SmallVec<[_; 8]> = parts.iter().map(|part| lock(&part.output)).collect();
        let mut lists: SmallVec<[&[Effect]; 8]> =
            outputs.iter().map(|output| &output.effects.list[..]).collect();
        let mut cursors = SmallVec::<[_; 8]>::from_elem(Cursor::default(), parts.len());
        let (mut left, mut position) = (lists.iter().map(|list| list.len()).sum::<usize>(), 0);
        let mut next = || {
            left = left.checked_sub(1)?;
            loop {
                let op = &batch.ops[position];
                let candidates = match batch.part_of.get(usize::from(op.shard)) {
                    Some(&part) => usize::from(part)..usize::from(part) + 1,
                    None if op.task == Task::Commit => 0..lists.len(),
                    None => 0..0,
                };
                for part in candidates {
                    if let [effect, rest @ ..] = lists[part]
                        && effect.cause.position as usize == position
                    {
                        lists[part] = rest;
                        return Some((part, effect));
                    }
                }
                position += 1;
            }
        };
        let (mut upcoming, mut in_transaction) = (next(), false);
        while let Some((part, effect)) = upcoming {
            upcoming = next();
            let continues = upcoming.is_some_and(|(_, next)| next.cause.unit == effect.cause.unit);
            self.enter(effect.db);
            if continues && !in_transaction {
                self.bytes.bulks(["MULTI"]);
            }
            outputs[part].effects.bytes.copy_to(&mut cursors[part], effect.end, &mut self.bytes);
            if in_transaction && !continues {
                self.bytes.bulks(["EXEC"]);
            }
            in_transaction = continues;
        }
    }
}

impl State {
    fn join(&mut self, merged: &mut Merged) {
        self.joined += 1;
        let Some((first, last)) = merged.dbs.take() else { return };
        let before = self.pending.len();
        if self.db.replace(last) != Some(first) {
            select(first, &mut self.pending);
        }
        if self.pending.is_empty() {
            std::mem::swap(&mut self.pending, &mut merged.bytes);
        } else {
            self.pending.append(&merged.bytes);
            merged.bytes.clear();
        }
        self.offset += (self.pending.len() - before) as u64;
        self.first_pending.get_or_insert(self.joined);
    }
}

impl Default for Log {
    fn default() -> Self {
        let (recording, failing, has_pending, congested, refusal, state) = Default::default();
        let cleared = AtomicU64::new(u64::MAX);
        Self { recording, failing, has_pending, congested, refusal, cleared, state }
    }
}

impl Log {
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recording.load(Acquire)
    }

    /// Whether there are bytes for the writer to take.
    #[inline]
    pub fn has_pending(&self) -> bool {
        self.has_pending.load(Acquire)
    }

    #[inline]
    pub fn is_failing(&self) -> bool {
        self.failing.load(Acquire)
    }

    /// Whether the writer is so far behind that commands should wait.
    #[inline]
    pub fn is_congested(&self) -> bool {
        self.congested.load(Acquire) && !self.is_failing()
    }

    /// The error that writes get, if the log is failing.
    pub fn refusal(&self) -> Option<Error> {
        lock(&self.refusal).clone()
    }

    /// The ticket up to which every effect is written.
    pub fn cleared(&self) -> u64 {
        self.cleared.load(Acquire)
    }

    /// Whether replies from the batch with this ticket may be sent. While the log is failing, only
    /// those to commands that wrote must wait.
    #[inline]
    pub fn clears(&self, ticket: u64, wrote: bool) -> bool {
        ticket <= self.cleared.load(Acquire) || !wrote && self.is_failing()
    }

    /// How many bytes have been joined, taken or not.
    pub fn offset(&self) -> u64 {
        lock(&self.state).offset
    }

    /// How many of them the writer has yet to take.
    pub fn pending_len(&self) -> usize {
        lock(&self.state).pending.len()
    }

    /// Makes the log readable from here on with nothing before it, starting it if need be, and
    /// returns that offset. Call it from a chore on every shard: earlier batches have all been
    /// joined by then, and no later one has begun.
    pub fn cut(&self, keys: &Keyspace) -> u64 {
        let mut state = lock(&self.state);
        if !self.recording.swap(true, Release) {
            state.joined = keys.ticket() - 1;
            self.cleared.store(state.joined, Release);
        }
        assert!(state.joined + 1 == keys.ticket() && state.early.is_empty());
        state.db = None;
        state.offset
    }

    /// Swaps the pending bytes into an empty buffer. The one writer calls this, and calls
    /// `Engine::acknowledge_log` once all that it has taken is written.
    pub fn take(&self, buffer: &mut Reply) {
        assert!(buffer.is_empty());
        let mut state = lock(&self.state);
        std::mem::swap(&mut state.pending, buffer);
        state.first_taken = state.first_taken.or(state.first_pending.take());
        state.first_pending = None;
        self.has_pending.store(false, Release);
    }
}

impl Engine {
    /// Called by whoever finishes a batch, before it lets go of its shards.
    pub(super) fn append_to_log(&self, ticket: u64, merged: &mut Merged) {
        self.update_log(|state| {
            let ahead = (ticket - state.joined - 1) as usize;
            if ahead > 0 {
                state.early.resize_with(state.early.len().max(ahead + 1), || None);
                state.early[ahead] = Some(if merged.dbs.is_some() {
                    std::mem::take(merged)
                } else {
                    Merged::default()
                });
                return;
            }
            state.early.pop_front();
            state.join(merged);
            while let Some(Some(mut early)) = state.early.pop_front_if(|early| early.is_some()) {
                state.join(&mut early);
            }
        });
    }

    /// Everything taken from the log so far is written.
    pub fn acknowledge_log(&self) {
        self.update_log(|state| state.first_taken = None);
    }

    /// Has writes refused with this error, or accepted again.
    pub fn set_log_failing(&self, refusal: Option<Error>) {
        let mut current = lock(&self.log.refusal);
        self.log.failing.store(refusal.is_some(), Release);
        *current = refusal;
        self.ring_all();
    }

    pub(super) fn ring_all(&self) {
        (0..self.shards()).for_each(|core| self.doorbell(core).ring());
    }

    /// Stops recording, and drops what is pending. Call it from a chore on every shard.
    pub fn stop_log(&self) {
        self.log.recording.store(false, Release);
        self.update_log(|state| {
            state.pending.clear();
            (state.first_pending, state.first_taken) = (None, None);
        });
    }

    /// Rings a core once the log has cleared this ticket.
    pub fn ring_when_cleared(&self, core: usize, ticket: u64) {
        self.update_log(|state| {
            state.sleepers.retain(|&(sleeper, _)| sleeper != core);
            state.sleepers.push((core, ticket));
        });
    }

    fn update_log(&self, update: impl FnOnce(&mut State)) {
        let mut state = lock(&self.log.state);
        update(&mut state);
        let cleared = match state.first_taken.or(state.first_pending) {
            _ if !self.log.is_recording() => u64::MAX,
            Some(unwritten) => unwritten - 1,
            None => state.joined,
        };
        self.log.cleared.store(cleared, Release);
        self.log.has_pending.store(state.first_pending.is_some(), Release);
        let congested = state.pending.len() > PENDING_LIMIT;
        let eased = self.log.congested.load(Acquire) && !congested;
        self.log.congested.store(congested, Release);
        let woken: SmallVec<[_; 8]> =
            state.sleepers.extract_if(.., |(_, ticket)| *ticket <= cleared).collect();
        drop(state);
        woken.into_iter().for_each(|(core, _)| self.doorbell(core).ring());
        if eased {
            self.ring_all();
        }
    }
}

#[cfg(test)]
mod tests;

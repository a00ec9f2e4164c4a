//! The one log: every batch's effects, merged in command order and joined in ticket order. It has
//! two sinks. The AOF's writer takes its bytes and acknowledges them, and replies wait for that.
//! Replicas read theirs from the backlog, and nothing waits for them.

mod backlog;
mod merge;
mod relay;
mod stream;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

pub use backlog::{Backlog, Reader, Source};
pub(super) use merge::Merged;
use merge::Run;
pub use relay::Relay;
pub(super) use relay::Relayed;
use smallvec::SmallVec;

use super::Engine;
use crate::keyspace::{Keyspace, Sinks};
use crate::memory::{Purpose, Transient};
use crate::resp::{Error, Reply};
use crate::sync::lock;

/// With this many bytes waiting for the writer, no more commands are taken.
const PENDING_LIMIT: usize = 16 << 20;

pub struct Log {
    /// Whether batches are joined, and where their effects are wanted.
    recording: AtomicBool,
    sinks: AtomicU8,
    failing: AtomicBool,
    has_pending: AtomicBool,
    congested: AtomicBool,
    /// What writes are refused with while the log is failing.
    refusal: Mutex<Option<Error>>,
    /// Every effect up to this ticket is written.
    cleared: AtomicU64,
    state: Mutex<State>,
    /// It is locked after `state`.
    backlog: Mutex<Backlog>,
    /// The backlog's end.
    stream_offset: AtomicU64,
    memory: Transient,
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
    /// The database that the AOF has selected.
    db: Option<usize>,
    /// How many bytes have ever been joined for the AOF.
    offset: u64,
    /// Cores to ring, each once its ticket is cleared.
    sleepers: Vec<(usize, u64)>,
}

impl State {
    fn add_to_pending(&mut self, run: &mut Run) {
        let before = self.pending.len();
        run.introduce(&mut self.db, &mut self.pending);
        if self.pending.is_empty() {
            std::mem::swap(&mut self.pending, &mut run.bytes);
        } else {
            self.pending.append(&run.bytes);
        }
        self.offset += (self.pending.len() - before) as u64;
        self.first_pending.get_or_insert(self.joined);
    }
}

/// Cores that have something new to do.
type Cores = SmallVec<[usize; 8]>;

impl Default for Log {
    fn default() -> Self {
        let (recording, sinks, failing, has_pending, congested, refusal) = Default::default();
        let (state, backlog, stream_offset) = Default::default();
        Self {
            recording,
            sinks,
            failing,
            has_pending,
            congested,
            refusal,
            cleared: AtomicU64::new(u64::MAX),
            state,
            backlog,
            stream_offset,
            memory: Transient::new(Purpose::Log),
        }
    }
}

impl Log {
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recording.load(Acquire)
    }

    #[inline]
    pub fn sinks(&self) -> Sinks {
        Sinks::from_bits_retain(self.sinks.load(Acquire))
    }

    pub fn has_aof(&self) -> bool {
        self.sinks().contains(Sinks::AOF)
    }

    /// Every shard is held. Only a chore may start the recording, and it gives its `ticket`.
    fn direct(&self, state: &mut State, has_aof: bool, source: Source, ticket: u64) {
        let mut sinks = Sinks::empty();
        sinks.set(Sinks::AOF, has_aof);
        sinks.set(Sinks::REPLICAS, source == Source::Effects);
        self.sinks.store(sinks.bits(), Release);
        if !self.recording.swap(has_aof || source != Source::None, Release) {
            state.joined = ticket - 1;
        }
    }

    fn join(&self, state: &mut State, merged: &mut Merged, readers: &mut Cores) {
        state.joined += 1;
        if let Some(relayed) = merged.relayed.take() {
            let ticket = state.joined;
            self.extend_stream(Source::Primary, readers, |it| it.add_relayed(relayed, ticket));
        }
        for run in merged.runs.iter_mut().filter(|run| !run.sinks.is_empty()) {
            if run.sinks.contains(Sinks::REPLICAS) {
                self.extend_stream(Source::Effects, readers, |it| it.add_run(run, state.joined));
            }
            if (run.sinks & self.sinks()).contains(Sinks::AOF) {
                state.add_to_pending(run);
            }
            run.clear();
        }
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

    /// How many bytes the AOF has been given, taken or not.
    pub fn offset(&self) -> u64 {
        lock(&self.state).offset
    }

    /// How many of them the writer has yet to take.
    pub fn pending_len(&self) -> usize {
        lock(&self.state).pending.len()
    }

    /// Makes the AOF readable from here on with nothing before it, starting it if need be, and
    /// returns that offset. Call it from a chore on every shard: earlier batches have all been
    /// joined by then, and no later one has begun.
    pub fn cut(&self, keys: &Keyspace) -> u64 {
        let mut state = lock(&self.state);
        let had_aof = self.has_aof();
        self.direct(&mut state, true, self.backlog().source, keys.ticket());
        if !had_aof {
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
        self.memory.set(state.pending.capacity());
        state.first_taken = state.first_taken.or(state.first_pending.take());
        state.first_pending = None;
        self.has_pending.store(false, Release);
    }
}

impl Engine {
    /// Called by the core that finishes a batch, before it lets go of its shards.
    pub(super) fn append_to_log(&self, ticket: u64, merged: &mut Merged, core: usize) {
        let mut readers = Cores::new();
        self.update_log(|state| {
            let ahead = (ticket - state.joined - 1) as usize;
            if ahead > 0 {
                state.early.resize_with(state.early.len().max(ahead + 1), || None);
                state.early[ahead] = Some(if merged.is_empty() {
                    Merged::default()
                } else {
                    std::mem::take(merged)
                });
                return;
            }
            state.early.pop_front();
            self.log.join(state, merged, &mut readers);
            while let Some(Some(mut early)) = state.early.pop_front_if(|early| early.is_some()) {
                self.log.join(state, &mut early, &mut readers);
            }
        });
        // A core always sees to its replicas after it has run a part.
        readers.into_iter().filter(|&it| it != core).for_each(|it| self.doorbell(it).ring());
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

    /// Stops feeding the AOF, and drops what is pending. Every shard is held.
    pub fn stop_aof(&self, keys: &Keyspace) {
        self.update_log(|state| {
            self.log.direct(state, false, self.log.backlog().source, keys.ticket());
            state.pending = Reply::default();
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
            _ if !self.log.has_aof() => u64::MAX,
            Some(unwritten) => unwritten - 1,
            None => state.joined,
        };
        self.log.cleared.store(cleared, Release);
        self.log.has_pending.store(state.first_pending.is_some(), Release);
        self.log.memory.set(state.pending.capacity());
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

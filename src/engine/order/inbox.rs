//! A shard is a value that moves: it rests in its inbox, or is held by the core running it, or
//! waits in a lend for the others. Whoever has it is its only user, so commands take no locks.
//!
//! Invariant: while an inbox holds a job, someone is bound to look at it: the shard's holder, who
//! checks before letting go; the sender, who has yet to call `drive`; or its home core, which has
//! been rung.

use std::collections::VecDeque;

use crossbeam::utils::CachePadded;
use smallvec::SmallVec;

use super::{Doorbell, Mutex, MutexGuard};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic aborts the process")
}

pub struct Inbox<S, J, N> {
    jobs: VecDeque<J>,
    resting: Option<S>,
    /// Whatever senders must read and write in step with the order.
    pub notes: N,
}

impl<S, J, N> Inbox<S, J, N> {
    pub fn push(&mut self, job: J) {
        self.jobs.push_back(job);
    }
}

/// A core's side of `Inboxes::drive`.
pub trait Runner<S, J> {
    /// The core's index, which is also its own shard's.
    fn home(&self) -> usize;

    /// Whether to run this job here, rather than leave it to the shard's home core.
    fn accepts(&self, shard: usize, job: &J) -> bool;

    /// Where the job's shards meet and how many they are, if it needs more than one.
    fn gathering(job: &J) -> Option<(&Gathering<S>, usize)>;

    /// Runs a job. It is given the shards with their indexes, and leaves the same ones behind,
    /// or none if it will `give_back` each later.
    fn run(&mut self, job: J, shards: &mut Vec<(usize, S)>);
}

/// The shards that have reached a lend. They wait here; no thread does.
pub struct Gathering<S>(Mutex<Vec<(usize, S)>>);

impl<S> Default for Gathering<S> {
    fn default() -> Self {
        Self(Mutex::new(Vec::new()))
    }
}

impl<S> Gathering<S> {
    /// Leaves `shards` here, unless they complete the set: then it takes them all.
    fn arrive(&self, shards: &mut Vec<(usize, S)>, needed: usize) -> bool {
        let mut waiting = lock(&self.0);
        waiting.append(shards);
        if waiting.len() == needed {
            shards.append(&mut waiting);
        }
        !shards.is_empty()
    }
}

struct Station<S, J, N> {
    inbox: CachePadded<Mutex<Inbox<S, J, N>>>,
    doorbell: CachePadded<Doorbell>,
}

pub struct Inboxes<S, J, N>(Box<[Station<S, J, N>]>);

impl<S, J, N: Default> Inboxes<S, J, N> {
    /// Takes each shard with its home core's doorbell.
    pub fn new(shards: impl Iterator<Item = (S, Doorbell)>) -> Self {
        let station = |(shard, doorbell)| {
            let inbox = Inbox { jobs: VecDeque::new(), resting: Some(shard), notes: N::default() };
            Station {
                inbox: CachePadded::new(Mutex::new(inbox)),
                doorbell: CachePadded::new(doorbell),
            }
        };
        Self(shards.map(station).collect())
    }

    pub fn doorbell(&self, core: usize) -> &Doorbell {
        &self.0[core].doorbell
    }

    /// Locks these inboxes. Jobs pushed once all are locked have the same order in each, and
    /// locking in ascending order cannot deadlock. Afterwards, `drive` each shard that got a job.
    pub fn lock_tails(&self, shards: &[usize]) -> SmallVec<[MutexGuard<'_, Inbox<S, J, N>>; 8]> {
        debug_assert!(shards.is_sorted_by(|low, high| low < high));
        // Other cores wrote them last, and these misses can overlap before any lock is held.
        shards.iter().skip(1).for_each(|&shard| crate::memory::prefetch(&self.0[shard].inbox));
        shards.iter().map(|&shard| lock(&self.0[shard].inbox)).collect()
    }

    /// Runs a shard's jobs, if it is at rest, for as long as `runner` accepts them. `scratch` is
    /// an empty vector, passed in only to keep its memory.
    pub fn drive<R: Runner<S, J>>(
        &self,
        shard: usize,
        runner: &mut R,
        scratch: &mut Vec<(usize, S)>,
    ) {
        let mut held = SmallVec::<[(usize, Option<S>); 8]>::new();
        held.push((shard, None));
        while let Some((index, shard)) = held.pop() {
            let Some((shard, job)) = self.next(index, shard, runner) else { continue };
            scratch.push((index, shard));
            if R::gathering(&job).is_some_and(|(lend, needed)| !lend.arrive(scratch, needed)) {
                continue;
            }
            runner.run(job, scratch);
            for (index, shard) in scratch.drain(..) {
                // Borrowed shards go back first, so that they do not wait on this core's own work.
                let at = if index == runner.home() { 0 } else { held.len() };
                held.insert(at, (index, Some(shard)));
            }
        }
    }

    /// Puts to rest a shard that a runner kept, and leaves its jobs to its home core.
    pub fn give_back(&self, index: usize, shard: S) {
        lock(&self.0[index].inbox).resting = Some(shard);
        self.doorbell(index).ring();
    }

    /// Takes the next job and the shard to run it on, or leaves the shard at rest.
    fn next(&self, index: usize, held: Option<S>, runner: &impl Runner<S, J>) -> Option<(S, J)> {
        let mut inbox = lock(&self.0[index].inbox);
        let shard = held.or_else(|| inbox.resting.take())?;
        if let Some(job) = inbox.jobs.pop_front_if(|job| runner.accepts(index, job)) {
            return Some((shard, job));
        }
        inbox.resting = Some(shard);
        let declined = !inbox.jobs.is_empty();
        drop(inbox);
        if declined {
            self.doorbell(index).ring();
        }
        None
    }
}

//! Long work on one shard, done a slice at a time between commands.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Engine, Worker};
use crate::keyspace::Keyspace;

const SHORTEST: Duration = Duration::from_micros(60);
const LONGEST: Duration = Duration::from_micros(400);
/// A slice takes this fraction of the time since the core's last. So it has a fair share of a busy
/// core, and lengthens no client's wait by much.
const SHARE: u32 = 3;

/// It works until the given time, and returns whether anything is left.
type Work = Box<dyn FnMut(&mut Keyspace, Instant) -> bool + Send>;

pub(super) struct Sliced {
    shard: usize,
    work: Work,
}

impl Engine {
    /// Has `work` called on a shard, at most once in a turn, until it returns false.
    pub fn request_slices(
        &self,
        shard: usize,
        work: impl FnMut(&mut Keyspace, Instant) -> bool + Send + 'static,
    ) {
        self.queue_slice(Sliced { shard, work: Box::new(work) });
    }

    /// Names the core that runs a shard's slices. One that has to share its CPU had better not: every
    /// client waits while it is descheduled with the shard in hand.
    pub fn set_slicing_core(&self, shard: usize, core: usize) {
        self.desks[shard].slicing_core.store(core, Relaxed);
    }

    fn queue_slice(&self, sliced: Sliced) {
        let core = self.desks[sliced.shard].slicing_core.load(Relaxed);
        self.desks[core].slices.push(sliced);
        self.doorbell(core).ring();
    }
}

impl Worker {
    /// The open batch must be empty.
    #[inline]
    pub(super) fn submit_slice(&mut self) {
        let Some(mut sliced) = self.engine.desks[self.core].slices.pop() else { return };
        let length = (self.last_slice_end.elapsed() / SHARE).clamp(SHORTEST, LONGEST);
        let shards = [sliced.shard];
        let run = move |keys: &mut Keyspace, engine: &Engine| {
            if (sliced.work)(keys, Instant::now() + length) {
                engine.queue_slice(sliced);
            }
        };
        self.submit_chore(&shards, Box::new(run));
        self.last_slice_end = Instant::now();
        if !self.engine.desks[self.core].slices.is_empty() {
            self.engine.doorbell(self.core).ring();
        }
    }
}

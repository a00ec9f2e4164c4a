//! Work that no client asked for. A chore is a batch of its own, so it has a ticket like any
//! other change.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::batch::{Op, Task};
use super::{Engine, Worker};
use crate::keyspace::Keyspace;
use crate::session::Session;

pub(super) type Chore = Box<dyn FnOnce(&mut Keyspace, &Engine) + Send>;

impl Engine {
    /// Has `chore` run on these shards, of which there is at least one. Any thread may ask. The
    /// first shard's core submits it at the end of a turn, so one that asks for itself again runs
    /// once per turn.
    pub fn request(
        &self,
        shards: impl IntoIterator<Item = usize>,
        chore: impl FnOnce(&mut Keyspace, &Engine) + Send + 'static,
    ) {
        let shards: Vec<_> = shards.into_iter().collect();
        let core = shards[0];
        self.desks[core].chores.push((shards, Box::new(chore)));
        self.doorbell(core).ring();
    }

    /// Has `chore` run on every shard, and waits for its result. No core may call this.
    pub fn run_everywhere<R: Send + 'static>(
        &self,
        chore: impl FnOnce(&mut Keyspace, &Engine) -> R + Send + 'static,
    ) -> R {
        let (sender, result) = crossbeam::channel::bounded(1);
        self.request(0..self.shards(), move |keys, engine| _ = sender.send(chore(keys, engine)));
        result.recv().expect("every chore runs")
    }

    /// Has `chore` run on every shard, after all the commands that have been admitted so far. Some
    /// of those may have no ticket yet, but a core submits its open batch before any chore.
    pub fn after_admitted(&self, chore: impl FnOnce(&mut Keyspace, &Engine) + Send + 'static) {
        let shared = Arc::new(Mutex::new(chore));
        for (core, shared) in vec![shared; self.shards()].into_iter().enumerate() {
            self.request([core], move |_, engine| {
                if let Some(Ok(chore)) = Arc::into_inner(shared).map(Mutex::into_inner) {
                    engine.request(0..engine.shards(), chore);
                }
            });
        }
    }

    /// Starts a shard's active expiry, which goes on, a slice a turn, until nothing is due.
    pub fn start_expiry(&self, shard: usize) {
        if self.desks[shard].expiring.swap(true, Relaxed) {
            return;
        }
        self.request([shard], move |keys, engine| {
            let started = Instant::now();
            let more = engine.active_expiry.load(Relaxed)
                && !engine.is_paused(keys.now_ms())
                && (!keys.keeps_expired() && keys.expire_slice(shard)
                    || keys.expire_local_slice(shard));
            let more = more | keys.trim_tracking() | keys.tidy();
            engine.statistics.note_spike("expire-cycle", started.elapsed(), &engine.config());
            engine.desks[shard].expiring.store(false, Relaxed);
            if more {
                engine.start_expiry(shard);
            }
        });
    }
}

impl Worker {
    /// Ends the subscriptions and tracking of a session that has closed.
    pub fn forget_listener(&self, session: &Arc<Session>) {
        if session.is_listening() {
            let session = Arc::clone(session);
            let forget = move |keys: &mut Keyspace, _: &Engine| keys.forget_listener(&session);
            // This core comes first, so that it submits the chore without waiting for another.
            self.engine.request([self.core].into_iter().chain(0..self.engine.shards()), forget);
        }
    }

    pub(super) fn submit_chores(&mut self) {
        for _ in 0..self.engine.desks[self.core].chores.len() {
            let (shards, chore) =
                self.engine.desks[self.core].chores.pop().expect("it was counted");
            self.submit_chore(&shards, chore);
        }
    }

    /// The open batch must be empty.
    pub(super) fn submit_chore(&mut self, shards: &[usize], chore: Chore) {
        shards.iter().for_each(|&shard| self.open.lent[shard] = true);
        self.open.ops.push(Op::bare(Task::Chore, shards[0] as u16));
        self.open.chore = Mutex::new(Some(chore));
        self.submit_batch();
    }
}

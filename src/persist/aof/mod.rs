//! The append-only file: the log on disk, after a snapshot that is its base.
//!
//! Writing is a role that any core takes at the end of its turn. Whatever waits for the disk is
//! left to two threads: one syncs, and one rewrites.

mod adopt;
mod directory;
mod disk;
mod flush;
pub(super) mod replay;
mod replayer;
mod rewrite;
mod writer;

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

pub use adopt::{NewBase, Received};
use crossbeam::queue::SegQueue;
pub use directory::claim_by_manifest;
pub(super) use directory::{Directory, if_found};
use disk::Ring;
pub use replayer::Replayer;
pub use rewrite::Rewrites;
use writer::{Increment, Writer};

use super::history::Position;
use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::sync::lock;

/// How often the two threads look for work that nobody wakes them for.
const TICK: Duration = Duration::from_millis(100);

pub struct Aof {
    engine: Arc<Engine>,
    /// Held through each sync. It is locked before `writer`.
    ring: Mutex<Ring>,
    writer: Mutex<Writer>,
    /// Files for the writer. They queue here, so that a cut never waits for the disk.
    arriving: SegQueue<Increment>,
    /// Every effect up to this ticket is synced.
    synced: AtomicU64,
    /// The last ticket that somebody is waiting to have synced, and who to tell of each sync.
    awaited: AtomicU64,
    on_sync: OnceLock<Box<dyn Fn() + Send + Sync>>,
    /// Held by whoever is giving the AOF a new base. It is locked before all else.
    rewriting: Mutex<()>,
    state: Mutex<State>,
    syncer: OnceLock<Thread>,
    rewriter: OnceLock<Thread>,
}

pub struct State {
    /// The history's position, less the log's offset.
    origin: Position,
    /// The count of changes when `origin` last took account of those that are not logged.
    changes: u64,
    /// Whether the files on disk hold everything up to where the log is being written.
    pub is_whole: bool,
    /// Whether a sync has failed since the last base's cut. The kernel drops the pages that it
    /// failed to write, so later syncs prove nothing.
    may_have_gap: bool,
    /// The files' size after the last rewrite or load, and the log's offset at that size.
    pub rewritten_size: u64,
    rewritten_offset: u64,
    pub rewrites: Rewrites,
}

fn spawn(
    name: &str,
    handle: &OnceLock<Thread>,
    run: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let thread = thread::Builder::new().name(name.into()).spawn(run)?;
    handle.set(thread.thread().clone()).expect("each thread starts once");
    Ok(())
}

fn wake(thread: &OnceLock<Thread>) {
    thread.get().inspect(|thread| thread.unpark());
}

impl Aof {
    pub(super) fn start(engine: Arc<Engine>) -> io::Result<Arc<Self>> {
        let state = State {
            origin: Position::fresh(),
            changes: 0,
            is_whole: false,
            may_have_gap: false,
            rewritten_size: 0,
            rewritten_offset: 0,
            rewrites: Rewrites::default(),
        };
        let (ring, state) = (Mutex::new(Ring::new()?), Mutex::new(state));
        let (writer, arriving, synced, awaited, on_sync, rewriting, syncer, rewriter) =
            Default::default();
        let aof = Arc::new(Self {
            engine,
            ring,
            writer,
            arriving,
            synced,
            awaited,
            on_sync,
            rewriting,
            state,
            syncer,
            rewriter,
        });
        let shared = Arc::clone(&aof);
        spawn("aof-sync", &aof.syncer, move || shared.keep_syncing())?;
        Ok(aof)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The size of all the files, once what is pending is written.
    pub fn size(&self, state: &State) -> u64 {
        state.rewritten_size + (self.engine.log.offset() - state.rewritten_offset)
    }

    /// Where the data is in its history. Every shard is held.
    pub(super) fn position(&self, keys: &Keyspace) -> Position {
        let mut state = self.state();
        if !self.engine.log.has_aof() && state.changes != keys.changes() {
            (state.origin, state.changes) = (state.origin.after(1), keys.changes());
        }
        state.origin.after(self.engine.log.offset())
    }

    /// Says where the data that start-up has loaded is in its history.
    pub(super) fn set_position(&self, position: Position, keys: &Keyspace) {
        let mut state = self.state();
        (state.origin, state.changes) = (position, keys.changes());
    }

    /// Takes account of a change that is in no log. Every shard is held.
    fn skip_position(&self, keys: &Keyspace) {
        let mut state = self.state();
        (state.origin, state.changes) = (state.origin.after(1), keys.changes());
    }

    /// Sends the log from here on to the first increment of a base that is not yet listed. Returns
    /// this place in the history and in the log.
    fn start_over(&self, increment: File, keys: &Keyspace) -> (Position, u64) {
        self.state().is_whole = false;
        self.switch_to(increment, 0, keys);
        (self.position(keys), self.engine.log.offset())
    }

    /// Sends the log from here on to a file of this length. Call it from a chore on every shard.
    fn switch_to(&self, file: File, len: u64, keys: &Keyspace) {
        let from = self.engine.log.cut(keys);
        self.arriving.push(Increment { file: Arc::new(file), len, from });
    }

    /// Goes on with the AOF that start-up has just loaded. One that another server wrote
    /// takes the position `start`.
    pub(super) fn resume(
        self: &Arc<Self>,
        mut directory: Directory,
        start: Position,
    ) -> anyhow::Result<()> {
        directory.prepare()?;
        let listed = directory.manifest.increments.last().cloned();
        let part =
            listed.clone().unwrap_or_else(|| directory.manifest.next_increment(&directory.stem));
        let file = directory.open(&part)?;
        directory.manifest.increments.extend(listed.is_none().then_some(part));
        let is_stamped = directory.end()?.is_some();
        if !is_stamped {
            directory.stamp(start);
        }
        if listed.is_none() || !is_stamped {
            directory.publish()?;
        }
        // The last run may have left its last second unsynced.
        file.sync_data()?;
        let (end, len) = (directory.end()?.expect("it is stamped"), file.metadata()?.len());
        let base_size = directory.size(directory.manifest.base.as_slice())?;
        let size = base_size + directory.size(&directory.manifest.increments)?;
        let aof = Arc::clone(self);
        self.engine.run_everywhere(move |keys, _| {
            aof.set_position(end, keys);
            aof.switch_to(file, len, keys);
            let mut state = aof.state();
            (state.is_whole, state.rewritten_size) = (true, size);
        });
        Ok(())
    }

    /// Stops logging, and gives up any rewrite. Every shard is held.
    pub fn stop(&self, keys: &Keyspace) {
        self.state().rewrites.abandon();
        self.stop_logging(keys);
    }

    fn stop_logging(&self, keys: &Keyspace) {
        if !self.engine.log.has_aof() {
            return;
        }
        self.sync_now();
        let (_ring, mut writer) = (lock(&self.ring), lock(&self.writer));
        self.engine.stop_aof(keys);
        self.engine.set_log_failing(None);
        *writer = Writer::default();
        // A failing writer has not picked these up, and they must get none of a later log.
        while self.arriving.pop().is_some() {}
        self.synced.store(0, Release);
        let mut state = self.state();
        // What the running batch has done so far will not be logged.
        state.origin = state.origin.after(keys.has_effects().into());
        (state.is_whole, state.changes) = (false, keys.changes());
    }
}

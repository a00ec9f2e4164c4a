//! The two ways to get a snapshot's steps taken: between commands, or with every shard held.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::Receiver;

use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::keyspace::snapshot::{Piece, Snapshot};
use crate::persist::threads;

/// How often a writer that is holding the walk back looks up.
const POLL: Duration = Duration::from_millis(2);

/// What the writer asks of the walk.
#[derive(Default)]
struct Pace {
    is_held: AtomicBool,
    /// Unless it is 0, only the shard that has this large value goes on.
    only_value: AtomicU64,
}

impl Pace {
    fn allows(&self, snapshot: &Snapshot, shard: usize) -> bool {
        let value = self.only_value.load(Relaxed);
        !self.is_held.load(Relaxed) && (value == 0 || snapshot.is_writing(shard, value))
            || snapshot.is_abandoned()
    }
}

/// Keeps the shards taking steps for as long as the writer takes their pieces.
pub struct Feed<'a> {
    engine: &'a Engine,
    pub snapshot: Arc<Snapshot>,
    pieces: Receiver<Piece>,
    stepping: Vec<bool>,
    pace: Arc<Pace>,
    /// The end of `rdb-key-save-delay`.
    starts: Instant,
}

impl<'a> Feed<'a> {
    pub fn new(engine: &'a Engine, snapshot: Arc<Snapshot>, pieces: Receiver<Piece>) -> Self {
        let delay = u64::try_from(engine.config().rdb_key_save_delay).unwrap_or(0);
        let starts = Instant::now() + Duration::from_micros(delay * snapshot.keys as u64);
        let stepping = vec![false; engine.shards()];
        Self { engine, snapshot, pieces, stepping, pace: Arc::default(), starts }
    }

    pub fn pace(&self, is_held: bool, only_value: Option<u64>) {
        self.pace.is_held.store(is_held, Relaxed);
        self.pace.only_value.store(only_value.unwrap_or(0), Relaxed);
    }

    /// Gives a pause if nothing comes for a while.
    pub fn next(&mut self) -> Piece {
        if Instant::now() >= self.starts || self.snapshot.is_abandoned() {
            self.resume();
        }
        let Ok(piece) = self.pieces.recv_timeout(POLL) else { return Piece::Pause(0) };
        if let Piece::Pause(shard) = piece {
            self.stepping[shard] = false;
        }
        piece
    }

    fn resume(&mut self) {
        let Self { snapshot, pace, .. } = self;
        for (shard, stepping) in self.stepping.iter_mut().enumerate() {
            if !*stepping && snapshot.has_work_for(shard) && pace.allows(snapshot, shard) {
                *stepping = true;
                take_in_slices(self.engine, Arc::clone(snapshot), Arc::clone(pace), shard);
            }
        }
    }
}

/// Gives the shard a slice each turn, until it runs out of work or the writer falls behind.
fn take_in_slices(engine: &Engine, snapshot: Arc<Snapshot>, pace: Arc<Pace>, shard: usize) {
    engine.request_slices(shard, move |keys, until| {
        let held = keys.shards_mut().next().expect("the chore has its shard");
        while snapshot.has_room() && pace.allows(&snapshot, shard) && snapshot.step(held) {
            if Instant::now() >= until {
                return true;
            }
        }
        snapshot.pause(shard);
        false
    });
}

/// Takes all the steps that are left, with a thread for each shard.
pub fn take_all(snapshot: &Snapshot, keys: &mut Keyspace) {
    while keys.shards().any(|shard| snapshot.has_work_for(shard.id)) {
        // A large value that the snapshot waits for may be among the garbage.
        threads::free_garbage();
        thread::scope(|scope| {
            for shard in keys.shards_mut() {
                threads::spawn(scope, move || {
                    while snapshot.step(shard) {
                        threads::free_garbage();
                    }
                });
            }
        });
    }
}

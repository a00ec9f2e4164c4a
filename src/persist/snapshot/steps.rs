//! The two ways to get a snapshot's steps taken: between commands, or with every shard held.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::keyspace::snapshot::Snapshot;
use crate::persist::threads;

const SHORTEST_SLICE: Duration = Duration::from_micros(60);
const LONGEST_SLICE: Duration = Duration::from_micros(400);

/// Gives the shard a slice each turn, until it runs out of work or the writer falls behind.
pub fn take_in_slices(engine: &Engine, snapshot: Arc<Snapshot>, shard: usize) {
    let asked = Instant::now();
    engine.request([shard], move |keys, engine| {
        // Growing with the turn, the slice gets a fair share of a busy core, and lengthens no
        // client's wait by much more than half.
        let now = Instant::now();
        let until = now + ((now - asked) / 2).clamp(SHORTEST_SLICE, LONGEST_SLICE);
        let held = keys.shards_mut().next().expect("the chore has its shard");
        while snapshot.has_room() && snapshot.step(held) {
            if Instant::now() >= until {
                return take_in_slices(engine, snapshot, shard);
            }
        }
        snapshot.pause(shard);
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

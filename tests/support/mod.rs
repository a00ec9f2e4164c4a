//! What the black-box tests share: a server process, a client and its replies.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part of this module")]

mod client;
mod data;
mod notation;
mod replication;
mod reply;
mod server;
pub mod tls;

use std::thread;
use std::time::{Duration, Instant};

pub use client::{Client, encode};
pub use data::{dir_with, files};
pub use notation::{matches, quote, words};
pub use reply::Reply;
pub use server::{Launch, ReservedPort, Server};

/// How long anything may take before it counts as a hang. Generous, for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// One shard has no hand-overs; four spread a few keys over several cores.
pub const SHARD_COUNTS: [usize; 2] = [1, 4];

/// Runs `test` against a fresh server at each of [`SHARD_COUNTS`].
pub fn at_each_shard_count(test: impl Fn(&Server)) {
    for shards in SHARD_COUNTS {
        test(&Server::start(shards));
    }
}

/// Polls until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

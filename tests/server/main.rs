//! Black-box tests: each starts the real binary and talks to it over sockets.

#[path = "../support/mod.rs"]
mod support;

mod aof;
mod blocking;
mod cases;
mod config;
mod expiry;
mod introspection;
mod migrate;
mod ordering;
mod protocol;
mod pubsub;
mod scan;
mod scripting;
mod snapshots;
mod startup;
mod tracking;

//! Black-box tests: each starts the real binary and talks to it over sockets.

#[path = "../support/mod.rs"]
mod support;

mod aof;
mod blocking;
mod busy;
mod cases;
mod config;
mod expiry;
mod introspection;
mod linearizability;
mod migrate;
mod ordering;
mod protocol;
mod pubsub;
mod scan;
mod scripting;
mod snapshots;
mod startup;
mod tracking;
mod transactions;

//! Black-box tests: each starts the real binary and talks to it over sockets.

#[path = "../support/mod.rs"]
mod support;

mod acl;
mod aof;
mod blocking;
mod busy;
mod cases;
mod clients;
mod config;
mod expiry;
mod introspection;
mod limits;
mod linearizability;
mod memory;
mod metrics;
mod migrate;
mod ordering;
mod protocol;
mod pubsub;
mod replication;
mod scan;
mod scripting;
mod serving;
mod snapshots;
mod startup;
mod statistics;
mod tls;
mod tracking;
mod transactions;

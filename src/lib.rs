//! Skerry, a Redis-compatible server. Each module imports only from those listed after it in
//! `docs/architecture.md`.

pub mod acl;
pub mod command;
pub mod config;
pub mod engine;
pub mod keyspace;
pub mod memory;
pub mod persist;
pub mod pubsub;
pub mod rdb;
pub mod replication;
pub mod resp;
pub mod script;
pub mod server;
pub mod session;
pub mod stats;
mod sync;
pub mod text;
pub mod tls;
pub mod value;

/// The Redis release whose behaviour the server matches, and which it reports to clients.
const REDIS_VERSION: &str = "8.8.0";

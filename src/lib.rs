//! Skerry, a Redis-compatible server. Each module imports only from those listed after it in
//! `docs/architecture.md`.

pub mod config;
pub mod memory;
pub mod server;
pub mod text;
pub mod value;

//! Data on disk: snapshots, the append-only file and loading.

pub mod aof_format;

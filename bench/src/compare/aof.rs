//! Writes with the append-only file on, synced every second.

use super::cases::{Dataset, STRINGS, Workload, workload};

const SET: &[&str] = &["SET k:{rand} {value}"];

/// Rewrites are off, since a short run would meet one or miss it by chance.
const FLAGS: &[&str] = &["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"];

pub const DATA: Dataset = Dataset { keys: 2_000_000, flags: FLAGS, ..STRINGS };

pub const WORKLOADS: &[Workload] = &[
    workload("aof/set-p16", SET, 16, &[2.0, 2.0]),
    workload("aof/set-unpipelined", SET, 1, &[1.0, 1.0]),
    Workload { connections: 1, ..workload("aof/one-client", SET, 1, &[]) },
];

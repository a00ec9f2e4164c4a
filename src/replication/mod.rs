//! The primary's and the replica's ends of the log.

#[derive(Default)]
pub struct Replication {}

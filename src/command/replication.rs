//! Commands between primaries and replicas.

use crate::command::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicationCommand {}

pub static FAMILY: Family = Family::new("server", "", &[]);

//! Setting and reading keys' deadlines.

use crate::command::Family;

pub static FAMILY: Family = Family::new("generic", "keyspace", &[]);

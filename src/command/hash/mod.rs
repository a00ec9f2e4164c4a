//! Hash commands.

use crate::command::Family;

pub static FAMILY: Family = Family::new("hash", "hash", &[]);

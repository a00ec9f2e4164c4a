//! Sorted-set commands.

use crate::command::Family;

pub static FAMILY: Family = Family::new("sorted-set", "sortedset", &[]);

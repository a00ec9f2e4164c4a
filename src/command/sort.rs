//! SORT and SORT_RO.

use crate::command::Family;

pub static FAMILY: Family = Family::new("generic", "set sortedset list dangerous", &[]);

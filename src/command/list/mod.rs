//! List commands.

use crate::command::Family;

pub static FAMILY: Family = Family::new("list", "list", &[]);

//! Set commands.

use crate::command::Family;

pub static FAMILY: Family = Family::new("set", "set", &[]);

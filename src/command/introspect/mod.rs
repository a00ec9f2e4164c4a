//! COMMAND.

use crate::command::Family;

pub static FAMILY: Family = Family::new("server", "connection", &[]);

//! Users and permissions.

use crate::command::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclCommand {}

pub static FAMILY: Family = Family::new("server", "", &[]);

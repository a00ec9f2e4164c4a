//! What being a primary or a replica means for commands.

use super::Engine;
use crate::command::Flags;
use crate::config::Config;
use crate::resp::Error;

#[derive(Default)]
pub struct Role {}

impl Role {
    #[inline]
    pub fn is_replica(&self) -> bool {
        false
    }
}

impl Engine {
    /// The error that a client's command with these flags gets because of the role, if any.
    #[inline]
    pub fn role_refusal(&self, _flags: Flags, _config: &Config) -> Option<Error> {
        None
    }
}

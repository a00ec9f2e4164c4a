//! Whether a client may run a command.

use super::Engine;
use crate::command::{Command, Via};
use crate::config::Config;
use crate::resp::{Args, Error};
use crate::session::Session;

pub struct Access {}

impl Access {
    pub fn new(_config: &Config) -> Self {
        Self {}
    }
}

impl Engine {
    /// The error that a command gets because of who sent it, if any.
    #[inline]
    pub fn access_refusal(
        &self,
        _session: &Session,
        _command: &'static Command,
        _args: Args,
        _via: Via,
    ) -> Option<Error> {
        None
    }
}

//! AUTH and ACL.

use super::info::Report;
use crate::command::acl::AclCommand;
use crate::command::{Call, Outcome};
use crate::server::Server;

pub fn run(_server: &Server, command: AclCommand, _call: &mut Call) -> Outcome {
    match command {}
}

/// Follows a CONFIG SET. `call.config` has the old settings, and the engine the new.
pub fn reconfigure(_server: &Server, _call: &mut Call) {}

pub fn reset_stats(_server: &Server) {}

/// Fields of INFO stats.
pub fn describe_stats(_report: &mut Report) {}

impl Server {
    /// Gives a new connection its user.
    pub fn log_in_by_default(&self, _session: &crate::session::Session) {}

    /// Logs a TLS client in as the user that its certificate names, if there is one.
    pub fn log_in_by_certificate(&self, _session: &crate::session::Session, _name: &[u8]) {}

    /// Whether anyone may log in as `default` with no password, which protected mode forbids from afar.
    pub fn is_open_to_all(&self) -> bool {
        true
    }

    pub fn has_user(&self, name: &[u8]) -> bool {
        name == b"default"
    }

    /// Loads the users, before any client connects.
    pub fn load_users(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

//! The commands of replication, and what INFO says of it.

use super::info::Report;
use crate::command::replication::ReplicationCommand;
use crate::command::{Call, Outcome};
use crate::server::Server;

pub fn run(_server: &Server, command: ReplicationCommand, _call: &mut Call) -> Outcome {
    match command {}
}

/// Follows a CONFIG SET. `call.config` has the old settings, and the engine the new.
pub fn reconfigure(_server: &Server, _call: &mut Call) {}

pub fn reset_stats(_server: &Server) {}

/// Fields of INFO stats.
pub fn describe_stats(_report: &mut Report) {}

pub fn describe(report: &mut Report) {
    report.field("role", "master");
    report.field("connected_slaves", 0);
}

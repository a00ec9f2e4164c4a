//! Users and permissions.

use super::admin::ADMIN;
use super::connection::ON_EVERY_NODE;
use super::introspect::help;
use crate::command::{Call, Command, Family, Outcome, ServerCommand, Spec};
use crate::resp::Args;
use crate::session::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclCommand {
    Cat,
    DelUser,
    DryRun,
    GenPass,
    GetUser,
    List,
    Load,
    Log,
    Save,
    SetUser,
    Users,
    WhoAmI,
}

/// What other commands need of the layer that knows the users.
pub trait Warden {
    /// With no name, the user is the default one.
    fn log_in(&self, call: &Call, name: Option<&[u8]>, password: &[u8]) -> Outcome;

    /// Leaves the session as a new one is.
    fn log_out(&self, session: &Session);

    fn allows(&self, session: &Session, command: &Command, args: Args) -> bool;

    /// Whether the command may read keys that its arguments do not name.
    fn may_read_every_key(&self, call: &Call) -> bool;

    /// Refuses a command whose user has changed since it was admitted.
    fn check_again(&self, call: &Call) -> Outcome;
}

impl Call<'_> {
    /// For a command whose effect would outlast a revocation that came just before it ran.
    pub fn recheck_access(&self) -> Outcome {
        self.host.warden().map_or(Ok(()), |warden| warden.check_again(self))
    }
}

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[Spec::container("acl", SUBCOMMANDS).docs("6.0.0", "", "Manages users and what they may do.")],
);

const ANYONE: &str = "noscript loading stale";

const fn acl(name: &'static str, arity: i32, flags: &str, command: AclCommand) -> Spec {
    Spec::server(name, arity, flags, ServerCommand::Acl(command))
}

const SUBCOMMANDS: &[Spec] = &[
    acl("acl|cat", -2, ANYONE, AclCommand::Cat).docs(
        "6.0.0",
        "[category]",
        "Lists the categories, or the commands in one.",
    ),
    acl("acl|deluser", -3, ADMIN, AclCommand::DelUser).all_shards().tips(ON_EVERY_NODE).docs(
        "6.0.0",
        "username [username ...]",
        "Deletes users, and closes their connections.",
    ),
    acl("acl|dryrun", -4, ADMIN, AclCommand::DryRun).docs(
        "7.0.0",
        "username command [arg ...]",
        "Says whether a user may run a command, without running it.",
    ),
    acl("acl|genpass", -2, ANYONE, AclCommand::GenPass).docs(
        "6.0.0",
        "[bits]",
        "Makes a random password, of 256 bits unless told otherwise.",
    ),
    acl("acl|getuser", 3, ADMIN, AclCommand::GetUser).docs(
        "6.0.0",
        "username",
        "Describes a user.",
    ),
    acl("acl|list", 2, ADMIN, AclCommand::List).docs("6.0.0", "", "Gives every user's rules."),
    acl("acl|load", 2, ADMIN, AclCommand::Load).all_shards().docs(
        "6.0.0",
        "",
        "Replaces the users with those in the ACL file.",
    ),
    acl("acl|log", -2, ADMIN, AclCommand::Log).all_shards().docs(
        "6.0.0",
        "[count | RESET]",
        "Lists or forgets the latest refusals.",
    ),
    acl("acl|save", 2, ADMIN, AclCommand::Save).all_shards().tips(ON_EVERY_NODE).docs(
        "6.0.0",
        "",
        "Writes the users to the ACL file.",
    ),
    acl("acl|setuser", -3, ADMIN, AclCommand::SetUser).all_shards().tips(ON_EVERY_NODE).docs(
        "6.0.0",
        "username [rule [rule ...]]",
        "Applies rules to a user, who is made if need be.",
    ),
    acl("acl|users", 2, ADMIN, AclCommand::Users).docs("6.0.0", "", "Names the users."),
    acl("acl|whoami", 2, ANYONE, AclCommand::WhoAmI).docs(
        "6.0.0",
        "",
        "Names this connection's user.",
    ),
    help("acl|help", "6.0.0"),
];

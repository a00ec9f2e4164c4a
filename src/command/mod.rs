//! The commands. Each is written once, as plain code over a `Call`, and described in one table.

mod absent;
pub mod acl;
mod admin;
mod bitmap;
mod call;
pub mod client;
mod connection;
mod deadline;
mod diagnostics;
pub mod dump;
mod expire;
mod geo;
mod hash;
mod hyperloglog;
mod introspect;
mod key_spec;
mod keys;
mod list;
pub mod memory;
mod metering;
pub mod names;
mod persistence;
mod pop;
mod pubsub;
pub mod replication;
mod sample;
pub mod scan;
mod scripting;
mod set;
mod sort;
mod spec;
mod stream;
mod string;
pub mod table;
mod tracking;
mod transaction;
mod zset;

pub use admin::ServerCommand;
pub use call::{Blocking, Call, Host, Outcome, Terms, Via};
pub use introspect::write_help;
pub use key_spec::{Find, KeyFlags, KeySpec};
pub use scripting::ScriptCommand;
pub use spec::{Categories, Control, Family, Flags, Gather, Handler, Reach, Spec};
pub use table::Command;

const FAMILIES: &[&Family] = &[
    &string::FAMILY,
    &keys::FAMILY,
    &keys::database::FAMILY,
    &keys::inspect::OBJECT,
    &memory::FAMILY,
    &expire::FAMILY,
    &dump::FAMILY,
    &dump::CLUSTER_FAMILY,
    &list::FAMILY,
    &hash::FAMILY,
    &set::FAMILY,
    &zset::FAMILY,
    &bitmap::FAMILY,
    &hyperloglog::FAMILY,
    &geo::FAMILY,
    &stream::FAMILY,
    &sort::FAMILY,
    &pubsub::FAMILY,
    &scripting::FAMILY,
    &transaction::FAMILY,
    &connection::FAMILY,
    &client::FAMILY,
    &absent::CLUSTER,
    &absent::MODULES,
    &absent::SLOTS,
    &acl::FAMILY,
    &replication::FAMILY,
    &introspect::FAMILY,
    &admin::FAMILY,
    &diagnostics::FAMILY,
    &persistence::FAMILY,
    &persistence::WAITING,
];

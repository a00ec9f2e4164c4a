//! Cluster mode and modules, which Skerry lacks. Clients probe for them and ACL files name them,
//! so their commands are known, and answer as in a Redis that has neither.

use super::introspect::help;
use super::{Call, Family, Outcome, Spec};
use crate::resp::Error;

const CHANGE: &str = "admin stale no_async_loading";
const QUERY: &str = "loading stale";
const ADMIN_QUERY: &str = "admin loading stale";
const VARIES: &[&str] = &["nondeterministic_output"];
const NO_CLUSTER: &str = "Is refused, as by a Redis that is not in cluster mode.";

pub static CLUSTER: Family = Family::new(
    "cluster",
    "",
    &[
        Spec::container("cluster", CLUSTER_SUBCOMMANDS).docs("3.0.0", "", NO_CLUSTER),
        refused("asking", 1, "fast").categories("connection"),
        refused("readonly", 1, "loading stale fast").categories("connection"),
        refused("readwrite", 1, "loading stale fast").categories("connection"),
    ],
);

pub static SLOTS: Family = Family::new(
    "server",
    "keyspace dangerous",
    &[refused("trimslots", -5, "write").docs(
        "8.4.0",
        "RANGES numranges start end [start end ...]",
        NO_CLUSTER,
    )],
);

const CLUSTER_SUBCOMMANDS: &[Spec] = &[
    refused("cluster|addslots", -3, CHANGE),
    refused_since("7.0.0", "cluster|addslotsrange", -4, CHANGE),
    refused("cluster|bumpepoch", 2, CHANGE).tips(VARIES),
    refused("cluster|count-failure-reports", 3, ADMIN_QUERY).tips(VARIES),
    refused("cluster|countkeysinslot", 3, "stale"),
    refused("cluster|delslots", -3, CHANGE),
    refused_since("7.0.0", "cluster|delslotsrange", -4, CHANGE),
    refused("cluster|failover", -2, CHANGE),
    refused("cluster|flushslots", 2, CHANGE),
    refused("cluster|forget", 3, CHANGE),
    refused("cluster|getkeysinslot", 4, "stale").tips(VARIES),
    refused_since("5.0.0", "cluster|help", 2, QUERY),
    refused("cluster|info", 2, QUERY).tips(VARIES),
    refused("cluster|keyslot", 3, QUERY),
    refused_since("7.0.0", "cluster|links", 2, QUERY).tips(VARIES),
    refused("cluster|meet", -4, CHANGE),
    refused_since("8.4.0", "cluster|migration", -4, CHANGE),
    refused("cluster|myid", 2, QUERY),
    refused_since("7.2.0", "cluster|myshardid", 2, QUERY).tips(VARIES),
    refused("cluster|nodes", 2, QUERY).tips(VARIES),
    refused_since("5.0.0", "cluster|replicas", 3, ADMIN_QUERY).tips(VARIES),
    refused("cluster|replicate", 3, CHANGE),
    refused("cluster|reset", -2, "admin noscript stale"),
    refused("cluster|saveconfig", 2, CHANGE),
    refused("cluster|set-config-epoch", 3, CHANGE),
    refused("cluster|setslot", -4, CHANGE),
    refused_since("7.0.0", "cluster|shards", 2, QUERY).tips(VARIES),
    refused("cluster|slaves", 3, ADMIN_QUERY).tips(VARIES),
    refused_since("8.2.0", "cluster|slot-stats", -4, QUERY)
        .tips(&["nondeterministic_output", "request_policy:all_shards"]),
    refused("cluster|slots", 2, QUERY).tips(VARIES),
    refused_since("8.4.0", "cluster|syncslots", -3, CHANGE).tips(VARIES),
];

const fn refused(name: &'static str, arity: i32, flags: &str) -> Spec {
    refused_since("3.0.0", name, arity, flags)
}

const fn refused_since(since: &'static str, name: &'static str, arity: i32, flags: &str) -> Spec {
    let refuse = |_: &mut Call| Err(Error::fixed("ERR This instance has cluster support disabled"));
    Spec::new(name, arity, flags, refuse).docs(since, any_arguments(arity), NO_CLUSTER)
}

/// The syntax of a subcommand that reads none of its arguments.
const fn any_arguments(arity: i32) -> &'static str {
    match arity {
        -2 => "[arg ...]",
        -3 => "arg [arg ...]",
        -4 => "arg arg [arg ...]",
        3 => "arg",
        4 => "arg arg",
        _ => "",
    }
}

pub static MODULES: Family = Family::new(
    "server",
    "",
    &[Spec::container(
        "module",
        &[
            help("module|help", "5.0.0"),
            Spec::new("module|list", 2, "admin noscript", list_modules)
                .tips(&["nondeterministic_output_order"])
                .docs("4.0.0", "", "Lists the modules, of which there are none."),
            module_change("module|load", -3, "4.0.0"),
            module_change("module|loadex", -3, "7.0.0"),
            module_change("module|unload", 3, "4.0.0"),
        ],
    )
    .docs("4.0.0", "", "Tells that no module is loaded.")],
);

const fn module_change(name: &'static str, arity: i32, since: &'static str) -> Spec {
    let refuse =
        |_: &mut Call| Err(Error::fixed("ERR MODULE command not allowed. Skerry has no modules."));
    Spec::new(name, arity, "admin noscript no_async_loading", refuse).docs(
        since,
        any_arguments(arity),
        "Is refused.",
    )
}

fn list_modules(call: &mut Call) -> Outcome {
    call.reply.array(0);
    Ok(())
}

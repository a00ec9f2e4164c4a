//! Commands between primaries and replicas. The `Host` handles them.

use super::{Family, ServerCommand, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicationCommand {
    Failover,
    PSync,
    ReplConf,
    ReplicaOf,
    Role,
    Sync,
    Wait,
}

use ReplicationCommand::*;

const SYNC: &str = "admin noscript no_async_loading no_multi";

const fn spec(name: &'static str, arity: i32, flags: &str, command: ReplicationCommand) -> Spec {
    Spec::server(name, arity, flags, ServerCommand::Replication(command))
}

const fn replica_of(name: &'static str, since: &'static str, summary: &'static str) -> Spec {
    let spec = spec(name, 3, "admin noscript stale no_async_loading", ReplicaOf).all_shards();
    spec.docs(since, "<host port | NO ONE>", summary)
}

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[
        replica_of("replicaof", "5.0.0", "Makes the server a replica of another, or a primary."),
        replica_of("slaveof", "1.0.0", "The old name of REPLICAOF."),
        spec("role", 1, "noscript loading stale fast", Role)
            .all_shards()
            .categories("admin dangerous")
            .docs("2.8.12", "", "Says whether the server is a primary or a replica, and of whom."),
        spec("failover", -1, "admin noscript stale", Failover).all_shards().docs(
            "6.2.0",
            "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
            "Changes places with a replica, once it has every write.",
        ),
        spec("psync", -3, SYNC, PSync).all_shards().docs(
            "2.8.0",
            "replicationid offset",
            "Asks for the replication stream from an offset, or else for a snapshot first.",
        ),
        spec("sync", 1, SYNC, Sync).all_shards().docs(
            "1.0.0",
            "",
            "Asks for a snapshot, and the replication stream after it.",
        ),
        spec("replconf", -1, "admin noscript loading stale allow_busy", ReplConf).pipelined().docs(
            "3.0.0",
            "",
            "Carries a replica's options and acknowledgements.",
        ),
    ],
);

pub const WAIT: Spec = spec("wait", 3, "blocking", Wait)
    .all_shards()
    .tips(&["request_policy:all_shards", "response_policy:agg_min"])
    .docs("3.0.0", "numreplicas timeout", "Waits until replicas have the client's writes.");

//! Commands that save the data. The `Host` handles them.

use super::{Family, ServerCommand, Spec};

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[
        Spec::server("save", 1, "admin noscript no_async_loading no_multi", ServerCommand::Save)
            .all_shards()
            .holding()
            .docs("1.0.0", "", "Saves a snapshot, and replies when it is on disk."),
        Spec::server("bgsave", -1, "admin noscript no_async_loading", ServerCommand::BgSave)
            .all_shards()
            .holding()
            .docs("1.0.0", "[SCHEDULE]", "Starts saving a snapshot."),
        Spec::server(
            "bgrewriteaof",
            1,
            "admin noscript no_async_loading",
            ServerCommand::BgRewriteAof,
        )
        .docs(
            "1.0.0",
            "",
            "Starts replacing the AOF with a snapshot and the changes after it.",
        ),
        Spec::server("lastsave", 1, "loading stale fast", ServerCommand::LastSave)
            .all_shards()
            .categories("admin dangerous")
            .tips(&["nondeterministic_output"])
            .docs("1.0.0", "", "Gives the Unix time of the last save that worked."),
    ],
);

pub static WAITING: Family = Family::new(
    "generic",
    "connection",
    &[
        super::replication::WAIT,
        Spec::server("waitaof", 4, "blocking", ServerCommand::WaitAof)
            .all_shards()
            .tips(&["request_policy:all_shards", "response_policy:agg_min"])
            .docs(
                "7.2.0",
                "numlocal numreplicas timeout",
                "Waits until the client's writes are synced to the AOF.",
            ),
    ],
);

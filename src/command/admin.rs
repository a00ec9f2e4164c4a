//! Commands that act on the server. They are described here and handled by the `Host`.

use crate::command::{Family, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerCommand {
    Shutdown,
}

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[Spec::server(
        "shutdown",
        -1,
        "admin noscript loading stale no_multi allow_busy",
        ServerCommand::Shutdown,
    )
    .all_shards()
    .docs("1.0.0", "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server.")],
);

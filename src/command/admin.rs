//! Commands that act on the server. They are described here and handled by the `Host`.

use std::time::SystemTime;

use super::connection::ON_EVERY_NODE;
use super::introspect::help;
use crate::command::{Call, Family, Outcome, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerCommand {
    Acl(super::acl::AclCommand),
    BgRewriteAof,
    BgSave,
    Client(super::client::ClientCommand),
    ConfigResetStat,
    ConfigRewrite,
    ConfigSet,
    Debug,
    Info,
    Script(super::ScriptCommand),
    LastSave,
    Memory(super::memory::MemoryCommand),
    Replication(super::replication::ReplicationCommand),
    Save,
    Shutdown,
    WaitAof,
}

pub(super) const ADMIN: &str = "admin noscript loading stale";

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[
        Spec::container("config", CONFIG).docs("2.0.0", "", "Reads and changes settings."),
        Spec::server("debug", -2, ADMIN, ServerCommand::Debug).all_shards().docs(
            "1.0.0",
            "subcommand [arg ...]",
            "Offers aids for testing, which DEBUG HELP lists.",
        ),
        Spec::server("info", -1, "loading stale", ServerCommand::Info)
            .all_shards()
            .categories("dangerous")
            .tips(&[
                "nondeterministic_output",
                "request_policy:all_shards",
                "response_policy:special",
            ])
            .docs("1.0.0", "[section ...]", "Reports the server's state and statistics."),
        Spec::server(
            "shutdown",
            -1,
            "admin noscript loading stale no_multi allow_busy",
            ServerCommand::Shutdown,
        )
        .all_shards()
        .holding()
        .docs("1.0.0", "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
        Spec::new("lolwut", -1, "readonly fast", lolwut).docs(
            "5.0.0",
            "[VERSION version]",
            "Draws a skerry, and gives the version.",
        ),
        Spec::new("time", 1, "loading stale fast", time).tips(&["nondeterministic_output"]).docs(
            "2.6.0",
            "",
            "Gives the Unix time, as seconds and microseconds.",
        ),
    ],
);

const CONFIG: &[Spec] = &[
    Spec::new("config|get", -3, ADMIN, config_get).docs(
        "2.0.0",
        "parameter [parameter ...]",
        "Reads the settings that match any of the patterns.",
    ),
    Spec::server("config|set", -4, ADMIN, ServerCommand::ConfigSet)
        .all_shards()
        .tips(ON_EVERY_NODE)
        .docs(
            "2.0.0",
            "parameter value [parameter value ...]",
            "Changes all of the settings, or none.",
        ),
    Spec::server("config|resetstat", 2, ADMIN, ServerCommand::ConfigResetStat)
        .all_shards()
        .tips(ON_EVERY_NODE)
        .docs("2.0.0", "", "Sets INFO's counters back to zero."),
    Spec::server("config|rewrite", 2, ADMIN, ServerCommand::ConfigRewrite)
        .all_shards()
        .tips(ON_EVERY_NODE)
        .docs("2.8.0", "", "Writes the present settings into the config file."),
    help("config|help", "5.0.0"),
];

fn time(call: &mut Call) -> Outcome {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    call.reply.array(2);
    call.reply.bulk_int(now.as_secs());
    call.reply.bulk_int(now.subsec_micros());
    Ok(())
}

fn lolwut(call: &mut Call) -> Outcome {
    if call.args.is(1, "VERSION") && call.args.len() > 2 {
        call.int(2)?;
    }
    let (ours, theirs) = (env!("CARGO_PKG_VERSION"), crate::REDIS_VERSION);
    call.reply.verbatim(format!("~~~/\\^\\~~/\\~~~\nSkerry {ours}. Redis ver. {theirs}\n"));
    Ok(())
}

fn config_get(call: &mut Call) -> Outcome {
    let settings = call.config.get(call.args.from(2).iter());
    call.reply.map(settings.len());
    for (name, value) in settings {
        call.reply.bulk(name);
        call.reply.bulk(value);
    }
    Ok(())
}

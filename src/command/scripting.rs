//! The commands for Lua scripts and functions. They are described here and handled by the `Host`.

use ScriptCommand::*;

use super::connection::ON_EVERY_NODE;
use super::introspect::help;
use crate::command::{self, Family, KeySpec, Outcome, ServerCommand, Spec};
use crate::resp::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScriptCommand {
    Eval { read_only: bool },
    EvalSha { read_only: bool },
    Call { read_only: bool },
    ScriptExists,
    ScriptFlush,
    ScriptKill,
    ScriptLoad,
    FunctionDelete,
    FunctionDump,
    FunctionFlush,
    FunctionKill,
    FunctionList,
    FunctionLoad,
    FunctionRestore,
    FunctionStats,
}

const ON_EVERY_SHARD: &[&str] = &["request_policy:all_shards", "response_policy:all_succeeded"];
const ON_ANY_SHARD: &[&str] = &["request_policy:all_shards", "response_policy:one_succeeded"];
const ANY_USE: &[KeySpec] = &[KeySpec::counted(2, 1, "RW access update")];
const READING: &[KeySpec] = &[KeySpec::counted(2, 1, "RO access")];

const BY_SOURCE: &str = "script numkeys [key ...] [arg ...]";
const BY_DIGEST: &str = "sha1 numkeys [key ...] [arg ...]";
const BY_NAME: &str = "function numkeys [key ...] [arg ...]";

pub static FAMILY: Family = Family::new(
    "scripting",
    "scripting",
    &[
        runner("eval", Eval { read_only: false }).docs("2.6.0", BY_SOURCE, "Runs a Lua script."),
        runner("eval_ro", Eval { read_only: true }).docs(
            "7.0.0",
            BY_SOURCE,
            "Runs a Lua script that may not write.",
        ),
        runner("evalsha", EvalSha { read_only: false }).docs(
            "2.6.0",
            BY_DIGEST,
            "Runs a cached script.",
        ),
        runner("evalsha_ro", EvalSha { read_only: true }).docs(
            "7.0.0",
            BY_DIGEST,
            "Runs a cached script that may not write.",
        ),
        runner("fcall", Call { read_only: false }).docs("7.0.0", BY_NAME, "Runs a function."),
        runner("fcall_ro", Call { read_only: true }).docs(
            "7.0.0",
            BY_NAME,
            "Runs a function that is flagged no-writes.",
        ),
        Spec::container("script", SCRIPT).docs("2.6.0", "", "Manages the cache of scripts."),
        Spec::container("function", FUNCTION).docs("7.0.0", "", "Manages libraries of functions."),
    ],
);

const SCRIPT: &[Spec] = &[
    Spec::new("script|debug", 3, "noscript", debug).docs(
        "3.2.0",
        "<YES | SYNC | NO>",
        "Accepts only NO, since there is no Lua debugger.",
    ),
    ordered("script|exists", -3, "noscript", ScriptExists)
        .tips(&["request_policy:all_shards", "response_policy:agg_logical_and"])
        .docs("2.6.0", "sha1 [sha1 ...]", "Says which of the scripts are cached."),
    ordered("script|flush", -2, "noscript", ScriptFlush).tips(ON_EVERY_NODE).docs(
        "2.6.0",
        "[ASYNC | SYNC]",
        "Forgets every cached script.",
    ),
    interrupting("script|kill", ScriptKill).tips(ON_ANY_SHARD).docs(
        "2.6.0",
        "",
        "Stops a busy script that has not written.",
    ),
    ordered("script|load", 3, "noscript stale", ScriptLoad).tips(ON_EVERY_NODE).pipelined().docs(
        "2.6.0",
        "script",
        "Caches a script until the next flush, and gives its SHA-1.",
    ),
    help("script|help", "5.0.0"),
];

const FUNCTION: &[Spec] = &[
    ordered("function|delete", 3, "write noscript", FunctionDelete).tips(ON_EVERY_SHARD).docs(
        "7.0.0",
        "library-name",
        "Removes a library.",
    ),
    ordered("function|dump", 2, "noscript", FunctionDump).docs(
        "7.0.0",
        "",
        "Serialises every library, for FUNCTION RESTORE.",
    ),
    ordered("function|flush", -2, "write noscript", FunctionFlush).tips(ON_EVERY_SHARD).docs(
        "7.0.0",
        "[ASYNC | SYNC]",
        "Removes every library.",
    ),
    interrupting("function|kill", FunctionKill).tips(ON_ANY_SHARD).docs(
        "7.0.0",
        "",
        "Stops a busy function that has not written.",
    ),
    ordered("function|list", -2, "noscript", FunctionList)
        .tips(&["nondeterministic_output_order"])
        .docs(
            "7.0.0",
            "[LIBRARYNAME library-name-pattern] [WITHCODE]",
            "Describes libraries and their functions.",
        ),
    ordered("function|load", -3, "write denyoom noscript", FunctionLoad).tips(ON_EVERY_SHARD).docs(
        "7.0.0",
        "[REPLACE] function-code",
        "Adds a library.",
    ),
    ordered("function|restore", -3, "write denyoom noscript", FunctionRestore)
        .tips(ON_EVERY_SHARD)
        .docs(
            "7.0.0",
            "serialized-value [FLUSH | APPEND | REPLACE]",
            "Adds the libraries that FUNCTION DUMP gave.",
        ),
    interrupting("function|stats", FunctionStats)
        .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
        .docs("7.0.0", "", "Describes the busy function, if any, and counts the others."),
    help("function|help", "7.0.0"),
];

/// Scripts use keys that they do not declare, so they take every shard.
const fn ordered(name: &'static str, arity: i32, flags: &str, command: ScriptCommand) -> Spec {
    Spec::server(name, arity, flags, ServerCommand::Script(command)).all_shards()
}

/// Waits for a script like any command, but runs with no shard once that is busy.
const fn interrupting(name: &'static str, command: ScriptCommand) -> Spec {
    ordered(name, 2, "noscript allow_busy", command)
}

const fn runner(name: &'static str, command: ScriptCommand) -> Spec {
    let (flags, keys) = match command {
        Eval { read_only: true } | EvalSha { read_only: true } | Call { read_only: true } => {
            ("readonly noscript stale skip_monitor no_mandatory_keys", READING)
        }
        _ => ("noscript stale skip_monitor no_mandatory_keys", ANY_USE),
    };
    ordered(name, -3, flags, command).keys(keys).pipelined()
}

fn debug(call: &mut command::Call) -> Outcome {
    if call.args.is(2, "YES") || call.args.is(2, "SYNC") {
        return Err(Error::fixed("ERR Skerry does not support the Lua debugger"));
    }
    if !call.args.is(2, "NO") {
        return Err(Error::fixed("ERR Use SCRIPT DEBUG YES/SYNC/NO"));
    }
    call.reply.ok();
    Ok(())
}

//! Stream commands.

mod add;
mod claim;
mod deliver;
mod group;
mod idempotence;
mod info;
mod open;
mod parse;
mod range;
mod read;
mod remove;
mod reply;

use crate::command::introspect::help;
use crate::command::{Family, KeySpec, Spec};
use crate::config::Config;
use crate::value::stream::Retention;

const UPDATED: &[KeySpec] = &[KeySpec::at(1, "RW update")];
const THINNED: &[KeySpec] = &[KeySpec::at(1, "RW delete")];
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];
const GROUP_ADDED: &[KeySpec] = &[KeySpec::at(2, "RW insert")];
const GROUP_REMOVED: &[KeySpec] = &[KeySpec::at(2, "RW delete")];
const DESCRIBED: &[KeySpec] = &[KeySpec::at(2, "RO access")];

const VARYING: &[&str] = &["nondeterministic_output"];

pub static FAMILY: Family = Family::new(
    "stream",
    "stream",
    &[
        Spec::new("xadd", -5, "write denyoom fast", add::xadd).keys(UPDATED).tips(VARYING).docs(
            "5.0.0",
            "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP pid iid] \
                 [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> \
                 field value [field value ...]",
            "Appends an entry to a stream, creating it if need be.",
        ),
        Spec::new("xtrim", -4, "write", add::xtrim).keys(THINNED).tips(VARYING).docs(
            "5.0.0",
            "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
            "Removes a stream's oldest entries.",
        ),
        Spec::new("xsetid", -3, "write denyoom fast", add::xsetid).keys(UPDATED).docs(
            "5.0.0",
            "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
            "Sets a stream's last ID and counters.",
        ),
        Spec::new("xcfgset", -2, "write fast", idempotence::xcfgset).keys(UPDATED).docs(
            "8.6.0",
            "key [IDMP-DURATION idmp-duration] [IDMP-MAXSIZE idmp-maxsize]",
            "Sets how much a stream remembers of idempotent producers.",
        ),
        Spec::new("xidmprecord", 5, "write denyoom fast", idempotence::xidmprecord)
            .keys(UPDATED)
            .docs(
                "8.6.2",
                "key pid iid stream-id",
                "Ties a producer's idempotent ID to an existing entry.",
            ),
        Spec::new("xlen", 2, "readonly fast", range::xlen).keys(&[KeySpec::at(1, "RO")]).docs(
            "5.0.0",
            "key",
            "Counts a stream's entries.",
        ),
        Spec::new("xrange", -4, "readonly", |call| range::xrange(call, false)).keys(READ).docs(
            "5.0.0",
            "key start end [COUNT count]",
            "Lists the entries between two IDs, oldest first.",
        ),
        Spec::new("xrevrange", -4, "readonly", |call| range::xrange(call, true)).keys(READ).docs(
            "5.0.0",
            "key end start [COUNT count]",
            "Lists the entries between two IDs, newest first.",
        ),
        Spec::new("xread", -4, "readonly blocking", read::xread)
            .blocks_only_with("BLOCK")
            .keys(&[KeySpec::first_half_after("STREAMS", 1, read::keys, "RO access")])
            .docs(
                "5.0.0",
                "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
                "Reads what follows an ID in each stream, and can wait for it.",
            ),
        Spec::new("xreadgroup", -7, "write blocking", read::xreadgroup)
            .blocks_only_with("BLOCK")
            .keys(&[KeySpec::first_half_after("STREAMS", 4, read::keys, "RO access")])
            .docs(
                "5.0.0",
                "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] \
                 [NOACK] STREAMS key [key ...] id [id ...]",
                "Hands a group's entries to one consumer, and can wait for them.",
            ),
        Spec::new("xack", -4, "write fast", remove::xack).keys(UPDATED).docs(
            "5.0.0",
            "key group id [id ...]",
            "Takes entries off a group's pending list.",
        ),
        Spec::new("xdel", -3, "write fast", remove::xdel).keys(THINNED).docs(
            "5.0.0",
            "key id [id ...]",
            "Deletes entries by ID.",
        ),
        Spec::new("xdelex", -5, "write fast", |call| remove::delete_with_options(call, None))
            .keys(THINNED)
            .docs(
                "8.2.0",
                "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
                "Deletes entries, with a choice about those that groups still need.",
            ),
        Spec::new("xackdel", -6, "write fast", |call| remove::delete_with_options(call, Some(2)))
            .keys(&[KeySpec::at(1, "RW update delete")])
            .docs(
                "8.2.0",
                "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
                "Acknowledges entries for a group and deletes them.",
            ),
        Spec::new("xclaim", -6, "write fast", claim::xclaim).keys(UPDATED).tips(VARYING).docs(
            "5.0.0",
            "key group consumer min-idle-time id [id ...] [IDLE ms] \
                 [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] \
                 [LASTID lastid]",
            "Gives the named pending entries to a consumer.",
        ),
        Spec::new("xautoclaim", -6, "write fast", claim::xautoclaim)
            .keys(THINNED)
            .tips(VARYING)
            .docs(
                "6.2.0",
                "key group consumer min-idle-time start [COUNT count] [JUSTID]",
                "Finds idle pending entries and gives them to a consumer.",
            ),
        Spec::new("xnack", -7, "write fast", claim::xnack).keys(UPDATED).docs(
            "8.8.0",
            "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] \
                 [FORCE]",
            "Releases pending entries for any consumer to claim.",
        ),
        Spec::new("xpending", -3, "readonly", info::xpending).keys(READ).tips(VARYING).docs(
            "5.0.0",
            "key group [[IDLE min-idle-time] start end count [consumer]]",
            "Summarises or lists a group's pending entries.",
        ),
        Spec::container("xgroup", XGROUP).docs("5.0.0", "", "Manages a stream's groups."),
        Spec::container("xinfo", XINFO).docs("5.0.0", "", "Describes a stream and its groups."),
    ],
);

const XGROUP: &[Spec] = &[
    Spec::new("xgroup|create", -5, "write denyoom", group::create).keys(GROUP_ADDED).docs(
        "5.0.0",
        "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]",
        "Starts a group that reads on from an ID.",
    ),
    Spec::new("xgroup|createconsumer", 5, "write denyoom", group::createconsumer)
        .keys(GROUP_ADDED)
        .docs("6.2.0", "key group consumer", "Adds a consumer to a group."),
    Spec::new("xgroup|delconsumer", 5, "write", group::delconsumer).keys(GROUP_REMOVED).docs(
        "5.0.0",
        "key group consumer",
        "Forgets a consumer and its pending entries.",
    ),
    Spec::new("xgroup|destroy", 4, "write", group::destroy).keys(GROUP_REMOVED).docs(
        "5.0.0",
        "key group",
        "Forgets a group.",
    ),
    help("xgroup|help", "5.0.0"),
    Spec::new("xgroup|setid", -5, "write", group::setid).keys(&[KeySpec::at(2, "RW update")]).docs(
        "5.0.0",
        "key group <id | $> [ENTRIESREAD entries-read]",
        "Moves the point that a group reads on from.",
    ),
];

const XINFO: &[Spec] = &[
    Spec::new("xinfo|consumers", 4, "readonly", info::consumers)
        .keys(DESCRIBED)
        .tips(VARYING)
        .docs("5.0.0", "key group", "Describes a group's consumers."),
    Spec::new("xinfo|groups", 3, "readonly", info::groups).keys(DESCRIBED).docs(
        "5.0.0",
        "key",
        "Describes a stream's groups.",
    ),
    help("xinfo|help", "5.0.0"),
    Spec::new("xinfo|stream", -3, "readonly", info::stream).keys(DESCRIBED).docs(
        "5.0.0",
        "key [FULL [COUNT count]]",
        "Describes a stream.",
    ),
];

/// What a new stream remembers of idempotent producers.
pub(super) fn retention(config: &Config) -> Retention {
    Retention { seconds: config.stream_idmp_duration, tokens: config.stream_idmp_maxsize }
}

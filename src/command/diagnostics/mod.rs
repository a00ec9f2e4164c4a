//! Commands that tell what the server has been doing: MONITOR, SLOWLOG and LATENCY.

mod latency;

use std::sync::Arc;

use super::admin::ADMIN;
use super::connection::ON_EVERY_NODE;
use super::introspect::help;
use super::{Call, Family, Outcome, Spec};
use crate::resp::Error;
use crate::session::SessionFlags;

const SLOWLOG_FLAGS: &str = "admin loading stale";

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[
        Spec::new("monitor", 1, ADMIN, monitor).all_shards().holding().docs(
            "1.0.0",
            "",
            "Has this connection sent every command that runs.",
        ),
        Spec::container("slowlog", SLOWLOG).docs("2.2.12", "", "Tells which commands took long."),
        Spec::container("latency", latency::SUBCOMMANDS).docs(
            "2.8.13",
            "",
            "Tells how long commands and other events have taken.",
        ),
    ],
);

// Each holds every shard so as to see all earlier commands, and its connection so as to see no
// later one.
const SLOWLOG: &[Spec] = &[
    Spec::new("slowlog|get", -2, SLOWLOG_FLAGS, get)
        .all_shards()
        .holding()
        .tips(&["request_policy:all_nodes", "nondeterministic_output"])
        .docs(
            "2.2.12",
            "[count]",
            "Gives the latest entries: ten, or as many as asked, or all for -1.",
        ),
    Spec::new("slowlog|len", 2, SLOWLOG_FLAGS, len)
        .all_shards()
        .holding()
        .tips(&["request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"])
        .docs("2.2.12", "", "Counts the entries."),
    Spec::new("slowlog|reset", 2, SLOWLOG_FLAGS, reset)
        .all_shards()
        .holding()
        .tips(ON_EVERY_NODE)
        .docs("2.2.12", "", "Drops every entry."),
    help("slowlog|help", "6.2.0"),
];

fn monitor(call: &mut Call) -> Outcome {
    if !call.blocking.is_possible() {
        return Err(Error::fixed("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    if !call.session.flags().intersects(SessionFlags::MONITOR | SessionFlags::REPLICA) {
        call.keys.edit_hub(|hub| hub.monitors.push(Arc::clone(call.session)));
        call.session.set_flags(SessionFlags::MONITOR, true);
        call.reply.ok();
    }
    Ok(())
}

fn get(call: &mut Call) -> Outcome {
    let count = match call.args.len() {
        2 => 10,
        3 => (call.int(2).ok().filter(|&count| count >= -1))
            .ok_or(Error::fixed("ERR count should be greater than or equal to -1"))?,
        _ => return Err(call.unknown_form()),
    };
    let (slowlog, reply) = (call.keys.meter.all.slowlog(), &mut *call.reply);
    let entries = slowlog.entries.iter().take(usize::try_from(count).unwrap_or(usize::MAX));
    reply.array(entries.len());
    for entry in entries {
        reply.array(6);
        for number in [entry.id, entry.unix_seconds, entry.took.as_micros() as u64] {
            reply.int(number as i64);
        }
        reply.bulks(&entry.args);
        reply.bulk(&entry.peer);
        reply.bulk(&entry.client_name);
    }
    Ok(())
}

fn len(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.meter.all.slowlog().entries.len());
    Ok(())
}

fn reset(call: &mut Call) -> Outcome {
    call.keys.meter.all.slowlog().entries.clear();
    call.reply.ok();
    Ok(())
}

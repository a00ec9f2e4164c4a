//! The commands around a transaction. The engine keeps the queue and runs it.

use crate::command::{Call, Control, Family, Gather, KeySpec, Outcome, Spec};
use crate::resp::Error;
use crate::session::SessionFlags;

const ANY_TIME: &str = "noscript loading stale fast allow_busy";

pub static FAMILY: Family = Family::new(
    "transactions",
    "transaction",
    &[
        Spec::new("multi", 1, ANY_TIME, multi).control(Control::Multi).docs(
            "1.2.0",
            "",
            "Starts queueing commands for EXEC.",
        ),
        Spec::new("exec", 1, "noscript loading stale skip_slowlog", exec)
            .control(Control::Exec)
            .docs("1.2.0", "", "Runs the queued commands as one, unless a watched key changed."),
        Spec::new("discard", 1, ANY_TIME, discard).control(Control::Discard).docs(
            "2.0.0",
            "",
            "Drops the queued commands and every watch.",
        ),
        Spec::per_key("watch", -2, ANY_TIME, watch, Gather::Ok)
            .keys(&[KeySpec::range(1, -1, 1, "RO")])
            .control(Control::Watch)
            .docs("2.2.0", "key [key ...]", "Makes the next EXEC fail if a key changes first."),
        Spec::new("unwatch", 1, ANY_TIME, unwatch).control(Control::Unwatch).docs(
            "2.2.0",
            "",
            "Drops every watch.",
        ),
    ],
);

fn is_open(call: &Call) -> bool {
    call.session.flags().contains(SessionFlags::MULTI)
}

fn multi(call: &mut Call) -> Outcome {
    if is_open(call) {
        return Err(Error::fixed("ERR MULTI calls can not be nested"));
    }
    call.session.set_flags(SessionFlags::MULTI, true);
    call.reply.ok();
    Ok(())
}

/// The engine takes every EXEC that has a transaction to run.
fn exec(_: &mut Call) -> Outcome {
    Err(Error::fixed("ERR EXEC without MULTI"))
}

fn discard(call: &mut Call) -> Outcome {
    if !is_open(call) {
        return Err(Error::fixed("ERR DISCARD without MULTI"));
    }
    call.session.set_flags(SessionFlags::MULTI, false);
    call.reply.ok();
    Ok(())
}

fn watch(call: &mut Call, at: usize) -> bool {
    call.keys.watch(call.session.id, call.key(at));
    true
}

/// The engine has the watches dropped, since it knows which shards they are on.
fn unwatch(call: &mut Call) -> Outcome {
    call.reply.ok();
    Ok(())
}

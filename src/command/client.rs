//! CLIENT.

use super::admin::ADMIN;
use super::connection::ON_EVERY_NODE;
use super::introspect::help;
use super::tracking;
use crate::command::{Blocking, Call, Family, Outcome, ServerCommand, Spec};
use crate::resp::Error;
use crate::session::SessionFlags;
use crate::text::words::choose;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCommand {
    Info,
    Kill,
    List,
    Pause,
    Unblock,
    Unpause,
}

const OWN_CLIENT: &str = "noscript loading stale";

pub static FAMILY: Family = Family::new(
    "connection",
    "connection",
    &[Spec::container("client", CLIENT).docs("2.4.0", "", "Inspects and manages connections.")],
);

const CLIENT: &[Spec] = &[
    Spec::new("client|id", 2, OWN_CLIENT, id).docs("5.0.0", "", "Gives this connection's number."),
    Spec::new("client|getname", 2, OWN_CLIENT, get_name).docs(
        "2.6.9",
        "",
        "Gives this connection's name.",
    ),
    Spec::new("client|setname", 3, OWN_CLIENT, set_name).tips(ON_EVERY_NODE).docs(
        "2.6.9",
        "connection-name",
        "Names this connection.",
    ),
    Spec::new("client|setinfo", 4, OWN_CLIENT, set_info).tips(ON_EVERY_NODE).docs(
        "7.2.0",
        "<LIB-NAME libname | LIB-VER libver>",
        "Records which library this connection uses.",
    ),
    Spec::new("client|no-evict", 3, ADMIN, |call| switch(call, SessionFlags::NO_EVICT)).docs(
        "7.0.0",
        "<ON | OFF>",
        "Spares this connection from `maxmemory-clients`.",
    ),
    Spec::new("client|no-touch", 3, OWN_CLIENT, |call| switch(call, SessionFlags::NO_TOUCH))
        // Earlier commands read the flag as they run.
        .all_shards()
        .holding()
        .docs("7.2.0", "<ON | OFF>", "Stops this connection from resetting keys' idle times."),
    Spec::new("client|reply", 3, OWN_CLIENT, reply_mode).docs(
        "3.2.0",
        "<ON | OFF | SKIP>",
        "Turns this connection's replies on or off, or drops the next one.",
    ),
    Spec::new("client|tracking", -3, OWN_CLIENT, tracking::tracking).all_shards().holding().docs(
        "6.0.0",
        "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] \
         [OPTOUT] [NOLOOP]",
        "Has this connection told when keys that it may have cached change.",
    ),
    Spec::new("client|caching", 3, OWN_CLIENT, tracking::caching).docs(
        "6.0.0",
        "<YES | NO>",
        "Says whether to track the keys that the next command reads.",
    ),
    Spec::new("client|getredir", 2, OWN_CLIENT, tracking::get_redirect).docs(
        "6.0.0",
        "",
        "Gives the connection that this one's invalidations go to.",
    ),
    Spec::new("client|trackinginfo", 2, OWN_CLIENT, tracking::info).docs(
        "6.2.0",
        "",
        "Describes this connection's tracking.",
    ),
    Spec::server("client|info", 2, OWN_CLIENT, ServerCommand::Client(ClientCommand::Info))
        .all_shards()
        .tips(&["nondeterministic_output"])
        .docs("6.2.0", "", "Describes this connection."),
    Spec::server("client|list", -2, ADMIN, ServerCommand::Client(ClientCommand::List))
        .all_shards()
        .tips(&["nondeterministic_output"])
        .docs(
            "2.4.0",
            "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID client-id [client-id ...]]",
            "Describes connections, one on each line.",
        ),
    Spec::server("client|kill", -3, ADMIN, ServerCommand::Client(ClientCommand::Kill))
        .all_shards()
        .docs(
            "2.4.0",
            "<ip:port | <ID client-id | TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | USER username \
         | ADDR ip:port | LADDR ip:port | SKIPME <YES | NO> | MAXAGE seconds ...>>",
            "Closes the connections that pass every filter.",
        ),
    Spec::server("client|pause", -3, ADMIN, ServerCommand::Client(ClientCommand::Pause))
        .all_shards()
        .holding()
        .docs("3.0.0", "timeout [WRITE | ALL]", "Makes clients' commands wait for a time."),
    Spec::server("client|unpause", 2, ADMIN, ServerCommand::Client(ClientCommand::Unpause))
        .all_shards()
        .holding()
        .docs("6.2.0", "", "Ends a pause early."),
    Spec::server("client|unblock", -3, ADMIN, ServerCommand::Client(ClientCommand::Unblock))
        .all_shards()
        .docs(
            "5.0.0",
            "client-id [TIMEOUT | ERROR]",
            "Ends another connection's blocking command.",
        ),
    help("client|help", "5.0.0"),
];

fn id(call: &mut Call) -> Outcome {
    call.reply.int(call.session.id as i64);
    Ok(())
}

fn get_name(call: &mut Call) -> Outcome {
    let identity = call.session.identity();
    call.reply.bulk_or_null(Some(&identity.name).filter(|name| !name.is_empty()));
    Ok(())
}

fn set_name(call: &mut Call) -> Outcome {
    call.session.identity().name = label(call.args.at(2), b"Client names")?;
    call.reply.ok();
    Ok(())
}

fn set_info(call: &mut Call) -> Outcome {
    let (attribute, mut identity) = (call.args.at(2), call.session.identity());
    let field = if call.args.is(2, "LIB-NAME") {
        &mut identity.lib_name
    } else if call.args.is(2, "LIB-VER") {
        &mut identity.lib_version
    } else {
        return Err(Error::quoting("ERR Unrecognized option '", attribute, "'"));
    };
    *field = label(call.args.at(3), attribute)?;
    call.reply.ok();
    Ok(())
}

/// Text that can stand as one field of CLIENT LIST.
pub(super) fn label(text: &[u8], what: &[u8]) -> Result<Vec<u8>, Error> {
    if !text.iter().all(u8::is_ascii_graphic) {
        let rule = " cannot contain spaces, newlines or special characters.";
        return Err(Error::quoting("ERR ", what, rule));
    }
    Ok(text.to_vec())
}

fn reply_mode(call: &mut Call) -> Outcome {
    let (off, skip) = (SessionFlags::REPLIES_OFF, SessionFlags::SKIP_NEXT_REPLY);
    let modes = [("ON", SessionFlags::empty()), ("OFF", off), ("SKIP", skip)];
    let mode = choose(call.args.at(2), &modes).ok_or(Error::SYNTAX)?;
    if mode.is_empty() {
        call.session.set_flags(off | SessionFlags::SKIP_REPLY, false);
    } else if !call.session.flags().contains(off) {
        call.session.set_flags(mode, true);
    }
    // EXEC has promised a reply for each command.
    if mode.is_empty() || matches!(call.blocking, Blocking::InTransaction) {
        call.reply.ok();
    }
    Ok(())
}

fn switch(call: &mut Call, flag: SessionFlags) -> Outcome {
    let on = call.args.is(2, "ON");
    if !on && !call.args.is(2, "OFF") {
        return Err(Error::SYNTAX);
    }
    call.session.set_flags(flag, on);
    call.reply.ok();
    Ok(())
}

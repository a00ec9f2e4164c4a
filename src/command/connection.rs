//! Commands about the connection itself.

use super::client::label;
use crate::REDIS_VERSION;
use crate::command::{Call, Control, Family, Outcome, Spec};
use crate::resp::{Error, Protocol};
use crate::session::SessionFlags;

const HANDSHAKE: &str = "noscript loading stale fast no_auth allow_busy";
pub(super) const ON_EVERY_NODE: &[&str] =
    &["request_policy:all_nodes", "response_policy:all_succeeded"];

pub static FAMILY: Family = Family::new(
    "connection",
    "connection",
    &[
        Spec::new("ping", -1, "fast", ping)
            .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
            .docs("1.0.0", "[message]", "Checks that the server answers."),
        Spec::new("echo", 2, "loading stale fast", echo).docs(
            "1.0.0",
            "message",
            "Sends the message back.",
        ),
        Spec::new("select", 2, "loading stale fast", select).docs(
            "1.0.0",
            "index",
            "Switches this connection to another database.",
        ),
        Spec::new("hello", -1, HANDSHAKE, hello).docs(
            "6.0.0",
            "[protover [AUTH username password] [SETNAME clientname]]",
            "Chooses RESP2 or RESP3, and describes the server.",
        ),
        Spec::new("auth", -2, HANDSHAKE, auth).docs(
            "1.0.0",
            "[username] password",
            "Logs this connection in.",
        ),
        Spec::new("quit", -1, HANDSHAKE, quit).control(Control::Quit).docs(
            "1.0.0",
            "",
            "Hangs up once the replies so far are sent.",
        ),
        Spec::new("reset", 1, HANDSHAKE, reset).control(Control::Reset).docs(
            "6.2.0",
            "",
            "Makes this connection like a new one.",
        ),
    ],
);

fn ping(call: &mut Call) -> Outcome {
    let expects_messages =
        call.session.is_subscribed() && call.session.protocol() == Protocol::Resp2;
    match call.args.len() {
        1 | 2 if expects_messages => {
            call.reply.bulks([&b"pong"[..], call.args.get(1).unwrap_or_default()])
        }
        1 => call.reply.encoded(b"+PONG\r\n"),
        2 => return echo(call),
        _ => return Err(call.command.wrong_arity()),
    }
    Ok(())
}

fn echo(call: &mut Call) -> Outcome {
    match call.args.shared(1) {
        Some(message) => call.reply.bulk_shared(message),
        None => call.reply.bulk(call.args.at(1)),
    }
    Ok(())
}

fn select(call: &mut Call) -> Outcome {
    call.session.set_db(call.db_index(1)?);
    call.reply.ok();
    Ok(())
}

fn hello(call: &mut Call) -> Outcome {
    let args = call.args;
    let protocol = match args.get(1).map(|_| call.int(1)) {
        None => call.session.protocol(),
        Some(Ok(2)) => Protocol::Resp2,
        Some(Ok(3)) => Protocol::Resp3,
        Some(Ok(_)) => return Err(Error::fixed("NOPROTO unsupported protocol version")),
        Some(Err(_)) => {
            return Err(Error::fixed("ERR Protocol version is not an integer or out of range"));
        }
    };
    let (mut credentials, mut name, mut options) = (None, None, args.from(2));
    while let Some(option) = options.get(0) {
        if options.is(0, "AUTH") && options.len() > 2 {
            credentials = Some((options.at(1), options.at(2)));
            options = options.from(3);
        } else if options.is(0, "SETNAME") && options.len() > 1 {
            name = Some(label(options.at(1), b"Client names")?);
            options = options.from(2);
        } else {
            return Err(Error::quoting("ERR Syntax error in HELLO option '", option, "'"));
        }
    }
    if let Some((user, password)) = credentials {
        log_in(call, Some(user), password)?;
    }
    if !call.session.login.is_authenticated() {
        return Err(Error::fixed(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        call.session.identity().name = name;
    }
    set_protocol(call, protocol);
    describe_server(call);
    Ok(())
}

fn set_protocol(call: &mut Call, protocol: Protocol) {
    call.session.set_protocol(protocol);
    call.reply.protocol = protocol;
}

fn describe_server(Call { reply, session, host, .. }: &mut Call) {
    let version = if reply.is_resp3() { 3 } else { 2 };
    reply.map(7);
    for text in ["server", "redis", "version", REDIS_VERSION, "proto"] {
        reply.bulk(text);
    }
    reply.int(version);
    reply.bulk("id");
    reply.int(session.id as i64);
    let role = if host.is_replica() { "replica" } else { "master" };
    for text in ["mode", "standalone", "role", role, "modules"] {
        reply.bulk(text);
    }
    reply.array(0);
}

fn auth(call: &mut Call) -> Outcome {
    match call.args.len() {
        2 => log_in(call, None, call.args.at(1))?,
        3 => log_in(call, Some(call.args.at(1)), call.args.at(2))?,
        _ => return Err(Error::SYNTAX),
    }
    call.reply.ok();
    Ok(())
}

fn log_in(call: &Call, user: Option<&[u8]>, password: &[u8]) -> Outcome {
    call.host.warden().map_or(Ok(()), |warden| warden.log_in(call, user, password))
}

fn quit(call: &mut Call) -> Outcome {
    call.keys.forget_listener(call.session);
    call.session.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
    call.reply.ok();
    Ok(())
}

/// The library's name and version stay, since the library has not changed.
fn reset(call: &mut Call) -> Outcome {
    set_protocol(call, Protocol::Resp2);
    call.keys.forget_listener(call.session);
    call.session.set_flags(SessionFlags::REPLIES_OFF, false);
    call.session.set_db(0);
    call.session
        .set_flags(SessionFlags::NO_TOUCH | SessionFlags::NO_EVICT | SessionFlags::MULTI, false);
    call.session.identity().name = Vec::new();
    if let Some(warden) = call.host.warden() {
        warden.log_out(call.session);
    }
    call.reply.simple("RESET");
    Ok(())
}

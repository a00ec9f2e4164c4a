//! Commands about the connection itself.

use crate::command::{Call, Family, Outcome, Spec};

pub static FAMILY: Family = Family::new(
    "connection",
    "connection",
    &[Spec::new("ping", -1, "fast", ping)
        .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
        .docs("1.0.0", "[message]", "Checks that the server answers.")],
);

fn ping(call: &mut Call) -> Outcome {
    match call.args.len() {
        1 => call.reply.encoded(b"+PONG\r\n"),
        2 => call.reply.bulk(call.args.at(1)),
        _ => return Err(call.command.wrong_arity()),
    }
    Ok(())
}

//! String commands.

use crate::command::{Call, Family, Gather, KeySpec, Outcome, Spec};
use crate::keyspace::Event;

pub static FAMILY: Family = Family::new(
    "string",
    "string",
    &[
        Spec::new("get", 2, "readonly fast", get).keys(&[KeySpec::at(1, "RO access")]).docs(
            "1.0.0",
            "key",
            "Reads a string.",
        ),
        Spec::new("set", -3, "write denyoom", set)
            .keys(&[KeySpec::at(1, "RW access update variable_flags")])
            .docs("1.0.0", "key value", "Stores a string, whatever the key held."),
        Spec::per_key("mget", -2, "readonly fast", mget, Gather::Array)
            .keys(&[KeySpec::range(1, -1, 1, "RO access")])
            .tips(&["request_policy:multi_shard"])
            .docs("1.0.0", "key [key ...]", "Reads several strings at one instant."),
        Spec::per_key("mset", -3, "write denyoom", mset, Gather::Ok)
            .keys(&[KeySpec::range(1, -1, 2, "OW update")])
            .tips(&["request_policy:multi_shard", "response_policy:all_succeeded"])
            .docs("1.0.1", "key value [key value ...]", "Stores several strings at one instant."),
    ],
);

fn get(call: &mut Call) -> Outcome {
    call.reply.string(call.keys.read_string(call.key(1))?);
    Ok(())
}

fn set(call: &mut Call) -> Outcome {
    mset(call, 1);
    call.reply.ok();
    Ok(())
}

fn mget(call: &mut Call, at: usize) -> bool {
    call.reply.string(call.keys.read_string(call.key(at)).unwrap_or_default());
    true
}

fn mset(call: &mut Call, at: usize) -> bool {
    let value = call.value(at + 1);
    call.keys.write(call.key(at)).set(value, None, Event::String("set"));
    true
}

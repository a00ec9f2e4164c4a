//! Commands on keys of any type.

pub mod database;
pub mod inspect;
mod listing;
mod transfer;

use crate::command::{Call, Family, Gather, KeySpec, Outcome, Spec};
use crate::keyspace::Access;

const DELETED: &[KeySpec] = &[KeySpec::range(1, -1, 1, "RM delete")];
const LOOKED_AT: &[KeySpec] = &[KeySpec::range(1, -1, 1, "RO")];
const SUMMED: &[&str] = &["request_policy:multi_shard", "response_policy:agg_sum"];

pub static FAMILY: Family = Family::new(
    "generic",
    "keyspace",
    &[
        Spec::per_key("del", -2, "write", del, Gather::Count).keys(DELETED).tips(SUMMED).docs(
            "1.0.0",
            "key [key ...]",
            "Deletes keys.",
        ),
        Spec::per_key("unlink", -2, "write fast", del, Gather::Count)
            .keys(DELETED)
            .tips(SUMMED)
            .docs("4.0.0", "key [key ...]", "The same as DEL: both free large values in slices."),
        Spec::per_key("exists", -2, "readonly fast", exists, Gather::Count)
            .keys(LOOKED_AT)
            .tips(SUMMED)
            .docs("1.0.0", "key [key ...]", "Counts the given keys that exist."),
        Spec::per_key("touch", -2, "readonly fast", touch, Gather::Count)
            .keys(LOOKED_AT)
            .tips(SUMMED)
            .docs(
                "3.2.1",
                "key [key ...]",
                "Marks keys as just used, and counts those that exist.",
            ),
        Spec::new("type", 2, "readonly fast", type_of).keys(&[KeySpec::at(1, "RO")]).docs(
            "1.0.0",
            "key",
            "Tells what kind of value a key holds.",
        ),
        Spec::new("rename", 3, "write", transfer::rename)
            .keys(&[KeySpec::at(1, "RW access delete"), KeySpec::at(2, "OW update")])
            .docs("1.0.0", "key newkey", "Gives a key a new name, replacing any key of that name."),
        Spec::new("renamenx", 3, "write fast", transfer::renamenx)
            .keys(&[KeySpec::at(1, "RW access delete"), KeySpec::at(2, "OW insert")])
            .docs("1.0.0", "key newkey", "Gives a key a new name, unless that name is taken."),
        Spec::new("copy", -3, "write denyoom", transfer::copy)
            .keys(&[KeySpec::at(1, "RO access"), KeySpec::at(2, "OW update")])
            .docs(
                "6.2.0",
                "source destination [DB destination-db] [REPLACE]",
                "Copies a key's value and deadline to another key.",
            ),
        Spec::new("move", 3, "write fast", transfer::move_key)
            .keys(&[KeySpec::at(1, "RW access update")])
            .docs("1.0.0", "key db", "Moves a key to another database, unless it exists there."),
        Spec::new("keys", 2, "readonly", listing::keys)
            .all_shards()
            .categories("dangerous")
            .tips(&["request_policy:all_shards", "nondeterministic_output_order"])
            .docs("1.0.0", "pattern", "Lists every key that matches a pattern."),
        Spec::new("scan", -2, "readonly", listing::scan)
            .all_shards()
            .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
            .docs(
                "2.8.0",
                "cursor [MATCH pattern] [COUNT count] [TYPE type]",
                "Lists the keys a few at a time.",
            ),
        Spec::new("randomkey", 1, "readonly", listing::randomkey)
            .all_shards()
            .tips(&[
                "request_policy:all_shards",
                "response_policy:special",
                "nondeterministic_output",
            ])
            .docs("1.0.0", "", "Names a key picked at random."),
    ],
);

fn del(call: &mut Call, at: usize) -> bool {
    call.keys.open(call.key(at), Access::Quiet).delete()
}

fn exists(call: &mut Call, at: usize) -> bool {
    call.keys.open(call.key(at), Access::Inspect).exists()
}

fn touch(call: &mut Call, at: usize) -> bool {
    // Touched by hand, since TOUCH works even under CLIENT NO-TOUCH.
    let mut slot = call.keys.open(call.key(at), Access::Inspect);
    slot.touch();
    slot.exists()
}

fn type_of(call: &mut Call) -> Outcome {
    let entry = call.keys.open(call.key(1), Access::Inspect).into_entry();
    call.reply.simple(entry.map_or("none", |entry| entry.value_type().name()));
    Ok(())
}

//! Commands on keys of any type.

use crate::command::{Call, Family, Gather, KeySpec, Spec};

pub static FAMILY: Family = Family::new(
    "generic",
    "keyspace",
    &[Spec::per_key("del", -2, "write", del, Gather::Count)
        .keys(&[KeySpec::range(1, -1, 1, "RM delete")])
        .tips(&["request_policy:multi_shard", "response_policy:agg_sum"])
        .docs("1.0.0", "key [key ...]", "Deletes keys.")],
);

fn del(call: &mut Call, at: usize) -> bool {
    call.keys.write(call.key(at)).delete()
}

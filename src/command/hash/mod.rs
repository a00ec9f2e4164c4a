//! Hash commands.

mod expire;
mod options;
mod read;
mod write;

use expire::{expire, report};

use crate::command::deadline::TimeForm::{Ex, ExAt, Px, PxAt};
use crate::command::{Family, KeySpec, Spec};
use crate::config::Config;
use crate::value::hash::Limits;

const INSPECT: &[KeySpec] = &[KeySpec::at(1, "RO")];
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];
const UPDATE: &[KeySpec] = &[KeySpec::at(1, "RW update")];
const READ_UPDATE: &[KeySpec] = &[KeySpec::at(1, "RW access update")];
const RANDOM: &[&str] = &["nondeterministic_output"];
const UNORDERED: &[&str] = &["nondeterministic_output_order"];

pub static FAMILY: Family = Family::new(
    "hash",
    "hash",
    &[
        Spec::new("hget", 3, "readonly fast", read::get).keys(READ).docs(
            "2.0.0",
            "key field",
            "Reads a field of a hash.",
        ),
        Spec::new("hmget", -3, "readonly fast", read::get_each).keys(READ).docs(
            "2.0.0",
            "key field [field ...]",
            "Reads several fields of a hash.",
        ),
        Spec::new("hexists", 3, "readonly fast", read::exists).keys(INSPECT).docs(
            "2.0.0",
            "key field",
            "Tells whether a hash has a field.",
        ),
        Spec::new("hstrlen", 3, "readonly fast", read::value_len).keys(INSPECT).docs(
            "3.2.0",
            "key field",
            "Counts the bytes in a field's value.",
        ),
        Spec::new("hlen", 2, "readonly fast", read::len).keys(INSPECT).docs(
            "2.0.0",
            "key",
            "Counts a hash's fields.",
        ),
        Spec::new("hgetall", 2, "readonly", read::all).keys(READ).tips(UNORDERED).docs(
            "2.0.0",
            "key",
            "Reads a whole hash.",
        ),
        Spec::new("hkeys", 2, "readonly", read::names).keys(READ).tips(UNORDERED).docs(
            "2.0.0",
            "key",
            "Lists the names of a hash's fields.",
        ),
        Spec::new("hvals", 2, "readonly", read::values).keys(READ).tips(UNORDERED).docs(
            "2.0.0",
            "key",
            "Lists the values of a hash's fields.",
        ),
        Spec::new("hrandfield", -2, "readonly", read::sample).keys(READ).tips(RANDOM).docs(
            "6.2.0",
            "key [count [WITHVALUES]]",
            "Picks random fields of a hash.",
        ),
        Spec::new("hset", -4, "write denyoom fast", write::hset).keys(UPDATE).docs(
            "2.0.0",
            "key field value [field value ...]",
            "Stores fields in a hash, and counts the new ones.",
        ),
        Spec::new("hmset", -4, "write denyoom fast", write::hmset).keys(UPDATE).docs(
            "2.0.0",
            "key field value [field value ...]",
            "Stores fields in a hash.",
        ),
        Spec::new("hsetnx", 4, "write denyoom fast", write::set_if_new)
            .keys(&[KeySpec::at(1, "RW insert")])
            .docs("2.0.0", "key field value", "Stores a field unless the hash has it."),
        Spec::new("hincrby", 4, "write denyoom fast", write::add_integer).keys(READ_UPDATE).docs(
            "2.0.0",
            "key field increment",
            "Adds an integer to a field, which starts at 0.",
        ),
        Spec::new("hincrbyfloat", 4, "write denyoom fast", write::add_float)
            .keys(READ_UPDATE)
            .docs("2.6.0", "key field increment", "Adds any number to a field, which starts at 0."),
        Spec::new("hdel", -3, "write fast", write::delete)
            .keys(&[KeySpec::at(1, "RW delete")])
            .docs("2.0.0", "key field [field ...]", "Takes fields out of a hash."),
        Spec::new("hgetdel", -5, "write fast", write::take)
            .keys(&[KeySpec::at(1, "RW access delete")])
            .docs(
                "8.0.0",
                "key FIELDS numfields field [field ...]",
                "Reads fields and takes them out of their hash.",
            ),
        Spec::new("hgetex", -5, "write fast", expire::get).keys(READ_UPDATE).docs(
            "8.0.0",
            "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
                 PXAT unix-time-milliseconds | PERSIST] FIELDS numfields field [field ...]",
            "Reads fields and changes when they expire.",
        ),
        Spec::new("hsetex", -6, "write denyoom fast", expire::set).keys(UPDATE).docs(
            "8.0.0",
            "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
                 PXAT unix-time-milliseconds | KEEPTTL] \
                 FIELDS numfields field value [field value ...]",
            "Stores fields and says when they expire.",
        ),
        Spec::new("hexpire", -6, "write fast", |call| expire(call, Ex)).keys(UPDATE).docs(
            "7.4.0",
            "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
            "Makes fields expire in some seconds.",
        ),
        Spec::new("hpexpire", -6, "write fast", |call| expire(call, Px)).keys(UPDATE).docs(
            "7.4.0",
            "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
            "Makes fields expire in some milliseconds.",
        ),
        Spec::new("hexpireat", -6, "write fast", |call| expire(call, ExAt)).keys(UPDATE).docs(
            "7.4.0",
            "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
            "Makes fields expire at a Unix time in seconds.",
        ),
        Spec::new("hpexpireat", -6, "write fast", |call| expire(call, PxAt)).keys(UPDATE).docs(
            "7.4.0",
            "key unix-time-milliseconds [NX | XX | GT | LT] \
                 FIELDS numfields field [field ...]",
            "Makes fields expire at a Unix time in milliseconds.",
        ),
        Spec::new("hpersist", -5, "write fast", expire::persist).keys(UPDATE).docs(
            "7.4.0",
            "key FIELDS numfields field [field ...]",
            "Stops fields from expiring.",
        ),
        Spec::new("httl", -5, "readonly fast", |call| report(call, Ex))
            .keys(READ)
            .tips(RANDOM)
            .docs(
                "7.4.0",
                "key FIELDS numfields field [field ...]",
                "Tells how many seconds fields have left.",
            ),
        Spec::new("hpttl", -5, "readonly fast", |call| report(call, Px))
            .keys(READ)
            .tips(RANDOM)
            .docs(
                "7.4.0",
                "key FIELDS numfields field [field ...]",
                "Tells how many milliseconds fields have left.",
            ),
        Spec::new("hexpiretime", -5, "readonly fast", |call| report(call, ExAt)).keys(READ).docs(
            "7.4.0",
            "key FIELDS numfields field [field ...]",
            "Tells when fields expire, in Unix seconds.",
        ),
        Spec::new("hpexpiretime", -5, "readonly fast", |call| report(call, PxAt)).keys(READ).docs(
            "7.4.0",
            "key FIELDS numfields field [field ...]",
            "Tells when fields expire, in Unix milliseconds.",
        ),
        Spec::new("hscan", -3, "readonly", read::scan).keys(READ).tips(RANDOM).docs(
            "2.8.0",
            "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
            "Walks through a hash a few fields at a time.",
        ),
    ],
);

#[inline]
pub(super) fn limits(config: &Config) -> Limits {
    Limits { entries: config.hash_max_listpack_entries, value: config.hash_max_listpack_value }
}

//! String commands.

mod bounded;
mod compare;
mod counter;
mod lcs;
mod options;
mod range;
mod value;

use super::deadline::TimeForm;
use crate::command::{Family, Gather, KeySpec, Spec};

const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];
const UPDATED: &[KeySpec] = &[KeySpec::at(1, "RW access update")];
const REPLACED: &[KeySpec] = &[KeySpec::at(1, "OW update")];
const SPREAD: &[&str] = &["request_policy:multi_shard", "response_policy:all_succeeded"];

pub static FAMILY: Family = Family::new(
    "string",
    "string",
    &[
        Spec::new("get", 2, "readonly fast", value::get).keys(READ).docs(
            "1.0.0",
            "key",
            "Reads a string.",
        ),
        Spec::new("getdel", 2, "write fast", value::getdel)
            .keys(&[KeySpec::at(1, "RW access delete")])
            .docs("6.2.0", "key", "Reads a string and deletes it."),
        Spec::new("getex", -2, "write fast", value::getex).keys(UPDATED).docs(
            "6.2.0",
            "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
             PXAT unix-time-milliseconds | PERSIST]",
            "Reads a string and changes its deadline.",
        ),
        Spec::new("getset", 3, "write denyoom fast", value::getset).keys(UPDATED).docs(
            "1.0.0",
            "key value",
            "Stores a string and returns the one it replaces.",
        ),
        Spec::new("set", -3, "write denyoom", value::set)
            .keys(&[KeySpec::at(1, "RW access update variable_flags")])
            .docs(
                "1.0.0",
                "key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | \
             IFDNE ifdne-digest] [GET] [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
             PXAT unix-time-milliseconds | KEEPTTL]",
                "Stores a string, whatever the key held.",
            ),
        Spec::new("setnx", 3, "write denyoom fast", value::setnx)
            .keys(&[KeySpec::at(1, "OW insert")])
            .docs("1.0.0", "key value", "Stores a string unless the key exists."),
        Spec::new("setex", 4, "write denyoom", |call| value::setex(call, TimeForm::Ex))
            .keys(REPLACED)
            .docs("2.0.0", "key seconds value", "Stores a string for so many seconds."),
        Spec::new("psetex", 4, "write denyoom", |call| value::setex(call, TimeForm::Px))
            .keys(REPLACED)
            .docs("2.6.0", "key milliseconds value", "Stores a string for so many milliseconds."),
        Spec::per_key("mget", -2, "readonly fast", value::mget, Gather::Array)
            .keys(&[KeySpec::range(1, -1, 1, "RO access")])
            .tips(&["request_policy:multi_shard"])
            .docs("1.0.0", "key [key ...]", "Reads several strings at one instant."),
        Spec::per_key("mset", -3, "write denyoom", value::mset, Gather::Ok)
            .keys(&[KeySpec::range(1, -1, 2, "OW update")])
            .tips(SPREAD)
            .docs("1.0.1", "key value [key value ...]", "Stores several strings at one instant."),
        Spec::new("msetnx", -3, "write denyoom", value::msetnx)
            .keys(&[KeySpec::range(1, -1, 2, "OW insert")])
            .docs(
                "1.0.1",
                "key value [key value ...]",
                "Stores several strings if none of the keys exists.",
            ),
        Spec::new("msetex", -4, "write denyoom", value::msetex)
            .keys(&[KeySpec::counted(1, 2, "OW update")])
            .tips(SPREAD)
            .docs(
                "8.4.0",
                "numkeys key value [key value ...] [NX | XX] [EX seconds | PX milliseconds | \
             EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
                "Stores several strings with one deadline.",
            ),
        Spec::new("digest", 2, "readonly fast", compare::digest).keys(READ).docs(
            "8.4.0",
            "key",
            "Gives a string's XXH3 hash in hexadecimal.",
        ),
        Spec::new("delex", -2, "write fast", compare::delex)
            .keys(&[KeySpec::at(1, "RW delete variable_flags")])
            .docs(
                "8.4.0",
                "key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]",
                "Deletes a key if its string passes a test.",
            ),
        Spec::new("incr", 2, "write denyoom fast", |call| counter::add(call, 1))
            .keys(UPDATED)
            .docs("1.0.0", "key", "Adds one to an integer."),
        Spec::new("decr", 2, "write denyoom fast", |call| counter::add(call, -1))
            .keys(UPDATED)
            .docs("1.0.0", "key", "Subtracts one from an integer."),
        Spec::new("incrby", 3, "write denyoom fast", counter::incrby).keys(UPDATED).docs(
            "1.0.0",
            "key increment",
            "Adds to an integer.",
        ),
        Spec::new("decrby", 3, "write denyoom fast", counter::decrby).keys(UPDATED).docs(
            "1.0.0",
            "key decrement",
            "Subtracts from an integer.",
        ),
        Spec::new("incrbyfloat", 3, "write denyoom fast", counter::incrbyfloat).keys(UPDATED).docs(
            "2.6.0",
            "key increment",
            "Adds to a floating-point number.",
        ),
        Spec::new("increx", -2, "write denyoom fast", bounded::increx).keys(UPDATED).docs(
            "8.8.0",
            "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] \
             [UBOUND upperbound] [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
             PXAT unix-time-milliseconds | PERSIST] [ENX]",
            "Adds to a number within bounds, and changes its deadline.",
        ),
        Spec::new("strlen", 2, "readonly fast", range::strlen).keys(&[KeySpec::at(1, "RO")]).docs(
            "2.2.0",
            "key",
            "Counts a string's bytes.",
        ),
        Spec::new("getrange", 4, "readonly", range::getrange).keys(READ).docs(
            "2.4.0",
            "key start end",
            "Reads part of a string.",
        ),
        Spec::new("substr", 4, "readonly", range::getrange).keys(READ).docs(
            "1.0.0",
            "key start end",
            "An older name for GETRANGE.",
        ),
        Spec::new("setrange", 4, "write denyoom", range::setrange)
            .keys(&[KeySpec::at(1, "RW update")])
            .docs(
                "2.2.0",
                "key offset value",
                "Overwrites part of a string, padding it with zeros if it is too short.",
            ),
        Spec::new("append", 3, "write denyoom fast", range::append)
            .keys(&[KeySpec::at(1, "RW insert")])
            .docs("2.0.0", "key value", "Adds to the end of a string."),
        Spec::new("lcs", -3, "readonly", lcs::lcs)
            .keys(&[KeySpec::range(1, 2, 1, "RO access")])
            .docs(
                "7.0.0",
                "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
                "Finds the longest subsequence that two strings share.",
            ),
    ],
);

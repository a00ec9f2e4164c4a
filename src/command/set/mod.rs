//! Set commands.

mod algebra;
mod members;

use algebra::{list, store};

use crate::command::{Family, KeySpec, Spec};
use crate::config::Config;
use crate::resp::Reply;
use crate::value::Collection;
use crate::value::set::Combination::{Difference, Intersection, Union};
use crate::value::set::{Limits, Set};

const INSPECT: &[KeySpec] = &[KeySpec::at(1, "RO")];
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];
const READ_ALL: &[KeySpec] = &[KeySpec::range(1, -1, 1, "RO access")];
const STORE: &[KeySpec] = &[KeySpec::at(1, "OW update"), KeySpec::range(2, -1, 1, "RO access")];
const RANDOM: &[&str] = &["nondeterministic_output"];
const UNORDERED: &[&str] = &["nondeterministic_output_order"];

pub static FAMILY: Family = Family::new(
    "set",
    "set",
    &[
        Spec::new("sadd", -3, "write denyoom fast", members::add)
            .keys(&[KeySpec::at(1, "RW insert")])
            .docs("1.0.0", "key member [member ...]", "Adds members to a set."),
        Spec::new("srem", -3, "write fast", members::remove)
            .keys(&[KeySpec::at(1, "RW delete")])
            .docs("1.0.0", "key member [member ...]", "Takes members out of a set."),
        Spec::new("smove", 4, "write fast", members::transfer)
            .keys(&[KeySpec::at(1, "RW access delete"), KeySpec::at(2, "RW insert")])
            .docs(
                "1.0.0",
                "source destination member",
                "Takes a member out of one set and adds it to another.",
            ),
        Spec::new("spop", -2, "write fast", members::pop)
            .keys(&[KeySpec::at(1, "RW access delete")])
            .tips(RANDOM)
            .docs("1.0.0", "key [count]", "Takes random members out of a set."),
        Spec::new("scard", 2, "readonly fast", members::len).keys(INSPECT).docs(
            "1.0.0",
            "key",
            "Counts a set's members.",
        ),
        Spec::new("sismember", 3, "readonly fast", members::contains).keys(INSPECT).docs(
            "1.0.0",
            "key member",
            "Tells whether a set has a member.",
        ),
        Spec::new("smismember", -3, "readonly fast", members::contains_each).keys(READ).docs(
            "6.2.0",
            "key member [member ...]",
            "Tells which of several members a set has.",
        ),
        Spec::new("smembers", 2, "readonly", members::all).keys(READ).tips(UNORDERED).docs(
            "1.0.0",
            "key",
            "Lists a set's members.",
        ),
        Spec::new("srandmember", -2, "readonly", members::sample).keys(READ).tips(RANDOM).docs(
            "1.0.0",
            "key [count]",
            "Picks random members of a set.",
        ),
        Spec::new("sscan", -3, "readonly", members::scan).keys(READ).tips(RANDOM).docs(
            "2.8.0",
            "key cursor [MATCH pattern] [COUNT count]",
            "Walks through a set a few members at a time.",
        ),
        Spec::new("sinter", -2, "readonly", algebra::sinter).keys(READ_ALL).tips(UNORDERED).docs(
            "1.0.0",
            "key [key ...]",
            "Lists the members that are in all of the sets.",
        ),
        Spec::new("sintercard", -3, "readonly", algebra::sintercard)
            .keys(&[KeySpec::counted(1, 1, "RO access")])
            .docs(
                "7.0.0",
                "numkeys key [key ...] [LIMIT limit]",
                "Counts the members that are in all of the sets.",
            ),
        Spec::new("sinterstore", -3, "write denyoom", |call| {
            store(call, Intersection, "sinterstore")
        })
        .keys(STORE)
        .docs(
            "1.0.0",
            "destination key [key ...]",
            "Saves the members that are in all of the sets.",
        ),
        Spec::new("sunion", -2, "readonly", |call| list(call, Union))
            .keys(READ_ALL)
            .tips(UNORDERED)
            .docs("1.0.0", "key [key ...]", "Lists the members that are in any of the sets."),
        Spec::new("sunionstore", -3, "write denyoom", |call| store(call, Union, "sunionstore"))
            .keys(STORE)
            .docs(
                "1.0.0",
                "destination key [key ...]",
                "Saves the members that are in any of the sets.",
            ),
        Spec::new("sdiff", -2, "readonly", |call| list(call, Difference))
            .keys(READ_ALL)
            .tips(UNORDERED)
            .docs("1.0.0", "key [key ...]", "Lists the members that only the first set has."),
        Spec::new("sdiffstore", -3, "write denyoom", |call| store(call, Difference, "sdiffstore"))
            .keys(STORE)
            .docs(
                "1.0.0",
                "destination key [key ...]",
                "Saves the members that only the first set has.",
            ),
    ],
);

#[inline]
pub(super) fn limits(config: &Config) -> Limits {
    Limits {
        integers: config.set_max_intset_entries,
        entries: config.set_max_listpack_entries,
        value: config.set_max_listpack_value,
    }
}

fn write_members(set: Option<&Set>, reply: &mut Reply) {
    reply.set(set.map_or(0, Set::len));
    set.into_iter().flat_map(Set::iter).for_each(|member| reply.bulk(member));
}

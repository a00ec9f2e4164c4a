//! List commands.

mod edit;
mod ends;
mod read;

use crate::command::{Call, Family, KeySpec, Spec};
use crate::resp::{Error, Reply};
use crate::value::list::End::{Left, Right};
use crate::value::list::{Element, Limit};

const PUSHED: &[KeySpec] = &[KeySpec::at(1, "RW insert")];
const POPPED: &[KeySpec] = &[KeySpec::at(1, "RW access delete")];
const AWAITED: &[KeySpec] = &[KeySpec::range(1, -2, 1, "RW access delete")];
const MOVED: &[KeySpec] = &[KeySpec::at(1, "RW access delete"), KeySpec::at(2, "RW insert")];
const READ: &[KeySpec] = &[KeySpec::at(1, "RO access")];
const THINNED: &[KeySpec] = &[KeySpec::at(1, "RW delete")];

const ELEMENTS: &str = "key element [element ...]";

pub static FAMILY: Family = Family::new(
    "list",
    "list",
    &[
        Spec::new("lpush", -3, "write denyoom fast", |call| ends::push(call, Left))
            .keys(PUSHED)
            .docs(
                "1.0.0",
                ELEMENTS,
                "Adds elements at the head of a list, creating it if need be.",
            ),
        Spec::new("rpush", -3, "write denyoom fast", |call| ends::push(call, Right))
            .keys(PUSHED)
            .docs(
                "1.0.0",
                ELEMENTS,
                "Adds elements at the tail of a list, creating it if need be.",
            ),
        Spec::new("lpushx", -3, "write denyoom fast", |call| ends::push_if_present(call, Left))
            .keys(PUSHED)
            .docs("2.2.0", ELEMENTS, "Adds elements at the head of a list that already exists."),
        Spec::new("rpushx", -3, "write denyoom fast", |call| ends::push_if_present(call, Right))
            .keys(PUSHED)
            .docs("2.2.0", ELEMENTS, "Adds elements at the tail of a list that already exists."),
        Spec::new("lpop", -2, "write fast", |call| ends::pop(call, Left)).keys(POPPED).docs(
            "1.0.0",
            "key [count]",
            "Takes elements from the head of a list.",
        ),
        Spec::new("rpop", -2, "write fast", |call| ends::pop(call, Right)).keys(POPPED).docs(
            "1.0.0",
            "key [count]",
            "Takes elements from the tail of a list.",
        ),
        Spec::new("blpop", -3, "write blocking", |call| ends::blocking_pop(call, Left))
            .keys(AWAITED)
            .docs(
                "2.0.0",
                "key [key ...] timeout",
                "Takes the head of the first list that exists, or waits for one.",
            ),
        Spec::new("brpop", -3, "write blocking", |call| ends::blocking_pop(call, Right))
            .keys(AWAITED)
            .docs(
                "2.0.0",
                "key [key ...] timeout",
                "Takes the tail of the first list that exists, or waits for one.",
            ),
        Spec::new("lmpop", -4, "write", ends::lmpop)
            .keys(&[KeySpec::counted(1, 1, "RW access delete")])
            .docs(
                "7.0.0",
                "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
                "Takes elements from the first list that exists.",
            ),
        Spec::new("blmpop", -5, "write blocking", ends::blmpop)
            .keys(&[KeySpec::counted(2, 1, "RW access delete")])
            .docs(
                "7.0.0",
                "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
                "Takes elements from the first list that exists, or waits for one.",
            ),
        Spec::new("lmove", 5, "write denyoom", ends::lmove).keys(MOVED).docs(
            "6.2.0",
            "source destination <LEFT | RIGHT> <LEFT | RIGHT>",
            "Moves an element from an end of one list to an end of another.",
        ),
        Spec::new("blmove", 6, "write denyoom blocking", ends::blmove).keys(MOVED).docs(
            "6.2.0",
            "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout",
            "Moves an element between lists, waiting for one if need be.",
        ),
        Spec::new("rpoplpush", 3, "write denyoom", |call| ends::move_now(call, Right, Left))
            .keys(MOVED)
            .docs(
                "1.2.0",
                "source destination",
                "Moves the tail of one list to the head of another.",
            ),
        Spec::new("brpoplpush", 4, "write denyoom blocking", |call| {
            ends::move_or_wait(call, Right, Left)
        })
        .keys(MOVED)
        .docs(
            "2.2.0",
            "source destination timeout",
            "Moves the tail of one list to the head of another, waiting for it if need be.",
        ),
        Spec::new("llen", 2, "readonly fast", read::llen).keys(&[KeySpec::at(1, "RO")]).docs(
            "1.0.0",
            "key",
            "Counts a list's elements.",
        ),
        Spec::new("lindex", 3, "readonly", read::lindex).keys(READ).docs(
            "1.0.0",
            "key index",
            "Reads the element at an index.",
        ),
        Spec::new("lrange", 4, "readonly", read::lrange).keys(READ).docs(
            "1.0.0",
            "key start stop",
            "Reads the elements from one index to another.",
        ),
        Spec::new("lpos", -3, "readonly", read::lpos).keys(READ).docs(
            "6.0.6",
            "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
            "Finds where an element occurs in a list.",
        ),
        Spec::new("linsert", 5, "write denyoom", edit::linsert).keys(PUSHED).docs(
            "2.2.0",
            "key <BEFORE | AFTER> pivot element",
            "Adds an element beside the first occurrence of another.",
        ),
        Spec::new("lset", 4, "write denyoom", edit::lset)
            .keys(&[KeySpec::at(1, "RW update")])
            .docs("1.0.0", "key index element", "Replaces the element at an index."),
        Spec::new("lrem", 4, "write", edit::lrem).keys(THINNED).docs(
            "1.0.0",
            "key count element",
            "Removes occurrences of an element.",
        ),
        Spec::new("ltrim", 4, "write", edit::ltrim).keys(THINNED).docs(
            "1.0.0",
            "key start stop",
            "Keeps only the elements from one index to another.",
        ),
    ],
);

#[inline]
pub(super) fn limit(call: &Call) -> Limit {
    Limit(call.config.list_max_listpack_size)
}

/// An argument that is to become an element.
#[inline]
pub(super) fn storable(text: &[u8]) -> Result<&[u8], Error> {
    if text.len() > Element::MAX_LEN {
        Err(Error::fixed("ERR Element too large"))
    } else {
        Ok(text)
    }
}

/// An index that may count from the end, if the list has it.
fn position(index: i64, len: usize) -> Option<usize> {
    let index = if index < 0 { index + len as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < len)
}

/// An integer argument whose sign is a direction, and so must have an opposite.
fn signed_count(call: &Call, index: usize) -> Result<i64, Error> {
    const OUT_OF_RANGE: &str = "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807";
    Some(call.int(index)?).filter(|&count| count != i64::MIN).ok_or(Error::fixed(OUT_OF_RANGE))
}

#[inline(always)]
pub(super) fn write_element(reply: &mut Reply, element: Element) {
    match element {
        Element::Text(text) => reply.bulk(text),
        Element::Integer(integer) => reply.bulk_int(integer),
    }
}

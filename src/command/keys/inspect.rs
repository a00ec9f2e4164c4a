//! OBJECT: how a key is stored, found out without counting as a use of it.

use crate::command::introspect::help;
use crate::command::{Call, Family, KeySpec, Outcome, Spec};
use crate::keyspace::{Access, Entry};
use crate::resp::{Error, Reply};

pub const INSPECTED: &[KeySpec] = &[KeySpec::at(2, "RO")];

const fn property(name: &'static str, run: fn(&mut Call) -> Outcome) -> Spec {
    Spec::new(name, 3, "readonly", run).keys(INSPECTED).tips(&["nondeterministic_output"])
}

pub static OBJECT: Family = Family::new(
    "generic",
    "keyspace",
    &[Spec::container(
        "object",
        &[
            property("object|encoding", encoding).docs(
                "2.2.3",
                "key",
                "Names the form in which a value is stored.",
            ),
            property("object|freq", freq).docs(
                "4.0.0",
                "key",
                "Tells how often a key is used, under an LFU policy.",
            ),
            help("object|help", "6.2.0"),
            property("object|idletime", idletime).docs(
                "2.2.3",
                "key",
                "Tells how many seconds ago a key was last used.",
            ),
            property("object|refcount", refcount).docs(
                "2.2.3",
                "key",
                "Tells how many keys share a value, which is always one.",
            ),
        ],
    )
    .docs("2.2.3", "", "Tells how a key is stored.")],
);

pub fn describe(
    call: &mut Call,
    access: Access,
    write: impl FnOnce(&Entry, &mut Reply),
) -> Outcome {
    match call.keys.open(call.key(2), access).into_entry() {
        Some(entry) => write(entry, call.reply),
        None => call.reply.null(),
    }
    Ok(())
}

fn encoding(call: &mut Call) -> Outcome {
    describe(call, Access::Describe, |entry, reply| reply.bulk(entry.encoding()))
}

fn idletime(call: &mut Call) -> Outcome {
    let now = call.keys.now_ms();
    describe(call, Access::Describe, |entry, reply| reply.int(entry.idle_seconds(now).into()))
}

fn refcount(call: &mut Call) -> Outcome {
    describe(call, Access::Describe, |_, reply| reply.int(1))
}

fn freq(call: &mut Call) -> Outcome {
    if call.keys.open(call.key(2), Access::Describe).exists() {
        return Err(Error::fixed(
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note \
             that when switching between policies at runtime LRU and LFU data will take some time \
             to adjust.",
        ));
    }
    call.reply.null();
    Ok(())
}

//! OBJECT: how a key is stored, found out without counting as a use of it.

use crate::command::introspect::help;
use crate::command::{Call, Family, KeySpec, Outcome, Spec};
use crate::keyspace::{Access, Entry};
use crate::rdb::Usage;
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

fn refcount(call: &mut Call) -> Outcome {
    describe(call, Access::Describe, |_, reply| reply.int(1))
}

fn idletime(call: &mut Call) -> Outcome {
    usage(call, "selected, idle time", |usage| match usage {
        Usage::IdleSeconds(seconds) => Some(seconds as usize),
        Usage::Frequency(_) => None,
    })
}

fn freq(call: &mut Call) -> Outcome {
    usage(call, "not selected, access frequency", |usage| match usage {
        Usage::IdleSeconds(_) => None,
        Usage::Frequency(count) => Some(count.into()),
    })
}

/// The policy decides which of the two figures a key has.
fn usage(call: &mut Call, refusal: &str, figure: fn(Usage) -> Option<usize>) -> Outcome {
    let (meter, now_ms) = (call.keys.policy().meter, call.keys.now_ms());
    let entry = call.keys.open(call.key(2), Access::Describe).into_entry();
    match entry.map(|entry| figure(meter.saved(entry.stamp(), now_ms))) {
        Some(Some(figure)) => call.reply.count(figure),
        Some(None) => {
            return Err(Error::new(format!(
                "ERR An LFU maxmemory policy is {refusal} not tracked. Please note that when \
                 switching between policies at runtime LRU and LFU data will take some time to \
                 adjust."
            )));
        }
        None => call.reply.null(),
    }
    Ok(())
}

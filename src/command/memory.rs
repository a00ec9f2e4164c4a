//! MEMORY.

use super::introspect::help;
use super::keys::inspect::{INSPECTED, describe};
use crate::command::{Call, Family, Outcome, Spec};
use crate::keyspace::{Access, Table};
use crate::resp::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryCommand {}

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[Spec::container(
        "memory",
        &[
            help("memory|help", "4.0.0"),
            Spec::new("memory|usage", -3, "readonly", usage).keys(INSPECTED).docs(
                "4.0.0",
                "key [SAMPLES count]",
                "Estimates the bytes that a key and its value take.",
            ),
        ],
    )
    .docs("4.0.0", "", "Tells how memory is used.")],
);

fn usage(call: &mut Call) -> Outcome {
    let mut samples = 5;
    for at in (3..call.args.len()).step_by(2) {
        if !call.args.is(at, "SAMPLES") || at + 1 == call.args.len() {
            return Err(Error::SYNTAX);
        }
        samples = usize::try_from(call.int(at + 1)?).map_err(|_| Error::SYNTAX)?;
    }
    describe(call, Access::Quiet, |entry, reply| reply.count(Table::memory_of(entry, samples)))
}

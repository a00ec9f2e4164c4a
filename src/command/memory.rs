//! MEMORY.

use super::introspect::help;
use super::keys::inspect::{INSPECTED, describe};
use crate::command::{Call, Family, Outcome, ServerCommand, Spec};
use crate::keyspace::{Access, Table};
use crate::resp::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryCommand {
    Doctor,
    MallocStats,
    Purge,
    Stats,
}

const fn report(name: &'static str, command: MemoryCommand) -> Spec {
    let tips = &["nondeterministic_output", "request_policy:all_shards", "response_policy:special"];
    Spec::server(name, 2, "", ServerCommand::Memory(command)).all_shards().tips(tips)
}

pub static FAMILY: Family = Family::new(
    "server",
    "",
    &[Spec::container(
        "memory",
        &[
            report("memory|doctor", MemoryCommand::Doctor).docs(
                "4.0.0",
                "",
                "Points out what looks wrong in the use of memory.",
            ),
            help("memory|help", "4.0.0"),
            report("memory|malloc-stats", MemoryCommand::MallocStats).docs(
                "4.0.0",
                "",
                "Gives the allocators' own statistics.",
            ),
            Spec::server("memory|purge", 2, "", ServerCommand::Memory(MemoryCommand::Purge))
                .all_shards()
                .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
                .docs("4.0.0", "", "Starts packing keys and returning free memory to the system."),
            report("memory|stats", MemoryCommand::Stats).docs(
                "4.0.0",
                "",
                "Breaks down the memory in use.",
            ),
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

//! COMMAND and HELP: the table of commands, as clients see it.

mod docs;
mod help;
mod info;
mod keys;
#[cfg(test)]
mod manual;
mod syntax;

use std::sync::OnceLock;

pub use help::{help, write_help};

use crate::command::{Call, Categories, Command, Family, Outcome, Spec, names, table};
use crate::resp::{Args, Error, Reply};
use crate::text::glob;

const ANY_TIME: &str = "loading stale";
const UNORDERED: &[&str] = &["nondeterministic_output_order"];

pub static FAMILY: Family = Family::new(
    "server",
    "connection",
    &[Spec::new("command", -1, ANY_TIME, info)
        .categories("connection")
        .tips(UNORDERED)
        .subcommands(SUBCOMMANDS)
        .docs("2.8.13", "", "Describes every command.")],
);

const SUBCOMMANDS: &[Spec] = &[
    Spec::new("command|count", 2, ANY_TIME, count).docs("2.8.13", "", "Counts the commands."),
    Spec::new("command|list", -2, ANY_TIME, list).tips(UNORDERED).docs(
        "7.0.0",
        "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
        "Names the commands and their subcommands.",
    ),
    Spec::new("command|info", -2, ANY_TIME, info).tips(UNORDERED).docs(
        "2.8.13",
        "[command-name ...]",
        "Gives commands' arities, flags and key positions.",
    ),
    Spec::new("command|docs", -2, ANY_TIME, docs).tips(UNORDERED).docs(
        "7.0.0",
        "[command-name ...]",
        "Gives commands' summaries and arguments.",
    ),
    Spec::new("command|getkeys", -3, ANY_TIME, keys::names).docs(
        "2.8.13",
        "command [arg ...]",
        "Picks out the keys in a command.",
    ),
    Spec::new("command|getkeysandflags", -3, ANY_TIME, keys::names_and_flags).docs(
        "7.0.0",
        "command [arg ...]",
        "Picks out the keys in a command, with what it does to each.",
    ),
    help("command|help", "5.0.0"),
];

/// Less those that `rename-command` has turned off.
fn every() -> impl Iterator<Item = &'static Command> {
    table::all().iter().filter(|command| !names::is_disabled(command))
}

fn top_level() -> impl Iterator<Item = &'static Command> {
    every().filter(|command| !command.is_subcommand())
}

/// The commands named, or all of them if none is.
fn chosen(asked: Args) -> Vec<Option<&'static Command>> {
    if asked.is_empty() {
        top_level().map(Some).collect()
    } else {
        asked.iter().map(names::find_public).collect()
    }
}

fn count(call: &mut Call) -> Outcome {
    call.reply.count(top_level().count());
    Ok(())
}

/// Writes a description of the commands named. That of them all is built once for each protocol.
fn describe(
    call: &mut Call,
    of_all: &[OnceLock<Reply>; 2],
    write: fn(Args, &mut Reply),
) -> Outcome {
    let (asked, protocol) = (call.args.from(2), call.reply.protocol);
    if asked.is_empty() {
        call.reply.append(of_all[protocol as usize].get_or_init(|| {
            let mut reply = Reply::new(protocol);
            write(asked, &mut reply);
            // The copy has no spare capacity.
            reply.clone()
        }));
    } else {
        write(asked, call.reply);
    }
    Ok(())
}

fn info(call: &mut Call) -> Outcome {
    static OF_ALL: [OnceLock<Reply>; 2] = [const { OnceLock::new() }; 2];
    describe(call, &OF_ALL, |asked, reply| {
        let commands = chosen(asked);
        reply.array(commands.len());
        for command in commands {
            match command {
                Some(command) => info::write(command, reply),
                None => reply.null(),
            }
        }
    })
}

fn docs(call: &mut Call) -> Outcome {
    static OF_ALL: [OnceLock<Reply>; 2] = [const { OnceLock::new() }; 2];
    describe(call, &OF_ALL, |asked, reply| {
        let commands: Vec<_> = chosen(asked).into_iter().flatten().collect();
        docs::write_all(commands.into_iter(), reply);
    })
}

fn list(call: &mut Call) -> Outcome {
    let mut commands: Vec<_> = every().collect();
    let filter = call.args.from(2);
    let is_by = |kind| filter.len() == 3 && filter.is(0, "FILTERBY") && filter.is(1, kind);
    if is_by("PATTERN") {
        commands
            .retain(|command| glob::matches_ignoring_case(filter.at(2), command.name.as_bytes()));
    } else if is_by("ACLCAT") {
        let has_it =
            |categories: Categories| categories.iter_names().any(|(name, _)| filter.is(2, name));
        commands.retain(|command| has_it(command.categories));
    } else if is_by("MODULE") {
        commands.clear();
    } else if !filter.is_empty() {
        return Err(Error::SYNTAX);
    }
    call.reply.bulks(commands.iter().map(|command| command.name));
    Ok(())
}

//! Command names beyond the table's own: subcommands' full names, those that only Redis has, and
//! those of `rename-command`.
//!
//! Clients know a renamed command only by its new name, if it has one. ACL rules use its own name,
//! and the log and a primary's stream may use either.

use std::sync::OnceLock;

use anyhow::ensure;

use super::{Command, table};
use crate::resp::{Args, Error};

/// Commands that Redis has and Skerry lacks. Rules and renames may name them, so that files
/// written for Redis load.
const ABSENT: &str = "arcount ardel ardelrange arget argetrange argrep arinfo arinsert \
    arlastitems arlen armget armset arnext arop arring arscan arseek arset hotkeys \
    vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim";

/// By command id, the name that its clients use in place of its own, or its parent's. An empty one
/// cannot be used. Unset if nothing is renamed.
static NEW_NAMES: OnceLock<NewNames> = OnceLock::new();

type NewNames = Vec<Option<Vec<u8>>>;

/// Whether `name` is one of the absent commands, or a subcommand of one.
pub fn is_absent(name: &[u8]) -> bool {
    let parent = name.split(|&byte| byte == b'|').next().unwrap_or_default();
    ABSENT.split(' ').any(|absent| absent.as_bytes().eq_ignore_ascii_case(parent))
}

/// Finds `name` or `parent|name` by its own name.
pub fn find_own(name: &[u8]) -> Option<&'static Command> {
    find_in_full(name, table::find)
}

/// Finds `name` or `parent|name` as clients know it.
pub fn find_public(name: &[u8]) -> Option<&'static Command> {
    find_in_full(name, |name| {
        table::find(name).filter(|it| !is_hidden(it, name)).or(find_renamed(name))
    })
}

fn find_in_full(
    name: &[u8],
    find: fn(&[u8]) -> Option<&'static Command>,
) -> Option<&'static Command> {
    let mut parts = name.splitn(2, |&byte| byte == b'|');
    let parent = find(parts.next()?)?;
    parts.next().map_or(Some(parent), |child| parent.child(child))
}

/// The command or subcommand that a client's `args` call, whatever its arity.
#[inline]
pub fn identify(args: Args) -> Option<&'static Command> {
    table::identify(args).ok().filter(|command| !is_hidden(command, args.at(0)))
}

/// Works out the effect of pairs of an old name and a new, in order.
pub fn resolve(renames: &[[Vec<u8>; 2]]) -> anyhow::Result<NewNames> {
    let mut names = vec![None; table::all().len()];
    for [old, new] in renames {
        let place = format!("rename-command {}", old.escape_ascii());
        let own = table::find(old).filter(|command| names[command.id].is_none());
        let Some(command) = own.or_else(|| find_in(&names, old)) else {
            ensure!(is_absent(old), "{place}: there is no such command");
            continue;
        };
        let holder = table::find(new).or_else(|| find_in(&names, new));
        ensure!(holder.is_none_or(|it| it.id == command.id), "{place}: the new name is taken");
        names[command.id..=command.id + command.children().len()].fill(Some(new.clone()));
    }
    Ok(names)
}

/// Takes effect once in a process, at start-up.
pub fn install(renames: &[[Vec<u8>; 2]]) -> anyhow::Result<()> {
    if !renames.is_empty() {
        ensure!(NEW_NAMES.set(resolve(renames)?).is_ok(), "commands are already renamed");
    }
    Ok(())
}

fn find_in(names: &NewNames, name: &[u8]) -> Option<&'static Command> {
    let id = names.iter().position(|new| new.as_ref().is_some_and(|new| is_call(new, name)))?;
    Some(&table::all()[id])
}

fn is_call(new_name: &[u8], called: &[u8]) -> bool {
    !new_name.is_empty() && new_name.eq_ignore_ascii_case(called)
}

/// The command that has this as its new name.
#[cold]
pub fn find_renamed(name: &[u8]) -> Option<&'static Command> {
    find_in(NEW_NAMES.get()?, name)
}

#[inline]
fn new_name(command: &Command) -> Option<&'static [u8]> {
    NEW_NAMES.get()?[command.id].as_deref()
}

#[inline]
pub fn is_renamed(command: &Command) -> bool {
    new_name(command).is_some()
}

pub fn is_disabled(command: &Command) -> bool {
    new_name(command).is_some_and(<[u8]>::is_empty)
}

/// Whether clients may not call the command by this name.
#[inline]
pub fn is_hidden(command: &Command, called: &[u8]) -> bool {
    new_name(command).is_some_and(|new| !is_call(new, called))
}

/// The error for a call by a hidden name, whatever else is wrong with it.
pub fn hidden_refusal(args: Args) -> Option<Error> {
    let called = args.at(0);
    table::find(called).filter(|it| is_hidden(it, called)).map(|_| table::unknown_command(args))
}

#[test]
fn no_absent_command_is_in_the_table() {
    ABSENT.split(' ').for_each(|name| assert!(table::find(name.as_bytes()).is_none(), "{name}"));
}

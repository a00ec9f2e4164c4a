//! The commands that a selector allows, and the rules that say so.

use super::{RuleError, is_one_word};
use crate::command::names::{find_own, is_absent};
use crate::command::{Categories, Command, Flags, table};
use crate::resp::Args;

pub fn category(name: &[u8]) -> Option<Categories> {
    Categories::from_name(str::from_utf8(&name.to_ascii_uppercase()).ok()?)
}

#[derive(Clone)]
pub struct Commands {
    /// By command id.
    allowed: Vec<bool>,
    /// Commands that are allowed only with a first argument, which is in lower case.
    first_arguments: Vec<(usize, Vec<u8>)>,
    /// `+@all` or `-@all`, then the later rules that still matter.
    rules: Vec<Vec<u8>>,
}

impl Commands {
    pub fn all_or_none(all: bool) -> Self {
        let rule = if all { "+@all" } else { "-@all" };
        let allowed = vec![all; table::all().len()];
        Self { allowed, first_arguments: Vec::new(), rules: vec![rule.into()] }
    }

    /// Applies a rule that starts with `+` or `-`.
    pub fn apply(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        let rule = rule.to_ascii_lowercase();
        let (allow, name) = (rule[0] == b'+', &rule[1..]);
        if !is_one_word(name) {
            return Err(RuleError::UnknownName);
        }
        if name == b"@all" {
            *self = Self::all_or_none(allow);
            return Ok(());
        }
        if let Some(name) = name.strip_prefix(b"@") {
            let category = category(name).ok_or(RuleError::UnknownName)?;
            let members = table::all().iter().filter(|it| it.categories.contains(category));
            members.for_each(|command| self.set(command, allow));
        } else if let Some(command) = find_own(name) {
            self.set(command, allow);
        } else if allow && let Some(bar) = memchr::memrchr(b'|', name) {
            self.allow_first_argument(&name[..bar], &name[bar + 1..])?;
        } else if !is_absent(name) {
            return Err(RuleError::UnknownName);
        }
        let is_superseded =
            |old: &[u8]| matches!(old[1..].strip_prefix(name), Some([] | [b'|', ..]));
        self.rules.retain(|old| !is_superseded(old));
        self.rules.push(rule);
        Ok(())
    }

    fn set(&mut self, command: &Command, allow: bool) {
        self.allowed[command.id..=command.id + command.children().len()].fill(allow);
        self.first_arguments.retain(|&(id, _)| id != command.id);
    }

    fn allow_first_argument(&mut self, name: &[u8], argument: &[u8]) -> Result<(), RuleError> {
        let command = find_own(name);
        match command {
            None if !is_absent(name) => return Err(RuleError::UnknownName),
            Some(command) if command.is_subcommand() => {
                return Err(RuleError::ArgumentOfSubcommand);
            }
            _ if argument.is_empty() => return Err(RuleError::Syntax),
            Some(command) if !command.children().is_empty() => return Err(RuleError::UnknownName),
            _ => {}
        }
        let entry = command.map(|command| (command.id, argument.to_vec()));
        let entry = entry.filter(|entry| !self.first_arguments.contains(entry));
        self.first_arguments.extend(entry);
        Ok(())
    }

    #[inline]
    pub fn allows(&self, command: &Command, args: Args) -> bool {
        let is_first = |word| args.get(1).is_some_and(|first| first.eq_ignore_ascii_case(word));
        self.allowed[command.id]
            || command.flags.contains(Flags::NO_AUTH)
            || self.first_arguments.iter().any(|(id, word)| *id == command.id && is_first(word))
    }

    pub fn allows_all(&self) -> bool {
        !self.allowed.contains(&false)
    }

    pub fn rules(&self) -> &[Vec<u8>] {
        &self.rules
    }
}

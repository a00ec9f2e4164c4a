//! One set of commands, keys and channels. A command must fit wholly within one.

use super::commands::Commands;
use super::{RuleError, is_one_word};
use crate::command::{Categories, Command, KeyFlags};
use crate::resp::Args;
use crate::session::Topic;
use crate::text::glob;

/// Of two selectors' denials, the greater says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Denial {
    pub reason: Reason,
    /// The index of the argument at fault.
    pub at: usize,
}

impl Denial {
    /// Names what the user may not do.
    pub fn explain(self, user: &[u8], command: &Command, args: Args) -> Vec<u8> {
        let (verb, object, noun) = match self.reason {
            Reason::Key => ("access", args.at(self.at), "key"),
            Reason::Channel => ("access", args.at(self.at), "channel"),
            _ => ("run", command.name.as_bytes(), "command"),
        };
        let middle = format!(" has no permissions to {verb} the '");
        [b"User ", user, middle.as_bytes(), object, b"' ", noun.as_bytes()].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Password,
    Command,
    Key,
    Channel,
    Certificate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// As Redis shows it.
    Shown,
    /// Such that it loads again.
    Stored,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    struct Rights: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

impl Rights {
    /// A key that is only tested, as by EXISTS, needs neither, though some pattern must match it.
    #[inline]
    fn needed_for(flags: KeyFlags) -> Self {
        let mut rights = Self::empty();
        rights.set(Self::READ, flags.contains(KeyFlags::ACCESS));
        let changes = KeyFlags::INSERT | KeyFlags::UPDATE | KeyFlags::DELETE;
        rights.set(Self::WRITE, flags.intersects(changes));
        rights
    }
}

#[derive(Clone)]
pub struct Selector {
    commands: Commands,
    /// Patterns, or `None` for every key.
    keys: Option<Vec<(Vec<u8>, Rights)>>,
    channels: Option<Vec<Vec<u8>>>,
}

impl Selector {
    pub(super) fn new(all_channels: bool) -> Self {
        let channels = (!all_channels).then(Vec::new);
        Self { commands: Commands::all_or_none(false), keys: Some(Vec::new()), channels }
    }

    pub(super) fn apply(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        match rule.to_ascii_lowercase().as_slice() {
            b"allkeys" | b"~*" => self.keys = None,
            b"resetkeys" => self.keys = Some(Vec::new()),
            b"allchannels" | b"&*" => self.channels = None,
            b"resetchannels" => self.channels = Some(Vec::new()),
            b"allcommands" => self.commands = Commands::all_or_none(true),
            b"nocommands" => self.commands = Commands::all_or_none(false),
            [b'+' | b'-', ..] => self.commands.apply(rule)?,
            [b'~' | b'%', ..] => self.add_keys(rule)?,
            [b'&', ..] => self.add_channels(&rule[1..])?,
            _ => return Err(RuleError::Syntax),
        }
        Ok(())
    }

    fn add_keys(&mut self, rule: &[u8]) -> Result<(), RuleError> {
        let keys = self.keys.as_mut().ok_or(RuleError::AfterAllKeys)?;
        let mut parts = rule.splitn(2, |&byte| byte == b'~');
        let rights = match parts.next().unwrap_or_default().to_ascii_uppercase().as_slice() {
            b"" | b"%RW" | b"%WR" => Rights::all(),
            b"%R" => Rights::READ,
            b"%W" => Rights::WRITE,
            _ => return Err(RuleError::Syntax),
        };
        let pattern = one_word(parts.next().unwrap_or_default())?;
        match keys.iter_mut().find(|(known, _)| known == pattern) {
            Some((_, known)) => *known |= rights,
            None => keys.push((pattern.into(), rights)),
        }
        Ok(())
    }

    fn add_channels(&mut self, pattern: &[u8]) -> Result<(), RuleError> {
        let channels = self.channels.as_mut().ok_or(RuleError::AfterAllChannels)?;
        if !channels.iter().any(|known| known == pattern) {
            channels.push(one_word(pattern)?.into());
        }
        Ok(())
    }

    #[inline]
    pub(super) fn denial(&self, command: &Command, args: Args) -> Option<Denial> {
        if !self.commands.allows(command, args) {
            return Some(Denial { reason: Reason::Command, at: 0 });
        }
        if command.categories.contains(Categories::PUBSUB) {
            let (topic, count) = match command.name {
                "publish" | "spublish" => (Topic::Channel, 1),
                "subscribe" | "ssubscribe" => (Topic::Channel, args.len() - 1),
                "psubscribe" => (Topic::Pattern, args.len() - 1),
                _ => return None,
            };
            let at = (1..=count).find(|&at| !self.allows_channel(topic, args.at(at)))?;
            return Some(Denial { reason: Reason::Channel, at });
        }
        let patterns = self.keys.as_ref()?;
        // Arguments too malformed to name their keys are the handler's to refuse.
        let (at, _) = command.keys_in(args)?.find(|&(at, flags)| {
            let needed = Rights::needed_for(flags);
            !patterns.iter().any(|(pattern, rights)| {
                rights.contains(needed) && glob::matches(pattern, args.at(at))
            })
        })?;
        Some(Denial { reason: Reason::Key, at })
    }

    /// A pattern to subscribe to must be one that is listed, letter for letter.
    pub(super) fn allows_channel(&self, topic: Topic, name: &[u8]) -> bool {
        let fits = |pattern: &Vec<u8>| match topic {
            Topic::Pattern => pattern == name,
            _ => glob::matches(pattern, name),
        };
        self.channels.as_ref().is_none_or(|patterns| patterns.iter().any(fits))
    }

    pub(super) fn reads_every_key(&self) -> bool {
        let is_all = |(pattern, rights): &(Vec<u8>, Rights)| {
            pattern == b"*" && rights.contains(Rights::READ)
        };
        self.keys.as_ref().is_none_or(|patterns| patterns.iter().any(is_all))
    }

    pub(super) fn allows_everything(&self) -> bool {
        self.keys.is_none() && self.channels.is_none() && self.commands.allows_all()
    }

    pub fn command_rules(&self) -> &[Vec<u8>] {
        self.commands.rules()
    }

    pub fn key_rules(&self, form: Form) -> Vec<Vec<u8>> {
        let Some(patterns) = &self.keys else { return vec!["~*".into()] };
        let rule = |(pattern, rights): &(Vec<u8>, Rights)| {
            let prefix = match *rights {
                Rights::READ => "%R~",
                Rights::WRITE => "%W~",
                // No pattern may follow `~*`.
                _ if form == Form::Stored && pattern == b"*" => "%RW~",
                _ => "~",
            };
            [prefix.as_bytes(), pattern].concat()
        };
        patterns.iter().map(rule).collect()
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        let Some(patterns) = &self.channels else { return vec!["&*".into()] };
        patterns.iter().map(|pattern| [b"&", &pattern[..]].concat()).collect()
    }

    pub(super) fn rules(&self, form: Form) -> Vec<Vec<u8>> {
        let mut rules = self.key_rules(form);
        rules.extend(self.channels.is_some().then(|| "resetchannels".into()));
        rules.extend(self.channel_rules());
        rules.extend_from_slice(self.command_rules());
        rules
    }
}

fn one_word(pattern: &[u8]) -> Result<&[u8], RuleError> {
    if is_one_word(pattern) { Ok(pattern) } else { Err(RuleError::Syntax) }
}

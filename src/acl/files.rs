//! Users in the ACL file and in the configuration file.

use std::collections::HashSet;
use std::fs::File;

use anyhow::{anyhow, bail, ensure};

use super::{BadRules, Form, RuleError, User, Users, is_one_word};
use crate::command::names;
use crate::config::{self, Config, Line, Rewrite};
use crate::session::login::{Account, DEFAULT_USER};

/// How many of a file's faults one error lists.
const MAX_FAULTS: usize = 20;

/// Says what is wrong with the users and renames that these settings lead to, and changes nothing.
pub fn check_users(config: &Config) -> anyhow::Result<()> {
    names::resolve(&config.renames)?;
    Users::load(config).map(drop)
}

/// Gathers declarations, each of a user not seen before.
struct Reader<'a> {
    config: &'a Config,
    users: Users,
    seen: HashSet<Vec<u8>>,
}

impl<'a> Reader<'a> {
    fn new(password: &[u8], config: &'a Config) -> Self {
        Self { config, users: Users::new(password, config), seen: HashSet::new() }
    }

    /// The error never shows a rule that may hold a password.
    fn declare(&mut self, name: &[u8], rules: &[impl AsRef<[u8]>]) -> anyhow::Result<()> {
        ensure!(is_one_word(name), "Usernames can't contain spaces or null characters");
        ensure!(self.seen.insert(name.into()), "Duplicate user '{}' found", name.escape_ascii());
        match User::new(name, self.config).with_rules(rules, self.config) {
            Ok(user) => self.users.put(user),
            Err(BadRules::Unclosed(_)) => bail!("Unmatched parenthesis in selector definition"),
            Err(BadRules::Refused(rule, _)) if rule == b"#" => {
                bail!("A comment must be on a line of its own")
            }
            Err(BadRules::Refused(rule, error @ RuleError::UnknownName)) => {
                bail!("Error in applying operation '{}': {error}", rule.escape_ascii())
            }
            Err(BadRules::Refused(rule, error)) => {
                match rules.iter().position(|it| it.as_ref() == rule) {
                    Some(at) => bail!("{error} (rule {})", at + 1),
                    None => bail!("{error} (in a selector)"),
                }
            }
        }
        Ok(())
    }

    /// A line of the ACL file, in which quotes are ordinary characters.
    fn read_line(&mut self, line: &[u8]) -> anyhow::Result<()> {
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|w| !w.is_empty()).collect();
        match words.as_slice() {
            [keyword, name, rules @ ..] if keyword.eq_ignore_ascii_case(b"user") => {
                self.declare(name, rules)
            }
            _ => bail!("The line should start with user keyword followed by the username"),
        }
    }
}

impl Users {
    /// The users of `aclfile`, or else those of `requirepass` and the `user` lines.
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        if !config.has_acl_file() {
            return Self::declared(&config.users, config);
        }
        ensure!(config.users.is_empty(), "declare users in aclfile or in `user` lines, not both");
        let source = config.aclfile.display();
        let text = File::open(&config.aclfile).and_then(config::read_text);
        let text = text.map_err(|e| anyhow!("Error loading ACLs, opening file '{source}': {e}"))?;
        let (mut reader, mut faults) = (Reader::new(b"", config), Vec::new());
        for (number, line) in config::lines(&text) {
            let read = line.map_err(anyhow::Error::msg).and_then(|line| reader.read_line(line));
            let is_pasted = line.is_ok_and(|line| String::from_utf8_lossy(line).contains('\u{a0}'));
            let hint = if is_pasted { "; the line has a no-break space" } else { "" };
            faults.extend(read.err().map(|fault| format!("{source}:{number}: {fault}{hint}.")));
            if faults.len() == MAX_FAULTS {
                break;
            }
        }
        ensure!(
            faults.is_empty(),
            "{} WARNING: ACL errors detected, no change to the previously active ACL rules was \
             performed",
            faults.join(" ")
        );
        Ok(reader.users)
    }

    fn declared(lines: &[Line], config: &Config) -> anyhow::Result<Self> {
        let mut reader = Reader::new(&config.requirepass, config);
        for (name, rules) in lines.iter().filter_map(|line| line.split_first()) {
            let place = || format!("the configuration of user '{}'", name.escape_ascii());
            reader.declare(name, rules).map_err(|fault| fault.context(place()))?;
        }
        Ok(reader.users)
    }

    /// Replaces the ACL file, unless it could not hold these users as they are.
    pub fn save(&self, config: &Config) -> anyhow::Result<()> {
        let (mut reader, mut text) = (Reader::new(b"", config), Vec::new());
        for user in self.iter() {
            let line = user.line(Form::Stored);
            ensure!(
                reader.read_line(&line).is_ok() && reader.users.has_the_like_of(user),
                "user '{}' has an empty name, or a rule in a selector that ends with ')'",
                user.name().escape_ascii()
            );
            text.extend(line);
            text.push(b'\n');
        }
        Ok(config::replace_file(&config.aclfile, &text, 0o770)?)
    }

    /// The `user` lines that the configuration file needs.
    pub fn lines_for(&self, file: &Rewrite, config: &Config) -> anyhow::Result<Vec<Line>> {
        if config.has_acl_file() {
            return Ok(Vec::new());
        }
        let (included, mut lines) = (file.included_users(), Vec::new());
        let implied = Self::declared(included, config)?;
        for name in included.iter().map(|line| &line[0]) {
            ensure!(
                self.get(name).is_some_and(|user| implied.has_the_like_of(user)),
                "user '{}' has changed, and an included file declares it",
                name.escape_ascii()
            );
        }
        for user in self.iter() {
            // A needless line for the default user would override later edits to `requirepass`.
            let is_kept = user.name() == DEFAULT_USER && file.declares_user(DEFAULT_USER);
            if is_kept || !implied.has_the_like_of(user) {
                lines.push(user.declaration(Form::Stored));
            }
        }
        Ok(lines)
    }

    fn has_the_like_of(&self, user: &User) -> bool {
        let declare = |user: &User| user.declaration(Form::Stored);
        self.get(user.name()).is_some_and(|ours| declare(ours) == declare(user))
    }
}

impl Config {
    pub fn has_acl_file(&self) -> bool {
        !self.aclfile.as_os_str().is_empty()
    }
}

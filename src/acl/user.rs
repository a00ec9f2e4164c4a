//! A user: its passwords and its selectors.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::{Denial, Form, RuleError, Selector, hex};
use crate::command::Command;
use crate::config::{Config, Line};
use crate::resp::Args;
use crate::session::login::Account;
use crate::session::{Interests, Topic};

#[derive(Clone, Copy)]
pub struct PasswordHash([u8; 32]);

impl PasswordHash {
    pub fn of(password: &[u8]) -> Self {
        Self(Sha256::digest(password).into())
    }

    fn parse(text: &[u8]) -> Result<Self, RuleError> {
        let digit = |digit| b"0123456789abcdef".iter().position(|&known| known == digit);
        let byte = |&[high, low]: &[u8; 2]| Some((digit(high)? << 4 | digit(low)?) as u8);
        let (pairs, []) = text.as_chunks() else { return Err(RuleError::BadHash) };
        let bytes: Option<Vec<_>> = pairs.iter().map(byte).collect();
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(RuleError::BadHash)
    }
}

/// Why a list of rules was not applied.
#[derive(Debug)]
pub enum BadRules {
    /// The selector that starts with this word has no end.
    Unclosed(Vec<u8>),
    Refused(Vec<u8>, RuleError),
}

#[derive(Clone)]
pub struct User {
    name: Vec<u8>,
    is_enabled: bool,
    takes_any_password: bool,
    passwords: Vec<PasswordHash>,
    /// Only reported, since every payload is checked.
    skips_sanitizing: bool,
    /// The first holds the rules that are outside parentheses.
    selectors: Vec<Selector>,
}

impl Account for User {
    fn name(&self) -> &[u8] {
        &self.name
    }
}

fn blank_selector(config: &Config) -> Selector {
    Selector::new(config.acl_pubsub_default == "allchannels")
}

impl User {
    /// One that is off and may run nothing.
    pub fn new(name: &[u8], config: &Config) -> Self {
        Self {
            name: name.into(),
            is_enabled: false,
            takes_any_password: false,
            passwords: Vec::new(),
            skips_sanitizing: false,
            selectors: vec![blank_selector(config)],
        }
    }

    /// This user with all of the rules applied. A selector may span several of them.
    pub fn with_rules(
        mut self,
        rules: impl IntoIterator<Item: AsRef<[u8]>>,
        config: &Config,
    ) -> Result<Self, BadRules> {
        for rule in join_selectors(rules)? {
            if let Err(error) = self.apply(&rule, config) {
                return Err(BadRules::Refused(rule, error));
            }
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &[u8], config: &Config) -> Result<(), RuleError> {
        match (rule.to_ascii_lowercase().as_slice(), rule) {
            (b"", _) => {}
            (b"on", _) => self.is_enabled = true,
            (b"off", _) => self.is_enabled = false,
            (b"sanitize-payload", _) => self.skips_sanitizing = false,
            (b"skip-sanitize-payload", _) => self.skips_sanitizing = true,
            (b"nopass", _) => self.require_password(b""),
            (b"resetpass", _) => (self.takes_any_password, self.passwords) = (false, Vec::new()),
            (b"clearselectors", _) => self.selectors.truncate(1),
            (b"reset", _) => *self = Self::new(&self.name, config),
            (_, [b'>', password @ ..]) => self.add_password(PasswordHash::of(password)),
            (_, [b'#', hash @ ..]) => self.add_password(PasswordHash::parse(hash)?),
            (_, [b'<', password @ ..]) => self.remove_password(PasswordHash::of(password))?,
            (_, [b'!', hash @ ..]) => self.remove_password(PasswordHash::parse(hash)?)?,
            (_, [b'(', rules @ .., b')']) => {
                let mut selector = blank_selector(config);
                let mut rules = rules.split(|&byte| byte == b' ').filter(|rule| !rule.is_empty());
                rules.try_for_each(|rule| selector.apply(rule))?;
                self.selectors.push(selector);
            }
            _ => self.selectors[0].apply(rule)?,
        }
        Ok(())
    }

    /// Makes this the only password. The empty one stands for any, as in `requirepass`.
    pub fn require_password(&mut self, password: &[u8]) {
        self.takes_any_password = password.is_empty();
        self.passwords.clear();
        self.passwords.extend((!password.is_empty()).then(|| PasswordHash::of(password)));
    }

    fn add_password(&mut self, hash: PasswordHash) {
        self.takes_any_password = false;
        if !self.has_password(hash) {
            self.passwords.push(hash);
        }
    }

    fn remove_password(&mut self, hash: PasswordHash) -> Result<(), RuleError> {
        if !self.has_password(hash) {
            return Err(RuleError::NoSuchPassword);
        }
        self.passwords.retain(|known| known.0 != hash.0);
        Ok(())
    }

    /// Takes the same time whichever password matches, and however nearly.
    fn has_password(&self, hash: PasswordHash) -> bool {
        let matches = self.passwords.iter().map(|known| known.0.ct_eq(&hash.0));
        matches.fold(Choice::from(0), |any, matches| any | matches).into()
    }

    pub fn accepts(&self, password: PasswordHash) -> bool {
        (self.has_password(password) | self.takes_any_password) & self.is_enabled
    }

    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    pub fn takes_any_password(&self) -> bool {
        self.takes_any_password
    }

    /// Why no selector allows the command, if none does.
    #[inline]
    pub fn denial(&self, command: &Command, args: Args) -> Option<Denial> {
        let mut denials = self.selectors.iter().map(|selector| selector.denial(command, args));
        denials.try_fold(None, |most_telling, denial| Some(most_telling.max(Some(denial?))))?
    }

    /// Whether a selector that allows the command also lets it read any key at all.
    pub fn may_read_every_key(&self, command: &Command, args: Args) -> bool {
        self.selectors.iter().any(|it| it.reads_every_key() && it.denial(command, args).is_none())
    }

    pub fn may_listen_to(&self, interests: &Interests) -> bool {
        Topic::ALL.into_iter().zip(&interests.names).all(|(topic, names)| {
            names.iter().all(|name| self.selectors.iter().any(|it| it.allows_channel(topic, name)))
        })
    }

    pub fn is_unrestricted(&self) -> bool {
        self.selectors.iter().any(Selector::allows_everything)
    }

    pub fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.is_enabled { "on" } else { "off" }];
        flags.extend(self.takes_any_password.then_some("nopass"));
        flags.push(if self.skips_sanitizing {
            "skip-sanitize-payload"
        } else {
            "sanitize-payload"
        });
        flags
    }

    pub fn password_hashes(&self) -> impl ExactSizeIterator<Item = String> {
        self.passwords.iter().map(|hash| hex(&hash.0))
    }

    /// The rules outside parentheses, and the further selectors.
    pub fn selectors(&self) -> (&Selector, &[Selector]) {
        self.selectors.split_first().expect("the first is never removed")
    }

    /// The name, then rules that make this user from a new one. A selector is one word.
    pub fn declaration(&self, form: Form) -> Line {
        let (root, others) = self.selectors();
        let mut words = vec![self.name.clone()];
        words.extend(self.flags().into_iter().map(Vec::from));
        words.extend(self.password_hashes().map(|hash| format!("#{hash}").into_bytes()));
        words.extend(root.rules(form));
        let enclose = |rules: Line| [b"(", &rules.join(&b' ')[..], b")"].concat();
        words.extend(others.iter().map(|selector| enclose(selector.rules(form))));
        words
    }

    /// A line of ACL LIST or of the ACL file.
    pub fn line(&self, form: Form) -> Vec<u8> {
        [b"user ", &self.declaration(form).join(&b' ')[..]].concat()
    }
}

/// Makes one word of each selector.
fn join_selectors(words: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Line, BadRules> {
    let (mut rules, mut open) = (Line::new(), Line::new());
    for word in words {
        open.push(word.as_ref().into());
        if !open[0].starts_with(b"(") || word.as_ref().ends_with(b")") {
            rules.push(std::mem::take(&mut open).join(&b' '));
        }
    }
    open.into_iter().next().map_or(Ok(rules), |start| Err(BadRules::Unclosed(start)))
}

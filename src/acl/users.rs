//! All of a server's users.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::User;
use crate::config::Config;
use crate::session::login::{Account, DEFAULT_USER};

/// By name. There is always a default user.
#[derive(Clone)]
pub struct Users(BTreeMap<Vec<u8>, Arc<User>>);

impl Users {
    /// Just the default user, who may do anything with this password, or with any if it is empty.
    pub fn new(password: &[u8], config: &Config) -> Self {
        let user = User::new(DEFAULT_USER, config).with_rules(["on", "~*", "&*", "+@all"], config);
        let mut user = user.expect("the rules are valid");
        user.require_password(password);
        Self([(DEFAULT_USER.into(), user.into())].into())
    }

    pub fn get(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.0.get(name)
    }

    pub fn default_user(&self) -> &Arc<User> {
        &self.0[DEFAULT_USER]
    }

    /// Whether a client is the default user with no need to log in.
    pub fn is_open(&self) -> bool {
        self.default_user().is_enabled() && self.default_user().takes_any_password()
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<User>> + Clone {
        self.0.values()
    }

    /// Adds a user, or replaces the one of that name.
    pub fn put(&mut self, user: User) {
        self.0.insert(user.name().into(), user.into());
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        name != DEFAULT_USER && self.0.remove(name).is_some()
    }
}

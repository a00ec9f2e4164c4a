//! Choosing keys to evict.

use super::Keyspace;
use crate::config::Config;

impl Keyspace {
    /// Takes the eviction settings, before each run of commands.
    #[inline]
    pub fn apply_policy(&mut self, _config: &Config) {}
}

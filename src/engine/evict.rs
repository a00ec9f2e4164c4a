//! Keeps the server within `maxmemory`.

use super::{Engine, Worker};
use crate::config::Config;

#[derive(Default)]
pub struct Budget {}

impl Engine {
    /// Whether commands that may take more memory must be refused.
    #[inline]
    pub fn is_out_of_memory(&self, _config: &Config) -> bool {
        false
    }
}

impl Worker {
    /// Whether clients must wait for eviction to catch up.
    #[inline]
    pub(super) fn awaits_eviction(&self) -> bool {
        false
    }

    /// Called after each batch of clients' commands is submitted, and at the end of each turn.
    #[inline]
    pub(super) fn make_room(&mut self) {}
}

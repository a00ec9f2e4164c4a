//! The one order, and who runs a shard: inboxes, lending and wake-ups. It knows nothing of
//! commands, so that the same source can run under a model checker.

mod doorbell;
mod inbox;
#[cfg(test)]
mod model;

use std::sync::{Mutex, MutexGuard, atomic};

pub use doorbell::Doorbell;
pub use inbox::{Gathering, Inboxes, Runner};

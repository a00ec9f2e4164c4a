//! Who listens to what, and the messages on their way to them.

mod channels;
mod mail;
mod trackers;

pub use channels::{Audience, Channels};
pub use mail::{Addressee, Delivery, Mail, Pushes};
pub use trackers::{Tracker, Trackers};

/// Every subscriber and tracking client. All shards share one, and only a command that holds them
/// all may change it, so reading it takes no lock.
#[derive(Default)]
pub struct Hub {
    pub channels: Channels,
    pub trackers: Trackers,
}

impl Hub {
    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.trackers.is_empty()
    }
}

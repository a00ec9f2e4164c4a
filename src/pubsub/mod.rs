//! Who listens to what, and the messages on their way to them.

mod channels;
mod mail;
mod trackers;

use std::sync::Arc;

pub use channels::{Audience, Channels};
pub use mail::{Addressee, Delivery, Mail, Pushes};
pub use trackers::{Tracker, Trackers};

use crate::session::Session;

/// Every subscriber, tracking client and monitor. All shards share one, and only a command that holds them
/// all may change it, so reading it takes no lock.
#[derive(Default)]
pub struct Hub {
    pub channels: Channels,
    pub trackers: Trackers,
    pub monitors: Vec<Arc<Session>>,
}

impl Hub {
    pub fn is_empty(&self) -> bool {
        self.channels.is_empty() && self.trackers.is_empty() && self.monitors.is_empty()
    }

    pub fn show_monitors(&self, line: &str, mail: &mut Mail) {
        self.monitors.iter().for_each(|monitor| mail.send_to(monitor, |text| text.simple(line)));
    }
}

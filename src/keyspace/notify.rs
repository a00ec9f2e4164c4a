//! Keyspace notifications: the channels and messages that an event is published as.

use smallvec::SmallVec;

use super::listeners::hub_of;
use super::{Event, Keyspace};
use crate::config::EventClasses;
use crate::resp::Args;
use crate::session::Topic;

type Text = SmallVec<[u8; 128]>;

fn join<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Text {
    let mut text = Text::new();
    pieces.into_iter().for_each(|piece| text.extend_from_slice(piece));
    text
}

/// Names as `3:one,5:three`, which is unambiguous whatever bytes they hold.
fn measured<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Text {
    let (mut text, mut digits) = (Text::new(), itoa::Buffer::new());
    for name in names {
        text.extend((!text.is_empty()).then_some(b','));
        text.extend_from_slice(digits.format(name.len()).as_bytes());
        text.push(b':');
        text.extend_from_slice(name);
    }
    text
}

impl Keyspace {
    pub(super) fn publish_event(
        &mut self,
        enabled: EventClasses,
        event: Event,
        db: usize,
        key: &[u8],
        subkeys: Args,
    ) {
        let (class, name) = event.class_and_name();
        let Some(hub) = hub_of(&self.shards).filter(|_| enabled.intersects(class)) else { return };
        let (mail, name, mut digits) = (self.round.mail(), name.as_bytes(), itoa::Buffer::new());
        let db = digits.format(db).as_bytes();
        let mut publish = |kind: &str, subject: &[&[u8]], message: &[u8]| {
            let heading = [b"__", kind.as_bytes(), b"@", db, b"__:"];
            let channel = join(heading.iter().chain(subject).copied());
            hub.channels.publish(Topic::Channel, &channel, (message, None), mail);
        };
        if enabled.contains(EventClasses::KEYSPACE) {
            publish("keyspace", &[key], name);
        }
        if enabled.contains(EventClasses::KEYEVENT) {
            publish("keyevent", &[name], key);
        }
        if subkeys.is_empty() {
            return;
        }
        let list = measured(subkeys.iter());
        if enabled.contains(EventClasses::SUBKEYSPACE) {
            publish("subkeyspace", &[key], &join([name, b"|", &list]));
        }
        if enabled.contains(EventClasses::SUBKEYEVENT) {
            publish("subkeyevent", &[name], &join([&measured([key])[..], b"|", &list]));
        }
        // A line feed ends the key in this channel's name.
        if enabled.contains(EventClasses::SUBKEYSPACE_ITEM) && !key.contains(&b'\n') {
            subkeys.iter().for_each(|it| publish("subkeyspaceitem", &[key, b"\n", it], name));
        }
        if enabled.contains(EventClasses::SUBKEYSPACE_EVENT) {
            publish("subkeyspaceevent", &[name, b"|", key], &list);
        }
    }
}

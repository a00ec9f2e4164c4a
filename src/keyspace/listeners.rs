//! The keyspace's side of pub/sub and tracking. Slots note what happens to keys while anyone
//! listens, and the notes become messages when the command ends.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Edit, Entry, Event, Keyspace, Round, Shard, Slot, Stored};
use crate::config::{Config, EventClasses};
use crate::pubsub::{Hub, Mail};
use crate::resp::{ArgStore, Args};
use crate::session::{Session, SessionFlags, Topic};
use crate::value::Type;

#[derive(Default)]
pub(super) struct Listeners {
    /// Whether events are noted: the one test that a change pays for when nobody listens.
    active: bool,
    is_monitored: bool,
    classes: EventClasses,
    pub max_tracked_keys: usize,
    /// The client whose command is running, and the one whose reads are to be remembered.
    pub client: Option<u64>,
    pub reader: Option<u64>,
    notes: Vec<Note>,
    /// A key for each note.
    keys: ArgStore,
    subkeys: ArgStore,
}

struct Note {
    event: Event,
    db: usize,
    subkeys: Range<usize>,
}

impl Round {
    #[inline]
    pub(super) fn is_heard(&self) -> bool {
        self.listeners.active
    }

    #[cold]
    fn note(&mut self, event: Event, key: &[u8]) {
        let Listeners { notes, keys, subkeys, .. } = &mut self.listeners;
        let first = notes.last().map_or(0, |last| last.subkeys.end);
        // A collection's first change is preceded by the event of its creation.
        let end = if event == Event::New { first } else { subkeys.len() };
        keys.push(key);
        notes.push(Note { event, db: self.db, subkeys: first..end });
    }
}

impl Slot<'_> {
    /// Tells listeners of an event. A change calls `changed` instead.
    #[inline]
    pub fn notify(&mut self, event: Event) {
        if self.round.is_heard() {
            self.round.note(event, self.key.bytes);
        }
    }

    /// What the key holds, for `notify_overwritten` once it holds something else.
    #[inline]
    pub fn type_if_heard(&self) -> Option<Type> {
        if self.round.is_heard() { self.entry().map(Entry::value_type) } else { None }
    }

    #[inline]
    pub fn notify_overwritten(&mut self, old: Option<Type>) {
        if old.is_some() {
            self.notify(Event::Overwritten);
            if old != self.type_if_heard() {
                self.notify(Event::TypeChanged);
            }
        }
    }
}

impl<T: Stored> Edit<'_, T> {
    /// Names fields that the key's next event concerns.
    #[inline]
    pub fn concerning<'a>(&mut self, subkeys: impl IntoIterator<Item = &'a [u8]>) {
        let listeners = &mut self.slot.round.listeners;
        if listeners.active {
            subkeys.into_iter().for_each(|subkey| listeners.subkeys.push(subkey));
        }
    }
}

/// The hub that these shards share, if anyone listens.
pub(super) fn hub_of(shards: &[Option<Box<Shard>>]) -> Option<&Hub> {
    shards.iter().flatten().next()?.hub.as_deref()
}

impl Keyspace {
    pub fn hub(&self) -> Option<&Hub> {
        hub_of(&self.shards)
    }

    /// Changes who listens. The caller holds every shard.
    pub fn edit_hub<R>(&mut self, edit: impl FnOnce(&mut Hub) -> R) -> R {
        let copies = self.shards_mut().filter_map(|shard| shard.hub.take());
        let mut shared = copies.reduce(|kept, _| kept).unwrap_or_default();
        let hub = Arc::get_mut(&mut shared).expect("the command holds every shard");
        let result = edit(hub);
        if hub.trackers.is_empty() {
            self.forget_readers(hub);
        }
        if !hub.is_empty() {
            self.shards_mut().for_each(|shard| shard.hub = Some(Arc::clone(&shared)));
        }
        self.review_listeners();
        self.meter.all.is_monitored.store(self.is_monitored(), Relaxed);
        result
    }

    /// Ends a client's subscriptions, tracking and monitoring. If it has any, the caller holds every shard.
    pub fn forget_listener(&mut self, session: &Session) {
        if session.is_listening() {
            self.edit_hub(|hub| {
                hub.channels.forget(session);
                hub.trackers.forget(session);
                hub.monitors.retain(|monitor| monitor.id != session.id);
            });
            session.set_flags(SessionFlags::MONITOR, false);
        }
    }

    /// Takes the settings for the shards at hand. Call it again when they change.
    pub fn listen(&mut self, config: &Config) {
        let listeners = &mut self.round.listeners;
        listeners.classes = config.notify_keyspace_events;
        listeners.max_tracked_keys = config.tracking_table_max_keys;
        self.review_listeners();
    }

    fn review_listeners(&mut self) {
        let notifying = !self.round.listeners.classes.is_empty();
        self.round.listeners.active =
            self.hub().is_some_and(|hub| notifying || !hub.trackers.is_empty());
        self.round.listeners.is_monitored = self.hub().is_some_and(|hub| !hub.monitors.is_empty());
    }

    #[inline]
    pub fn is_monitored(&self) -> bool {
        self.round.listeners.is_monitored
    }

    /// Sends the monitors a line, if any shard is at hand.
    pub fn show_monitors(&mut self, line: impl FnOnce() -> String) {
        hub_of(&self.shards).inspect(|hub| hub.show_monitors(&line(), self.round.mail()));
    }

    /// Says whose command runs next, if anyone's.
    #[inline]
    pub fn set_client(&mut self, id: Option<u64>) {
        self.round.listeners.client = id;
    }

    /// Publishes the message that follows the channel in `args`, and returns how many get it.
    pub fn publish(&mut self, topic: Topic, args: Args) -> usize {
        let Some(hub) = hub_of(&self.shards) else { return 0 };
        let message = (args.at(1), args.shared(1));
        hub.channels.publish(topic, args.at(0), message, self.round.mail())
    }

    /// Turns the events noted so far into messages.
    #[inline]
    pub(super) fn announce(&mut self) {
        if !self.round.listeners.notes.is_empty() {
            self.announce_notes();
        }
    }

    #[cold]
    fn announce_notes(&mut self) {
        let listeners = &mut self.round.listeners;
        let (classes, client) = (listeners.classes, listeners.client);
        let Listeners { notes, keys, subkeys, .. } = listeners;
        let (mut notes, mut keys, mut subkeys) = (take(notes), take(keys), take(subkeys));
        for (note, key) in notes.drain(..).zip(keys.all().iter()) {
            if !matches!(note.event, Event::Miss | Event::StreamState(_)) {
                self.invalidate(key, client.filter(|_| !note.event.is_expiry()));
            }
            self.publish_event(classes, note.event, note.db, key, subkeys.args(note.subkeys));
        }
        keys.clear();
        subkeys.clear();
        let listeners = &mut self.round.listeners;
        (listeners.notes, listeners.keys, listeners.subkeys) = (notes, keys, subkeys);
    }

    /// Takes what the commands so far have sent, if anything.
    #[inline]
    pub fn take_mail(&mut self) -> Option<Mail> {
        self.announce();
        (!self.round.mail.is_empty()).then(|| take(&mut self.round.mail))
    }
}

impl Round {
    /// The mail, ready for the running command to add to.
    pub(super) fn mail(&mut self) -> &mut Mail {
        self.mail.position = self.cause.position;
        &mut self.mail
    }
}

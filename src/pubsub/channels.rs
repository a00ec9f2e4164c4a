//! Subscriptions to channels, patterns and shard channels.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::{Addressee, Mail};
use crate::resp::Reply;
use crate::session::{Session, Topic};
use crate::text::glob;

/// One name's subscribers: each one's slot, by its core and id. Messages on their way share it.
#[derive(Clone, Default)]
pub struct Audience(BTreeMap<(usize, u64), usize>);

impl Audience {
    pub(super) fn on_core(&self, core: usize) -> impl Iterator<Item = Addressee> {
        let members = self.0.range((core, 0)..(core + 1, 0));
        members.map(|(&(core, id), &slot)| Addressee { id, core, slot })
    }

    pub(super) fn cores(&self) -> impl Iterator<Item = usize> {
        let first_from = |core| self.0.range((core, 0)..).next().map(|(&(core, _), _)| core);
        std::iter::successors(first_from(0), move |core| first_from(core + 1))
    }
}

#[derive(Default)]
pub struct Channels([BTreeMap<Vec<u8>, Arc<Audience>>; Topic::ALL.len()]);

impl Channels {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(BTreeMap::is_empty)
    }

    /// The names that have a subscriber.
    pub fn names(&self, topic: Topic) -> impl ExactSizeIterator<Item = &[u8]> {
        self.0[topic as usize].keys().map(Vec::as_slice)
    }

    pub fn subscribers(&self, topic: Topic, name: &[u8]) -> usize {
        self.0[topic as usize].get(name).map_or(0, |audience| audience.0.len())
    }

    pub fn subscribe(&mut self, session: &Session, topic: Topic, name: &[u8]) {
        if session.edit_interests(|own| own.names[topic as usize].insert(name.to_vec())) {
            let audience = self.0[topic as usize].entry(name.to_vec()).or_default();
            let address = session.address();
            Arc::make_mut(audience).0.insert((address.core, session.id), address.slot);
        }
    }

    pub fn unsubscribe(&mut self, session: &Session, topic: Topic, name: &[u8]) {
        if session.edit_interests(|own| own.names[topic as usize].remove(name)) {
            let table = &mut self.0[topic as usize];
            let audience = Arc::make_mut(table.get_mut(name).expect("it has this subscriber"));
            audience.0.remove(&(session.address().core, session.id));
            if audience.0.is_empty() {
                table.remove(name);
            }
        }
    }

    pub fn forget(&mut self, session: &Session) {
        for topic in Topic::ALL {
            let names = session.interests().names[topic as usize].clone();
            names.iter().for_each(|name| self.unsubscribe(session, topic, name));
        }
    }

    /// Sends a message to a channel or a shard channel, and returns how many get it. A `shared`
    /// copy of the message saves copying it for each.
    pub fn publish(
        &self,
        topic: Topic,
        channel: &[u8],
        (message, shared): (&[u8], Option<&Bytes>),
        mail: &mut Mail,
    ) -> usize {
        let mut send = |audience: &Arc<Audience>, heading: &[&[u8]]| {
            mail.send_to_all(audience, |push: &mut Reply| {
                push.push(heading.len() + 1);
                heading.iter().for_each(|word| push.bulk(word));
                match shared {
                    Some(shared) => push.bulk_shared(shared),
                    None => push.bulk(message),
                }
            });
            audience.0.len()
        };
        let direct = self.0[topic as usize].get(channel);
        if topic == Topic::ShardChannel {
            return direct.map_or(0, |audience| send(audience, &[b"smessage", channel]));
        }
        let mut receivers = direct.map_or(0, |audience| send(audience, &[b"message", channel]));
        for (pattern, audience) in &self.0[Topic::Pattern as usize] {
            if glob::matches(pattern, channel) {
                receivers += send(audience, &[b"pmessage", pattern, channel]);
            }
        }
        receivers
    }
}

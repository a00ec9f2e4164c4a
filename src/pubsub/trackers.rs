//! Clients that cache keys, and how they are told that one has changed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::Mail;
use crate::resp::Reply;
use crate::session::{Session, SessionFlags};

const CHANNEL: &str = "__redis__:invalidate";

#[derive(Clone)]
pub struct Tracker {
    pub session: Arc<Session>,
    /// The connection that is told in its place.
    pub redirect: Option<Arc<Session>>,
}

impl Tracker {
    /// Whether it wants to hear of a change made by the client `author`.
    pub fn hears_from(&self, author: Option<u64>) -> bool {
        author != Some(self.session.id) || !self.session.flags().contains(SessionFlags::NO_LOOP)
    }

    /// Says that these keys are stale; with `None`, that all are.
    pub fn invalidate(&self, keys: Option<&[&[u8]]>, mail: &mut Mail) {
        let target = self.redirect.as_ref().unwrap_or(&self.session);
        let redirected = self.redirect.is_some();
        if redirected && target.flags().intersects(SessionFlags::CLOSING) {
            return self.report_broken_redirect(target.id, mail);
        }
        // RESP2 has no pushes, so only a connection that expects messages can be told.
        let expects_messages = redirected && target.is_subscribed();
        mail.send_to(target, |push: &mut Reply| {
            let heading: &[&str] = match push.is_resp3() {
                true => &["invalidate"],
                false if expects_messages => &["message", CHANNEL],
                false => return,
            };
            push.push(heading.len() + 1);
            heading.iter().for_each(|word| push.bulk(word));
            match keys {
                Some(keys) => push.bulks(keys),
                None => push.null(),
            }
        });
    }

    fn report_broken_redirect(&self, id: u64, mail: &mut Mail) {
        self.session.set_flags(SessionFlags::BROKEN_REDIRECT, true);
        mail.send_to(&self.session, |push: &mut Reply| {
            if push.is_resp3() {
                push.push(2);
                push.bulk("tracking-redir-broken");
                push.int(id as i64);
            }
        });
    }
}

/// By session id.
type Group = BTreeMap<u64, Tracker>;

#[derive(Default)]
pub struct Trackers {
    all: Group,
    /// Those in BCAST mode, under each of their prefixes.
    prefixes: BTreeMap<Vec<u8>, Arc<Group>>,
    /// How many keys all shards remember readers of.
    pub remembered_keys: AtomicUsize,
}

impl Trackers {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Tracker> {
        self.all.values()
    }

    pub fn get(&self, id: u64) -> Option<&Tracker> {
        self.all.get(&id)
    }

    pub fn prefix_count(&self) -> usize {
        self.prefixes.len()
    }

    /// Adds a client with the prefixes that its session names, or renews it.
    pub fn add(&mut self, tracker: Tracker) {
        let id = tracker.session.id;
        for prefix in &tracker.session.interests().prefixes {
            let group = self.prefixes.entry(prefix.clone()).or_default();
            Arc::make_mut(group).insert(id, tracker.clone());
        }
        self.all.insert(id, tracker);
    }

    pub fn forget(&mut self, session: &Session) {
        session.set_flags(SessionFlags::TRACKING_STATE, false);
        self.all.remove(&session.id);
        for prefix in session.edit_interests(|own| std::mem::take(&mut own.prefixes)) {
            let group = Arc::make_mut(self.prefixes.get_mut(&prefix).expect("it has this client"));
            group.remove(&session.id);
            if group.is_empty() {
                self.prefixes.remove(&prefix);
            }
        }
    }

    /// Notes a change for the clients whose prefixes match the key.
    pub fn broadcast(&self, key: &[u8], author: Option<u64>, mail: &mut Mail) {
        for (prefix, group) in self.prefixes.iter().filter(|(prefix, _)| key.starts_with(prefix)) {
            mail.broadcasts.add(prefix, group, key.to_vec(), author);
        }
    }
}

/// A batch's changed keys under each prefix, which go out as one message.
#[derive(Default)]
pub(super) struct Broadcasts(BTreeMap<Vec<u8>, Broadcast>);

struct Broadcast {
    group: Arc<Group>,
    /// Each with its author, if just one client changed it.
    keys: BTreeMap<Vec<u8>, Option<u64>>,
}

impl Broadcasts {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, prefix: &[u8], group: &Arc<Group>, key: Vec<u8>, author: Option<u64>) {
        let fresh = || Broadcast { group: Arc::clone(group), keys: BTreeMap::new() };
        let broadcast = self.0.entry(prefix.to_vec()).or_insert_with(fresh);
        broadcast.group = Arc::clone(group);
        let known = broadcast.keys.entry(key).or_insert(author);
        *known = author.filter(|_| *known == author);
    }

    pub fn absorb(&mut self, other: Self) {
        for (prefix, Broadcast { group, keys }) in other.0 {
            keys.into_iter().for_each(|(key, author)| self.add(&prefix, &group, key, author));
        }
    }

    pub fn send(self, mail: &mut Mail) {
        for Broadcast { group, keys } in self.0.values() {
            let is_still_on = |it: &&Tracker| it.session.flags().contains(SessionFlags::BROADCAST);
            for tracker in group.values().filter(is_still_on) {
                let wanted = keys.iter().filter(|(_, author)| tracker.hears_from(**author));
                let wanted: Vec<_> = wanted.map(|(key, _)| key.as_slice()).collect();
                if !wanted.is_empty() {
                    tracker.invalidate(Some(&wanted), mail);
                }
            }
        }
    }
}

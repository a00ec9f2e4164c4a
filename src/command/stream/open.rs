//! Opening a stream or one of its groups for changes, and logging those in forms that Redis and
//! Valkey both replay alike.

use crate::keyspace::{Access, Edit, Event, Keyspace};
use crate::resp::Error;
use crate::value::Key;
use crate::value::stream::{Entries, Group, Id, Name, Parts, Stream};

/// A stream, for a command that Redis counts as a hit or a miss though it changes groups.
#[inline]
pub fn read_and_edit<'a>(
    keys: &'a mut Keyspace,
    key: Key<'a>,
) -> Result<Option<Edit<'a, Stream>>, Error> {
    keys.open(key, Access::Read).edit()
}

pub fn no_key_or_group(key: &[u8], group: &[u8], context: &str) -> Error {
    let key = Error::quoting("NOGROUP No such key '", key, "' or consumer group '");
    Error::new([key.text(), Error::quoting("", group, "'").text(), context.as_bytes()].concat())
}

pub fn no_group(key: &[u8], group: &[u8]) -> Error {
    let group = Error::quoting("NOGROUP No such consumer group '", group, "' for key name '");
    Error::new([group.text(), Error::quoting("", key, "'").text()].concat())
}

/// A stream that is known to have the group of this name.
pub struct OpenGroup<'a> {
    pub stream: Edit<'a, Stream>,
    pub name: &'a [u8],
    /// A consumer that was created, and that nothing in the log creates yet.
    unlogged: Option<Name>,
}

impl<'a> OpenGroup<'a> {
    #[inline]
    pub fn of(stream: Option<Edit<'a, Stream>>, name: &'a [u8]) -> Option<Self> {
        let stream = stream.filter(|it| it.groups.contains_key(name))?;
        Some(Self { stream, name, unlogged: None })
    }

    #[inline]
    pub fn required(keys: &'a mut Keyspace, key: Key<'a>, name: &'a [u8]) -> Result<Self, Error> {
        Self::of(read_and_edit(keys, key)?, name)
            .ok_or_else(|| no_key_or_group(key.bytes, name, ""))
    }

    #[inline]
    pub fn group(&self) -> &Group {
        &self.stream.groups[self.name]
    }

    #[inline]
    pub fn parts(&mut self) -> (&Entries, &mut Group) {
        let Parts { entries, groups, .. } = &mut **self.stream;
        (entries, groups.get_mut(self.name).expect("the group was found"))
    }

    /// Notes that a consumer was seen, creating it if need be. Call `log_new_consumer` at the end.
    #[inline]
    pub fn visit(&mut self, consumer: &[u8], now_ms: i64) -> Name {
        let (consumer, is_new) = self.parts().1.visit(consumer, now_ms);
        if is_new {
            self.stream.changed(Event::StreamState("xgroup-createconsumer"), 1);
            self.unlogged = Some(consumer.clone());
        }
        consumer
    }

    /// Logs the consumer that `visit` created, unless a claim has.
    #[inline]
    pub fn log_new_consumer(&mut self) {
        if let Some(consumer) = self.unlogged.take() {
            self.stream.log_under("XGROUP", "CREATECONSUMER", 2, |request| {
                request.bulk(self.name);
                request.bulk(&consumer);
            });
        }
    }

    /// Logs that an entry which exists is now the visited consumer's.
    #[inline]
    pub fn log_claim(&mut self, consumer: &[u8], id: Id, delivered_ms: i64, deliveries: u64) {
        self.unlogged = None;
        self.stream.log("XCLAIM", 10, |request| {
            request.bulk(self.name);
            request.bulk(consumer);
            request.bulk("0");
            request.id(id);
            request.bulk("TIME");
            request.bulk_int(delivered_ms);
            request.bulk("RETRYCOUNT");
            request.bulk_int(deliveries);
            request.bulk("FORCE");
            request.bulk("JUSTID");
        });
    }

    #[inline]
    pub fn log_progress(&mut self) {
        let progress = self.group().progress;
        self.stream.log_under("XGROUP", "SETID", 4, |request| {
            request.bulk(self.name);
            request.id(progress.last_id);
            request.bulk("ENTRIESREAD");
            // XSETID can push the count past what ENTRIESREAD takes.
            request.bulk_int(progress.read.and_then(|read| i64::try_from(read).ok()).unwrap_or(-1));
        });
    }
}

/// Counts and logs a group's having forgotten these entries.
pub fn note_acknowledged(stream: &mut Edit<Stream>, group: &[u8], ids: &[Id]) {
    if !ids.is_empty() {
        stream.changed_quietly(ids.len());
        stream.log("XACK", 1 + ids.len(), |request| {
            request.bulk(group);
            ids.iter().for_each(|&id| request.id(id));
        });
    }
}

//! XGROUP.

use super::open::{OpenGroup, no_group};
use super::{parse, retention};
use crate::command::{Call, Outcome};
use crate::keyspace::{Edit, Event, Keyspace, reclaim};
use crate::resp::Error;
use crate::value::Key;
use crate::value::stream::{Entries, Group, Id, Progress, Stream};

const NO_KEY: Error = Error::fixed(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to \
     use the MKSTREAM option to create an empty stream automatically.",
);

fn stream<'a>(keys: &'a mut Keyspace, key: Key<'a>) -> Result<Edit<'a, Stream>, Error> {
    keys.write(key).edit()?.ok_or(NO_KEY)
}

fn open<'a>(keys: &'a mut Keyspace, key: Key<'a>, name: &'a [u8]) -> Result<OpenGroup<'a>, Error> {
    OpenGroup::of(Some(stream(keys, key)?), name).ok_or_else(|| no_group(key.bytes, name))
}

/// Whether MKSTREAM was given, where it may be, and the value of ENTRIESREAD.
fn options(call: &Call, may_create: bool) -> Result<(bool, Option<u64>), Error> {
    let (mut creates, mut read, mut indexes) = (false, None, 5..call.args.len());
    while let Some(at) = indexes.next() {
        if may_create && call.args.is(at, "MKSTREAM") {
            creates = true;
        } else if call.args.is(at, "ENTRIESREAD") && indexes.next().is_some() {
            read = match call.int(at + 1)? {
                ..-1 => {
                    return Err(Error::fixed("ERR value for ENTRIESREAD must be positive or -1"));
                }
                count => u64::try_from(count).ok(),
            };
        } else {
            return Err(call.unknown_form());
        }
    }
    Ok((creates, read))
}

/// The progress of a group that is put at `id`, or with none at the stream's end.
fn progress(entries: &Entries, id: Option<Id>, read: Option<u64>) -> Progress {
    Progress { last_id: id.unwrap_or(entries.last_id), read: read.map(|it| it.min(entries.added)) }
}

pub fn create(call: &mut Call) -> Outcome {
    let ((creates, read), key, name) = (options(call, true)?, call.key(2), call.args.at(3));
    let excess = (call.args.len() > 8).then(|| call.unknown_form());
    let slot = call.keys.write(key);
    let is_new = slot.get::<Stream>()?.is_none();
    if let Some(error) = (is_new && !creates).then_some(NO_KEY).or(excess) {
        return Err(error);
    }
    let id = Some(call.args.at(4)).filter(|&id| id != b"$").map(parse::id).transpose()?;
    let mut stream = slot.edit_or_create::<Stream>()?;
    if stream.groups.contains_key(name) {
        return Err(Error::fixed("BUSYGROUP Consumer Group name already exists"));
    }
    if is_new {
        stream.producers.set_retention(retention(call.config));
    }
    let group = Group::new(progress(&stream.entries, id, read));
    stream.groups.insert(name.into(), Box::new(group));
    let event = if is_new { Event::Stream } else { Event::StreamState };
    stream.changed(event("xgroup-create"), 1);
    call.reply.ok();
    Ok(())
}

pub fn setid(call: &mut Call) -> Outcome {
    let ((_, read), key) = (options(call, false)?, call.key(2));
    let excess = (call.args.len() > 7).then(|| call.unknown_form());
    let mut open = open(call.keys, key, call.args.at(3))?;
    excess.map_or(Ok(()), Err)?;
    let id = Some(call.args.at(4)).filter(|&id| id != b"$");
    let id = id.map(|id| parse::id_or_edge(id, 0)).transpose()?;
    let (entries, group) = open.parts();
    group.progress = progress(entries, id, read);
    open.stream.changed(Event::StreamState("xgroup-setid"), 1);
    call.reply.ok();
    Ok(())
}

pub fn destroy(call: &mut Call) -> Outcome {
    let mut stream = stream(call.keys, call.key(2))?;
    let group = stream.groups.remove(call.args.at(3));
    call.reply.flag(group.is_some());
    if let Some(group) = group {
        reclaim::defer(Some(group.into_garbage()));
        stream.changed(Event::StreamState("xgroup-destroy"), 1);
        stream.wake_waiters();
    }
    Ok(())
}

pub fn createconsumer(call: &mut Call) -> Outcome {
    let (key, consumer, now_ms) = (call.key(2), call.args.at(4), call.keys.now_ms());
    let mut open = open(call.keys, key, call.args.at(3))?;
    let is_new = !open.group().consumers().contains_key(consumer);
    if is_new {
        open.visit(consumer, now_ms);
        open.log_new_consumer();
    }
    call.reply.flag(is_new);
    Ok(())
}

pub fn delconsumer(call: &mut Call) -> Outcome {
    let mut open = open(call.keys, call.key(2), call.args.at(3))?;
    let pending = open.parts().1.remove_consumer(call.args.at(4));
    if pending.is_some() {
        open.stream.changed(Event::StreamState("xgroup-delconsumer"), 1);
    }
    call.reply.count(pending.unwrap_or(0));
    Ok(())
}

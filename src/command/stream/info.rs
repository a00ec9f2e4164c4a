//! XINFO and XPENDING.

use either::Either;

use super::open::{no_group, no_key_or_group};
use super::parse;
use crate::command::{Call, Outcome};
use crate::resp::{Error, Reply};
use crate::value::stream::{Consumer, Entries, Group, Id, Pending, Stream};

impl Reply {
    /// Writes a map's key, for its value to follow.
    fn named(&mut self, name: &str) -> &mut Self {
        self.bulk(name);
        self
    }
}

/// How many elements of each list FULL is to show, or nothing without it.
fn full_count(call: &Call) -> Result<Option<usize>, Error> {
    const BY_DEFAULT: usize = 10;
    match call.args.len() {
        3 => Ok(None),
        4 if call.args.is(3, "FULL") => Ok(Some(BY_DEFAULT)),
        6 if call.args.is(3, "FULL") && call.args.is(4, "COUNT") => {
            Ok(Some(match call.int(5)? {
                ..0 => BY_DEFAULT,
                0 => usize::MAX,
                count => count as usize,
            }))
        }
        _ => Err(call.unknown_form()),
    }
}

pub fn stream(call: &mut Call) -> Outcome {
    let (full, now_ms) = (full_count(call), call.keys.now_ms());
    let stream = call.keys.read::<Stream>(call.key(2))?.ok_or(Error::NO_SUCH_KEY)?;
    let (full, entries, reply) = (full?, &stream.entries, &mut *call.reply);
    reply.map(if full.is_some() { 15 } else { 16 });
    write_totals(stream, now_ms, reply);
    if let Some(count) = full {
        reply.named("entries").list_of(entries.from(Id::MIN).take(count), Reply::entry);
        reply.named("groups").list_of(stream.groups.iter(), |reply, (name, group)| {
            write_full_group(name, group, entries, count, reply);
        });
        return Ok(());
    }
    reply.named("groups").count(stream.groups.len());
    for (name, entry) in [("first-entry", entries.first()), ("last-entry", entries.last())] {
        match entry {
            Some(entry) => reply.named(name).entry(entry),
            None => reply.named(name).null(),
        }
    }
    Ok(())
}

fn write_totals(stream: &Stream, now_ms: i64, reply: &mut Reply) {
    let (entries, producers) = (&stream.entries, &stream.producers);
    let tracked: Vec<_> = producers.counts(now_ms).collect();
    reply.named("length").count(entries.len());
    reply.named("radix-tree-keys").count(entries.blocks().len());
    // There is no tree: the nodes are the blocks and the one index over them.
    reply.named("radix-tree-nodes").count(entries.blocks().len() + 1);
    reply.named("last-generated-id").id(entries.last_id);
    reply.named("max-deleted-entry-id").id(entries.max_deleted);
    reply.named("entries-added").int(entries.added as i64);
    reply.named("recorded-first-entry-id").id(entries.first_id());
    reply.named("idmp-duration").int(producers.retention().seconds as i64);
    reply.named("idmp-maxsize").count(producers.retention().tokens);
    reply.named("pids-tracked").count(tracked.len());
    reply.named("iids-tracked").count(tracked.iter().sum());
    reply.named("iids-added").int(producers.added as i64);
    reply.named("iids-duplicates").int(producers.duplicates as i64);
}

fn write_progress(group: &Group, entries: &Entries, reply: &mut Reply) {
    reply.named("last-delivered-id").id(group.progress.last_id);
    reply.named("entries-read").int_or_null(group.progress.read.map(|read| read as i64));
    reply.named("lag").int_or_null(group.progress.lag(entries));
}

/// A pending entry's ID, owner, `time` and delivery count.
fn write_pending(id: Id, pending: &Pending, time: i64, reply: &mut Reply) {
    reply.array(4);
    reply.id(id);
    reply.bulk(pending.owner.as_deref().unwrap_or_default());
    reply.int(time);
    reply.int(pending.deliveries as i64);
}

fn write_full_group(
    name: &[u8],
    group: &Group,
    entries: &Entries,
    count: usize,
    reply: &mut Reply,
) {
    reply.map(8);
    reply.named("name").bulk(name);
    write_progress(group, entries, reply);
    reply.named("pel-count").count(group.pending().len());
    reply.named("nacked-count").count(group.released());
    reply.named("pending").list_of(group.pending().iter().take(count), |reply, (&id, pending)| {
        write_pending(id, pending, pending.delivered_ms, reply);
    });
    reply.named("consumers").list_of(group.consumers().iter(), |reply, (name, consumer)| {
        reply.map(5);
        reply.named("name").bulk(name);
        reply.named("seen-time").int(consumer.seen_ms);
        reply.named("active-time").int(consumer.active_ms.unwrap_or(-1));
        reply.named("pel-count").count(consumer.pending().len());
        reply.named("pending").list_of(consumer.pending().iter().take(count), |reply, id| {
            reply.array(3);
            reply.id(*id);
            reply.int(group.pending()[id].delivered_ms);
            reply.int(group.pending()[id].deliveries as i64);
        });
    });
}

pub fn groups(call: &mut Call) -> Outcome {
    let stream = call.keys.read::<Stream>(call.key(2))?.ok_or(Error::NO_SUCH_KEY)?;
    call.reply.list_of(stream.groups.iter(), |reply, (name, group)| {
        reply.map(6);
        reply.named("name").bulk(name);
        reply.named("consumers").count(group.consumers().len());
        reply.named("pending").count(group.pending().len());
        write_progress(group, &stream.entries, reply);
    });
    Ok(())
}

pub fn consumers(call: &mut Call) -> Outcome {
    let (key, name, now_ms) = (call.key(2), call.args.at(3), call.keys.now_ms());
    let stream = call.keys.read::<Stream>(key)?.ok_or(Error::NO_SUCH_KEY)?;
    let group = stream.groups.get(name).ok_or_else(|| no_group(key.bytes, name))?;
    let since = |then: i64| now_ms.saturating_sub(then).max(0);
    call.reply.list_of(group.consumers().iter(), |reply, (name, consumer)| {
        reply.map(4);
        reply.named("name").bulk(name);
        reply.named("pending").count(consumer.pending().len());
        reply.named("idle").int(since(consumer.seen_ms));
        reply.named("inactive").int(consumer.active_ms.map_or(-1, since));
    });
    Ok(())
}

/// Which pending entries XPENDING is to list.
struct Filter<'a> {
    min_idle_ms: i64,
    start: Id,
    end: Id,
    count: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Filter<'a> {
    fn parse(call: &Call<'a>) -> Result<Self, Error> {
        let args = call.args;
        if !(6..=9).contains(&args.len()) {
            return Err(Error::SYNTAX);
        }
        let (min_idle_ms, at) = if args.is(3, "IDLE") { (call.int(4)?, 5) } else { (0, 3) };
        args.get(at + 2).ok_or(Error::SYNTAX)?;
        let count = parse::count(call, at + 2)?;
        let (start, end) = (parse::start(args.at(at))?, parse::end(args.at(at + 1))?);
        Ok(Self { min_idle_ms, start, end, count, consumer: args.get(at + 3) })
    }

    fn write(&self, group: &Group, now_ms: i64, reply: &mut Reply) {
        let all = group.pending();
        let from_start = match self.consumer.map(|name| group.consumers().get(name)) {
            None => Either::Left(all.range(self.start..)),
            Some(Some(it)) => {
                Either::Right(it.pending().range(self.start..).map(|id| (id, &all[id])))
            }
            Some(None) => return reply.array(0),
        };
        let within = from_start.take_while(|&(&id, _)| id <= self.end);
        let idle = within.filter(|(_, pending)| pending.has_idled(self.min_idle_ms, now_ms));
        reply.list_of(idle.take(self.count), |reply, (&id, pending)| {
            write_pending(id, pending, pending.idle_ms(now_ms).unwrap_or(-1), reply);
        });
    }
}

fn write_summary(group: &Group, reply: &mut Reply) {
    let pending = group.pending();
    reply.array(4);
    reply.count(pending.len());
    let Some(((first, _), (last, _))) = pending.get_min().zip(pending.get_max()) else {
        reply.null();
        reply.null();
        return reply.null_array();
    };
    reply.id(*first);
    reply.id(*last);
    let is_owner = |(_, consumer): &(_, &Consumer)| !consumer.pending().is_empty();
    reply.list_of(group.consumers().iter().filter(is_owner), |reply, (name, consumer)| {
        reply.array(2);
        reply.bulk(name);
        reply.bulk_int(consumer.pending().len());
    });
}

pub fn xpending(call: &mut Call) -> Outcome {
    let filter = (call.args.len() > 3).then(|| Filter::parse(call)).transpose()?;
    let (key, name, now_ms) = (call.key(1), call.args.at(2), call.keys.now_ms());
    let group = call.keys.read::<Stream>(key)?.and_then(|stream| stream.groups.get(name));
    let group = group.ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    match filter {
        Some(filter) => filter.write(group, now_ms, call.reply),
        None => write_summary(group, call.reply),
    }
    Ok(())
}

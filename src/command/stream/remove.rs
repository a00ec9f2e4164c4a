//! Acknowledging and deleting entries by ID.

use super::open::{OpenGroup, note_acknowledged, read_and_edit};
use super::parse::{self, Ids};
use crate::command::{Call, Outcome};
use crate::keyspace::{Edit, Event};
use crate::resp::Reply;
use crate::value::stream::{Id, References, Stream};

/// What XDELEX and XACKDEL say of an ID.
const ABSENT: i64 = -1;
const DELETED: i64 = 1;
const STILL_NEEDED: i64 = 2;

pub fn xack(call: &mut Call) -> Outcome {
    let (key, mut count) = (call.key(1), 0);
    if let Some(mut open) = OpenGroup::of(read_and_edit(call.keys, key)?, call.args.at(2)) {
        let (ids, (_, group)) = (parse::ids(call.args.from(3))?, open.parts());
        count = ids.into_iter().filter(|&id| group.acknowledge(id)).count();
        open.stream.changed_quietly(count);
    }
    call.reply.count(count);
    Ok(())
}

pub fn xdel(call: &mut Call) -> Outcome {
    let mut deleted = Ids::new();
    if let Some(mut stream) = call.keys.write(call.key(1)).edit::<Stream>()? {
        deleted = parse::ids(call.args.from(2))?;
        deleted.retain(|id| stream.entries.delete(*id));
        note_deleted(&mut stream, &deleted);
    }
    call.reply.count(deleted.len());
    Ok(())
}

fn note_deleted(stream: &mut Edit<Stream>, ids: &[Id]) {
    if !ids.is_empty() {
        stream.changed(Event::Stream("xdel"), ids.len());
        stream.log("XDEL", ids.len(), |request| ids.iter().for_each(|&id| request.id(id)));
    }
}

/// Deletes each entry that `references` lets go, after `group`, if given, has acknowledged it.
fn delete_each(
    stream: &mut Edit<Stream>,
    group: Option<&[u8]>,
    references: References,
    ids: &[Id],
    reply: &mut Reply,
) {
    let (mut acknowledged, mut deleted, mut forgotten) = (Ids::new(), Ids::new(), Vec::new());
    for &id in ids {
        if let Some(name) = group {
            if !stream.groups.get_mut(name).is_some_and(|group| group.acknowledge(id)) {
                reply.int(ABSENT);
                continue;
            }
            acknowledged.push(id);
        }
        let forgot = |name: &_| forgotten.push((Clone::clone(name), id));
        if !references.release(&mut stream.groups, id, forgot) {
            reply.int(STILL_NEEDED);
        } else if stream.entries.delete(id) {
            deleted.push(id);
            reply.int(DELETED);
        } else {
            reply.int(if group.is_some() { DELETED } else { ABSENT });
        }
    }
    note_acknowledged(stream, group.unwrap_or_default(), &acknowledged);
    forgotten.iter().for_each(|(name, id)| note_acknowledged(stream, name, &[*id]));
    note_deleted(stream, &deleted);
}

/// XDELEX, or with the index of a group's name, XACKDEL.
pub fn delete_with_options(call: &mut Call, group_at: Option<usize>) -> Outcome {
    let (key, group) = (call.key(1), group_at.map(|at| call.args.at(at)));
    let parsed = parse::deletion(call, group_at.unwrap_or(1) + 1);
    let stream = match group {
        Some(_) => read_and_edit(call.keys, key)?,
        None => call.keys.write(key).edit::<Stream>()?,
    };
    let (references, ids) = parsed?;
    call.reply.array(ids.len());
    match stream.filter(|stream| group.is_none_or(|name| stream.groups.contains_key(name))) {
        Some(mut stream) => {
            let ids = parse::ids(call.args.slice(ids))?;
            delete_each(&mut stream, group, references, &ids, call.reply);
        }
        None => ids.for_each(|_| call.reply.int(ABSENT)),
    }
    Ok(())
}

//! Commands that read a hash.

use crate::command::sample::{Population, Request};
use crate::command::scan::scan_collection;
use crate::command::{Call, Outcome};
use crate::keyspace::{Access, Fields};
use crate::resp::Reply;
use crate::value::Collection;
use crate::value::hash::{Field, Hash};

/// Writes something about the value, if any, of each field that follows the key.
#[inline]
fn each_named(call: &mut Call, write: impl Fn(&mut Reply, Option<&[u8]>)) -> Outcome {
    let (names, now) = (call.args.from(2), call.keys.expiry_ms());
    let slot = call.keys.open_fields(call.key(1), Access::Read, Fields::Named(names));
    let hash = slot.get::<Hash>()?;
    for name in names.iter() {
        let field = hash.and_then(|hash| hash.get(name)).filter(|field| !field.is_due(now));
        write(call.reply, field.map(|field| field.value));
    }
    Ok(())
}

pub fn get(call: &mut Call) -> Outcome {
    each_named(call, |reply, value| reply.bulk_or_null(value))
}

pub fn get_each(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    get(call)
}

pub fn exists(call: &mut Call) -> Outcome {
    each_named(call, |reply, value| reply.flag(value.is_some()))
}

pub fn value_len(call: &mut Call) -> Outcome {
    each_named(call, |reply, value| reply.count(value.map_or(0, <[u8]>::len)))
}

pub fn len(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.read(call.key(1))?.map_or(0, Hash::len));
    Ok(())
}

/// Writes a header, and then something about every field that is not due.
#[inline]
fn each_live(
    call: &mut Call,
    header: impl Fn(&mut Reply, usize),
    write: impl Fn(&mut Reply, Field),
) -> Outcome {
    let now = call.keys.now_ms();
    let Some(hash) = call.keys.read::<Hash>(call.key(1))? else {
        header(call.reply, 0);
        return Ok(());
    };
    let live = || hash.iter().filter(|field| !field.is_due(now));
    header(call.reply, if hash.has_due(now) { live().count() } else { hash.len() });
    live().for_each(|field| write(call.reply, field));
    Ok(())
}

pub fn all(call: &mut Call) -> Outcome {
    each_live(call, Reply::map, |reply, field| {
        reply.bulk(field.name);
        reply.bulk(field.value);
    })
}

pub fn names(call: &mut Call) -> Outcome {
    each_live(call, Reply::array, |reply, field| reply.bulk(field.name))
}

pub fn values(call: &mut Call) -> Outcome {
    each_live(call, Reply::array, |reply, field| reply.bulk(field.value))
}

pub fn scan(call: &mut Call) -> Outcome {
    let now = call.keys.now_ms();
    scan_collection(call, |hash: &Hash, cursor, page| {
        hash.scan(cursor, page.count, |field| {
            if !field.is_due(now) {
                page.offer(field.name, Some(field.value));
            }
        })
    })
}

pub fn sample(call: &mut Call) -> Outcome {
    let request = Request::parse(call, Some("withvalues"))?;
    let now = call.keys.expiry_ms();
    let slot = call.keys.open_fields(call.key(1), Access::Read, Fields::Soonest(usize::MAX));
    let hash = slot.get::<Hash>()?;
    let Some(kept) = hash.filter(|hash| hash.has_due(now)) else {
        return request.answer(hash, call.reply);
    };
    let live = kept.iter().filter(|field| !field.is_due(now)).collect();
    let live = Hash::from_fields(live, true, super::limits(call.config));
    request.answer(live.as_ref().filter(|live| !live.is_empty()), call.reply)
}

impl Population for Hash {
    type Element<'a> = Field<'a>;

    fn size(&self) -> usize {
        self.len()
    }

    fn elements(&self) -> impl Iterator<Item = Field<'_>> {
        self.iter()
    }

    fn draw(&self) -> Field<'_> {
        self.random().expect("a stored hash has fields")
    }

    fn name<'a>(field: &'a Field) -> &'a [u8] {
        field.name
    }

    fn write_partner(field: Field, reply: &mut Reply) {
        reply.bulk(field.value);
    }
}

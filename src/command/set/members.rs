//! Commands on the members of one set.

use std::mem;

use super::{limits, write_members};
use crate::command::sample::{Population, Request};
use crate::command::scan::scan_collection;
use crate::command::{Call, Outcome, pop};
use crate::keyspace::{Edit, Event, Removal, reclaim};
use crate::resp::{Args, Error, Reply};
use crate::value::Collection;
use crate::value::set::{Limits, Member, Set};

/// SPOP picks the members that stay, once it takes this many for each of them.
const TAKEN_PER_SURVIVOR: usize = 5;

#[inline]
fn add_all(set: &mut Edit<Set>, members: Args, limits: Limits) -> usize {
    let target = &mut **set;
    if target.is_empty() {
        *target = Set::for_members(members.at(0), members.len(), limits);
    }
    target.reserve(members.len(), limits);
    let added = members.iter().filter(|member| target.insert(member, limits)).count();
    if added > 0 {
        set.changed(Event::Set("sadd"), added);
    }
    added
}

fn remove_all(set: Option<Edit<Set>>, members: Args) -> usize {
    let Some(mut set) = set else { return 0 };
    let removed = members.iter().filter(|member| set.remove(member)).count();
    if removed > 0 {
        set.changed(Event::Set("srem"), removed);
    }
    removed
}

pub fn add(call: &mut Call) -> Outcome {
    let mut set = call.keys.write(call.key(1)).edit_or_create()?;
    call.reply.count(add_all(&mut set, call.args.from(2), limits(call.config)));
    Ok(())
}

pub fn remove(call: &mut Call) -> Outcome {
    call.reply.count(remove_all(call.keys.write(call.key(1)).edit()?, call.args.from(2)));
    Ok(())
}

pub fn transfer(call: &mut Call) -> Outcome {
    let (source, target, member) = (call.key(1), call.key(2), call.args.from(3));
    let target_type = call.keys.write(target).get::<Set>().map(drop);
    let Some(set) = call.keys.write(source).into_ref::<Set>()? else {
        call.reply.flag(false);
        return Ok(());
    };
    target_type?;
    let found = set.contains(member.at(0));
    if found && source.bytes != target.bytes {
        remove_all(call.keys.write(source).edit()?, member);
        add_all(&mut call.keys.write(target).edit_or_create()?, member, limits(call.config));
    }
    call.reply.flag(found);
    Ok(())
}

pub fn pop(call: &mut Call) -> Outcome {
    if call.args.len() > 3 {
        return Err(Error::SYNTAX);
    }
    match (pop::count(call, 2)?, call.keys.write(call.key(1)).edit::<Set>()?) {
        (None, None) => call.reply.null(),
        (Some(_), None) | (Some(0), _) => call.reply.set(0),
        (None, Some(mut set)) => {
            let mark = call.reply.mark();
            set.pop(|member| call.reply.bulk(member));
            set.log("SREM", 1, |request| request.encoded(call.reply.since(mark)));
            set.changed(Event::Set("spop"), 1);
        }
        (Some(count), Some(mut set)) => {
            let count = count.min(set.len());
            call.reply.set(count);
            let mark = call.reply.mark();
            pop_many(&mut set, count, limits(call.config), call.reply);
            if set.is_empty() {
                set.log_removal(Removal::Implied);
            } else {
                set.log("SREM", count, |request| request.encoded(call.reply.since(mark)));
            }
            // Redis reads the key again to list a whole set.
            set.stats().hits += u64::from(set.is_empty());
            set.changed(Event::Set("spop"), count);
        }
    }
    Ok(())
}

fn pop_many(set: &mut Set, count: usize, limits: Limits, reply: &mut Reply) {
    let survivors = set.len() - count;
    if survivors * TAKEN_PER_SURVIVOR > count {
        return (0..count).for_each(|_| set.pop(|member| reply.bulk(member)));
    }
    let mut taken = mem::replace(set, set.empty_like());
    (0..survivors).for_each(|_| taken.pop(|member| _ = set.insert(member, limits)));
    taken.iter().for_each(|member| reply.bulk(member));
    reclaim::defer(taken.into_garbage());
}

pub fn len(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.read(call.key(1))?.map_or(0, Set::len));
    Ok(())
}

pub fn contains(call: &mut Call) -> Outcome {
    let set = call.keys.read::<Set>(call.key(1))?;
    for member in call.args.from(2).iter() {
        call.reply.flag(set.is_some_and(|set| set.contains(member)));
    }
    Ok(())
}

pub fn contains_each(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    contains(call)
}

pub fn all(call: &mut Call) -> Outcome {
    write_members(call.keys.read(call.key(1))?, call.reply);
    Ok(())
}

pub fn scan(call: &mut Call) -> Outcome {
    scan_collection(call, |set: &Set, cursor, page| {
        set.scan(cursor, page.count, |member| page.offer(&member, None))
    })
}

pub fn sample(call: &mut Call) -> Outcome {
    Request::parse(call, None)?.answer(call.keys.read::<Set>(call.key(1))?, call.reply)
}

impl Population for Set {
    type Element<'a> = Member<'a>;

    fn size(&self) -> usize {
        self.len()
    }

    fn elements(&self) -> impl Iterator<Item = Member<'_>> {
        self.iter()
    }

    fn draw(&self) -> Member<'_> {
        self.random().expect("a stored set has members")
    }

    fn name<'a>(member: &'a Member) -> &'a [u8] {
        member
    }
}

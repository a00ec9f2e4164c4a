//! Commands on given, random or scanned members of one sorted set.

use super::write_score;
use crate::command::sample::{Population, Request};
use crate::command::scan::scan_collection;
use crate::command::{Call, Outcome};
use crate::keyspace::Event;
use crate::resp::{Error, Reply};
use crate::text::number;
use crate::value::Collection;
use crate::value::zset::{Entry, Order, SortedSet};

pub fn len(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.read(call.key(1))?.map_or(0, SortedSet::len));
    Ok(())
}

pub fn score(call: &mut Call) -> Outcome {
    let set = call.keys.read::<SortedSet>(call.key(1))?;
    for member in call.args.from(2).iter() {
        write_score(set.and_then(|set| set.score(member)), call.reply);
    }
    Ok(())
}

pub fn scores(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    score(call)
}

pub fn rank(call: &mut Call, order: Order) -> Outcome {
    let with_score = match call.args.len() {
        3 => false,
        4 if call.args.is(3, "withscore") => true,
        4 => return Err(Error::SYNTAX),
        _ => return Err(call.command.wrong_arity()),
    };
    let found = call.keys.read::<SortedSet>(call.key(1))?.and_then(|set| {
        let (rank, score) = set.rank(call.args.at(2))?;
        Some((if order == Order::Ascending { rank } else { set.len() - 1 - rank }, score))
    });
    match (found, with_score) {
        (None, false) => call.reply.null(),
        (None, true) => call.reply.null_array(),
        (Some((rank, _)), false) => call.reply.count(rank),
        (Some((rank, score)), true) => {
            call.reply.array(2);
            call.reply.count(rank);
            call.reply.double(score);
        }
    }
    Ok(())
}

pub fn remove(call: &mut Call) -> Outcome {
    let mut removed = 0;
    if let Some(mut set) = call.keys.write(call.key(1)).edit::<SortedSet>()? {
        removed = call.args.from(2).iter().filter(|member| set.remove(member)).count();
        if removed > 0 {
            set.changed(Event::SortedSet("zrem"), removed);
        }
    }
    call.reply.count(removed);
    Ok(())
}

pub fn scan(call: &mut Call) -> Outcome {
    scan_collection(call, |set: &SortedSet, cursor, page| {
        // Redis spells the scores of its two encodings differently here.
        let format = if set.is_packed() { number::format_f64 } else { number::format_f64_in_full };
        set.scan(cursor, page.count, |entry| {
            if page.wants(entry.member) {
                page.push(entry.member);
                page.push(&format(entry.score));
            }
        })
    })
}

pub fn sample(call: &mut Call) -> Outcome {
    let request = Request::parse(call, Some("withscores"))?;
    request.answer(call.keys.read::<SortedSet>(call.key(1))?, call.reply)
}

impl Population for SortedSet {
    type Element<'a> = Entry<'a>;

    fn size(&self) -> usize {
        self.len()
    }

    /// Highest first, which is how Redis lists a whole set.
    fn elements(&self) -> impl Iterator<Item = Entry<'_>> {
        self.range(0..self.len(), Order::Descending)
    }

    fn draw(&self) -> Entry<'_> {
        self.at(fastrand::usize(..self.len()))
    }

    fn name<'a>(entry: &'a Entry) -> &'a [u8] {
        entry.member
    }

    fn write_partner(entry: Entry, reply: &mut Reply) {
        reply.double(entry.score);
    }
}

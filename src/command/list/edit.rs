//! Changing the inside of a list.

use super::{limit, position, signed_count, storable};
use crate::command::{Call, Outcome, pop};
use crate::keyspace::{Event, reclaim};
use crate::resp::Error;
use crate::text::words;
use crate::value::Collection;
use crate::value::list::{Element, End, List};

pub fn linsert(call: &mut Call) -> Outcome {
    let side = words::choose(call.args.at(2), &[("before", End::Left), ("after", End::Right)]);
    let (side, limit) = (side.ok_or(Error::SYNTAX)?, limit(call));
    let (pivot, text) = (Element::new(call.args.at(3)), storable(call.args.at(4))?);
    let Some(mut list) = call.keys.write(call.key(1)).edit::<List>()? else {
        call.reply.int(0);
        return Ok(());
    };
    // Redis changes the encoding before it knows whether the pivot is there.
    list.expect(1, text.len(), limit);
    match list.iter(End::Left, 0).position(|element| element == pivot) {
        Some(index) => {
            list.insert(index, side, text, limit);
            list.changed(Event::List("linsert"), 1);
            call.reply.count(list.len());
        }
        None => call.reply.int(-1),
    }
    Ok(())
}

pub fn lset(call: &mut Call) -> Outcome {
    let (index, text, limit) = (call.int(2), storable(call.args.at(3))?, limit(call));
    let mut list = call.keys.write(call.key(1)).edit::<List>()?.ok_or(Error::NO_SUCH_KEY)?;
    let index = position(index?, list.len());
    // Redis changes the encoding before it checks the index.
    list.expect(1, text.len(), limit);
    list.replace(index.ok_or(Error::fixed("ERR index out of range"))?, text, limit);
    list.settle(limit);
    list.changed(Event::List("lset"), 1);
    call.reply.ok();
    Ok(())
}

pub fn lrem(call: &mut Call) -> Outcome {
    let (count, limit) = (signed_count(call, 2)?, limit(call));
    let from = if count < 0 { End::Right } else { End::Left };
    let most = if count == 0 { usize::MAX } else { count.unsigned_abs() as usize };
    let mut removed = 0;
    if let Some(mut list) = call.keys.write(call.key(1)).edit::<List>()? {
        removed = list.remove_equal(call.args.at(3), from, most);
        if removed > 0 {
            list.settle(limit);
            list.changed(Event::List("lrem"), removed);
        }
    }
    call.reply.count(removed);
    Ok(())
}

pub fn ltrim(call: &mut Call) -> Outcome {
    let (first, last, limit) = (call.int(2)?, call.int(3)?, limit(call));
    if let Some(mut list) = call.keys.write(call.key(1)).edit::<List>()? {
        let len = list.len();
        let kept = pop::index_range(first, last, len);
        reclaim::defer(list.drop_end(End::Left, kept.start));
        reclaim::defer(list.drop_end(End::Right, len - kept.end));
        list.settle(limit);
        list.changed(Event::List("ltrim"), len - kept.len());
    }
    call.reply.ok();
    Ok(())
}

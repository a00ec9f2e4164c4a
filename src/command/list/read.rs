//! Reading a list.

use super::{position, signed_count, write_element};
use crate::command::{Call, Outcome, pop};
use crate::resp::Error;
use crate::value::Collection;
use crate::value::list::{Element, End, List};

pub fn llen(call: &mut Call) -> Outcome {
    call.reply.count(call.keys.read(call.key(1))?.map_or(0, List::len));
    Ok(())
}

pub fn lindex(call: &mut Call) -> Outcome {
    let index = call.int(2);
    let element = match call.keys.read::<List>(call.key(1))? {
        Some(list) => position(index?, list.len()).and_then(|at| list.iter(End::Left, at).next()),
        None => None,
    };
    match element {
        Some(element) => write_element(call.reply, element),
        None => call.reply.null(),
    }
    Ok(())
}

pub fn lrange(call: &mut Call) -> Outcome {
    let (first, last) = (call.int(2)?, call.int(3)?);
    let Some(list) = call.keys.read::<List>(call.key(1))? else {
        call.reply.array(0);
        return Ok(());
    };
    let range = pop::index_range(first, last, list.len());
    call.reply.array(range.len());
    for element in list.iter(End::Left, range.start).take(range.len()) {
        write_element(call.reply, element);
    }
    Ok(())
}

/// LPOS's options. A `count` or `max_len` of zero means no limit.
struct Search {
    rank: i64,
    count: Option<usize>,
    max_len: usize,
}

impl Search {
    fn parse(call: &Call) -> Result<Self, Error> {
        const ZERO_RANK: &str = "ERR RANK can't be zero: use 1 to start from the first match, \
            2 from the second ... or use negative to start from the end of the list";
        let mut search = Self { rank: 1, count: None, max_len: 0 };
        for at in (3..call.args.len()).step_by(2) {
            let is = |word| call.args.is(at, word) && at + 1 < call.args.len();
            if is("rank") {
                search.rank = signed_count(call, at + 1)?;
                if search.rank == 0 {
                    return Err(Error::fixed(ZERO_RANK));
                }
            } else if is("count") {
                search.count = Some(pop::at_least(call, at + 1, 0, "ERR COUNT can't be negative")?);
            } else if is("maxlen") {
                search.max_len = pop::at_least(call, at + 1, 0, "ERR MAXLEN can't be negative")?;
            } else {
                return Err(Error::SYNTAX);
            }
        }
        Ok(search)
    }

    fn matches(&self, list: &List, wanted: Element) -> impl Iterator<Item = usize> {
        let from = if self.rank < 0 { End::Right } else { End::Left };
        let unlimited = |limit| if limit == 0 { usize::MAX } else { limit };
        let scanned = list.iter(from, 0).take(unlimited(self.max_len)).enumerate();
        scanned
            .filter(move |&(_, element)| element == wanted)
            .map(
                move |(passed, _)| if from == End::Left { passed } else { list.len() - 1 - passed },
            )
            .skip(self.rank.unsigned_abs() as usize - 1)
            .take(unlimited(self.count.unwrap_or(1)))
    }
}

pub fn lpos(call: &mut Call) -> Outcome {
    let (search, wanted) = (Search::parse(call)?, Element::new(call.args.at(2)));
    let list = call.keys.read::<List>(call.key(1))?;
    let matches = list.into_iter().flat_map(|list| search.matches(list, wanted));
    let mark = call.reply.mark();
    let found = matches.map(|index| call.reply.count(index)).count();
    if search.count.is_some() {
        call.reply.insert_at(mark, |reply| reply.array(found));
    } else if found == 0 {
        call.reply.null();
    }
    Ok(())
}

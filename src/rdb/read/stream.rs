//! Reading a stream. It is first outlined, which is all that stepping over it takes, and then
//! checked and built.

use std::collections::BTreeMap;

use super::Parsed;
use super::cursor::{Cursor, Stored};
use super::packed::Packing;
use crate::rdb::Fault;
use crate::rdb::format::StreamForm;
use crate::value::list::Element;
use crate::value::stream::{Block, Entries, Group, Id, Progress, Retention, Stream};

const BAD_BLOCK: Fault = Fault::Damaged("a stream's entries are malformed or out of order");
const BAD_GROUP: Fault = Fault::Damaged("a stream's group is inconsistent");

/// The flags of an entry in a listpack.
const DELETED: u64 = 1;
const SHARED_NAMES: u64 = 2;

pub struct Outline<'a> {
    /// Each block's base ID and listpack.
    blocks: Vec<(Stored<'a>, Stored<'a>)>,
    len: usize,
    last_id: Id,
    max_deleted: Id,
    added: u64,
    groups: Vec<GroupOutline<'a>>,
    producers: Option<ProducersOutline<'a>>,
}

struct GroupOutline<'a> {
    name: Stored<'a>,
    last_id: Id,
    read: Option<u64>,
    /// Each entry's ID, time of delivery and number of deliveries.
    pending: Vec<(Id, (i64, u64))>,
    consumers: Vec<ConsumerOutline<'a>>,
    released: Vec<Id>,
}

struct ConsumerOutline<'a> {
    name: Stored<'a>,
    seen_ms: i64,
    active_ms: i64,
    pending: Vec<Id>,
}

struct ProducersOutline<'a> {
    retention: Retention,
    tokens: Vec<(Stored<'a>, Vec<(Stored<'a>, Id)>)>,
    added: u64,
    duplicates: u64,
}

impl<'a> Cursor<'a> {
    fn number(&mut self) -> Parsed<u64> {
        self.length().map(|number| number as u64)
    }

    fn id(&mut self) -> Parsed<Id> {
        Ok(Id { ms: self.number()?, seq: self.number()? })
    }

    fn raw_id(&mut self) -> Parsed<Id> {
        Ok(u128::from_be_bytes(self.array()?).into())
    }

    fn counted<T>(&mut self, element: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        (0..self.length()?).map(|_| element(self)).collect()
    }

    pub fn stream(&mut self, form: StreamForm) -> Parsed<Outline<'a>> {
        let blocks = self.counted(|it| Ok((it.string()?, it.string()?)))?;
        let (len, last_id) = (self.length()?, self.id()?);
        let (_first_id, max_deleted, added) = match form {
            StreamForm::Plain => (Id::MIN, Id::MIN, len as u64),
            _ => (self.id()?, self.id()?, self.number()?),
        };
        let groups = self.counted(|it| it.group(form))?;
        let producers = (form >= StreamForm::Producers).then(|| self.producers()).transpose()?;
        Ok(Outline { blocks, len, last_id, max_deleted, added, groups, producers })
    }

    fn group(&mut self, form: StreamForm) -> Parsed<GroupOutline<'a>> {
        let released = |it: &mut Self| it.counted(Self::raw_id);
        Ok(GroupOutline {
            name: self.string()?,
            last_id: self.id()?,
            read: (form >= StreamForm::Counters).then(|| self.number()).transpose()?,
            pending: self.counted(|it| Ok((it.raw_id()?, (it.int::<8>()?, it.number()?))))?,
            consumers: self.counted(|it| {
                let (name, seen_ms) = (it.string()?, it.int::<8>()?);
                let active_ms = if form >= StreamForm::Activity { it.int::<8>()? } else { seen_ms };
                Ok(ConsumerOutline { name, seen_ms, active_ms, pending: it.counted(Self::raw_id)? })
            })?,
            released: if form >= StreamForm::Released { released(self)? } else { Vec::new() },
        })
    }

    fn producers(&mut self) -> Parsed<ProducersOutline<'a>> {
        let token = |it: &mut Self| Ok((it.string()?, it.id()?));
        Ok(ProducersOutline {
            retention: Retention { seconds: self.number()?, tokens: self.length()? },
            tokens: self.counted(|it| Ok((it.string()?, it.counted(token)?)))?,
            added: self.number()?,
            duplicates: self.number()?,
        })
    }
}

fn require(is_sound: bool, fault: Fault) -> Parsed<()> {
    if is_sound { Ok(()) } else { Err(fault) }
}

impl Outline<'_> {
    /// `retention` is for a stream that comes without its own.
    pub fn build(self, retention: Retention) -> Parsed<Stream> {
        let mut stream = Stream::new(retention);
        let entries = &mut stream.entries;
        for (base, listpack) in self.blocks {
            let base = u128::from_be_bytes((*base.text()?).try_into().map_err(|_| BAD_BLOCK)?);
            let block = block(base.into(), &Packing::Listpack.unpack(&listpack.text()?)?)?;
            require(block.first.previous().is_some_and(|id| entries.set_last_id(id)), BAD_BLOCK)?;
            entries.push_block(block);
        }
        require(entries.set_last_id(self.last_id) && entries.len() == self.len, BAD_BLOCK)?;
        (entries.max_deleted, entries.added) = (self.max_deleted, self.added);
        for outline in self.groups {
            let (name, group) = (outline.name.text()?, outline.build(&stream.entries)?);
            require(stream.groups.insert((*name).into(), Box::new(group)).is_none(), BAD_GROUP)?;
        }
        self.producers.map_or(Ok(()), |producers| producers.add_to(&mut stream))?;
        Ok(stream)
    }
}

fn take<'a, 'b>(rest: &mut &'a [Element<'b>], count: u64) -> Parsed<&'a [Element<'b>]> {
    rest.split_off(..count as usize).ok_or(BAD_BLOCK)
}

fn take_number(rest: &mut &[Element]) -> Parsed<u64> {
    let [Element::Integer(number)] = take(rest, 1)? else { return Err(BAD_BLOCK) };
    Ok(*number as u64)
}

/// An entry in a listpack.
struct Listed<'a> {
    id: Id,
    is_deleted: bool,
    shares_names: bool,
    /// The values, each after its name unless it shares the block's.
    fields: &'a [Element<'a>],
}

fn take_entry<'a>(rest: &mut &'a [Element<'a>], base: Id, names: u64) -> Parsed<Listed<'a>> {
    let (before, flags) = (rest.len(), take_number(rest)?);
    let ms = base.ms.wrapping_add(take_number(rest)?);
    let id = Id { ms, seq: base.seq.wrapping_add(take_number(rest)?) };
    let shares_names = flags & SHARED_NAMES != 0;
    let count = if shares_names { names } else { take_number(rest)?.saturating_mul(2) };
    let fields = take(rest, count)?;
    require((before - rest.len()) as u64 == take_number(rest)?, BAD_BLOCK)?;
    Ok(Listed { id, is_deleted: flags & DELETED != 0, shares_names, fields })
}

fn block<'a>(base: Id, mut rest: &'a [Element<'a>]) -> Parsed<Block> {
    let rest = &mut rest;
    let (live, _deleted, count) = (take_number(rest)?, take_number(rest)?, take_number(rest)?);
    let names = take(rest, count)?.iter().copied();
    require(take_number(rest)? == 0, BAD_BLOCK)?;
    let mut listed = Vec::<Listed>::new();
    while !rest.is_empty() {
        let entry = take_entry(rest, base, count)?;
        // XSETID can take a stream back before entries that are deleted.
        while let Some(overtaken) = listed.pop_if(|earlier| earlier.id >= entry.id) {
            require(overtaken.is_deleted, BAD_BLOCK)?;
        }
        listed.push(entry);
    }
    let mut block = Block::new(listed.first().ok_or(BAD_BLOCK)?.id, names.clone(), 0);
    for Listed { id, shares_names, fields, .. } in &listed {
        if *shares_names {
            block.push(*id, names.clone().zip(fields.iter().copied()));
        } else {
            block.push(*id, fields.as_chunks().0.iter().map(|&[name, value]| (name, value)));
        }
    }
    let mut verdicts = listed.iter().map(|entry| entry.is_deleted);
    block.delete_where(|_| verdicts.next());
    block.seal();
    require(block.live() as u64 == live, BAD_BLOCK).map(|()| block)
}

impl GroupOutline<'_> {
    fn build(self, entries: &Entries) -> Parsed<Group> {
        let read = match self.read {
            Some(read) => Some(read).filter(|&read| read != u64::MAX),
            None => entries.added_through(self.last_id),
        };
        let (mut group, mut owners) =
            (Group::new(Progress { last_id: self.last_id, read }), Vec::new());
        for consumer in self.consumers {
            let (name, is_new) = group.visit(&consumer.name.text()?, consumer.seen_ms);
            require(is_new, BAD_GROUP)?;
            group.mark_active(&name, Some(consumer.active_ms).filter(|&time| time != -1));
            owners.extend(consumer.pending.into_iter().map(|id| (id, Some(name.clone()))));
        }
        // Entries delivered in the same millisecond are claimed in the order they are assigned.
        owners.sort_unstable_by_key(|&(id, _)| id);
        owners.extend(self.released.into_iter().map(|id| (id, None)));
        require(owners.len() == self.pending.len(), BAD_GROUP)?;
        let mut unowned = BTreeMap::from_iter(self.pending);
        for (id, owner) in owners {
            let (delivered_ms, deliveries) = unowned.remove(&id).ok_or(BAD_GROUP)?;
            group.assign(id, owner.as_ref(), delivered_ms, deliveries);
        }
        Ok(group)
    }
}

impl ProducersOutline<'_> {
    fn add_to(self, stream: &mut Stream) -> Parsed<()> {
        let (producers, Retention { seconds, tokens }) = (&mut stream.producers, self.retention);
        let is_in_range = (1..=Retention::MAX.seconds).contains(&seconds)
            && (1..=Retention::MAX.tokens).contains(&tokens);
        require(is_in_range, Fault::Damaged("a stream's idempotence settings are out of range"))?;
        producers.set_retention(self.retention);
        for (producer, tokens) in self.tokens {
            let producer = producer.text()?;
            for (token, id) in tokens {
                producers.record(&producer, &token.text()?, id, 0);
            }
        }
        (producers.added, producers.duplicates) = (self.added, self.duplicates);
        Ok(())
    }
}

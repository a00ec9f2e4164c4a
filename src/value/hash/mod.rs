//! The hash type: fields with values, and optionally deadlines in Unix milliseconds.
//!
//! A field stays, and counts, after its deadline until something removes it.

mod large;
mod names;
mod small;
#[cfg(test)]
mod tests;

use either::Either;
use large::Large;
use small::Small;

use super::record::Record;
use super::{Collection, Dict, Garbage, Key, Keyed, packed};
use crate::memory;

/// How large a hash may be and stay packed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub entries: usize,
    /// The length of the longest name or value.
    pub value: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    pub deadline: Option<i64>,
}

impl Field<'_> {
    #[inline]
    pub fn is_due(&self, now: i64) -> bool {
        self.deadline.is_some_and(|deadline| deadline < now)
    }
}

/// What becomes of a field's deadline when its value is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldDeadline {
    Clear,
    Keep,
}

#[derive(Clone)]
pub struct Hash(Form);

#[derive(Clone)]
enum Form {
    Small(Small),
    Large(Box<Large>),
}

const _: () = assert!(size_of::<Hash>() == 16);

impl Default for Hash {
    fn default() -> Self {
        Self(Form::Small(Small::default()))
    }
}

impl Hash {
    /// Builds a hash in one go, unless a name is repeated. There are deadlines only if `timed`.
    pub fn from_fields(mut fields: Vec<Field>, timed: bool, limits: Limits) -> Option<Self> {
        let mut bytes = 0;
        let are_short = fields.iter().all(|Field { name, value, .. }| {
            bytes += name.len() + value.len();
            name.len().max(value.len()) <= limits.value
        });
        if are_short && fields.len() <= limits.entries && bytes <= packed::MAX_BYTES {
            let are_distinct = packed::are_distinct(&fields, |field| field.name);
            return are_distinct.then(|| Self(Form::Small(Small::from_fields(&mut fields, timed))));
        }
        let mut large = Box::<Large>::default();
        let are_distinct = fields.iter().all(|it| large.set(it.name, it.value, |_| it.deadline));
        are_distinct.then_some(Self(Form::Large(large)))
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        match &self.0 {
            Form::Small(small) => small.find(name).map(|(_, field)| field),
            Form::Large(large) => large.fields().get(Key::new(name)).map(Field::from),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Field<'_>> {
        match &self.0 {
            Form::Small(small) => Either::Left(small.iter().map(|(_, field)| field)),
            Form::Large(large) => Either::Right(large.fields().iter().map(Field::from)),
        }
    }

    /// Where a large one keeps its elements.
    pub(super) fn records(&self) -> Option<&Dict<Record>> {
        match &self.0 {
            Form::Small(_) => None,
            Form::Large(large) => Some(large.fields()),
        }
    }

    /// As `Dict::scan`. A packed hash is visited whole.
    pub fn scan<'a>(&'a self, cursor: u32, count: usize, mut visit: impl FnMut(Field<'a>)) -> u32 {
        let Form::Large(large) = &self.0 else {
            self.iter().for_each(visit);
            return 0;
        };
        large.fields().scan(cursor, count, |record| visit(record.into()))
    }

    pub fn random(&self) -> Option<Field<'_>> {
        match &self.0 {
            Form::Small(small) => self.iter().nth(fastrand::choice(0..small.len())?),
            Form::Large(large) => Some(large.fields().at(large.fields().random()?).into()),
        }
    }

    /// Unpacks the hash if `incoming` fields would be too many on their own.
    #[inline]
    pub fn reserve(&mut self, incoming: usize, limits: Limits) {
        if incoming > limits.entries {
            self.unpack();
        }
    }

    /// Stores a value, and returns whether the field is new.
    #[inline]
    pub fn set(&mut self, name: &[u8], value: &[u8], old: OldDeadline, limits: Limits) -> bool {
        if let Form::Small(small) = &self.0
            && (name.len().max(value.len()) > limits.value
                || small.packed().bytes().len() + name.len() + value.len() > packed::MAX_BYTES)
        {
            self.unpack();
        }
        let kept = |deadline: Option<i64>| deadline.filter(|_| old == OldDeadline::Keep);
        let small = match &mut self.0 {
            Form::Small(small) => small,
            Form::Large(large) => return large.set(name, value, kept),
        };
        let found = small.find(name).map(|(offset, field)| (offset, field.deadline));
        match found {
            Some((offset, deadline)) if kept(deadline) == deadline => {
                small.set_value(offset, value)
            }
            Some((offset, _)) => {
                small.remove(offset, 1);
                small.insert(Field { name, value, deadline: None });
            }
            None => small.insert(Field { name, value, deadline: None }),
        }
        if small.len() > limits.entries {
            self.unpack();
        }
        found.is_none()
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.0 {
            Form::Small(small) => {
                let offset = small.find(name).map(|(offset, _)| offset);
                offset.map(|offset| small.remove(offset, 1)).is_some()
            }
            Form::Large(large) => large.remove(name),
        }
    }

    /// Turns `listpack` into `listpackex`, which Redis does at any attempt to set a deadline.
    pub fn allow_deadlines(&mut self) {
        if let Form::Small(small) = &mut self.0 {
            small.allow_deadlines();
        }
    }

    /// Sets or clears the deadline of the field, if it exists.
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<i64>) {
        if deadline.is_some() {
            self.allow_deadlines();
        }
        match &mut self.0 {
            Form::Small(small) => {
                let Some((offset, field)) = small.find(name) else { return };
                if field.deadline.or(deadline).is_some() {
                    let value = smallvec::SmallVec::<[u8; 64]>::from_slice(field.value);
                    small.remove(offset, 1);
                    small.insert(Field { name, value: &value, deadline });
                }
            }
            Form::Large(large) => large.set_deadline(name, deadline),
        }
    }

    /// The soonest deadline of any field.
    #[inline]
    pub fn next_deadline(&self) -> Option<i64> {
        match &self.0 {
            Form::Small(small) if small.is_timed() => self.iter().next()?.deadline,
            Form::Small(_) => None,
            Form::Large(large) => large.next_deadline(),
        }
    }

    #[inline]
    pub fn has_due(&self, now: i64) -> bool {
        self.next_deadline().is_some_and(|deadline| deadline < now)
    }

    /// Removes up to `limit` fields whose deadline is before `now`, soonest first. Shows each name
    /// to `expired`, and returns how many there were.
    pub fn expire_due(&mut self, now: i64, limit: usize, mut expired: impl FnMut(&[u8])) -> usize {
        match &mut self.0 {
            Form::Small(small) => {
                let due = small.iter().take_while(|(_, field)| field.is_due(now)).take(limit);
                let count = due.inspect(|(_, field)| expired(field.name)).count();
                small.remove(0, count);
                count
            }
            Form::Large(large) => {
                let due = (0..limit).map_while(|_| large.pop_due(now));
                due.inspect(|record| expired(record.key())).count()
            }
        }
    }

    #[cold]
    fn unpack(&mut self) {
        if let Form::Small(small) = &self.0 {
            let mut large = Box::<Large>::default();
            for (_, field) in small.iter() {
                large.set(field.name, field.value, |_| field.deadline);
            }
            self.0 = Form::Large(large);
        }
    }
}

impl Collection for Hash {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Form::Small(small) => small.len(),
            Form::Large(large) => large.fields().len(),
        }
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Small(small) if small.is_timed() => "listpackex",
            Form::Small(_) => "listpack",
            Form::Large(_) => "hashtable",
        }
    }

    fn memory(&self, samples: usize) -> usize {
        match &self.0 {
            Form::Small(small) => small.packed().memory(),
            Form::Large(large) => large.memory(samples),
        }
    }

    #[inline]
    fn prefetch(&self) {
        match &self.0 {
            Form::Small(small) => small.packed().prefetch(),
            Form::Large(large) => memory::prefetch(large.fields()),
        }
    }

    fn into_garbage(self) -> Option<Garbage> {
        match self.0 {
            Form::Small(_) => None,
            Form::Large(large) => large.into_garbage(),
        }
    }
}

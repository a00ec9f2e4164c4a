//! The set type: a sorted array of integers, packed strings, or a `Dict`, in order of growth.

mod integers;
mod member;
#[cfg(test)]
mod tests;

use either::Either;
pub use member::Member;
use smallvec::SmallVec;

use super::packed::{self, Packed};
use super::record::Record;
use super::{Collection, Dict, Garbage, Key, Keyed};
use crate::memory;
use crate::text::number::parse_i64;

/// How large a set may be and stay in one buffer.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub integers: usize,
    pub entries: usize,
    /// The length of the longest member.
    pub value: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combination {
    Intersection,
    Union,
    Difference,
}

/// The default is an empty set of integers.
#[derive(Clone)]
pub struct Set(Form);

#[derive(Clone)]
enum Form {
    /// Strings or integers, told apart by the tag: a third variant would cost a third word.
    Small(Packed),
    Large(Box<Dict<Record>>),
}

const _: () = assert!(size_of::<Set>() == 16);

#[inline]
fn holds_integers(small: &Packed) -> bool {
    small.tag() != 0
}

/// A member's index among integers, or its offset among strings.
#[inline]
fn locate(small: &Packed, member: &[u8]) -> Option<usize> {
    if holds_integers(small) {
        integers::search(small, parse_i64(member)?).ok()
    } else {
        small.find(member, 1)
    }
}

/// Adds a member that is not present, unless that would take the buffer past the limits.
fn try_add(small: &mut Packed, member: &[u8], limits: Limits) -> bool {
    let has_room = small.len() < limits.entries && member.len() <= limits.value;
    let digits = || integers::iter(small).map(Member::from);
    match holds_integers(small).then(|| parse_i64(member)) {
        _ if small.bytes().len() + member.len() > packed::MAX_BYTES => return false,
        None if has_room => small.push(&[member]),
        Some(Some(value)) if small.len() < limits.integers => integers::insert(small, value),
        Some(None) if has_room && digits().all(|digits| digits.len() <= limits.value) => {
            *small = digits().chain([Member::Stored(member)]).collect();
        }
        _ => return false,
    }
    true
}

impl Default for Set {
    fn default() -> Self {
        Self(Form::Small(integers::new()))
    }
}

impl Set {
    /// Builds a set in one go, in the smallest form that holds it, unless a member is repeated.
    pub fn from_members(members: &[&[u8]], limits: Limits) -> Option<Self> {
        if members.len() <= limits.integers
            && let Some(values) = members.iter().map(|member| parse_i64(member)).collect()
        {
            return integers::from_values(values).map(|array| Self(Form::Small(array)));
        }
        if members.len() <= limits.entries
            && members.iter().all(|member| member.len() <= limits.value)
            && members.iter().map(|member| member.len()).sum::<usize>() <= packed::MAX_BYTES
        {
            let are_distinct = packed::are_distinct(members, |member| member);
            return are_distinct.then(|| Self(Form::Small(members.iter().collect())));
        }
        let mut set = Self(Form::Large(Box::default()));
        members.iter().all(|member| set.insert(member, limits)).then_some(set)
    }

    /// The ascending result, if all the sets are arrays of integers. `None` is an empty set.
    pub fn combine_integers(sets: &[Option<&Self>], how: Combination) -> Option<Vec<i64>> {
        let empty = Packed::default();
        let arrays = sets.iter().map(|set| match set {
            Some(Self(Form::Small(small))) if holds_integers(small) => Some(small),
            Some(_) => None,
            None => Some(&empty),
        });
        let mut arrays = arrays.collect::<Option<SmallVec<[_; 8]>>>()?.into_iter();
        let mut values: Vec<_> = integers::iter(arrays.next()?).collect();
        for array in arrays {
            if how != Combination::Union {
                integers::retain(&mut values, array, how == Combination::Intersection);
                continue;
            }
            let is_full = values.capacity() - values.len() < array.len();
            if is_full && values.len() > array.len() {
                // So many sets of much the same members take little more room than one.
                values.sort();
                values.dedup();
                values.reserve(values.len());
            }
            values.extend(integers::iter(array));
        }
        values.sort();
        values.dedup();
        Some(values)
    }

    /// A set of distinct integers.
    pub fn from_integers(values: Vec<i64>, limits: Limits) -> Self {
        let fits = values.len() <= limits.integers;
        let mut set = Self(Form::Small(integers::from_values(values).expect("they are distinct")));
        if !fits {
            set.unpack();
        }
        set
    }

    /// An empty set that keeps even integers in the order they arrive, while it is small.
    fn of_strings() -> Self {
        Self(Form::Small(Packed::default()))
    }

    /// An empty set in the form that suits `incoming` members, of which `first` is one.
    pub fn for_members(first: &[u8], incoming: usize, limits: Limits) -> Self {
        let integers = incoming <= limits.integers && parse_i64(first).is_some();
        let mut set = if integers { Self::default() } else { Self::of_strings() };
        set.reserve(incoming, limits);
        set
    }

    /// An empty set in the smallest form that could hold any of this one's members.
    pub fn empty_like(&self) -> Self {
        if self.is_integers() { Self::default() } else { Self::of_strings() }
    }

    /// Where a large one keeps its elements.
    pub(super) fn records(&self) -> Option<&Dict<Record>> {
        match &self.0 {
            Form::Small(_) => None,
            Form::Large(large) => Some(large),
        }
    }

    fn is_integers(&self) -> bool {
        matches!(&self.0, Form::Small(small) if holds_integers(small))
    }

    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        match &self.0 {
            Form::Small(small) => locate(small, member).is_some(),
            Form::Large(large) => large.get(Key::new(member)).is_some(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        match &self.0 {
            Form::Small(small) if holds_integers(small) => {
                Either::Left(integers::iter(small).map(Member::from))
            }
            Form::Small(small) => Either::Right(Either::Left(small.iter().map(Member::Stored))),
            Form::Large(large) => {
                Either::Right(Either::Right(large.iter().map(Record::key).map(Member::Stored)))
            }
        }
    }

    /// As `Dict::scan`. A small set is visited whole.
    pub fn scan<'a>(&'a self, cursor: u32, count: usize, mut visit: impl FnMut(Member<'a>)) -> u32 {
        match &self.0 {
            Form::Large(large) => large.scan(cursor, count, |it| visit(Member::Stored(it.key()))),
            Form::Small(_) => {
                self.iter().for_each(visit);
                0
            }
        }
    }

    pub fn random(&self) -> Option<Member<'_>> {
        let index = || fastrand::choice(0..self.len());
        Some(match &self.0 {
            Form::Small(small) if holds_integers(small) => integers::get(small, index()?).into(),
            Form::Small(small) => Member::Stored(small.iter().nth(index()?)?),
            Form::Large(large) => Member::Stored(large.at(large.random()?).key()),
        })
    }

    /// Unpacks the set if `incoming` members would be too many on their own.
    #[inline]
    pub fn reserve(&mut self, incoming: usize, limits: Limits) {
        if incoming > if self.is_integers() { limits.integers } else { limits.entries } {
            self.unpack();
        }
    }

    /// Adds a member, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, member: &[u8], limits: Limits) -> bool {
        match &mut self.0 {
            Form::Large(large) => {
                let key = Key::new(member);
                let is_new = large.get(key).is_none();
                if is_new {
                    large.insert_new(key.hash, Record::new(member, &[]));
                }
                is_new
            }
            Form::Small(small) => {
                if locate(small, member).is_some() {
                    return false;
                }
                try_add(small, member, limits) || {
                    self.unpack();
                    self.insert(member, limits)
                }
            }
        }
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Large(large) => return large.remove(Key::new(member)).is_some(),
            Form::Small(small) => match locate(small, member) {
                Some(index) if holds_integers(small) => integers::remove(small, index),
                Some(offset) => small.remove(offset, 1),
                None => return false,
            },
        }
        true
    }

    /// Removes a random member, if there is one, and shows it to `taken`.
    pub fn pop(&mut self, taken: impl FnOnce(&[u8])) {
        if let Form::Large(large) = &mut self.0 {
            if let Some(place) = large.random() {
                taken(large.remove_at(place).key());
            }
        } else if let Some(member) = self.random().map(|it| SmallVec::<[u8; 64]>::from(&*it)) {
            self.remove(&member);
            taken(&member);
        }
    }

    /// Becomes a set of integers, if every member is one and they are few enough.
    pub fn compact(&mut self, limits: Limits) {
        if self.len() <= limits.integers && self.iter().all(|member| parse_i64(&member).is_some()) {
            let mut integers = Self::default();
            self.iter().for_each(|member| _ = integers.insert(&member, limits));
            *self = integers;
        }
    }

    #[cold]
    fn unpack(&mut self) {
        if let Form::Small(_) = self.0 {
            let mut large = Box::<Dict<Record>>::default();
            for member in self.iter() {
                large.insert_new(Key::new(&member).hash, Record::new(&member, &[]));
            }
            self.0 = Form::Large(large);
        }
    }
}

impl Collection for Set {
    #[inline]
    fn len(&self) -> usize {
        match &self.0 {
            Form::Small(small) => small.len(),
            Form::Large(large) => large.len(),
        }
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Small(small) if holds_integers(small) => "intset",
            Form::Small(_) => "listpack",
            Form::Large(_) => "hashtable",
        }
    }

    fn memory(&self, samples: usize) -> usize {
        match &self.0 {
            Form::Small(small) => small.memory(),
            Form::Large(large) => {
                memory::footprint(size_of_val(&**large)) + large.memory_with_records(samples)
            }
        }
    }

    #[inline]
    fn prefetch(&self) {
        match &self.0 {
            Form::Small(small) => small.prefetch(),
            Form::Large(large) => memory::prefetch(&**large),
        }
    }

    fn into_garbage(self) -> Option<Garbage> {
        match self.0 {
            Form::Small(_) => None,
            Form::Large(large) => large.free_in_steps(),
        }
    }
}

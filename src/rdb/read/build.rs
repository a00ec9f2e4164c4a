//! Collections from their elements, whichever layout those came in.

use super::Parsed;
use super::cursor::Text;
use crate::rdb::Fault;
use crate::value::hash::{self, Field, Hash, OldDeadline};
use crate::value::set::{self, Set};
use crate::value::zset::{self, Entry, SortedSet};
use crate::value::{Value, list, stream};

const REPEAT: Fault = Fault::Damaged("a member or field is repeated");

/// The settings that decide a loaded collection's encoding.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub list: list::Limit,
    pub hash: hash::Limits,
    pub set: set::Limits,
    pub sorted_set: zset::Limits,
    pub stream: stream::Retention,
}

impl Limits {
    /// Redis unpacks what it loads packed only for having too many elements, never for long ones.
    pub(super) fn for_packed(mut self) -> Self {
        (self.hash.value, self.set.value, self.sorted_set.value) =
            (usize::MAX, usize::MAX, usize::MAX);
        self
    }
}

/// Gathers elements whose number is only a claim.
#[inline]
fn gather<T>(elements: impl ExactSizeIterator<Item = Parsed<T>>) -> Parsed<Vec<T>> {
    let mut gathered = Vec::with_capacity(elements.len().min(512));
    for element in elements {
        gathered.push(element?);
    }
    Ok(gathered)
}

pub fn set<'a>(
    members: impl ExactSizeIterator<Item = Parsed<Text<'a>>>,
    limits: set::Limits,
) -> Parsed<Value<'static>> {
    if members.len() <= limits.integers.max(limits.entries) {
        let members = gather(members)?;
        let members: Vec<&[u8]> = members.iter().map(|member| &**member).collect();
        return Set::from_members(&members, limits).map(Value::Set).ok_or(REPEAT);
    }
    let mut set = Set::default();
    set.reserve(members.len(), limits);
    for member in members {
        set.insert(&member?, limits).then_some(()).ok_or(REPEAT)?;
    }
    Ok(Value::Set(set))
}

/// `timed` says that the hash has had deadlines, even if it has none now.
pub fn hash<'a>(
    fields: impl ExactSizeIterator<Item = Parsed<(Text<'a>, Text<'a>, Option<i64>)>>,
    timed: bool,
    limits: hash::Limits,
) -> Parsed<Value<'static>> {
    if fields.len() <= limits.entries {
        let fields = gather(fields)?;
        let fields = fields.iter().map(|it| Field { name: &it.0, value: &it.1, deadline: it.2 });
        return Hash::from_fields(fields.collect(), timed, limits).map(Value::Hash).ok_or(REPEAT);
    }
    let mut hash = Hash::default();
    hash.reserve(fields.len(), limits);
    for field in fields {
        let (name, value, deadline) = field?;
        hash.set(&name, &value, OldDeadline::Clear, limits).then_some(()).ok_or(REPEAT)?;
        if deadline.is_some() {
            hash.set_deadline(&name, deadline);
        }
    }
    Ok(Value::Hash(hash))
}

pub fn sorted_set<'a>(
    entries: impl ExactSizeIterator<Item = Parsed<(Text<'a>, f64)>>,
    limits: zset::Limits,
) -> Parsed<Value<'static>> {
    let entries = gather(entries)?;
    let entries: Vec<_> = entries.iter().map(|it| Entry { member: &it.0, score: it.1 }).collect();
    let set = SortedSet::from_unsorted(&entries, limits);
    set.map(Value::SortedSet).ok_or(Fault::Damaged("a member is repeated, or its score is NaN"))
}

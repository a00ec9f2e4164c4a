//! A hash packed in one buffer.
//!
//! Each field is a name and a value. Once deadlines are allowed, each has a third item, empty or a
//! deadline, and the fields are kept soonest first with the lasting ones at the end.

use super::{Field, names};
use crate::value::key::are_same;
use crate::value::packed::{Builder, Items, Packed};

const TIMED: u8 = 1;

#[derive(Clone, Default)]
pub struct Small(Packed);

/// Each field with its offset.
pub struct Fields<'a> {
    items: Items<'a>,
    timed: bool,
}

impl<'a> Iterator for Fields<'a> {
    type Item = (usize, Field<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let items = &mut self.items;
        let (offset, name, value) = (items.offset(), names::decode(items.next()?), items.next()?);
        let deadline = if self.timed { items.next()?.try_into().ok() } else { None };
        Some((offset, Field { name, value, deadline: deadline.map(i64::from_ne_bytes) }))
    }
}

impl Small {
    /// The names are distinct, and there are deadlines only if `timed`.
    pub fn from_fields(fields: &mut [Field], timed: bool) -> Self {
        if timed {
            fields.sort_by_key(|field| field.deadline.unwrap_or(i64::MAX));
        }
        let mut builder = Builder::default();
        for field in fields {
            builder.push(&names::encode(field.name));
            builder.push(field.value);
            if timed {
                builder.push(field.deadline.map(i64::to_ne_bytes).as_ref().map_or(&[], |it| it));
            }
        }
        Self(builder.finish(if timed { TIMED } else { 0 }))
    }

    #[inline]
    pub fn is_timed(&self) -> bool {
        self.0.tag() == TIMED
    }

    fn items_per_field(&self) -> usize {
        2 + usize::from(self.is_timed())
    }

    #[inline]
    pub fn len(&self) -> usize {
        if self.is_timed() { self.0.len() / 3 } else { self.0.len() / 2 }
    }

    pub fn packed(&self) -> &Packed {
        &self.0
    }

    #[inline]
    pub fn iter(&self) -> Fields<'_> {
        Fields { items: self.0.iter(), timed: self.is_timed() }
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<(usize, Field<'_>)> {
        self.iter().find(|(_, field)| are_same(field.name, name))
    }

    /// Adds a field whose name is not present. It has a deadline only if they are allowed.
    pub fn insert(&mut self, field: Field) {
        let later = field.deadline.and_then(|deadline| {
            self.iter().find(|(_, other)| other.deadline.is_none_or(|other| other >= deadline))
        });
        let offset = later.map_or(self.0.bytes().len(), |(offset, _)| offset);
        let deadline = field.deadline.map(i64::to_ne_bytes);
        let deadline = deadline.as_ref().map_or(&[][..], |bytes| bytes);
        let items = [&*names::encode(field.name), field.value, deadline];
        self.0.insert(offset, &items[..self.items_per_field()]);
    }

    #[inline]
    pub fn set_value(&mut self, offset: usize, value: &[u8]) {
        let mut items = self.0.iter_from(offset);
        items.next();
        self.0.replace(items.offset(), 1, &[value]);
    }

    pub fn remove(&mut self, offset: usize, fields: usize) {
        self.0.remove(offset, fields * self.items_per_field());
    }

    pub fn allow_deadlines(&mut self) {
        if !self.is_timed() {
            let mut timed = Self(Packed::tagged(TIMED));
            self.iter().for_each(|(_, field)| timed.insert(field));
            *self = timed;
        }
    }
}

//! From a value's bytes to the value.

use std::mem;

use super::cursor::{self, Cursor, Stored, Text};
use super::layout::{Deadlines, Layout, Node, field_deadline};
use super::packed::Packing;
use super::{Limits, Parsed, Record, build};
use crate::rdb::{Error, Fault};
use crate::text::number;
use crate::value::list::{Builder, Element, List};
use crate::value::{Type, Value};

/// A longer string keeps the buffer that it was expanded into.
const MOST_COPIED: usize = 64 << 10;

pub struct Decoder {
    limits: Limits,
    /// The last compressed string, expanded.
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn new(limits: Limits) -> Self {
        Self { limits, scratch: Vec::new() }
    }

    /// The record's value, or nothing for an empty collection, which a loader skips.
    #[inline]
    pub fn decode<'a>(&'a mut self, record: &Record<'a>) -> Result<Option<Value<'a>>, Error> {
        let mut cursor = Cursor::new(record.bytes);
        self.value(record.layout, &mut cursor).map_err(|fault| Error {
            fault,
            offset: record.offset + cursor.position() as u64,
            key: Some(record.key.to_vec()),
        })
    }

    #[inline]
    pub(in crate::rdb) fn value<'a>(
        &'a mut self,
        layout: Layout,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<Option<Value<'a>>> {
        if layout == Layout::String {
            return self.string(cursor.string()?).map(Some);
        }
        if let Layout::Stream(form) = layout {
            return Ok(Some(Value::Stream(cursor.stream(form)?.build(self.limits.stream)?)));
        }
        Ok(Some(self.collection(layout, cursor)?).filter(|value| value.view().size() > 0))
    }

    #[inline]
    fn string<'a>(&'a mut self, stored: Stored<'a>) -> Parsed<Value<'a>> {
        Ok(match stored {
            Stored::Int(int) => Value::Int(int),
            Stored::Compressed { data, len } if len > MOST_COPIED => {
                cursor::expand(data, len, &mut self.scratch)?;
                let bytes = mem::take(&mut self.scratch).into_boxed_slice();
                Value::Blob(bytes::Bytes::from(bytes).into())
            }
            _ => Value::string(self.bytes(stored)?),
        })
    }

    /// The bytes of a string that is not an integer.
    #[inline]
    fn bytes<'a>(&'a mut self, stored: Stored<'a>) -> Parsed<&'a [u8]> {
        match stored {
            Stored::Plain(bytes) => Ok(bytes),
            Stored::Compressed { data, len } => {
                cursor::expand(data, len, &mut self.scratch).map(|()| &self.scratch[..])
            }
            Stored::Int(_) => Err(Fault::Damaged("a packed collection is only a number")),
        }
    }

    fn unpack<'a>(&'a mut self, stored: Stored<'a>, packing: Packing) -> Parsed<Vec<Element<'a>>> {
        let bytes = self.bytes(stored)?;
        if bytes.len() > Element::MAX_LEN {
            return Err(Fault::Unsupported("a packed collection of 4 GiB"));
        }
        packing.unpack(bytes)
    }

    fn collection(&mut self, layout: Layout, cursor: &mut Cursor) -> Parsed<Value<'static>> {
        let limits = self.limits;
        match layout {
            _ if layout.value_type() == Type::List => self.list(layout, cursor).map(Value::List),
            Layout::Set => build::set((0..cursor.length()?).map(|_| cursor.text()), limits.set),
            Layout::Hash(deadlines) => {
                let base = cursor.deadline_base(deadlines)?;
                let fields = (0..cursor.length()?).map(|_| {
                    let (name, value, deadline) = cursor.field(deadlines, base)?;
                    Ok((name.text()?, value.text()?, deadline))
                });
                build::hash(fields, deadlines != Deadlines::None, limits.hash)
            }
            Layout::SortedSet { binary } => {
                let entries = (0..cursor.length()?).map(|_| {
                    cursor.scored(binary).and_then(|(member, score)| Ok((member.text()?, score)))
                });
                build::sorted_set(entries, limits.sorted_set)
            }
            _ => self.packed(layout, cursor.container(layout)?),
        }
    }

    fn packed(&mut self, layout: Layout, stored: Stored) -> Parsed<Value<'static>> {
        let mut limits = self.limits.for_packed();
        match layout {
            Layout::PackedSet(packing) => {
                // It stays as it came, or becomes a table.
                let is_intset = packing == Packing::Intset;
                *(if is_intset { &mut limits.set.entries } else { &mut limits.set.integers }) = 0;
                let members = self.unpack(stored, packing)?.into_iter();
                build::set(members.map(|member| Ok(member.into())), limits.set)
            }
            Layout::PackedHash(packing) => {
                let limits = if packing == Packing::Zipmap { self.limits } else { limits };
                let elements = self.unpack(stored, packing)?;
                let fields =
                    groups(&elements)?.map(|[name, it]| Ok((name.into(), it.into(), None)));
                build::hash(fields, false, limits.hash)
            }
            Layout::PackedTimedHash { .. } => {
                let elements = self.unpack(stored, Packing::Listpack)?;
                let mut previous = 0;
                let fields = groups(&elements)?.map(|[name, value, deadline]| {
                    let deadline = number::parse_i64(&Text::from(deadline)).unwrap_or(-1);
                    let deadline = field_deadline(deadline)?;
                    if mem::replace(&mut previous, deadline.unwrap_or(i64::MAX)) > previous {
                        return Err(Fault::Damaged("a hash's deadlines are out of order"));
                    }
                    Ok((name.into(), value.into(), deadline))
                });
                build::hash(fields, true, limits.hash)
            }
            Layout::PackedSortedSet(packing) => {
                let elements = self.unpack(stored, packing)?;
                let entries = groups(&elements)?.map(|[member, score]| match score {
                    Element::Integer(score) => Ok((member.into(), score as f64)),
                    Element::Text(score) => Ok((member.into(), cursor::parse_score(score)?)),
                });
                build::sorted_set(entries, limits.sorted_set)
            }
            _ => unreachable!("the other layouts are not packed, or are lists"),
        }
    }

    fn list(&mut self, layout: Layout, cursor: &mut Cursor) -> Parsed<List> {
        let mut list = Builder::new(self.limits.list);
        let mut push = |text: &[u8]| list.push(text);
        for _ in 0..if layout == Layout::PackedList { 1 } else { cursor.length()? } {
            let (node, packing) = match layout {
                Layout::Quicklist(packing) => (cursor.node(packing)?, packing),
                Layout::PackedList => (Node::Packed(cursor.string()?), Packing::Ziplist),
                _ => (Node::Single(cursor.string()?), Packing::Listpack),
            };
            match node {
                Node::Single(stored) => push(&stored.text()?),
                Node::Packed(stored) => {
                    let elements = self.unpack(stored, packing)?;
                    elements.into_iter().for_each(|element| element.with_bytes(&mut push));
                }
            }
        }
        Ok(list.finish())
    }
}

fn groups<'a, const N: usize>(
    elements: &[Element<'a>],
) -> Parsed<impl ExactSizeIterator<Item = [Element<'a>; N]>> {
    match elements.as_chunks() {
        (groups, []) => Ok(groups.iter().copied()),
        _ => Err(Fault::Damaged("a packed collection ends in the middle of an entry")),
    }
}

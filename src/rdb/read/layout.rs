//! The ways a value is laid out, and how to step over each without decoding it.

use super::Parsed;
use super::cursor::{Cursor, Stored};
use super::packed::Packing;
use crate::rdb::format::{NO_DEADLINE, StreamForm, tag};
use crate::rdb::{Dialect, Fault};
use crate::value::Type;

/// The latest field deadline that Redis can hold.
const MAX_FIELD_DEADLINE: i64 = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    String,
    /// These four are a count and then the elements.
    List,
    Set,
    Hash(Deadlines),
    SortedSet {
        binary: bool,
    },
    /// These four are one string that holds all the elements.
    PackedList,
    PackedSet(Packing),
    PackedHash(Packing),
    PackedSortedSet(Packing),
    /// A listpack of names, values and deadlines, perhaps after the soonest deadline.
    PackedTimedHash {
        led: bool,
    },
    /// A count and then packed runs of elements.
    Quicklist(Packing),
    Stream(StreamForm),
}

/// Where an unpacked hash keeps its fields' deadlines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadlines {
    None,
    /// Before each field, as Redis 7.4's release candidates wrote them.
    Absolute,
    /// Before each field, counted from the soonest.
    Relative,
    /// After each field, as Valkey writes them.
    Trailing,
}

/// A piece of a quicklist.
pub enum Node<'a> {
    Single(Stored<'a>),
    Packed(Stored<'a>),
}

impl Layout {
    pub fn value_type(self) -> Type {
        match self {
            Self::String => Type::String,
            Self::List | Self::PackedList | Self::Quicklist(_) => Type::List,
            Self::Set | Self::PackedSet(_) => Type::Set,
            Self::Hash(_) | Self::PackedHash(_) | Self::PackedTimedHash { .. } => Type::Hash,
            Self::SortedSet { .. } | Self::PackedSortedSet(_) => Type::SortedSet,
            Self::Stream(_) => Type::Stream,
        }
    }
}

/// A field's deadline from a form in which zero means none.
pub fn field_deadline(stored: i64) -> Parsed<Option<i64>> {
    match stored {
        0 => Ok(None),
        1..=MAX_FIELD_DEADLINE => Ok(Some(stored)),
        _ => Err(Fault::Damaged("a field's deadline is out of range")),
    }
}

impl<'a> Cursor<'a> {
    /// The layout of the value that starts here.
    #[inline]
    pub fn layout(&mut self, tag: u8, dialect: Dialect) -> Parsed<Layout> {
        use Packing::{Intset, Listpack, Ziplist, Zipmap};
        Ok(match (tag, dialect) {
            (tag::STRING, _) => Layout::String,
            (tag::LIST, _) => Layout::List,
            (tag::SET, _) => Layout::Set,
            (3, _) => Layout::SortedSet { binary: false },
            (tag::HASH, _) => Layout::Hash(Deadlines::None),
            (tag::SORTED_SET, _) => Layout::SortedSet { binary: true },
            (6 | 7, _) => return Err(Fault::Module(self.length()? as u64)),
            (9, _) => Layout::PackedHash(Zipmap),
            (10, _) => Layout::PackedList,
            (11, _) => Layout::PackedSet(Intset),
            (12, _) => Layout::PackedSortedSet(Ziplist),
            (13, _) => Layout::PackedHash(Ziplist),
            (14, _) => Layout::Quicklist(Ziplist),
            (16, _) => Layout::PackedHash(Listpack),
            (17, _) => Layout::PackedSortedSet(Listpack),
            (18, _) => Layout::Quicklist(Listpack),
            (20, _) => Layout::PackedSet(Listpack),
            (tag::VALKEY_TIMED_HASH, Dialect::Valkey) => Layout::Hash(Deadlines::Trailing),
            (22, Dialect::Redis) => Layout::Hash(Deadlines::Absolute),
            (23, Dialect::Redis) => Layout::PackedTimedHash { led: false },
            (tag::TIMED_HASH, Dialect::Redis) => Layout::Hash(Deadlines::Relative),
            (25, Dialect::Redis) => Layout::PackedTimedHash { led: true },
            (15 | 19 | 21, _) | (26 | 27, Dialect::Redis) => {
                Layout::Stream(StreamForm::of(tag).expect("the tag is a stream's"))
            }
            (28, Dialect::Redis) => return Err(Fault::Unsupported("the type array")),
            _ => return Err(Fault::UnknownType(tag)),
        })
    }

    /// The deadline that a hash's fields count from, or 0.
    pub fn deadline_base(&mut self, deadlines: Deadlines) -> Parsed<i64> {
        if deadlines == Deadlines::Relative { self.int::<8>() } else { Ok(0) }
    }

    /// A name, a value and a deadline.
    #[inline(always)]
    pub fn field(
        &mut self,
        deadlines: Deadlines,
        base: i64,
    ) -> Parsed<(Stored<'a>, Stored<'a>, Option<i64>)> {
        let mut deadline = match deadlines {
            Deadlines::Absolute => field_deadline(self.length()? as i64)?,
            Deadlines::Relative => match self.length()?.checked_sub(1) {
                Some(later) => field_deadline(base.saturating_add_unsigned(later as u64))?,
                None => None,
            },
            Deadlines::None | Deadlines::Trailing => None,
        };
        let (name, value) = (self.string()?, self.string()?);
        if deadlines == Deadlines::Trailing {
            // Valkey takes later deadlines than Redis, whose last is in the year 10889.
            let stored = Some(self.int::<8>()?).filter(|&stored| stored != NO_DEADLINE);
            deadline = stored.map(|stored| stored.clamp(1, MAX_FIELD_DEADLINE));
        }
        Ok((name, value, deadline))
    }

    #[inline(always)]
    pub fn scored(&mut self, binary: bool) -> Parsed<(Stored<'a>, f64)> {
        let member = self.string()?;
        Ok((member, if binary { f64::from_le_bytes(self.array()?) } else { self.spelled_score()? }))
    }

    pub fn node(&mut self, packing: Packing) -> Parsed<Node<'a>> {
        match if packing == Packing::Listpack { self.length()? } else { 2 } {
            1 => match self.string()? {
                Stored::Plain([]) => Err(Fault::Damaged("a list node is empty")),
                stored => Ok(Node::Single(stored)),
            },
            2 => self.string().map(Node::Packed),
            _ => Err(Fault::Damaged("a list node is of no known kind")),
        }
    }

    /// The one string that holds a packed collection.
    pub fn container(&mut self, layout: Layout) -> Parsed<Stored<'a>> {
        if layout == (Layout::PackedTimedHash { led: true }) {
            self.int::<8>()?;
        }
        self.string()
    }

    #[inline]
    pub fn skip(&mut self, layout: Layout) -> Parsed<()> {
        match layout {
            Layout::String => self.string().map(drop),
            Layout::List | Layout::Set => self.skip_counted(Self::string),
            Layout::Hash(deadlines) => {
                let base = self.deadline_base(deadlines)?;
                self.skip_counted(|cursor| cursor.field(deadlines, base))
            }
            Layout::SortedSet { binary } => self.skip_counted(|cursor| cursor.scored(binary)),
            Layout::Quicklist(packing) => self.skip_counted(|cursor| cursor.node(packing)),
            Layout::Stream(form) => self.stream(form).map(drop),
            Layout::PackedList
            | Layout::PackedSet(_)
            | Layout::PackedHash(_)
            | Layout::PackedSortedSet(_)
            | Layout::PackedTimedHash { .. } => self.container(layout).map(drop),
        }
    }

    fn skip_counted<T>(&mut self, element: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<()> {
        (0..self.length()?).try_for_each(|_| element(self).map(drop))
    }
}

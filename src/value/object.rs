//! What the keyspace needs from every kind of value.

use std::borrow::Cow;

use super::hash::Hash;
use super::list::List;
use super::record::Record;
use super::set::Set;
use super::stream::Stream;
use super::zset::SortedSet;
use super::{Blob, Dict, Str};

/// A value being freed. Each step frees a few hundred allocations at most.
pub type Garbage = Box<dyn Iterator<Item = ()>>;

/// Any value but a string. It is stored inside its key's entry, so keep it to two words.
pub trait Collection: Clone + Default + Send + 'static {
    /// Whether its key stays when its last element goes.
    const LASTS_WHEN_EMPTY: bool = false;

    /// The number of elements.
    fn len(&self) -> usize;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Redis's name for the current representation, as OBJECT ENCODING reports it.
    fn encoding(&self) -> &'static str;

    /// The heap bytes owned, estimated from `samples` elements where it is not known (0 for all).
    fn memory(&self, samples: usize) -> usize;

    /// Starts loading the memory that any command is likely to read.
    fn prefetch(&self) {}

    /// Frees a small value at once, and returns the steps that free a large one.
    fn into_garbage(self) -> Option<Garbage>;
}

/// A value's type, as clients know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    String,
    List,
    Hash,
    Set,
    SortedSet,
    Stream,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Hash => "hash",
            Self::Set => "set",
            Self::SortedSet => "zset",
            Self::Stream => "stream",
        }
    }
}

/// A value on its way into or out of the keyspace.
#[derive(Clone)]
pub enum Value<'a> {
    Int(i64),
    Text(Cow<'a, [u8]>),
    /// A string that was edited in place, which Redis reports as `raw` however short it is.
    EditedText(Cow<'a, [u8]>),
    Blob(Blob),
    List(List),
    Hash(Hash),
    Set(Set),
    SortedSet(SortedSet),
    Stream(Stream),
}

impl<'a> Value<'a> {
    /// A client's string, kept as an integer if it spells one.
    #[inline]
    pub fn string(bytes: &'a [u8]) -> Self {
        crate::text::number::parse_i64(bytes).map_or(Self::Text(bytes.into()), Self::Int)
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Int(int) => View::String(Str::Int(*int)),
            Self::Text(text) | Self::EditedText(text) => View::String(Str::Text(text)),
            Self::Blob(blob) => View::String(Str::Shared(blob.bytes())),
            Self::List(list) => View::List(list),
            Self::Hash(hash) => View::Hash(hash),
            Self::Set(set) => View::Set(set),
            Self::SortedSet(set) => View::SortedSet(set),
            Self::Stream(stream) => View::Stream(stream),
        }
    }
}

/// A value of any type, borrowed.
#[derive(Clone, Copy)]
pub enum View<'a> {
    String(Str<'a>),
    List(&'a List),
    Hash(&'a Hash),
    Set(&'a Set),
    SortedSet(&'a SortedSet),
    Stream(&'a Stream),
}

impl<'a> View<'a> {
    /// The `Dict` that a large hash, set or sorted set keeps its elements in.
    #[inline]
    pub fn records(self) -> Option<&'a Dict<Record>> {
        match self {
            Self::Hash(hash) => hash.records(),
            Self::Set(set) => set.records(),
            Self::SortedSet(set) => set.records(),
            _ => None,
        }
    }

    #[inline]
    pub fn value_type(self) -> Type {
        match self {
            Self::String(_) => Type::String,
            Self::List(_) => Type::List,
            Self::Hash(_) => Type::Hash,
            Self::Set(_) => Type::Set,
            Self::SortedSet(_) => Type::SortedSet,
            Self::Stream(_) => Type::Stream,
        }
    }

    /// The bytes of a string, or the elements of a collection.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::String(string) => string.len(),
            Self::List(list) => list.len(),
            Self::Hash(hash) => hash.len(),
            Self::Set(set) => set.len(),
            Self::SortedSet(set) => set.len(),
            Self::Stream(stream) => stream.len(),
        }
    }
}

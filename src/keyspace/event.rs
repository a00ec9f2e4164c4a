//! What happened to a key, in the words of Redis's keyspace notifications.

use crate::config::EventClasses;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Generic(&'static str),
    String(&'static str),
    List(&'static str),
    Hash(&'static str),
    Set(&'static str),
    SortedSet(&'static str),
    Stream(&'static str),
    /// A change to a stream's groups or counters, which is announced but does not count as a
    /// change to its key.
    StreamState(&'static str),
    Expired,
    Evicted,
    New,
    Overwritten,
    TypeChanged,
    Miss,
    /// A change that no notification tells of.
    Unnamed,
}

impl Event {
    pub const DEL: Self = Self::Generic("del");
    pub const EXPIRE: Self = Self::Generic("expire");
    pub const PERSIST: Self = Self::Generic("persist");
    pub const FIELDS_EXPIRED: Self = Self::Hash("hexpired");

    pub(super) fn class_and_name(self) -> (EventClasses, &'static str) {
        match self {
            Self::Generic(name) => (EventClasses::GENERIC, name),
            Self::String(name) => (EventClasses::STRING, name),
            Self::List(name) => (EventClasses::LIST, name),
            Self::Hash(name) => (EventClasses::HASH, name),
            Self::Set(name) => (EventClasses::SET, name),
            Self::SortedSet(name) => (EventClasses::SORTED_SET, name),
            Self::Stream(name) | Self::StreamState(name) => (EventClasses::STREAM, name),
            Self::Expired => (EventClasses::EXPIRED, "expired"),
            Self::Evicted => (EventClasses::EVICTED, "evicted"),
            Self::New => (EventClasses::NEW, "new"),
            Self::Overwritten => (EventClasses::OVERWRITTEN, "overwritten"),
            Self::TypeChanged => (EventClasses::TYPE_CHANGED, "type_changed"),
            Self::Miss => (EventClasses::KEY_MISS, "keymiss"),
            Self::Unnamed => (EventClasses::empty(), ""),
        }
    }

    /// Whether time or a lack of memory caused it, rather than the client whose command came across it.
    pub(super) fn is_expiry(self) -> bool {
        matches!(self, Self::Expired | Self::Evicted) || self == Self::FIELDS_EXPIRED
    }
}

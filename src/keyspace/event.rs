//! What a change was, in the words of Redis's keyspace notifications.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Generic(&'static str),
    String(&'static str),
    List(&'static str),
    Hash(&'static str),
    Set(&'static str),
    SortedSet(&'static str),
    Expired,
}

impl Event {
    pub const DEL: Self = Self::Generic("del");
    pub const EXPIRE: Self = Self::Generic("expire");
    pub const PERSIST: Self = Self::Generic("persist");
}

//! Fingerprints of the data, equal to those of Redis's DEBUG DIGEST. They tell whether a key or a
//! field has a deadline, but not when that is.

use std::fmt;

use sha1::{Digest as _, Sha1};

use super::{Entry, Keyspace};
use crate::text::number::format_f64_briefly;
use crate::value::list::End;
use crate::value::stream::Id;
use crate::value::{Keyed, View};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Digest([u8; 20]);

impl Digest {
    /// Takes in one of several things whose order does not matter.
    fn add(&mut self, bytes: &[u8]) {
        self.0.iter_mut().zip(Sha1::digest(bytes)).for_each(|(own, other)| *own ^= other);
    }

    /// Takes in the next of several things whose order does.
    fn chain(&mut self, bytes: &[u8]) {
        self.add(bytes);
        self.0 = Sha1::digest(self.0).into();
    }

    fn of_sequence<const N: usize>(parts: [&[u8]; N]) -> Self {
        let mut digest = Self::default();
        parts.into_iter().for_each(|part| digest.chain(part));
        digest
    }

    /// Takes in all that a key holds, but not its name.
    pub fn with_value(mut self, entry: &Entry) -> Self {
        let mut chain_type = |number: u32| self.chain(&number.to_be_bytes());
        match entry.view() {
            View::String(string) => {
                chain_type(0);
                self.chain(&string.bytes());
            }
            View::List(list) => {
                chain_type(1);
                list.iter(End::Left, 0).for_each(|it| it.with_bytes(|bytes| self.chain(bytes)));
            }
            View::Set(set) => {
                chain_type(2);
                set.iter().for_each(|member| self.add(&member));
            }
            View::SortedSet(set) => {
                chain_type(3);
                for it in set.iter() {
                    self.add(
                        &Self::of_sequence([it.member, format_f64_briefly(it.score).as_ref()]).0,
                    );
                }
            }
            View::Stream(stream) => {
                chain_type(6);
                for it in stream.entries.from(Id::MIN) {
                    self.chain(format!("{}.{}", it.id.ms, it.id.seq).as_bytes());
                    let elements = it.fields().flat_map(<[_; 2]>::from);
                    elements.for_each(|it| it.with_bytes(|bytes| self.chain(bytes)));
                }
            }
            View::Hash(hash) => {
                chain_type(4);
                for field in hash.iter() {
                    let mut digest = Self::of_sequence([field.name, field.value]);
                    field.deadline.inspect(|_| digest.add(b"!!hexpire!!"));
                    self.add(&digest.0);
                }
            }
        }
        entry.deadline().inspect(|_| self.add(b"!!expire!!"));
        self
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

impl Keyspace {
    /// All zeros for no keys. Every shard is at hand.
    pub fn digest(&self) -> Digest {
        let mut whole = Digest::default();
        for db in 0..self.databases() {
            let tables = self.shards().map(|shard| &shard.dbs[db].table);
            let mut entries = tables.flat_map(|table| table.dict().iter()).peekable();
            entries.peek().inspect(|_| whole.chain(&(db as u32).to_be_bytes()));
            entries.for_each(|it| whole.add(&Digest::of_sequence([it.key()]).with_value(it).0));
        }
        whole
    }
}

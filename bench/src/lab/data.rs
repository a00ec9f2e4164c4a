//! What servers hold while they are measured.

use crate::load::Load;

/// One command, sent `per_key` times for each number.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    pub command: &'a str,
    pub keys: u64,
    pub per_key: u64,
    pub value_size: usize,
    /// For every server. They override those that turn persistence off.
    pub flags: &'a [&'a str],
    /// Inline commands to send first.
    pub setup: &'a [&'a str],
}

impl Dataset<'_> {
    /// Commands whose `{rand}` names one of these keys, and whose `{member}` one of its `{lap}`s.
    pub fn load<'a>(&self, commands: &'a [&str], connections: usize, pipeline: usize) -> Load<'a> {
        let Self { keys, per_key: members, value_size, .. } = *self;
        Load { commands, connections, pipeline, keys, members, value_size }
    }
}

pub const fn dataset(command: &str, keys: u64) -> Dataset<'_> {
    Dataset { command, keys, per_key: 1, value_size: 32, flags: &[], setup: &[] }
}

pub const STRINGS: Dataset = dataset("SET k:{seq} {value}", 1_000_000);
pub const EXPIRING_STRINGS: Dataset = dataset("SET k:{seq} {value} EX 3600", 1_000_000);
pub const HASHES: Dataset = dataset(
    "HSET k:{seq} field0 {value} field1 {value} field2 {value} field3 {value} field4 {value} \
     field5 {value} field6 {value} field7 {value} field8 {value} field9 {value}",
    200_000,
);
pub const STREAMS: Dataset =
    Dataset { per_key: 1_000, ..dataset("XADD k:{seq} * sensor 1234 reading {value}", 1_000) };
pub const SET: Dataset = dataset("SADD set m:{seq}", 200_000);
pub const SORTED_SET: Dataset = dataset("ZADD zset {rand} m:{seq}", 200_000);

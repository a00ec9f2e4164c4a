//! Values as RDB payloads.

use super::{hash, set, zset};
use crate::config::Config;
use crate::rdb::{Decoder, Limits};
use crate::value::list::Limit;

/// A decoder that gives collections the encodings that the settings call for.
pub fn decoder(config: &Config) -> Decoder {
    Decoder::new(Limits {
        list: Limit(config.list_max_listpack_size),
        hash: hash::limits(config),
        set: set::limits(config),
        sorted_set: zset::limits(config),
    })
}

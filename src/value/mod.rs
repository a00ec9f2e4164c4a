//! Pure data structures. Nothing here knows about shards, clients or the clock.

pub mod bits;
pub mod dict;
pub mod geo;
pub mod hash;
pub mod hyperloglog;
mod key;
pub mod list;
mod object;
pub mod packed;
pub mod record;
pub mod set;
pub mod stream;
mod string;
pub mod zset;

pub use dict::{Dict, Keyed};
pub use key::Key;
pub use object::{Collection, Garbage, Type, Value, View};
pub use string::{Blob, Str, StrBytes};

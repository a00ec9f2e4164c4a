//! The wire format: requests in, replies out.

mod args;
mod error;
mod parser;
mod reply;

pub use args::{ArgStore, Args};
pub use error::Error;
pub use parser::{Limits, Parsed, Parser, ProtocolError};
pub use reply::{Cursor, Protocol, Reply};

/// Strings this long travel by reference count; shorter ones are cheaper to copy.
const SHARE_FROM: usize = 16 * 1024;

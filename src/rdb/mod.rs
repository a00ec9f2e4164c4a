//! The RDB format, shared by snapshots, DUMP and the tools.
//!
//! A file is a [`header`], the pieces that [`Encoder`]s append, and a [`footer`]. To load one, a
//! [`Reader`] cuts it into [`Block`]s of whole records, and a [`Decoder`] on any thread turns a
//! record into a value.

mod checksum;
mod error;
mod format;
mod lzf;
pub mod payload;
mod read;
#[cfg(test)]
mod tests;
mod write;
mod write_stream;

pub use checksum::Checksum;
pub use error::{Error, Fault};
pub use format::{Dialect, HEADER_LEN, Usage, Version, footer, has_signature, header};
pub use read::{Block, Decoder, Limits, Note, Reader, Record, leading_fields};
pub use write::{Encoder, Head};
pub use write_stream::StreamPart;

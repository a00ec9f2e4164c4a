//! Reading. Nothing here trusts a length: memory grows only with the bytes that are really there.

mod build;
mod cursor;
mod decode;
mod frame;
mod layout;
mod packed;
mod stream;

pub use build::Limits;
pub(super) use cursor::Cursor;
pub use decode::Decoder;
pub use frame::{Block, Note, Reader, Record, leading_fields};

type Parsed<T> = Result<T, super::Fault>;

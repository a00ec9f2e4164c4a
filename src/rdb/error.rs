//! Why a file or payload cannot be read, and where.

use std::{fmt, io};

use crate::text::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Io(io::ErrorKind),
    #[error("not an RDB file")]
    NotRdb,
    #[error("RDB version {0} is not supported")]
    Version(u16),
    #[error("the data ends too soon")]
    Truncated,
    #[error("the checksum does not match")]
    Checksum,
    #[error("unknown type or opcode {0}")]
    UnknownType(u8),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("data of the module type {} is not supported", module_name(*.0))]
    Module(u64),
    #[error("{0}")]
    Damaged(&'static str),
}

/// A module type's ID is nine letters of six bits, then ten bits of version.
fn module_name(id: u64) -> String {
    const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    (0..9).map(|place| char::from(LETTERS[(id >> (58 - 6 * place)) as usize & 63])).collect()
}

#[derive(Debug, thiserror::Error)]
pub struct Error {
    pub fault: Fault,
    /// From the start of the file or payload.
    pub offset: u64,
    pub key: Option<Vec<u8>>,
}

impl Error {
    pub(super) fn at(offset: u64, fault: Fault) -> Self {
        Self { fault, offset, key: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 256;
        write!(out, "at offset {}", self.offset)?;
        if let Some(key) = &self.key {
            write!(out, ", key {}", words::quote(&key[..key.len().min(MOST_SHOWN)]))?;
        }
        write!(out, ": {}", self.fault)
    }
}

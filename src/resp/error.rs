//! An error reply.

use std::borrow::Cow;

/// The text of an error reply, from its code (`ERR`, `WRONGTYPE`) on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Cow<'static, [u8]>);

impl Error {
    pub const SYNTAX: Self = Self::fixed("ERR syntax error");
    pub const WRONG_TYPE: Self =
        Self::fixed("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NOT_INTEGER: Self = Self::fixed("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Self = Self::fixed("ERR value is not a valid float");
    pub const PRIMARY_DOWN: Self = Self::fixed(
        "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
    );
    pub const LOADING: Self = Self::fixed("LOADING Redis is loading the dataset in memory");
    pub const OUT_OF_MEMORY: Self =
        Self::fixed("OOM command not allowed when used memory > 'maxmemory'.");
    pub const NO_SUCH_KEY: Self = Self::fixed("ERR no such key");

    pub const fn fixed(text: &'static str) -> Self {
        Self(Cow::Borrowed(text.as_bytes()))
    }

    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        Self(Cow::Owned(text.into()))
    }

    /// An error that repeats a client's bytes. As in Redis, they end at their first NUL.
    pub fn quoting(before: &str, quoted: &[u8], after: &str) -> Self {
        let quoted = quoted.split(|&byte| byte == 0).next().unwrap_or_default();
        Self::new([before.as_bytes(), quoted, after.as_bytes()].concat())
    }

    pub fn text(&self) -> &[u8] {
        &self.0
    }
}

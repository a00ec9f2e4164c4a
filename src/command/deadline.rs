//! The ways that commands state a deadline, for keys and for hash fields.

use std::time::Duration;

use super::{Call, Command, pop};
use crate::resp::Error;
use crate::text::words;

/// How a time is written: from now or from the Unix epoch, in seconds or milliseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeForm {
    Ex,
    Px,
    ExAt,
    PxAt,
}

impl TimeForm {
    pub fn from_option(word: &[u8]) -> Option<Self> {
        let forms =
            [("EX", Self::Ex), ("PX", Self::Px), ("EXAT", Self::ExAt), ("PXAT", Self::PxAt)];
        words::choose(word, &forms)
    }

    pub fn unit_ms(self) -> i64 {
        if matches!(self, Self::Ex | Self::ExAt) { 1000 } else { 1 }
    }

    /// The Unix millisecond that this form counts from.
    pub fn origin_ms(self, now_ms: i64) -> i64 {
        if matches!(self, Self::Ex | Self::Px) { now_ms } else { 0 }
    }

    /// The Unix millisecond that `amount` names, unless it overflows.
    pub fn deadline(self, amount: i64, now_ms: i64) -> Option<i64> {
        amount.checked_mul(self.unit_ms())?.checked_add(self.origin_ms(now_ms))
    }
}

/// When a new deadline may replace the current one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Nx,
    Xx,
    Gt,
    Lt,
}

impl Condition {
    pub fn from_option(word: &[u8]) -> Option<Self> {
        words::choose(
            word,
            &[("NX", Self::Nx), ("XX", Self::Xx), ("GT", Self::Gt), ("LT", Self::Lt)],
        )
    }

    /// Having no deadline counts as later than any.
    pub fn allows(self, current: Option<i64>, new: i64) -> bool {
        match self {
            Self::Nx => current.is_none(),
            Self::Xx => current.is_some(),
            Self::Gt => current.is_some_and(|current| new > current),
            Self::Lt => current.is_none_or(|current| new < current),
        }
    }
}

impl Command {
    pub fn invalid_expire_time(&self) -> Error {
        Error::new(format!("ERR invalid expire time in '{}' command", self.name))
    }
}

impl Call<'_> {
    pub fn invalid_expire_time(&self) -> Error {
        self.command.invalid_expire_time()
    }

    /// An argument that gives milliseconds to wait. Zero means no limit.
    pub fn timeout_ms(&self, index: usize) -> Result<Option<Duration>, Error> {
        let malformed = |_| Error::fixed("ERR timeout is not an integer or out of range");
        pop::timeout_of(self, self.int(index).map_err(malformed)?)
    }

    /// The deadline that an argument names, which may have passed.
    pub fn deadline(&self, index: usize, form: TimeForm) -> Result<i64, Error> {
        form.deadline(self.int(index)?, self.keys.now_ms())
            .ok_or_else(|| self.invalid_expire_time())
    }
}

//! Who a connection is logged in as.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::sync::lock;

pub const DEFAULT_USER: &[u8] = b"default";

/// A user. What it may do is known only to the layers that know the commands.
pub trait Account: Any + Send + Sync {
    fn name(&self) -> &[u8];
}

/// A session's own copy of what the server's users say about it.
#[derive(Default)]
pub struct Standing {
    /// The server's own sessions have none, and may do anything.
    pub account: Option<Arc<dyn Account>>,
    /// It gave a password, or needed none when it came.
    pub is_proven: bool,
    /// It is not proven, and the default user needs a password now.
    pub is_locked_out: bool,
    /// It is not locked out, and its user may do anything.
    pub is_unrestricted: bool,
    /// The version of the users that this was worked out from.
    pub version: u64,
}

/// The atomics follow the standing, for reading without its lock.
#[derive(Default)]
pub struct Login {
    unrestricted_in: AtomicU64,
    is_locked_out: AtomicBool,
    is_stranger: AtomicBool,
    standing: Mutex<Standing>,
}

impl Login {
    /// Whether the client may run more than the commands that log it in.
    #[inline]
    pub fn is_authenticated(&self) -> bool {
        !self.is_locked_out.load(Relaxed)
    }

    /// Whether it has never been authenticated. One that has may be owed long replies after RESET.
    #[inline]
    pub fn is_stranger(&self) -> bool {
        self.is_stranger.load(Relaxed)
    }

    /// Whether the client is known to need no checks under this version of the users.
    #[inline]
    pub fn is_unrestricted_in(&self, version: u64) -> bool {
        self.unrestricted_in.load(Relaxed) == version
    }

    pub fn user_name(&self) -> Vec<u8> {
        self.standing().account.as_ref().map_or(DEFAULT_USER, |account| account.name()).into()
    }

    #[inline]
    pub fn standing(&self) -> impl Deref<Target = Standing> {
        lock(&self.standing)
    }

    pub fn set(&self, new: Standing) {
        let mut standing = lock(&self.standing);
        self.unrestricted_in.store(if new.is_unrestricted { new.version } else { 0 }, Relaxed);
        self.is_locked_out.store(new.is_locked_out, Relaxed);
        let was_stranger = standing.account.is_none() || self.is_stranger();
        self.is_stranger.store(was_stranger && new.is_locked_out, Relaxed);
        *standing = new;
    }
}

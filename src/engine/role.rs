//! What being a primary or a replica means for commands.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::Engine;
use crate::command::Flags;
use crate::config::Config;
use crate::resp::Error;

const READ_ONLY: Error = Error::fixed("READONLY You can't write against a read only replica.");
const TOO_FEW_REPLICAS: Error = Error::fixed("NOREPLICAS Not enough good replicas to write.");

#[derive(Default)]
pub struct Role {
    is_replica: AtomicBool,
    is_link_up: AtomicBool,
    /// How many replicas have been heard from within `min-replicas-max-lag`.
    good_replicas: AtomicU64,
}

impl Role {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.is_replica.load(Acquire)
    }

    /// Every shard is held, so the change has one place in the order.
    pub fn set_replica(&self, is_replica: bool) {
        self.is_replica.store(is_replica, Release);
    }

    pub fn is_link_up(&self) -> bool {
        self.is_link_up.load(Acquire)
    }

    pub fn set_link_up(&self, is_up: bool) {
        self.is_link_up.store(is_up, Release);
    }

    pub fn good_replicas(&self) -> u64 {
        self.good_replicas.load(Acquire)
    }

    pub fn set_good_replicas(&self, count: u64) {
        self.good_replicas.store(count, Release);
    }
}

impl Engine {
    /// The error that a client's command with these flags gets because of the role, if any.
    #[inline]
    pub fn role_refusal(&self, flags: Flags, config: &Config) -> Option<Error> {
        let (role, writes) = (&self.role, flags.contains(Flags::WRITE));
        if !role.is_replica() {
            let lacks_replicas = || {
                role.good_replicas() < config.min_replicas_to_write
                    && config.min_replicas_max_lag > 0
            };
            return (writes && lacks_replicas()).then_some(TOO_FEW_REPLICAS);
        }
        if writes && config.replica_read_only {
            return Some(READ_ONLY);
        }
        let may_be_stale = config.replica_serve_stale_data || flags.contains(Flags::STALE);
        (!may_be_stale && !role.is_link_up()).then_some(Error::PRIMARY_DOWN)
    }
}

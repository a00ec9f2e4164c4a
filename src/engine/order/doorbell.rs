//! Tells a core that it has work, with a system call only if it is asleep.

use super::atomic::AtomicU8;
use super::atomic::Ordering::{AcqRel, Acquire};

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const RUNG: u8 = 2;

pub struct Doorbell {
    state: AtomicU8,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl Doorbell {
    /// `wake` must end the core's current sleep, or its next if that has not yet begun.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self { state: AtomicU8::new(AWAKE), wake: Box::new(wake) }
    }

    pub fn ring(&self) {
        if self.state.swap(RUNG, AcqRel) == ASLEEP {
            (self.wake)();
        }
    }

    /// Called by the core before it looks for work. Returns whether anyone rang.
    pub fn answer(&self) -> bool {
        self.state.swap(AWAKE, AcqRel) == RUNG
    }

    /// Called by the core once it has found none. It may sleep only if this returns true.
    pub fn may_sleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, AcqRel, Acquire).is_ok()
    }
}

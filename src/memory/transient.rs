//! Buffers that `maxmemory` leaves out. Evicting a key adds to them, so counting them would make
//! each eviction call for another.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Clone, Copy)]
pub enum Purpose {
    /// Changes on their way to the AOF.
    Log,
    /// The replication backlog, and what replicas have yet to be sent.
    Replication,
    Snapshot,
}

static TOTALS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

/// The size of some such buffers, for as long as it lives.
pub struct Transient {
    purpose: Purpose,
    bytes: AtomicUsize,
}

impl Transient {
    pub const fn new(purpose: Purpose) -> Self {
        Self { purpose, bytes: AtomicUsize::new(0) }
    }

    /// Says how many bytes the buffers have allocated now. It costs one load if that is no news.
    #[inline]
    pub fn set(&self, bytes: usize) {
        if self.bytes.load(Relaxed) != bytes {
            let change = bytes.wrapping_sub(self.bytes.swap(bytes, Relaxed));
            TOTALS[self.purpose as usize].fetch_add(change, Relaxed);
        }
    }

    pub fn total_for(purpose: Purpose) -> usize {
        // Two threads' changes may arrive out of order.
        TOTALS[purpose as usize].load(Relaxed).cast_signed().max(0).cast_unsigned()
    }

    #[inline]
    pub fn total() -> usize {
        [Purpose::Log, Purpose::Replication, Purpose::Snapshot].map(Self::total_for).iter().sum()
    }
}

impl Drop for Transient {
    fn drop(&mut self) {
        self.set(0);
    }
}

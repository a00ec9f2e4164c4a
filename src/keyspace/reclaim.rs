//! Large values are freed in slices, by the core that dropped them, between its other work.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::memory;
use crate::value::Garbage;

static PENDING: AtomicUsize = AtomicUsize::new(0);
/// How many values have been freed this way.
pub static FREED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static PILE: RefCell<Vec<Garbage>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub fn defer(garbage: Option<Garbage>) {
    if let Some(garbage) = garbage {
        PENDING.fetch_add(1, Relaxed);
        PILE.with_borrow_mut(|pile| pile.push(garbage));
    }
}

/// Frees a few hundred allocations. Returns false if this thread had nothing left to free.
pub fn step() -> bool {
    // Taken off the pile first, since freeing a table adds its large values to it.
    let Some(mut garbage) = PILE.with_borrow_mut(Vec::pop) else { return false };
    match garbage.next() {
        Some(()) => PILE.with_borrow_mut(|pile| pile.push(garbage)),
        None => {
            // Other cores must see the memory as free once they see that none is on its way out.
            drop(garbage);
            memory::publish();
            PENDING.fetch_sub(1, Relaxed);
            FREED.fetch_add(1, Relaxed);
        }
    }
    true
}

/// How many values, on all cores, are not yet wholly freed.
pub fn pending() -> usize {
    PENDING.load(Relaxed)
}

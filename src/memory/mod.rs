//! The process's allocator: mimalloc, with a count of the bytes in use.
#![allow(unsafe_code)]

pub mod pages;
pub mod release;
mod remapping;
mod transient;

use std::alloc::{GlobalAlloc, Layout};
// A sanitizer sees only the blocks that come from the system's allocator.
#[cfg(feature = "sanitize")]
use std::alloc::System as Backend;
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

#[cfg(not(feature = "sanitize"))]
use mimalloc::MiMalloc as Backend;
pub use remapping::{LongList, Remapping};
pub use transient::{Purpose, Transient};

/// How far a thread's private count may drift before it is added to the total.
const DRIFT_LIMIT: isize = 32 * 1024;

pub const CACHE_LINE: usize = 64;
/// More would only push other things out of the cache.
const MOST_CLAIMED: usize = 64 * 1024;

static TOTAL: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static DRIFT: Cell<isize> = const { Cell::new(0) };
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

/// The bytes allocated and not yet freed, exact for the calling thread's own allocations.
pub fn used() -> usize {
    (TOTAL.load(Relaxed) + DRIFT.get()).max(0) as usize
}

/// The bytes that count towards `maxmemory`.
#[inline]
pub fn counted() -> usize {
    used().saturating_sub(Transient::total())
}

/// The most bytes that have been in use at once.
pub fn peak() -> usize {
    PEAK.load(Relaxed) as usize
}

/// Adds this thread's recent allocations to the total that other threads read.
pub fn publish() {
    let drift = DRIFT.replace(0);
    if drift != 0 {
        let total = TOTAL.fetch_add(drift, Relaxed) + drift;
        if total > PEAK.load(Relaxed) {
            PEAK.fetch_max(total, Relaxed);
        }
    }
}

/// The bytes that an allocation of `size` really occupies.
#[inline]
pub fn footprint(size: usize) -> usize {
    match size {
        0 => 0,
        1..=8 => 8,
        9..=128 => size.next_multiple_of(16),
        // There are four sizes to each doubling.
        129..=8192 => ((size - 1) | (usize::MAX >> 3 >> (size - 1).leading_zeros())) + 1,
        _ => mimalloc::good_size(size),
    }
}

/// Asks the CPU to start loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no register or memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Loads the start and the end of some bytes. The CPU follows on from there by itself.
#[inline]
pub fn prefetch_bytes(bytes: &[u8]) {
    bytes.iter().step_by(CACHE_LINE).take(8).chain(bytes.last()).for_each(|byte| prefetch(byte));
}

/// Takes the start of a buffer's capacity into this core's cache, to be written. Stores retire in
/// order, so each one to a line that another core last read would wait for that core in turn.
pub fn claim<T>(buffer: &Vec<T>, items: usize) {
    let len = (items.min(buffer.capacity()) * size_of::<T>()).min(MOST_CLAIMED);
    for offset in (0..len).step_by(CACHE_LINE) {
        let address = buffer.as_ptr().wrapping_byte_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults and changes no register or memory.
        unsafe {
            std::arch::asm!("prefetchw [{0}]", in(reg) address, options(nostack, readonly, preserves_flags));
        }
        #[cfg(not(target_arch = "x86_64"))]
        prefetch(address);
    }
}

/// Counts bytes taken or given back by an allocator that does not draw on this one.
#[inline]
pub fn adjust(change: isize) {
    let drift = DRIFT.get() + change;
    DRIFT.set(drift);
    if drift.abs() > DRIFT_LIMIT {
        publish();
    }
}

#[inline]
fn count(allocated: usize, freed: usize) {
    adjust(footprint(allocated) as isize - footprint(freed) as isize);
}

// SAFETY: every call is passed to mimalloc unchanged, but for one that its block already satisfies.
// Counting never allocates.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe { Backend.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe { Backend.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe { Backend.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // Collections that are kept at their exact size mostly change within their block.
        let is_plain = layout.align() <= size_of::<usize>() && !cfg!(feature = "sanitize");
        if is_plain && footprint(new_size) == footprint(layout.size()) {
            return block;
        }
        count(new_size, layout.size());
        // SAFETY: the caller keeps `GlobalAlloc`'s contract.
        unsafe { Backend.realloc(block, layout, new_size) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn footprint_agrees_with_the_allocator() {
        for size in 1..20_000 {
            assert_eq!(super::footprint(size), mimalloc::good_size(size), "{size} bytes");
        }
    }
}

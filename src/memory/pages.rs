//! Pages for the keyspace's slabs. They come straight from the kernel, so that each can go back by
//! itself: a page from mimalloc would stay resident for as long as any of its neighbours was used.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::release;
use crate::sync::lock;

/// A multiple of the kernel's page size, which may be 64 KB on processors other than x86.
pub const PAGE_SIZE: usize = if cfg!(target_arch = "x86_64") { 32 << 10 } else { 64 << 10 };
/// How much address space is mapped at a time.
const REGION_SIZE: usize = 64 << 20;
/// How many free pages stay resident, ready for reuse.
const KEPT: usize = (1 << 20) / PAGE_SIZE;

/// The addresses of free pages.
struct Pool {
    resident: Vec<usize>,
    released: Vec<usize>,
    /// What has never been used of the latest region.
    unused: std::ops::Range<usize>,
    in_use: usize,
    /// How many times a page has been made resident.
    faulted: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    resident: Vec::new(),
    released: Vec::new(),
    unused: 0..0,
    in_use: 0,
    faulted: 0,
});

impl Pool {
    fn never_used(&mut self) -> usize {
        if self.unused.len() < PAGE_SIZE {
            let access = ProtFlags::READ | ProtFlags::WRITE;
            // SAFETY: the kernel chooses the address, so no other mapping is disturbed.
            let region = unsafe {
                mm::mmap_anonymous(ptr::null_mut(), REGION_SIZE, access, MapFlags::PRIVATE)
            };
            let region =
                region.unwrap_or_else(|_| handle_alloc_error(Layout::new::<[u8; PAGE_SIZE]>()));
            let start = region.expose_provenance();
            self.unused = start.next_multiple_of(PAGE_SIZE)..start + REGION_SIZE;
        }
        self.unused.start += PAGE_SIZE;
        self.unused.start - PAGE_SIZE
    }
}

/// A page that is aligned to its size, and holds anything.
pub fn take() -> NonNull<u8> {
    let mut pool = lock(&POOL);
    pool.in_use += 1;
    let address = pool.resident.pop().unwrap_or_else(|| {
        pool.faulted += 1;
        if pool.faulted.is_multiple_of(KEPT) {
            // The slabs may be growing by what mimalloc has lost.
            release::hurry();
        }
        pool.released.pop().unwrap_or_else(|| pool.never_used())
    });
    NonNull::new(ptr::with_exposed_provenance_mut(address)).expect("nothing is mapped at zero")
}

/// # Safety
/// The page came from `take`, and is not used again.
pub unsafe fn give_back(page: *mut u8) {
    let mut pool = lock(&POOL);
    pool.in_use -= 1;
    pool.resident.push(page.addr());
    if pool.resident.len() > 2 * KEPT {
        release::hurry();
    }
}

/// The bytes of the pages that are in use, and of those that are free but resident.
pub fn bytes() -> (usize, usize) {
    let pool = lock(&POOL);
    (pool.in_use * PAGE_SIZE, pool.resident.len() * PAGE_SIZE)
}

/// Returns the free pages to the kernel, but for a few.
pub(super) fn release() {
    loop {
        // A few at a time, since nobody can reuse them meanwhile.
        let mut pages = {
            let resident = &mut lock(&POOL).resident;
            let kept = resident.len().saturating_sub(KEPT).max(KEPT).min(resident.len());
            resident.split_off(kept)
        };
        if pages.is_empty() {
            return;
        }
        pages.sort_unstable();
        for run in pages.chunk_by(|low, high| low + PAGE_SIZE == *high) {
            let start = ptr::with_exposed_provenance_mut(run[0]);
            // SAFETY: the pages are mapped, and nobody else has them. If this fails, as it does
            // for locked memory, they merely stay resident.
            _ = unsafe { mm::madvise(start, run.len() * PAGE_SIZE, Advice::LinuxDontNeed) };
        }
        lock(&POOL).released.append(&mut pages);
    }
}

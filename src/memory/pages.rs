//! Pages for the keyspace's slabs. They come straight from the kernel, so that each can go back by
//! itself: a page from mimalloc would stay resident for as long as any of its neighbours was used.

use std::alloc::{Layout, handle_alloc_error};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Mutex;

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::release;
use crate::sync::lock;

/// A multiple of the kernel's page size, which may be 64 KB on processors other than x86.
pub const SMALL: usize = if cfg!(target_arch = "x86_64") { 32 << 10 } else { 64 << 10 };
pub const LARGE: usize = 128 << 10;
/// How much address space is mapped at a time.
const REGION_SIZE: usize = 64 << 20;
/// How many bytes of a pool's free pages stay resident, ready for reuse.
const KEPT: usize = 512 << 10;

/// The pages of one size.
pub struct Pool {
    size: usize,
    state: Mutex<State>,
}

struct State {
    /// The addresses of free pages.
    resident: Vec<usize>,
    released: Vec<usize>,
    /// What has never been used of the latest region.
    unused: Range<usize>,
    in_use: usize,
}

pub static POOLS: [Pool; 2] = [Pool::new(SMALL), Pool::new(LARGE)];

fn map_region() -> usize {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses the address, so no other mapping is disturbed.
    let region =
        unsafe { mm::mmap_anonymous(ptr::null_mut(), REGION_SIZE, access, MapFlags::PRIVATE) };
    let failed = |_| handle_alloc_error(Layout::new::<[u8; REGION_SIZE]>());
    let region = region.unwrap_or_else(failed);
    // SAFETY: the advice changes no contents. `disable-thp` overrides it, and a kernel with no huge
    // pages refuses it.
    _ = unsafe { mm::madvise(region, REGION_SIZE, Advice::LinuxHugepage) };
    region.expose_provenance()
}

impl Pool {
    const fn new(size: usize) -> Self {
        let state = State { resident: Vec::new(), released: Vec::new(), unused: 0..0, in_use: 0 };
        Self { size, state: Mutex::new(state) }
    }

    /// The pool whose pages have this size, which is `SMALL` or `LARGE`.
    pub fn of(size: usize) -> &'static Self {
        &POOLS[usize::from(size == LARGE)]
    }

    /// A page that is aligned to its size, and holds anything.
    pub fn take(&self) -> NonNull<u8> {
        let state = &mut *lock(&self.state);
        state.in_use += 1;
        let address = state.resident.pop().or_else(|| state.released.pop()).unwrap_or_else(|| {
            if state.unused.len() < self.size {
                let start = map_region();
                state.unused = start.next_multiple_of(self.size)..start + REGION_SIZE;
            }
            state.unused.start += self.size;
            state.unused.start - self.size
        });
        NonNull::new(ptr::with_exposed_provenance_mut(address)).expect("nothing is mapped at zero")
    }

    /// # Safety
    /// The page came from this pool, and is not used again.
    pub unsafe fn give_back(&self, page: *mut u8) {
        let mut state = lock(&self.state);
        state.in_use -= 1;
        state.resident.push(page.addr());
        if state.resident.len() * self.size > 2 * KEPT {
            release::hurry();
        }
    }

    /// The size of a page, how many are in use, and how many are free but resident.
    pub fn census(&self) -> (usize, usize, usize) {
        let state = lock(&self.state);
        (self.size, state.in_use, state.resident.len())
    }

    /// Returns the free pages to the kernel, but for a few.
    pub(super) fn release(&self) {
        let few = KEPT / self.size;
        loop {
            // A few at a time, since nobody can reuse them meanwhile.
            let mut pages = {
                let resident = &mut lock(&self.state).resident;
                resident.split_off(resident.len().saturating_sub(few).max(few).min(resident.len()))
            };
            if pages.is_empty() {
                return;
            }
            pages.sort_unstable();
            for run in pages.chunk_by(|low, high| low + self.size == *high) {
                let start = ptr::with_exposed_provenance_mut(run[0]);
                // SAFETY: the pages are mapped, and nobody else has them.
                unsafe { release::discard_pages(start, run.len() * self.size) };
            }
            lock(&self.state).released.append(&mut pages);
        }
    }
}

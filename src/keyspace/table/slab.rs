//! Memory for one table's entries. mimalloc rounds small sizes up to 16 bytes, which costs a
//! typical key a fifth more than it needs; these pages round to 4, and need no atomics when the
//! shard runs on another core.

use std::alloc::{self, GlobalAlloc, Layout};
use std::ptr::{self, NonNull};

use mimalloc::MiMalloc;

use crate::memory;

const STEP: usize = 4;
/// Larger blocks come from the global allocator.
const LARGEST: usize = 192;
/// The largest block that mimalloc aligns to its own size without allocating twice as much.
const PAGE_SIZE: usize = 2048;
const PAGE: Layout = match Layout::from_size_align(PAGE_SIZE, PAGE_SIZE) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// The start of a page, whose blocks are all one size. Offsets are from the page's start.
#[repr(C)]
struct Page {
    previous: *mut Page,
    next: *mut Page,
    /// The first freed block, which holds the next one's offset; 0 ends the chain.
    freed: u16,
    /// The first block never yet used.
    fresh: u16,
    used: u16,
}

impl Page {
    fn is_full(&self, size: usize) -> bool {
        self.freed == 0 && usize::from(self.fresh) + size > PAGE_SIZE
    }
}

pub struct Slab {
    /// For each size, the list of pages that have room.
    open: [*mut Page; LARGEST / STEP + 1],
}

impl Default for Slab {
    fn default() -> Self {
        Self { open: [ptr::null_mut(); _] }
    }
}

fn large(size: usize) -> Layout {
    Layout::from_size_align(size, 8).expect("an entry is far smaller than the address space")
}

impl Slab {
    /// The size of the block that holds `len` bytes.
    #[inline]
    pub fn block_size(len: usize) -> usize {
        if len <= LARGEST { len.next_multiple_of(STEP) } else { memory::footprint(len) }
    }

    /// A block for `len` bytes, aligned to 8 if `len` is a multiple of 8.
    #[inline]
    pub fn allocate(&mut self, len: usize) -> NonNull<u8> {
        let size = Self::block_size(len.max(1));
        if size > LARGEST {
            // SAFETY: the size is not zero.
            let block = unsafe { alloc::alloc(large(size)) };
            return NonNull::new(block).unwrap_or_else(|| alloc::handle_alloc_error(large(size)));
        }
        memory::adjust(size as isize);
        if self.open[size / STEP].is_null() {
            self.add_page(size);
        }
        let page = self.open[size / STEP];
        // SAFETY: an open page is live and has room, so the offset is of an unused block in it.
        unsafe {
            let block = if (*page).freed == 0 {
                (*page).fresh += size as u16;
                page.cast::<u8>().add(usize::from((*page).fresh) - size)
            } else {
                let block = page.cast::<u8>().add((*page).freed.into());
                (*page).freed = block.cast::<u16>().read();
                block
            };
            (*page).used += 1;
            if (*page).is_full(size) {
                self.unlink(page, size);
            }
            NonNull::new_unchecked(block)
        }
    }

    /// # Safety
    /// This slab gave out `block` for a length of the same block size, and it is not used again.
    #[inline]
    pub unsafe fn free(&mut self, block: NonNull<u8>, len: usize) {
        let size = Self::block_size(len.max(1));
        if size > LARGEST {
            // SAFETY: `allocate` used the same layout.
            return unsafe { alloc::dealloc(block.as_ptr(), large(size)) };
        }
        memory::adjust(-(size as isize));
        let offset = block.addr().get() % PAGE_SIZE;
        // SAFETY: pages are aligned to their size, and one is live while any block of it is used.
        unsafe {
            let page = block.as_ptr().sub(offset).cast::<Page>();
            if (*page).is_full(size) {
                self.link(page, size);
            }
            block.cast::<u16>().write((*page).freed);
            (*page).freed = offset as u16;
            (*page).used -= 1;
            // The last open page stays, so that one key coming and going costs no page each time.
            if (*page).used == 0 && !((*page).previous.is_null() && (*page).next.is_null()) {
                self.unlink(page, size);
                MiMalloc.dealloc(page.cast(), PAGE);
            }
        }
    }

    #[cold]
    fn add_page(&mut self, size: usize) {
        let (previous, next) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the layout's size is not zero, and the new page is written before it is linked.
        unsafe {
            let page = MiMalloc.alloc(PAGE).cast::<Page>();
            if page.is_null() {
                alloc::handle_alloc_error(PAGE);
            }
            page.write(Page { previous, next, freed: 0, fresh: size_of::<Page>() as u16, used: 0 });
            self.link(page, size);
        }
    }

    /// # Safety
    /// `page` is live, holds blocks of `size`, and is in no list.
    unsafe fn link(&mut self, page: *mut Page, size: usize) {
        let first = std::mem::replace(&mut self.open[size / STEP], page);
        // SAFETY: `page` and every listed page are live.
        unsafe {
            ((*page).previous, (*page).next) = (ptr::null_mut(), first);
            if !first.is_null() {
                (*first).previous = page;
            }
        }
    }

    /// # Safety
    /// `page` is in the list for `size`.
    unsafe fn unlink(&mut self, page: *mut Page, size: usize) {
        // SAFETY: every listed page is live.
        unsafe {
            let (previous, next) = ((*page).previous, (*page).next);
            if previous.is_null() {
                self.open[size / STEP] = next;
            } else {
                (*previous).next = next;
            }
            if !next.is_null() {
                (*next).previous = previous;
            }
        }
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        for mut page in self.open {
            while !page.is_null() {
                // SAFETY: listed pages are live, and their blocks die with the slab.
                unsafe {
                    let next = (*page).next;
                    MiMalloc.dealloc(page.cast(), PAGE);
                    page = next;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_takes_no_more_than_its_size() {
        for slab in &mut [(); 100].map(|()| Slab::default()) {
            let block = slab.allocate(STEP).as_ptr();
            // SAFETY: the first block lies just after the header of a live mimalloc allocation.
            let usable = unsafe { mimalloc::usable_size(block.sub(size_of::<Page>())) };
            assert_eq!(usable, PAGE_SIZE);
        }
    }
}

//! Lua's memory. Scripts make and drop small objects all the time, on whichever core holds the
//! shards, so freed blocks are kept here and not sent back to the threads that allocated them.

use std::alloc::{self, Layout};
use std::ptr;

const GRAIN: usize = 16;
/// Blocks of up to so many grains are kept.
const CLASSES: usize = 16;
/// The most bytes that are kept.
const SPARE_LIMIT: usize = 256 * 1024;

#[derive(Default)]
pub struct Heap {
    /// By size, a list of free blocks, each of which starts with the address of the next.
    free: [*mut u8; CLASSES],
    spare: usize,
}

/// The list that serves a size other than zero, if one does.
#[inline]
fn class(size: usize) -> Option<usize> {
    Some((size - 1) / GRAIN).filter(|&class| class < CLASSES)
}

#[inline]
fn layout(size: usize) -> Layout {
    Layout::from_size_align(size.next_multiple_of(GRAIN), align_of::<f64>()).expect("a sane size")
}

#[inline]
fn or_abort(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() { alloc::handle_alloc_error(layout(size)) } else { block }
}

impl Heap {
    /// Like C's `realloc`, but it never fails. A size of zero stands for no block.
    ///
    /// # Safety
    /// Unless `old_size` is zero, this heap gave out `block` for that size.
    #[inline]
    pub unsafe fn resize(&mut self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        if old_size == 0 {
            return self.take(new_size);
        }
        // SAFETY: the block has the layout for its size, and a new block does not overlap it.
        unsafe {
            if new_size > CLASSES * GRAIN && class(old_size).is_none() {
                let moved = alloc::realloc(block, layout(old_size), layout(new_size).size());
                return or_abort(moved, new_size);
            }
            let moved = self.take(new_size);
            if new_size > 0 {
                moved.copy_from_nonoverlapping(block, old_size.min(new_size));
            }
            match class(old_size).filter(|_| self.spare < SPARE_LIMIT) {
                Some(class) => {
                    block.cast::<*mut u8>().write(self.free[class]);
                    self.free[class] = block;
                    self.spare += (class + 1) * GRAIN;
                }
                None => alloc::dealloc(block, layout(old_size)),
            }
            moved
        }
    }

    #[inline]
    fn take(&mut self, size: usize) -> *mut u8 {
        if size == 0 {
            return ptr::null_mut();
        }
        // SAFETY: the size is not zero.
        let fresh = || or_abort(unsafe { alloc::alloc(layout(size)) }, size);
        class(size).and_then(|class| self.reuse(class)).unwrap_or_else(fresh)
    }

    #[inline]
    fn reuse(&mut self, class: usize) -> Option<*mut u8> {
        let block = Some(self.free[class]).filter(|block| !block.is_null())?;
        // SAFETY: a listed block is ours, and starts with an address.
        self.free[class] = unsafe { block.cast::<*mut u8>().read() };
        self.spare -= (class + 1) * GRAIN;
        Some(block)
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for class in 0..CLASSES {
            while let Some(block) = self.reuse(class) {
                // SAFETY: every block of a class has this layout.
                unsafe { alloc::dealloc(block, layout((class + 1) * GRAIN)) };
            }
        }
    }
}

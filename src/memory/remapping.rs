//! An allocator for lists that must never pause to grow. A large one is a mapping of its own, which
//! the kernel extends by moving page tables, not bytes.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use allocator_api2::alloc::{AllocError, Allocator, Global};
use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};

/// A smaller block is quick to copy.
const LEAST_MAPPED: usize = 128 << 10;

pub type LongList<T> = allocator_api2::vec::Vec<T, Remapping>;

type Allocated = Result<NonNull<[u8]>, AllocError>;

#[derive(Clone, Copy, Default)]
pub struct Remapping;

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= LEAST_MAPPED
}

fn counted(
    mapping: rustix::io::Result<*mut std::ffi::c_void>,
    old_len: usize,
    len: usize,
) -> Allocated {
    let start = mapping.ok().and_then(NonNull::new).ok_or(AllocError)?;
    super::adjust(len as isize - old_len as isize);
    Ok(NonNull::slice_from_raw_parts(start.cast(), len))
}

// SAFETY: a block's size says whether it is a mapping or `Global`'s, and each goes back to where it
// came from. Mappings are aligned to a page, which `allocate` checks is enough.
unsafe impl Allocator for Remapping {
    fn allocate(&self, layout: Layout) -> Allocated {
        assert!(layout.align() <= 4096);
        if !is_mapped(layout) {
            return Global.allocate(layout);
        }
        let (len, access) = (layout.size(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel chooses the address, so no other mapping is disturbed.
        counted(
            unsafe { mm::mmap_anonymous(ptr::null_mut(), len, access, MapFlags::PRIVATE) },
            0,
            len,
        )
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: `allocate` gave out the block for this layout, and the caller is done with it.
        unsafe {
            if !is_mapped(layout) {
                return Global.deallocate(block, layout);
            }
            super::adjust(-(layout.size() as isize));
            // If it fails, for want of room to split a mapping, the pages merely stay.
            _ = mm::munmap(block.as_ptr().cast(), layout.size());
        }
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Allocated {
        // SAFETY: the contracts are the same.
        unsafe { self.resize(block, old, new) }
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Allocated {
        // SAFETY: the contracts are the same.
        unsafe { self.resize(block, old, new) }
    }
}

impl Remapping {
    /// # Safety
    /// `allocate` gave out `block` for `old`, and it is not used again if this succeeds.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Allocated {
        // SAFETY: the caller's promise, and the copy fits both blocks.
        unsafe {
            if is_mapped(old) && is_mapped(new) {
                let (start, flags) = (block.as_ptr().cast(), MremapFlags::MAYMOVE);
                return counted(
                    mm::mremap(start, old.size(), new.size(), flags),
                    old.size(),
                    new.size(),
                );
            }
            let resized = self.allocate(new)?;
            resized.cast().copy_from_nonoverlapping(block, old.size().min(new.size()));
            self.deallocate(block, old);
            Ok(resized)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_its_items_as_it_is_mapped_grown_and_shrunk() {
        let mut list = LongList::new_in(Remapping);
        (0..300_000).for_each(|item| list.push(item));
        for len in [300_000, 100_000, 1000] {
            list.truncate(len);
            list.shrink_to_fit();
            assert!(list.clone().into_iter().eq(0..len));
        }
    }
}

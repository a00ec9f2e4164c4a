//! Memory for one table's entries. Its sizes are closer together than mimalloc's, it needs no
//! atomics when the shard runs on another core, and it can name the blocks in a page, so that they
//! can be moved out of one that is mostly empty.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

use super::classes::{self, PAGE_HEADER, SIZES, blocks_per_page, class_of, page_size};
use crate::memory;
use crate::memory::pages::Pool;

/// How many pages are compared to find one worth emptying.
const PAGES_COMPARED: usize = 8;
/// So few spare bytes are never worth packing.
const TOLERATED: usize = 256 << 10;

/// The start of a page, whose blocks are all one size. Offsets are from the page's start.
#[repr(C)]
struct Page {
    previous: *mut Page,
    next: *mut Page,
    /// The first block never yet used.
    fresh: u32,
    /// The first freed block, which holds the next one's offset; 0 ends the chain.
    freed: u32,
    used: u16,
}

const _: () = assert!(size_of::<Page>() <= PAGE_HEADER);

impl Page {
    fn is_full(&self, size: usize) -> bool {
        self.freed == 0 && self.fresh as usize + size > page_size(size)
    }
}

/// The pages of one size.
#[derive(Clone, Copy, Default)]
struct Class {
    /// The list of those that have room. Blocks come from the first, and a full page that gains
    /// room becomes the first, so the last have been losing blocks the longest.
    first: *mut Page,
    last: *mut Page,
    /// How many more blocks they could hold.
    vacant: usize,
}

pub struct Slab {
    classes: Box<[Class; classes::COUNT]>,
    /// The size of all the pages.
    bytes: usize,
}

impl Default for Slab {
    fn default() -> Self {
        Self { classes: Box::new([Class::default(); _]), bytes: 0 }
    }
}

fn size_of_class(index: usize) -> usize {
    SIZES[index].into()
}

fn large(len: usize) -> Layout {
    Layout::from_size_align(memory::footprint(len), 8)
        .expect("an entry is far smaller than the address space")
}

impl Slab {
    /// The size of the block that holds `len` bytes.
    #[inline]
    pub fn block_size(len: usize) -> usize {
        class_of(len).map_or_else(|| memory::footprint(len), |(_, size)| size)
    }

    /// A block for `len` bytes, aligned to 8 if `len` is a multiple of 8.
    #[inline]
    pub fn allocate(&mut self, len: usize) -> NonNull<u8> {
        let Some((index, size)) = class_of(len) else {
            // SAFETY: the size is not zero.
            let block = unsafe { alloc::alloc(large(len)) };
            return NonNull::new(block).unwrap_or_else(|| alloc::handle_alloc_error(large(len)));
        };
        memory::adjust(size as isize);
        if self.classes[index].first.is_null() {
            self.add_page(index);
        }
        let class = &mut self.classes[index];
        let page = class.first;
        class.vacant -= 1;
        // SAFETY: a listed page is live and has room, so the offset is of an unused block in it.
        unsafe {
            let block = if (*page).freed == 0 {
                (*page).fresh += size as u32;
                page.cast::<u8>().add((*page).fresh as usize - size)
            } else {
                let block = page.cast::<u8>().add((*page).freed as usize);
                (*page).freed = block.cast::<u32>().read();
                block
            };
            (*page).used += 1;
            if (*page).is_full(size) {
                class.unlink(page);
            }
            NonNull::new_unchecked(block)
        }
    }

    /// # Safety
    /// This slab gave out `block` for a length of the same block size, and it is not used again.
    #[inline]
    pub unsafe fn free(&mut self, block: NonNull<u8>, len: usize) {
        let Some((index, size)) = class_of(len) else {
            // SAFETY: `allocate` used the same layout.
            return unsafe { alloc::dealloc(block.as_ptr(), large(len)) };
        };
        memory::adjust(-(size as isize));
        let (class, offset) =
            (&mut self.classes[index], block.addr().get() & (page_size(size) - 1));
        class.vacant += 1;
        // SAFETY: pages are aligned to their size, and one is live while any block of it is used.
        unsafe {
            let page = block.as_ptr().sub(offset).cast::<Page>();
            if (*page).is_full(size) {
                class.link(page);
            }
            block.cast::<u32>().write((*page).freed);
            (*page).freed = offset as u32;
            (*page).used -= 1;
            // The last open page stays, so that one key coming and going costs no page each time.
            if (*page).used == 0 && class.first != class.last {
                self.retire(index, page);
                Pool::of(page_size(size)).give_back(page.cast());
            }
        }
    }

    #[cold]
    fn add_page(&mut self, index: usize) {
        let (previous, next, size) = (ptr::null_mut(), ptr::null_mut(), size_of_class(index));
        let page = Pool::of(page_size(size)).take().cast();
        self.bytes += page_size(size);
        self.classes[index].vacant += blocks_per_page(size);
        // SAFETY: the page is new, and is written before it is linked.
        unsafe {
            page.write(Page { previous, next, fresh: PAGE_HEADER as u32, freed: 0, used: 0 });
            self.classes[index].link(page.as_ptr());
        }
    }

    /// Stops giving out a page's blocks.
    ///
    /// # Safety
    /// `page` is in the list of this class.
    unsafe fn retire(&mut self, index: usize, page: *mut Page) {
        let size = size_of_class(index);
        self.bytes -= page_size(size);
        // SAFETY: the caller's promise.
        unsafe {
            self.classes[index].vacant -= blocks_per_page(size) - usize::from((*page).used);
            self.classes[index].unlink(page);
        }
    }

    /// The bytes of the pages that a class could do without if its blocks were packed together.
    fn spare_in(&self, index: usize) -> usize {
        let size = size_of_class(index);
        match self.classes[index].vacant {
            // Most classes are like this, and need no division.
            vacant if vacant * size < page_size(size) / 2 => 0,
            vacant => vacant / blocks_per_page(size) * page_size(size),
        }
    }

    /// Whether packing would free more than one byte in `share`.
    pub fn is_sparser_than(&self, share: usize) -> bool {
        let spare = || (0..classes::COUNT).map(|index| self.spare_in(index)).sum::<usize>();
        self.bytes > TOLERATED && spare() > TOLERATED.max(self.bytes / share)
    }

    /// Frees a sparse page, if the others of its size have room for its blocks. `relocate` is given
    /// the blocks that are in use. Returns how many there were, and their bytes.
    ///
    /// # Safety
    /// `relocate` ends the use of each block, and does not free it.
    pub unsafe fn empty_page(
        &mut self,
        relocate: impl FnOnce(&mut Self, &[NonNull<u8>]),
    ) -> (usize, usize) {
        let index = (0..classes::COUNT).max_by_key(|&index| self.spare_in(index));
        let Some(index) = index.filter(|&index| self.spare_in(index) > 0) else { return (0, 0) };
        let size = size_of_class(index);
        // SAFETY: a class with vacancies has a listed page. It is live until it is given back.
        unsafe {
            let page = self.classes[index].sparse_page();
            self.retire(index, page);
            let blocks = used_blocks(page, size);
            memory::adjust(-((blocks.len() * size) as isize));
            relocate(self, &blocks);
            Pool::of(page_size(size)).give_back(page.cast());
            (blocks.len(), blocks.len() * size)
        }
    }
}

/// # Safety
/// `page` is live, and holds blocks of `size`.
unsafe fn used_blocks(page: *mut Page, size: usize) -> Vec<NonNull<u8>> {
    // SAFETY: each offset is of a block in the page, and a freed one holds the next one's.
    unsafe {
        let start = NonNull::new_unchecked(page.cast::<u8>());
        let offsets = (PAGE_HEADER..(*page).fresh as usize).step_by(size);
        let mut blocks: Vec<_> = offsets.map(|offset| Some(start.add(offset))).collect();
        blocks.iter().flatten().for_each(|block| memory::prefetch(block.as_ptr()));
        let mut freed = (*page).freed as usize;
        while freed != 0 {
            blocks[(freed - PAGE_HEADER) / size] = None;
            freed = start.add(freed).cast::<u32>().read() as usize;
        }
        blocks.into_iter().flatten().collect()
    }
}

impl Class {
    /// # Safety
    /// `page` is live, is of this class, and is in no list.
    unsafe fn link(&mut self, page: *mut Page) {
        let next = std::mem::replace(&mut self.first, page);
        // SAFETY: `page` and every listed page are live.
        unsafe {
            ((*page).previous, (*page).next) = (ptr::null_mut(), next);
            *next.as_mut().map_or(&mut self.last, |next| &mut next.previous) = page;
        }
    }

    /// # Safety
    /// `page` is in the list.
    unsafe fn unlink(&mut self, page: *mut Page) {
        // SAFETY: every listed page is live.
        unsafe {
            let (previous, next) = ((*page).previous, (*page).next);
            *previous.as_mut().map_or(&mut self.first, |previous| &mut previous.next) = next;
            *next.as_mut().map_or(&mut self.last, |next| &mut next.previous) = previous;
        }
    }

    /// The emptiest of the last few pages. They all move to the front, to be filled.
    ///
    /// # Safety
    /// The list is not empty.
    unsafe fn sparse_page(&mut self) -> *mut Page {
        // SAFETY: every listed page is live.
        let rotate = |_| unsafe {
            let page = self.last;
            self.unlink(page);
            self.link(page);
            ((*page).used, page)
        };
        (0..PAGES_COMPARED).map(rotate).min().expect("some were compared").1
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        for (index, class) in self.classes.iter().enumerate() {
            let (mut page, size) = (class.first, size_of_class(index));
            while !page.is_null() {
                // SAFETY: listed pages are live, and their blocks die with the slab.
                unsafe {
                    let next = (*page).next;
                    Pool::of(page_size(size)).give_back(page.cast());
                    page = next;
                }
            }
        }
    }
}

//! The buffers that the kernel receives into. They belong to the core, not to connections, so an
//! idle connection holds none.

use std::alloc::{self, Layout};
use std::{io, slice};

use io_uring::Submitter;
use io_uring::types::BufRingEntry;

use crate::memory;

pub const GROUP: u16 = 0;
pub const COUNT: usize = 128;
const SIZE: usize = 16 * 1024;
/// Short requests use only a buffer's start; the odd stride spreads those over the cache's sets.
const STRIDE: usize = SIZE + 192;
const PAGE: usize = 64 * 1024;

/// Proof that the kernel has filled a buffer and will not touch it until it is recycled.
pub struct Filled {
    pub(super) id: u16,
    pub(super) len: usize,
}

/// Its memory is never freed, since the kernel may write to it for as long as the process lives.
pub struct Buffers {
    entries: *mut BufRingEntry,
    memory: *mut u8,
    tail: u16,
}

fn leak(size: usize, align: usize) -> *mut u8 {
    let layout = Layout::from_size_align(size, align).expect("the sizes are constants");
    // SAFETY: the size is not zero.
    let block = unsafe { alloc::alloc(layout) };
    if block.is_null() {
        alloc::handle_alloc_error(layout);
    }
    // A fixed cost of each core, which must not use up a small `maxmemory`.
    memory::adjust(-memory::footprint(size).cast_signed());
    // SAFETY: the block is new. Touching it now keeps page faults out of the first requests.
    unsafe { block.write_bytes(0, size) };
    block
}

impl Buffers {
    pub fn register(submitter: &Submitter) -> io::Result<Self> {
        let entries = leak(COUNT * size_of::<BufRingEntry>(), PAGE).cast();
        let mut buffers = Self { entries, memory: leak(COUNT * STRIDE, 64), tail: 0 };
        // SAFETY: the entries are page-aligned, zeroed, and never freed.
        unsafe { submitter.register_buf_ring_with_flags(entries as u64, COUNT as u16, GROUP, 0)? };
        (0..COUNT as u16).for_each(|id| buffers.recycle(Filled { id, len: 0 }));
        Ok(buffers)
    }

    fn start(&self, filled: &Filled) -> *mut u8 {
        self.memory.wrapping_add(usize::from(filled.id) * STRIDE)
    }

    pub fn bytes<'a>(&self, filled: &'a Filled) -> &'a [u8] {
        // SAFETY: the kernel wrote `len` bytes there, and leaves them alone while `filled` exists.
        unsafe { slice::from_raw_parts(self.start(filled), filled.len) }
    }

    pub fn recycle(&mut self, filled: Filled) {
        // SAFETY: there are as many entries as buffers, so the kernel is done with the one at the
        // tail, and reads it again only once the new tail is published.
        unsafe {
            let entry = &mut *self.entries.add(usize::from(self.tail) % COUNT);
            entry.set_addr(self.start(&filled) as u64);
            entry.set_len(SIZE as u32);
            entry.set_bid(filled.id);
            self.tail = self.tail.wrapping_add(1);
            BufRingEntry::publish_tail(self.entries, self.tail);
        }
    }
}

//! Building a list from left to right, with one allocation for each chunk.

use smallvec::SmallVec;

use super::chunk::{Chunk, LISTPACK_OVERHEAD};
use super::deque::Deque;
use super::element::Encoded;
use super::{Layout, Limit, List};

pub struct Builder {
    /// The chunk being filled is the first `size` bytes here, and has `len` elements.
    room: SmallVec<[u8; 512]>,
    size: usize,
    len: usize,
    has_huge: bool,
    sealed: Deque,
    limit: Limit,
}

impl Builder {
    pub fn new(limit: Limit) -> Self {
        Self {
            room: SmallVec::from_buf([0; 512]),
            size: 0,
            len: 0,
            has_huge: false,
            sealed: Deque::new(Chunk::default(), limit),
            limit,
        }
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        if !self.limit.allows_another(self.size + LISTPACK_OVERHEAD, self.len, text) {
            self.seal();
        }
        self.has_huge |= self.limit.is_huge(text.len());
        let encoded = Encoded::new(text);
        let start = self.size;
        (self.size, self.len) = (start + encoded.size(), self.len + 1);
        if self.size > self.room.len() {
            self.room.resize(self.size.max(self.limit.bytes()), 0);
        }
        encoded.write(&mut self.room[start..self.size]);
    }

    fn seal(&mut self) {
        if self.len > 0 {
            self.sealed.push_chunk(Chunk::copy_of(&self.room[..self.size], self.len));
            (self.size, self.len) = (0, 0);
        }
    }

    /// The list is small if it takes one chunk, and that is not a huge element's.
    pub fn finish(mut self) -> List {
        let fits = self.limit.is_met(self.size + LISTPACK_OVERHEAD, self.len) && !self.has_huge;
        if fits && self.sealed.len() == 0 {
            return List(Layout::Small(Chunk::copy_of(&self.room[..self.size], self.len)));
        }
        self.seal();
        List(Layout::Large(Box::new(self.sealed)))
    }
}

//! How many of a table's values there are of each type and size, by powers of two.

use crate::value::Type;

const TYPES: usize = Type::Stream as usize + 1;
const BINS: usize = usize::BITS as usize + 1;

/// A type and a range of sizes: bytes for a string, and otherwise elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bin(u16);

impl Bin {
    #[inline(always)]
    pub fn new(value_type: Type, size: usize) -> Self {
        let bits = (usize::BITS - size.leading_zeros()) as usize;
        Self((bits * TYPES + value_type as usize) as u16)
    }

    /// The bins of a type, each with the least size in it.
    pub fn all_of(value_type: Type) -> impl Iterator<Item = (usize, Self)> {
        let sizes = [0].into_iter().chain((0..usize::BITS).map(|power| 1 << power));
        sizes.map(move |size| (size, Self::new(value_type, size)))
    }
}

pub struct Sizes([usize; TYPES * BINS]);

impl Default for Sizes {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Sizes {
    pub fn count(&self, bin: Bin) -> usize {
        self.0[usize::from(bin.0)]
    }

    #[inline(always)]
    pub(super) fn add(&mut self, bin: Bin) {
        self.0[usize::from(bin.0)] += 1;
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, bin: Bin) {
        self.0[usize::from(bin.0)] -= 1;
    }

    /// Counts a value that has changed.
    #[inline(always)]
    pub fn shift(&mut self, from: Bin, to: Bin) {
        if from != to {
            self.remove(from);
            self.add(to);
        }
    }
}

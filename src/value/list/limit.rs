//! How much one chunk may hold.

/// What Redis assumes an element adds to a listpack, besides its text.
const ELEMENT_OVERHEAD: usize = 8;
/// The bound on bytes that applies when the setting counts elements.
const DEFAULT_BYTES: usize = 8192;

/// The value of `list-max-listpack-size`: a number of elements, or -1 to -5 for 4 to 64 KiB.
#[derive(Clone, Copy, Debug)]
pub struct Limit(pub i64);

impl Limit {
    #[inline]
    pub(super) fn bytes(self) -> usize {
        if self.0 < 0 { 2048 << self.0.unsigned_abs().min(5) } else { DEFAULT_BYTES }
    }

    #[inline]
    pub(super) fn allows(self, bytes: usize, len: usize) -> bool {
        bytes <= self.bytes() && self.is_met(bytes, len)
    }

    #[inline]
    pub(super) fn allows_another(self, bytes: usize, len: usize, text: &[u8]) -> bool {
        self.allows(bytes + text.len() + ELEMENT_OVERHEAD, len + 1)
    }

    /// Whether a list this size is small enough to become a listpack again. The gap below the
    /// limit keeps a list that hovers around it from changing with every command.
    pub(super) fn is_half_used(self, bytes: usize, len: usize) -> bool {
        self.is_met(bytes * 2, len * 2)
    }

    /// Whether the setting itself is met, whatever the bound on bytes that goes with a count.
    #[inline]
    pub(super) fn is_met(self, bytes: usize, len: usize) -> bool {
        if self.0 < 0 { bytes <= self.bytes() } else { len <= self.0.max(1) as usize }
    }

    /// Whether an element this long gets a chunk to itself.
    #[inline]
    pub(super) fn is_huge(self, text_len: usize) -> bool {
        text_len > self.bytes()
    }
}

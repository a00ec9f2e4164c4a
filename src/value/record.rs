//! A key and its value in one allocation, behind a six-byte pointer.
//!
//! The allocation holds the two as packed items, then the deadline if there is one. Six bytes
//! rather than eight let a full `Dict` segment fit a 4096-byte block instead of a 5120-byte one.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::Range;
use std::{fmt, ptr, slice};

use super::{Dict, Garbage, Keyed, packed};
use crate::memory;

/// Linux hands out no higher address unless asked to.
const ADDRESS_BITS: u32 = 48;
/// Set in the address, which is otherwise even, when a deadline follows the value.
const HAS_DEADLINE: usize = 1;
/// Freeing this many records costs less than queueing them.
const FREED_AT_ONCE: usize = 64;

/// Owns its allocation, like a `Box`.
#[repr(transparent)]
pub struct Record([u8; ADDRESS_BITS as usize / 8]);

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 2).expect("a record is smaller than the address space")
}

impl Record {
    #[inline]
    pub fn new(key: &[u8], value: &[u8]) -> Self {
        Self::with_deadline(key, value, None)
    }

    pub fn with_deadline(key: &[u8], value: &[u8], deadline: Option<i64>) -> Self {
        let tail = deadline.map_or(0, |deadline| size_of_val(&deadline));
        let size = packed::encoded_len(key.len()) + packed::encoded_len(value.len()) + tail;
        // SAFETY: the size is at least two. The block is checked, and zeroed before it is borrowed.
        let block = unsafe {
            let block = alloc::alloc(layout(size));
            if block.is_null() {
                alloc::handle_alloc_error(layout(size));
            }
            block.write_bytes(0, size);
            slice::from_raw_parts_mut(block, size)
        };
        let rest = packed::encode(packed::encode(block, key), value);
        rest.copy_from_slice(&deadline.unwrap_or(0).to_ne_bytes()[..tail]);
        let address = block.as_mut_ptr().expose_provenance() | usize::from(deadline.is_some());
        assert!(address >> ADDRESS_BITS == 0, "the allocator returned too high an address");
        let [low @ .., _, _] = address.to_le_bytes();
        Self(low)
    }

    #[inline]
    fn address(&self) -> usize {
        let [a, b, c, d, e, f] = self.0;
        usize::from_le_bytes([a, b, c, d, e, f, 0, 0])
    }

    #[inline]
    fn block(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address() & !HAS_DEADLINE)
    }

    /// Where the bytes lie of the item at `offset`, which must be the key's or the value's.
    #[inline]
    unsafe fn span_at(&self, offset: usize) -> Range<usize> {
        // SAFETY: an item starts there, and `span` reads a long length only where one was written.
        let span = unsafe {
            let item = self.block().add(offset);
            packed::span(item.read(), || item.add(1).cast::<[u8; 4]>().read())
        };
        offset + span.start..offset + span.end
    }

    #[inline]
    fn value_span(&self) -> Range<usize> {
        // SAFETY: the key is the first item, and the value starts where it ends.
        unsafe { self.span_at(self.span_at(0).end) }
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        let span = self.value_span();
        // SAFETY: the span is inside the block, which lives as long as `self`.
        unsafe { slice::from_raw_parts(self.block().add(span.start), span.len()) }
    }

    #[inline]
    pub fn value_mut(&mut self) -> &mut [u8] {
        let span = self.value_span();
        // SAFETY: as in `value`; `self` is the block's only owner, and the span excludes the lengths.
        unsafe { slice::from_raw_parts_mut(self.block().add(span.start), span.len()) }
    }

    #[inline]
    pub fn deadline(&self) -> Option<i64> {
        // SAFETY: the flag is set only if a deadline was written after the value.
        let read =
            || unsafe { self.block().add(self.value_span().end).cast::<i64>().read_unaligned() };
        (self.address() & HAS_DEADLINE != 0).then(read)
    }

    fn size(&self) -> usize {
        self.value_span().end + (self.address() & HAS_DEADLINE) * size_of::<i64>()
    }

    /// The heap bytes owned.
    pub fn memory(&self) -> usize {
        memory::footprint(self.size())
    }
}

impl Dict<Record> {
    /// The heap bytes of the tables and the records, judged from `samples` of them (0 for all).
    pub fn memory_with_records(&self, samples: usize) -> usize {
        let tables = if samples == 0 { self.memory() } else { self.estimated_memory() };
        let samples = if samples == 0 { self.len() } else { samples.min(self.len()) };
        let sampled: usize = self.iter().take(samples).map(Record::memory).sum();
        tables + (sampled as u128 * self.len() as u128 / samples.max(1) as u128) as usize
    }

    /// Frees a few records at once, and returns the steps that free many.
    pub fn free_in_steps(self) -> Option<Garbage> {
        (self.len() > FREED_AT_ONCE).then(|| Box::new(self.into_chunks().map(drop)) as Garbage)
    }
}

impl Keyed for Record {
    #[inline]
    fn key(&self) -> &[u8] {
        // SAFETY: the key is the block's first item, and the block lives as long as `self`.
        unsafe {
            let span = self.span_at(0);
            slice::from_raw_parts(self.block().add(span.start), span.len())
        }
    }

    #[inline]
    fn prefetch(&self) {
        memory::prefetch(self.block());
    }
}

impl Clone for Record {
    fn clone(&self) -> Self {
        Self::with_deadline(self.key(), self.value(), self.deadline())
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout, as the lengths in it never change.
        unsafe { alloc::dealloc(self.block(), layout(self.size())) }
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.key().escape_ascii(), self.value().escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_what_it_was_given() {
        let lengths = [0, 1, 254, 255, 70_000];
        for (key, value) in lengths.into_iter().flat_map(|key| lengths.map(|value| (key, value))) {
            for deadline in [None, Some(0), Some(i64::MAX)] {
                let (key, value) = (vec![255; key], vec![7; value]);
                let mut record = Record::with_deadline(&key, &value, deadline);
                let copy = record.clone();
                record.value_mut().fill(9);
                assert_eq!((copy.key(), copy.value(), copy.deadline()), (&*key, &*value, deadline));
                assert_eq!((record.key(), record.deadline()), (&*key, deadline));
                assert_eq!(record.value(), vec![9; value.len()]);
            }
        }
    }
}

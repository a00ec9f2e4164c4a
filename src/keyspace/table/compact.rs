//! Moving entries out of sparse pages. When most keys of some size go, the few that stay would
//! otherwise keep all of that size's pages from any other use.

use std::ptr::NonNull;

use super::slab::Slab;
use super::{Entry, Table};
use crate::value::dict::Prefetch;
use crate::value::{Key, Keyed};

/// How many moves ahead the buckets that a move needs are loaded.
const PREFETCH_DISTANCE: usize = 8;

impl Table {
    /// Frees a page, if more than one in `share` is spare. Returns how many entries and how
    /// many bytes that moved.
    pub fn compact(&mut self, share: usize) -> Option<(usize, usize)> {
        if !self.is_sparser_than(share) {
            return None;
        }
        let (dict, timers) = (&mut self.dict, &mut self.timers);
        let relocate = |slab: &mut Slab, blocks: &[NonNull<u8>]| {
            let hashes: Vec<_> = blocks.iter().map(|&it| Key::new(Entry(it).key()).hash).collect();
            for (at, (&block, &hash)) in blocks.iter().zip(&hashes).enumerate() {
                if let Some(&later) = hashes.get(at + PREFETCH_DISTANCE) {
                    dict.prefetch(later, Prefetch::Buckets);
                }
                let place = dict.find_by(hash, |entry| entry.0 == block);
                let entry = dict.at_mut(place.expect("every block in use is an entry"));
                // SAFETY: the old block is not freed, and the timer follows the entry.
                unsafe {
                    entry.copy_to_new_block(slab);
                    if let Some(index) = entry.timer_index() {
                        timers.follow(index, entry, i64::MAX);
                    }
                }
            }
        };
        // SAFETY: only the dict and the timers point at an entry, and both are redirected.
        Some(unsafe { self.slab.empty_page(relocate) })
    }

    pub fn is_sparser_than(&self, share: usize) -> bool {
        self.slab.is_sparser_than(share)
    }
}

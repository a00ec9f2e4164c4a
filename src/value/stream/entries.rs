//! A stream's entries, and what it remembers of those that are gone.

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Block, Entry, Id};
use crate::value::list::Element;

/// When a block is full, as Redis counts it. Zero means no limit.
#[derive(Clone, Copy)]
pub struct Limits {
    pub entries: usize,
    pub bytes: usize,
}

#[derive(Clone, Default)]
pub struct Entries {
    /// Shared with copies of the stream until one of them changes a block.
    blocks: VecDeque<Arc<Block>>,
    len: usize,
    /// The highest ID ever given out.
    pub last_id: Id,
    /// The highest ID deleted other than by trimming.
    pub max_deleted: Id,
    /// How many entries were ever added.
    pub added: u64,
}

#[derive(Clone, Copy)]
pub enum Threshold {
    MaxLen(usize),
    MinId(Id),
}

#[derive(Clone, Copy)]
pub struct Trim {
    pub threshold: Threshold,
    /// Whether to stop at the first block that cannot go whole. Redis does not if it is looking
    /// at each entry anyway.
    pub is_approximate: bool,
    /// Stop at the block that would take the count past this. Zero means no limit.
    pub limit: usize,
}

impl Entries {
    /// The most bytes of names and values in an entry, and in a block.
    pub const MAX_BYTES: usize = 1 << 30;

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn blocks(&self) -> &VecDeque<Arc<Block>> {
        &self.blocks
    }

    pub fn into_blocks(self) -> VecDeque<Arc<Block>> {
        self.blocks
    }

    /// Adds an entry with an ID above `last_id`, whose names and values come to `size` bytes.
    #[inline]
    pub fn push<'a>(
        &mut self,
        id: Id,
        fields: impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone,
        size: usize,
        limits: Limits,
    ) {
        let fields = fields.map(|(name, value)| (Element::new(name), Element::new(value)));
        let max_bytes = limits.bytes.wrapping_sub(1).min(Self::MAX_BYTES - 1);
        let has_room = |block: &Arc<Block>| {
            block.listpack_size() + size <= max_bytes
                && block.slots() <= limits.entries.wrapping_sub(1)
        };
        if !self.blocks.back().is_some_and(has_room) {
            // The next block is likely to grow as large as the last, up to the usual limit.
            let capacity = self.blocks.back().map_or(0, |block| block.size().min(4096));
            self.push_block(Block::new(id, fields.clone().map(|(name, _)| name), capacity));
        }
        Arc::make_mut(self.blocks.back_mut().expect("there is a block")).push(id, fields);
        (self.len, self.added, self.last_id) = (self.len + 1, self.added.wrapping_add(1), id);
    }

    /// Adds a block whose IDs are above those of the others.
    pub fn push_block(&mut self, block: Block) {
        if let Some(full) = self.blocks.back_mut().and_then(Arc::get_mut) {
            full.seal();
        }
        self.len += block.live();
        self.blocks.push_back(Arc::new(block));
    }

    /// Makes this the last ID given out, unless an entry has a higher one. Deleted entries that
    /// do are dropped, so that the blocks stay in order when their IDs are used again.
    pub fn set_last_id(&mut self, id: Id) -> bool {
        if id.next().is_some_and(|later| self.from(later).next().is_some()) {
            return false;
        }
        while self.blocks.pop_back_if(|block| block.first > id).is_some() {}
        if let Some(block) = self.blocks.back_mut().filter(|block| block.last > id) {
            Arc::make_mut(block).truncate(id);
        }
        self.last_id = id;
        true
    }

    /// The index of the first block that reaches `id`.
    #[inline]
    fn block_reaching(&self, id: Id) -> usize {
        match self.blocks.back() {
            Some(last) if last.first <= id => self.blocks.len() - usize::from(id <= last.last),
            _ => self.blocks.partition_point(|block| block.last < id),
        }
    }

    /// The entries from `start` up.
    #[inline]
    pub fn from(&self, start: Id) -> impl Iterator<Item = Entry<'_>> {
        let blocks = self.blocks.range(self.block_reaching(start)..);
        blocks.flat_map(|block| block.iter()).skip_while(move |entry| entry.id < start)
    }

    /// The entries from `end` down.
    pub fn back_from(&self, end: Id) -> impl Iterator<Item = Entry<'_>> {
        let blocks = self.blocks.range(..self.blocks.partition_point(|block| block.first <= end));
        blocks.rev().flat_map(move |block| {
            let entries = block.iter().take_while(|entry| entry.id <= end);
            entries.collect::<SmallVec<[_; 8]>>().into_iter().rev()
        })
    }

    pub fn get(&self, id: Id) -> Option<Entry<'_>> {
        self.from(id).next().filter(|entry| entry.id == id)
    }

    #[inline]
    pub fn first(&self) -> Option<Entry<'_>> {
        self.blocks.iter().find_map(|block| block.iter().next())
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.blocks.iter().rev().find_map(|block| block.iter().last())
    }

    /// The first entry's ID, or the lowest ID if there is none.
    #[inline]
    pub fn first_id(&self) -> Id {
        self.first().map_or(Id::MIN, |entry| entry.id)
    }

    /// Returns whether the entry was there.
    pub fn delete(&mut self, id: Id) -> bool {
        if self.get(id).is_none() {
            return false;
        }
        let index = self.block_reaching(id);
        if self.blocks[index].live() == 1 {
            self.blocks.remove(index);
        } else {
            let block = Arc::make_mut(&mut self.blocks[index]);
            block.delete_where(|other| (other <= id).then_some(other == id));
        }
        (self.len, self.max_deleted) = (self.len - 1, self.max_deleted.max(id));
        true
    }

    /// Removes the oldest entries. With `may_go`, each is asked about, and those refused stay.
    /// Returns the highest ID that was cleared away, if any was.
    #[inline]
    pub fn trim(
        &mut self,
        trim: Trim,
        mut may_go: Option<&mut dyn FnMut(Id) -> bool>,
    ) -> Option<Id> {
        let (len_before, mut index, mut reached) = (self.len, 0, None);
        while let Some(block) = self.blocks.get_mut(index) {
            let is_wholly_over = match trim.threshold {
                Threshold::MaxLen(most) if self.len <= most => break,
                Threshold::MaxLen(most) => self.len - block.live() >= most,
                Threshold::MinId(least) => block.last < least,
            };
            let is_past_limit =
                trim.limit != 0 && len_before - self.len + block.live() > trim.limit;
            if is_past_limit || (trim.is_approximate && may_go.is_none() && !is_wholly_over) {
                break;
            }
            if may_go.is_some() || !is_wholly_over {
                Arc::make_mut(block).delete_where(|id| {
                    let is_over = match trim.threshold {
                        Threshold::MaxLen(most) => self.len > most,
                        Threshold::MinId(least) => id < least,
                    };
                    let goes = is_over && may_go.as_mut().is_none_or(|may_go| may_go(id));
                    if goes {
                        (self.len, reached) = (self.len - 1, Some(id));
                    }
                    is_over.then_some(goes)
                });
            }
            if !is_wholly_over {
                break;
            } else if may_go.is_some() && block.live() > 0 {
                index += 1;
            } else {
                (self.len, reached) = (self.len - block.live(), Some(block.last));
                self.blocks.remove(index);
            }
        }
        reached
    }

    /// Whether an entry from `id` on may have been deleted.
    #[inline]
    pub(super) fn has_gaps_from(&self, id: Id) -> bool {
        self.len > 0 && self.max_deleted != Id::MIN && id <= self.max_deleted
    }

    /// How many entries were added up to and including `id`, where that can be told.
    pub fn added_through(&self, id: Id) -> Option<u64> {
        if self.added == 0 || (self.len == 0 && id <= self.last_id) {
            return Some(self.added);
        }
        if id != Id::MIN && id < self.max_deleted {
            return None;
        }
        if id >= self.last_id {
            return (id == self.last_id).then_some(self.added);
        }
        let first = self.first_id();
        let is_unbroken = self.max_deleted == Id::MIN || self.max_deleted < first;
        let gone = self.added.wrapping_sub(self.len as u64);
        (is_unbroken && id <= first).then(|| gone.wrapping_add(u64::from(id == first)))
    }
}

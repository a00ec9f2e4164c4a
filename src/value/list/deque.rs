//! A large list: a deque of chunks, shared with snapshots until they change.
//!
//! Redis turns a quicklist back into a listpack only once it is down to one node. Chunks here
//! therefore begin and end where its nodes would, which is what makes OBJECT ENCODING agree.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::chunk::{self, Chunk, LISTPACK_OVERHEAD};
use super::{Element, End, Iter, Limit};
use crate::memory;
use crate::value::Garbage;

/// Past this many chunks, a list is worth a full-sized new chunk and the merging of sparse ones.
const MANY_CHUNKS: usize = 16;
/// LSET may overfill a chunk, as in Redis, but only by this factor.
const MOST_OVERFILL: usize = 4;
/// A search for an index adds up this many chunks' lengths at a time, which needs no branch.
const SKIPPED: usize = 64;
/// How many chunks are freed in one step.
const FREED_AT_ONCE: usize = 64;

/// The length is repeated here so that seeking an index reads no chunk but the last.
#[derive(Clone)]
pub(super) struct Slot {
    len: usize,
    chunk: Arc<Chunk>,
}

impl Slot {
    fn new(chunk: Chunk) -> Self {
        Self { len: chunk.len(), chunk: Arc::new(chunk) }
    }

    fn single(text: &[u8]) -> Self {
        let mut chunk = Chunk::default();
        chunk.push(End::Right, text);
        Self::new(chunk)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.chunk.bytes()
    }

    #[inline]
    fn edit(&mut self, change: impl FnOnce(&mut Chunk)) {
        let chunk = Arc::make_mut(&mut self.chunk);
        change(chunk);
        self.len = chunk.len();
    }

    fn is_huge(&self, limit: Limit) -> bool {
        let first = chunk::take(&mut self.bytes(), End::Left);
        self.len == 1 && matches!(first, Some(Element::Text(text)) if limit.is_huge(text.len()))
    }

    #[inline]
    fn has_room_for(&self, text: &[u8], limit: Limit) -> bool {
        limit.allows_another(self.chunk.listpack_size(), self.len, text)
    }

    /// Takes in the elements of `next` if they fit.
    fn absorb(&mut self, next: &Self, limit: Limit) -> bool {
        let size = self.chunk.listpack_size() + next.chunk.listpack_size() - LISTPACK_OVERHEAD;
        let fits = limit.allows(size, self.len + next.len);
        if fits {
            self.edit(|chunk| chunk.append(&next.chunk));
        }
        fits
    }
}

/// How many slots come before the element `skip`, and how many elements of its own slot do.
#[inline]
fn seek<'a, I: Iterator<Item = &'a Slot>>(
    runs: impl Iterator<Item = &'a [Slot]>,
    slots_of: impl Fn(&'a [Slot]) -> I,
    mut skip: usize,
) -> (usize, usize) {
    let mut passed = 0;
    for run in runs {
        let len: usize = run.iter().map(|slot| slot.len).sum();
        if skip >= len {
            (passed, skip) = (passed + run.len(), skip - len);
            continue;
        }
        for slot in slots_of(run) {
            if skip < slot.len {
                return (passed, skip);
            }
            (passed, skip) = (passed + 1, skip - slot.len);
        }
    }
    panic!("an index lies past the end of its list")
}

/// No slot is empty.
#[derive(Clone)]
pub(super) struct Deque {
    slots: VecDeque<Slot>,
    len: usize,
    /// The setting when the list became large. As in Redis, later changes do not resize chunks.
    limit: Limit,
}

impl Deque {
    pub fn new(first: Chunk, limit: Limit) -> Self {
        let len = first.len();
        Self { slots: (len > 0).then(|| Slot::new(first)).into_iter().collect(), len, limit }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The list's one chunk, if that is all there is and it is not a huge element.
    #[inline]
    pub fn only_chunk(&self) -> Option<&Chunk> {
        let slot = self.slots.front().filter(|_| self.slots.len() == 1)?;
        (!slot.is_huge(self.limit)).then_some(&slot.chunk)
    }

    /// The slot that holds the element at `index`, and the element's index in it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let (front, back) = self.slots.as_slices();
        if index <= self.len / 2 {
            return seek(front.chunks(SKIPPED).chain(back.chunks(SKIPPED)), <[_]>::iter, index);
        }
        let runs = back.rchunks(SKIPPED).chain(front.rchunks(SKIPPED));
        let (passed, skip) = seek(runs, |run| run.iter().rev(), self.len - 1 - index);
        let at = self.slots.len() - 1 - passed;
        (at, self.slots[at].len - 1 - skip)
    }

    /// There must be more than `skip` elements.
    #[inline]
    pub fn iter(&self, from: End, skip: usize) -> Iter<'_> {
        let (at, index) = self.locate(if from == End::Left { skip } else { self.len - 1 - skip });
        let Slot { len, chunk } = &self.slots[at];
        let (skip, rest) = match from {
            End::Left => (index, self.slots.range(at + 1..)),
            End::Right => (len - 1 - index, self.slots.range(..at)),
        };
        Iter { bytes: chunk.bytes_past(from, skip), rest, from }
    }

    #[inline]
    fn slot_at(&mut self, end: End) -> Option<&mut Slot> {
        if end == End::Left { self.slots.front_mut() } else { self.slots.back_mut() }
    }

    #[inline]
    pub fn push(&mut self, end: End, text: &[u8]) {
        let limit = self.limit;
        self.len += 1;
        match self.slot_at(end) {
            Some(slot) if slot.has_room_for(text, limit) => slot.edit(|it| it.push(end, text)),
            _ => self.push_in_new_chunk(end, text),
        }
    }

    /// Adds a chunk that is not empty at the right.
    pub fn push_chunk(&mut self, chunk: Chunk) {
        self.len += chunk.len();
        self.slots.push_back(Slot::new(chunk));
    }

    fn push_in_new_chunk(&mut self, end: End, text: &[u8]) {
        let (limit, many) = (self.limit, self.slots.len() > MANY_CHUNKS);
        let mut chunk = Chunk::default();
        if let Some(full) = self.slot_at(end) {
            if full.chunk.is_oversized() {
                *full = Slot::new(full.chunk.fitted());
            }
            let size = full.bytes().len();
            if many && text.len() < size / 2 && !limit.is_huge(size) {
                chunk = Chunk::with_room(size, end);
            }
        }
        chunk.push(end, text);
        match end {
            End::Left => self.slots.push_front(Slot::new(chunk)),
            End::Right => self.slots.push_back(Slot::new(chunk)),
        }
    }

    /// Drops `count` elements, which must be there, at `end`.
    #[inline]
    pub fn drop_end(&mut self, end: End, count: usize) -> Option<Garbage> {
        self.len -= count;
        match self.slot_at(end) {
            Some(slot) if count < slot.len => slot.edit(|chunk| chunk.drop_end(end, count)),
            _ => return self.drop_chunks(end, count),
        }
        None
    }

    fn drop_chunks(&mut self, end: End, mut count: usize) -> Option<Garbage> {
        let total = self.slots.len();
        let nth = |passed: usize| if end == End::Left { passed } else { total - 1 - passed };
        let mut whole = 0;
        while whole < total && self.slots[nth(whole)].len <= count {
            count -= self.slots[nth(whole)].len;
            whole += 1;
        }
        if count > 0 {
            self.slots[nth(whole)].edit(|chunk| chunk.drop_end(end, count));
        }
        let dropped =
            self.slots.drain(if end == End::Left { 0..whole } else { total - whole..total });
        let garbage = free_in_steps(dropped);
        self.give_back_room();
        garbage
    }

    fn give_back_room(&mut self) {
        if self.slots.len() < self.slots.capacity() / 4 {
            self.slots.shrink_to(self.slots.len() * 2);
        }
    }

    /// Inserts `text` on one side of the element at `index`.
    pub fn insert(&mut self, index: usize, side: End, text: &[u8]) {
        let ((at, index), limit) = (self.locate(index), self.limit);
        let after = usize::from(side == End::Right);
        let (index, len) = (index + after, self.slots[at].len);
        self.len += 1;
        if self.slots[at].has_room_for(text, limit) {
            self.slots[at].edit(|chunk| chunk.insert(index, text));
        } else if index == 0 || index == len {
            let beside = if side == End::Right { at + 1 } else { at.wrapping_sub(1) };
            match self.slots.get_mut(beside).filter(|slot| slot.has_room_for(text, limit)) {
                Some(slot) => slot.edit(|chunk| chunk.push(side.opposite(), text)),
                None => self.slots.insert(at + after, Slot::single(text)),
            }
        } else {
            self.split(at, index);
            if limit.is_huge(text.len()) {
                self.slots.insert(at + 1, Slot::single(text));
            } else {
                self.slots[at + after].edit(|chunk| chunk.push(side.opposite(), text));
                self.merge_around(at + 1 - after);
            }
        }
    }

    pub fn replace(&mut self, index: usize, text: &[u8]) {
        let ((mut at, index), limit) = (self.locate(index), self.limit);
        let len = self.slots[at].len;
        if !limit.is_huge(text.len()) && !self.slots[at].is_huge(limit) {
            self.slots[at].edit(|chunk| chunk.replace(index, text));
            if len > 1 && self.slots[at].bytes().len() > limit.bytes() * MOST_OVERFILL {
                self.split(at, len / 2);
            }
            return;
        }
        // What replaces a huge element joins the next chunk if it can.
        if let Some(next) = self.slots.get_mut(at + 1).filter(|it| it.has_room_for(text, limit)) {
            next.edit(|chunk| chunk.push(End::Left, text));
            self.slots.remove(at);
            return;
        }
        if index + 1 < len {
            self.split(at, index + 1);
        }
        if index > 0 {
            self.split(at, index);
            at += 1;
        }
        self.slots[at] = Slot::single(text);
        if index > 0 {
            self.merge_around(at);
        }
    }

    fn split(&mut self, at: usize, index: usize) {
        let [left, right] = self.slots[at].chunk.split(index).map(Slot::new);
        self.slots[at] = left;
        self.slots.insert(at + 1, right);
    }

    /// Merges what fits among the slot at `center` and the two on each side, outer pairs first.
    fn merge_around(&mut self, mut center: usize) {
        if center >= 2 && self.merge_with_next(center - 2) {
            center -= 1;
        }
        self.merge_with_next(center + 1);
        if center >= 1 && self.merge_with_next(center - 1) {
            center -= 1;
        }
        self.merge_with_next(center);
    }

    fn merge_with_next(&mut self, at: usize) -> bool {
        let Some(next) = self.slots.get(at + 1).cloned() else { return false };
        self.slots[at].absorb(&next, self.limit) && self.slots.remove(at + 1).is_some()
    }

    /// Removes up to `most` elements equal to `unwanted`, starting at `from`. Returns how many.
    pub fn remove_equal(&mut self, unwanted: Element, from: End, most: usize) -> usize {
        let total = self.slots.len();
        let (mut removed, mut changed) = (0, None::<Range<usize>>);
        for passed in 0..total {
            let at = if from == End::Left { passed } else { total - 1 - passed };
            let slot = &mut self.slots[at];
            let holes = slot.chunk.find(unwanted, from, most - removed);
            match holes.len() {
                0 => continue,
                // The slot is about to go, so a chunk shared with a snapshot need not be copied.
                count if count == slot.len => slot.len = 0,
                _ => slot.edit(|chunk| {
                    chunk.cut(&holes);
                    chunk.give_back_room();
                }),
            }
            let so_far = changed.unwrap_or(at..at);
            changed = Some(so_far.start.min(at)..so_far.end.max(at + 1));
            removed += holes.len();
            if removed == most {
                break;
            }
        }
        if let Some(changed) = changed {
            self.len -= removed;
            self.compact(changed.start.saturating_sub(1)..total.min(changed.end + 1));
        }
        removed
    }

    /// Drops the empty slots in `range` and, in a long list, merges the sparse ones.
    fn compact(&mut self, range: Range<usize>) {
        let merging = self.slots.len() > MANY_CHUNKS;
        let mut kept = range.start;
        for at in range.clone() {
            let slot = self.slots[at].clone();
            let may_merge = merging && kept > range.start;
            if slot.len > 0 && !(may_merge && self.slots[kept - 1].absorb(&slot, self.limit)) {
                self.slots.swap(kept, at);
                kept += 1;
            }
        }
        self.slots.drain(kept..range.end);
        self.give_back_room();
    }

    pub fn memory(&self, samples: usize) -> usize {
        let total = self.slots.len();
        let samples = if samples == 0 { total } else { samples.min(total) };
        // Spread out, because the chunks at the ends are the least typical.
        let sampled = (0..samples).map(|nth| &self.slots[(2 * nth + 1) * total / (2 * samples)]);
        let buffers: usize = sampled.map(|slot| slot.chunk.memory()).sum();
        let shared_header = memory::footprint(size_of::<(usize, usize, Chunk)>());
        memory::footprint(size_of::<Self>())
            + memory::footprint(self.slots.capacity() * size_of::<Slot>())
            + total * shared_header
            + (buffers as u128 * total as u128 / samples.max(1) as u128) as usize
    }

    pub fn into_garbage(self) -> Option<Garbage> {
        free_in_steps(self.slots.into_iter())
    }
}

fn free_in_steps(slots: impl ExactSizeIterator<Item = Slot>) -> Option<Garbage> {
    if slots.len() <= FREED_AT_ONCE {
        return None;
    }
    let slots = slots.collect::<VecDeque<_>>().into_iter();
    Some(Box::new(slots.map(drop).step_by(FREED_AT_ONCE)))
}

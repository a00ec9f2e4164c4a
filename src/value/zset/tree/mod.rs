//! A B-tree of items ordered by score and then member, counted so that it finds ranks too.
//!
//! A branch keeps each child's first score beside it, so a descent reads no item unless scores
//! tie. A leaf keeps only the items, which are pointers: a known item is found by comparing those,
//! and a range reads every item anyway. Leaves are allocated to fit, so a half-full one wastes
//! nothing, whatever the order of insertion.

mod node;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::ops::Range;
use std::{iter, mem};

use smallvec::SmallVec;

use self::node::{Branch, Node, prefetch_leaf};
use super::Order;
use crate::memory;

/// How many items a range loads ahead of the one it yields.
const LOOKAHEAD: usize = 12;

/// A handle to a member and its score. Equal handles are the same item.
pub(super) trait Item: Copy + PartialEq + 'static {
    /// The most items in a leaf, and twice the most children of a branch.
    const WIDTH: usize = 128;

    fn score(&self) -> f64;

    fn member(&self) -> &[u8];

    /// Starts loading the score and member.
    fn prefetch(&self);
}

pub(super) struct Tree<T> {
    root: Node<T>,
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self { root: Node::Leaf(Vec::new()) }
    }
}

/// Tells whether another item, whose score is given, sorts no later than `item`.
#[inline]
fn up_to<T: Item>(item: &T) -> impl Fn(f64, &T) -> bool {
    #[cold]
    fn breaks_tie<T: Item>(other: &T, item: &T) -> bool {
        other == item || other.member() < item.member()
    }
    let score = item.score();
    #[inline(always)]
    move |other_score, other| {
        if other_score == score { breaks_tie(other, item) } else { other_score < score }
    }
}

#[inline]
fn position<T: Item>(leaf: &[T], item: T) -> usize {
    leaf.iter().position(|other| *other == item).expect("an item is in the leaf its score leads to")
}

/// A binary search whose probes are loaded a dozen at a time, so that their cache misses overlap.
#[inline]
fn search<T: Item>(leaf: &[T], before: impl Fn(f64, &T) -> bool) -> usize {
    const STRIDE: usize = 8;
    let (groups, _) = leaf.as_chunks::<STRIDE>();
    groups.iter().for_each(|[.., last]| last.prefetch());
    let start = groups.partition_point(|[.., last]| before(last.score(), last)) * STRIDE;
    let group = &leaf[start..leaf.len().min(start + STRIDE - 1)];
    group.iter().for_each(T::prefetch);
    start + group.partition_point(|item| before(item.score(), item))
}

impl<T: Item> Tree<T> {
    pub fn from_sorted(items: &[T]) -> Self {
        let mut rest = items;
        let mut level: Vec<_> = even_parts(items.len(), T::WIDTH)
            .map(|len| Node::Leaf(rest.split_off(..len).unwrap_or_default().to_vec()))
            .collect();
        while level.len() > 1 {
            let parts = even_parts(level.len(), T::WIDTH / 2);
            let mut nodes = level.into_iter();
            level = parts.map(|len| Node::over(nodes.by_ref().take(len).collect())).collect();
        }
        level.pop().map_or_else(Self::default, |root| Self { root })
    }

    #[inline]
    pub fn prefetch(&self) {
        if let Node::Branch(root) = &self.root {
            memory::prefetch(root.firsts.as_ptr());
            memory::prefetch(root.counts.as_ptr());
            memory::prefetch(root.children.as_ptr());
        }
    }

    /// The leaf holding the last item for which `before` holds, and how many items precede it.
    #[inline]
    fn leaf_where(&self, before: impl Fn(f64, &T) -> bool) -> (&[T], usize) {
        let mut skipped = 0;
        let leaf = self.root.descend(|branch| {
            let child = branch.child_where(&before);
            skipped += branch.count_before(child);
            child
        });
        prefetch_leaf(leaf);
        (leaf, skipped)
    }

    /// The leaf holding the item of this rank, and the item's index in it.
    #[inline]
    fn leaf_at(&self, mut rank: usize) -> (&[T], usize) {
        (self.root.descend(|branch| branch.child_at(&mut rank)), rank)
    }

    /// The number of leading items for which `before`, given the score too, holds.
    pub fn partition_point(&self, before: impl Fn(f64, &T) -> bool) -> usize {
        let (leaf, skipped) = self.leaf_where(&before);
        skipped + search(leaf, before)
    }

    /// The rank of an item that is present.
    pub fn rank(&self, item: T) -> usize {
        let (leaf, skipped) = self.leaf_where(up_to(&item));
        skipped + position(leaf, item)
    }

    pub fn at(&self, rank: usize) -> &T {
        let (leaf, index) = self.leaf_at(rank);
        &leaf[index]
    }

    /// Takes from one end of `ranks` those that share a leaf, and returns their items.
    fn take_run(&self, ranks: &mut Range<usize>, order: Order) -> Option<&[T]> {
        let wanted = Some(ranks.len()).filter(|&len| len > 0)?;
        Some(match order {
            Order::Ascending => {
                let (leaf, first) = self.leaf_at(ranks.start);
                let run = &leaf[first..leaf.len().min(first + wanted)];
                ranks.start += run.len();
                run.iter().take(LOOKAHEAD).for_each(T::prefetch);
                run
            }
            Order::Descending => {
                let (leaf, last) = self.leaf_at(ranks.end - 1);
                let run = &leaf[(last + 1).saturating_sub(wanted)..=last];
                ranks.end -= run.len();
                run.iter().rev().take(LOOKAHEAD).for_each(T::prefetch);
                run
            }
        })
    }

    pub fn range(&self, mut ranks: Range<usize>, order: Order) -> impl Iterator<Item = &T> {
        let mut run: &[T] = &[];
        iter::from_fn(move || {
            if run.is_empty() {
                run = self.take_run(&mut ranks, order)?;
            }
            let (ahead, item) = match order {
                Order::Ascending => (run.get(LOOKAHEAD), run.split_off_first()),
                Order::Descending => (run.iter().nth_back(LOOKAHEAD), run.split_off_last()),
            };
            ahead.inspect(|item| item.prefetch());
            item
        })
    }

    /// Changes the leaf that `choose` leads to, then restores the tree's shape.
    #[inline]
    fn edit(
        &mut self,
        mut choose: impl FnMut(&Branch<T>) -> usize,
        change: impl FnOnce(&mut Vec<T>),
    ) {
        self.root.edit(&mut choose, change);
        if self.root.is_overfull() {
            let right = self.root.split();
            self.root = Node::over(vec![mem::take(self).root, right]);
        } else if let Some(child) = self.root.take_only_child() {
            self.root = child;
        }
    }

    pub fn insert(&mut self, item: T) {
        let before = up_to(&item);
        // Times and sequence numbers arrive at one end, where they need no search.
        let (is_first, is_last) = (Cell::new(true), Cell::new(true));
        self.edit(
            |branch| {
                let child = branch.child_where(&before);
                is_first.update(|is| is && child == 0);
                is_last.update(|is| is && child + 1 == branch.children.len());
                child
            },
            |leaf| {
                prefetch_leaf(leaf);
                let follows = |other: &T| before(other.score(), other);
                let index = match &leaf[..] {
                    [.., last] if is_last.get() && follows(last) => leaf.len(),
                    [first, ..] if is_first.get() && !follows(first) => 0,
                    leaf => search(leaf, &before),
                };
                if leaf.len() == leaf.capacity() {
                    leaf.reserve_exact(snug_capacity::<T>(leaf.len() + 1) - leaf.len());
                }
                leaf.insert(index, item);
            },
        );
    }

    /// Removes an item that is present.
    pub fn remove(&mut self, item: T) {
        let before = up_to(&item);
        self.edit(
            |branch| branch.child_where(&before),
            |leaf| {
                prefetch_leaf(leaf);
                leaf.remove(position(leaf, item));
            },
        );
    }

    /// Removes a leaf's worth at a time. `removed` gets each item once the tree has forgotten it.
    pub fn remove_range(&mut self, ranks: Range<usize>, mut removed: impl FnMut(T)) {
        let mut left = ranks.len();
        let mut run = SmallVec::<[T; 128]>::new();
        while left > 0 {
            let (leaf, first) = self.leaf_at(ranks.start);
            let span = first..leaf.len().min(first + left);
            assert!(!span.is_empty(), "the ranks are in the tree");
            left -= span.len();
            let mut rank = ranks.start;
            self.edit(
                |branch| branch.child_at(&mut rank),
                |leaf| {
                    run.extend_from_slice(&leaf[span.clone()]);
                    leaf.drain(span);
                },
            );
            run.iter().for_each(T::prefetch);
            run.iter().copied().for_each(&mut removed);
            run.clear();
        }
    }

    pub fn memory(&self, is_exact: bool) -> usize {
        self.root.memory(is_exact)
    }

    /// Frees one branch and its leaves per step, reading no item.
    pub fn into_garbage(self) -> impl Iterator<Item = ()> {
        let mut pending = vec![self.root];
        iter::from_fn(move || {
            let children = pending.pop()?.into_children();
            pending.extend(children.into_iter().filter(|child| matches!(child, Node::Branch(_))));
            Some(())
        })
    }
}

/// Room for at least `len` items, using all of the block that the allocator will hand out.
fn snug_capacity<T>(len: usize) -> usize {
    memory::footprint((len * size_of::<T>()).next_multiple_of(64)) / size_of::<T>()
}

/// The sizes of the fewest nearly equal parts of `len`, none over `max`.
fn even_parts(len: usize, max: usize) -> impl Iterator<Item = usize> {
    let parts = len.div_ceil(max);
    (0..parts).map(move |part| len / parts + usize::from(part < len % parts))
}

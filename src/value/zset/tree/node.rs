//! The tree's nodes, and the splits and merges that keep them between a quarter full and full.

use super::{Item, snug_capacity};
use crate::memory;

const CACHE_LINE: usize = 64;

pub(super) enum Node<T> {
    Leaf(Vec<T>),
    Branch(Box<Branch<T>>),
}

/// The three lists have one element per child.
pub(super) struct Branch<T> {
    /// The first item below each child, with its score.
    pub firsts: Vec<(f64, T)>,
    /// The number of items below each child.
    pub counts: Vec<usize>,
    pub children: Vec<Node<T>>,
}

/// A copy in a block of its own size; shrinking in place would keep the larger block.
fn refit<T: Copy>(items: &[T]) -> Vec<T> {
    let mut leaf = Vec::with_capacity(snug_capacity::<T>(items.len()));
    leaf.extend_from_slice(items);
    leaf
}

/// Asks for a whole leaf at once, rather than a line at a time as a search reaches it.
#[inline]
pub(super) fn prefetch_leaf<T>(leaf: &[T]) {
    leaf.iter().step_by(CACHE_LINE / size_of::<T>()).for_each(|item| memory::prefetch(item));
}

fn heap_size<T>(list: &Vec<T>) -> usize {
    memory::footprint(list.capacity() * size_of::<T>())
}

impl<T: Item> Node<T> {
    pub fn over(children: Vec<Self>) -> Self {
        let firsts = children.iter().map(Self::scored_first).collect();
        let counts = children.iter().map(Self::count).collect();
        Self::Branch(Box::new(Branch { firsts, counts, children }))
    }

    #[inline]
    fn first(&self) -> T {
        match self {
            Self::Leaf(items) => items[0],
            Self::Branch(branch) => branch.firsts[0].1,
        }
    }

    fn scored_first(&self) -> (f64, T) {
        (self.first().score(), self.first())
    }

    fn count(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch(branch) => branch.counts.iter().sum(),
        }
    }

    /// How full the node is, where `T::WIDTH` is full.
    #[inline]
    fn load(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch(branch) => branch.children.len() * 2,
        }
    }

    #[inline]
    pub fn is_overfull(&self) -> bool {
        self.load() > T::WIDTH
    }

    #[inline]
    pub fn is_underfull(&self) -> bool {
        self.load() < T::WIDTH / 4
    }

    #[inline]
    pub fn descend(&self, mut choose: impl FnMut(&Branch<T>) -> usize) -> &[T] {
        let mut node = self;
        loop {
            match node {
                Self::Branch(branch) => node = &branch.children[choose(branch)],
                Self::Leaf(items) => return items,
            }
        }
    }

    /// Changes one leaf and mends the nodes below this one. Returns the change in the item count.
    pub fn edit(
        &mut self,
        choose: &mut impl FnMut(&Branch<T>) -> usize,
        change: impl FnOnce(&mut Vec<T>),
    ) -> isize {
        match self {
            Self::Leaf(items) => {
                let before = items.len();
                change(items);
                if items.capacity() - items.len() > T::WIDTH / 4 {
                    *items = refit(items);
                }
                items.len() as isize - before as isize
            }
            Self::Branch(branch) => {
                let child = choose(branch);
                let growth = branch.children[child].edit(choose, change);
                branch.counts[child] = branch.counts[child].strict_add_signed(growth);
                branch.mend(child);
                growth
            }
        }
    }

    /// Keeps the lower half and returns the upper.
    pub fn split(&mut self) -> Self {
        match self {
            Self::Leaf(items) => {
                let (low, high) = items.split_at(items.len() / 2);
                let high = refit(high);
                *items = refit(low);
                Self::Leaf(high)
            }
            Self::Branch(branch) => {
                let mut low = std::mem::take(&mut branch.children).into_iter();
                let half = low.len() / 2;
                *self = Self::over(low.by_ref().take(half).collect());
                Self::over(low.by_ref().collect())
            }
        }
    }

    fn append(&mut self, next: Self) {
        match (self, next) {
            (Self::Leaf(items), Self::Leaf(next)) => {
                items.reserve_exact(next.len());
                items.extend(next);
            }
            (Self::Branch(branch), Self::Branch(next)) => {
                branch.firsts.extend(next.firsts);
                branch.counts.extend(next.counts);
                branch.children.extend(next.children);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }

    #[inline]
    pub fn take_only_child(&mut self) -> Option<Self> {
        match self {
            Self::Branch(branch) if branch.children.len() == 1 => branch.children.pop(),
            _ => None,
        }
    }

    pub fn into_children(self) -> Vec<Self> {
        match self {
            Self::Leaf(_) => Vec::new(),
            Self::Branch(branch) => branch.children,
        }
    }

    /// Unless it `is_exact`, each branch is judged by its middle child.
    pub fn memory(&self, is_exact: bool) -> usize {
        match self {
            Self::Leaf(items) => heap_size(items),
            Self::Branch(branch) => {
                let Branch { firsts, counts, children } = &**branch;
                let lists = heap_size(firsts) + heap_size(counts) + heap_size(children);
                let middle = children.len() / 2;
                let below = match is_exact {
                    true => children.iter().map(|child| child.memory(true)).sum(),
                    false => children[middle].memory(false) * self.count() / counts[middle],
                };
                memory::footprint(size_of::<Branch<T>>()) + lists + below
            }
        }
    }
}

impl<T: Item> Branch<T> {
    /// The last child whose first item satisfies `before`, or else the first child.
    #[inline]
    pub fn child_where(&self, before: impl Fn(f64, &T) -> bool) -> usize {
        self.firsts[1..].partition_point(
            #[inline(always)]
            |(score, item)| before(*score, item),
        )
    }

    /// The child holding `rank`, which becomes a rank within that child.
    #[inline]
    pub fn child_at(&self, rank: &mut usize) -> usize {
        let mut child = 0;
        while *rank >= self.counts[child] {
            *rank -= self.counts[child];
            child += 1;
        }
        child
    }

    #[inline]
    pub fn count_before(&self, child: usize) -> usize {
        self.counts[..child].iter().sum()
    }

    #[inline(always)]
    fn mend(&mut self, mut child: usize) {
        if self.children[child].is_underfull() {
            child = child.saturating_sub(1);
            self.merge_with_next(child);
        }
        if self.children[child].is_overfull() {
            self.split_child(child);
        }
        if self.firsts[child].1 != self.children[child].first() {
            self.firsts[child] = self.children[child].scored_first();
        }
    }

    #[cold]
    fn merge_with_next(&mut self, child: usize) {
        self.firsts.remove(child + 1);
        self.counts[child] += self.counts.remove(child + 1);
        let next = self.children.remove(child + 1);
        self.children[child].append(next);
    }

    #[cold]
    fn split_child(&mut self, child: usize) {
        let next = self.children[child].split();
        self.counts[child] -= next.count();
        self.counts.insert(child + 1, next.count());
        self.firsts.insert(child + 1, next.scored_first());
        self.children.insert(child + 1, next);
    }
}

//! Streams: entries in ID order, and the groups that read them.

mod block;
mod entries;
mod group;
mod id;
mod producers;
#[cfg(test)]
mod tests;

use std::iter;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use block::{Block, Entry};
pub use entries::{Entries, Limits, Threshold, Trim};
pub use group::{Consumer, Group, Pending, Progress};
pub use id::Id;
use imbl::OrdMap;
pub use producers::{Producers, Retention};

use super::{Collection, Garbage};
use crate::memory;

/// The name of a group, consumer, producer or token.
pub type Name = Arc<[u8]>;

/// How many blocks or pending entries are freed in one step.
const FREED_AT_ONCE: usize = 128;

#[derive(Clone, Default)]
pub struct Stream(Box<Parts>);

#[derive(Clone, Default)]
pub struct Parts {
    pub entries: Entries,
    pub groups: OrdMap<Name, Box<Group>>,
    pub producers: Producers,
}

/// What deleting an entry does about the groups that have it pending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum References {
    Keep,
    Delete,
    /// The entry stays until every group has read and acknowledged it.
    Respect,
}

impl Deref for Stream {
    type Target = Parts;

    #[inline]
    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl DerefMut for Stream {
    #[inline]
    fn deref_mut(&mut self) -> &mut Parts {
        &mut self.0
    }
}

impl References {
    /// Whether an entry may be deleted. Each group that has to forget it is passed to `forgot`.
    pub fn release(
        self,
        groups: &mut OrdMap<Name, Box<Group>>,
        id: Id,
        mut forgot: impl FnMut(&Name),
    ) -> bool {
        let needs =
            |group: &Group| group.progress.last_id < id || group.pending().contains_key(&id);
        if self == Self::Delete {
            for (name, group) in groups.iter_mut() {
                if group.acknowledge(id) {
                    forgot(name);
                }
            }
        }
        self != Self::Respect || !groups.values().any(|group| needs(group))
    }
}

impl Stream {
    pub fn new(retention: Retention) -> Self {
        let mut stream = Self::default();
        stream.producers.set_retention(retention);
        stream
    }

    /// See `Entries::trim`.
    #[inline]
    pub fn trim(&mut self, trim: Trim, references: References) -> Option<Id> {
        let Parts { entries, groups, .. } = &mut *self.0;
        let mut may_go = |id| references.release(groups, id, |_| ());
        entries.trim(trim, (references != References::Keep).then_some(&mut may_go))
    }

    pub fn into_parts(self) -> Parts {
        *self.0
    }
}

impl Collection for Stream {
    const LASTS_WHEN_EMPTY: bool = true;

    #[inline]
    fn len(&self) -> usize {
        self.entries.len()
    }

    fn encoding(&self) -> &'static str {
        "stream"
    }

    fn memory(&self, samples: usize) -> usize {
        let blocks = self.entries.blocks();
        let sampled = if samples == 0 { blocks.len() } else { samples.min(blocks.len()) };
        let sample: usize = blocks.iter().take(sampled).map(|block| block.memory()).sum();
        memory::footprint(size_of::<Parts>())
            + blocks.capacity() * size_of::<Arc<Block>>()
            + sample * blocks.len() / sampled.max(1)
            + self.groups.values().map(|group| group.memory()).sum::<usize>()
            + self.producers.memory()
    }

    fn into_garbage(self) -> Option<Garbage> {
        let Parts { entries, groups, producers } = self.into_parts();
        if entries.blocks().len() <= FREED_AT_ONCE && groups.is_empty() && producers.is_unused() {
            return None;
        }
        let groups = groups.into_iter().flat_map(|(_, group)| group.into_steps().chain([()]));
        let blocks = entries.into_blocks().into_iter().map(drop);
        Some(in_slices(blocks.chain(groups).chain(producers.into_steps())))
    }
}

fn in_slices(mut steps: impl Iterator<Item = ()> + 'static) -> Garbage {
    Box::new(iter::from_fn(move || steps.nth(FREED_AT_ONCE)))
}

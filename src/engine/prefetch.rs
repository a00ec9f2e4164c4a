//! A lookup misses the cache several times in a row, each miss giving the next address. Running
//! each step a few ops ahead of the next lets the misses overlap one another and the real work.

use super::batch::{Batch, Op};
use crate::command::Categories;
use crate::keyspace::Keyspace;
use crate::memory;
use crate::value::dict::Prefetch;
use crate::value::{Key, Keyed};

/// How many ops lie between one step and the next: enough work to cover a trip to memory.
pub const STRIDE: usize = 8;
/// How many strides ahead the first step runs.
const LEAD: usize = 4;
/// Scripts that declare more keys than this mostly use few of them.
const SCRIPT_KEYS: usize = 4;
const COLLECTIONS: Categories = Categories::LIST
    .union(Categories::HASH)
    .union(Categories::SET)
    .union(Categories::SORTEDSET)
    .union(Categories::GEO);

pub struct Prefetcher<'a> {
    batch: &'a Batch,
    positions: &'a [u32],
    /// The batch was written on another core, so reading it misses the cache too.
    is_foreign: bool,
    /// The stride that takes the first step next.
    front: usize,
    /// Those of the commands seen so far.
    categories: Categories,
}

impl<'a> Prefetcher<'a> {
    /// Gets ahead of the ops at `positions`.
    #[inline]
    pub fn new(batch: &'a Batch, positions: &'a [u32], is_foreign: bool, keys: &Keyspace) -> Self {
        let mut prefetcher =
            Self { batch, positions, is_foreign, front: 0, categories: Categories::empty() };
        (0..LEAD).for_each(|_| prefetcher.advance(keys));
        prefetcher
    }

    #[inline(always)]
    fn stride(&self, lag: usize) -> impl Iterator<Item = &'a Op> + use<'a> {
        let (batch, stride) = (self.batch, self.front.checked_sub(lag));
        let positions = stride.and_then(|stride| self.positions.chunks(STRIDE).nth(stride));
        let ops = positions.unwrap_or_default().iter().map(move |&at| &batch.ops[at as usize]);
        ops.filter(|op| op.key_at != 0)
    }

    /// Call before running each stride.
    #[inline(never)]
    pub fn advance(&mut self, keys: &Keyspace) {
        if self.is_foreign {
            self.prefetch_requests();
        }
        let dict = |op: &Op| keys.table_for(op.db as usize, op.hash).dict();
        // Most of a miss is a walk of the page tables, and only walks that are asked for close
        // together overlap. So the addresses are worked out first.
        let (mut probes, mut entries) = ([None; STRIDE], [None; STRIDE]);
        for (op, probe) in self.stride(0).zip(&mut probes) {
            self.categories |= op.command.map_or(Categories::empty(), |command| command.categories);
            *probe = Some(dict(op).probe(op.hash));
        }
        for (op, entry) in self.stride(1).zip(&mut entries) {
            *entry = dict(op).candidate(op.hash);
        }
        probes.into_iter().flatten().for_each(|probe| probe.prefetch());
        entries.into_iter().flatten().for_each(Keyed::prefetch);
        // One entry stands for its stride, since most workloads' values are of one size.
        let sample = self.stride(2).next().and_then(|op| dict(op).candidate(op.hash));
        if sample.is_some_and(|entry| entry.has_tail()) {
            self.stride(2)
                .filter_map(|op| dict(op).candidate(op.hash))
                .for_each(|it| it.prefetch_tail());
        }
        if self.categories.intersects(COLLECTIONS) {
            for (lag, step) in [(2, Prefetch::Buckets), (3, Prefetch::Item)] {
                for op in self.stride(lag) {
                    let Some(entry) = dict(op).candidate(op.hash) else { continue };
                    entry.prefetch_element(self.element(op), step);
                }
            }
        }
        if self.categories.contains(Categories::SCRIPTING) {
            self.prefetch_script_keys(keys);
        }
        self.front += 1;
    }

    fn prefetch_requests(&self) {
        let Batch { ops, args, .. } = self.batch;
        for &at in self.positions.chunks(STRIDE).nth(self.front + 2).unwrap_or_default() {
            memory::prefetch(ops.as_ptr().wrapping_add(at as usize));
            memory::prefetch(ops.as_ptr().wrapping_add(at as usize + 1));
        }
        self.stride(0).for_each(|op| args.prefetch_span((op.first_arg + op.key_at) as usize));
        for op in self.stride(2) {
            let key = op.args(args).at(op.key_at as usize).as_ptr();
            memory::prefetch(key);
            memory::prefetch(key.wrapping_add(memory::CACHE_LINE / 2));
        }
    }

    /// An op carries the hash of only its first key, and a script holds the shards of them all.
    fn prefetch_script_keys(&self, keys: &Keyspace) {
        for (lag, step) in [(0, Prefetch::Buckets), (1, Prefetch::Item)] {
            for op in self.stride(lag) {
                let script = op.command.filter(|it| it.categories.contains(Categories::SCRIPTING));
                let args = op.args(&self.batch.args);
                let declared = script.and_then(|script| script.keys[0].positions(args));
                for at in declared.into_iter().flatten().take(SCRIPT_KEYS).skip(1) {
                    let hash = Key::new(args.at(at)).hash;
                    keys.table_for(op.db as usize, hash).dict().prefetch(hash, step);
                }
            }
        }
    }

    /// The argument most likely to name a field or member: the one after the key, unless that is
    /// a score or a position.
    fn element(&self, op: &Op) -> &'a [u8] {
        let args = op.args(&self.batch.args).from(op.key_at as usize + 1);
        if op.command.is_some_and(|it| it.categories.contains(Categories::GEO | Categories::WRITE))
        {
            return args.get(2).unwrap_or_default();
        }
        let scored = op
            .command
            .is_some_and(|it| it.categories.contains(Categories::SORTEDSET | Categories::WRITE));
        args.get(usize::from(scored)).or(args.get(0)).unwrap_or_default()
    }
}

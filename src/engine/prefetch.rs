//! A lookup misses the cache several times in a row, each miss giving the next address. Taking each
//! step for a whole group of ops before the next lets the misses overlap.

use smallvec::SmallVec;

use super::batch::{Batch, Op, Task};
use crate::command::{Categories, Command};
use crate::keyspace::{Entry, Keyspace};
use crate::memory;
use crate::value::Key;
use crate::value::dict::Probe;

/// Enough ops that the first's memory has come by the time that the last's is asked for.
pub const GROUP: usize = 32;
/// Commands that name more keys than this do much else, or as scripts use few of them.
const MOST_KEYS: usize = 4;
const COLLECTIONS: Categories = Categories::LIST
    .union(Categories::HASH)
    .union(Categories::SET)
    .union(Categories::SORTEDSET)
    .union(Categories::GEO);

type Probes<'a> = SmallVec<[(&'a Op, Probe<'a, Entry>); MOST_KEYS * GROUP]>;

/// Loads what the ops at `positions` will read. If the batch `is_foreign`, it was written on another
/// core, so reading it misses the cache too.
#[inline(never)]
pub fn prefetch(batch: &Batch, positions: &[u32], is_foreign: bool, keys: &Keyspace) {
    let ops = positions.iter().map(|&at| &batch.ops[at as usize]).filter(|op| op.key_at != 0);
    if is_foreign {
        ops.clone().for_each(|op| batch.args.prefetch_span((op.first_arg + op.key_at) as usize));
    }
    let (mut probes, mut categories) = (Probes::new(), Categories::empty());
    for op in ops.clone() {
        let command = op.command.expect("it has a key");
        categories |= command.categories;
        probes.push((op, keys.table_for(op.db as usize, op.hash).dict().probe(op.hash)));
        if command.sole_key.is_none() && op.task == Task::Whole {
            probe_other_keys(batch, op, command, keys, &mut probes);
        }
    }
    probes.iter().for_each(|(_, probe)| probe.prefetch_buckets());
    if is_foreign {
        for op in ops {
            let key = op.args(&batch.args).at(op.key_at as usize).as_ptr();
            memory::prefetch(key);
            memory::prefetch(key.wrapping_add(memory::CACHE_LINE / 2));
        }
    }
    for (_, probe) in &mut probes {
        probe.prefetch_item();
    }
    let found = probes.iter().filter_map(|(op, probe)| Some((*op, probe.item?)));
    // One entry stands for the group, since most workloads' values are of one size.
    if found.clone().next().is_some_and(|(_, entry)| entry.has_tail()) {
        found.clone().for_each(|(_, entry)| entry.prefetch_tail());
    }
    if categories.intersects(COLLECTIONS) {
        prefetch_elements(batch, found);
    }
}

#[inline(never)]
fn prefetch_elements<'a>(batch: &Batch, found: impl Iterator<Item = (&'a Op, &'a Entry)>) {
    let mut probes = SmallVec::<[_; MOST_KEYS * GROUP]>::new();
    for (op, entry) in found {
        if let Some(records) = entry.prefetch_collection() {
            probes.push(records.probe(Key::new(element(batch, op)).hash));
        }
    }
    probes.iter().for_each(Probe::prefetch_buckets);
    probes.iter_mut().for_each(Probe::prefetch_item);
}

/// An op carries the hash of only its first key, and its part holds the shards of them all.
#[inline(never)]
fn probe_other_keys<'a>(
    batch: &Batch,
    op: &'a Op,
    command: &Command,
    keys: &'a Keyspace,
    probes: &mut Probes<'a>,
) {
    let args = op.args(&batch.args);
    let named = command.keys.iter().filter_map(|spec| spec.positions(args)).flatten();
    for at in named.take(MOST_KEYS).skip(1) {
        let hash = Key::new(args.at(at)).hash;
        probes.push((op, keys.table_for(op.db as usize, hash).dict().probe(hash)));
    }
}

/// The argument most likely to name a field or member: the one after the key, unless that is a
/// score or a position.
fn element<'a>(batch: &'a Batch, op: &Op) -> &'a [u8] {
    let args = op.args(&batch.args).from(op.key_at as usize + 1);
    let is = |kind| op.command.is_some_and(|it| it.categories.contains(kind | Categories::WRITE));
    let at = if is(Categories::GEO) { 2 } else { usize::from(is(Categories::SORTEDSET)) };
    args.get(at).or(args.get(0)).unwrap_or_default()
}

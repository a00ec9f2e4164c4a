//! Upkeep that changes no data: ageing stamps, and packing entries together.

use super::{Measure, SLICE};
use crate::keyspace::{Keyspace, Shard};
use crate::memory::release;

/// Each call of `tidy` ages this share of the stamps, which reaches them all every half hour.
const AGEING_SHARE: usize = 16_384;
/// Packing starts when one page in four has been spare for this many calls, since keys that are
/// going quickly may be about to empty their pages. It ends at one in sixteen.
const PATIENCE: u8 = 10;
const SPARSE: usize = 4;
const PACKED: usize = 16;
/// The work of moving an entry, and of freeing a page: see `SLICE`.
const MOVE_WORK: usize = 3;
const PAGE_WORK: usize = 64;
const BYTES_PER_WORK: usize = 256;

impl Shard {
    /// Frees pages until at most one in `share` is spare, or `most` work is done. Returns the work.
    pub(super) fn compact(&mut self, share: usize, most: usize) -> usize {
        let mut work = 0;
        for db in &mut self.dbs {
            while work < most
                && let Some((moved, bytes)) = db.table.compact(share)
            {
                work += PAGE_WORK + moved * MOVE_WORK + bytes / BYTES_PER_WORK;
            }
        }
        work
    }

    /// Returns whether there is more to do.
    fn compact_if_sparse(&mut self) -> bool {
        if self.sparse_for < PATIENCE {
            let is_sparse = self.tables().any(|table| table.is_sparser_than(SPARSE));
            self.sparse_for = if is_sparse { self.sparse_for + 1 } else { 0 };
        } else if self.compact(PACKED, SLICE / 2) == 0 {
            self.sparse_for = 0;
        }
        self.sparse_for == PATIENCE
    }
}

impl Keyspace {
    /// Does a slice of upkeep on the shards at hand. Call it ten times a second, and again soon if
    /// it returns true.
    pub fn tidy(&mut self) -> bool {
        let now_ms = self.now_ms();
        if self.policy().meter.measure != Measure::Frequency {
            for table in self.shards().flat_map(Shard::tables) {
                let count = table.dict().len().div_ceil(AGEING_SHARE);
                table.restamp(count, |stamp| stamp.aged(now_ms));
            }
        }
        release::collect_if_due();
        self.shards_mut().fold(false, |more, shard| shard.compact_if_sparse() | more)
    }

    pub fn is_compacting(&self) -> bool {
        self.shards().any(|shard| shard.sparse_for == PATIENCE)
    }

    /// Has `tidy` pack the shards at hand, even if they are not very sparse.
    pub fn start_compaction(&mut self) {
        self.shards_mut().for_each(|shard| shard.sparse_for = PATIENCE);
    }
}

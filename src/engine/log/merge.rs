//! Putting one batch's effects, which its parts hold, into command order.

use smallvec::SmallVec;

use super::relay::Relayed;
use crate::engine::batch::{Batch, Op, Task};
use crate::keyspace::{Effect, Effects, Sinks};
use crate::resp::{Cursor, Reply};
use crate::sync::lock;

/// What one batch adds to the log.
#[derive(Default)]
pub(in crate::engine) struct Merged {
    /// The second is used only if the two sinks get different commands.
    pub(super) runs: [Run; 2],
    pub(super) relayed: Option<Relayed>,
}

/// Commands that go to the same sinks.
#[derive(Default)]
pub(super) struct Run {
    pub sinks: Sinks,
    pub bytes: Reply,
    /// The database that they start in, and the one they end in.
    dbs: Option<(usize, usize)>,
    /// Whether they start inside a transaction.
    lacks_multi: bool,
    /// Whether those so far end inside one.
    in_transaction: bool,
}

fn select(db: usize, request: &mut Reply) {
    request.array(2);
    request.bulk("SELECT");
    request.bulk_int(db);
}

impl Merged {
    pub fn fill(&mut self, batch: &Batch) {
        self.relayed = Relayed::take_from(batch);
        let parts = &batch.parts[..batch.part_count];
        let outputs: SmallVec<[_; 8]> = parts.iter().map(|part| lock(&part.output)).collect();
        let effects: SmallVec<[_; 8]> = outputs.iter().map(|output| &output.effects).collect();
        let reached = effects.iter().fold(Sinks::empty(), |all, it| all | it.reached);
        if effects.iter().any(|it| it.missed.intersects(reached)) {
            let runs = self.runs.iter_mut().zip(Sinks::all());
            runs.for_each(|(run, sink)| run.fill(sink, batch, &effects));
        } else if !reached.is_empty() {
            self.runs[0].fill(reached, batch, &effects);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.relayed.is_none() && self.runs.iter().all(|run| run.sinks.is_empty())
    }
}

impl Run {
    /// Adds what goes before a command, which `opens` a transaction or does not.
    pub fn prepare(&mut self, sinks: Sinks, db: usize, opens: bool) {
        let Some((_, last)) = &mut self.dbs else {
            return (self.sinks, self.dbs, self.lacks_multi) = (sinks, Some((db, db)), opens);
        };
        if opens {
            self.bytes.bulks(["MULTI"]);
        }
        if std::mem::replace(last, db) != db {
            select(db, &mut self.bytes);
        }
    }

    /// Writes what must go before the commands, in a sink that has selected `db`.
    pub fn introduce(&self, db: &mut Option<usize>, to: &mut Reply) {
        let (first, last) = self.dbs.expect("a run with a sink has a command");
        if self.lacks_multi {
            to.bulks(["MULTI"]);
        }
        if db.replace(last) != Some(first) {
            select(first, to);
        }
    }

    pub fn clear(&mut self) {
        self.bytes.recycle();
        (self.sinks, self.dbs) = (Sinks::empty(), None);
    }

    /// Interleaves the parts' effects in the order of their ops. A unit of several becomes a
    /// transaction. A command that ran in pieces is written once, after the expiries that they met.
    fn fill(&mut self, sinks: Sinks, batch: &Batch, parts: &[&Effects]) {
        let mut effects = in_order(batch, parts).filter(|(.., it)| it.sinks.contains(sinks));
        let mut cursors = SmallVec::<[_; 8]>::from_elem((Cursor::default(), 0), parts.len());
        let op_of = |effect: &Effect| &batch.ops[effect.cause.position as usize];
        let (mut upcoming, mut unwritten) = (effects.next(), None);
        while let Some((part, start, effect)) = upcoming {
            upcoming = effects.next();
            let continues = upcoming.is_some_and(|(.., it)| it.cause.unit == effect.cause.unit);
            if start == effect.end {
                unwritten = Some(op_of(effect));
            } else {
                let (bytes, (cursor, copied)) = (&parts[part].bytes, &mut cursors[part]);
                if std::mem::replace(copied, effect.end) != start {
                    bytes.copy_to(cursor, start, &mut Reply::default());
                }
                let copy = |to: &mut Reply| bytes.copy_to(cursor, effect.end, to);
                self.add(sinks, effect.db, continues || unwritten.is_some(), copy);
            }
            let has_ended = |op: &mut &Op| upcoming.is_none_or(|it| !op_of(it.2).is_piece_of(op));
            if let Some(op) = unwritten.take_if(has_ended) {
                self.add(sinks, op.db as usize, continues, |to| to.request(op.args(&batch.args)));
            }
        }
    }

    /// Adds a command, whose unit `continues` after it or ends with it.
    #[inline]
    fn add(&mut self, sinks: Sinks, db: usize, continues: bool, write: impl FnOnce(&mut Reply)) {
        let was_open = std::mem::replace(&mut self.in_transaction, continues);
        self.prepare(sinks, db, continues && !was_open);
        write(&mut self.bytes);
        if was_open && !continues {
            self.bytes.bulks(["EXEC"]);
        }
    }
}

/// Every effect, with its part and where it starts in that part's bytes.
#[inline]
fn in_order<'a>(
    batch: &'a Batch,
    parts: &[&'a Effects],
) -> impl Iterator<Item = (usize, usize, &'a Effect)> + use<'a> {
    let mut lists: SmallVec<[_; 8]> = parts.iter().map(|part| (&part.list[..], 0)).collect();
    let (mut left, mut position) = (parts.iter().map(|part| part.list.len()).sum::<usize>(), 0);
    std::iter::from_fn(move || {
        left = left.checked_sub(1)?;
        loop {
            let op = &batch.ops[position];
            let candidates = match batch.part_of.get(usize::from(op.shard)) {
                Some(&part) => usize::from(part)..usize::from(part) + 1,
                None if op.task == Task::Commit => 0..lists.len(),
                None => 0..0,
            };
            for part in candidates {
                if let ([effect, rest @ ..], start) = lists[part]
                    && effect.cause.position as usize == position
                {
                    lists[part] = (rest, effect.end);
                    return Some((part, start, effect));
                }
            }
            position += 1;
        }
    })
}

//! Runs a batch's part on the shards that this core holds.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::batch::{Batch, Job, NO_SHARD, Op, Output, Part, Task};
use super::log::Merged;
use super::order::{Gathering, Runner};
use super::pausable::{Pausable, Shards};
use super::prefetch::{GROUP, prefetch};
use super::{CachedConfig, Engine};
use crate::command::{Blocking, Call, Command, Flags, Host, Terms};
use crate::keyspace::{Cause, Keyspace, Shard, Stats};
use crate::resp::{Args, Reply};
use crate::session::{Notice, Session, SessionFlags, Turn, Wait};
use crate::stats::{Meter, SerialStep};
use crate::sync::lock;

/// How much of a turn a core gives to other cores' resting shards. Waking a core costs about as
/// much, so longer work is better done at home, in parallel.
const GUEST_BUDGET: Duration = Duration::from_micros(30);
/// How long a part may take for it to be run by its sender, if its own core serves no one. That
/// core is asleep, and the part's requests and replies are in the sender's cache.
const IDLE_HOME_BUDGET: Duration = Duration::from_micros(200);
/// How long a core runs jobs before it sees to its sockets again.
const TURN_BUDGET: Duration = Duration::from_micros(500);

pub(super) struct Executor {
    pub engine: Arc<Engine>,
    pub host: Arc<dyn Host>,
    pub core: usize,
    pub serving_cores: usize,
    pub config: CachedConfig,
    pub keys: Keyspace,
    merged: Merged,
    /// Whether the pieces that are being run began with their command's first key.
    has_first_piece: bool,
    /// Time given to all jobs in this turn, and to other cores' shards.
    pub spent: Duration,
    spent_as_guest: Duration,
    /// The server has nothing to do but the batch just submitted.
    pub alone: bool,
    /// Where jobs with scripts run, from the first on.
    pub scripts: Option<Pausable>,
    pub is_paused: bool,
}

impl Runner<Box<Shard>, Job> for Executor {
    fn home(&self) -> usize {
        self.core
    }

    fn accepts(&self, shard: usize, job: &Job) -> bool {
        let part = job.part();
        let is_served = shard < self.serving_cores;
        if shard == self.core || self.alone || part.shard_count > 1 && is_served {
            return self.spent < TURN_BUDGET;
        }
        let expected = || self.engine.expected_time(shard, part.ops.len());
        if is_served {
            self.spent_as_guest + expected() < GUEST_BUDGET
        } else {
            (part.shard_count > 1 || expected() < IDLE_HOME_BUDGET) && self.spent < 4 * TURN_BUDGET
        }
    }

    fn gathering(job: &Job) -> Option<(&Gathering<Box<Shard>>, usize)> {
        let part = job.part();
        (part.shard_count > 1).then_some((&part.gathering, part.shard_count))
    }

    fn run(&mut self, job: Job, shards: &mut Shards) {
        if job.batch.has_script {
            self.run_pausably(job, shards)
        } else {
            self.run_job(job, shards)
        }
    }
}

impl Engine {
    #[inline]
    fn expected_time(&self, shard: usize, ops: usize) -> Duration {
        Duration::from_nanos(u64::from(self.desks[shard].operation_cost.load(Relaxed)) * ops as u64)
    }
}

impl Executor {
    /// Whether the batch is light and has no lend, and no other core is serving. It is then run as
    /// one lend, which needs no sharing out and no merging, however many shards there are.
    pub fn would_run_all_of(&self, batch: &Batch) -> bool {
        let is_light = |op: &Op| {
            self.engine.expected_time(op.shard.into(), batch.ops.len()) < 2 * IDLE_HOME_BUDGET
        };
        (self.serving_cores, self.core) == (1, 0)
            && !batch.lent.contains(&true)
            && batch.ops.iter().find(|op| op.shard != NO_SHARD).is_some_and(is_light)
    }

    pub fn run_job(&mut self, job: Job, shards: &mut Shards) {
        let started = Instant::now();
        let ids: SmallVec<[usize; 8]> = shards.iter().map(|(id, _)| *id).collect();
        shards.drain(..).for_each(|(_, shard)| self.keys.attach(shard));
        self.run_part(&job);
        shards.extend(ids.into_iter().map(|id| (id, self.keys.detach(id))));
        let took = started.elapsed();
        self.spent += took;
        if !job.batch.shares.is_empty() {
            self.account(&job, shards, took);
        }

        let sender = job.batch.sender;
        let finished = self.finish_part(&job.batch);
        drop(job);
        if finished && sender != self.core {
            self.engine.doorbell(sender).ring();
        }
    }

    pub fn new(engine: Arc<Engine>, host: Arc<dyn Host>, core: usize) -> Self {
        let meter = Meter::new(Arc::clone(&engine.statistics), core);
        let (config, keys) =
            (CachedConfig::new(&engine), Keyspace::with_meter(engine.shards(), meter));
        let (spent, spent_as_guest) = Default::default();
        Self {
            serving_cores: engine.shards(),
            engine,
            host,
            core,
            config,
            keys,
            merged: Merged::default(),
            spent,
            spent_as_guest,
            has_first_piece: false,
            alone: false,
            scripts: None,
            is_paused: false,
        }
    }

    pub fn begin_turn(&mut self) {
        (self.spent, self.spent_as_guest) = Default::default();
    }

    /// Returns whether that was the batch's last part.
    fn finish_part(&mut self, batch: &Arc<Batch>) -> bool {
        if batch.unfinished_parts.fetch_sub(1, AcqRel) > 1 {
            return false;
        }
        if self.engine.log.is_recording() {
            self.merged.fill(batch);
            let is_sampled = SerialStep::samples(batch.ticket) && !batch.shares.is_empty();
            let started = is_sampled.then(Instant::now);
            self.engine.append_to_log(batch.ticket, &mut self.merged, self.core);
            started.inspect(|started| self.engine.statistics.logging.record(started.elapsed()));
        }
        self.engine.sort_mail(batch, self.core);
        true
    }

    /// Shares a job's time among its shards, by their ops.
    fn account(&mut self, job: &Job, shards: &mut [(usize, Box<Shard>)], took: Duration) {
        let per_operation = took.as_nanos() as u64 / job.part().ops.len().max(1) as u64;
        let sample = per_operation.min(IDLE_HOME_BUDGET.as_nanos() as u64 * 4) as u32;
        let is_lend = shards.len() > 1 && !job.batch.is_joined;
        if !is_lend && shards[0].0 != self.core {
            self.spent_as_guest += took;
        }
        for (id, shard) in shards {
            if !is_lend {
                let cost = &self.engine.desks[*id].operation_cost;
                cost.store((cost.load(Relaxed) * 3 + sample) / 4, Relaxed);
            }
            let Stats { home, away, lent, .. } = &mut shard.stats;
            let work = if is_lend {
                lent
            } else if *id == self.core {
                home
            } else {
                away
            };
            let operations = u64::from(job.batch.op_counts[*id]);
            work.operations += operations;
            work.nanoseconds += operations * per_operation;
        }
    }

    fn run_part(&mut self, job: &Job) {
        let (batch, part) = (&*job.batch, job.part());
        let output = &mut *lock(&part.output);
        let now_ms = batch.now_ms.max(self.engine.earliest_ms.load(Relaxed));
        self.keys.begin_batch(batch.ticket, now_ms);
        self.keys.set_replaying(false);
        self.keys.set_keeps_expired(self.engine.role.is_replica() || self.engine.is_paused(now_ms));
        self.keys.apply_policy(self.config.get(&self.engine));
        let had_listeners = self.begin_mail();
        self.keys.swap_effects(&mut output.effects);
        self.keys.set_sinks(self.engine.log.sinks());
        let is_foreign = batch.sender != self.core;
        if is_foreign {
            output.claim(part.ops.len());
        }
        for (index, &position) in part.ops.iter().enumerate() {
            if index % GROUP == 0 {
                if let group @ [_, _, ..] = &part.ops[index..part.ops.len().min(index + GROUP)] {
                    prefetch(batch, group, is_foreign, &self.keys);
                }
                self.keys.meter.restart();
            }
            self.run_op(batch, position, &part.ops[index + 1..], output);
            output.end_reply();
            if self.keys.has_ready_keys() {
                self.serve_waiters_after(batch, part, position);
            }
        }
        self.keys.swap_effects(&mut output.effects);
        self.end_mail(batch, output, had_listeners);
        self.engine.note_evictable(&self.keys);
    }

    #[inline]
    fn run_op(&mut self, batch: &Batch, position: u32, later: &[u32], output: &mut Output) {
        let op = &batch.ops[position as usize];
        self.keys.set_cause(Cause { position, unit: op.unit() });
        let Some(command) = op.command else { return self.run_bare(batch, op) };
        let share = &batch.shares[op.share as usize];
        if share.answered.load(Relaxed) {
            return self.skip_op(batch, op, output);
        }
        let session = &share.session;
        self.keys.set_reader(share.manner.tracked.then_some(session.id));
        output.replies.protocol = op.protocol;
        let had_first_piece = self.has_first_piece;
        let mut call =
            self.call(command, op.args(&batch.args), session, op.db as usize, &mut output.replies);
        call.hashed = (op.key_at as usize, op.hash);
        if op.commit != 0 {
            call.blocking = Blocking::InTransaction;
        }
        if op.task == Task::Whole {
            call.run();
            if let Blocking::Requested { keys, wanted, timeout, terms } = call.blocking {
                let turn = Turn { ticket: batch.ticket, position };
                let Terms { args, ends_with_key, retry } = *terms.unwrap_or_default();
                let (args, db) = (args.unwrap_or_else(|| call.args.to_store()), op.db as usize);
                let is_busy = !command.flags.contains(Flags::BLOCKING);
                let command = command.id;
                let wait = Wait { command, args, keys, wanted, ends_with_key, db, turn, is_busy };
                call.keys.block(session, wait);
                retry.into_iter().for_each(|after| call.keys.post(session, Notice::Retry(after)));
                output.blocked.push((op.share, timeout));
            }
        } else if op.task == Task::Exec {
            self.run_exec(batch, position as usize, &mut output.replies);
        } else if op.task == Task::Show {
            call.show();
        } else {
            let counted = call.run_piece(op.key_at as usize);
            if op.task == Task::CountedPiece {
                output.counted.push(counted);
            }
            // A shard times its pieces together, and the first key's shard counts the call.
            let has_first = had_first_piece || command.is_first_key(op.key_at as usize);
            let continues =
                later.first().is_some_and(|&next| batch.ops[next as usize].is_piece_of(op));
            if !continues {
                call.stop_meter(call.keys.meter.start(), has_first);
            }
            self.has_first_piece = has_first && continues;
        }
        if self.keys.is_logging() && self.keys.take_wrote() {
            share.wrote.store(true, Relaxed);
            session.note_write(batch.ticket);
        }
    }

    fn run_bare(&mut self, batch: &Batch, op: &Op) {
        if op.task == Task::Unwatch {
            return self.keys.unwatch(batch.shares[op.share as usize].session.id);
        }
        lock(&batch.chore).take().expect("a chore runs once")(&mut self.keys, &self.engine);
    }

    /// Serves blocked clients, unless the op's transaction has more to do in this part.
    #[cold]
    fn serve_waiters_after(&mut self, batch: &Batch, part: &Part, position: u32) {
        let op = &batch.ops[position as usize];
        if op.commit != 0 {
            let next = part.ops.get(part.ops.partition_point(|&other| other <= position));
            if next.is_some_and(|&next| next < op.commit) {
                return;
            }
            self.keys.set_cause(Cause { position: op.commit, unit: op.unit() });
        }
        if part.shard_count == self.engine.shards() {
            // A slow script or transaction must not hand out a key that expired while it ran.
            let now_ms = super::Clock::now().unix_ms.max(self.keys.now_ms());
            self.engine.earliest_ms.store(now_ms, Relaxed);
            self.keys.set_now_ms(now_ms);
        }
        self.serve_waiters();
        self.keys.take_wrote();
    }

    /// Runs a command that needs no shard, as it is parsed.
    pub fn run_unsharded(
        &mut self,
        batch: &mut Batch,
        op: &Op,
        session: &Arc<Session>,
        now_ms: i64,
    ) {
        let (command, output) = (op.command.expect("it was admitted"), &mut batch.written);
        self.keys.begin_batch(0, now_ms);
        self.keys.meter.restart();
        output.replies.protocol = op.protocol;
        self.call(command, op.args(&batch.args), session, op.db as usize, &mut output.replies)
            .run();
        output.end_reply();
    }

    #[inline(always)]
    pub fn call<'a>(
        &'a mut self,
        command: &'static Command,
        args: Args<'a>,
        session: &'a Arc<Session>,
        db: usize,
        reply: &'a mut Reply,
    ) -> Call<'a> {
        self.keys.select(db);
        self.keys.set_client(Some(session.id));
        let flags = session.flags();
        self.keys.set_touch(!flags.contains(SessionFlags::NO_TOUCH));
        self.keys.set_replaying(flags.contains(SessionFlags::PRIMARY));
        let (keys, config, host) = (&mut self.keys, self.config.get(&self.engine), &*self.host);
        Call {
            command,
            args,
            keys,
            reply,
            config,
            session,
            host,
            hashed: (0, 0),
            blocking: Blocking::Allowed,
        }
    }
}

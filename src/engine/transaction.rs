//! Transactions. Commands are queued on the connection's core, and EXEC puts them all in one
//! batch, which is atomic already.

use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Worker;
use super::batch::{Batch, NO_SHARD, Op, Task};
use super::plan::Planned;
use super::run::Executor;
use crate::command::{Blocking, Command, Control, Flags, Reach, Via};
use crate::resp::{ArgStore, Args, Error, Reply};
use crate::session::{Session, SessionFlags};
use crate::value::Key;

const SPOILED: Error = Error::fixed("EXECABORT Transaction discarded because of previous errors.");
/// How many emptied queues are kept for reuse, and up to what size.
const SPARE_QUEUES: usize = 64;
const SPARE_QUEUE_SIZE: usize = 16 * 1024;

/// A core's open transactions and watches, by session id.
#[derive(Default)]
pub(super) struct Transactions {
    queues: HashMap<u64, Queue>,
    spare: Vec<Queue>,
    /// The shards that each session watches keys on.
    watches: HashMap<u64, Shards>,
}

impl Transactions {
    pub fn queued(&self, session: &Session) -> impl Iterator<Item = (&'static Command, Args<'_>)> {
        self.queues.get(&session.id).into_iter().flat_map(|queue| {
            let mut end = 0;
            queue.commands.iter().map(move |&(command, count)| {
                end += count as usize;
                (command, queue.args.args(end - count as usize..end))
            })
        })
    }
}

type Shards = SmallVec<[u16; 8]>;

#[derive(Default)]
struct Queue {
    args: ArgStore,
    /// Each with its number of arguments.
    commands: Vec<(&'static Command, u32)>,
    /// A command was refused, so EXEC will be.
    spoiled: bool,
}

impl Queue {
    fn size(&self) -> usize {
        self.args.size() + size_of_val(&self.commands[..])
    }

    fn push(&mut self, command: &'static Command, args: Args) {
        if !self.spoiled {
            self.args.extend(args);
            self.commands.push((command, args.len() as u32));
        }
    }

    /// Copies the arguments into a batch, and makes the commands ops like `exec`.
    fn ops(&self, batch: &mut Batch, exec: Op) -> impl Iterator<Item = Op> + use<'_> {
        let mut next_arg = batch.args.len() as u32;
        batch.args.append(&self.args);
        self.commands.iter().map(move |&(command, arg_count)| {
            let first_arg = next_arg;
            next_arg += arg_count;
            Op { command: Some(command), first_arg, arg_count, ..exec }
        })
    }
}

impl Transactions {
    fn queue(&mut self, session: &Session) -> &mut Queue {
        self.queues.entry(session.id).or_insert_with(|| self.spare.pop().unwrap_or_default())
    }

    fn take_queue(&mut self, session: &Session) -> Queue {
        session.activity.queued_commands.set(0);
        session.activity.queued_len.set(0);
        self.queues.remove(&session.id).unwrap_or_default()
    }

    fn recycle(&mut self, mut queue: Queue) {
        let is_worth_keeping = (1..=SPARE_QUEUE_SIZE).contains(&queue.size());
        if is_worth_keeping && self.spare.len() < SPARE_QUEUES {
            queue.args.clear();
            queue.commands.clear();
            self.spare.push(Queue { spoiled: false, ..queue });
        }
    }

    fn take_watches(&mut self, session: &Session) -> Shards {
        self.watches.remove(&session.id).unwrap_or_default()
    }
}

/// EXEC's reply when it is itself refused.
pub(super) fn aborted_by(refusal: &Error) -> Error {
    let reason = refusal.text().strip_prefix(b"ERR ").unwrap_or(refusal.text());
    Error::new([b"EXECABORT Transaction discarded because of: ", reason].concat())
}

/// Whether a command may change how the ones after it are read or run, or must wait for those
/// before it though it shares no shard with them.
fn is_barrier(command: &Command) -> bool {
    let has_shards = !command.keys.is_empty() || matches!(command.reach, Reach::Any | Reach::All);
    !has_shards || command.holds && !command.flags.contains(Flags::BLOCKING)
}

impl Worker {
    /// Plans a command that is in a transaction or has a part in one.
    pub(super) fn plan_transactional(
        &mut self,
        session: &Arc<Session>,
        op: Op,
        spanning: &mut Vec<u64>,
    ) -> Planned {
        let command = op.command.expect("it was admitted");
        let is_open = session.flags().contains(SessionFlags::MULTI);
        match (command.control, is_open) {
            (Some(Control::Exec), true) => return self.plan_exec(session, op),
            (None | Some(Control::Unwatch), true) => {
                self.enqueue(session, command, &op);
                return Planned { commands: 0, holds: false };
            }
            (Some(Control::Watch), true) => {
                self.fail(session, op, &Error::fixed("ERR WATCH inside MULTI is not allowed"));
                return Planned::ONE;
            }
            (Some(Control::Watch), false) => {
                self.plan_watch(session, op);
                return Planned::ONE;
            }
            (Some(Control::Discard), true) | (Some(Control::Unwatch | Control::Reset), _) => {
                self.discard(session)
            }
            _ => {}
        }
        self.plan(session, op, spanning)
    }

    fn enqueue(&mut self, session: &Session, command: &'static Command, op: &Op) {
        let queue = self.transactions.queue(session);
        queue.push(command, op.args(&self.open.args));
        session.activity.queued_commands.set(queue.commands.len() as u64);
        session.activity.queued_len.set(queue.size() as u64);
        self.open.args.truncate(op.first_arg as usize);
        self.open.write(|reply| reply.encoded(b"+QUEUED\r\n"));
    }

    fn plan_watch(&mut self, session: &Session, op: Op) {
        let (batch, shards) = (&mut self.open, self.transactions.watches.entry(session.id));
        let shards = shards.or_default();
        for key_at in 1..op.arg_count {
            let hash = Key::new(op.args(&batch.args).at(key_at as usize)).hash;
            let shard = batch.shard_of(hash) as u16;
            batch.ops.push(Op { task: Task::Piece, hash, key_at, shard, ..op });
            if let Err(at) = shards.binary_search(&shard) {
                shards.insert(at, shard);
            }
        }
        batch.write(Reply::ok);
    }

    /// Drops a session's queue and watches.
    fn discard(&mut self, session: &Session) {
        let queue = self.transactions.take_queue(session);
        self.transactions.recycle(queue);
        let share = self.open.shares.len() as u32;
        let unwatch = |shard| Op { share, ..Op::bare(Task::Unwatch, shard) };
        self.open.ops.extend(self.transactions.take_watches(session).into_iter().map(unwatch));
    }

    /// Drops what is kept for a session that has closed.
    pub fn forget(&mut self, session: &Session) {
        self.transactions.take_queue(session);
        let id = session.id;
        for shard in self.transactions.take_watches(session) {
            self.engine.request([shard.into()], move |keys, _| keys.unwatch(id));
        }
    }

    pub fn is_watching(&self, session: &Session) -> bool {
        self.transactions.watches.contains_key(&session.id)
    }

    /// Replies to a command that was not admitted, which dooms the transaction that it was for.
    pub(super) fn write_refusal(
        &mut self,
        session: &Session,
        command: Option<&Command>,
        refusal: &Error,
    ) {
        if command.is_some_and(|command| command.control == Some(Control::Exec)) {
            self.abort(session);
            return self.reject(command, &aborted_by(refusal));
        }
        if session.flags().contains(SessionFlags::MULTI) {
            self.transactions.queue(session).spoiled = true;
        }
        self.reject(command, refusal);
    }

    fn abort(&mut self, session: &Session) {
        session.set_flags(SessionFlags::MULTI, false);
        self.discard(session);
    }

    fn plan_exec(&mut self, session: &Arc<Session>, exec: Op) -> Planned {
        let queue = self.transactions.take_queue(session);
        // The server's state may have changed since the commands were queued.
        let mut checked =
            queue.commands.iter().filter(|_| !session.flags().contains(SessionFlags::PRIMARY));
        let refusal = checked.find_map(|(command, _)| self.executor.refusal(command));
        let mut planned = Planned::ONE;
        if let Some(error) = refusal.as_ref().map(aborted_by).or(queue.spoiled.then_some(SPOILED)) {
            self.abort(session);
            self.fail(session, exec, &error);
        } else {
            session.set_flags(SessionFlags::MULTI, false);
            planned.commands += queue.commands.len() as u64;
            planned.holds = queue.commands.iter().any(|(command, _)| is_barrier(command));
            let (first_op, watches) =
                (self.open.ops.len(), self.transactions.take_watches(session));
            if planned.holds || !watches.is_empty() {
                self.plan_together(exec, &queue, watches);
            } else {
                self.plan_apart(session, exec, &queue);
            }
            self.open.commit(first_op);
            self.executor.keys.meter.count(exec.command.expect("it was admitted").id);
            self.show(session, exec);
        }
        self.transactions.recycle(queue);
        planned
    }

    /// Nothing can stop the transaction, so its commands run as a pipeline's do.
    fn plan_apart(&mut self, session: &Arc<Session>, exec: Op, queue: &Queue) {
        self.open.write(|reply| reply.array(queue.commands.len()));
        for op in queue.ops(&mut self.open, exec) {
            let (command, args) = (op.command.expect("it was admitted"), op.args(&self.open.args));
            match self.engine.access_refusal(session, command, args, Via::Exec) {
                Some(refusal) => self.reject(Some(command), &refusal),
                None => _ = self.plan(session, op, &mut Vec::new()),
            }
        }
    }

    /// One op runs the commands in turn, with their shards and those of the watches.
    fn plan_together(&mut self, exec: Op, queue: &Queue, mut shards: Shards) {
        let (position, batch) = (self.open.ops.len(), &mut self.open);
        batch.ops.push(exec);
        for mut op in queue.ops(batch, exec) {
            let command = op.command.expect("it was admitted");
            if batch.route(&mut op, command, &mut Vec::new()) && !shards.contains(&op.shard) {
                shards.push(op.shard);
            }
            batch.ops.push(Op { task: Task::Queued, shard: NO_SHARD, ..op });
        }
        if shards.len() > 1 {
            shards.iter().for_each(|&shard| batch.lent[usize::from(shard)] = true);
        }
        let shard = shards.first().copied().unwrap_or(self.core as u16);
        batch.ops[position] = Op { task: Task::Exec, shard, ..exec };
    }
}

impl Batch {
    /// Makes the ops from `first_op` on a transaction.
    fn commit(&mut self, first_op: usize) {
        let commit = self.ops.len() as u32;
        self.ops.push(Op::bare(Task::Commit, NO_SHARD));
        self.ops[first_op..].iter_mut().for_each(|op| op.commit = commit);
    }
}

impl Executor {
    /// Runs a `Task::Exec`.
    pub fn run_exec(&mut self, batch: &Batch, position: usize, reply: &mut Reply) {
        let exec = &batch.ops[position];
        let session = &batch.shares[exec.share as usize].session;
        let is_dirty = self.keys.is_watch_dirty(session.id);
        self.keys.unwatch(session.id);
        if is_dirty {
            return reply.null_array();
        }
        let queued = &batch.ops[position + 1..exec.commit as usize];
        reply.array(queued.len());
        let mut db = exec.db as usize;
        for op in queued {
            let command = op.command.expect("it was admitted");
            let args = op.args(&batch.args);
            if let Some(refusal) = self.engine.access_refusal(session, command, args, Via::Exec) {
                self.keys.meter.reject(Some(command.id), &refusal);
                reply.error(&refusal);
                continue;
            }
            let mut call = self.call(command, args, session, db, reply);
            (call.hashed, call.blocking) = ((op.key_at as usize, op.hash), Blocking::InTransaction);
            call.run();
            // Only a barrier holds the connection. Otherwise a later SELECT may have run already.
            if is_barrier(command) {
                db = session.db();
            }
        }
    }
}

//! Parses a connection's input into the open batch, deciding where each command will run.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::batch::{Batch, NO_SHARD, Op, Share, Task};
use super::manner::{self, Manner};
use super::{Worker, access};
use crate::command::{Categories, Command, Flags, Gather, Handler, Reach, names, table};
use crate::resp::{Error, Limits, Parsed, Parser, Reply};
use crate::session::{Session, SessionFlags};
use crate::value::Key;

/// Why feeding stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fed {
    NeedsInput,
    /// The connection has had its share; offer the rest later.
    Enough,
    /// Offer nothing more until the share is delivered, and any wait that it began is over.
    Held,
    /// The parser has the next request back; offer nothing until CLIENT PAUSE is over.
    Paused,
    Closing,
}

/// What planning one request came to.
pub(super) struct Planned {
    /// How many commands will run.
    pub commands: u64,
    /// Whether the connection must wait for their outcome.
    pub holds: bool,
}

impl Planned {
    pub const ONE: Self = Self { commands: 1, holds: false };
}

impl Worker {
    /// Takes requests from the front of `input`. Also says whether a share was added, in which
    /// case the recipient will hear of its end.
    pub fn feed(
        &mut self,
        session: &Arc<Session>,
        parser: &mut Parser,
        input: &mut &[u8],
    ) -> (Fed, bool) {
        let first_op = self.open.ops.len();
        let (mut commands, mut spanning) = (0, Vec::new());
        let mut most_ops = session.activity.share_ops();
        let is_primary = session.flags().contains(SessionFlags::PRIMARY);
        let max_bulk = if is_primary { usize::MAX } else { self.config().proto_max_bulk_len };
        let is_paused = self.engine.is_paused(self.clock.unix_ms) && !is_primary;
        let is_out_of_memory = self.is_out_of_memory();
        let is_held_up = self.is_held_up(session);
        let fed = loop {
            if is_primary {
                self.note_boundary(session, input);
            }
            if is_held_up {
                // An empty share, whose delivery will release the connection.
                self.open.write(|_| ());
                break Fed::Held;
            }
            if session.flags().intersects(SessionFlags::CLOSING) {
                break Fed::Closing;
            }
            if session.flags().intersects(SessionFlags::ONE_BY_ONE) {
                most_ops = 1;
            }
            if self.open.ops.len() - first_op >= most_ops {
                break Fed::Enough;
            }
            let first_arg = self.open.args.len();
            let limits = Limits { max_bulk, is_guest: !session.login.is_authenticated() };
            match parser.parse(input, &mut self.open.args, limits) {
                Ok(Parsed::NeedMore) => break Fed::NeedsInput,
                Ok(Parsed::Request) if self.open.args.len() == first_arg => {}
                Ok(Parsed::Request) if is_paused && self.must_pause(session, first_arg) => {
                    parser.put_back(&mut self.open.args, first_arg);
                    break Fed::Paused;
                }
                Ok(Parsed::Request) => {
                    let Some(op) = self.admit(session, first_arg) else { continue };
                    let is_plain = op.command.is_some_and(|command| command.control.is_none())
                        && !session.flags().contains(SessionFlags::MULTI);
                    let planned = if is_plain {
                        self.plan(session, op, &mut spanning)
                    } else {
                        self.plan_transactional(session, op, &mut spanning)
                    };
                    commands += planned.commands;
                    // What it frees may let the next command in.
                    if planned.holds
                        || is_out_of_memory && op.command.is_some_and(Command::may_replicate)
                    {
                        break Fed::Held;
                    }
                }
                Err(error) => {
                    self.reject(None, &error.into());
                    session.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
                }
            }
        };
        let ops = first_op..self.open.ops.len();
        let shared = !ops.is_empty();
        if shared {
            session.activity.commands.add(commands);
            self.commands += commands;
            let (session, holds) = (Arc::clone(session), fed == Fed::Held);
            let (wrote, answered) = Default::default();
            let manner = Manner::default();
            self.open.shares.push(Share { session, ops, holds, spanning, wrote, answered, manner });
        }
        (fed, shared)
    }

    /// Makes an op of the request just parsed, or refuses it.
    #[inline(always)]
    fn admit(&mut self, session: &Session, first_arg: usize) -> Option<Op> {
        let args = self.open.args.args(first_arg..self.open.args.len());
        match table::resolve(args).and_then(|command| self.executor.check(session, command, args)) {
            Ok(command) => {
                session.activity.last_command.set(command.id as u64 + 1);
                Some(Op {
                    command: Some(command),
                    first_arg: first_arg as u32,
                    arg_count: (self.open.args.len() - first_arg) as u32,
                    db: session.db() as u32,
                    share: self.open.shares.len() as u32,
                    protocol: session.protocol(),
                    ..Op::bare(Task::Whole, NO_SHARD)
                })
            }
            Err(error) => {
                self.refuse(session, first_arg, &error);
                None
            }
        }
    }

    #[cold]
    fn refuse(&mut self, session: &Session, first_arg: usize, error: &Error) {
        let args = self.open.args.args(first_arg..self.open.args.len());
        let (command, unknown) = (names::identify(args), names::hidden_refusal(args));
        session.activity.last_command.set(command.map_or(0, |known| known.id as u64 + 1));
        if args.is(0, "post") || args.is(0, "host:") {
            // A web page can make a browser send this, with commands in the request's body.
            log::warn!("Closing a connection from {} that sent HTTP", session.origin.peer);
            return session.set_flags(SessionFlags::KILLED, true);
        }
        self.write_refusal(session, command, unknown.as_ref().unwrap_or(error));
    }

    #[cold]
    pub(super) fn reject(&mut self, command: Option<&Command>, error: &Error) {
        self.executor.keys.meter.reject(command.map(|command| command.id), error);
        self.open.write(|reply| reply.error(error));
    }

    /// Answers a command that was admitted, and fails before it reaches a shard.
    #[cold]
    pub(super) fn fail(&mut self, session: &Session, op: Op, error: &Error) {
        let (meter, command) =
            (&mut self.executor.keys.meter, op.command.expect("it was admitted"));
        meter.count(command.id);
        meter.fail(command.id, error);
        self.open.write(|reply| reply.error(error));
        self.show(session, op);
    }

    /// Has the monitors, if any, told of a command that ran on no shard.
    #[inline]
    pub(super) fn show(&mut self, session: &Session, op: Op) {
        if self.engine.statistics.is_monitored.load(Relaxed) {
            let (shard, db) = (self.core as u16, session.db() as u32);
            self.open.ops.push(Op { task: Task::Show, shard, db, ..op });
        }
    }

    /// Routes an op.
    #[inline(always)]
    pub(super) fn plan(
        &mut self,
        session: &Arc<Session>,
        mut op: Op,
        spanning: &mut Vec<u64>,
    ) -> Planned {
        let (batch, command) = (&mut self.open, op.command.expect("it was admitted"));
        if let Some(at) = command.sole_key {
            batch.push_keyed(op, at);
        } else if let Handler::PerKey(_, gather) = command.handler {
            if let Err(error) = batch.push_pieces(op, command, gather) {
                self.fail(session, op, &error);
            }
        } else if batch.route(&mut op, command, spanning) {
            batch.ops.push(op);
            if command.cannot_block(op.args(&batch.args)) {
                spanning.clear();
                return Planned::ONE;
            }
        } else if manner::concerns_listener(session, command)
            || access::overtakes_a_check(session, command, batch, &self.in_flight)
        {
            batch.lent.fill(true);
            batch.ops.push(Op { shard: 0, ..op });
            return Planned { holds: true, ..Planned::ONE };
        } else {
            self.executor.run_unsharded(batch, &op, session, self.clock.unix_ms);
            batch.ops.push(Op::bare(Task::Written, NO_SHARD));
            self.show(session, op);
            return Planned::ONE;
        }
        Planned { holds: command.holds, ..Planned::ONE }
    }
}

impl Batch {
    pub(super) fn write(&mut self, write: impl FnOnce(&mut Reply)) {
        self.write_as(Task::Written, write);
    }

    fn write_as(&mut self, task: Task, write: impl FnOnce(&mut Reply)) {
        write(&mut self.written.replies);
        self.written.end_reply();
        self.ops.push(Op::bare(task, NO_SHARD));
    }

    #[inline]
    pub(super) fn shard_of(&self, hash: u64) -> usize {
        Key::shard_of(hash, self.lent.len())
    }

    #[inline(always)]
    fn push_keyed(&mut self, op: Op, at: usize) {
        let hash = Key::new(op.args(&self.args).at(at)).hash;
        self.ops.push(Op { hash, key_at: at as u32, shard: self.shard_of(hash) as u16, ..op });
    }

    /// Splits a per-key command into an op for each key. All are in one batch, so it stays atomic.
    fn push_pieces(&mut self, op: Op, command: &Command, gather: Gather) -> Result<(), Error> {
        let mut keys = command.per_key_positions(op.args(&self.args))?;
        if keys.len() == 1 {
            self.push_keyed(op, keys.next().expect("there is one"));
            return Ok(());
        }
        if gather == Gather::Array {
            self.write_as(Task::Frame, |reply| gather.open(keys.len(), reply));
        }
        let task = if gather == Gather::Count { Task::CountedPiece } else { Task::Piece };
        keys.for_each(|at| self.push_keyed(Op { task, ..op }, at));
        match gather {
            Gather::Array => {}
            Gather::Count => self.ops.push(Op::bare(Task::Total, NO_SHARD)),
            Gather::Ok => self.write_as(Task::Frame, |reply| gather.close(0, reply)),
        }
        Ok(())
    }

    /// Finds the shards that a command needs, and lends them if they are several. Returns false
    /// if it needs none.
    pub(super) fn route(
        &mut self,
        op: &mut Op,
        command: &Command,
        spanning: &mut Vec<u64>,
    ) -> bool {
        let args = op.args(&self.args);
        let mut everywhere = match command.reach {
            Reach::Keys => false,
            Reach::Any => {
                op.shard = self.sender as u16;
                return true;
            }
            Reach::All => true,
            Reach::AllIf(test) => test(args),
        };
        let mut keys = 0;
        for spec in command.keys {
            // The handler will refuse malformed arguments, but may look at any key before it does.
            let positions = spec.positions(args);
            everywhere |= positions.is_none();
            for at in positions.into_iter().flatten() {
                let hash = Key::new(args.at(at)).hash;
                let shard = self.shard_of(hash);
                if keys == 0 {
                    (op.hash, op.key_at, op.shard) = (hash, at as u32, shard as u16);
                } else if shard != usize::from(op.shard) {
                    (self.lent[shard], self.lent[usize::from(op.shard)]) = (true, true);
                }
                keys += 1;
                if command.flags.contains(Flags::WRITE) {
                    self.more_writes.push(hash);
                }
                if command.flags.contains(Flags::BLOCKING) {
                    spanning.push(hash);
                }
            }
        }
        if keys < 2 || self.lent.len() == 1 {
            spanning.clear();
        }
        if everywhere {
            self.lent.fill(true);
            self.has_script |= command.categories.contains(Categories::SCRIPTING);
            op.shard = 0;
        }
        everywhere || keys > 0
    }
}

//! One run of a script: the commands that it calls, and the watch on its time.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::function::Registration;
use super::interpreter::Program;
use super::lua::{Lua, Raised};
use super::running::{Kind, Overrun, Running};
use super::{Flags, api};
use crate::command::{self, Blocking, Call, Command, names};
use crate::keyspace::Sinks;
use crate::resp::{ArgStore, Args, Error, Protocol, Reply};
use crate::session::{Session, SessionFlags};

/// The largest buffers that are kept from one run to the next.
const SCRATCH_LIMIT: usize = 64 * 1024;
const KILLED: Error = Error::fixed("ERR Script killed by user with SCRIPT KILL...");
const STALE: Error = Error::fixed("ERR Can not execute the command on a stale replica");

/// Lets scripts call DEBUG and CLIENT LIST, for tests.
pub static ALLOW_TEST_COMMANDS: AtomicBool = AtomicBool::new(false);

/// What Lua code is being run for.
pub enum Task<'t, 'r, 'c> {
    Run(&'t mut Run<'r, 'c>),
    Register(&'t mut Registration),
}

impl Task<'_, '_, '_> {
    /// Is called every so many instructions, and fails if the code must stop.
    pub fn tick(&mut self, lua: Lua) -> Result<(), Raised> {
        let outcome = match self {
            Self::Run(run) => run.tick(),
            Self::Register(registration) => registration.check_time(),
        };
        outcome.map_err(|error| api::raise(lua, error.text()))
    }
}

/// What a run needs for the commands that it calls, kept to be used again.
#[derive(Default)]
pub struct Scratch {
    pub args: ArgStore,
    pub reply: Reply,
    /// Stands in for the caller in SELECT, which must not reach the connection.
    selector: Arc<Session>,
}

pub struct Run<'r, 'c> {
    pub scratch: &'r mut Scratch,
    kind: Kind,
    program: &'r Program,
    read_only: bool,
    pub caller: &'r mut Call<'c>,
    callers_db: usize,
    sinks: Sinks,
    started: Instant,
    running: Running,
    /// TIME's first reply, since the clock stands still during a script.
    time: Option<Reply>,
    error_position: Vec<u8>,
}

pub struct Ending {
    /// The protocol that the script last chose.
    pub protocol: Protocol,
    /// The words that follow an error's text.
    pub error_position: Vec<u8>,
}

impl<'r, 'c> Run<'r, 'c> {
    pub fn new(
        kind: Kind,
        program: &'r Program,
        read_only: bool,
        caller: &'r mut Call<'c>,
        scratch: &'r mut Scratch,
    ) -> Self {
        Self {
            scratch,
            kind,
            program,
            read_only: read_only || program.flags.contains(Flags::NO_WRITES),
            callers_db: caller.keys.db(),
            sinks: caller.keys.sinks(),
            caller,
            started: Instant::now(),
            running: Running::begin(),
            time: None,
            error_position: Vec::new(),
        }
    }

    pub fn finish(self) -> Ending {
        self.caller.keys.select(self.callers_db);
        self.caller.keys.set_sinks(self.sinks);
        let Scratch { args, reply, .. } = self.scratch;
        let protocol = mem::take(&mut reply.protocol);
        if args.capacity().max(reply.capacity()) > SCRATCH_LIMIT {
            (*args, *reply) = Default::default();
        }
        args.clear();
        reply.clear();
        Ending { protocol, error_position: self.error_position }
    }

    /// Chooses where the effects of the commands that follow go.
    pub fn set_logged(&mut self, destinations: u8) {
        self.caller.keys.set_sinks(self.sinks & Sinks::from_bits_truncate(destinations));
    }

    pub fn note_error_position(&mut self, source: &[u8], line: i32) {
        let line = format!(":{line}.");
        self.error_position =
            [b" script: ", &*self.program.name, b", on ", source, line.as_bytes()].concat();
    }

    fn tick(&mut self) -> Result<(), Error> {
        if !self.running.is_busy() {
            let threshold = Duration::from_millis(self.caller.config.busy_reply_threshold);
            if threshold.is_zero() || self.started.elapsed() < threshold {
                return Ok(());
            }
            self.become_busy();
        }
        if !self.running.is_killed() {
            self.caller.host.yield_while_busy(self.caller.keys.turn());
        }
        if self.running.is_killed() { Err(KILLED) } else { Ok(()) }
    }

    #[cold]
    fn become_busy(&mut self) {
        let (name, started) = (self.program.name.to_vec(), self.started);
        log::warn!(
            "The script {} is still running after {} ms; other clients now get -BUSY",
            name.escape_ascii(),
            started.elapsed().as_millis()
        );
        let overrun = Overrun { name, command: self.caller.args.to_store(), started };
        self.running.become_busy(self.kind, overrun);
    }

    /// Runs the command in `scratch.args`, whose reply goes to `scratch.reply`.
    #[inline]
    pub fn call(&mut self) -> Result<(), Error> {
        let command = self.admit().inspect_err(|refusal| self.count_refusal(refusal))?;
        let Scratch { args, reply, selector } = &mut *self.scratch;
        let Call { keys, config, session, host, .. } = &mut *self.caller;
        reply.clear();
        keys.meter.restart();
        let mut call = Call {
            command,
            args: args.all(),
            keys,
            reply,
            config,
            session,
            host: *host,
            hashed: (0, 0),
            blocking: Blocking::Forbidden,
        };
        match (command.name, &self.time) {
            ("select", _) => {
                selector.set_db(call.keys.db());
                call.session = selector;
                call.run();
                call.keys.select(selector.db());
            }
            ("time", Some(time)) => call.reply.append(time),
            ("time", None) => {
                call.run();
                self.time = Some(call.reply.clone());
            }
            _ => call.run(),
        }
        Ok(())
    }

    #[cold]
    fn count_refusal(&mut self, refusal: &Error) {
        let command = names::identify(self.scratch.args.all());
        self.caller.keys.meter.reject(command.map(|command| command.id), refusal);
    }

    #[inline]
    fn admit(&mut self) -> Result<&'static Command, Error> {
        let args = self.scratch.args.all();
        let command = names::identify(args)
            .ok_or_else(|| Error::fixed("ERR Unknown Redis command called from script"))?;
        if !command.accepts(args.len()) {
            return Err(Error::fixed("ERR Wrong number of args calling Redis command from script"));
        }
        if is_forbidden(command, args) {
            return Err(Error::fixed("ERR This Redis command is not allowed from script"));
        }
        let Call { host, session, config, .. } = *self.caller;
        if let Some(refusal) = host.access_refusal(session, command, args) {
            return Err(refusal);
        }
        let writes = command.flags.contains(command::Flags::WRITE);
        if self.read_only && command.may_replicate() {
            return Err(Error::fixed("ERR Write commands are not allowed from read-only scripts."));
        }
        // A script that has written must be let finish.
        if !self.running.has_written() && !session.flags().contains(SessionFlags::PRIMARY) {
            let mut flags = command.flags;
            if !self.program.flags.contains(Flags::UNDECLARED) {
                // Memory was judged as the script began.
                flags.remove(command::Flags::DENYOOM);
            }
            match host.refusal(command, flags, config) {
                Some(refusal) if refusal == Error::PRIMARY_DOWN => return Err(STALE),
                Some(refusal) if writes => return Err(refusal),
                _ => {}
            }
        }
        if writes && !self.running.may_write() { Err(KILLED) } else { Ok(command) }
    }
}

#[inline]
fn is_forbidden(command: &Command, args: Args) -> bool {
    if !command.flags.contains(command::Flags::NOSCRIPT) {
        return false;
    }
    // Loading data needs the interpreter that the script is running in.
    let loads = args.is(1, "RELOAD") || args.is(1, "LOADAOF");
    let for_tests = (command.name == "debug" && !loads) || command.name == "client|list";
    !(for_tests && ALLOW_TEST_COMMANDS.load(Relaxed))
}

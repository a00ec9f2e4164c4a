//! One run of one command: all that its handler can see and do.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Command, Find, Flags, Gather, Handler, ServerCommand};
use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::resp::{ArgStore, Args, Error, Reply};
use crate::session::{Session, Turn};
use crate::text::number;
use crate::value::{Key, Str, Type, Value};

/// An error replaces whatever the handler had written to the reply.
pub type Outcome = Result<(), Error>;

/// How a command comes to be checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// Its client has just sent it, to be run or queued.
    Client,
    /// EXEC is about to run it.
    Exec,
    Script,
    /// It was blocked, and is about to run again.
    Retry,
}

/// The layer above, which handles the commands that act on the server.
pub trait Host: Send + Sync {
    fn run(&self, command: ServerCommand, call: &mut Call) -> Outcome;

    /// The settings now, which differ from a call's if it has changed them.
    fn config(&self) -> Option<Arc<Config>> {
        None
    }

    fn is_replica(&self) -> bool {
        false
    }

    /// The connection with this id, which from now on can be sent messages.
    fn redirect_target(&self, _id: u64) -> Option<Arc<Session>> {
        None
    }

    /// The error that a script's command gets because of who called the script, if any.
    fn access_refusal(&self, _: &Session, _: &'static Command, _: Args) -> Option<Error> {
        None
    }

    /// The error that a script, or its command, gets because of the server's state, if any.
    fn refusal(&self, _: &Command, _: Flags, _: &Config) -> Option<Error> {
        None
    }

    /// The flags that follow from what the script that a command calls declares, if it calls one
    /// that declares any.
    fn script_flags(&self, _: &Command, _: Args) -> Option<Flags> {
        None
    }

    fn warden(&self) -> Option<&dyn super::acl::Warden> {
        None
    }

    /// Called by FLUSHALL, once the keys are gone.
    fn flushed_all(&self, _keys: &mut Keyspace) {}

    /// Called again and again by a script that has run past `busy-reply-threshold`, so that its
    /// core can answer other clients.
    fn yield_while_busy(&self, _turn: Turn) {}
}

/// The fields are public so that a handler can hold a value from `keys` while it writes `reply`.
pub struct Call<'a> {
    pub command: &'static Command,
    pub args: Args<'a>,
    pub keys: &'a mut Keyspace,
    pub reply: &'a mut Reply,
    pub config: &'a Config,
    pub session: &'a Arc<Session>,
    pub host: &'a dyn Host,
    /// An argument's index and its hash, which routing has worked out already. 0 for none.
    pub hashed: (usize, u64),
    pub blocking: Blocking,
}

pub enum Blocking {
    /// The caller cannot wait, as inside a script.
    Forbidden,
    /// Nor can a command that EXEC runs.
    InTransaction,
    Allowed,
    Requested {
        keys: Range<usize>,
        wanted: Type,
        timeout: Option<Duration>,
        terms: Option<Box<Terms>>,
    },
}

impl Blocking {
    pub fn is_possible(&self) -> bool {
        !matches!(self, Self::Forbidden | Self::InTransaction)
    }
}

/// What is unusual about a wait.
#[derive(Default)]
pub struct Terms {
    /// The arguments to run again, in place of those that were sent.
    pub args: Option<ArgStore>,
    /// See `Wait::ends_with_key`.
    pub ends_with_key: bool,
    /// When to run again even if no key changes.
    pub retry: Option<Duration>,
}

impl<'a> Call<'a> {
    /// Runs the command and writes its reply, which may be an error.
    #[inline(always)]
    pub fn run(&mut self) {
        if self.keys.is_monitored() {
            self.show();
        }
        self.run_unshown();
    }

    /// The same, for a command that monitors have seen already.
    #[inline(always)]
    pub fn run_unshown(&mut self) {
        let (mark, start) = (self.reply.mark(), self.keys.meter.start());
        if let Err(error) = self.dispatch() {
            self.keys.meter.fail(self.command.id, &error);
            self.reply.truncate(mark);
            self.reply.error(&error);
        }
        self.keys.end_command(|it| it.request(self.args));
        if self.keys.remembers_reads() {
            self.remember_reads(None);
        }
        match self.blocking {
            // It is counted when it ends.
            Blocking::Requested { .. } => self.keys.meter.restart(),
            _ => self.stop_meter(start, true),
        }
    }

    /// Runs a per-key command on just the key at index `at`, and says whether that counted.
    #[inline(always)]
    pub fn run_piece(&mut self, at: usize) -> bool {
        let Handler::PerKey(each, _) = self.command.handler else {
            unreachable!("only per-key commands are split");
        };
        if self.keys.is_monitored() && self.command.is_first_key(at) {
            self.show();
        }
        let counted = each(self, at);
        self.keys.end_piece();
        if self.keys.remembers_reads() {
            self.remember_reads(Some(at));
        }
        counted
    }

    /// Runs the command without logging it, and returns any error instead of writing it.
    #[inline]
    pub fn dispatch(&mut self) -> Outcome {
        match self.command.handler {
            Handler::Whole(run) => run(self),
            Handler::PerKey(each, gather) => self.run_each(each, gather),
            Handler::Server(command) => self.host.run(command, self),
            Handler::Container => Err(self.command.wrong_arity()),
        }
    }

    fn run_each(&mut self, each: fn(&mut Call, usize) -> bool, gather: Gather) -> Outcome {
        let keys = self.command.per_key_positions(self.args)?;
        gather.open(keys.len(), self.reply);
        let counted = keys.filter(|&at| each(self, at)).count();
        gather.close(counted, self.reply);
        Ok(())
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> Key<'a> {
        let bytes = self.args.at(index);
        if index == self.hashed.0 { Key { bytes, hash: self.hashed.1 } } else { Key::new(bytes) }
    }

    #[inline]
    pub fn int(&self, index: usize) -> Result<i64, Error> {
        number::parse_i64(self.args.at(index)).ok_or(Error::NOT_INTEGER)
    }

    #[inline]
    pub fn float(&self, index: usize) -> Result<f64, Error> {
        number::parse_f64(self.args.at(index)).ok_or(Error::NOT_FLOAT)
    }

    /// For a subcommand that checks its own arguments.
    pub fn unknown_form(&self) -> Error {
        let name = &self.args.at(1)[..self.args.at(1).len().min(128)];
        let after = format!("'. Try {} HELP.", self.args.at(0).to_ascii_uppercase().escape_ascii());
        Error::quoting("ERR unknown subcommand or wrong number of arguments for '", name, &after)
    }

    /// An argument as a string value; a large one is not copied.
    #[inline(always)]
    pub fn value(&self, index: usize) -> Value<'a> {
        match self.args.shared(index) {
            Some(bytes) => Value::Blob(bytes.clone().into()),
            None => Value::string(self.args.at(index)),
        }
    }

    /// Waits, with nothing written, until one of the keys at these indexes holds a `wanted`; the
    /// whole command then runs again. A caller that cannot wait gets the reply `otherwise`.
    pub fn block(
        &mut self,
        keys: Range<usize>,
        wanted: Type,
        timeout: Option<Duration>,
        otherwise: fn(&mut Reply),
    ) {
        if !self.blocking.is_possible() {
            return otherwise(self.reply);
        }
        self.blocking = Blocking::Requested { keys, wanted, timeout, terms: None };
    }

    /// Adds terms to the wait that `block` has asked for, if it could.
    pub fn set_terms(&mut self, given: Terms) {
        if let Blocking::Requested { terms, .. } = &mut self.blocking {
            *terms = Some(Box::new(given));
        }
    }
}

impl Command {
    #[inline]
    fn first_key_and_step(&self) -> (usize, usize) {
        let Find::Range { first, step, .. } = self.keys[0].find else {
            unreachable!("a per-key command's keys run to the end of its arguments");
        };
        (first, step)
    }

    /// Whether a per-key command's first key is at this index.
    #[inline]
    pub fn is_first_key(&self, at: usize) -> bool {
        self.first_key_and_step().0 == at
    }

    /// The indexes of a per-key command's keys, if each has all of its arguments.
    #[inline]
    pub fn per_key_positions(
        &self,
        args: Args,
    ) -> Result<impl ExactSizeIterator<Item = usize> + use<>, Error> {
        let (first, step) = self.first_key_and_step();
        if !(args.len() - first).is_multiple_of(step) {
            return Err(self.wrong_arity());
        }
        Ok((first..args.len()).step_by(step))
    }
}

impl Gather {
    /// Writes what comes before the keys' own replies.
    #[inline]
    pub fn open(self, keys: usize, reply: &mut Reply) {
        if self == Self::Array {
            reply.array(keys);
        }
    }

    /// Writes what comes after them.
    #[inline]
    pub fn close(self, counted: usize, reply: &mut Reply) {
        match self {
            Self::Array => {}
            Self::Count => reply.count(counted),
            Self::Ok => reply.ok(),
        }
    }
}

impl Reply {
    /// A stored string, or null.
    #[inline(always)]
    pub fn string(&mut self, string: Option<Str>) {
        match string {
            Some(Str::Text(bytes)) => self.bulk(bytes),
            Some(Str::Int(int)) => self.bulk_int(int),
            Some(Str::Shared(bytes)) => self.bulk_shared(bytes),
            None => self.null(),
        }
    }
}

//! Running an AOF's commands on a keyspace of its own, for the server and for `skerry-data`.

use std::ops::Range;
use std::sync::Arc;

use anyhow::bail;

use crate::command::{Blocking, Call, Command, Host, Outcome, table};
use crate::config::Config;
use crate::keyspace::{Keyspace, Shard};
use crate::persist::aof_format::Run;
use crate::persist::threads;
use crate::resp::{ArgStore, Args, Error, Parsed, Parser, Reply};
use crate::session::Session;
use crate::value::Key;
use crate::value::dict::Prefetch;

/// How many commands have their cache misses overlapped.
const GROUP: usize = 32;

/// A parsed command.
struct Step {
    offset: u64,
    args: Range<usize>,
    command: Result<&'static Command, Error>,
    /// As in `Call`.
    hashed: (usize, u64),
}

/// Nothing expires while it runs.
pub struct Replayer<'a> {
    pub keys: Keyspace,
    pub config: Config,
    host: &'a dyn Host,
    session: Arc<Session>,
    reply: Reply,
}

impl<'a> Replayer<'a> {
    pub fn new(config: &Config, host: &'a dyn Host, now_ms: i64) -> Self {
        let mut config = config.clone();
        // What was logged met the limit of its day, which may have been higher.
        config.proto_max_bulk_len = config.proto_max_bulk_len.max(u32::MAX as usize);
        let mut keys = Keyspace::new(config.shards);
        (0..config.shards).for_each(|id| keys.attach(Box::new(Shard::new(id, config.databases))));
        keys.begin_batch(0, now_ms);
        keys.set_replaying(true);
        keys.set_touch(true);
        keys.apply_policy(&config);
        let (session, reply) = Default::default();
        Self { keys, config, host, session, reply }
    }

    pub fn begin_file(&mut self) {
        self.session.set_db(0);
    }

    /// Runs the commands that `admit` lets through. Returns the failures that it has passed over.
    pub fn run(
        &mut self,
        run: &Run,
        mut admit: impl FnMut(&'static Command) -> Result<bool, Error>,
    ) -> anyhow::Result<Vec<String>> {
        let (mut input, mut store, mut steps) = (&run.bytes[..], ArgStore::default(), Vec::new());
        let (mut parser, mut passed_over) = (Parser::default(), Vec::new());
        while !input.is_empty() {
            store.clear();
            while steps.len() < GROUP && !input.is_empty() {
                let (offset, first) =
                    (run.offset + (run.bytes.len() - input.len()) as u64, store.len());
                let Ok(Parsed::Request) = parser.parse(&mut input, &mut store, isize::MAX as usize)
                else {
                    bail!("at offset {offset}: a command is too long");
                };
                steps.extend(self.prepare(store.args(first..store.len()), first, offset));
            }
            steps.iter().for_each(|step| self.prefetch(step.hashed, Prefetch::Item));
            for step in steps.drain(..) {
                let (offset, args) = (step.offset, store.args(step.args.clone()));
                let Err(error) = self.execute(step, args, &mut admit) else { continue };
                let (name, text) =
                    (args.at(0).escape_ascii(), String::from_utf8_lossy(error.text()));
                let text = text.replace(char::is_control, " ");
                let problem = format!("at offset {offset}: {name} is refused: {text}");
                // Redis passes over these too. They follow from a file that was edited by hand.
                let is_mild = error == Error::WRONG_TYPE || error == Error::NO_SUCH_KEY;
                if !is_mild || self.config.propagation_error_behavior == "panic" {
                    bail!(problem);
                }
                passed_over.push(problem);
            }
        }
        threads::free_garbage();
        Ok(passed_over)
    }

    fn prepare(&self, args: Args, first: usize, offset: u64) -> Option<Step> {
        // The reader yields only whole transactions, and no client can see the middle of one.
        if args.is(0, "MULTI") || args.is(0, "EXEC") {
            return None;
        }
        let command = table::resolve(args);
        let key_at = command.as_ref().ok().and_then(|command| command.sole_key);
        let hashed = key_at.map_or((0, 0), |at| (at, Key::new(args.at(at)).hash));
        self.prefetch(hashed, Prefetch::Buckets);
        Some(Step { offset, args: first..first + args.len(), command, hashed })
    }

    fn prefetch(&self, (_, hash): (usize, u64), step: Prefetch) {
        self.keys.table_for(self.session.db(), hash).dict().prefetch(hash, step);
    }

    fn execute(
        &mut self,
        step: Step,
        args: Args,
        admit: impl FnOnce(&'static Command) -> Result<bool, Error>,
    ) -> Outcome {
        let command = step.command?;
        if !admit(command)? {
            return Ok(());
        }
        self.keys.select(self.session.db());
        self.reply.clear();
        Call {
            command,
            args,
            keys: &mut self.keys,
            reply: &mut self.reply,
            config: &self.config,
            session: &self.session,
            host: self.host,
            hashed: step.hashed,
            blocking: Blocking::Forbidden,
        }
        .dispatch()
    }
}

//! Loading an AOF. Its commands run as a client's do, but on shards that no core can see yet, so
//! nothing expires midway and a failure leaves the served data alone.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};

use crate::command::{Blocking, Call, Command, Host, Outcome, ServerCommand, table};
use crate::config::Config;
use crate::engine::Clock;
use crate::keyspace::{Keyspace, Shard};
use crate::persist::aof_format::{Fault, Piece, Reader, Run, TornTail};
use crate::persist::load::Options;
use crate::persist::{Persistence, threads};
use crate::resp::{ArgStore, Args, Error, Parsed, Parser, Reply};
use crate::script::Scripts;
use crate::session::Session;
use crate::value::Key;
use crate::value::dict::Prefetch;
use crate::{memory, rdb};

/// How many commands have their cache misses overlapped.
const GROUP: usize = 32;

/// Lets a log run scripts, but not act on the server.
struct ScriptsOnly<'a>(&'a Scripts);

impl Host for ScriptsOnly<'_> {
    fn run(&self, command: ServerCommand, call: &mut Call) -> Outcome {
        match command {
            ServerCommand::Script(command) => self.0.run(command, call),
            _ => Err(Error::fixed("ERR this command has no place in an AOF")),
        }
    }
}

/// A parsed command.
struct Step {
    offset: u64,
    args: Range<usize>,
    command: Result<&'static Command, Error>,
    /// As in `Call`.
    hashed: (usize, u64),
}

struct Replay<'a> {
    keys: Keyspace,
    config: &'a Config,
    host: ScriptsOnly<'a>,
    session: Arc<Session>,
    reply: Reply,
}

impl Persistence {
    /// Returns the keyspace that the files describe, and any tail that must be cut off them.
    pub(in crate::persist) fn replay(
        &self,
        files: &[PathBuf],
    ) -> anyhow::Result<(Keyspace, Option<TornTail>)> {
        // What was logged met the limit of its day, which may have been higher.
        let mut config = Config::clone(&self.engine.config());
        config.proto_max_bulk_len = config.proto_max_bulk_len.max(u32::MAX as usize);
        let (host, clock) = (ScriptsOnly(&self.scripts), Clock::now());
        let size = |path: &PathBuf| {
            Ok(fs::metadata(path).with_context(|| format!("cannot load {}", path.display()))?.len())
        };
        let sizes = files.iter().map(size).collect::<anyhow::Result<Vec<_>>>()?;
        self.loads.expect(sizes.iter().sum());
        let mut keys = Keyspace::new(config.shards);
        (0..config.shards).for_each(|id| keys.attach(Box::new(Shard::new(id, config.databases))));
        keys.begin_batch(0, clock.unix_ms, false);
        keys.set_replaying(true);
        keys.set_touch(true);
        keys.apply_policy(&config);
        let (session, reply) = Default::default();
        let mut replay = Replay { keys, config: &config, host, session, reply };
        for (index, path) in files.iter().enumerate() {
            let Err(error) = self.replay_file(path, &mut replay) else { continue };
            let is_last = sizes[index + 1..].iter().all(|&size| size == 0);
            return match error.downcast_ref().and_then(|it| sound_len(it, sizes[index], &config)) {
                Some(whole) if is_last => {
                    Ok((replay.keys, Some(TornTail { file: path.clone(), whole })))
                }
                _ => Err(error.context(format!("cannot load {}", path.display()))),
            };
        }
        log::info!(
            "DB loaded from append only file: {:.3} seconds",
            clock.instant.elapsed().as_secs_f64()
        );
        Ok((replay.keys, None))
    }

    fn replay_file(&self, path: &Path, replay: &mut Replay) -> anyhow::Result<()> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        file.by_ref().take(rdb::HEADER_LEN as u64).read_to_end(&mut start)?;
        file.rewind()?;
        let reader = if rdb::has_signature(&start) {
            let options = Options { keep_expired: true, ..Options::default() };
            let loaded = self.loads.read(replay.config, file, replay.keys.shards_mut(), options)?;
            self.load_functions(&loaded.aux, false)?;
            Reader::of_commands(loaded.read_ahead, loaded.source, loaded.len)
        } else {
            Reader::of_commands(Vec::new(), file, 0)
        };
        replay.session.set_db(0);
        for piece in reader {
            if let Piece::Commands(run) = piece? {
                replay.run(&run, path)?;
                self.loads.advance(run.bytes.len() as u64);
                threads::free_garbage();
                memory::publish();
            }
        }
        Ok(())
    }
}

/// The length to cut a file back to, if the settings forgive its fault.
fn sound_len(fault: &Fault, size: u64, config: &Config) -> Option<u64> {
    match *fault {
        Fault::Torn { whole } => config.aof_load_truncated.then_some(whole),
        Fault::Damaged { whole, .. } => {
            (size - whole <= config.aof_load_corrupt_tail_max_size as u64).then_some(whole)
        }
        _ => None,
    }
}

impl Replay<'_> {
    fn run(&mut self, run: &Run, path: &Path) -> anyhow::Result<()> {
        let (mut input, mut store, mut steps) = (&run.bytes[..], ArgStore::default(), Vec::new());
        let mut parser = Parser::default();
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
                let Err(error) = self.execute(step, args) else { continue };
                let (name, text) =
                    (args.at(0).escape_ascii(), String::from_utf8_lossy(error.text()));
                let problem = format!("at offset {offset}: {name} is refused: {text}");
                // Redis passes over these too. They follow from a file that was edited by hand.
                let is_mild = error == Error::WRONG_TYPE || error == Error::NO_SUCH_KEY;
                if !is_mild || self.config.propagation_error_behavior == "panic" {
                    bail!(problem);
                }
                log::warn!("{}: {problem}", path.display());
            }
        }
        Ok(())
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

    fn execute(&mut self, step: Step, args: Args) -> Outcome {
        self.keys.select(self.session.db());
        self.reply.clear();
        Call {
            command: step.command?,
            args,
            keys: &mut self.keys,
            reply: &mut self.reply,
            config: self.config,
            session: &self.session,
            host: &self.host,
            hashed: step.hashed,
            blocking: Blocking::Forbidden,
        }
        .dispatch()
    }
}

//! An AOF's data, rebuilt in memory by the server's own commands.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use skerry::command::{Blocking, Call, Flags, Host, Outcome, ServerCommand, table};
use skerry::config::Config;
use skerry::keyspace::{Entry, Event, Keyspace, Shard, reclaim};
use skerry::persist::aof_format::Run;
use skerry::rdb::Record;
use skerry::resp::{ArgStore, Args, Error, Parser, Protocol, Reply};
use skerry::session::Session;
use skerry::text::words;
use skerry::value::{Key, Value};

/// Its clock stays at zero, so nothing expires midway.
pub struct Replay {
    keys: Keyspace,
    config: Config,
    session: Arc<Session>,
    file: usize,
    /// How often each command was logged.
    pub counts: BTreeMap<&'static str, usize>,
}

struct NoServer;

impl Host for NoServer {
    fn run(&self, _: ServerCommand, _: &mut Call) -> Outcome {
        Err(Error::fixed("ERR this command needs a server"))
    }
}

impl Replay {
    pub fn new(databases: usize) -> Self {
        let mut keys = Keyspace::new(1);
        keys.attach(Box::new(Shard::new(0, databases)));
        let config =
            Config { databases, proto_max_bulk_len: u32::MAX as usize, ..Config::default() };
        Self { keys, config, session: Arc::default(), file: 0, counts: BTreeMap::new() }
    }

    pub fn store(&mut self, record: Record, value: Value) -> Result<()> {
        ensure!(record.db < self.config.databases, "database {} needs --databases", record.db);
        self.keys.select(record.db);
        let mut slot = self.keys.write(Key::new(record.key));
        slot.set(value, record.deadline, Event::Generic("restore"));
        Ok(())
    }

    pub fn run(&mut self, file: usize, run: &Run) -> Result<()> {
        if std::mem::replace(&mut self.file, file) != file {
            self.session.set_db(0);
        }
        let (mut rest, mut args) = (&run.bytes[..], ArgStore::default());
        while !rest.is_empty() {
            let offset = run.offset + (run.bytes.len() - rest.len()) as u64;
            args.clear();
            let parsed =
                Parser::default().parse(&mut rest, &mut args, self.config.proto_max_bulk_len);
            parsed
                .map_err(Error::from)
                .and_then(|_| self.command(args.all()))
                .map_err(|error| anyhow!("at offset {offset}: {}", words::quote(error.text())))?;
        }
        while reclaim::step() {}
        Ok(())
    }

    fn command(&mut self, args: Args) -> Outcome {
        if args.is(0, "MULTI") || args.is(0, "EXEC") {
            return Ok(());
        }
        let command = table::resolve(args)?;
        *self.counts.entry(command.name).or_default() += 1;
        // A file must not make the tool run code or reach the network.
        match command.name {
            "eval" | "evalsha" | "fcall" | "migrate" | "discard" => {
                return Err(Error::new(format!("{} cannot be replayed here", command.name)));
            }
            name if name.starts_with("function|") => return Ok(()),
            name if name != "select" && !command.flags.contains(Flags::WRITE) => return Ok(()),
            _ => {}
        }
        self.keys.select(self.session.db());
        let mut call = Call {
            command,
            args,
            keys: &mut self.keys,
            reply: &mut Reply::new(Protocol::default()),
            config: &self.config,
            session: &self.session,
            host: &NoServer,
            hashed: (0, 0),
            blocking: Blocking::Forbidden,
        };
        if command.name == "select" {
            call.db_index(1)?;
        }
        call.run();
        Ok(())
    }

    /// Every key, with its database.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let tables = self.keys.shards().flat_map(|shard| shard.tables().enumerate());
        tables.flat_map(|(db, table)| table.dict().iter().map(move |entry| (db, entry)))
    }
}

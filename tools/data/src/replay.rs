//! An AOF's data, rebuilt in memory by the server's own commands.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use skerry::command::{Call, Command, Flags, Host, Outcome, ServerCommand};
use skerry::config::Config;
use skerry::keyspace::{Entry, Event};
use skerry::persist::aof::Replayer;
use skerry::persist::aof_format::Run;
use skerry::rdb::Record;
use skerry::resp::Error;
use skerry::value::{Key, Value};

pub struct Replay {
    replayer: Replayer<'static>,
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

/// A file must not make the tool run code or reach the network.
fn is_run(command: &Command) -> Result<bool, Error> {
    match command.name {
        name @ ("eval" | "evalsha" | "fcall" | "migrate" | "discard") => {
            Err(Error::new(format!("{name} cannot be replayed here")))
        }
        name if name.starts_with("function|") => Ok(false),
        name => Ok(name == "select" || command.flags.contains(Flags::WRITE)),
    }
}

impl Replay {
    pub fn new(databases: usize) -> Self {
        let config = Config { databases, shards: 1, ..Config::default() };
        Self { replayer: Replayer::new(&config, &NoServer, 0), file: 0, counts: BTreeMap::new() }
    }

    pub fn store(&mut self, record: Record, value: Value) -> Result<()> {
        let Replayer { keys, config, .. } = &mut self.replayer;
        ensure!(record.db < config.databases, "database {} needs --databases", record.db);
        keys.select(record.db);
        keys.write(Key::new(record.key)).set(value, record.deadline, Event::Generic("restore"));
        Ok(())
    }

    pub fn run(&mut self, file: usize, run: &Run) -> Result<()> {
        if std::mem::replace(&mut self.file, file) != file {
            self.replayer.begin_file();
        }
        let admit = |command: &'static Command| {
            *self.counts.entry(command.name).or_default() += 1;
            is_run(command)
        };
        self.replayer.run(run, admit).map(drop)
    }

    /// Every key, with its database.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let tables = self.replayer.keys.shards().flat_map(|shard| shard.tables().enumerate());
        tables.flat_map(|(db, table)| table.dict().iter().map(move |entry| (db, entry)))
    }
}

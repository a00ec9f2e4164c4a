//! Where the memory has gone, for INFO and MEMORY alike.

use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::memory::{self, Purpose, Transient, release};
use crate::script;
use crate::server::admin::info::Recent;
use crate::server::{Server, limits};
use crate::session::SessionFlags;
use crate::sync::lock;

static RESIDENT: Recent<Option<usize>> = Recent::new();

pub struct Account {
    pub used: usize,
    pub peak: usize,
    pub resident: Option<usize>,
    pub startup: usize,
    pub clients: usize,
    pub client_count: usize,
    pub log: usize,
    pub backlog: usize,
    pub replicas: usize,
    pub snapshot: usize,
    pub lua: script::Usage,
    /// Each database that has keys, with what it takes to find them by name and by deadline.
    pub databases: Vec<(usize, usize, usize)>,
    pub keys: usize,
}

impl Account {
    /// The caller holds every shard.
    pub fn new(server: &Server, keys: &Keyspace, config: &Config) -> Self {
        memory::publish();
        let used = memory::used();
        let (mut clients, mut client_count) = (0, 0);
        for session in lock(&server.clients).sessions() {
            if !session.flags().contains(SessionFlags::REPLICA) {
                clients += limits::memory_of(session);
                client_count += 1;
            }
        }
        let database = |db| {
            let tables = keys.shards().map(|shard| shard.table(db));
            let overheads = tables.filter(|it| !it.dict().is_empty()).map(|it| it.overhead());
            overheads.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(main, timers)| (db, main, timers))
        };
        let replication = Transient::total_for(Purpose::Replication);
        let backlog = replication.min(config.repl_backlog_size);
        Self {
            used,
            peak: memory::peak().max(used),
            resident: RESIDENT.get(|| release::resident().map(|(all, _)| all)),
            startup: server.engine.budget.startup,
            clients,
            client_count,
            log: Transient::total_for(Purpose::Log),
            backlog,
            replicas: replication - backlog,
            snapshot: Transient::total_for(Purpose::Snapshot),
            lua: server.scripts.usage(),
            databases: (0..config.databases).filter_map(database).collect(),
            keys: keys.total_keys(),
        }
    }

    pub fn not_counted(&self) -> usize {
        self.log + self.backlog + self.replicas + self.snapshot
    }

    pub fn lua_total(&self) -> usize {
        self.lua.script_memory + self.lua.function_memory
    }

    /// All that is known not to be keys and values.
    pub fn overhead(&self) -> usize {
        let tables: usize = self.databases.iter().map(|(_, main, timers)| main + timers).sum();
        (self.startup + self.clients + self.not_counted() + self.lua_total() + tables)
            .min(self.used)
    }

    pub fn dataset(&self) -> usize {
        self.used - self.overhead()
    }

    pub fn since_startup(&self) -> usize {
        self.used.saturating_sub(self.startup)
    }

    pub fn dataset_percent(&self) -> f64 {
        100.0 * ratio(self.dataset(), self.since_startup())
    }

    pub fn peak_percent(&self) -> f64 {
        100.0 * ratio(self.used, self.peak)
    }

    /// Resident memory against that in use: the ratio and the difference.
    pub fn fragmentation(&self) -> Option<(f64, i64)> {
        self.resident.map(|it| (ratio(it, self.used), it as i64 - self.used as i64))
    }
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

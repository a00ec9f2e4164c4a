//! Data on disk: snapshots, the append-only file and loading.

pub mod aof;
pub mod aof_format;
mod claim;
mod dump;
mod history;
pub mod load;
mod recover;
pub mod snapshot;
pub mod threads;

use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::anyhow;
use aof::Aof;
use bytes::Bytes;
pub use dump::{Saves, ShutdownOptions};
pub use history::StreamPosition;
use load::Loads;
pub use recover::claim_files;
use snapshot::{Aux, Snapshots};

use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::script::Scripts;
use crate::{REDIS_VERSION, memory};

pub struct Persistence {
    pub engine: Arc<Engine>,
    scripts: Arc<Scripts>,
    pub aof: Arc<Aof>,
    pub snapshots: Snapshots,
    pub loads: Loads,
    saves: Mutex<Saves>,
    on_resume: OnceLock<OnResume>,
}

type OnResume = Box<dyn Fn(StreamPosition, &mut Keyspace) + Send + Sync>;

impl Persistence {
    /// The server starts out loading, until `recover` returns.
    pub fn new(engine: Arc<Engine>, scripts: Arc<Scripts>) -> io::Result<Arc<Self>> {
        let (aof, loads) = (Aof::start(Arc::clone(&engine))?, Loads::default());
        // After a crash, a dump that is ahead of the AOF would stop start-up.
        let log = Arc::clone(&aof);
        let snapshots = Snapshots::start(Arc::clone(&engine), Arc::new(move || log.sync_now()))?;
        loads.begin(&engine, 0);
        let (saves, on_resume) = Default::default();
        Ok(Arc::new(Self { engine, scripts, aof, snapshots, loads, saves, on_resume }))
    }

    /// Has `resume` run in a chore on every shard, if start-up loads data whose place in a
    /// replication stream is known.
    pub fn on_resume(
        &self,
        resume: impl Fn(StreamPosition, &mut Keyspace) + Send + Sync + 'static,
    ) {
        assert!(self.on_resume.set(Box::new(resume)).is_ok(), "there is one listener");
    }

    /// Runs about ten times a second, on the first core.
    pub fn tick(self: &Arc<Self>) {
        self.check_save_points();
    }

    /// The aux fields of a snapshot whose cut is now.
    pub fn describe(&self, keys: &Keyspace) -> Aux {
        let mut aux = Aux::default();
        aux.add("redis-ver", REDIS_VERSION);
        aux.add("redis-bits", usize::BITS);
        aux.add("ctime", keys.now_ms() / 1000);
        aux.add("used-mem", memory::used());
        aux.add("skerry-ver", env!("CARGO_PKG_VERSION"));
        aux.fields.extend(self.aof.position(keys).fields());
        aux.functions = self.scripts.library_sources();
        aux
    }

    /// Has `load` run with no function libraries, and puts the old ones back if it fails.
    fn replace_functions(&self, load: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
        let old = Aux { functions: self.scripts.library_sources(), ..Aux::default() };
        self.scripts.flush_libraries();
        let result = load();
        if result.is_err() {
            self.scripts.flush_libraries();
            self.load_functions(&old, false)?;
        }
        result
    }

    /// Adds a loaded file's function libraries. With `replace`, they may replace others.
    pub fn load_functions(&self, aux: &Aux, replace: bool) -> anyhow::Result<()> {
        let load = |source: &Bytes| self.scripts.load_library(source, replace);
        aux.functions.iter().try_for_each(load).map_err(|error| {
            anyhow!("cannot load a function library: {}", String::from_utf8_lossy(error.text()))
        })
    }
}

//! Data on disk: snapshots, the append-only file and loading.

pub mod aof_format;
mod dump;
pub mod load;
pub mod snapshot;
mod threads;

use std::sync::{Arc, Mutex};
use std::{fs, io};

use anyhow::{Context, anyhow};
use bytes::Bytes;
pub use dump::{Saves, ShutdownOptions};
use load::Loads;
use snapshot::{Aux, Snapshots};

use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::script::Scripts;
use crate::{REDIS_VERSION, memory};

pub struct Persistence {
    pub engine: Arc<Engine>,
    scripts: Arc<Scripts>,
    pub snapshots: Snapshots,
    pub loads: Loads,
    saves: Mutex<Saves>,
}

impl Persistence {
    /// The server starts out loading, until `recover` returns.
    pub fn new(engine: Arc<Engine>, scripts: Arc<Scripts>) -> io::Result<Arc<Self>> {
        let (snapshots, loads) = (Snapshots::start(Arc::clone(&engine))?, Loads::default());
        loads.begin(&engine, 0);
        Ok(Arc::new(Self { engine, scripts, snapshots, loads, saves: Mutex::default() }))
    }

    /// Loads what the last run left. It waits for the cores, so call it from another thread.
    pub fn recover(self: &Arc<Self>) -> anyhow::Result<()> {
        let path = dump::path(&self.engine.config());
        if fs::exists(&path).with_context(|| format!("cannot look for {}", path.display()))? {
            let mut staged = load::Staged::new(&self.engine.config());
            let aux =
                self.loads.read_file(&self.engine, &path, staged.shards(), Default::default())?;
            self.load_functions(&aux, false)?;
            self.engine.run_everywhere(move |keys, _| staged.install(keys));
        }
        self.loads.end(&self.engine);
        Ok(())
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
        aux.functions = self.scripts.library_sources();
        aux
    }

    /// Adds a loaded file's function libraries. With `replace`, they may replace others.
    pub fn load_functions(&self, aux: &Aux, replace: bool) -> anyhow::Result<()> {
        let load = |source: &Bytes| self.scripts.load_library(source, replace);
        aux.functions.iter().try_for_each(load).map_err(|error| {
            anyhow!("cannot load a function library: {}", String::from_utf8_lossy(error.text()))
        })
    }
}

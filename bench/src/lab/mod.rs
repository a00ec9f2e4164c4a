//! What the benchmarks share: it finds the programs, and places servers and load on cores.

pub mod client;
pub mod data;
mod process;
pub mod race;
pub mod report;
pub mod server;
mod subscribers;
pub mod tls;
pub mod workload;

use std::env;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use data::Dataset;
use server::Server;

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Skerry,
    Redis,
    Valkey,
}

pub const PEERS: [Product; 2] = [Product::Redis, Product::Valkey];
pub const PRODUCTS: [Product; 3] = [Product::Skerry, Product::Redis, Product::Valkey];

#[derive(clap::Args)]
#[group(id = "lab")]
pub struct Options {
    /// The shard counts to run Skerry with
    #[arg(long, default_value = "1,2", value_delimiter = ',')]
    shards: Vec<NonZeroUsize>,
    /// The server to test [default: the skerry-server beside this program]
    #[arg(long, value_name = "PATH")]
    skerry: Option<PathBuf>,
    /// Run only the cases whose name contains one of these; end one with $ to match a name's end
    #[arg(long, value_name = "FILTER", value_delimiter = ',')]
    only: Vec<String>,
    /// Print the names of the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Timed runs of each workload on each server; the tables show their median
    #[arg(long, default_value = "3")]
    pub rounds: NonZeroUsize,
}

impl Options {
    pub fn selects(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|filter| matches(name, filter))
    }

    pub fn shard_counts(&self) -> impl Iterator<Item = usize> {
        self.shards.iter().map(|count| count.get())
    }

    /// Checks the filters against the cases' names. With `--list` it prints those instead.
    pub fn should_run(&self, names: &[&str]) -> Result<bool> {
        for filter in &self.only {
            let known = names.iter().any(|name| matches(name, filter));
            ensure!(known, "no case has {filter:?} in its name; --list prints the names");
        }
        if self.list {
            names.iter().filter(|name| self.selects(name)).for_each(|name| println!("{name}"));
        }
        Ok(!self.list)
    }
}

fn matches(name: &str, filter: &str) -> bool {
    filter.strip_suffix('$').map_or_else(|| name.contains(filter), |end| name.ends_with(end))
}

pub struct Lab<'a> {
    pub options: &'a Options,
    pub redis_benchmark: PathBuf,
    skerry: PathBuf,
    redis: PathBuf,
    valkey: PathBuf,
    cores: Vec<usize>,
}

impl<'a> Lab<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let cores: Vec<_> =
            (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect();
        ensure!(cores.len() >= 2, "the comparison needs two cores");
        let peers = peers_directory()?;
        let peer = |path| locate(peers.join(path), "run tools/install-peers");
        Ok(Self {
            options,
            skerry: find_skerry(options.skerry.clone())?,
            redis: peer("redis/bin/redis-server")?,
            redis_benchmark: peer("redis/bin/redis-benchmark")?,
            valkey: peer("valkey/bin/valkey-server")?,
            cores,
        })
    }

    /// Starts a server on the first `shards` cores.
    pub fn start(&self, product: Product, shards: usize) -> Result<Server> {
        self.start_with(product, shards, &[])
    }

    /// Starts a server and loads it.
    pub fn start_holding(&self, product: Product, shards: usize, data: &Dataset) -> Result<Server> {
        let server = self.start_with(product, shards, data.flags)?;
        server.fill(data)?;
        Ok(server)
    }

    pub fn start_with(&self, product: Product, shards: usize, flags: &[&str]) -> Result<Server> {
        self.start_on(self.server_cores(shards), product, shards, flags)
    }

    /// Starts a server on the load's cores, so that it takes nothing from a one-core primary.
    pub fn start_beside(&self, product: Product, shards: usize, flags: &[&str]) -> Result<Server> {
        self.start_on(self.load_cores(shards), product, shards, flags)
    }

    fn start_on(
        &self,
        cores: &[usize],
        product: Product,
        shards: usize,
        flags: &[&str],
    ) -> Result<Server> {
        let mut command = Command::new(match product {
            Product::Skerry => &self.skerry,
            Product::Redis => &self.redis,
            Product::Valkey => &self.valkey,
        });
        command.args(["--save", "", "--appendonly", "no"]).args(flags);
        let mut label = format!("{product:?}");
        if product == Product::Skerry {
            command.args(["--shards", &shards.to_string()]);
            label = format!("{label}, {}", describe_shards(shards));
        }
        // The child inherits this thread's cores.
        pin(cores)?;
        let server = Server::start(label, command);
        self.place_load(shards)?;
        server
    }

    /// Moves this thread, and the programs it starts, to where the load on such a server runs.
    pub fn place_load(&self, shards: usize) -> Result<()> {
        pin(self.load_cores(shards))
    }

    /// Skerry at each shard count, then the peers on one core each.
    pub fn lineup(&self) -> impl Iterator<Item = (Product, usize)> {
        let skerries = self.options.shard_counts().map(|shards| (Product::Skerry, shards));
        skerries.chain(PEERS.map(|peer| (peer, 1)))
    }

    fn load_cores(&self, shards: usize) -> &[usize] {
        if shards == 1 { &self.cores[1..2] } else { self.server_cores(shards) }
    }

    fn server_cores(&self, shards: usize) -> &[usize] {
        &self.cores[..shards.min(self.cores.len())]
    }
}

pub fn describe_shards(shards: usize) -> String {
    format!("{shards} shard{}", if shards == 1 { "" } else { "s" })
}

fn pin(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|&core| set.set(core))?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

pub fn find_skerry(given: Option<PathBuf>) -> Result<PathBuf> {
    let path = given.unwrap_or(env::current_exe()?.with_file_name("skerry-server"));
    locate(path, "build it with `cargo build --release`, or pass --skerry")
}

/// Where `tools/install-peers` installs.
pub fn peers_directory() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("SKERRY_PEERS")
        .or_else(|| Some(cache?.join("skerry")))
        .context("set SKERRY_PEERS to the directory that holds Redis and Valkey")
}

/// The path is made absolute, since servers start in other directories.
fn locate(program: PathBuf, remedy: &str) -> Result<PathBuf> {
    ensure!(program.is_file(), "{} is missing: {remedy}", program.display());
    Ok(std::path::absolute(program)?)
}

//! Finds the programs, and places servers and load on cores.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

use super::Options;
use super::server::Server;

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Skerry,
    Redis,
    Valkey,
}

pub const PEERS: [Product; 2] = [Product::Redis, Product::Valkey];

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
        let skerry = match &options.skerry {
            Some(path) => path.clone(),
            None => env::current_exe()?.with_file_name("skerry-server"),
        };
        let peers = peers_directory()?;
        let peer = |path| locate(peers.join(path), "run tools/install-peers");
        Ok(Self {
            options,
            skerry: locate(skerry, "build it with `cargo build --release`, or pass --skerry")?,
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

    pub fn start_with(&self, product: Product, shards: usize, flags: &[&str]) -> Result<Server> {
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
        pin(self.server_cores(shards))?;
        let server = Server::start(label, command);
        self.place_load(shards)?;
        server
    }

    /// Moves this thread, and the programs it starts, to where the load on such a server runs.
    pub fn place_load(&self, shards: usize) -> Result<()> {
        pin(if shards == 1 { &self.cores[1..2] } else { self.server_cores(shards) })
    }

    /// Skerry at each shard count, then the peers on one core each.
    pub fn lineup(&self) -> impl Iterator<Item = (Product, usize)> {
        let skerries = self.options.shard_counts().map(|shards| (Product::Skerry, shards));
        skerries.chain(PEERS.map(|peer| (peer, 1)))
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

//! Everything between reading the settings and serving the first client.

pub mod check;
pub mod daemon;
mod host;
mod logging;
mod oom_score;
pub mod supervisor;
mod syslog;

use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use anyhow::Context;
pub use host::host_memory;

use super::listen::Listeners;
use crate::config::{Config, SetError};
use crate::text::strerror;

/// A process that is ready to start its cores. Dropping it removes the files that advertise it.
pub struct Prepared {
    pub(super) listeners: Listeners,
    /// The CPU of each shard.
    pub cpus: Vec<usize>,
    _files: Vec<RuntimeFile>,
}

/// Sets the process up as `config` asks. Makes `dir` absolute, and lowers `maxclients` if there
/// are too few descriptors.
pub fn prepare(config: &mut Config) -> anyhow::Result<Prepared> {
    enter_dir(config)?;
    logging::start(config)?;
    log::info!("Skerry {} is starting with {} shards", env!("CARGO_PKG_VERSION"), config.shards);
    let cpus = examine(config)?;
    supervisor::start(config);
    oom_score::apply_or_warn(config);
    if config.disable_thp {
        // In a virtual machine, the first touch of a huge page can stall a shard for milliseconds.
        rustix::thread::disable_transparent_huge_pages(true).context("cannot apply disable-thp")?;
    }

    let listeners = Listeners::open(config)?;
    let mut files = Vec::new();
    if !config.unixsocket.as_os_str().is_empty() {
        files.push(RuntimeFile(config.dir.join(&config.unixsocket)));
    }
    // Written last, so that a second server that fails to start leaves the first one's alone.
    files.extend(write_pidfile(config));
    Ok(Prepared { listeners, cpus, _files: files })
}

/// The checks that a start and `--check` share. Gives each shard's CPU.
fn examine(config: &mut Config) -> anyhow::Result<Vec<usize>> {
    host::check()?;
    lower_maxclients_to_fit(config)?;
    host::advise(config);
    host::place_shards(config)
}

impl Prepared {
    /// Tells the log, the supervisor and a daemon's waiting parent that clients are served.
    pub fn announce_ready(&self) {
        log::info!("Ready to accept connections");
        supervisor::report_ready();
        if let Err(cause) = daemon::release_parent() {
            log::warn!("Cannot detach from the parent process: {cause}");
        }
    }
}

/// Makes the changes to the process that a CONFIG SET asks for.
pub fn reconfigure(old: &Config, new: &mut Config) -> Result<(), SetError> {
    if new.maxclients > old.maxclients {
        let room = host::make_room_for_clients(new);
        if room < new.maxclients {
            let reason =
                "The operating system is not able to handle the specified number of clients";
            return Err(SetError::refused("maxclients", format!("{reason}, try with {room}")));
        }
    }
    if (new.oom_score_adj, &new.oom_score_adj_values)
        != (old.oom_score_adj, &old.oom_score_adj_values)
    {
        oom_score::apply(new).map_err(|cause| {
            log::warn!("Cannot apply oom-score-adj: {cause}");
            let reason = "Failed to set current oom_score_adj. Check server logs.";
            let is_mode = new.oom_score_adj != old.oom_score_adj;
            SetError::refused(
                if is_mode { "oom-score-adj" } else { "oom-score-adj-values" },
                reason,
            )
        })?;
    }
    if new.dir.as_os_str() != old.dir.as_os_str() {
        new.dir = enter(&new.dir).map_err(|cause| {
            oom_score::apply_or_warn(old);
            SetError::refused("dir", strerror(&cause))
        })?;
    }
    logging::follow(new);
    Ok(())
}

/// Marks the log and sets the OOM score for the role that `replicaof` now gives.
pub fn follow_role(config: &Config) {
    logging::follow(config);
    oom_score::apply_or_warn(config);
}

fn is_replica(config: &Config) -> bool {
    !config.replicaof.0.is_empty()
}

fn enter_dir(config: &mut Config) -> anyhow::Result<()> {
    config.dir = enter(&config.dir)
        .with_context(|| format!("cannot enter the directory {}", config.dir.display()))?;
    Ok(())
}

fn enter(dir: &Path) -> io::Result<PathBuf> {
    env::set_current_dir(dir)?;
    env::current_dir()
}

fn lower_maxclients_to_fit(config: &mut Config) -> anyhow::Result<()> {
    const REMEDY: &str = "raise the open file limit (ulimit -n, or LimitNOFILE under systemd)";
    let room = host::make_room_for_clients(config);
    anyhow::ensure!(room > 0, "too few descriptors for {} shards: {REMEDY}", config.shards);
    if room < config.maxclients {
        log::warn!(
            "maxclients is lowered from {} to {room}: for more, {REMEDY}",
            config.maxclients
        );
        config.maxclients = room;
    }
    Ok(())
}

/// As in Redis, failure is only a warning: stock files name a place that only root may write.
fn write_pidfile(config: &Config) -> Option<RuntimeFile> {
    if config.pidfile.as_os_str().is_empty() {
        return None;
    }
    let path = config.dir.join(&config.pidfile);
    fs::write(&path, format!("{}\n", process::id()))
        .inspect_err(|cause| log::warn!("Cannot write the pidfile {}: {cause}", path.display()))
        .ok()?;
    Some(RuntimeFile(path))
}

/// A file that exists only while the server runs.
struct RuntimeFile(PathBuf);

impl Drop for RuntimeFile {
    fn drop(&mut self) {
        if let Err(cause) = fs::remove_file(&self.0) {
            log::warn!("Cannot remove {}: {cause}", self.0.display());
        }
    }
}

//! Everything between reading the settings and serving the first client.

pub mod daemon;
mod host;
mod listen;
pub mod logging;
mod supervisor;

use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use anyhow::Context;
use socket2::Socket;

use crate::config::{Config, SetError, Supervisor};

/// A process that is ready to start its cores. Dropping it removes the files that advertise it.
pub struct Prepared {
    /// Listening TCP and Unix sockets.
    pub listeners: Vec<Socket>,
    supervisor: Supervisor,
    _files: Vec<RuntimeFile>,
}

/// Sets the process up as `config` asks. Makes `dir` absolute, and lowers `maxclients` if there
/// are too few descriptors.
pub fn prepare(config: &mut Config) -> anyhow::Result<Prepared> {
    config.dir = enter(&config.dir)
        .with_context(|| format!("cannot enter the directory {}", config.dir.display()))?;
    logging::start(config)?;
    host::check()?;
    if config.disable_thp {
        // In a virtual machine, the first touch of a huge page can stall a shard for milliseconds.
        rustix::thread::disable_transparent_huge_pages(true).context("cannot apply disable-thp")?;
    }
    log::info!("Skerry {} is starting with {} shards", env!("CARGO_PKG_VERSION"), config.shards);
    lower_maxclients_to_fit(config)?;

    let mut listeners = listen::tcp(config)?;
    let mut files = Vec::new();
    if !config.unixsocket.as_os_str().is_empty() {
        listeners.push(listen::unix(config)?);
        files.push(RuntimeFile(config.dir.join(&config.unixsocket)));
    }
    anyhow::ensure!(!listeners.is_empty(), "nowhere to listen: set port and bind, or unixsocket");
    // Written last, so that a second server that fails to start leaves the first one's alone.
    files.extend(write_pidfile(config));
    Ok(Prepared { listeners, supervisor: supervisor::detect(config), _files: files })
}

impl Prepared {
    /// Tells the log, the supervisor and a daemon's waiting parent that clients are served.
    pub fn announce_ready(&self) {
        log::info!("Ready to accept connections");
        supervisor::report_ready(self.supervisor);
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
    if new.dir.as_os_str() != old.dir.as_os_str() {
        new.dir = enter(&new.dir).map_err(|cause| {
            let text = cause.to_string();
            SetError::refused("dir", text.split(" (os error").next().unwrap_or_default())
        })?;
    }
    logging::set_level(new.loglevel);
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

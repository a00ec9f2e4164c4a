//! `daemonize yes`: the program starts itself again, detached, and waits until that copy is ready.
//!
//! The parent sends the settings down the daemon's standard input, since their source may not be
//! readable twice. The daemon's standard error carries back either an error or [`READY`].

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::Context;

use super::supervisor;
use crate::config::{Config, Supervisor};

/// Set in the daemon, to the path of the configuration file or to nothing.
const MARKER: &str = "SKERRY_DAEMON_CONFIG_FILE";
const READY: &[u8] = b"\0";

/// A supervisor must keep hold of the process that it started.
pub fn is_wanted(config: &Config) -> bool {
    config.daemonize && supervisor::detect(config) == Supervisor::No
}

/// Returns once the daemon serves clients, or with its reason for not starting.
pub fn launch(config: &Config) -> anyhow::Result<()> {
    let (mut errors, error_sink) = io::pipe()?;
    let mut arguments = env::args_os();
    let mut daemon = Command::new(env::current_exe()?)
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments) // Only so that `ps` shows them.
        .env(MARKER, config.config_file.clone().unwrap_or_default())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(error_sink)
        .spawn()
        .context("cannot start the daemon")?;
    daemon.stdin.take().expect("it is piped").write_all(config.to_file_text().as_bytes())?;

    let mut report = Vec::new();
    errors.read_to_end(&mut report)?;
    if report.ends_with(READY) {
        return Ok(());
    }
    io::stderr().write_all(&report)?;
    anyhow::bail!("the daemon did not start ({})", daemon.wait()?)
}

/// If this process is a daemon, leaves the terminal's session and gives the parent's settings.
pub fn inherited_config() -> anyhow::Result<Option<Config>> {
    let Some(file) = env::var_os(MARKER) else { return Ok(None) };
    rustix::process::setsid().context("cannot leave the terminal's session")?;
    let mut config = Config::load(["-".into()], io::stdin())?;
    config.config_file = (!file.is_empty()).then(|| PathBuf::from(file));
    Ok(Some(config))
}

pub(super) fn release_parent() -> io::Result<()> {
    if env::var_os(MARKER).is_some() {
        let null = fs::OpenOptions::new().write(true).open("/dev/null")?;
        let told = io::stderr().write_all(READY);
        rustix::stdio::dup2_stderr(null)?;
        told?;
    }
    Ok(())
}

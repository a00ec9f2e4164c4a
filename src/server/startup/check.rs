//! `--check`: whatever can be learned of a start without listening or writing.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use rustix::fs::{Access, access};

use self::Writing::{InPlace, Replace};
use super::{examine, logging};
use crate::acl;
use crate::config::{Config, LogLevel};
use crate::server::listen;

/// Prints warnings and a verdict. It may run beside a server that uses the same settings.
pub fn run(mut config: Config) -> anyhow::Result<()> {
    super::enter_dir(&mut config)?;
    logging::start(&Config { loglevel: LogLevel::Warning, ..Config::default() })?;
    let cpus = examine(&mut config)?;
    listen::check(&config)?;
    acl::check_users(&config)?;
    if config.appendonly || !config.save.0.is_empty() {
        check_writable(&config.dir.join(&config.dbfilename), Replace)?;
    }
    if config.appendonly {
        check_writable(&config.dir.join(&config.appenddirname), InPlace)?;
    }
    for (path, how) in [(&config.logfile, InPlace), (&config.unixsocket, Replace)] {
        if !path.as_os_str().is_empty() {
            check_writable(&config.dir.join(path), how)?;
        }
    }
    let cpus: Vec<_> = cpus.iter().map(usize::to_string).collect();
    let verdict = "The configuration and the host are fit to start";
    Ok(writeln!(io::stdout(), "{verdict}, with a shard on each of CPUs {}", cpus.join(","))?)
}

#[derive(PartialEq)]
enum Writing {
    InPlace,
    Replace,
}

fn check_writable(path: &Path, how: Writing) -> anyhow::Result<()> {
    let needed = if how == InPlace && path.exists() { path } else { path.parent().unwrap_or(path) };
    access(needed, Access::WRITE_OK).with_context(|| format!("cannot write {}", path.display()))
}

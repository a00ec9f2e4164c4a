//! Log lines in Redis's layout: `pid:role day month year time level message`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use log::{Level, LevelFilter, Metadata, Record};

use super::syslog::{self, Syslog};
use crate::config::{Config, LogLevel};

static IS_REPLICA: AtomicBool = AtomicBool::new(false);

pub(super) fn start(config: &Config) -> anyhow::Result<()> {
    let file = (!config.logfile.as_os_str().is_empty()).then(|| config.dir.join(&config.logfile));
    if let Some(path) = &file {
        open(path).with_context(|| format!("cannot open the logfile {}", path.display()))?;
    }
    let syslog = config.syslog_enabled.then(|| Syslog::new(config, syslog::SOCKET.as_ref()));
    let logger = Logger { file, syslog: syslog.transpose().context("cannot use syslog")? };
    log::set_logger(Box::leak(Box::new(logger))).map_err(anyhow::Error::msg)?;
    follow(config);
    Ok(())
}

/// `info!` is Redis's notice, `debug!` its verbose and `trace!` its debug.
pub(super) fn follow(config: &Config) {
    IS_REPLICA.store(super::is_replica(config), Relaxed);
    log::set_max_level(match config.loglevel {
        LogLevel::Debug => LevelFilter::Trace,
        LogLevel::Verbose => LevelFilter::Debug,
        LogLevel::Notice => LevelFilter::Info,
        LogLevel::Warning => LevelFilter::Warn,
        LogLevel::Nothing => LevelFilter::Off,
    });
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

struct Logger {
    /// Opened for each line, so that it can be rotated without a signal.
    file: Option<PathBuf>,
    syslog: Option<Syslog>,
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        // Text from a client must not be able to start a line of its own.
        let message = record.args().to_string().replace(char::is_control, " ");
        let time = jiff::ZonedDateTime::now();
        let line = line(record.level(), &time, &message);
        // There is nowhere left to report a failure to log.
        let _ = match &self.file {
            Some(path) => open(path).and_then(|mut file| file.write_all(line.as_bytes())),
            None => io::stdout().write_all(line.as_bytes()),
        };
        if let Some(syslog) = &self.syslog {
            _ = syslog.send(record.level(), &time, &message);
        }
    }

    fn flush(&self) {}
}

fn line(level: Level, time: &jiff::ZonedDateTime, message: &str) -> String {
    let time = time.strftime("%d %b %Y %H:%M:%S%.3f");
    let role = if IS_REPLICA.load(Relaxed) { 'S' } else { 'M' };
    let mark = match level {
        Level::Error | Level::Warn => '#',
        Level::Info => '*',
        Level::Debug => '-',
        Level::Trace => '.',
    };
    format!("{}:{role} {time} {mark} {message}\n", std::process::id())
}

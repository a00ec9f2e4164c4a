//! Log lines in Redis's layout: `pid:role day month year time level message`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use log::{Level, LevelFilter, Metadata, Record};

use crate::config::{Config, LogLevel};

pub(super) fn start(config: &Config) -> anyhow::Result<()> {
    let file = (!config.logfile.as_os_str().is_empty()).then(|| config.dir.join(&config.logfile));
    if let Some(path) = &file {
        open(path).with_context(|| format!("cannot open the logfile {}", path.display()))?;
    }
    log::set_logger(Box::leak(Box::new(Logger { file }))).map_err(anyhow::Error::msg)?;
    set_level(config.loglevel);
    Ok(())
}

/// `info!` is Redis's notice, `debug!` its verbose and `trace!` its debug.
pub fn set_level(level: LogLevel) {
    log::set_max_level(match level {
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
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let line = line(record);
        // There is nowhere left to report a failure to log.
        let _ = match &self.file {
            Some(path) => open(path).and_then(|mut file| file.write_all(line.as_bytes())),
            None => io::stdout().write_all(line.as_bytes()),
        };
    }

    fn flush(&self) {}
}

fn line(record: &Record) -> String {
    let time = jiff::ZonedDateTime::now().strftime("%d %b %Y %H:%M:%S%.3f");
    let mark = match record.level() {
        Level::Error | Level::Warn => '#',
        Level::Info => '*',
        Level::Debug => '-',
        Level::Trace => '.',
    };
    // Text from a client must not be able to start a line of its own.
    let message = record.args().to_string().replace(char::is_control, " ");
    format!("{}:M {time} {mark} {message}\n", std::process::id())
}

//! Telling an init system that the server is ready.

use std::{env, io};

use rustix::process::{Signal, getpid, kill_process};
use sd_notify::NotifyState;

use crate::config::{Config, Supervisor};

/// The configured supervisor if it really started this process, or else `No`.
pub fn detect(config: &Config) -> Supervisor {
    let wanted = |supervisor| [supervisor, Supervisor::Auto].contains(&config.supervised);
    [(Supervisor::Upstart, "UPSTART_JOB"), (Supervisor::Systemd, "NOTIFY_SOCKET")]
        .into_iter()
        .find(|&(supervisor, variable)| wanted(supervisor) && env::var_os(variable).is_some())
        .map_or(Supervisor::No, |(supervisor, _)| supervisor)
}

pub fn report_ready(supervisor: Supervisor) {
    let reported = match supervisor {
        Supervisor::Systemd => sd_notify::notify(&[NotifyState::Ready]),
        // Upstart's `expect stop` waits for the process to stop itself, then continues it.
        Supervisor::Upstart => kill_process(getpid(), Signal::STOP).map_err(io::Error::from),
        Supervisor::Auto | Supervisor::No => Ok(()),
    };
    if let Err(cause) = reported {
        log::warn!("Cannot tell the supervisor that the server is ready: {cause}");
    }
}

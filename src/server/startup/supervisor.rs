//! Keeping an init system informed, from loading to exit.

use std::sync::OnceLock;
use std::time::Duration;
use std::{env, thread};

use crossbeam::channel::{self, RecvTimeoutError};
use rustix::process::{Signal, getpid, kill_process};
use sd_notify::NotifyState;

use crate::config::{Config, Supervisor};

const REPORT_EVERY: Duration = Duration::from_secs(1);
/// How much longer each report asks systemd to wait.
const EXTENSION_USEC: u32 = 30_000_000;
const SERVING: NotifyState = NotifyState::Status("Ready to accept connections");

static SUPERVISOR: OnceLock<Supervisor> = OnceLock::new();

/// The configured supervisor if it really started this process, or else `No`.
pub(super) fn detect(config: &Config) -> Supervisor {
    let wanted = |supervisor| [supervisor, Supervisor::Auto].contains(&config.supervised);
    [(Supervisor::Upstart, "UPSTART_JOB"), (Supervisor::Systemd, "NOTIFY_SOCKET")]
        .into_iter()
        .find(|&(supervisor, variable)| wanted(supervisor) && env::var_os(variable).is_some())
        .map_or(Supervisor::No, |(supervisor, _)| supervisor)
}

pub(super) fn start(config: &Config) {
    SUPERVISOR.get_or_init(|| detect(config));
}

fn is(supervisor: Supervisor) -> bool {
    SUPERVISOR.get() == Some(&supervisor)
}

fn tell_systemd(states: &[NotifyState]) {
    if is(Supervisor::Systemd)
        && let Err(cause) = sd_notify::notify(states)
    {
        log::warn!("Cannot report to systemd: {cause}");
    }
}

pub(super) fn report_ready() {
    tell_systemd(&[NotifyState::Ready, SERVING]);
    if is(Supervisor::Upstart) {
        // Upstart's `expect stop` waits for the process to stop itself, then continues it.
        kill_process(getpid(), Signal::STOP).expect("a process may signal itself");
    }
}

/// Only for when nothing can prevent the exit: systemd kills a service that says so and stays.
pub fn report_stopping() {
    tell_systemd(&[NotifyState::Stopping, NotifyState::Status("Exiting")]);
}

/// Runs the last save, which says whether the process may end.
pub fn while_saving(save: impl FnOnce() -> bool) -> bool {
    let may_exit = with_timeout_held(|| "Saving before exit".into(), save);
    if !may_exit {
        tell_systemd(&[SERVING]);
    }
    may_exit
}

/// Keeps systemd waiting, and showing `status`, for work whose length depends on the data.
pub fn with_timeout_held<T>(status: impl Fn() -> String + Sync, work: impl FnOnce() -> T) -> T {
    if !is(Supervisor::Systemd) {
        return work();
    }
    let extension = NotifyState::ExtendTimeoutUsec(EXTENSION_USEC);
    let report = || tell_systemd(&[NotifyState::Status(&status()), extension.clone()]);
    report();
    let (working, done) = channel::bounded::<()>(0);
    thread::scope(|scope| {
        scope.spawn(|| {
            while done.recv_timeout(REPORT_EVERY) == Err(RecvTimeoutError::Timeout) {
                report();
            }
        });
        let _working = working;
        work()
    })
}

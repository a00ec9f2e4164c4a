//! Starts the cores, and waits for a reason to stop.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{io, mem, thread};

use anyhow::Context;
use crossbeam::channel::{self, Sender};
use crossbeam::utils::CachePadded;
use rustix::event::{EventfdFlags, eventfd};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::core::Core;
use super::startup::supervisor;
use super::{Clients, CoreState, Crew, Notice, Server, runtime, startup};
use crate::config::Config;
use crate::engine::{Clock, Doorbell, Engine};
use crate::persist::{Persistence, ShutdownOptions};
use crate::replication::Replication;
use crate::script;

/// Serves until SHUTDOWN or a signal.
pub fn run(mut config: Config) -> anyhow::Result<()> {
    let (main, notices) = channel::unbounded();
    forward_signals(main.clone()).context("cannot handle signals")?;
    let mut prepared = startup::prepare(&mut config)?;
    let cores = core_states(&prepared.cpus).context("cannot set up the cores")?;
    let doorbells = cores.iter().map(|core| doorbell(core)).collect();
    let engine = Arc::new(Engine::new(config, doorbells));
    let scripts = Arc::default();
    let persistence = Persistence::new(Arc::clone(&engine), Arc::clone(&scripts))?;
    let server = Arc::new(Server {
        clients: Mutex::new(Clients::new(engine.shards())),
        replication: Replication::new(Arc::clone(&persistence)),
        persistence,
        engine,
        cores,
        crew: Crew::new(),
        counters: Default::default(),
        scripts,
        started: Clock::now(),
        listeners: mem::take(&mut prepared.listeners),
        main,
    });
    server.load_users()?;
    super::metrics::start(&server)?;
    server.replication.start(server.clone())?;
    start_loading(&server).context("cannot start loading")?;
    // The first core accepts connections, so it starts last.
    start_cores(&server, 1..server.cores.len()).and_then(|()| start_cores(&server, 0..1)).context(
        "cannot start the shards; use fewer, or raise the limits on locked memory and threads \
         (ulimit -l and -u, or LimitMEMLOCK and TasksMax under systemd)",
    )?;
    loop {
        match notices.recv()? {
            Notice::Loaded(result) => result.map(|()| prepared.announce_ready())?,
            Notice::Signal(signal) => shut_down_on(signal, &server),
            Notice::Exit(reason) => {
                supervisor::report_stopping();
                log::warn!("Exiting on {reason}");
                return Ok(());
            }
        }
    }
}

fn start_loading(server: &Arc<Server>) -> io::Result<()> {
    let server = Arc::clone(server);
    let load = move || {
        let status = || {
            let progress = server.persistence.loads.progress();
            let percent =
                progress.and_then(|it| (100 * it.loaded_bytes).checked_div(it.total_bytes));
            format!("Loading: {}%", percent.unwrap_or(0))
        };
        let result = supervisor::with_timeout_held(status, || server.persistence.recover());
        _ = server.main.send(Notice::Loaded(result));
    };
    thread::Builder::new().name("loading".into()).spawn(load).map(drop)
}

fn shut_down_on(signal: i32, server: &Server) {
    let config = server.engine.config();
    let (reason, flags) = match signal {
        SIGTERM => ("SIGTERM", &config.shutdown_on_sigterm),
        _ => ("SIGINT", &config.shutdown_on_sigint),
    };
    let is_given = |name| flags.0.iter().any(|flag| flag == name);
    let options = ShutdownOptions::new(ShutdownOptions::NAMES.map(is_given));
    // The script holds the shards, and what it has half done must not be saved.
    if script::running::busy().is_some() {
        if server.persistence.prepare_to_exit_unsaved(options) {
            _ = server.main.send(Notice::Exit(reason));
            return;
        }
        log::warn!("Received {reason}, and waiting for the busy script to end before saving");
    }
    server.shut_down(reason, options, None);
}

fn forward_signals(main: Sender<Notice>) -> io::Result<()> {
    // Caught, so that a file size limit fails the write instead of ending the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            _ = main.send(Notice::Signal(signal));
        }
    })?;
    Ok(())
}

fn core_states(cpus: &[usize]) -> io::Result<Box<[CachePadded<CoreState>]>> {
    let state = |cpu| {
        let wake_fd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(CachePadded::new(CoreState::new(cpu, wake_fd)))
    };
    cpus.iter().copied().map(state).collect()
}

fn doorbell(core: &CoreState) -> Doorbell {
    let wake_fd = Arc::clone(&core.wake_fd);
    Doorbell::new(move || {
        rustix::io::write(&wake_fd, &1u64.to_ne_bytes()).expect("an eventfd takes 2^64 writes");
    })
}

/// Starts them side by side, since each spends most of its start waiting for the kernel.
fn start_cores(server: &Arc<Server>, indexes: Range<usize>) -> anyhow::Result<()> {
    let start = |index: usize| {
        let (cpu, server) = (server.cores[index].cpu, Arc::clone(server));
        runtime::spawn(cpu, move || Core::new(server, index).map(Core::run))
    };
    let reports = indexes.map(start).collect::<io::Result<Vec<_>>>()?;
    reports.iter().try_for_each(|report| Ok(report.recv()??))
}

//! Starts the cores, and waits for a reason to stop.

use std::sync::{Arc, Mutex};
use std::{io, mem, thread};

use anyhow::{Context, anyhow};
use crossbeam::channel::{self, Sender};
use crossbeam::utils::CachePadded;
use rustix::event::{EventfdFlags, eventfd};
use rustix::thread::{CpuSet, sched_getaffinity};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::core::Core;
use super::{Clients, CoreState, Server, runtime, startup};
use crate::config::Config;
use crate::engine::{Clock, Doorbell, Engine};

/// Serves until SHUTDOWN or a signal.
pub fn run(mut config: Config) -> anyhow::Result<()> {
    let (exit, exit_reason) = channel::unbounded();
    forward_signals(exit.clone()).context("cannot handle signals")?;
    let mut prepared = startup::prepare(&mut config)?;
    let cores = core_states(config.shards).context("cannot set up the cores")?;
    let doorbells = cores.iter().map(|core| doorbell(core)).collect();
    let server = Arc::new(Server {
        clients: Mutex::new(Clients::new(config.shards)),
        engine: Arc::new(Engine::new(config, doorbells)),
        cores,
        counters: Default::default(),
        scripts: Default::default(),
        started: Clock::now(),
        listeners: mem::take(&mut prepared.listeners),
        exit,
    });
    // The first core accepts connections, so it starts last.
    for index in (0..server.cores.len()).rev() {
        start_core(&server, index).with_context(|| {
            format!(
                "cannot start shard {index}; its rings count against the memlock limit, so raise \
                 that (ulimit -l, or LimitMEMLOCK under systemd) or use fewer shards"
            )
        })?;
    }
    prepared.announce_ready();
    let reason = exit_reason.recv()?;
    log::warn!("Exiting on {reason}");
    Ok(())
}

fn forward_signals(exit: Sender<&'static str>) -> io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT])?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            _ = exit.send(if signal == SIGTERM { "SIGTERM" } else { "SIGINT" });
        }
    })?;
    Ok(())
}

/// Shares out the CPUs that the process may use, more than once if there are more shards.
fn core_states(shards: usize) -> io::Result<Box<[CachePadded<CoreState>]>> {
    let allowed = sched_getaffinity(None)?;
    let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).cycle();
    let state = |cpu| {
        let wake_fd = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let (bytes_in, bytes_out, longest_turn_usec, arrivals) = Default::default();
        Ok(CachePadded::new(CoreState {
            cpu,
            bytes_in,
            bytes_out,
            longest_turn_usec,
            arrivals,
            wake_fd,
        }))
    };
    cpus.take(shards).map(state).collect()
}

fn doorbell(core: &CoreState) -> Doorbell {
    let wake_fd = Arc::clone(&core.wake_fd);
    Doorbell::new(move || {
        rustix::io::write(&wake_fd, &1u64.to_ne_bytes()).expect("an eventfd takes 2^64 writes");
    })
}

fn start_core(server: &Arc<Server>, index: usize) -> anyhow::Result<()> {
    let (report, started) = channel::bounded(1);
    let (cpu, server) = (server.cores[index].cpu, Arc::clone(server));
    runtime::spawn(cpu, move || async move {
        match Core::new(server, index) {
            Ok(core) => {
                _ = report.send(Ok(()));
                core.run().await;
            }
            Err(error) => _ = report.send(Err(error)),
        }
    })?;
    Ok(started.recv().map_err(|_| anyhow!("the executor did not start"))??)
}

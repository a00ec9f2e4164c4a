//! What the server needs from the kernel, checked first so that each lack gets a clear message.

use std::path::Path;
use std::{fs, io, thread};

use anyhow::{Context, anyhow, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::syslog;
use crate::config::Config;

/// The first with `IORING_SETUP_DEFER_TASKRUN`.
const OLDEST_KERNEL: (u32, u32) = (6, 1);
/// What glommio demands before it starts an executor.
const LEAST_MEMLOCK: u64 = 512 << 10;
/// For listeners, logs and data files.
const SPARE_DESCRIPTORS: u64 = 32;
/// For the metrics port's listeners and connections.
const METRICS_DESCRIPTORS: u64 = 20;
/// For a core's rings and wake-up events.
const DESCRIPTORS_PER_SHARD: u64 = 8;

pub fn check() -> anyhow::Result<()> {
    check_kernel(&rustix::system::uname().release().to_string_lossy())?;
    check_memlock(raise_limit(Resource::Memlock, u64::MAX))?;
    io_uring::IoUring::new(2).map(drop).map_err(|cause| {
        let sysctl = fs::read_to_string("/proc/sys/kernel/io_uring_disabled").unwrap_or_default();
        anyhow!("io_uring is unavailable ({cause}): {}", io_uring_remedy(&cause, sysctl.trim()))
    })
}

pub fn host_memory() -> usize {
    let machine = rustix::system::sysinfo();
    machine.totalram as usize * machine.mem_unit as usize
}

/// Warns of what would quietly give less than the settings ask for.
pub fn advise(config: &Config) {
    let somaxconn = fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap_or_default();
    if let Ok(most) = somaxconn.trim().parse::<i32>()
        && most < config.tcp_backlog
    {
        log::warn!("tcp-backlog is held to {most}: for more, raise the sysctl net.core.somaxconn");
    }
    let memory = host_memory();
    if config.maxmemory > memory {
        log::warn!("maxmemory is more than the {} MiB that this machine has", memory >> 20);
    }
    if config.syslog_enabled && !Path::new(syslog::SOCKET).exists() {
        log::warn!("syslog-enabled is on, but there is no {}: start a daemon", syslog::SOCKET);
    }
}

/// A CPU for each shard: those of `server-cpulist`, or else all that the process may use. They are
/// shared out more than once if there are more shards.
pub fn place_shards(config: &Config) -> anyhow::Result<Vec<usize>> {
    let mut cpus = config.server_cpus().map_err(anyhow::Error::msg)?;
    // Only trying tells, as an isolated CPU is usable though it is outside the inherited mask.
    let try_all = || cpus.iter().try_for_each(|&cpu| try_cpu(cpu));
    thread::scope(|scope| scope.spawn(try_all).join()).expect("a panic aborts the process")?;
    if cpus.is_empty() {
        let allowed = sched_getaffinity(None)?;
        cpus.extend((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
    }
    Ok(cpus.into_iter().cycle().take(config.shards).collect())
}

fn try_cpu(cpu: usize) -> anyhow::Result<()> {
    let mut only = CpuSet::new();
    only.set(cpu);
    sched_setaffinity(None, &only).ok().with_context(|| {
        format!("server-cpulist: CPU {cpu} is absent, offline or outside this process's cpuset")
    })
}

/// Raises the descriptor limit to suit `maxclients`, and returns how many clients then fit.
pub fn make_room_for_clients(config: &Config) -> usize {
    let metrics = if config.metrics_port == 0 { 0 } else { METRICS_DESCRIPTORS };
    let reserved = SPARE_DESCRIPTORS + metrics + DESCRIPTORS_PER_SHARD * config.shards as u64;
    let limit = raise_limit(Resource::Nofile, config.maxclients as u64 + reserved);
    limit.saturating_sub(reserved) as usize
}

/// Raises a soft limit towards `wanted`, as far as the hard limit lets it. Returns the result.
fn raise_limit(resource: Resource, wanted: u64) -> u64 {
    let Rlimit { current, maximum } = getrlimit(resource);
    let current = current.unwrap_or(u64::MAX);
    let raised = wanted.min(maximum.unwrap_or(u64::MAX)).max(current);
    setrlimit(resource, Rlimit { current: Some(raised), maximum }).map_or(current, |()| raised)
}

fn check_kernel(release: &str) -> anyhow::Result<()> {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map_while(|n| n.parse().ok());
    let (major, minor) = OLDEST_KERNEL;
    ensure!(
        numbers.next().zip(numbers.next()).is_none_or(|version| version >= OLDEST_KERNEL),
        "Linux {release} is too old: upgrade the kernel to {major}.{minor} or later"
    );
    Ok(())
}

fn check_memlock(limit: u64) -> anyhow::Result<()> {
    ensure!(
        limit >= LEAST_MEMLOCK,
        "the locked memory limit is {} KiB, below the {} KiB needed: raise it with ulimit -l, \
         systemd's LimitMEMLOCK or Docker's --ulimit memlock=-1",
        limit >> 10,
        LEAST_MEMLOCK >> 10
    );
    Ok(())
}

fn io_uring_remedy(cause: &io::Error, disabled_sysctl: &str) -> &'static str {
    match (cause.raw_os_error(), disabled_sysctl) {
        (Some(libc::ENOMEM), _) => "raise the locked memory limit with ulimit -l",
        (Some(libc::EPERM), "1" | "2") => "turn it on with sysctl kernel.io_uring_disabled=0",
        _ => {
            "use a kernel built with it, and let the seccomp profile of the container or service \
             allow io_uring_setup, io_uring_enter and io_uring_register"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernel_versions_compare_as_numbers() {
        for release in ["6.1.0-18-amd64", "6.10.2", "7.0-rc1", "10.0.0"] {
            assert!(check_kernel(release).is_ok(), "{release}");
        }
        for release in ["6.0.19", "5.15.0-91-generic", "4.19.0"] {
            assert!(check_kernel(release).unwrap_err().to_string().contains("6.1 or later"));
        }
    }

    #[test]
    fn blocked_io_uring_is_blamed_on_the_right_thing() {
        let remedy = |code, sysctl| io_uring_remedy(&io::Error::from_raw_os_error(code), sysctl);
        assert!(remedy(libc::EPERM, "2").contains("sysctl"));
        assert!(remedy(libc::EPERM, "0").contains("seccomp"));
        assert!(remedy(libc::ENOSYS, "").contains("seccomp"));
        assert!(remedy(libc::ENOMEM, "0").contains("ulimit -l"));
    }
}

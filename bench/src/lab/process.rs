//! A child process that can be measured and does not outlive the benchmark.

#![allow(unsafe_code)]

use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::{prctl, signal::Signal};
use nix::time::ClockId;
use nix::unistd::Pid;

pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // SAFETY: the hook makes one system call, and neither allocates nor locks.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        let child = command.spawn();
        Ok(Self(child.with_context(|| format!("cannot run {:?}", command.get_program()))?))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn has_exited(&mut self) -> Result<bool> {
        Ok(self.0.try_wait()?.is_some())
    }

    /// User and kernel time of all its threads.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(ClockId::pid_cpu_clock_id(Pid::from_raw(self.id() as i32))?.now()?.into())
    }

    /// From a walk of the page tables, since the counters behind `statm` are approximate.
    pub fn resident_bytes(&self) -> Result<f64> {
        proc_bytes(self.id(), "smaps_rollup", "Rss:")
    }

    pub fn peak_resident_bytes(&self) -> Result<f64> {
        proc_bytes(self.id(), "status", "VmHWM:")
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(std::fs::read_dir(format!("/proc/{}/fd", self.id()))?.count())
    }

    /// Counts once each page that a forked child shares.
    pub fn memory_with_children(&self) -> Result<f64> {
        let pid = self.id();
        let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
        // A child may exit at any moment.
        let copied = children
            .split_whitespace()
            .flat_map(|it| proc_bytes(it, "smaps_rollup", "Private_Dirty:"));
        Ok(self.resident_bytes()? + copied.sum::<f64>())
    }

    pub fn kill(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

fn proc_bytes(pid: impl Display, file: &str, line_start: &str) -> Result<f64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let kibibytes = text
        .lines()
        .find_map(|line| line.strip_prefix(line_start)?.strip_suffix("kB"))
        .with_context(|| format!("{file} has no line for {line_start}"))?;
    Ok(kibibytes.trim().parse::<f64>()? * 1024.0)
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

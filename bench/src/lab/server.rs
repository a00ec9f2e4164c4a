//! One running server, on a free loopback port in a directory of its own.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use tempfile::TempDir;

use super::client::Client;
use super::data::Dataset;
use super::process::Process;
use crate::load::{Generator, Limit, Load, Outcome};

const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);
const FILL_BATCH_BYTES: usize = 1 << 20;
const LOG_BYTES: usize = 16 << 10;
const LOG_FILE: &str = "log";

pub struct Server {
    pub label: String,
    pub address: SocketAddr,
    pub process: Process,
    command: Command,
    directory: TempDir,
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

impl Server {
    pub fn start(label: String, mut command: Command) -> Result<Self> {
        let directory = TempDir::with_prefix("skerry-bench-")?;
        let address = free_address()?;
        let log = File::create(directory.path().join(LOG_FILE))?;
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string()])
            .current_dir(directory.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let process = Process::spawn(&mut command)?;
        let mut server = Self { label, address, process, command, directory };
        server.wait_until_ready()?;
        Ok(server)
    }

    /// Kills the server, and returns how long a new one on the same files takes to serve. That
    /// one runs on the calling thread's cores.
    pub fn restart(&mut self) -> Result<Duration> {
        self.process.kill();
        let killed = Instant::now();
        // The kernel closes the sockets of a dead process's io_uring a little later.
        while TcpListener::bind(self.address).is_err() && killed.elapsed() < PATIENCE {
            std::thread::sleep(POLL);
        }
        let start = Instant::now();
        self.process = Process::spawn(&mut self.command)?;
        self.wait_until_ready()?;
        Ok(start.elapsed())
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let start = Instant::now();
        while self.call("PING").is_err() {
            if self.process.has_exited()? || start.elapsed() > PATIENCE {
                bail!("{} did not start. {}", self.label, self.log());
            }
            std::thread::sleep(POLL);
        }
        let ours = self.info("process_id")? == Some(self.process.id().into());
        anyhow::ensure!(ours, "another server took the port of {}", self.label);
        Ok(())
    }

    /// Sends one inline command, and returns its reply: a status, an integer or a bulk string.
    pub fn call(&self, command: &str) -> Result<String> {
        let reply = Client::connect(self.address)?.call(command);
        reply.and_then(|reply| reply.text()).with_context(|| format!("{command} on {}", self.label))
    }

    /// A numeric field of INFO, if this server reports it.
    pub fn info(&self, field: &str) -> Result<Option<f64>> {
        Ok(self.info_text(field)?.map(|text| text.parse()).transpose()?)
    }

    /// A numeric field of INFO that this server must report.
    pub fn figure(&self, field: &str) -> Result<f64> {
        self.info(field)?.with_context(|| format!("the INFO of {} has no {field}", self.label))
    }

    pub fn info_text(&self, field: &str) -> Result<Option<String>> {
        let info = self.call("INFO everything")?;
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.map(str::to_owned))
    }

    /// Becomes a replica, and returns how long the full sync took.
    pub fn follow(&self, primary: &Self) -> Result<Duration> {
        let start = Instant::now();
        self.call(&format!("REPLICAOF {} {}", primary.address.ip(), primary.address.port()))?;
        self.wait_for("sync", || {
            Ok(self.info_text("master_link_status")?.as_deref() == Some("up"))
        })?;
        Ok(start.elapsed())
    }

    /// Returns how long this replica takes to apply all that its primary has sent so far.
    pub fn catch_up(&self, primary: &Self) -> Result<Duration> {
        let start = Instant::now();
        let sent = primary.figure("master_repl_offset")?;
        self.wait_for("catch up", || Ok(self.figure("slave_repl_offset")? >= sent))?;
        Ok(start.elapsed())
    }

    pub fn wait_for(&self, deed: &str, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !done()? {
            if start.elapsed() > PATIENCE {
                bail!("{} did not {deed} in {PATIENCE:?}. {}", self.label, self.log());
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    pub fn run(&self, activity: &str, load: &Load, limit: Limit) -> Result<Outcome> {
        self.drive(activity, &mut load.connect(self.address, None)?, limit)
    }

    /// Runs a load that is already connected to this server.
    pub fn drive(&self, activity: &str, load: &mut Generator, limit: Limit) -> Result<Outcome> {
        let activity = format!("{activity} on {}", self.label);
        load.run(limit, &crate::progress::line(activity.clone()))
            .map_err(|error| anyhow!("{activity} failed: {error:#}. {}", self.log()))
    }

    pub fn fill(&self, data: &Dataset) -> Result<Outcome> {
        data.setup.iter().try_for_each(|command| self.call(command).map(drop))?;
        // Two small batches keep the server busy without growing buffers that count as its memory.
        let pipeline = (FILL_BATCH_BYTES / data.value_size).clamp(1, 100);
        let commands = [data.command];
        let load = data.load(&commands, 2, pipeline);
        self.run("loading", &load, Limit::Requests(data.keys * data.per_key))
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The end of its log.
    pub fn log(&self) -> String {
        match fs::read(self.directory.path().join(LOG_FILE)) {
            Ok(log) => {
                let end = String::from_utf8_lossy(&log[log.len().saturating_sub(LOG_BYTES)..]);
                format!("Its log:\n{}", end.trim_end())
            }
            Err(error) => format!("Its log is unreadable: {error}"),
        }
    }
}

//! One running server, on a free loopback port in a directory of its own.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use tempfile::TempDir;

use super::cases::Dataset;
use super::process::Process;
use crate::load::{Limit, Load, Outcome};

const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);
const LOG_FILE: &str = "log";

pub struct Server {
    pub label: String,
    pub address: SocketAddr,
    pub process: Process,
    command: Command,
    directory: TempDir,
}

impl Server {
    pub fn start(label: String, mut command: Command) -> Result<Self> {
        let directory = TempDir::with_prefix("skerry-bench-")?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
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
        Ok(())
    }

    /// Sends one inline command, and returns its reply: a status, an integer or a bulk string.
    pub fn call(&self, command: &str) -> Result<String> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.write_all(format!("{command}\r\n").as_bytes())?;
        let mut reader = BufReader::new(socket);
        let mut line = String::new();
        reader.read_line(&mut line)?;
        match line.trim_end().split_at_checked(1) {
            Some(("+" | ":", text)) => Ok(text.to_owned()),
            Some(("$", length)) => Ok(std::io::read_to_string(reader.take(length.parse()?))?),
            _ => bail!("{} answered {command} with {line:?}", self.label),
        }
    }

    /// A numeric field of INFO, if this server reports it.
    pub fn info(&self, field: &str) -> Result<Option<f64>> {
        let info = self.call("INFO everything")?;
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.map(str::parse).transpose()?)
    }

    pub fn run(&self, activity: &str, load: &Load, limit: Limit) -> Result<Outcome> {
        let activity = format!("{activity} on {}", self.label);
        load.run(self.address, limit, &crate::progress::line(activity.clone()))
            .map_err(|error| anyhow!("{activity} failed: {error:#}. {}", self.log()))
    }

    pub fn fill(&self, data: &Dataset) -> Result<Outcome> {
        // Two small batches keep the server busy without growing buffers that count as its memory.
        let load = Load {
            commands: &[data.command],
            connections: 2,
            pipeline: 100,
            keys: data.keys,
            value_size: data.value_size,
        };
        self.run("loading", &load, Limit::Requests(data.keys * data.per_key))
    }

    fn log(&self) -> String {
        match fs::read(self.directory.path().join(LOG_FILE)) {
            Ok(log) => format!("Its log:\n{}", String::from_utf8_lossy(&log).trim_end()),
            Err(error) => format!("Its log is unreadable: {error}"),
        }
    }
}

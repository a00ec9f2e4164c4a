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
const LOG_FILE: &str = "log";

pub struct Server {
    pub label: String,
    pub address: SocketAddr,
    pub process: Process,
    directory: TempDir,
}

impl Server {
    pub fn start(label: String, mut command: Command) -> Result<Self> {
        let directory = TempDir::with_prefix("skerry-bench-")?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = File::create(directory.path().join(LOG_FILE))?;
        command
            .args(["--bind", "127.0.0.1", "--port", &address.port().to_string()])
            .args(["--save", "", "--appendonly", "no"])
            .current_dir(directory.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let mut server = Self { label, address, process: Process::spawn(&mut command)?, directory };
        let start = Instant::now();
        while server.call("PING").is_err() {
            if server.process.has_exited()? || start.elapsed() > PATIENCE {
                bail!("{} did not start. {}", server.label, server.log());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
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

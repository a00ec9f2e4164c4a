//! A server process with a port and a folder of its own. It is killed when dropped, and its log
//! is printed if the test is failing.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use socket2::{Domain, Socket, Type};
use tempfile::{NamedTempFile, TempDir};

use super::{Client, matches, wait_until};

/// How to start a server. It always gets `--port`, `--bind 127.0.0.1` and `--dir`; a later flag
/// overrides these.
#[derive(Clone)]
pub struct Launch {
    program: PathBuf,
    config_file: Option<PathBuf>,
    shards: Option<usize>,
    persistent: bool,
    flags: Vec<String>,
}

impl Launch {
    /// The server that Cargo built, or the one that `SKERRY_SERVER` names.
    pub fn skerry(shards: usize) -> Self {
        let built = env!("CARGO_BIN_EXE_skerry-server");
        Self::program(std::env::var_os("SKERRY_SERVER").unwrap_or(built.into())).shards(shards)
    }

    /// Any server that takes redis-server's flags.
    pub fn program(path: impl Into<PathBuf>) -> Self {
        let program = path.into();
        Self { program, config_file: None, shards: None, persistent: false, flags: Vec::new() }
    }

    pub fn shards(self, shards: usize) -> Self {
        Self { shards: Some(shards), ..self }
    }

    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { config_file: Some(path.into()), ..self }
    }

    /// Leaves out `--save ""`.
    pub fn persistent(self) -> Self {
        Self { persistent: true, ..self }
    }

    /// Uses another's data folder.
    pub fn in_dir(self, dir: &Path) -> Self {
        self.flags(&["--dir", dir.to_str().unwrap()])
    }

    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    /// Starts the server and waits until it answers.
    #[track_caller]
    pub fn start(self) -> Server {
        let mut server = self.spawn();
        server.wait_until_ready();
        server
    }

    /// Starts the process without waiting, for a start that is meant to fail.
    pub fn spawn(self) -> Server {
        let port = ReservedPort::new();
        let (dir, log) = (TempDir::new().unwrap(), NamedTempFile::new().unwrap());
        let process = self.run(port.number, dir.path(), log.path());
        Server { launch: self, process, port, dir, log }
    }

    fn run(&self, port: u16, dir: &Path, log: &Path) -> Child {
        let log = File::options().append(true).open(log).unwrap();
        let mut command = Command::new(&self.program);
        command.args(&self.config_file);
        command.args(["--port", &port.to_string(), "--bind", "127.0.0.1", "--dir"]).arg(dir);
        if let Some(shards) = self.shards {
            command.args(["--shards", &shards.to_string()]);
        }
        if !self.persistent {
            command.args(["--save", ""]);
        }
        command.args(&self.flags).current_dir(dir);
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        command.spawn().unwrap_or_else(|error| panic!("{}: {error}", self.program.display()))
    }
}

/// While a socket is bound to a port, the kernel gives that port to nobody who asks for a free
/// one. As this socket never listens, a server that also sets `SO_REUSEADDR` can still bind it.
pub struct ReservedPort {
    pub number: u16,
    _socket: Socket,
}

impl ReservedPort {
    pub fn new() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.set_reuse_address(true).unwrap();
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
        let number = socket.local_addr().unwrap().as_socket().unwrap().port();
        Self { number, _socket: socket }
    }
}

pub struct Server {
    launch: Launch,
    process: Child,
    port: ReservedPort,
    dir: TempDir,
    log: NamedTempFile,
}

impl Server {
    /// However light the load, connections are on several cores, and one of four has none.
    #[track_caller]
    pub fn start(shards: usize) -> Self {
        Launch::skerry(shards).flags(&["--min-serving-cores", "3"]).start()
    }

    #[track_caller]
    pub fn connect(&self) -> Client {
        Client::try_tcp((Ipv4Addr::LOCALHOST, self.port())).expect("the server accepts")
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The server's data folder and working directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// All it has written to stdout and stderr, over every restart.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.process);
        kill_process(pid, signal).unwrap();
        if signal == Signal::STOP {
            // Its other threads run on until one of them has taken the signal.
            waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
        }
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the server exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap()
    }

    /// Asks for a clean exit with SIGTERM.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait_for_exit()
    }

    /// `kill -9`, unless it has already exited.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// Starts again on the same port and folder. A server that still runs is killed first.
    #[track_caller]
    pub fn restart(&mut self) {
        self.restart_as(self.launch.clone());
    }

    #[track_caller]
    pub fn restart_as(&mut self, launch: Launch) {
        self.kill();
        // The kernel tears a dead process's io_uring down later, and the listener with it.
        let address = (Ipv4Addr::LOCALHOST, self.port());
        wait_until("the port is free", || Client::try_tcp(address).is_err());
        self.process = launch.run(self.port(), self.dir.path(), self.log.path());
        self.launch = launch;
        self.wait_until_ready();
    }

    #[track_caller]
    fn wait_until_ready(&mut self) {
        wait_until("the server answers", || {
            assert_eq!(self.process.try_wait().unwrap(), None, "the server exited at start-up");
            let Ok(mut probe) = Client::try_tcp((Ipv4Addr::LOCALHOST, self.port())) else {
                return false;
            };
            let reply = probe.try_call(&["PING"]);
            // So that the probe is not counted among the test's own clients.
            probe.hang_up();
            reply.is_ok_and(|reply| !matches("-\"LOADING ...", &reply.to_string()))
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            let Launch { program, shards, flags, .. } = &self.launch;
            let status = self.process.try_wait().ok().flatten();
            let state = status.map_or("running".to_owned(), |status| status.to_string());
            let shards = shards.map_or(String::new(), |shards| format!(" --shards {shards}"));
            eprintln!("--- {}{shards} {} ({state})", program.display(), flags.join(" "));
            eprintln!("{}", self.log());
        }
        self.kill();
    }
}

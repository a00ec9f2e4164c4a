//! Starting, refusing to start, and stopping.

use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::{Command, Output};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::{Client, Launch, PATIENCE, Server, wait_until};

const PROGRAM: &str = env!("CARGO_BIN_EXE_skerry-server");

/// Runs a shell line in `dir`, with the server as `$0`.
fn shell(dir: &Path, line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line, PROGRAM]).current_dir(dir);
    command
}

fn run(dir: &Path, line: &str) -> Output {
    shell(dir, line).output().unwrap()
}

/// What a start that must fail prints.
fn refusal(dir: &Path, line: &str) -> String {
    let output = run(dir, line);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// A server in `dir` that wrote the file `pid` and listens on `socket`.
struct Detached<'a>(&'a Path);

const DETACHED_FLAGS: &str = "--port 0 --unixsocket socket --pidfile pid --shards 1";

impl Detached<'_> {
    fn connect(&self) -> Client {
        Client::try_unix(&self.0.join("socket")).unwrap()
    }
}

impl Drop for Detached<'_> {
    fn drop(&mut self) {
        if let Ok(pid) = fs::read_to_string(self.0.join("pid")) {
            kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), Signal::TERM)
                .unwrap();
            wait_until("the pidfile is gone", || !self.0.join("pid").exists());
        }
    }
}

#[test]
fn help_and_version_go_to_standard_output() {
    let printed = |line| String::from_utf8(run(Path::new("."), line).stdout).unwrap();
    assert!(printed("$0 --help").contains("Usage: skerry-server"));
    assert_eq!(printed("$0 --version"), format!("skerry-server {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_bad_directive_is_named_with_its_file_and_line() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("my.conf"), "port 0\n\nprot 1\n").unwrap();
    assert_eq!(
        refusal(dir.path(), "$0 my.conf"),
        "skerry-server: my.conf:3: prot: unknown directive\n"
    );
    assert!(refusal(dir.path(), "$0 absent.conf").contains("cannot read absent.conf"));
    assert!(refusal(dir.path(), "$0 --port 0").contains("nowhere to listen"));
}

#[test]
fn a_taken_port_is_refused_and_its_owner_keeps_the_pidfile() {
    let server = Launch::skerry(1).flags(&["--pidfile", "pid"]).start();
    for daemonize in ["no", "yes"] {
        let flags = format!("--bind 127.0.0.1 --port {} --daemonize {daemonize}", server.port());
        let message = refusal(server.dir(), &format!("$0 --pidfile pid {flags}"));
        assert!(message.contains("already in use") && message.contains("--port"), "{message}");
    }
    assert_eq!(
        fs::read_to_string(server.dir().join("pid")).unwrap(),
        format!("{}\n", server.pid())
    );
}

#[test]
fn an_absent_address_is_fatal_unless_optional() {
    let server = Launch::skerry(1).flags(&["--bind", "-192.0.2.1", "127.0.0.1"]).start();
    let message = refusal(server.dir(), &format!("$0 --bind 192.0.2.1 --port {}", server.port()));
    assert!(message.contains("cannot listen on 192.0.2.1"), "{message}");
}

#[test]
fn a_unix_socket_is_taken_only_from_a_dead_server() {
    let mut server =
        Launch::skerry(1).flags(&["--unixsocket", "socket", "--unixsocketperm", "640"]).start();
    let path = server.dir().join("socket");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(refusal(server.dir(), "$0 --port 0 --unixsocket socket").contains("another server"));
    assert_eq!(Client::try_unix(&path).unwrap().call("PING"), "+PONG");

    server.kill();
    wait_until("the socket is dead", || Client::try_unix(&path).is_err());
    server.restart();
    assert_eq!(Client::try_unix(&path).unwrap().call("PING"), "+PONG");

    fs::write(server.dir().join("data"), "precious").unwrap();
    assert!(refusal(server.dir(), "$0 --port 0 --unixsocket data").contains("not a socket"));
    assert_eq!(fs::read(server.dir().join("data")).unwrap(), b"precious");
}

#[test]
fn each_way_to_stop_exits_cleanly_and_tidies_up() {
    let stops: [fn(&Server); 3] = [
        |server| server.signal(Signal::TERM),
        |server| server.signal(Signal::INT),
        |server| {
            let mut client = server.connect();
            client.send("SHUTDOWN NOSAVE");
            assert_eq!(client.read_to_end().first(), None);
        },
    ];
    for stop in stops {
        let mut server = Launch::skerry(4).flags(&["--unixsocket", "s", "--pidfile", "p"]).start();
        assert_eq!(fs::read_dir(server.dir()).unwrap().count(), 2);
        stop(&server);
        assert_eq!(server.wait_for_exit().code(), Some(0));
        assert_eq!(fs::read_dir(server.dir()).unwrap().count(), 0);
        let address = (Ipv4Addr::LOCALHOST, server.port());
        wait_until("the port is free", || Client::try_tcp(address).is_err());
    }
}

#[test]
fn a_daemon_serves_as_soon_as_its_parent_returns() {
    let dir = TempDir::new().unwrap();
    let daemon = Detached(dir.path());
    let line = format!("echo 'timeout 77' | $0 - --daemonize yes --logfile log {DETACHED_FLAGS}");
    assert!(run(dir.path(), &line).status.success());
    assert_eq!(daemon.connect().call("CONFIG GET timeout"), r#"["timeout" "77"]"#);
    assert!(fs::read_to_string(dir.path().join("log")).unwrap().contains("* Ready to accept"));
}

#[test]
fn systemd_is_told_when_the_server_is_ready() {
    let dir = TempDir::new().unwrap();
    let systemd = UnixDatagram::bind(dir.path().join("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let line = format!("exec $0 --supervised auto --daemonize yes --logfile log {DETACHED_FLAGS}");
    let mut command = shell(dir.path(), &line);
    let mut process = command.env("NOTIFY_SOCKET", dir.path().join("notify")).spawn().unwrap();
    let server = Detached(dir.path());

    let mut message = [0; 64];
    let length = systemd.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");
    assert_eq!(server.connect().info_number("process_id"), u64::from(process.id()));
    drop(server);
    assert!(process.wait().unwrap().success());
}

#[test]
fn many_more_shards_than_cores_all_start() {
    let server = Server::start(32);
    let mut clients: Vec<_> = (0..32).map(|_| server.connect()).collect();
    clients.iter_mut().for_each(|client| assert_eq!(client.call("DBSIZE"), ":0"));
}

#[test]
fn low_limits_are_raised_or_explained() {
    let dir = TempDir::new().unwrap();
    let message = refusal(dir.path(), "ulimit -l 64; $0 --port 0");
    assert!(message.contains("64 KiB") && message.contains("ulimit -l"), "{message}");
    assert!(refusal(dir.path(), "ulimit -n 20; $0 --port 0").contains("ulimit -n"));

    let daemon = Detached(dir.path());
    let limits = "ulimit -S -l 64; ulimit -S -n 50; ulimit -H -n 140";
    let started = run(dir.path(), &format!("{limits}; $0 --daemonize yes {DETACHED_FLAGS}"));
    assert!(started.status.success(), "{started:?}");
    let mut client = daemon.connect();
    assert_eq!(client.call("CONFIG GET maxclients"), r#"["maxclients" "100"]"#);
    assert_eq!(client.call("CONFIG SET maxclients 101"), r#"-"ERR ... try with 100""#);
    let mut others: Vec<_> = (1..100).map(|_| daemon.connect()).collect();
    others.iter_mut().for_each(|other| assert_eq!(other.call("PING"), "+PONG"));
}

#[test]
fn huge_pages_are_off_unless_asked_for() {
    for (flags, enabled) in [(&[][..], "0"), (&["--disable-thp", "no"], "1")] {
        let server = Launch::skerry(1).flags(flags).start();
        let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        assert!(status.contains(&format!("THP_enabled:\t{enabled}")), "{status}");
    }
}

//! Starting, refusing to start, and stopping.

use std::fs;
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::{Command, Output};

use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_getaffinity};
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
fn systemd_is_kept_waiting_while_loading_and_saving() {
    let dir = TempDir::new().unwrap();
    let first = Launch::skerry(2).in_dir(dir.path()).start();
    assert_eq!(first.connect().call("SET key value"), "+OK");
    assert_eq!(first.connect().call("SAVE"), "+OK");
    drop(first);
    let systemd = UnixDatagram::bind(dir.path().join("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let flags = "--supervised auto --daemonize yes --logfile log --key-load-delay 1500000";
    let line = format!("exec $0 {flags} --appendonly no {DETACHED_FLAGS}");
    let mut command = shell(dir.path(), &line);
    let mut process = command.env("NOTIFY_SOCKET", dir.path().join("notify")).spawn().unwrap();
    let server = Detached(dir.path());

    let mut messages = std::iter::repeat_with(|| {
        let mut message = [0; 128];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    });
    // The first message that is not a request for more time with this status.
    let mut after = |status: &str| {
        let is_extension = |text: &str| text.contains(status) && text.contains("EXTEND_TIMEOUT");
        assert!(is_extension(&messages.next().unwrap()));
        messages.find(|message| !is_extension(message)).unwrap()
    };
    assert!(after("STATUS=Loading").starts_with("READY=1\n"));
    assert_eq!(server.connect().call("GET key"), r#""value""#);
    assert_eq!(server.connect().info_number("process_id"), u64::from(process.id()));
    drop(server);
    assert!(after("STATUS=Saving").starts_with("STOPPING=1\n"));
    assert!(process.wait().unwrap().success());
}

#[test]
fn a_check_passes_beside_a_running_server_and_writes_nothing() {
    let server = Server::start(1);
    let dir = TempDir::new().unwrap();
    let flags = "--bind 127.0.0.1 --logfile log --pidfile pid --unixsocket s --daemonize yes";
    let output = run(dir.path(), &format!("$0 --port {} --check {flags}", server.port()));
    assert!(output.status.success(), "{output:?}");
    assert!(output.stdout.starts_with(b"The configuration and the host are fit"), "{output:?}");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn a_check_names_what_would_stop_or_hinder_a_start() {
    let dir = TempDir::new().unwrap();
    for (line, reason) in [
        ("$0 --check --prot 1", "unknown directive"),
        ("$0 --check --logfile absent/log", "absent/log"),
        ("$0 --check --unixsocket absent/socket", "absent/socket"),
        ("echo 'user a on +nope' >users; $0 --check --aclfile users", "nope"),
        ("$0 --check --tls-port 1 --tls-cert-file absent --tls-key-file absent", "TLS"),
        ("$0 --check --port 0", "nowhere to listen"),
        ("$0 --check --server-cpulist 1023", "CPU 1023"),
        ("$0 --check --server-cpulist 2-1", "server-cpulist"),
        ("ulimit -l 64; $0 --check", "ulimit -l"),
    ] {
        let message = refusal(dir.path(), line);
        assert!(message.contains(reason), "{line}: {message}");
    }
    let output = run(dir.path(), "$0 --check --maxmemory 1000000gb --tcp-backlog 2000000000");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success());
    assert!(printed.contains("maxmemory is more") && printed.contains("somaxconn"), "{printed}");
}

#[test]
fn a_cpu_list_places_the_shards_and_counts_them() {
    let allowed = sched_getaffinity(None).unwrap();
    let cpu = (0..CpuSet::MAX_CPU).rfind(|&cpu| allowed.is_set(cpu)).unwrap().to_string();
    for (launch, shards) in [(Launch::program(PROGRAM), 1), (Launch::skerry(3), 3)] {
        let server = launch.flags(&["--server-cpulist", &cpu]).start();
        assert_eq!(
            server.connect().call("CONFIG GET shards"),
            &*format!(r#"["shards" "{shards}"]"#)
        );
        let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
        let statuses = threads.flat_map(|thread| fs::read_to_string(thread.path().join("status")));
        let pinned: Vec<_> =
            statuses.filter(|status| status.starts_with("Name:\tshard-")).collect();
        assert!(pinned.len() >= shards);
        assert!(pinned.iter().all(|it| it.contains(&format!("Cpus_allowed_list:\t{cpu}\n"))));
    }
}

#[test]
fn the_oom_score_and_the_log_follow_the_settings_and_the_role() {
    let score = |process: &str| -> i32 {
        fs::read_to_string(format!("/proc/{process}/oom_score_adj"))
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    };
    let base = score("self");
    let flags = ["--oom-score-adj", "yes", "--oom-score-adj-values", "7", "8", "9"];
    let (server, primary) = (Launch::skerry(2).flags(&flags).start(), Server::start(1));
    for (command, expected) in [
        ("CONFIG SET timeout 1000", base + 7),
        (&format!("REPLICAOF 127.0.0.1 {}", primary.port()), base + 8),
        ("REPLICAOF NO ONE", base + 7),
        ("CONFIG SET oom-score-adj-values '20 30 40'", base + 20),
        ("CONFIG SET oom-score-adj absolute oom-score-adj-values '2000 0 0'", 1000),
        ("CONFIG SET oom-score-adj no", base),
    ] {
        assert_eq!(server.connect().call(command), "+OK");
        assert_eq!(score(&server.pid().to_string()), expected.min(1000), "{command}");
    }
    assert_eq!(server.connect().call(&format!("REPLICAOF 127.0.0.1 {}", primary.port())), "+OK");
    wait_until("a line is marked as a replica's", || server.log().contains(":S "));
}

#[test]
fn a_rotated_log_is_started_afresh() {
    let mut server = Launch::skerry(1).flags(&["--logfile", "log"]).start();
    let (log, rotated) = (server.dir().join("log"), server.dir().join("log.1"));
    fs::rename(&log, &rotated).unwrap();
    assert!(server.terminate().success());
    assert!(fs::read_to_string(log).unwrap().contains("Exiting on SIGTERM"));
    assert!(!fs::read_to_string(rotated).unwrap().contains("Exiting"));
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

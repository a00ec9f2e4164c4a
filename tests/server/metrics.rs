//! `metrics-port`.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::support::{Launch, PATIENCE, ReservedPort, SHARD_COUNTS, Server, wait_until};

struct Watched {
    server: Server,
    port: ReservedPort,
}

impl Watched {
    fn start(launch: Launch) -> Self {
        let port = ReservedPort::new();
        Self { server: launch.flags(&["--metrics-port", &port.number.to_string()]).start(), port }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port.number)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// The status and the body.
    fn exchange(&self, request: &str) -> (u16, String) {
        let (mut stream, mut response) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.exchange(&format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
    }

    /// A scrape that the shards answered, however loaded the machine is.
    fn scrape(&self) -> String {
        let mut text = String::new();
        wait_until("a scrape is fresh", || {
            text = self.get("/metrics").1;
            value(&text, "responsive") == 1.0
        });
        text
    }
}

#[track_caller]
fn value(text: &str, series: &str) -> f64 {
    let name = format!("skerry_{series} ");
    let found = text.lines().find_map(|line| line.strip_prefix(&name));
    found.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
}

#[test]
fn metrics_count_what_clients_did() {
    for shards in SHARD_COUNTS {
        let watched = Watched::start(Launch::skerry(shards));
        let mut client = watched.server.connect();
        client.run((0..100).map(|n| format!("SET k{n} v")));
        client.pipeline(["GET absent", "LPOP k0", "SELECT 3", "SETEX k 1000 v"]);
        client.call_args(&["EVAL", r#"return {err = 'A"\\ odd code'}"#, "0"]);
        let text = watched.scrape();
        for (series, expected) in [
            ("db_keys{db=\"0\"}", 100),
            ("db_keys_expiring{db=\"3\"}", 1),
            ("command_calls_total{cmd=\"set\"}", 100),
            ("command_failed_calls_total{cmd=\"lpop\"}", 1),
            ("command_latency_seconds_bucket{cmd=\"set\",le=\"+Inf\"}", 100),
            ("errors_total{code=\"WRONGTYPE\"}", 1),
            (r#"errors_total{code="A\"\\"}"#, 1),
            ("keyspace_misses_total", 1),
            ("connected_clients", 1),
            ("aof_last_write_ok", 1),
            ("is_primary", 1),
        ] {
            assert_eq!(value(&text, series), f64::from(expected), "{series}");
        }
        let keys = (0..shards).map(|id| value(&text, &format!("shard_keys{{shard=\"{id}\"}}")));
        assert_eq!(keys.sum::<f64>(), 101.0);
    }
}

#[test]
fn a_busy_script_fails_the_health_check_and_holds_up_no_scrape() {
    let watched = Watched::start(Launch::skerry(2).flags(&["--busy-reply-threshold", "10"]));
    let (mut runner, mut admin) = (watched.server.connect(), watched.server.connect());
    admin.run(["SET k v"]);
    watched.scrape();
    runner.send("EVAL \"while true do end\" 0");
    wait_until("it is busy", || admin.call("GET k").is_error());
    let (status, reason) = watched.get("/health");
    assert!(status == 503 && reason.starts_with("BUSY"), "{reason}");
    let (status, text) = watched.get("/metrics");
    assert_eq!((status, value(&text, "responsive")), (200, 0.0));
    assert_eq!(value(&text, "db_keys{db=\"0\"}"), 1.0);
    admin.run(["SCRIPT KILL"]);
    wait_until("it is healthy", || watched.get("/health") == (200, "OK\n".into()));
}

#[test]
fn a_load_fails_the_health_check_and_shows_in_the_metrics() {
    let mut saved = Launch::skerry(1).flags(&["--appendonly", "no"]).start();
    saved.connect().run((0..1000).map(|n| format!("SET k{n} v")).chain(["SAVE".into()]));
    saved.terminate();
    let port = ReservedPort::new();
    let flags = ["--appendonly", "no", "--key-load-delay", "1000000", "--metrics-port"];
    let launch = Launch::skerry(2).in_dir(saved.dir()).flags(&flags);
    let watched = Watched { server: launch.flags(&[&port.number.to_string()]).spawn(), port };
    wait_until("it listens", || TcpStream::connect(("127.0.0.1", watched.port.number)).is_ok());
    let (status, reason) = watched.get("/health");
    assert!(status == 503 && reason.starts_with("LOADING"), "{reason}");
    wait_until("the load shows", || value(&watched.scrape(), "loading") == 1.0);
}

#[test]
fn bad_and_silent_clients_are_turned_away() {
    let watched = Watched::start(Launch::skerry(1));
    let mut silent: Vec<_> = (0..40).map(|_| watched.connect()).collect();
    for (request, status) in [
        ("GET /other HTTP/1.1\r\n\r\n".into(), 404),
        ("POST /metrics HTTP/1.1\r\n\r\n".into(), 405),
        ("*1\r\n$4\r\nPING\r\n".into(), 400),
        (format!("GET /{}", "x".repeat(8192 - 5)), 431),
    ] {
        assert_eq!(watched.exchange(&request).0, status);
    }
    assert_eq!(watched.exchange("HEAD /metrics?x=1 HTTP/1.0\r\n\r\n"), (200, String::new()));
    silent.iter_mut().for_each(|stream| assert_eq!(stream.read(&mut [0]).unwrap(), 0));
}

#[test]
fn both_ends_of_replication_show() {
    let [primary, replica] = [(); 2].map(|()| Watched::start(Launch::skerry(2)));
    replica.server.connect().run([format!("REPLICAOF 127.0.0.1 {}", primary.server.port())]);
    wait_until("it links", || value(&replica.scrape(), "primary_link_up") == 1.0);
    assert_eq!(value(&replica.scrape(), "is_primary"), 0.0);
    let online = format!("replica_online{{replica=\"127.0.0.1:{}\"}}", replica.server.port());
    wait_until("it is online", || value(&primary.scrape(), &online) == 1.0);
    assert_eq!(value(&primary.scrape(), "full_syncs_total"), 1.0);
}

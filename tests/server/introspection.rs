//! INFO, CLIENT, COMMAND and DEBUG.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::support::{Client, Launch, Server, at_each_shard_count, wait_until};

fn with_debug(shards: usize) -> Server {
    Launch::skerry(shards).flags(&["--enable-debug-command", "yes"]).start()
}

fn sections(client: &mut Client, command: &str) -> Vec<String> {
    let report = client.call(command);
    report.text().lines().filter_map(|line| Some(line.strip_prefix("# ")?.to_owned())).collect()
}

/// The `name=value` fields of a client's line in CLIENT LIST.
fn client_field(observer: &mut Client, id: i64, name: &str) -> String {
    let line = observer.call(&format!("CLIENT LIST ID {id}"));
    let mut fields = line.text().split_whitespace();
    fields.find_map(|field| field.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
}

#[test]
fn info_has_what_clients_read() {
    let mut server = Server::start(2);
    let mut client = server.connect();
    for (field, value) in [
        ("redis_version", "8.8.0"),
        ("skerry_version", env!("CARGO_PKG_VERSION")),
        ("tcp_port", &server.port().to_string()),
        ("loading", "0"),
        ("role", "master"),
        ("maxmemory_policy", "noeviction"),
        ("cluster_enabled", "0"),
        ("shards", "2"),
    ] {
        assert_eq!(client.info(field).as_deref(), Some(value), "{field}");
    }
    assert_eq!(sections(&mut client, "INFO keyspace CPU cpu nothing"), ["CPU", "Keyspace"]);
    assert_eq!(sections(&mut client, "INFO"), sections(&mut client, "INFO default"));
    assert_eq!(client.call("INFO nothing"), r#""""#);

    let run_id = client.info("run_id").unwrap();
    assert_eq!(run_id.len(), 40);
    server.restart();
    assert_ne!(server.connect().info("run_id").unwrap(), run_id);
}

#[test]
fn info_totals_cover_every_shard_and_reset_together() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["CONFIG RESETSTAT", "SELECT 3"]);
        client.run((0..20).map(|key| format!("SET {key} v")));
        client.run((0..10).map(|key| format!("PEXPIRE {key} 1000000")));
        client.run((0..25).map(|key| format!("GET {key}")));
        let db = client.info("db3").unwrap();
        let ttl =
            db.strip_prefix("keys=20,expires=10,avg_ttl=").unwrap().split(',').next().unwrap();
        assert!((900_000..=1_000_000).contains(&ttl.parse::<u64>().unwrap()), "{db}");
        assert_eq!(client.info("db0"), None);
        assert_eq!(client.info_number("keyspace_hits"), 20);
        assert_eq!(client.info_number("keyspace_misses"), 5);
        assert!((56..70).contains(&client.info_number("total_commands_processed")));

        client.run(["CONFIG RESETSTAT"]);
        for field in ["keyspace_hits", "keyspace_misses", "total_connections_received"] {
            assert_eq!(client.info_number(field), 0, "{field}");
        }
        assert_eq!(client.info_number("rdb_changes_since_last_save"), 30);
    });
}

#[test]
fn used_memory_follows_the_data_and_its_peak_stays() {
    let server = Server::start(2);
    let mut client = server.connect();
    let before = client.info_number("used_memory");
    client.run(["SETRANGE big 20000000 x"]);
    assert!(client.info_number("used_memory") > before + 19_000_000);
    client.run(["DEL big"]);
    wait_until("it is freed", || client.info_number("used_memory") < before + 10_000_000);
    assert!(client.info_number("used_memory_peak") > 20_000_000);
}

#[test]
fn clients_on_every_core_are_listed_and_killed() {
    at_each_shard_count(|server| {
        let mut admin = server.connect();
        let mut others: Vec<_> = (0..6).map(|_| server.connect()).collect();
        let ids: Vec<_> =
            others.iter_mut().map(|other| other.call("CLIENT ID").integer()).collect();
        others[0].run(["CLIENT SETNAME worker", "SELECT 4", "GET k"]);
        for (name, value) in [("name", "worker"), ("db", "4"), ("cmd", "get")] {
            assert_eq!(client_field(&mut admin, ids[0], name), value);
        }
        assert_eq!(admin.call("CLIENT LIST").text().lines().count(), 7);
        assert_eq!(admin.info_number("connected_clients"), 7);

        let address = client_field(&mut admin, ids[1], "addr");
        assert_eq!(admin.call(&format!("CLIENT KILL ID {} ADDR {address}", ids[0])), ":0");
        assert_eq!(admin.call("CLIENT KILL MAXAGE 1000"), ":0");
        assert_eq!(admin.call(&format!("CLIENT KILL {address}")), "+OK");
        let replies = admin.pipeline(["CLIENT KILL TYPE normal", "CLIENT LIST"]);
        assert_eq!(replies[0], ":5");
        assert_eq!(replies[1].text().lines().count(), 1);
        others.iter_mut().for_each(|other| assert_eq!(other.read_to_end().first(), None));

        admin.write(b"CLIENT KILL SKIPME no\r\nSET late 1\r\n");
        assert_eq!(admin.read_to_end(), [":1"]);
        assert_eq!(server.connect().call("EXISTS late"), ":0");
    });
}

#[test]
fn a_blocked_client_can_be_unblocked_or_killed() {
    at_each_shard_count(|server| {
        let (mut admin, mut waiter) = (server.connect(), server.connect());
        let id = waiter.call("CLIENT ID").integer();
        let block = |admin: &mut Client, waiter: &mut Client| {
            waiter.send("BLPOP a b c 0");
            wait_until("it blocks", || admin.info_number("blocked_clients") == 1);
            assert_eq!(client_field(admin, id, "flags"), "b");
        };
        for (reason, reply) in
            [("", "nil-array"), ("ERROR", r#"-"UNBLOCKED client unblocked via CLIENT UNBLOCK""#)]
        {
            block(&mut admin, &mut waiter);
            assert_eq!(admin.call(&format!("CLIENT UNBLOCK {id} {reason}")), ":1");
            assert_eq!(waiter.read(), reply);
            assert_eq!(admin.call(&format!("CLIENT UNBLOCK {id}")), ":0");
        }
        block(&mut admin, &mut waiter);
        let replies = admin.pipeline([&format!("CLIENT KILL ID {id}"), "RPUSH b x", "LLEN b"]);
        assert_eq!(replies, [":1", ":1", ":1"]);
        assert_eq!(waiter.read_to_end().first(), None);
    });
}

#[test]
fn quit_ends_the_pipeline() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.write(b"SET a 1\r\nQUIT\r\nSET b 1\r\n");
        assert_eq!(client.read_to_end(), ["+OK", "+OK"]);
        assert_eq!(server.connect().call("MGET a b"), r#"["1" nil]"#);
    });
}

#[test]
fn command_agrees_with_its_count_and_time_with_the_clock() {
    let server = Server::start(1);
    let mut client = server.connect();
    let count = client.call("COMMAND COUNT").integer() as usize;
    for protocol in [2, 3] {
        client.call(&format!("HELLO {protocol}"));
        assert_eq!(client.call("COMMAND").items().len(), count);
        assert_eq!(client.call("COMMAND DOCS").items().len(), 2 * count);
    }
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros();
    let (before, time, after) = (now(), client.call("TIME"), now());
    let part = |index: usize| time.items()[index].text().parse::<u128>().unwrap();
    assert!((before..=after).contains(&(part(0) * 1_000_000 + part(1))));
}

#[test]
fn debug_is_off_by_default() {
    let server = Server::start(1);
    assert_eq!(server.connect().call("DEBUG SLEEP 0"), r#"-"ERR DEBUG command not allowed. ..."#);
}

#[test]
fn debug_sleeps_and_pauses_active_expiry() {
    let server = with_debug(4);
    let mut client = server.connect();
    client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET a v PX 1", "SET b v PX 1"]);
    let start = Instant::now();
    client.run(["DEBUG SLEEP 0.1", "DEBUG SLEEP -1", "DEBUG SLEEP nan"]);
    assert!(start.elapsed() >= Duration::from_millis(100) && client.is_quiet());
    assert_eq!(client.call("DBSIZE"), ":2");
    client.run(["DEBUG SET-ACTIVE-EXPIRE 1"]);
    wait_until("the keys expire", || client.call("DBSIZE") == ":0");
    assert_eq!(client.info_number("expired_keys"), 2);
}

#[test]
fn debug_populates_and_describes_keys() {
    let server = with_debug(4);
    let mut client = server.connect();
    client.run(["SET key:1 mine", "DEBUG POPULATE 3", "DEBUG POPULATE 1 p 9"]);
    assert_eq!(
        client.call("MGET key:1 key:2 key:3 p:0"),
        r#"["mine" "value:2" nil "value:0\x00\x00"]"#
    );
    assert_eq!(client.call("DEBUG OBJECT key:1"), r#"+"Value at:... encoding:embstr ..."#);
    assert_eq!(client.call("DEBUG OBJECT none"), r#"-"ERR no such key""#);
    assert_eq!(client.call("DEBUG nothing"), r#"-"ERR unknown subcommand or wrong number ..."#);
}

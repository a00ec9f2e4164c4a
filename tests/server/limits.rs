//! The limits of `docs/limits.md`. `protocol.rs` has those on a request's form.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

use crate::support::{Client, Launch, Server, at_each_shard_count, encode, wait_until};

pub fn resident_bytes(server: &Server) -> u64 {
    let pages = fs::read_to_string(format!("/proc/{}/statm", server.pid())).unwrap();
    pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * rustix::param::page_size() as u64
}

/// A connection that the server has admitted.
fn admitted(server: &Server) -> Client {
    let mut client = server.connect();
    assert_eq!(client.call("PING"), "+PONG");
    client
}

/// Writes `request` again and again, reading nothing, until the server closes the connection.
#[track_caller]
fn write_until_closed(client: &mut Client, request: &str) {
    let block = request.repeat((1 << 20) / request.len());
    let error = (0..256).find_map(|_| client.try_write(block.as_bytes()).err());
    assert!(error.is_some_and(|error| error.kind() != std::io::ErrorKind::WouldBlock));
}

#[test]
fn a_client_past_maxclients_is_told_so_and_a_freed_place_is_reused() {
    let server = Launch::skerry(2).flags(&["--maxclients", "2"]).start();
    let (mut first, second) = (admitted(&server), admitted(&server));
    assert_eq!(server.connect().read_to_end(), ["-\"ERR max number of clients reached\""]);
    assert_eq!(first.info_number("rejected_connections"), 1);
    second.hang_up();
    admitted(&server);
}

#[test]
fn timeout_closes_only_clients_that_wait_for_nothing() {
    let server = Launch::skerry(2).flags(&["--timeout", "1"]).start();
    let [mut subscriber, mut waiter] = [(); 2].map(|()| server.connect());
    subscriber.call("SUBSCRIBE news");
    waiter.send("BLPOP jobs 0");
    assert!(admitted(&server).read_to_end().is_empty());
    assert!(subscriber.is_quiet() && waiter.is_quiet());
}

#[test]
fn a_client_that_never_reads_is_stopped_and_then_closed() {
    at_each_shard_count(|server| {
        let (mut observer, mut client) = (server.connect(), server.connect());
        observer.run(["CONFIG SET client-query-buffer-limit 4mb", "SETRANGE k 9999 x"]);
        let before = resident_bytes(server);
        write_until_closed(&mut client, "GET k\r\n");
        assert_eq!(observer.info_number("client_query_buffer_limit_disconnections"), 1);
        assert!(observer.info_number("keyspace_hits") < 12_000, "64 MB is 6,700 replies");
        assert!(resident_bytes(server) < before + (400 << 20));
    });
}

#[test]
fn few_commands_are_under_way_when_replies_are_large() {
    at_each_shard_count(|server| {
        let (mut observer, mut client) = (server.connect(), server.connect());
        observer.run(["CONFIG SET client-query-buffer-limit 4mb", "SETRANGE k 4194303 x"]);
        write_until_closed(&mut client, "GET k\r\n");
        assert!(observer.info_number("keyspace_hits") <= 3 * 128, "two shares are under way");
    });
}

#[test]
fn a_request_past_the_query_limit_never_runs() {
    let server = Launch::skerry(2).flags(&["--client-query-buffer-limit", "1mb"]).start();
    assert!(server.connect().try_call(&["SET", "k", &"v".repeat(1 << 20)]).is_err());
    assert_eq!(server.connect().call("EXISTS k"), ":0");
}

#[test]
fn a_flood_lets_others_in_and_is_not_stored() {
    const BLOCKS: usize = 200;
    const BLOCK: usize = 10_000;
    at_each_shard_count(|server| {
        let (mut flooder, mut other) = (server.connect(), server.connect());
        let is_done = AtomicBool::new(false);
        flooder.write(b"CLIENT ID\r\n");
        let list = format!("CLIENT LIST ID {}", flooder.read().integer());
        thread::scope(|scope| {
            scope.spawn(|| {
                let block = "INCR n\r\n".repeat(BLOCK);
                flooder.send("CLIENT REPLY OFF");
                for _ in (0..BLOCKS).take_while(|_| !is_done.load(Relaxed)) {
                    flooder.write(block.as_bytes());
                }
            });
            wait_until("the flood begins", || !other.call("GET n").is_null());
            for _ in 0..20 {
                let held = crate::clients::field(other.call(&list).text(), "qbuf");
                assert!(held.parse::<usize>().unwrap() < 4 << 20, "{held}");
            }
            let run: usize = other.call("GET n").text().parse().unwrap();
            is_done.store(true, Relaxed);
            assert!(run < BLOCKS * BLOCK / 2, "others waited for {run} commands");
        });
    });
}

#[test]
fn output_limits_apply_by_class() {
    for limit in ["pubsub 1mb 0 0", "pubsub 0 1mb 1"] {
        let server = Server::start(2);
        let [mut publisher, mut subscriber, mut reader] = [(); 3].map(|()| server.connect());
        publisher.call_args(&["CONFIG", "SET", "client-output-buffer-limit", limit]);
        subscriber.call("SUBSCRIBE news");
        let message = vec![b'x'; 500_000];
        (0..60).for_each(|_| _ = publisher.call_args(&[&b"PUBLISH"[..], b"news", &message]));
        wait_until("the subscriber is closed", || publisher.info_number("pubsub_clients") == 0);
        reader.call("SETRANGE k 9999999 x");
        assert_eq!(reader.call("GET k").bytes().len(), 10_000_000);
        assert_eq!(reader.info_number("client_output_buffer_limit_disconnections"), 1);
    }
}

#[test]
fn a_client_that_is_pushed_to_and_never_reads_is_closed() {
    let tracking = "CLIENT TRACKING ON BCAST";
    for (requests, is_target) in
        [(&["MONITOR"][..], false), (&["HELLO 3", tracking], false), (&["HELLO 3"], true)]
    {
        let server = Server::start(2);
        let (mut writer, mut listener) = (server.connect(), server.connect());
        writer.run(["CONFIG SET client-output-buffer-limit \"replica 1mb 0 0\""]);
        let (mut tracker, id) = (server.connect(), listener.call("CLIENT ID").integer());
        listener.run(requests);
        tracker.run(is_target.then(|| format!("{tracking} REDIRECT {id}")));
        let key = "k".repeat(100_000);
        wait_until("it is closed", || {
            writer.call_args(&["SET", &key, "v"]);
            writer.info_number("client_output_buffer_limit_disconnections") == 1
        });
    }
}

#[test]
fn maxmemory_clients_evicts_the_largest_that_is_not_exempt() {
    at_each_shard_count(|server| {
        let mut observer = server.connect();
        observer.run(["CONFIG SET maxmemory-clients 10mb"]);
        let [mut exempt, mut large, mut small] = [(); 3].map(|()| server.connect());
        exempt.run(["CLIENT NO-EVICT ON"]);
        for (client, megabytes) in [(&mut exempt, 5), (&mut large, 4), (&mut small, 2)] {
            assert_eq!(observer.info_number("evicted_clients"), 0);
            client.call("MULTI");
            assert_eq!(client.call_args(&["SET", "k", &"v".repeat(megabytes << 20)]), "+QUEUED");
        }
        assert!(large.read_to_end().is_empty());
        assert!(small.is_quiet());

        observer.run(["CLIENT NO-EVICT ON", "CONFIG SET maxmemory 100mb maxmemory-clients 6%"]);
        assert!(small.read_to_end().is_empty());
        assert_eq!(exempt.call("EXEC").items(), ["+OK"]);
        assert_eq!(observer.info_number("evicted_clients"), 2);
    });
}

#[test]
fn a_client_holds_little_until_it_authenticates() {
    let server = Launch::skerry(2).flags(&["--requirepass", "secret"]).start();
    for (request, fault) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut client = server.connect();
        client.write(request.as_bytes());
        let error = format!("-\"ERR Protocol error: unauthenticated {fault} length\"");
        assert_eq!(client.read_to_end(), [error.as_str()]);
    }
    write_until_closed(&mut server.connect(), "GET k\r\n");

    let mut client = server.connect();
    client
        .write(&[encode(&["AUTH", "secret"]), encode(&["SET", "k", &"v".repeat(99_999)])].concat());
    assert_eq!([client.read(), client.read()], ["+OK", "+OK"]);
    assert_eq!(client.info_number("client_output_buffer_limit_disconnections"), 1);
}

#[test]
fn a_guests_limits_spare_what_it_was_entitled_to() {
    let server = Launch::skerry(2).flags(&["--requirepass", "secret"]).start();
    let [mut leaver, mut guest] = [(); 2].map(|()| server.connect());
    let replies = leaver.pipeline(["AUTH secret", "SETRANGE k 2999999 x", "GET k", "RESET"]);
    assert_eq!(replies[2].bytes().len(), 3_000_000);

    assert_eq!(guest.call("PING"), r#"-"NOAUTH ..."#);
    leaver.run(["AUTH secret", r#"CONFIG SET requirepass """#]);
    assert_eq!(guest.call_args(&["SET", "k", &"v".repeat(20_000)]), "+OK");
}

#[test]
fn running_out_of_descriptors_only_delays_new_clients() {
    let server = Server::start(2);
    let mut early = admitted(&server);
    let open = fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count() as u64;
    let limit = Rlimit { current: Some(open + 5), maximum: Some(open + 5) };
    prlimit(Pid::from_raw(server.pid() as i32), Resource::Nofile, limit).unwrap();
    // An accept keeps the limit that it began with, so a new listener is needed.
    assert_eq!(early.call("CONFIG SET bind 127.0.0.2"), "+OK");
    assert_eq!(early.call("CONFIG SET bind 127.0.0.1"), "+OK");
    let mut crowd: Vec<_> = (0..20).map(|_| server.connect()).collect();
    wait_until("accepting fails", || server.log().contains("Too many open files"));
    let mut last = crowd.pop().unwrap();
    last.send("PING");
    assert!(last.is_quiet());
    assert_eq!(early.call("INCR n"), ":1");
    drop(crowd);
    assert_eq!(last.read(), "+PONG");
}

#[test]
fn ten_thousand_idle_connections_cost_under_4_kb_each() {
    const COUNT: u64 = 10_000;
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let flags = ["--maxclients", "10001", "--appendonly", "no"];
    let server = Launch::skerry(4).flags(&flags).start();
    let mut observer = server.connect();
    observer.call("SETRANGE k 7999 x");
    let before = resident_bytes(&server);
    let mut idle = Vec::new();
    for _ in 0..COUNT / 50 {
        let mut group: Vec<_> = (0..50).map(|_| server.connect()).collect();
        group.iter_mut().for_each(|client| client.send("GET k"));
        group.iter_mut().for_each(|client| assert_eq!(client.read().bytes().len(), 8000));
        idle.push(group);
    }
    let each = resident_bytes(&server).saturating_sub(before) / COUNT;
    println!("{each} bytes each");
    assert_eq!(observer.info_number("connected_clients"), COUNT + 1);
    assert!(each <= 4096, "{each} bytes each");
}

#[test]
fn hostile_patterns_end() {
    let server = Server::start(2);
    let mut client = server.connect();
    client.call_args(&["SET", &"a".repeat(200_000), "v"]);
    let near_miss = format!("*{}b", "a".repeat(100_000));
    for pattern in ["a*".repeat(100) + "b", "*?".repeat(50_000), near_miss] {
        assert_eq!(client.call_args(&["KEYS", &pattern]).items().len(), 0);
    }
}

#[test]
fn hostile_lua_values_end_in_an_error() {
    const DEEP: &str = "local t = {} for i = 1, 1e5 do t = {t} end";
    const DOUBLING: &str = "local t = {('x'):rep(1e6)} for i = 1, 60 do t = {t, t} end";
    const WIDE: &str = "local t = {} for i = 1, 100 do t[i] = t end t[1] = ('x'):rep(1e6)";
    let server = Server::start(1);
    let mut client = server.connect();
    let cases = [
        (DEEP, "t", "reached lua stack limit"),
        (DEEP, "cjson.encode(t)", "excessive nesting"),
        ("", "cjson.decode(('['):rep(1e6))", "too many nested"),
        ("", "cmsgpack.unpack(('\\145'):rep(1e6))", "stack overflow"),
        (DOUBLING, "t", "repeats"),
        (WIDE, "cmsgpack.pack(t)", "repeats"),
        ("local t = {} for i = 1, 60 do t = {t, t} end", "cjson.encode(t)", "repeats"),
    ];
    let check = move || {
        for (value, result, error) in cases {
            let reply = client.call_args(&["EVAL", &format!("{value} return {result}"), "0"]);
            assert!(reply.to_string().contains(error), "{value} return {result}");
        }
    };
    // The test's own client reads nested replies by recursion.
    thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

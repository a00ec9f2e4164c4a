//! The wire: framing, bad requests, large transfers and the kinds of socket.

use std::net::{Ipv6Addr, TcpListener};
use std::thread;
use std::time::Duration;

use crate::limits::resident_bytes;
use crate::support::{Client, Launch, Reply, Server, at_each_shard_count, encode, wait_until};

/// Both request forms, empty requests, and a value that looks like framing.
const MIXED_REQUESTS: &[u8] = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$10\r\n\r\n*1\r\n$2\r\n\r\n\
    GET k\r\n\r\n*0\r\n*-1\r\n  set  'a b'\t\"\\x41\\n\"\n*2\r\n$3\r\nGET\r\n$3\r\na b\r\n\
    *2\r\n$4\r\nECHO\r\n$0\r\n\r\n";
const MIXED_REPLIES: [&str; 5] = ["+OK", r#""\r\n*1\r\n$2\r\n""#, "+OK", r#""A\n""#, r#""""#];

fn send_in_pieces<'a>(client: &mut Client, pieces: impl IntoIterator<Item = &'a [u8]>) {
    for piece in pieces {
        client.write(piece);
        // Lets the server read each piece by itself.
        thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(MIXED_REPLIES.map(|_| client.read()), MIXED_REPLIES);
}

#[test]
fn requests_may_be_split_at_any_byte() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for cut in 1..MIXED_REQUESTS.len() {
            send_in_pieces(&mut client, [&MIXED_REQUESTS[..cut], &MIXED_REQUESTS[cut..]]);
        }
        send_in_pieces(&mut client, MIXED_REQUESTS.chunks(1));
    });
}

#[test]
fn a_malformed_request_gets_an_error_and_closes_only_its_connection() {
    let endless = |start: &str| start.to_owned() + &"1".repeat(100_000);
    let requests = [
        ("*x\r\n".to_owned(), "invalid multibulk length"),
        ("*01\r\n".to_owned(), "invalid multibulk length"),
        ("*2147483648\r\n".to_owned(), "invalid multibulk length"),
        ("*1\r\n$x\r\n".to_owned(), "invalid bulk length"),
        ("*1\r\n$-1\r\n".to_owned(), "invalid bulk length"),
        ("*1\r\n$536870913\r\n".to_owned(), "invalid bulk length"),
        ("*1\r\n$99999999999999999999\r\n".to_owned(), "invalid bulk length"),
        ("*1\r\n:1\r\n".to_owned(), "expected '$', got ':'"),
        ("*1\r\n\r\n".to_owned(), "expected '$', got ' '"),
        ("GET \"a\r\n".to_owned(), "unbalanced quotes in request"),
        ("GET 'a'b\r\n".to_owned(), "unbalanced quotes in request"),
        (endless("GET "), "too big inline request"),
        (endless("*"), "too big mbulk count string"),
        (endless("*1\r\n$"), "too big bulk count string"),
    ];
    at_each_shard_count(|server| {
        let mut bystander = server.connect();
        for (count, (request, error)) in (1..).zip(&requests) {
            let mut client = server.connect();
            client.write(format!("INCR before\r\n{request}").as_bytes());
            let error = Reply::Error(format!("ERR Protocol error: {error}").into());
            assert_eq!(client.read_to_end(), [Reply::Integer(count), error], "{request:.40}");
            assert_eq!(bystander.call("PING"), "+PONG");
        }
    });
}

#[test]
fn nothing_runs_after_a_protocol_error_or_quit() {
    at_each_shard_count(|server| {
        for (ending, reply) in [("*x", "-\"ERR Protocol error: ..."), ("QUIT", "+OK")] {
            let mut client = server.connect();
            client.write(format!("MSET a 1 b 1 c 1\r\n{ending}\r\nSET late 1\r\n").as_bytes());
            assert_eq!(client.read_to_end(), ["+OK", reply]);
            assert_eq!(server.connect().call("EXISTS late"), ":0");
        }
    });
}

#[test]
fn a_web_request_cannot_smuggle_commands() {
    let server = Server::start(1);
    for start in ["POST / HTTP/1.1", "Host: localhost"] {
        let mut client = server.connect();
        client.write(format!("{start}\r\n\r\nSET smuggled 1\r\n").as_bytes());
        assert_eq!(client.read_to_end(), Vec::<Reply>::new());
    }
    assert_eq!(server.connect().call("DBSIZE"), ":0");
}

#[test]
fn claimed_lengths_allocate_nothing() {
    const ALLOWANCE: u64 = 64 << 20;
    let server = Server::start(1);
    let mut observer = server.connect();
    let (allocated, resident) = (observer.info_number("used_memory"), resident_bytes(&server));
    let claims =
        ["*2147483647\r\n$3\r\nDEL\r\n", "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$536870912\r\nabc"];
    let claim = |request: &&str| {
        let mut client = server.connect();
        client.write(format!("PING\r\n{request}").as_bytes());
        assert_eq!(client.read(), "+PONG");
        client
    };
    let mut claimants: Vec<_> = claims.iter().cycle().take(20).map(claim).collect();
    assert!(claimants[..2].iter_mut().all(Client::is_quiet));
    assert!(observer.info_number("used_memory") < allocated + ALLOWANCE);
    assert!(resident_bytes(&server) < resident + ALLOWANCE);
}

#[test]
fn a_million_commands_may_be_written_before_any_reply_is_read() {
    const KEYS: i64 = 8;
    const ROUNDS: i64 = 125_000;
    let round: Vec<_> = (0..KEYS).flat_map(|key| encode(&["INCR", &key.to_string()])).collect();
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.write(&round.repeat(ROUNDS as usize));
        for sent in 0..KEYS * ROUNDS {
            assert_eq!(client.read().integer(), sent / KEYS + 1);
        }
    });
}

#[test]
fn large_values_arrive_whole_and_in_order() {
    let mut noise = vec![0; 20 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let values = [4095, 4096, 16_383, 16_384, 65_537, 1 << 20, noise.len()].map(|n| &noise[..n]);
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for value in values {
            let key = value.len().to_string();
            client.write(&encode(&[b"SET", key.as_bytes(), value]));
            client.send(&format!("MGET {key} absent {key}"));
            // The reply must not see a change made while it waits to be sent.
            client.send(&format!("SETRANGE {key} 0 changed"));
        }
        for value in values {
            let bulk = || Reply::Bulk(value.to_vec());
            assert_eq!(client.read(), "+OK");
            let intact = client.read().items() == [bulk(), Reply::Nil, bulk()];
            assert!(intact, "a value of {} bytes came back changed", value.len());
            assert_eq!(client.read().integer(), value.len() as i64);
        }
    });
}

#[test]
fn reading_part_of_a_long_string_does_not_make_edits_copy_it() {
    const LEN: u64 = 8 << 20;
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run([format!("SETRANGE long {LEN} x")]);
        let before = client.info_number("used_memory_peak");
        client.pipeline(["GETRANGE long 0 20000", "SETRANGE long 5 y"].repeat(20));
        assert!(client.info_number("used_memory_peak") < before + LEN);
    });
}

#[test]
fn commands_wait_while_their_client_leaves_large_replies_unread() {
    const COMMANDS: usize = 12_000;
    let key = "k".repeat(40);
    let requests = format!("LINDEX {key} 0\r\n").repeat(COMMANDS);
    at_each_shard_count(|server| {
        let (mut observer, mut client) = (server.connect(), server.connect());
        observer.call_args(&["RPUSH", &key, &"v".repeat(64 << 10)]);
        client.write(requests.as_bytes());
        let mut hits = 0;
        wait_until("the commands stop", || {
            thread::sleep(Duration::from_millis(50));
            let earlier = std::mem::replace(&mut hits, observer.info_number("keyspace_hits"));
            hits > 0 && hits == earlier
        });
        assert!(hits < COMMANDS as u64 / 2, "{hits} ran");
        wait_until("they go on", || {
            (0..100).for_each(|_| assert_eq!(client.read().bytes().len(), 64 << 10));
            observer.info_number("keyspace_hits") > hits
        });
    });
}

#[test]
fn a_command_may_have_very_many_arguments() {
    let keys: Vec<_> = (0..50_000).map(|n| n.to_string()).collect();
    let pairs: Vec<_> = keys.iter().map(|key| format!("{key} {key}")).collect();
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run([format!("MSET {}", pairs.join(" "))]);
        let values = client.call(&format!("MGET {}", keys.join(" ")));
        assert!(values.items().iter().map(Reply::text).eq(&keys));
    });
}

#[test]
fn a_half_closed_connection_still_gets_its_replies() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.write(&b"INCR a\r\nINCR b\r\nINCR c\r\n".repeat(300));
        client.write(b"*2\r\n$4\r\nINCR\r\n$1\r\n");
        let counts = client.hang_up();
        assert!(counts.iter().map(Reply::integer).eq((1..=300).flat_map(|n| [n; 3])), "{counts:?}");
    });
}

#[test]
fn clients_that_vanish_with_replies_pending_harm_nobody() {
    at_each_shard_count(|server| {
        let mut stayer = server.connect();
        stayer.run(["SETRANGE big 999999 x"]);
        for _ in 0..20 {
            server.connect().write(&b"GET big\r\nMGET a b c d\r\n".repeat(20));
        }
        wait_until("they are gone", || stayer.info_number("connected_clients") == 1);
        assert_eq!(stayer.call("STRLEN big"), ":1000000");
    });
}

#[test]
fn a_change_of_protocol_or_database_applies_from_its_place_in_a_pipeline() {
    at_each_shard_count(|server| {
        let steps = [
            ("GET k", "nil"),
            ("HELLO 3", "{...}"),
            ("MGET k j i", "[null null null]"),
            ("SELECT 1", "+OK"),
            ("SET k one", "+OK"),
            ("SELECT 99", "-\"ERR DB index is out of range\""),
            ("MGET k j i", "[\"one\" null null]"),
            ("RESET", "+RESET"),
            ("GET k", "nil"),
        ];
        let replies = server.connect().pipeline(steps.map(|(command, _)| command));
        assert_eq!(replies, steps.map(|(_, reply)| reply));
    });
}

#[test]
fn a_unix_socket_reaches_the_same_data() {
    let server = Launch::skerry(4).flags(&["--unixsocket", "local.sock"]).start();
    server.connect().run(["SET k v"]);
    let mut client = Client::try_unix(&server.dir().join("local.sock")).unwrap();
    assert_eq!(client.call("GET k"), "\"v\"");
}

#[test]
fn ipv6_reaches_the_same_data() {
    let launch = Launch::skerry(4).flags(&["--bind", "127.0.0.1", "::1"]);
    if TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_err() {
        // On a host without IPv6 the address cannot be honoured, which must stop the start.
        return assert!(!launch.spawn().wait_for_exit().success());
    }
    let server = launch.start();
    server.connect().run(["SET k v"]);
    let mut client = Client::try_tcp((Ipv6Addr::LOCALHOST, server.port())).unwrap();
    assert_eq!(client.call("GET k"), "\"v\"");
}

/// The server changes how it receives when large arguments start, and again when they stop.
#[test]
fn large_and_small_arguments_mix_in_one_pipeline() {
    at_each_shard_count(|server| {
        let (mut client, mut rng) = (server.connect(), fastrand::Rng::with_seed(7));
        let sizes =
            (0..120).map(|at| if at % 40 < 6 { rng.usize(..3 << 20) } else { rng.usize(..20_000) });
        let values: Vec<Vec<u8>> =
            sizes.map(|size| (0..size).map(|at| (at % 251 + size) as u8).collect()).collect();
        for value in &values {
            client.write(&[encode(&[b"SET", &b"k"[..], value]), b"GET k\r\n".to_vec()].concat());
        }
        let replies = client.hang_up();
        assert!(replies.iter().skip(1).step_by(2).map(Reply::bytes).eq(&values));
    });
}

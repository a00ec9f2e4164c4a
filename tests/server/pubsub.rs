//! The order of messages among concurrent clients, and what becomes of subscribers.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::support::{Client, Launch, Reply, Server, at_each_shard_count, wait_until};

const SHARDS: usize = 4;
const PUBLISHERS: usize = 4;
const PIPELINES: usize = 40;
const DEPTH: usize = 10;

fn subscriber(server: &Server, command: &str) -> Client {
    let mut client = server.connect();
    assert_eq!(client.call(command).items()[2], ":1");
    client
}

fn payload(message: &Reply) -> &str {
    message.items().last().unwrap().text()
}

/// Has several clients send `commands(label)` for ever higher labels, and checks that subscribers
/// on every core get `each` copies of every label, all in one order that keeps each client's.
fn assert_one_order(server: &Server, each: usize, commands: impl Fn(&str) -> Vec<String> + Sync) {
    let subscribers = [(); SHARDS].map(|()| subscriber(server, "PSUBSCRIBE *"));
    let label = |publisher, serial| format!("{publisher}:{serial}");
    thread::scope(|scope| {
        for publisher in 0..PUBLISHERS {
            let (mut client, commands) = (server.connect(), &commands);
            scope.spawn(move || {
                for first in (0..PIPELINES * DEPTH).step_by(DEPTH) {
                    client.run((first..first + DEPTH).flat_map(|n| commands(&label(publisher, n))));
                }
            });
        }
    });
    let orders = subscribers.map(|mut client| {
        let messages = (0..PUBLISHERS * PIPELINES * DEPTH * each).map(|_| client.read());
        let order: Vec<_> = messages.map(|message| payload(&message).to_owned()).collect();
        assert_eq!(client.call("PING"), r#"["pong" ""]"#);
        order
    });
    assert!(orders.iter().all(|order| *order == orders[0]));
    for publisher in 0..PUBLISHERS {
        let own = orders[0].iter().filter(|text| text.starts_with(&format!("{publisher}:")));
        let sent = (0..PIPELINES * DEPTH * each).map(|n| label(publisher, n / each));
        assert!(own.cloned().eq(sent));
    }
}

#[test]
fn concurrent_publishers_are_heard_in_one_order() {
    assert_one_order(&Server::start(SHARDS), 1, |label| vec![format!("PUBLISH c{label} {label}")]);
}

#[test]
fn notifications_from_every_shard_keep_their_place_among_publishes() {
    let server = Launch::skerry(SHARDS).flags(&["--notify-keyspace-events", "EA"]).start();
    assert_one_order(&server, 3, |label| {
        vec![format!("SET {label} v"), format!("PUBLISH c {label}"), format!("DEL {label}")]
    });
}

#[test]
fn a_message_follows_the_write_before_it() {
    let server = Server::start(SHARDS);
    let (mut listener, mut reader) = (subscriber(&server, "SUBSCRIBE done"), server.connect());
    let mut writer = server.connect();
    for key in 0..200 {
        writer.write(format!("SET {key} v\r\nPUBLISH done {key}\r\n").as_bytes());
        assert_eq!(reader.call(&format!("EXISTS {}", payload(&listener.read()))), ":1");
    }
}

#[test]
fn messages_come_only_between_the_confirmations_and_without_gaps() {
    let server = Server::start(SHARDS);
    let (mut publisher, done) = (server.connect(), AtomicBool::new(false));
    let come_and_go = |mut client: Client| {
        for _ in 0..50 {
            client.write(b"SUBSCRIBE c\r\nUNSUBSCRIBE c\r\nECHO out\r\n");
            assert_eq!(client.read(), r#"["subscribe" "c" :1]"#);
            let heard = std::iter::repeat_with(|| client.read());
            let messages = heard.take_while(|reply| *reply != r#"["unsubscribe" "c" :0]"#);
            let serials: Vec<u64> = messages.map(|it| payload(&it).parse().unwrap()).collect();
            assert!(serials.windows(2).all(|pair| pair[0] + 1 == pair[1]), "{serials:?}");
            assert_eq!(client.read(), r#""out""#);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            for first in (0..200_000).step_by(DEPTH).take_while(|_| !done.load(Relaxed)) {
                publisher.run((first..first + DEPTH).map(|n| format!("PUBLISH c {n}")));
            }
        });
        let threads = [(); SHARDS].map(|()| scope.spawn(|| come_and_go(server.connect())));
        let outcomes = threads.map(|thread| thread.join());
        done.store(true, Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
}

#[test]
fn a_clients_own_messages_follow_the_reply_to_their_command() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["HELLO 3", "SUBSCRIBE c"]);
        client.write(b"PUBLISH c 1\r\nMGET a b c\r\nPUBLISH c 2\r\nRESET\r\nPUBLISH c 3\r\n");
        let (first, second) = (r#">["message" "c" "1"]"#, r#">["message" "c" "2"]"#);
        for expected in [":1", first, "[null null null]", ":1", second, "+RESET", ":0"] {
            assert_eq!(client.read(), expected);
        }
    });
}

#[test]
fn large_and_small_messages_arrive_whole() {
    at_each_shard_count(|server| {
        let mut listener = subscriber(server, "SUBSCRIBE c");
        let texts = [1, 100_000, 2, 20_000].map(|len| "m".repeat(len));
        server.connect().run(texts.iter().map(|text| format!("PUBLISH c {text}")));
        assert!(texts.iter().all(|text| payload(&listener.read()) == text));
    });
}

#[test]
fn subscriptions_end_with_their_connection() {
    at_each_shard_count(|server| {
        let mut admin = server.connect();
        let [gone, mut killed] = [(); 2].map(|()| subscriber(server, "SUBSCRIBE c"));
        assert_eq!(admin.info_number("pubsub_clients"), 2);
        assert_eq!(admin.call("CLIENT LIST TYPE pubsub").text().matches("flags=P").count(), 2);
        drop(gone);
        wait_until("one subscriber is left", || admin.call("PUBSUB NUMSUB c") == r#"["c" :1]"#);
        assert_eq!(admin.pipeline(["CLIENT KILL TYPE pubsub", "PUBLISH c m"]), [":1", ":0"]);
        assert!(killed.read_to_end().is_empty());
        assert_eq!(admin.info_number("pubsub_channels"), 0);
    });
}

#[test]
fn a_subscriber_that_does_not_read_is_dropped() {
    at_each_shard_count(|server| {
        let (mut publisher, _slow) = (server.connect(), subscriber(server, "SUBSCRIBE c"));
        publisher.run(["CONFIG SET client-output-buffer-limit \"pubsub 1mb 0 0\""]);
        let message = "m".repeat(256 << 10);
        wait_until("it is dropped", || publisher.call_args(&["PUBLISH", "c", &message]) == ":0");
        assert_eq!(publisher.info_number("client_output_buffer_limit_disconnections"), 1);
    });
}

#[test]
fn a_subscriber_is_never_idle() {
    let server = Launch::skerry(SHARDS).flags(&["--timeout", "1"]).start();
    let mut listener = subscriber(&server, "SUBSCRIBE c");
    assert!(server.connect().read_to_end().is_empty());
    assert!(listener.is_quiet());
    assert_eq!(server.connect().call("PUBLISH c m"), ":1");
}

//! Values must pass between Skerry, Redis and Valkey.

use std::fs;

use crate::support::{Client, Launch, Reply, Server};
use crate::{redis, valkey};

const STREAM_HISTORY: [&str; 4] = [
    "XDEL {} 2-2",
    "XGROUP CREATE {} group 0",
    "XREADGROUP GROUP group ann COUNT 1 STREAMS {} >",
    "XREADGROUP GROUP group bob COUNT 9 STREAMS {} >",
];

/// Makes small and large keys of every type, and returns each with the command that reads it.
fn fill(client: &mut Client, field_deadlines: bool) -> Vec<(String, &'static str)> {
    let mut keys = Vec::new();
    for (size, width) in [(3, 1), (3, 50), (100, 1), (2000, 1), (40, 3000)] {
        let word = |n: i64| format!("{}{n}", "word".repeat(width));
        let int = |n: i64| (n.pow(5) * (1 - n % 2 * 2)).to_string();
        let either = |n: i64| if n % 3 == 0 { int(n) } else { word(n) };
        let kinds: [(_, _, &dyn Fn(i64) -> String); 6] = [
            ("APPEND", "GET {}", &word),
            ("RPUSH", "LRANGE {} 0 -1", &either),
            ("SADD", "SORT {} ALPHA", &int),
            ("SADD", "SORT {} ALPHA", &either),
            ("ZADD", "ZRANGE {} 0 -1 WITHSCORES", &|n| format!("{n}.25 {}", either(n))),
            ("HSET", "HGETALL {}", &|n| format!("{n} {}", either(n))),
        ];
        for (add, read, element) in kinds {
            let key = format!("key:{}", keys.len());
            client.run((0..size).map(|n| format!("{add} {key} {}", element(n))));
            if add == "HSET" && field_deadlines {
                client.run((0..2).map(|n| format!("HEXPIREAT {key} 410244480{n} FIELDS 1 {n}")));
                keys.push((key.clone(), "HPEXPIRETIME {} FIELDS 3 0 1 2"));
            }
            keys.push((key, read));
        }
        let key = format!("key:{}", keys.len());
        client.run(
            (1..=size).map(|n| format!("XADD {key} {n}-{} f{} {}", n % 7, n % 5 / 4, either(n))),
        );
        client.run(STREAM_HISTORY[..width.min(4)].iter().map(|it| it.replace("{}", &key)));
        keys.extend(["XRANGE {} - +", "XINFO GROUPS {}"].map(|read| (key.clone(), read)));
    }
    keys
}

fn contents(client: &mut Client, key: &str, read: &str) -> Vec<String> {
    let reply = client.call(&read.replace("{}", key));
    assert!(!reply.is_error() && !reply.is_null(), "{read}: {reply}");
    if !read.starts_with("HGETALL") {
        return vec![reply.to_string()];
    }
    let mut pairs: Vec<_> = reply.items().chunks(2).map(|it| format!("{it:?}")).collect();
    pairs.sort();
    pairs
}

/// Copies every key by DUMP and RESTORE, or else by MIGRATE, and compares the two ends.
fn transfer(source: &Server, target: &Server, field_deadlines: bool, by_migrate: bool) {
    let (mut from, mut to) = (source.connect(), target.connect());
    [&mut from, &mut to].into_iter().for_each(|client| client.run(["FLUSHALL"]));
    for (key, read) in fill(&mut from, field_deadlines) {
        let reply: Reply = if by_migrate {
            from.call(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000 COPY REPLACE", target.port()))
        } else {
            let payload = from.call_args(&["DUMP", &key]);
            to.call_args(&[b"RESTORE", key.as_bytes(), b"0", payload.bytes(), b"REPLACE"])
        };
        assert_eq!(reply, "+OK", "{key}");
        assert!(contents(&mut from, &key, read) == contents(&mut to, &key, read), "{key}: {read}");
    }
}

#[test]
fn values_pass_to_and_from_redis_with_their_encodings() {
    let (real, ours) = (redis().start(), Server::start(4));
    for (source, target, by_migrate) in
        [(&real, &ours, false), (&ours, &real, false), (&real, &ours, true), (&ours, &real, true)]
    {
        transfer(source, target, true, by_migrate);
        let mut clients = [source.connect(), target.connect()];
        for key in clients[0].call("KEYS *").items().iter().map(Reply::text) {
            let [wanted, got] =
                clients.each_mut().map(|it| it.call_args(&["OBJECT", "ENCODING", key]));
            // A string that APPEND made is raw however short it is.
            assert!(wanted == got || wanted == "\"raw\"", "{key}: {got}, not {wanted}");
        }
    }
}

#[test]
fn values_pass_to_and_from_valkey() {
    let (real, ours) = (valkey().flags(&["--locale-collate", "C"]).start(), Server::start(4));
    for by_migrate in [false, true] {
        transfer(&real, &ours, true, by_migrate);
        transfer(&ours, &real, false, by_migrate);
    }
}

/// Saves on one server, loads the file on the other, and compares their digests.
fn hand_over_dump(source: Launch, target: Launch, field_deadlines: bool) {
    let start = |launch: Launch| launch.flags(&["--enable-debug-command", "yes"]).start();
    let (source, mut target) = (start(source), start(target));
    let mut from = source.connect();
    fill(&mut from, field_deadlines);
    from.run((0..9000).map(|n| format!("ZADD steps {n} {n}")));
    from.run(["ZADD scores -inf a 1e17 b 1e-7 c 123456789012345678 d 50000000000 e"]);
    from.run([
        "FUNCTION LOAD \"#!lua name=a\\nredis.register_function('f', function() return 7 end)\"",
    ]);
    from.run(["SELECT 9", "DEBUG POPULATE 5000", "EXPIRE key:1 1000", "SAVE"]);
    fs::copy(source.dir().join("dump.rdb"), target.dir().join("dump.rdb")).unwrap();
    target.restart();
    let mut to = target.connect();
    assert_eq!(to.call("DEBUG DIGEST"), from.call("DEBUG DIGEST"));
    assert_eq!(to.call("FCALL f 0"), ":7");
}

#[test]
fn dumps_pass_to_and_from_both_servers() {
    hand_over_dump(redis(), Launch::skerry(4), true);
    hand_over_dump(Launch::skerry(4), redis(), true);
    hand_over_dump(valkey(), Launch::skerry(4), false);
    hand_over_dump(Launch::skerry(4), valkey(), false);
}

#[test]
fn migrate_logs_in() {
    let (real, ours) = (redis().start(), Server::start(1));
    let (mut to, mut from) = (real.connect(), ours.connect());
    to.run(["ACL SETUSER mover on >other +@all ~*", "CONFIG SET requirepass secret"]);
    from.run(["SET k v"]);
    let mut migrate = |login| {
        from.call(&format!("MIGRATE 127.0.0.1 {} k 0 30000 COPY REPLACE {login}", real.port()))
    };
    assert_eq!(migrate(""), "-...NOAUTH...");
    assert_eq!(migrate("AUTH wrong"), "-...WRONGPASS...");
    assert_eq!(migrate("AUTH secret"), "+OK");
    assert_eq!(migrate("AUTH2 mover other"), "+OK");
}

#[test]
fn released_entries_and_producers_pass_to_and_from_redis() {
    let (real, ours) = (redis().start(), Server::start(4));
    for (source, target) in [(&real, &ours), (&ours, &real)] {
        let (mut from, mut to) = (source.connect(), target.connect());
        from.run(["DEL s", "XGROUP CREATE s group 0 MKSTREAM", "XSETID s 4102444800000"]);
        from.run((1..=3).map(|n| format!("XADD s IDMP producer {n} * f v")));
        from.run(["XREADGROUP GROUP group ann STREAMS s >"]);
        for change in ["XLEN s", "XNACK s group FAIL IDS 2 4102444800000-3 4102444800000-1"] {
            from.run([change]);
            let payload = from.call("DUMP s");
            assert_eq!(
                to.call_args(&[b"RESTORE", &b"s"[..], b"0", payload.bytes(), b"REPLACE"]),
                "+OK"
            );
            for read in ["XINFO STREAM s FULL", "XADD s IDMP producer 2 * f v"] {
                assert_eq!(to.call(read), from.call(read));
            }
        }
    }
}

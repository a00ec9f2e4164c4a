//! `kill -9` under load.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use super::logging;
use crate::support::{Client, encode, wait_until, words};

const WRITERS: usize = 3;
const DEPTH: u64 = 8;

/// Step `n` of a writer. Its keys are on different shards, and no step may be repeated or skipped.
fn step(writer: usize, n: u64) -> [String; 3] {
    [
        format!("RPUSH list:{writer} {n}"),
        format!("MSET a:{writer} {n} b:{writer} {n} c:{writer} {n}"),
        format!("INCR count:{writer}"),
    ]
}

/// Goes on until the server dies.
fn write(mut client: Client, writer: usize, acknowledged: &AtomicU64) -> std::io::Result<()> {
    client.try_call(&["SELECT", &writer.to_string()])?;
    loop {
        let first = acknowledged.load(SeqCst) + 1;
        let lines = (first..first + DEPTH).flat_map(|n| step(writer, n));
        client.try_write(&lines.flat_map(|line| encode(&words(&line))).collect::<Vec<_>>())?;
        for _ in 0..DEPTH {
            for _ in 0..3 {
                assert!(!client.try_read()?.is_error());
            }
            acknowledged.fetch_add(1, SeqCst);
        }
    }
}

/// Checks that the data is a prefix of what the writer sent, finishes any step that was cut short,
/// and returns the number of steps.
fn check(client: &mut Client, writer: usize, acknowledged: u64) -> u64 {
    client.run([format!("SELECT {writer}")]);
    let [a, b, c, count] = ["a", "b", "c", "count"].map(|name| {
        let value = client.call(&format!("GET {name}:{writer}"));
        if value.is_null() { 0 } else { value.text().parse::<u64>().unwrap() }
    });
    let list = client.call(&format!("LRANGE list:{writer} 0 -1"));
    let len = list.items().len() as u64;
    assert!(list.items().iter().zip(1..).all(|(item, n)| item.text() == n.to_string()));
    assert!(a == b && b == c, "an MSET was torn: {a} {b} {c}");
    assert!(count >= acknowledged, "{acknowledged} steps were acknowledged, and {count} kept");
    assert!(count <= a && a <= len && len <= count + 1, "not a prefix: {len} {a} {count}");
    if len > count {
        client.run(&step(writer, len)[1..]);
    }
    len
}

#[test]
fn every_acknowledged_write_survives_in_order() {
    let (mut server, mut rng) = (logging(2).persistent().start(), fastrand::Rng::with_seed(1));
    let acknowledged: [AtomicU64; WRITERS] = Default::default();
    for round in 0..12 {
        let mut admin = server.connect();
        admin.run([format!("CONFIG SET appendfsync {}", ["everysec", "always", "no"][round % 3])]);
        let target = acknowledged[0].load(SeqCst) + rng.u64(20..300);
        thread::scope(|scope| {
            for (writer, acknowledged) in acknowledged.iter().enumerate() {
                let client = server.connect();
                scope.spawn(move || write(client, writer, acknowledged));
            }
            wait_until("enough is written", || {
                admin.call(["PING", "BGREWRITEAOF", "BGSAVE", "BGREWRITEAOF"][round % 4]);
                acknowledged[0].load(SeqCst) >= target
            });
            server.kill();
        });
        server.restart_as(logging(rng.usize(1..=5)).persistent());
        let mut client = server.connect();
        for (writer, acknowledged) in acknowledged.iter().enumerate() {
            acknowledged.store(check(&mut client, writer, acknowledged.load(SeqCst)), SeqCst);
        }
    }
}

#[test]
fn a_shutdown_writes_what_came_just_before_it() {
    let mut server = logging(4).start();
    server.connect().write(b"SET a 1\r\nMSET b 2 c 3\r\nSHUTDOWN\r\n");
    assert!(server.wait_for_exit().success());
    server.restart();
    assert_eq!(server.connect().call("DBSIZE"), ":3");
}

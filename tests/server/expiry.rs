//! Expired data goes away by itself, and reads as gone until it does.

use std::thread;
use std::time::Duration;

use crate::support::{Launch, SHARD_COUNTS, at_each_shard_count, wait_until};

#[test]
fn untouched_keys_are_reclaimed_in_every_database() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for db in 0..16 {
            client.run([&format!("SELECT {db}"), "SET lasting v", "SET later v EX 3600"]);
            client.run((0..100).map(|n| format!("SET due:{n} v PX {}", 20 + n)));
        }
        wait_until("all are reclaimed", || client.info_number("expired_keys") == 1600);
        for db in 0..16 {
            let counts = client.info(&format!("db{db}")).unwrap();
            assert!(counts.starts_with("keys=2,expires=1,"), "db{db}:{counts}");
        }
    });
}

#[test]
fn a_few_due_keys_are_found_among_many_distant_ones() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run((0..30_000).map(|n| format!("SET later:{n} v EX 3600")));
        client.run((0..100).map(|n| format!("SET due:{n} v PX 50")));
        wait_until("all are reclaimed", || client.info_number("expired_keys") == 100);
        assert_eq!(client.call("DBSIZE"), ":30000");
    });
}

#[test]
fn a_deadline_follows_its_key_and_a_replaced_one_is_forgotten() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let names = ["persisted", "overwritten", "extended", "recreated", "old", "moved", "copied"];
        let create = names.map(|name| format!("SET {name} v PX 1000"));
        let change = [
            "PERSIST persisted",
            "SET overwritten v",
            "EXPIRE extended 3600",
            "DEL recreated",
            "APPEND recreated v",
            "RENAME old new",
            "MOVE moved 1",
            "COPY copied copy DB 2",
            "SET shortened v EX 3600",
            "PEXPIRE shortened 1100",
            "SWAPDB 0 3",
            "SELECT 3",
        ];
        client.run(create.iter().map(String::as_str).chain(change));
        wait_until("all are reclaimed", || client.info_number("expired_keys") >= 5);
        let replies =
            client.pipeline(["DBSIZE", "EXISTS persisted overwritten extended recreated"]);
        assert_eq!(replies, [":4", ":4"]);
        assert_eq!([client.info("db1"), client.info("db2")], [None, None]);
    });
}

#[test]
fn without_the_active_cycle_a_key_expires_when_it_is_read() {
    for shards in SHARD_COUNTS {
        let server = Launch::skerry(shards).flags(&["--enable-debug-command", "yes"]).start();
        let mut client = server.connect();
        client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET read v PX 10", "SET unread v PX 10"]);
        thread::sleep(Duration::from_millis(300));
        let replies = client.pipeline(["DBSIZE", "KEYS *", "GET read", "DBSIZE"]);
        assert_eq!(replies, [":2", "[]", "nil", ":1"]);
        assert_eq!(client.info_number("expired_keys"), 1);
        client.run(["DEBUG SET-ACTIVE-EXPIRE 1"]);
        wait_until("the cycle resumes", || client.call("DBSIZE") == ":0");
    }
}

#[test]
fn untouched_hash_fields_are_reclaimed_wherever_their_hash_has_gone() {
    let fields: Vec<_> = (0..600).map(|n| format!("{n} v")).collect();
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for (db, count) in [(0, 2), (5, 600)] {
            client.run([
                &format!("SELECT {db}"),
                &format!("HSETEX old PX 1000 FIELDS {count} {}", fields[..count].join(" ")),
                "COPY old mixed",
                "HSET mixed lasting v",
                "RENAME old new",
                &format!("MOVE new {}", db + 1),
            ]);
        }
        wait_until("all are reclaimed", || client.info_number("expired_subkeys") == 2 * 602);
        assert_eq!(client.call("HGETALL mixed"), r#"["lasting" "v"]"#);
        assert_eq!([client.info("db1"), client.info("db6")], [None, None]);
    });
}

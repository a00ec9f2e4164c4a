//! Which keys go.

use std::thread;
use std::time::Duration;

use super::{MB, allow, count, fill, for_each, is_refusal, squeeze};
use crate::support::{Client, Launch, SHARD_COUNTS, at_each_shard_count};

/// Makes sure that what happens next has a later stamp.
fn tick() {
    thread::sleep(Duration::from_millis(40));
}

fn start_afresh(client: &mut Client, policy: &str) {
    client.run(["FLUSHALL", &format!("CONFIG SET maxmemory 0 maxmemory-policy {policy}")]);
    crate::support::wait_until("all is freed", || {
        client.info_number("lazyfree_pending_objects") == 0
    });
}

#[test]
fn each_policy_keeps_the_keys_that_it_favours() {
    let cases = [
        ("allkeys-lru", "STRLEN", ""),
        ("allkeys-lfu", "STRLEN", ""),
        ("allkeys-lrm", "APPEND", "x"),
        ("volatile-lru", "STRLEN", ""),
        ("volatile-lfu", "STRLEN", ""),
        ("volatile-lrm", "APPEND", "x"),
        ("volatile-ttl", "EXPIRE", "9000"),
    ];
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["CONFIG SET lfu-decay-time 0"]);
        for (policy, favour, argument) in cases {
            start_afresh(&mut client, policy);
            for (prefix, keys) in [("hot", 1000), ("cold", 5000)] {
                for_each(&mut client, 0..keys, |n| format!("SETEX {prefix}:{n} 1000 {n:0300}"));
            }
            tick();
            for_each(&mut client, 0..1000, |n| format!("{favour} hot:{n} {argument}"));
            if policy.ends_with("lrm") {
                tick();
                for_each(&mut client, 0..5000, |n| format!("STRLEN cold:{n}"));
            }
            squeeze(&mut client, MB / 2);
            assert_eq!(count(&mut client, "hot"), 1000, "{policy}");
            // Spare buffers, which a limit frees, may make some of the room.
            let cold = count(&mut client, "cold");
            assert!((3000..4800).contains(&cold), "{policy} keeps {cold}");
        }
    });
}

#[test]
fn volatile_policies_refuse_writes_once_no_key_has_a_deadline() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for order in ["lru", "lfu", "lrm", "ttl", "random"] {
            start_afresh(&mut client, "noeviction");
            client.run(["HSETEX fields:0 EX 1000 FIELDS 1 f v"]);
            for_each(&mut client, 0..100, |n| format!("SET volatile:{n} {n:01000} EX 1000"));
            allow(&mut client, &format!("volatile-{order}"), MB / 4);
            let write = |n| client.call(&format!("SETRANGE lasting:{n} 9999 x"));
            let accepted = (0..100).map(write).position(|reply| is_refusal(&reply)).unwrap();
            let counts = ["volatile", "lasting", "fields"].map(|it| count(&mut client, it));
            assert_eq!(counts, [0, accepted, 1], "{order}");
        }
    });
}

#[test]
fn a_few_large_keys_go_oldest_first_whatever_their_shards_and_databases() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        allow(&mut client, "allkeys-lru", 8 * MB + MB / 2);
        for number in 0..24 {
            client.run([format!("SELECT {}", number % 3)]);
            fill(&mut client, "key", number..number + 1, MB as usize);
            tick();
        }
        for number in 0..24 {
            client.run([format!("SELECT {}", number % 3)]);
            assert_eq!(client.call(&format!("EXISTS key:{number}")).integer() == 1, number >= 16);
        }
    });
}

#[test]
fn a_small_busy_database_loses_nothing_to_a_large_idle_one() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        start_afresh(&mut client, "allkeys-lru");
        fill(&mut client, "cold", 0..8000, 500);
        tick();
        client.run(["SELECT 1"]);
        fill(&mut client, "hot", 0..20, 20_000);
        squeeze(&mut client, 3 * MB);
        assert_eq!(count(&mut client, "hot"), 20);
    });
}

#[test]
fn usage_is_reported_restored_and_saved() {
    let cases = [
        ("allkeys-lru", "IDLETIME", "FREQ", 100_000),
        ("allkeys-lru", "IDLETIME", "FREQ", 1000),
        ("allkeys-lfu", "FREQ", "IDLETIME", 200),
    ];
    for (shards, (policy, kept, other, figure)) in SHARD_COUNTS.into_iter().cycle().zip(cases) {
        let flags = ["--maxmemory-policy", policy, "--lfu-decay-time", "0", "--appendonly", "no"];
        let mut server = Launch::skerry(shards).flags(&flags).start();
        let mut client = server.connect();
        client.run(["SET short v EX 1000", "SETRANGE long 100000 x"]);
        for_each(&mut client, 0..5000, |n| format!("RPUSH list {n}"));
        let keys = ["short", "long", "list"];
        for key in keys {
            let (payload, figure) = (client.call(&format!("DUMP {key}")), figure.to_string());
            let words = ["RESTORE", key, "9000000", "", "REPLACE", kept, &figure];
            let mut args = words.map(str::as_bytes);
            args[3] = payload.bytes();
            assert_eq!(client.call_args(&args), "+OK");
        }
        client.run(["SAVE"]);
        server.restart();
        let mut client = server.connect();
        for key in keys {
            let found = client.call(&format!("OBJECT {kept} {key}")).integer();
            assert!((figure..figure + 60).contains(&found), "{key}: {found}");
            assert!(client.call(&format!("OBJECT {other} {key}")).is_error());
        }
    }
}

#[test]
fn a_frequency_starts_at_five_and_counts_uses() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["CONFIG SET maxmemory-policy volatile-lfu lfu-log-factor 0 lfu-decay-time 0"]);
        client.run(["SET key 1"]);
        assert_eq!(client.call("OBJECT FREQ key"), ":5");
        client.run(["GET key", "SET key 2", "TOUCH key", "TYPE key"]);
        client.run(["CLIENT NO-TOUCH ON", "GET key"]);
        assert_eq!(client.call("OBJECT FREQ key"), ":8");
    });
}

//! The limit holds, and refuses only what it must.

use std::thread;

use super::{MB, allow, count, counted, fill, for_each, is_refusal};
use crate::support::{Client, Launch, SHARD_COUNTS, at_each_shard_count, wait_until};

fn make_large_set(client: &mut Client, key: &str, members: usize) {
    let script = "for n = 1, ARGV[1] do redis.call('SADD', KEYS[1], 'member:' .. n) end";
    client.run([format!("EVAL \"{script}\" 1 {key} {members}")]);
}

#[test]
fn without_eviction_writes_are_refused_whole_and_reads_go_on() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["MULTI", "SET a 1", "SET b 1"]);
        let mut other = server.connect();
        allow(&mut other, "noeviction", MB);
        fill(&mut other, "big", 0..1, 2 << 20);
        assert!(client.call("EXEC").to_string().starts_with("-\"EXECABORT"));
        for write in ["SET a 1", "MSET a 1 b 2 c 3 d 4", "LPUSH list a"] {
            assert!(is_refusal(&client.call(write)), "{write}");
        }
        assert!(client.call("EVAL \"redis.call('SET', 'a', 1)\" 0").to_string().contains("OOM"));
        assert_eq!(client.call("DBSIZE"), ":1");
        assert_eq!(client.call("STRLEN big:0").integer(), 2 << 20);
        client.run(["DEL big:0", "SET a 1"]);
    });
}

#[test]
fn memory_that_is_being_freed_refuses_no_write_and_costs_no_key() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for (policy, removal) in [("noeviction", "FLUSHALL"), ("volatile-lru", "DEL set")] {
            client.run(["CONFIG SET maxmemory 0", "FLUSHALL"]);
            make_large_set(&mut client, "set", 100_000);
            let limit = counted(&mut client) - 2 * MB;
            client.run([format!("CONFIG SET maxmemory-policy {policy} maxmemory {limit}")]);
            assert!(is_refusal(&client.call("SET a 1")));
            client.run([removal, "SET a 1 EX 1000", "SET b 1 EX 1000"]);
            wait_until("it is freed", || client.info_number("lazyfree_pending_objects") == 0);
            assert_eq!(client.call("DBSIZE"), ":2");
        }
    });
}

#[test]
fn evicting_one_large_value_spares_the_rest() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["CONFIG SET maxmemory-policy volatile-ttl"]);
        make_large_set(&mut client, "set", 100_000);
        client.run(["EXPIRE set 100"]);
        for_each(&mut client, 0..30, |number| format!("SET small:{number} v EX 1000"));
        super::squeeze(&mut client, 2 * MB);
        assert_eq!((client.call("EXISTS set").integer(), count(&mut client, "small")), (0, 30));
    });
}

#[test]
fn no_write_is_refused_while_clients_churn_through_the_limit() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let limit = allow(&mut client, "allkeys-lru", 8 * MB);
        thread::scope(|scope| {
            for (writer, size) in [20, 700, 3000, 40_000].into_iter().enumerate() {
                let (mut client, keys) = (server.connect(), ((30 << 20) / size).min(15_000));
                scope.spawn(move || fill(&mut client, &writer.to_string(), 0..keys, size));
            }
        });
        wait_until("the limit is met", || counted(&mut client) <= limit + 4096);
        assert!(counted(&mut client) > limit - MB, "too much was evicted");
        client.run(["CONFIG SET maxmemory 0"]);
        let written = 15_000 * 2 + (30 << 20) / 3000 + (30 << 20) / 40_000;
        let kept = client.call("DBSIZE").integer() as u64;
        assert_eq!(kept + client.info_number("evicted_keys"), written);
    });
}

#[test]
fn the_next_command_sees_a_lower_limit() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        fill(&mut client, "key", 0..5000, 200);
        let lower = "CONFIG SET maxmemory-policy allkeys-random maxmemory 1";
        let replies = client.pipeline([lower, "DBSIZE", "SET a 1"]);
        assert_eq!(replies[1], ":0");
        assert!(is_refusal(&replies[2]));
        client.run(["CONFIG SET maxmemory 0", "SET a 1"]);
    });
}

#[test]
fn a_pause_of_writes_puts_eviction_off() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        fill(&mut client, "key", 0..100, 200);
        let lower = "CONFIG SET maxmemory-policy allkeys-lru maxmemory 1";
        client.run(["CLIENT PAUSE 100000 WRITE", lower]);
        assert_eq!(client.call("DBSIZE"), ":100");
        client.run(["CLIENT UNPAUSE"]);
        wait_until("all are evicted", || client.call("DBSIZE") == ":0");
    });
}

#[test]
fn data_saved_at_the_limit_loads_whole_under_it() {
    for shards in SHARD_COUNTS {
        let flags = ["--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"];
        let mut server =
            Launch::skerry(shards).flags(&flags).flags(&["--appendonly", "no"]).start();
        let mut client = server.connect();
        fill(&mut client, "key", 0..40_000, 300);
        client.run(["SAVE"]);
        server.restart();
        let mut client = server.connect();
        let keys = client.call("DBSIZE").integer() as u64;
        assert!((15_000..40_000).contains(&keys), "{keys} keys");
        assert_eq!(client.info_number("rdb_last_load_keys_loaded"), keys);
    }
}

#[test]
fn a_replica_keeps_what_its_primary_keeps_whatever_its_own_limit() {
    at_each_shard_count(|primary| {
        let flags = ["--maxmemory", "1", "--maxmemory-policy", "allkeys-lru"];
        let replica = Launch::skerry(2).flags(&flags).start();
        let (mut client, mut reader) = (primary.connect(), replica.connect());
        reader.run([format!("REPLICAOF 127.0.0.1 {}", primary.port())]);
        wait_until("it is linked", || reader.info("master_link_status").as_deref() == Some("up"));
        allow(&mut client, "allkeys-lru", MB);
        fill(&mut client, "key", 0..3000, 1000);
        client.run(["CONFIG SET maxmemory 0"]);
        assert!((500..1100).contains(&count(&mut client, "key")));
        let kept = client.call("DBSIZE");
        wait_until("it has caught up", || reader.call("EXISTS key:2999") == ":1");
        wait_until("it has the same keys", || reader.call("DBSIZE") == kept);
        assert_eq!(reader.info_number("evicted_keys"), 0);
    });
}

#[test]
fn the_pages_of_deleted_keys_go_back_to_the_system_despite_survivors() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let before = client.info_number("used_memory_rss");
        fill(&mut client, "key", 0..30_000, 2000);
        assert!(client.info_number("used_memory_rss") > before + 50 * MB);
        for_each(&mut client, 0..30_000, |n| format!("{} key:{n}", ["TYPE", "DEL"][1.min(n % 8)]));
        wait_until("it is returned", || client.info_number("used_memory_rss") < before + 22 * MB);
        assert_eq!(client.call("STRLEN key:16"), ":2000");
    });
}

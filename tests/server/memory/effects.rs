//! An eviction is a change like any other.

use super::{MB, allow, count, fill, for_each, squeeze};
use crate::support::{Launch, SHARD_COUNTS, at_each_shard_count, wait_until};

#[test]
fn subscribers_trackers_and_watchers_hear_of_it() {
    at_each_shard_count(|server| {
        let [mut client, mut subscriber, mut tracker, mut watcher] =
            [(); 4].map(|()| server.connect());
        client.run(["CONFIG SET notify-keyspace-events Ee", "SET key v"]);
        subscriber.run(["SUBSCRIBE __keyevent@0__:evicted"]);
        watcher.run(["WATCH key"]);
        tracker.run(["HELLO 3", "CLIENT TRACKING ON NOLOOP", "GET key"]);
        tracker.run(["CONFIG SET maxmemory-policy allkeys-lru maxmemory 1"]);
        assert_eq!(subscriber.read().items()[2].text(), "key");
        assert_eq!(tracker.read().items()[1].items()[0].text(), "key");
        client.run(["CONFIG SET maxmemory 0"]);
        assert!(watcher.pipeline(["MULTI", "PING", "EXEC"])[2].is_null());
        assert_eq!(client.info_number("evicted_keys"), 1);
    });
}

#[test]
fn evicted_keys_stay_gone_after_a_crash() {
    for shards in SHARD_COUNTS {
        let mut server = Launch::skerry(shards).flags(&["--appendonly", "yes"]).start();
        let mut client = server.connect();
        allow(&mut client, "allkeys-random", MB);
        fill(&mut client, "key", 0..10_000, 300);
        client.run(["CONFIG SET maxmemory 0"]);
        let data = client.data();
        assert!((1000..4000).contains(&data.len()), "{} keys", data.len());
        server.restart();
        assert!(server.connect().data() == data);
    }
}

#[test]
fn a_running_snapshot_keeps_the_keys_that_are_evicted() {
    for shards in SHARD_COUNTS {
        let mut server = Launch::skerry(shards).flags(&["--appendonly", "no"]).start();
        let mut client = server.connect();
        fill(&mut client, "key", 0..20_000, 100);
        client.run(["BGSAVE", "CONFIG SET maxmemory-policy allkeys-lru maxmemory 1"]);
        wait_until("all are evicted", || client.call("DBSIZE") == ":0");
        wait_until("it is saved", || client.info_number("rdb_bgsave_in_progress") == 0);
        server.restart();
        assert_eq!(server.connect().call("DBSIZE"), ":20000");
    }
}

#[test]
fn large_values_that_a_snapshot_still_needs_cost_no_further_keys() {
    let adds = ["'SADD', KEYS[1]", "'RPUSH', KEYS[1]", "'XADD', KEYS[1], '*', 'field'"];
    for (shards, add) in SHARD_COUNTS.into_iter().flat_map(|it| adds.map(|add| (it, add))) {
        let server = Launch::skerry(shards).flags(&["--appendonly", "no"]).start();
        let mut client = server.connect();
        let script = format!("for n = 1, 1000 do redis.call({add}, string.rep('x', 300) .. n) end");
        for_each(&mut client, 0..16, |number| format!("EVAL \"{script}\" 1 key:{number}"));
        let size = client.call("MEMORY USAGE key:0").integer() as u64;
        let uncounted = client.info_number("mem_not_counted_for_evict");
        client.run(["CONFIG SET rdb-key-save-delay 10000000", "BGSAVE"]);
        wait_until("the cut", || client.info_number("mem_not_counted_for_evict") > uncounted);
        allow(&mut client, "allkeys-lru", MB);
        squeeze(&mut client, 3 * size);
        let kept = count(&mut client, "key");
        assert!((10..16).contains(&kept), "{kept} keys are left after {add}");
    }
}

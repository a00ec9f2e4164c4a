//! An eviction is a change like any other.

use super::{MB, allow, fill};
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

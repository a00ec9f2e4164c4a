//! Skerry as primary and as replica: full and partial syncs, and what a replica's readers see.

mod faults;
mod peers;
mod roles;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use peers::Tap;

use crate::support::tls::Authority;
use crate::support::{Client, Launch, Reply, ReservedPort, Server, files, wait_until};

fn launch(shards: usize) -> Launch {
    Launch::skerry(shards).flags(&["--enable-debug-command", "yes"])
}

fn with_aof(shards: usize) -> Launch {
    launch(shards).flags(&["--appendonly", "yes"])
}

/// A primary, and a replica that is following it.
fn pair(primary: Launch, replica: Launch) -> (Server, Server) {
    let (primary, replica) = (primary.start(), replica.start());
    replica.follow(&primary);
    (primary, replica)
}

#[track_caller]
fn assert_same(replica: &Server, primary: &Server) {
    replica.catch_up_with(primary);
    assert_eq!(replica.ask("DEBUG DIGEST"), primary.ask("DEBUG DIGEST"));
    assert_eq!(replica.field("unexpected_error_replies"), "0");
}

/// How many full syncs and partial ones a server has given.
fn syncs(server: &Server) -> [u64; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| server.connect().info_number(field))
}

/// Has `write` called with 1, 2, 3 and so on for as long as `during` runs.
fn while_writing(server: &Server, write: impl Fn(&mut Client, u64) + Sync, during: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let (_stop, mut client) = (Stop(&is_over), server.connect());
        let steps = (1..).take_while(|_| !is_over.load(Relaxed));
        let write = &write;
        scope.spawn(move || steps.for_each(|step| write(&mut client, step)));
        during();
    });
}

#[test]
fn a_full_sync_carries_large_values_that_change_meanwhile() {
    const FILL: &str = "for i = 1, 12000 do local v = string.rep('v', 30) .. i \
        redis.call('HSET', 'hash', i, v) redis.call('SADD', 'set', v) \
        redis.call('ZADD', 'zset', i, v) redis.call('RPUSH', 'list', v) end";
    for (from, to) in [(1, 3), (4, 1)] {
        let (primary, replica) = (launch(from).start(), launch(to).start());
        primary.connect().run([
            "DEBUG POPULATE 10000",
            &format!("EVAL \"{FILL}\" 0"),
            "SETRANGE long 3000000 end",
            "FUNCTION LOAD \"#!lua name=lib\\nredis.register_function{function_name='f', \
             callback=function() return 7 end, flags={'no-writes'}}\"",
        ]);
        replica.connect().run(["SET stale 1"]);
        let change = |client: &mut Client, n: u64| {
            let (old, new) = if n % 2 == 1 { ("set", "moved") } else { ("moved", "set") };
            client.run([
                format!("HDEL hash {n}"),
                format!("RENAME {old} {new}"),
                format!("APPEND key:{n} +"),
                format!("ZINCRBY zset 1 {n}"),
                "LMOVE list list LEFT RIGHT".into(),
            ]);
        };
        while_writing(&primary, change, || {
            replica.point_at(primary.port());
            replica.await_field("master_link_status", "up");
        });
        assert_same(&replica, &primary);
        assert_eq!(replica.ask("FCALL f 0"), "7");
        assert_eq!(syncs(&primary), [1, 0]);
        assert!(files(primary.dir()).is_empty() && files(replica.dir()).is_empty());
    }
}

#[test]
fn readers_of_a_replica_see_the_order_and_whole_transactions() {
    let (primary, replica) = pair(launch(3), launch(4));
    let write = |client: &mut Client, n| {
        let each =
            |keys: &str| keys.chars().map(|key| format!("SET {key} {n}")).collect::<Vec<_>>();
        client.run([vec!["MULTI".into()], each("abcd"), vec!["EXEC".into()], each("ef")].concat());
    };
    while_writing(&primary, write, || {
        let mut reader = replica.connect();
        wait_until("the replica has many writes", || {
            let read = |reply: &Reply| match reply.is_null() {
                true => 0,
                false => reply.text().parse::<u64>().unwrap(),
            };
            let replies = reader.pipeline(["MGET a b c d e f"; 50]);
            let seen = replies.iter().map(|it| it.items().iter().map(read).collect::<Vec<_>>());
            seen.fold(false, |_, seen| {
                assert!(seen[..4] == [seen[0]; 4] && seen[3] >= seen[4] && seen[4] >= seen[5]);
                seen[5] > 500
            })
        });
    });
}

#[test]
fn a_cut_link_resumes_while_the_backlog_reaches() {
    let (primary, replica) = pair(launch(2).flags(&["--repl-backlog-size", "100kb"]), launch(3));
    let mut client = primary.connect();
    client.run(["SELECT 5", "INCR n"]);
    replica.catch_up_with(&primary);
    client.run(["CLIENT KILL TYPE replica", "INCR n"]);
    assert_same(&replica, &primary);
    assert_eq!(syncs(&primary), [1, 1]);

    replica.point_at(ReservedPort::new().number);
    primary.await_field("connected_slaves", "0");
    (0..40).for_each(|n| client.run([format!("SET {n} {}", "x".repeat(10_000))]));
    assert!(client.info_number("repl_backlog_histlen") < 200_000);
    replica.follow(&primary);
    assert_same(&replica, &primary);
    assert_eq!((syncs(&primary), client.info_number("sync_partial_err")), ([2, 1], 1));
}

#[test]
fn a_clean_restart_of_either_end_needs_no_full_sync() {
    for aof in ["yes", "no"] {
        let saving = |shards| launch(shards).persistent().flags(&["--appendonly", aof]);
        let mut primary = saving(2).start();
        let port = primary.port().to_string();
        let mut replica = saving(3).flags(&["--replicaof", "127.0.0.1", &port]).start();
        replica.catch_up_with(&primary);
        let mut client = primary.connect();
        client.run([
            "DEBUG SET-ACTIVE-EXPIRE 0",
            "SELECT 6",
            "SET brief 1 PX 1",
            "INCR n",
            "WAIT 1 0",
        ]);
        replica.terminate();
        client.run(["INCR n"]);
        replica.restart();
        assert_same(&replica, &primary);
        assert_eq!(syncs(&primary), [1, 1]);

        primary.terminate();
        primary.restart();
        replica.catch_up_with(&primary);
        wait_until("the expired key is deleted", || replica.field("db6").starts_with("keys=1,"));
        primary.connect().run(["SELECT 6", "INCR n", "WAIT 1 0"]);
        assert_eq!(syncs(&primary), [0, 1]);

        // Its files have moved on from its last shutdown, or else have gone back to it.
        replica.restart();
        assert_same(&replica, &primary);
    }
}

#[test]
fn a_chain_shares_offsets_and_survives_a_promotion() {
    let (first, second) = pair(launch(2), launch(3));
    let (mut client, third) = (first.connect(), launch(1).start());
    client.run(["SELECT 2", "SET a 1", "MULTI", "SET b 1", "SELECT 7", "SET c 1", "EXEC"]);
    second.catch_up_with(&first);
    // The stream will not say again which database it is in.
    third.follow(&second);
    client.run(["SET d 1"]);
    assert_same(&third, &first);

    second.connect().run(["REPLICAOF NO ONE", "SET e 1"]);
    assert_eq!(second.field("master_replid2"), first.field("master_replid"));
    first.follow(&second);
    [&first, &third].into_iter().for_each(|replica| assert_same(replica, &second));
    assert_eq!(syncs(&second), [1, 2]);

    first.connect().run(["REPLICAOF NO ONE", "SET strayed 1"]);
    first.follow(&second);
    assert_eq!((first.ask("EXISTS strayed").as_str(), syncs(&second)), ("0", [2, 2]));
}

#[test]
fn messages_go_only_to_replicas_and_scripts_choose() {
    const SCRIPT: &str = "redis.set_repl(redis.REPL_AOF) redis.call('SET', 'disk', 1) \
        redis.set_repl(redis.REPL_REPLICA) redis.call('SET', 'wire', 1) \
        redis.set_repl(redis.REPL_ALL) redis.call('SET', 'both', 1)";
    let mut server = with_aof(4).start();
    let (mut tap, mut client) = (Tap::attach(&server), server.connect());
    client.run(["SELECT 3", &format!("EVAL \"{SCRIPT}\" 0"), "PUBLISH news hello", "SET last 1"]);
    let sent = "MULTI, SELECT 3, SET wire 1, SET both 1, EXEC, PUBLISH news hello, SET last 1";
    assert_eq!(tap.commands(7), sent);
    let on_disk = files(server.dir()).into_values().flatten().collect::<Vec<_>>();
    assert!(!String::from_utf8_lossy(&on_disk).contains("PUBLISH"));
    server.restart();
    let kept = server.connect().pipeline(["SELECT 3", "EXISTS disk both last", "EXISTS wire"]);
    assert_eq!((kept[1].integer(), kept[2].integer()), (3, 0));
}

#[test]
fn the_primary_alone_expires_keys_and_fields() {
    let (primary, replica) = (launch(2).start(), launch(3).start());
    let mut client = primary.connect();
    client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "HSET h old 1 new 2", "HPEXPIRE h 1 FIELDS 1 old"]);
    replica.follow(&primary);
    client.run(["SET a 1 PX 20", "SET b 1 PX 20"]);
    replica.catch_up_with(&primary);
    wait_until("the key is hidden", || replica.ask("EXISTS a b") == "0");
    let mut reader = replica.connect();
    assert!(reader.call("HGET h old").is_null());
    assert_eq!(reader.call("HRANDFIELD h 5"), reader.call("HKEYS h"));
    assert_eq!(reader.call("KEYS *"), reader.call("SCAN 0 COUNT 100").items()[1]);
    assert_eq!(reader.call("RANDOMKEY").text(), "h");
    reader.run(["DEBUG RELOAD"]);
    let sizes = || [replica.ask("DBSIZE"), replica.ask("HLEN h")];
    assert_eq!(sizes(), ["3", "2"]);

    client.run(["GET a", "HGET h old"]);
    replica.catch_up_with(&primary);
    assert_eq!(sizes(), ["2", "1"]);
    reader.run(["REPLICAOF NO ONE"]);
    wait_until("its own cycle deletes the rest", || replica.ask("DBSIZE") == "1");
}

#[test]
fn each_expired_field_has_an_hdel_of_its_own() {
    let server = launch(2).start();
    let (mut tap, mut client) = (Tap::attach(&server), server.connect());
    client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "HSETEX h PX 1 FIELDS 2 a 1 b 2", "DEBUG SLEEP 0.01"]);
    client.run(["HGETEX h FIELDS 2 a b"]);
    assert!(tap.commands(6).ends_with("MULTI, HDEL h a, HDEL h b, EXEC"));
}

#[test]
fn a_reload_drops_no_key_behind_the_back_of_the_log() {
    let (mut primary, replica) = pair(with_aof(2), launch(3));
    let mut client = primary.connect();
    client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET n 5 PX 1", "HSETEX h PX 1 FIELDS 1 f 5"]);
    client.run(["DEBUG SLEEP 0.01", "DEBUG RELOAD", "INCR n", "HSETNX h f 1"]);
    replica.catch_up_with(&primary);
    primary.restart();
    for server in [&primary, &replica] {
        let values = server.connect().pipeline(["GET n", "HGET h f"]);
        assert!(values.iter().all(|value| *value == "\"1\""));
    }
}

#[test]
fn a_writable_replica_expires_only_what_its_own_clients_have_timed() {
    let (primary, replica) = pair(launch(2), launch(3).flags(&["--replica-read-only", "no"]));
    let (mut upstream, mut client) = (primary.connect(), replica.connect());
    client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET taken 1 PX 1", "SET kept 1 PX 100000"]);
    upstream.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET theirs 1 PX 1", "SET taken 2 PX 2"]);
    replica.catch_up_with(&primary);
    client.run(["SELECT 1", "SET a 1 PX 1", "SET b 1 PX 300", "RENAME b c", "SADD s 1"]);
    client.run(["PEXPIRE s 1", "HSETEX h PX 1 FIELDS 1 f 1", "HSETEX h PX 300 FIELDS 1 g 1"]);
    client.run((0..2000).map(|n| format!("SET {n} 1 PX 1")));
    client.run(["SWAPDB 1 2", "DEBUG SET-ACTIVE-EXPIRE 1"]);
    replica.await_field("expired_subkeys", "2");
    wait_until("its own keys are deleted", || replica.field("db2").is_empty());
    assert_eq!(replica.ask("DBSIZE"), "3");
}

#[test]
fn a_replicas_aof_takes_the_primarys_snapshot_as_its_base() {
    let (primary, mut replica) = (launch(2).start(), with_aof(3).start());
    replica.connect().run(["SET stale 1"]);
    primary.connect().run(["DEBUG POPULATE 2000"]);
    replica.follow(&primary);
    let mut client = primary.connect();
    client.run(["SELECT 4", "RPUSH list 1 2 3"]);
    assert_eq!(client.call("WAITAOF 0 1 0").items()[1].integer(), 1);
    assert_eq!(replica.field("aof_rewrites"), "0");
    replica.restart();
    assert_eq!(replica.ask("DEBUG DIGEST"), primary.ask("DEBUG DIGEST"));
    assert_eq!(files(replica.dir()).len(), 3);
}

#[test]
fn a_link_uses_tls_a_user_and_the_addresses_that_it_is_given() {
    let (authority, ports) = (Authority::new(), [ReservedPort::new(), ReservedPort::new()]);
    let primary = authority.serve(launch(2), ports[0].number).start();
    let mut client = primary.connect();
    client.run([
        "ACL SETUSER copy on >secret +psync +replconf",
        "DEBUG POPULATE 5000 key 200",
        "CONFIG SET requirepass other",
    ]);
    let replica = authority
        .serve(launch(2), ports[1].number)
        .flags(&["--tls-replication", "yes", "--masteruser", "copy", "--masterauth", "wrong"])
        .flags(&["--bind-source-addr", "127.0.0.2"])
        .flags(&["--replicaof", "127.0.0.1", &ports[0].number.to_string()])
        .start();
    wait_until("the refusal is logged", || {
        replica.log().contains("refused masterauth: -WRONGPASS")
    });
    assert_eq!(replica.field("master_link_down_since_seconds"), "-1");
    replica.connect().run(["CONFIG SET masterauth secret"]);
    replica.await_field("master_link_status", "up");
    let listed = |client: &mut Client| client.info("slave0").unwrap_or_default();
    assert!(listed(&mut client).starts_with(&format!("ip=127.0.0.2,port={},", ports[1].number)));

    replica.connect().run(["CONFIG SET replica-announce-ip elsewhere replica-announce-port 7"]);
    client.run(["CLIENT KILL TYPE replica", &format!("SET long {}", "x".repeat(900_000))]);
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
    assert!(listed(&mut client).starts_with("ip=elsewhere,port=7,state=online"));
    assert_eq!(replica.ask("DEBUG DIGEST"), client.call("DEBUG DIGEST").to_string());
    assert_eq!(client.info_number("sync_full"), 1);
}

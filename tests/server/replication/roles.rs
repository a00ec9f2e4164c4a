//! What each role refuses, waiting for replicas, and changing places.

use std::thread;

use rustix::process::Signal;

use super::{assert_same, launch, pair, syncs, while_writing, with_aof};
use crate::support::{Client, ReservedPort, wait_until};

#[test]
fn a_replica_refuses_what_its_settings_say() {
    let (primary, replica) = pair(launch(1), launch(2));
    let (port, mut client) = (primary.port(), replica.connect());
    assert_eq!(client.call("CONFIG GET replicaof").items()[1].text(), format!("127.0.0.1 {port}"));
    assert_eq!(client.call("ROLE").items()[3].text(), "connected");
    assert!(replica.ask(&format!("SLAVEOF 127.0.0.1 {port}")).contains("Already connected"));
    for write in ["SET k 1", "EVAL \"return redis.call('SET', 'k', 1)\" 0"] {
        assert!(replica.ask(write).contains("READONLY"));
    }
    assert!(replica.ask("WAIT 0 0").contains("cannot be used with replica instances"));

    let below = launch(1).start();
    below.follow(&replica);
    client.run(["CONFIG SET replica-read-only no replica-serve-stale-data no", "SET local 1"]);
    primary.connect().run(["SET k 1"]);
    assert_same(&below, &primary);
    assert_eq!(replica.ask("EXISTS k local"), "2");

    drop(primary);
    wait_until("reads are refused", || replica.ask("GET k").contains("MASTERDOWN"));
    client.run(["INFO", "PUBLISH channel message", "CONFIG SET replica-serve-stale-data yes"]);
    assert!(replica.ask("PSYNC ? -1").contains("NOMASTERLINK"));
}

#[test]
fn a_primary_can_insist_on_replicas() {
    let insisting = ["--min-replicas-to-write", "1", "--min-replicas-max-lag", "1"];
    let (primary, replica) = (launch(2).flags(&insisting).start(), launch(1).start());
    let is_refused = || primary.ask("SET k 1").contains("NOREPLICAS");
    assert!(is_refused());
    replica.follow(&primary);
    wait_until("writes are taken", || !is_refused());
    replica.signal(Signal::STOP);
    wait_until("writes are refused", is_refused);
    assert_eq!(primary.ask("EXISTS k"), "1");
}

#[test]
fn demotion_releases_blocked_clients() {
    let (server, nobody) = (launch(4).start(), ReservedPort::new());
    let blocked = ["BLPOP a b c 0", "XREAD BLOCK 0 STREAMS s $", "WAIT 1 0"].map(|line| {
        let mut client = server.connect();
        client.send(line);
        client
    });
    server.await_field("blocked_clients", "3");
    server.connect().run(["MULTI", &format!("SLAVEOF 127.0.0.1 {}", nobody.number), "EXEC"]);
    for mut client in blocked {
        let replies = client.read_to_end();
        assert!(matches!(&replies[..], [only] if only.to_string().contains("UNBLOCKED")));
    }
    server.connect().run(["REPLICAOF NO ONE", "SET k 1"]);
}

#[test]
fn waits_count_the_replicas_that_have_the_clients_own_writes() {
    let (primary, fast) = pair(with_aof(4), with_aof(2).flags(&["--appendfsync", "always"]));
    let slow = launch(1).start();
    slow.follow(&primary);
    let (mut early, mut late) = (primary.connect(), primary.connect());
    assert_eq!(early.pipeline(["MSET a 1 b 1 c 1 d 1", "WAIT 2 0"])[1].integer(), 2);
    assert_eq!(slow.ask("EXISTS a b c d"), "4");
    let synced = early.call("WAITAOF 1 1 0");
    assert!(synced.items().iter().all(|count| count.integer() == 1));

    slow.signal(Signal::STOP);
    assert_eq!(late.pipeline(["SET e 1", "WAIT 1 0", "WAIT 2 50"])[2].integer(), 1);
    assert_eq!(early.call("WAIT 2 0").integer(), 2);
    late.send("WAIT 2 0");
    assert!(late.is_quiet());
    slow.signal(Signal::CONT);
    assert_eq!(late.read().integer(), 2);
    assert_eq!(fast.ask("EXISTS e"), "1");
}

#[test]
fn failover_under_load_loses_no_acknowledged_write() {
    let (old, new) = pair(launch(4), launch(2));
    let acknowledged: usize = thread::scope(|scope| {
        let write = |mut client: Client| {
            let replies = (0..100_000).map(|_| client.call("INCR n"));
            replies.take_while(|reply| !reply.to_string().contains("READONLY")).count()
        };
        let writers = [(); 4].map(|()| old.connect()).map(|it| scope.spawn(move || write(it)));
        wait_until("writes arrive", || new.ask("EXISTS n") == "1");
        old.connect().run(["FAILOVER"]);
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    assert_eq!(new.connect().call("INCR n").integer() as usize, acknowledged + 1);
    assert_same(&old, &new);
    assert_eq!((syncs(&new), old.field("master_failover_state").as_str()), ([0, 1], "no-failover"));
}

/// Writes race with every change of role, so some land on a server that has just been demoted.
#[test]
fn servers_agree_after_roles_change_under_load() {
    let servers = [with_aof(4).start(), launch(3).start(), launch(1).start()];
    let mut rng = fastrand::Rng::with_seed(8);
    let write = |client: &mut Client, n: u64| {
        let (db, key) = (n % 3, n % 7);
        client.pipeline([
            format!("SELECT {db}"),
            format!("INCR n{key}"),
            format!("MSET a{key} {n} b{key} {n}"),
            format!("RENAME a{key} c{key}"),
        ]);
    };
    for _ in 0..4 {
        let mut order = [0, 1, 2].map(|index| &servers[index]);
        let mut reshuffle = || {
            for _ in 0..5 {
                rng.shuffle(&mut order);
                order[1].point_at(order[0].port());
                order[0].connect().run(["REPLICAOF NO ONE"]);
                order[2].point_at(order[rng.usize(..2)].port());
                order[rng.usize(1..3)].await_field("master_link_status", "up");
            }
        };
        while_writing(&servers[0], write, || while_writing(&servers[1], write, &mut reshuffle));
        order[1..].iter().for_each(|replica| assert_same(replica, order[0]));
    }
}

#[test]
fn a_failover_can_time_out_be_aborted_or_be_forced() {
    let (old, new) = pair(launch(2), launch(1));
    let (mut client, mut writer) = (old.connect(), old.connect());
    new.signal(Signal::STOP);
    client.run(["SET unseen 1", "FAILOVER TIMEOUT 20"]);
    old.await_field("master_failover_state", "no-failover");

    let force = format!("FAILOVER TO 127.0.0.1 {} TIMEOUT 20 FORCE", new.port());
    for (command, state) in [("FAILOVER", "waiting-for-sync"), (&force, "failover-in-progress")] {
        client.run([command]);
        old.await_field("master_failover_state", state);
        writer.send("INCR held");
        assert!(writer.is_quiet() && client.call("REPLICAOF NO ONE").is_error());
        client.run(["FAILOVER ABORT"]);
        assert!(!writer.read().is_error());
    }
    new.signal(Signal::CONT);
    assert_same(&new, &old);
    client.run([&force]);
    new.await_field("role", "master");
    assert_same(&old, &new);
}

#[test]
fn shutdown_waits_for_replicas_unless_it_is_called_off() {
    let (mut primary, replica) = pair(launch(2).flags(&["--shutdown-timeout", "100"]), launch(1));
    let (mut client, mut leaving) = (primary.connect(), primary.connect());
    replica.signal(Signal::STOP);
    client.run([format!("SET long {}", "x".repeat(10_000_000))]);
    leaving.send("SHUTDOWN");
    wait_until("it is called off", || !client.call("SHUTDOWN ABORT").is_error());
    assert!(leaving.read().is_error());

    client.run(["SET last 1"]);
    primary.signal(Signal::TERM);
    wait_until("it waits again", || primary.log().matches("Waiting for replicas").count() == 2);
    replica.signal(Signal::CONT);
    assert!(primary.wait_for_exit().success());
    assert_eq!(replica.ask("EXISTS long last"), "2");
}

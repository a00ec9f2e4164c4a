//! Scripts that run past `busy-reply-threshold`.

use crate::support::{Client, Launch, Reply, SHARD_COUNTS, Server, encode, wait_until, words};

const ENDLESS: &str = "EVAL 'while true do end' 0";
const BUSY: &str = "-\"BUSY Redis is busy running a script. You can only call SCRIPT KILL or ...";
const KILLED: &str = "-\"ERR Script killed by user ...";

fn at_each_shard_count(threshold_ms: &str, test: impl Fn(&mut Server)) {
    for shards in SHARD_COUNTS {
        let flags = ["--busy-reply-threshold", threshold_ms, "--appendonly", "yes"];
        test(&mut Launch::skerry(shards).flags(&flags).start());
    }
}

fn send_together(client: &mut Client, lines: &[&str]) {
    client.write(&lines.iter().flat_map(|line| encode(&words(line))).collect::<Vec<_>>());
}

/// Returns the script's client once others are told that it is busy.
fn overrun(server: &Server, lines: &[&str]) -> Client {
    let (mut runner, mut probe) = (server.connect(), server.connect());
    send_together(&mut runner, lines);
    wait_until("the script is busy", || probe.call("PING").is_error());
    runner
}

#[track_caller]
fn expect(client: &mut Client, replies: &[&str]) {
    replies.iter().for_each(|expected| assert_eq!(client.read(), *expected));
}

#[test]
fn clients_on_every_core_are_refused_until_the_script_is_killed() {
    at_each_shard_count("10", |server| {
        let mut runner = overrun(server, &["SET before 1", ENDLESS, "INCR after"]);
        // More than can be in flight, which must not use up the room of other clients.
        (0..40).for_each(|_| runner.send("INCR after"));
        let mut others: Vec<_> = (0..8).map(|_| server.connect()).collect();
        for other in &mut others {
            for _ in 0..20 {
                assert_eq!(other.call("SET refused 1"), BUSY);
                assert_eq!(other.call("FUNCTION KILL"), BUSY);
            }
            assert_eq!(other.call("SHUTDOWN"), BUSY);
        }
        assert_eq!(others[0].call("SCRIPT KILL"), "+OK");
        expect(&mut runner, &["+OK", KILLED]);
        (1..=41).for_each(|count| assert_eq!(runner.read(), Reply::Integer(count)));
        for other in &mut others {
            assert_eq!(other.call("EXISTS before refused"), ":1");
            assert_eq!(other.call("SCRIPT KILL"), "-\"NOTBUSY ...");
        }
    });
}

#[test]
fn commands_that_were_already_waiting_are_refused_and_never_run() {
    at_each_shard_count("1500", |server| {
        let mut others: Vec<_> = (0..4).map(|_| server.connect()).collect();
        others.iter_mut().for_each(|other| other.run(["WATCH w x y z", "MULTI", "SET e 1"]));
        let (mut runner, mut probe) = (server.connect(), server.connect());
        runner.send(ENDLESS);
        wait_until("the script holds the shards", || {
            probe.send("GET k");
            probe.is_quiet() || probe.read().is_error()
        });
        let lines = ["EXEC", "MSET a 1 b 2 c 3", "MGET a b c", "DEL a b c", "BLPOP l m 0"];
        others.iter_mut().for_each(|other| send_together(other, &lines));
        for other in &mut others {
            expect(other, &["-\"EXECABORT Transaction discarded because of: BUSY ..."]);
            expect(other, &[BUSY; 4]);
            assert_eq!(other.call("PING"), BUSY);
        }
        assert_eq!(others[0].call("SCRIPT KILL"), "+OK");
        expect(&mut runner, &[KILLED]);
        assert_eq!(runner.call("DBSIZE"), ":0");
        assert_eq!(runner.info_number("watching_clients"), 0);
        assert_eq!(runner.info_number("blocked_clients"), 0);
        others.iter_mut().for_each(|other| assert_eq!(other.call("MGET a b"), "[nil nil]"));
    });
}

#[test]
fn a_kill_sent_early_waits_for_the_threshold() {
    at_each_shard_count("500", |server| {
        let (mut runner, mut killer) = (server.connect(), server.connect());
        runner.send(ENDLESS);
        wait_until("the kill comes after the script", || killer.call("SCRIPT KILL") == "+OK");
        expect(&mut runner, &[KILLED]);
    });
}

#[test]
fn a_watch_begun_meanwhile_works() {
    at_each_shard_count("10", |server| {
        let (mut runner, mut watcher) = (overrun(server, &[ENDLESS]), server.connect());
        watcher.run(["WATCH a b c", "MULTI"]);
        server.connect().run(["SCRIPT KILL"]);
        expect(&mut runner, &[KILLED]);
        runner.run(["SET b 1"]);
        assert_eq!(watcher.call("EXEC"), "nil-array");
    });
}

#[test]
fn a_function_in_a_transaction_is_described_and_killed() {
    at_each_shard_count("10", |server| {
        let mut admin = server.connect();
        let library =
            "#!lua name=l\nredis.register_function('spin', function() repeat until false end)";
        assert_eq!(admin.call_args(&["FUNCTION", "LOAD", library]), "\"l\"");
        let mut runner = overrun(server, &["MULTI", "FCALL spin 0", "INCR n", "EXEC"]);
        assert_eq!(admin.call("FUNCTION STATS"), "[\"running_script\" [\"name\" \"spin\" ...");
        assert_eq!(admin.call("FUNCTION KILL"), "+OK");
        expect(&mut runner, &["+OK", "+QUEUED", "+QUEUED", "[-\"ERR Script killed ...\" :1]"]);
    });
}

#[test]
fn only_a_shutdown_stops_a_script_that_has_written() {
    at_each_shard_count("10", |server| {
        let _runner = overrun(server, &["EVAL \"redis.call('set', 'k', 1) while true do end\" 0"]);
        let mut admin = server.connect();
        assert_eq!(admin.call("SCRIPT KILL"), "-\"UNKILLABLE ...");
        admin.send("SHUTDOWN NOSAVE");
        assert!(admin.read_to_end().is_empty());
        assert!(server.wait_for_exit().success());
    });
}

//! Command statistics, SLOWLOG, LATENCY and MONITOR.

use std::thread;
use std::time::Duration;

use crate::support::{Client, Server, at_each_shard_count, wait_until};

/// A command's calls, rejected calls and failed calls.
fn counts(client: &mut Client, command: &str) -> [u64; 3] {
    let line = client.info(&format!("cmdstat_{command}")).unwrap_or_default();
    ["calls=", "rejected_calls=", "failed_calls="].map(|name| {
        line.split(',').find_map(|it| it.strip_prefix(name)).map_or(0, |it| it.parse().unwrap())
    })
}

#[test]
fn a_command_counts_once_however_it_is_called_and_split() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let mget = "MGET a b c d e f g h";
        let script = "EVAL \"redis.call('mget', 'a', 'b', 'c')\" 0";
        client.run([
            mget,
            mget,
            "MULTI",
            mget,
            "EXEC",
            "WATCH a b c d",
            "MULTI",
            mget,
            "EXEC",
            script,
        ]);
        for (command, calls) in [("mget", 5), ("watch", 1), ("multi", 2), ("exec", 2), ("eval", 1)]
        {
            assert_eq!(counts(&mut client, command), [calls, 0, 0], "{command}");
        }
        let histogram = client.call("LATENCY HISTOGRAM MGET");
        let [_, calls, _, buckets] = histogram.items()[1].items() else { panic!("{histogram}") };
        assert_eq!([calls, buckets.items().last().unwrap()].map(|it| it.integer()), [5, 5]);

        client.run(["CONFIG RESETSTAT", "PING"]);
        assert_eq!(client.info_number("total_commands_processed"), 2);
    });
}

#[test]
fn each_error_counts_once() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let script = "EVAL \"redis.call('lpush', 'a', 1)\" 0";
        client.pipeline(["SET a 1", "LPUSH a 1", script, "GET", "NONSENSE", "MSET a 1 b"]);
        assert_eq!(counts(&mut client, "lpush"), [2, 0, 2]);
        assert_eq!(counts(&mut client, "eval"), [1, 0, 1]);
        assert_eq!(counts(&mut client, "get"), [0, 1, 0]);
        assert_eq!(counts(&mut client, "mset"), [1, 0, 1]);
        assert_eq!(client.info("errorstat_WRONGTYPE").unwrap(), "count=2");
        assert_eq!(client.info_number("total_error_replies"), 5);

        client.pipeline((0..500).map(|code| format!("EVAL \"return {{err='E{code} x'}}\" 0")));
        assert!(client.call("INFO errorstats").text().lines().count() <= 4 * 128);
        client.call("EVAL \"return redis.pcall('lpush', 'a', 1)\" 0");
        assert_eq!(client.info_number("total_error_replies"), 506);
    });
}

#[test]
fn an_error_in_a_scripts_result_counts_unless_it_is_a_commands() {
    let server = Server::start(1);
    let mut client = server.connect();
    let fail = "local e = redis.pcall('incr', 'a')";
    for (rest, errors) in [
        ("return {e}", 1),
        ("redis.pcall('lpush', 'a', 1) return e", 2),
        ("e.err = 'MY own' error(e)", 1),
        ("return redis.error_reply(e.err)", 2),
        ("return {redis.error_reply('X y'), redis.error_reply('X z')}", 3),
    ] {
        client.run(["SET a x", "CONFIG RESETSTAT"]);
        client.call_args(&["EVAL", &format!("{fail} {rest}"), "0"]);
        assert_eq!(client.info_number("total_error_replies"), errors, "{rest}");
        assert_eq!(counts(&mut client, "eval"), [1, 0, 1], "{rest}");
    }
}

#[test]
fn a_blocked_command_counts_when_it_ends() {
    at_each_shard_count(|server| {
        let (mut client, mut waiter) = (server.connect(), server.connect());
        waiter.send("BLPOP a b c 0");
        wait_until("the pop blocks", || client.info_number("blocked_clients") == 1);
        assert_eq!(counts(&mut client, "blpop"), [0, 0, 0]);
        client.run(["RPUSH b x"]);
        assert_eq!(waiter.read(), r#"["b" "x"]"#);
        assert!(waiter.call("BLPOP a 0.01").is_null());
        assert_eq!(counts(&mut client, "blpop"), [2, 0, 0]);
    });
}

#[test]
fn the_slow_log_clips_arguments_and_hides_secrets() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run([
            "CONFIG SET slowlog-log-slower-than 0 slowlog-entry-max-string-len 10",
            "CONFIG SET slowlog-entry-max-argc 5",
            "DEL a b c d e f",
            "CONFIG SET masterauth hush",
            "HELLO 2 AUTH default hush",
        ]);
        let entries = client.call("SLOWLOG GET 3");
        let [hello, config, del] = entries.items() else { panic!("{entries}") };
        assert_eq!(hello.items()[3], r#"["HELLO" "2" "AUTH" "(redacted)" "(redacted)"]"#);
        assert_eq!(config.items()[3], r#"["CONFIG" "SET" "masterauth" "(redacted)"]"#);
        assert_eq!(del.items()[3], r#"["DEL" "a" "b" "c" "... (3 more arguments)"]"#);
        client.run(["ECHO 0123456789abc"]);
        let entries = client.call("SLOWLOG GET 1");
        assert_eq!(entries.items()[0].items()[3], r#"["ECHO" "0123456789... (3 more bytes)"]"#);
    });
}

#[test]
fn a_monitor_sees_a_pipeline_in_order() {
    at_each_shard_count(|server| {
        let (mut client, mut monitor) = (server.connect(), server.connect());
        monitor.run(["MONITOR"]);
        let sets = (0..20).map(|number| format!("SET k{number} v"));
        let others = ["PING", "MGET a b c d", "MULTI", "DEL a b c d", "EXEC", "SELECT 2", "GET a"];
        let sent: Vec<_> = sets.chain(others.map(String::from)).collect();
        client.run(&sent);
        client.run(["CONFIG GET port", r#"EVAL "redis.call('echo', ARGV[1])" 0 "a\r\n+b""#]);
        for command in &sent {
            let line = monitor.read().text().replace('"', "");
            assert!(line.ends_with(&format!("] {command}")), "{line} for {command}");
        }
        assert!(monitor.read().text().contains(r#"] "EVAL" "#));
        assert!(monitor.read().text().ends_with(r#" [2 lua] "echo" "a\r\n+b""#));
        assert_eq!(monitor.call("RESET"), "+RESET");
        client.run(["PING"]);
        assert!(monitor.is_quiet());
    });
}

/// A core that woke only for its housekeeping could never answer twice within one tick.
#[test]
fn a_request_wakes_an_idle_core() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let mut micros = || {
            thread::sleep(Duration::from_millis(30));
            let time = client.call("TIME");
            time.items()[1].text().parse::<u64>().unwrap()
        };
        let times: Vec<_> = (0..20).map(|_| micros()).collect();
        assert!(times.windows(2).any(|pair| pair[1].abs_diff(pair[0]) < 90_000), "{times:?}");
    });
}

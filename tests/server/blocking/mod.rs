//! Blocked clients: who is served, with what, and when.

mod races;

use std::time::{Duration, Instant};

use crate::support::{Client, Server, at_each_shard_count, wait_until};

/// Sends `commands` in one write, and returns once the server counts one more blocked client.
fn block_on(server: &Server, mut client: Client, commands: &str) -> Client {
    let mut observer = server.connect();
    let before = observer.info_number("blocked_clients");
    client.write(format!("{commands}\r\n").as_bytes());
    wait_until("the client blocks", || observer.info_number("blocked_clients") == before + 1);
    client
}

fn block(server: &Server, commands: &str) -> Client {
    block_on(server, server.connect(), commands)
}

#[test]
fn waiters_are_served_first_come_first_served() {
    let commands =
        ["BLPOP q 0", "BLPOP x y q 0", "BLMOVE q out LEFT LEFT 0", "BLMPOP 0 2 z q LEFT"];
    at_each_shard_count(|server| {
        let mut waiters: Vec<_> = commands.repeat(2).iter().map(|c| block(server, c)).collect();
        let mut pusher = server.connect();
        assert_eq!(pusher.pipeline(["RPUSH q 0 1 2 3 4 5", "LLEN q"]), [":6", ":0"]);
        assert!(waiters[6].is_quiet());
        assert_eq!(pusher.pipeline(["RPUSH q 6", "RPUSH q 7 8", "LLEN q"]), [":1", ":2", ":1"]);
        for (place, waiter) in waiters.iter_mut().enumerate() {
            assert_eq!(waiter.read(), &*format!("...\"{place}\"..."));
        }
    });
}

#[test]
fn the_first_ready_key_in_argument_order_is_taken() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        let keys = ["e", "b", "g", "a", "f", "c", "d"];
        client.run(keys.iter().rev().map(|key| format!("RPUSH {key} v")));
        for key in keys {
            let popped = client.call(&format!("BLPOP absent {} 0", keys.join(" ")));
            assert_eq!(popped.items()[0].text(), key);
        }
    });
}

#[test]
fn a_waiter_on_several_keys_is_served_once_by_the_first_push() {
    at_each_shard_count(|server| {
        let mut waiter = block(server, "BLPOP a b c d d e f 0");
        let mut pusher = server.connect();
        pusher.run(["d", "f", "a", "c", "b", "e"].map(|key| format!("RPUSH {key} v")));
        assert_eq!(waiter.read(), r#"["d" "v"]"#);
        assert_eq!(pusher.call("EXISTS a b c e f"), ":5");
        assert!(waiter.is_quiet());
    });
}

#[test]
fn a_fractional_timeout_passes_in_full() {
    let commands = [
        "BLPOP a b c 0.05",
        "BRPOP a 0.05",
        "BLMOVE a b LEFT LEFT 0.05",
        "BRPOPLPUSH a b 0.05",
        "BLMPOP 0.05 2 a b LEFT",
        "BZPOPMIN a b 0.05",
        "BZPOPMAX a 0.05",
        "BZMPOP 0.05 2 a b MIN",
    ];
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for command in commands {
            let start = Instant::now();
            assert_eq!(client.call(command), "nil-array", "{command}");
            // Servers count whole milliseconds.
            assert!(start.elapsed() >= Duration::from_millis(49), "{command}");
        }
        assert_eq!(client.pipeline(["RPUSH a v", "LLEN a"]), [":1", ":1"]);
    });
}

#[test]
fn a_served_waiter_leaves_no_timeout_behind() {
    at_each_shard_count(|server| {
        let mut waiter = block(server, "BLPOP q 1\r\nBLPOP q 0");
        let mut clock = server.connect();
        clock.run(["RPUSH q first", "BLPOP never 1.1", "RPUSH q second"]);
        assert_eq!([waiter.read(), waiter.read()], [r#"["q" "first"]"#, r#"["q" "second"]"#]);
    });
}

#[test]
fn anything_that_creates_the_key_wakes_its_waiter() {
    let list = ("BLPOP other q 0", r#"["q" "1"]"#);
    let zset = ("BZPOPMIN other q 0", r#"["q" "m" "1"]"#);
    let makers = [
        (list, "RPUSH src 1; RENAME src q"),
        (list, "RPUSH src 1; RENAMENX src q"),
        (list, "RPUSH src 1; COPY src q"),
        (list, "RPUSH src 1; LMOVE src q LEFT LEFT"),
        (list, "SADD src 1; SORT src STORE q"),
        (list, "SELECT 1; RPUSH q 1; MOVE q 0"),
        (list, "SELECT 1; RPUSH src 1; COPY src q DB 0"),
        (list, "SELECT 1; RPUSH q 1; SWAPDB 0 1"),
        (list, "FLUSHALL; SWAPDB 0 1; RPUSH q 1"),
        (list, "SET q text; DEL q; ZADD q 1 m; DEL q; RPUSH q 1"),
        (zset, "ZADD q 1 m"),
        (zset, "ZINCRBY q 1 m"),
        (zset, "SADD src m; ZUNIONSTORE q 1 src"),
        (zset, "ZADD src 1 m; ZRANGESTORE q src 0 -1"),
        (zset, "ZADD src 1 m; RENAME src q"),
    ];
    at_each_shard_count(|server| {
        for ((command, reply), maker) in makers {
            let mut waiter = block(server, command);
            let mut client = server.connect();
            let replies = client.pipeline(maker.split("; ").chain(["SELECT 0", "EXISTS q"]));
            assert_eq!(replies[replies.len() - 1], ":0", "{maker}");
            assert_eq!(waiter.read(), reply, "{maker}");
            client.run(["FLUSHALL"]);
        }
    });
}

#[test]
fn a_waiting_move_happens_before_the_pushers_next_command() {
    at_each_shard_count(|server| {
        let mut pusher = server.connect();
        for n in 0..12 {
            let mut waiter = block(server, &format!("BLMOVE src:{n} dst:{n} LEFT LEFT 0"));
            let replies = pusher.pipeline([format!("LPUSH src:{n} x"), format!("LLEN dst:{n}")]);
            assert_eq!(replies, [":1", ":1"]);
            assert_eq!(waiter.read(), "\"x\"");
        }
    });
}

#[test]
fn a_chain_of_waiting_moves_runs_to_its_end_at_once() {
    at_each_shard_count(|server| {
        let link = |n| block(server, &format!("BLMOVE stage:{n} stage:{} LEFT LEFT 0", n + 1));
        let links = [3, 0, 5, 1, 4, 2].map(link);
        let replies = server.connect().pipeline(["LPUSH stage:0 x", "KEYS *"]);
        assert_eq!(replies, [":1", r#"["stage:6"]"#]);
        assert_eq!(links.map(|mut link| link.read()), ["\"x\""; 6]);
    });
}

#[test]
fn a_waiting_move_to_a_key_of_another_type_fails_and_leaves_the_element() {
    at_each_shard_count(|server| {
        let (mut mover, mut next) =
            (block(server, "BRPOPLPUSH q dst 0"), block(server, "BLPOP q 0"));
        server.connect().run(["SET dst text", "RPUSH q x"]);
        assert_eq!([mover.read(), next.read()], ["-\"WRONGTYPE ...", r#"["q" "x"]"#]);
    });
}

#[test]
fn commands_behind_a_blocked_one_wait_for_it() {
    at_each_shard_count(|server| {
        let mut waiter = block(server, "SET before 1\r\nBLPOP q 0\r\nINCR after");
        assert_eq!(waiter.read(), "+OK");
        waiter.send("INCR after");
        assert!(waiter.is_quiet());
        assert_eq!(server.connect().pipeline(["EXISTS after", "RPUSH q x"]), [":0", ":1"]);
        assert_eq!([(); 3].map(|()| waiter.read()), [r#"["q" "x"]"#, ":1", ":2"]);
    });
}

#[test]
fn a_waiter_keeps_its_database_and_protocol() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["HELLO 3", "SELECT 2"]);
        let mut waiter = block_on(server, client, "BZPOPMAX q 0");
        server.connect().run(["ZADD q 1 elsewhere", "SELECT 2", "ZADD q 2.5 here"]);
        assert_eq!(waiter.read(), r#"["q" "here" ,2.5]"#);
    });
}

#[test]
fn client_unblock_ends_the_wait_as_asked() {
    let error = "-\"UNBLOCKED client unblocked via CLIENT UNBLOCK\"";
    at_each_shard_count(|server| {
        let mut admin = server.connect();
        for (mode, reply) in [("", "nil-array"), ("TIMEOUT", "nil-array"), ("ERROR", error)] {
            let mut client = server.connect();
            let unblock = format!("CLIENT UNBLOCK {} {mode}", client.call("CLIENT ID").integer());
            assert_eq!(admin.call(&unblock), ":0");
            let mut waiter = block_on(server, client, "BLPOP a b c 0");
            let replies = admin.pipeline([&unblock, &unblock, "RPUSH b x", "DEL b"]);
            assert_eq!(replies, [":1", ":0", ":1", ":1"]);
            assert_eq!([waiter.read(), waiter.call("PING")], [reply, "+PONG"]);
        }
    });
}

#[test]
fn a_waiter_that_has_left_takes_nothing() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        for command in ["BLPOP q 0", "BLPOP a b q 0", "BLMOVE q out LEFT LEFT 0"] {
            assert!(block(server, command).hang_up().is_empty());
            wait_until("it is forgotten", || client.info_number("blocked_clients") == 0);
            assert_eq!(client.pipeline(["RPUSH q x", "LPOP q"]), [":1", "\"x\""]);
        }
    });
}

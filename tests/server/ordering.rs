//! Concurrent clients at four shards see one order of whole commands.

use std::thread;

use crate::support::{Client, Reply, Server};

const SHARDS: usize = 4;
const ROUNDS: usize = 400;
/// Enough keys to be all but certain of spanning shards.
const KEYS: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

fn on_all_keys(command: &str) -> String {
    format!("{command} {}", KEYS.join(" "))
}

fn set_all(command: &str, value: impl std::fmt::Display) -> String {
    format!("{command} {}", KEYS.map(|key| format!("{key} {value}")).join(" "))
}

/// Calls `write(client, writer, round)` on several threads, and `observe` from every core for as
/// long as they run.
fn race(
    server: &Server,
    writers: usize,
    write: impl Fn(&mut Client, usize, usize) + Sync,
    observe: impl Fn(&mut Client),
) {
    let mut observers = [(); SHARDS].map(|()| server.connect());
    thread::scope(|scope| {
        let spawn = |writer| {
            let (mut client, write) = (server.connect(), &write);
            scope.spawn(move || (0..ROUNDS).for_each(|round| write(&mut client, writer, round)))
        };
        let threads: Vec<_> = (0..writers).map(spawn).collect();
        while !threads.iter().all(|thread| thread.is_finished()) {
            observers.iter_mut().for_each(&observe);
        }
    });
    observers.iter_mut().for_each(&observe);
}

fn assert_all_keys_agree(client: &mut Client) {
    for values in client.pipeline(vec![on_all_keys("MGET"); 4]) {
        assert!(values.items().windows(2).all(|pair| pair[0] == pair[1]), "torn: {values}");
    }
}

fn numbers(replies: &[Reply]) -> Vec<u64> {
    replies.iter().map(|reply| reply.text().parse().unwrap()).collect()
}

#[test]
fn a_pipeline_takes_effect_in_the_order_sent() {
    let server = Server::start(SHARDS);
    server.connect().run([set_all("MSET", 0)]);
    let count_up = |client: &mut Client, _, _| {
        client.run(KEYS.repeat(3).iter().map(|key| format!("INCR {key}")));
    };
    race(&server, 1, count_up, |client| {
        let snapshot = numbers(client.call(&on_all_keys("MGET")).items());
        let is_prefix = snapshot.is_sorted_by(|a, b| a >= b) && snapshot[0] <= snapshot[11] + 1;
        assert!(is_prefix, "not a prefix of the writes: {snapshot:?}");
        let backwards =
            numbers(&client.pipeline(KEYS.iter().rev().map(|key| format!("GET {key}"))));
        assert!(backwards.is_sorted(), "a later write showed before an earlier: {backwards:?}");
    });
}

#[test]
fn mset_and_del_are_never_torn() {
    let write = |client: &mut Client, writer, round| {
        let mset = set_all("MSET", format!("{writer}.{round}"));
        let replies = client.pipeline([&mset, &on_all_keys("DEL"), &mset]);
        assert!([0, 12].contains(&replies[1].integer()), "torn: {replies:?}");
    };
    race(&Server::start(SHARDS), 3, write, assert_all_keys_agree);
}

#[test]
fn msetnx_sets_all_or_nothing() {
    let write = |client: &mut Client, writer, _| {
        if client.call(&set_all("MSETNX", writer)) == ":1" {
            let replies = client.pipeline(["GET l".to_owned(), on_all_keys("DEL")]);
            assert_eq!(replies, [&*format!("\"{writer}\""), ":12"]);
        }
    };
    race(&Server::start(SHARDS), 3, write, assert_all_keys_agree);
}

#[test]
fn swapdb_and_flushdb_act_on_all_shards_at_once() {
    let write = |client: &mut Client, writer, round| {
        client.run([&*set_all("MSET", round), ["SWAPDB 0 1", "FLUSHDB"][writer]]);
    };
    race(&Server::start(SHARDS), 2, write, |client| {
        assert_all_keys_agree(client);
        assert!([0, 12].contains(&client.call("DBSIZE").integer()));
    });
}

/// Writers push one token around the ring of keys, in both directions.
fn pass_a_token(server: &Server, command: &str, rest: &str) {
    let write = |client: &mut Client, writer: usize, _| {
        let stride = [1, KEYS.len() - 1, 5][writer];
        let hop = |from: usize| (KEYS[from % KEYS.len()], KEYS[(from + stride) % KEYS.len()]);
        let hops = (0..KEYS.len()).map(|n| hop(n * stride));
        client.pipeline(hops.map(|(from, to)| format!("{command} {from} {to} {rest}")));
    };
    race(server, 3, write, |client| {
        let replies = client.pipeline([&on_all_keys("EXISTS"), "DBSIZE", "KEYS *"]);
        assert_eq!(replies[..2], [":1", ":1"]);
        assert_eq!(replies[2].items().len(), 1);
    });
}

#[test]
fn a_renamed_key_is_always_in_exactly_one_place() {
    let server = Server::start(SHARDS);
    server.connect().run(["SET a token"]);
    pass_a_token(&server, "RENAME", "");
}

#[test]
fn a_moved_element_is_always_in_exactly_one_place() {
    for (create, command, rest) in [("RPUSH", "LMOVE", "LEFT RIGHT"), ("SADD", "SMOVE", "token")] {
        let server = Server::start(SHARDS);
        server.connect().run([format!("{create} a token")]);
        pass_a_token(&server, command, rest);
    }
}

#[test]
fn a_pipeline_sees_its_own_writes_across_shards() {
    let write = |client: &mut Client, writer, round| {
        let [first, second, third] = ["x", "y", "z"].map(|name| format!("{name}:{writer}:{round}"));
        let replies = client.pipeline([
            format!("SET {first} 1"),
            format!("RENAME {first} {second}"),
            format!("INCR {second}"),
            format!("COPY {second} {third}"),
            format!("INCR {third}"),
            format!("MGET {first} {second} {third}"),
            format!("DEL {first} {second} {third}"),
        ]);
        assert_eq!(replies, ["+OK", "+OK", ":2", ":1", ":3", r#"[nil "2" "3"]"#, ":2"]);
    };
    race(&Server::start(SHARDS), 4, write, |client| assert!(client.call("DBSIZE").integer() <= 8));
}

#[test]
fn no_increment_is_lost() {
    let server = Server::start(SHARDS);
    let increment = |client: &mut Client, _, _| client.run(KEYS.map(|key| format!("INCR {key}")));
    race(&server, 6, increment, |client| client.run([on_all_keys("MGET")]));
    let totals = numbers(server.connect().call(&on_all_keys("MGET")).items());
    assert_eq!(totals, [6 * ROUNDS as u64; KEYS.len()]);
}

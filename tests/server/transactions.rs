//! Transactions and scripts under concurrency, and what a transaction costs the server.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;

use crate::support::{Client, Launch, Reply, Server, at_each_shard_count, wait_until};

const ACCOUNTS: usize = 12;
const OPENING_BALANCE: i64 = 100;

/// It names no keys, as real scripts may not.
const TRANSFER: &str = "local amount = math.min(redis.call('GET', ARGV[1]), ARGV[3]) \
    redis.call('DECRBY', ARGV[1], amount) redis.call('INCRBY', ARGV[2], amount) \
    return redis.call('INCR', 'transfers')";

/// Moves up to `amount` between two accounts and counts that, or returns false.
type Transfer = fn(&mut Client, &str, &str, i64) -> io::Result<bool>;

fn number(reply: &Reply) -> i64 {
    reply.text().parse().unwrap()
}

fn transact(client: &mut Client, commands: &[&[&str]]) -> io::Result<bool> {
    client.try_call(&["MULTI"])?;
    for command in commands {
        assert_eq!(client.try_call(command)?, "+QUEUED");
    }
    let outcome = client.try_call(&["EXEC"])?;
    assert!(!outcome.is_error(), "{outcome}");
    Ok(!outcome.is_null())
}

/// It stores what it computed, so a missed change would make or lose money.
fn by_watch(client: &mut Client, from: &str, to: &str, amount: i64) -> io::Result<bool> {
    client.try_call(&["WATCH", from, to])?;
    let [source, target] = [client.try_call(&["GET", from])?, client.try_call(&["GET", to])?];
    let amount = amount.min(number(&source));
    let [source, target] =
        [number(&source) - amount, number(&target) + amount].map(|n| n.to_string());
    transact(client, &[&["SET", from, &source], &["SET", to, &target], &["INCR", "transfers"]])
}

fn by_multi(client: &mut Client, from: &str, to: &str, amount: i64) -> io::Result<bool> {
    let amount = &amount.to_string();
    transact(client, &[&["DECRBY", from, amount], &["INCRBY", to, amount], &["INCR", "transfers"]])
}

fn by_script(client: &mut Client, from: &str, to: &str, amount: i64) -> io::Result<bool> {
    assert_eq!(client.try_call(&["EVAL", TRANSFER, "0", from, to, &amount.to_string()])?, ":...");
    Ok(true)
}

fn accounts() -> impl Iterator<Item = String> {
    (0..ACCOUNTS).map(|index| format!("account:{index}"))
}

fn open_accounts(client: &mut Client) {
    client.run(accounts().map(|account| format!("SET {account} {OPENING_BALANCE}")));
    client.run(["SET transfers 0"]);
}

/// Checks the total, and returns how many transfers there have been.
#[track_caller]
fn audit(client: &mut Client) -> usize {
    let names = accounts().collect::<Vec<_>>().join(" ");
    let figures: Vec<_> =
        client.call(&format!("MGET transfers {names}")).items().iter().map(number).collect();
    assert_eq!(figures[1..].iter().sum::<i64>(), ACCOUNTS as i64 * OPENING_BALANCE, "{figures:?}");
    figures[0] as usize
}

/// Has clients transfer in every way while `meanwhile` runs, and then kills the server. Returns
/// how many transfers were acknowledged.
fn trade_until_killed(server: &mut Server, meanwhile: impl FnOnce(&mut Client)) -> usize {
    let (done, mut auditor) = (&AtomicUsize::new(0), server.connect());
    let ways: [Transfer; 6] = [by_watch, by_watch, by_watch, by_multi, by_script, by_script];
    let clients = ways.map(|way| (server.connect(), way));
    thread::scope(|scope| {
        for (seed, (mut client, transfer)) in (0..).zip(clients) {
            scope.spawn(move || {
                let (mut rng, mut names) = (Rng::with_seed(seed), accounts().collect::<Vec<_>>());
                while let Ok(moved) = transfer(&mut client, &names[0], &names[1], rng.i64(1..20)) {
                    done.fetch_add(moved.into(), Relaxed);
                    rng.shuffle(&mut names);
                }
            });
        }
        // Also if an audit fails, since nothing else ends the threads.
        let _killer = KillOnDrop(server);
        let before = audit(&mut auditor);
        while audit(&mut auditor) < before + 400 {}
        meanwhile(&mut auditor);
    });
    done.load(Relaxed)
}

struct KillOnDrop<'a>(&'a mut Server);

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        self.0.kill();
    }
}

#[test]
fn transfers_conserve_their_total_in_every_snapshot() {
    let mut server = Launch::skerry(4).flags(&["--appendonly", "no"]).start();
    open_accounts(&mut server.connect());
    for _ in 0..3 {
        let mut before_save = 0;
        trade_until_killed(&mut server, |client| {
            before_save = audit(client);
            client.run(["BGSAVE"]);
            wait_until("it is saved", || client.info_number("rdb_bgsave_in_progress") == 0);
        });
        server.restart();
        assert!(audit(&mut server.connect()) >= before_save);
    }
}

#[test]
fn transfers_conserve_their_total_and_survive_kill_9() {
    let mut server = Launch::skerry(4).flags(&["--appendonly", "yes"]).start();
    open_accounts(&mut server.connect());
    let mut acknowledged = 0;
    for last_command in ["PING", "BGREWRITEAOF", "BGSAVE"] {
        acknowledged += trade_until_killed(&mut server, |client| client.run([last_command]));
        server.restart();
        let recovered = audit(&mut server.connect());
        assert!(recovered >= acknowledged, "{recovered} of {acknowledged} transfers are left");
        acknowledged = recovered;
    }
}

#[test]
fn a_client_that_leaves_drops_its_watches_and_its_queue() {
    at_each_shard_count(|server| {
        let (mut admin, mut first, mut second) =
            (server.connect(), server.connect(), server.connect());
        let mut counts =
            || ["watching_clients", "total_watched_keys"].map(|it| admin.info_number(it));
        first.run(["WATCH a b c d", "MULTI", "SET queued 1"]);
        second.run(["WATCH d e"]);
        assert_eq!(counts(), [2, 5]);
        first.hang_up();
        wait_until("its watches are gone", || counts() == [1, 2]);
        assert_eq!(second.pipeline(["MULTI", "EXISTS queued", "EXEC"])[2], "[:0]");
        assert_eq!(counts(), [0, 0]);
    });
}

#[test]
fn queued_commands_count_against_the_query_buffer_limit() {
    let server = Launch::skerry(4).flags(&["--client-query-buffer-limit", "1mb"]).start();
    let (mut client, value) = (server.connect(), "v".repeat(100_000));
    client.run(["MULTI"]);
    let queued = (0..20).take_while(|_| client.try_call(&["SET", "k", &value]).is_ok()).count();
    assert_eq!(queued, 10);
    assert_eq!(server.connect().info_number("client_query_buffer_limit_disconnections"), 1);
}

#[test]
fn pipelined_transactions_keep_their_place_among_other_commands() {
    at_each_shard_count(|server| {
        let round = [
            "WATCH a b",
            "MULTI",
            "INCR a",
            "INCR b",
            "EXEC",
            "SELECT 1",
            "INCR a",
            "SELECT 0",
            "WATCH b",
            "INCR b",
            "MULTI",
            "INCR a",
            "EXEC",
            "MULTI",
            "MGET a b",
            "EXEC",
        ];
        let replies = server.connect().pipeline(round.repeat(200));
        for (count, replies) in (1..).zip(replies.chunks(round.len())) {
            assert_eq!(replies[12], "nil-array");
            assert_eq!(replies[15], &*format!("[[\"{count}\" \"{}\"]]", count * 2));
        }
    });
}

#[test]
fn a_transaction_may_be_longer_than_a_batch() {
    at_each_shard_count(|server| {
        let mut lines = vec!["MULTI".to_owned()];
        lines.extend((0..5000).map(|index| format!("INCR k{}", index % 50)));
        lines.push("EXEC".to_owned());
        let counts = (0..5000).map(|index| Reply::Integer(index / 50 + 1)).collect();
        assert_eq!(server.connect().pipeline(lines).pop(), Some(Reply::Array(counts)));
    });
}

#[test]
fn commands_that_would_wait_for_the_disk_answer_at_once() {
    at_each_shard_count(|server| {
        let mut client = server.connect();
        client.run(["MULTI", "WAITAOF 0 1 0", "BGSAVE", "BGREWRITEAOF"]);
        let replies = client.call("EXEC");
        let [wait, save, rewrite] = replies.items() else { panic!("{replies}") };
        assert_eq!(wait.items()[1], ":0");
        assert_eq!(save.text(), "Background saving scheduled");
        assert_eq!(rewrite.text(), "Background append only file rewriting scheduled");
    });
}

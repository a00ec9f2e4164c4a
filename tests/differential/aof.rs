//! An AOF of random commands must give the same data on whichever server loads it.

use std::collections::BTreeMap;
use std::process::Command;

use crate::guard::has_word;
use crate::round::Round;
use crate::support::{Launch, dir_with, encode, files};
use crate::template::Args;
use crate::{families, number_from_env, peer, redis, valkey};

type Data = BTreeMap<String, String>;

fn with_aof(launch: Launch) -> Launch {
    launch.flags(&["--appendonly", "yes"])
}

/// Takes what `Client::data` gave.
#[track_caller]
pub fn assert_same_data(expected: &Data, actual: &Data, context: &str) {
    let differs = |key: &&String| expected.get(*key) != actual.get(*key);
    if let Some(key) = expected.keys().chain(actual.keys()).find(differs) {
        let [expected, actual] = [expected, actual].map(|it| format!("{:?}", it.get(key)));
        panic!("{key}:\n{expected:.600}\n{actual:.600}\n{context}");
    }
}

/// Valkey reads no field deadlines from Redis's RDB format, so `rewrite` is not for every pair.
fn replay(writer: Launch, readers: &[Launch], rewrite: bool, mut admit: impl FnMut(&Args) -> bool) {
    let server = with_aof(writer).start();
    let (families, mut inspector) = (families::named(None), server.connect());
    let first_seed = number_from_env("SKERRY_DIFF_SEED", 1);
    for seed in
        (first_seed..).take(number_from_env("SKERRY_DIFF_ROUNDS", 300).div_ceil(12) as usize)
    {
        inspector.run(["FLUSHALL", "BGREWRITEAOF"]);
        inspector.wait_for_rewrite();
        let (round, mut client) = (Round::generate(seed, &families), server.connect());
        for (index, steps) in round.steps.chunks(round.steps.len() / 2).enumerate() {
            if rewrite && index == 1 {
                inspector.run(["BGREWRITEAOF"]);
            }
            let commands: Vec<_> =
                steps.iter().flat_map(|step| &step.commands).filter(|it| admit(&it.args)).collect();
            client.write(&commands.iter().flat_map(|it| encode(&it.args)).collect::<Vec<_>>());
            client.send("ECHO the-end");
            while client.read() != "\"the-end\"" {}
        }
        inspector.wait_for_rewrite();
        let expected = inspector.data();
        for (index, reader) in readers.iter().enumerate() {
            let dir = dir_with(files(server.dir()));
            let mut check = Command::new(peer("redis/bin/redis-check-aof"));
            let checked = check
                .arg(dir.path().join("appendonlydir/appendonly.aof.manifest"))
                .output()
                .unwrap();
            assert!(checked.status.success(), "seed {seed}: {checked:?}");
            let loaded = with_aof(reader.clone()).in_dir(dir.path()).start();
            let actual = loaded.connect().data();
            assert_same_data(&expected, &actual, &format!("seed {seed}, reader {index}\n{round}"));
            assert!(!loaded.log().contains("CRITICAL"), "seed {seed}: a command failed");
        }
    }
}

/// Whether a command makes only stream data that Valkey can hold.
pub fn suits_valkey(args: &Args) -> bool {
    !["XCFGSET", "XNACK", "DELREF", "ACKED"].iter().any(|word| has_word(args, word))
}

/// Whether Valkey also reads what Skerry logs for it.
pub fn is_logged_for_valkey(args: &Args) -> bool {
    // Valkey reads no hexadecimal floats, and only scores are logged in decimal.
    let gives_scores = ["ZADD", "ZINCRBY"].iter().any(|name| has_word(args, name));
    suits_valkey(args) && (gives_scores || !args.iter().any(|arg| arg.starts_with(b"0x")))
}

#[test]
fn every_server_replays_our_log() {
    let readers = [Launch::skerry(3), redis(), valkey()];
    replay(Launch::skerry(4), &readers, false, is_logged_for_valkey);
}

#[test]
fn redis_loads_our_base_and_the_log_after_it() {
    replay(Launch::skerry(4), &[Launch::skerry(1), redis()], true, |_| true);
}

#[test]
fn we_load_what_redis_wrote() {
    for preamble in ["yes", "no"] {
        replay(
            redis().flags(&["--aof-use-rdb-preamble", preamble]),
            &[Launch::skerry(4)],
            true,
            |_| true,
        );
    }
}

#[test]
fn we_load_what_valkey_wrote() {
    let writer =
        valkey().flags(&["--aof-use-rdb-preamble", "no", "--aof-timestamp-enabled", "yes"]);
    // Valkey lets some malformed commands through, which Redis and Skerry refuse.
    let judge = Launch::skerry(1).start();
    let mut client = judge.connect();
    replay(writer, &[Launch::skerry(4)], true, |args| {
        suits_valkey(args) && !client.call_args(args).is_error()
    });
}

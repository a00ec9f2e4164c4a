//! Sends the same random commands to Skerry and to Redis 8.8, and compares the replies, the hit
//! and miss counters, the notifications and the final data. `tools/check-compat` installs Redis and runs this;
//! after that, `cargo test --test differential` is enough.
//!
//! | Variable               | Default | Meaning                                          |
//! | ---------------------- | ------- | ------------------------------------------------ |
//! | `SKERRY_DIFF_SEED`     | 1       | The first round's seed; each later round adds 1  |
//! | `SKERRY_DIFF_ROUNDS`   | 300     | Rounds of 200 steps, each from an empty server   |
//! | `SKERRY_DIFF_FAMILIES` | all     | Names from `families/mod.rs`, joined with commas |
//! | `SKERRY_SERVER`        | Cargo's | The absolute path of the server to test          |

#[path = "../support/mod.rs"]
mod support;

mod acl;
mod aof;
mod check;
mod descriptions;
mod families;
mod guard;
mod interchange;
mod notifications;
mod pair;
mod pools;
mod replication;
mod round;
mod spec;
mod template;
mod transaction;

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use pair::Pair;
use round::Round;
use support::Launch;

/// A run goes on after a difference, so that one fault does not hide the others.
const MAX_REPORTS: usize = 12;

#[test]
fn one_shard() {
    compare_with_redis(Launch::skerry(1));
}

#[test]
fn four_shards() {
    compare_with_redis(spread_out());
}

#[test]
fn notifications() {
    let notifying = |launch: Launch| {
        launch.flags(&["--notify-keyspace-events", notifications::EVERYTHING]).start()
    };
    play_rounds(Pair::new(notifying(redis()), notifying(spread_out())).listening());
}

/// Shows that the generators ask for nothing that Redis leaves to chance.
#[test]
fn redis_agrees_with_itself() {
    compare_with_redis(redis());
}

/// Four shards, with connections on several cores however light the load.
fn spread_out() -> Launch {
    Launch::skerry(4).flags(&["--min-serving-cores", "3"])
}

fn compare_with_redis(subject: Launch) {
    play_rounds(Pair::new(redis().start(), subject.start()));
}

fn play_rounds(mut pair: Pair) {
    let first_seed = number_from_env("SKERRY_DIFF_SEED", 1);
    let rounds = number_from_env("SKERRY_DIFF_ROUNDS", 300);
    let families = families::named(env::var("SKERRY_DIFF_FAMILIES").ok().as_deref());
    let (mut culprits, mut commands) = (BTreeSet::new(), 0);
    for seed in (first_seed..).take(rounds as usize) {
        let round = Round::generate(seed, &families);
        commands += round.steps.iter().map(|step| step.commands.len()).sum::<usize>();
        let Err(difference) = pair.play(&round) else { continue };
        if !culprits.insert(difference.culprit.clone()) {
            eprintln!("== SKERRY_DIFF_SEED={seed} also differs in {}\n", difference.culprit);
            continue;
        }
        let (round, difference) = pair.shrink(round, difference);
        eprintln!("== SKERRY_DIFF_SEED={seed} SKERRY_DIFF_ROUNDS=1\n{round}{difference}\n");
        if culprits.len() == MAX_REPORTS {
            break;
        }
    }
    println!("{commands} random commands in rounds from seed {first_seed}");
    assert!(culprits.is_empty(), "differences from Redis in {culprits:?}");
}

fn peer(path: &str) -> PathBuf {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = || folder("XDG_CACHE_HOME").or(folder("HOME").map(|home| home.join(".cache")));
    let peers = folder("SKERRY_PEERS").or(cache().map(|cache| cache.join("skerry")));
    let program = peers.expect("HOME is set").join(path);
    assert!(program.exists(), "{} is missing: run tools/install-peers", program.display());
    program
}

fn redis() -> Launch {
    // Redis notices a blocking command's timeout on its next tick, and SORT follows the locale.
    Launch::program(peer("redis/bin/redis-server")).flags(&["--hz", "500", "--locale-collate", "C"])
}

fn valkey() -> Launch {
    Launch::program(peer("valkey/bin/valkey-server"))
}

fn number_from_env(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
    })
}

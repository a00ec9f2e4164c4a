use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::command::{Call, Host, Outcome, ServerCommand};
use crate::config::Config;
use crate::engine::{Clock, Doorbell, Worker};
use crate::resp::Parser;
use crate::session::Session;

struct NoHost;

impl Host for NoHost {
    fn run(&self, command: ServerCommand, _: &mut Call) -> Outcome {
        panic!("{command:?} was not sent")
    }
}

/// An engine whose log records from ticket 1 on.
fn engine(shards: usize) -> Arc<Engine> {
    let doorbells = (0..shards).map(|_| Doorbell::new(|| ())).collect();
    let engine = Engine::new(Config { shards, ..Config::default() }, doorbells);
    let mut keys = Keyspace::new(shards);
    keys.begin_batch(1, 0);
    assert_eq!(engine.log.cut(&keys), 0);
    Arc::new(engine)
}

/// The pending commands' words, without their framing.
fn take(engine: &Engine) -> String {
    let mut bytes = Reply::default();
    engine.log.take(&mut bytes);
    let lines = str::from_utf8(bytes.since(0)).unwrap().lines();
    lines.filter(|line| !line.starts_with(['*', '$'])).collect::<Vec<_>>().join(" ")
}

fn finish(engine: &Engine, ticket: u64, effects: &[(usize, &str)]) {
    let mut merged = Merged::default();
    for &(db, key) in effects {
        merged.runs[0].prepare(Sinks::AOF, db, false);
        merged.runs[0].bytes.bulks(["DEL", key]);
    }
    engine.append_to_log(ticket, &mut merged, 0);
}

#[test]
fn batches_join_in_ticket_order_and_clear_only_once_written() {
    let engine = engine(1);
    finish(&engine, 4, &[(1, "d")]);
    finish(&engine, 2, &[(0, "b"), (1, "c")]);
    assert!(!engine.log.has_pending());
    finish(&engine, 1, &[]);
    assert_eq!(
        (take(&engine).as_str(), engine.log.cleared()),
        ("SELECT 0 DEL b SELECT 1 DEL c", 1)
    );
    finish(&engine, 3, &[]);
    finish(&engine, 5, &[]);
    assert_eq!(engine.log.cleared(), 1);
    engine.acknowledge_log();
    assert_eq!((take(&engine).as_str(), engine.log.cleared()), ("DEL d", 3));
    engine.acknowledge_log();
    assert_eq!(engine.log.cleared(), 5);
}

#[test]
fn only_writers_wait_for_a_failing_log() {
    let engine = engine(1);
    finish(&engine, 1, &[(0, "a")]);
    assert!(!engine.log.clears(1, false));
    engine.set_log_failing(Some(Error::fixed("MISCONF")));
    assert!(engine.log.clears(1, false) && !engine.log.clears(1, true));
}

#[test]
fn a_full_log_is_congested_until_it_is_written() {
    let engine = engine(1);
    finish(&engine, 1, &[(0, &"k".repeat(PENDING_LIMIT))]);
    assert!(engine.log.is_congested());
    engine.log.take(&mut Reply::default());
    engine.acknowledge_log();
    assert!(!engine.log.is_congested());
}

/// Sends each input as one batch, a second after the last, and checks what it adds to the log.
fn assert_logged(steps: &[(&str, &str)]) {
    for shards in [1, 4] {
        let engine = engine(shards);
        engine.active_expiry.store(false, Relaxed);
        let worker = |core| Worker::new(Arc::clone(&engine), Arc::new(NoHost), core);
        let mut workers: Vec<_> = (0..shards).map(worker).collect();
        let (session, mut clock) = (Arc::new(Session::default()), Clock::now());
        for (input, expected) in steps {
            clock.unix_ms += 1000;
            workers[0].begin_turn(clock);
            workers[0].feed(&session, &mut Parser::default(), &mut input.as_bytes());
            workers[0].submit();
            workers.iter_mut().for_each(|worker| worker.begin_turn(clock));
            let logged = take(&engine);
            // Deadlines depend on the clock.
            let words = logged.split(' ').filter(|word| word.len() < 13);
            assert_eq!(words.collect::<Vec<_>>().join(" "), *expected, "{shards} shards");
        }
    }
}

#[test]
fn parts_merge_in_command_order() {
    assert_logged(&[(
        "SET a 1\nGET a\nMSET b 2 c 3 d 4\nDEL x\nSELECT 3\nSET e 5\nDEL e\nSET f 6\n",
        "SELECT 0 SET a 1 MSET b 2 c 3 d 4 SELECT 3 SET e 5 DEL e SET f 6",
    )]);
}

#[test]
fn a_command_that_ran_in_pieces_is_logged_once_as_it_was_sent() {
    assert_logged(&[
        ("MSET a 1 b 2\nmset c 3 d 4 c 5\n", "SELECT 0 MSET a 1 b 2 mset c 3 d 4 c 5"),
        ("DEL x y\nUNLINK x a y b z\nMGET c d\n", "UNLINK x a y b z"),
        ("MULTI\nMSET a 1 b 2\nDEL a b\nEXEC\n", "MULTI MSET a 1 b 2 DEL a b EXEC"),
        ("MULTI\nDEL x y\nDEL c d\nEXEC\n", "DEL c d"),
        ("PSETEX b 1 v\nPSETEX d 1 v\n", "SET b v PXAT SET d v PXAT"),
        ("MSET a 1 b 2 c 3\n", "MULTI DEL b MSET a 1 b 2 c 3 EXEC"),
        ("UNLINK a d\nSET e 5\n", "MULTI DEL d UNLINK a d EXEC SET e 5"),
    ]);
}

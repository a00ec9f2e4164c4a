//! Records what concurrent clients asked and saw, and searches for one order of it all that a
//! single-threaded server could have run, in which nothing is moved past a reply that it followed.

use std::collections::HashSet;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use fastrand::Rng;

use crate::support::{Client, Reply, Server, at_each_shard_count};

const KEYS: usize = 5;
const CLIENTS: usize = 5;
const REQUESTS: usize = 300;

/// Each key's number, where 0 stands for no key.
type Data = [i64; KEYS];

#[derive(Clone, Copy, Debug)]
enum Action {
    Get(usize),
    Set(usize, i64),
    Incr(usize),
    GetAll,
    SetBoth(usize, usize, i64),
    DeleteBoth(usize, usize),
    SetBothIfAbsent(usize, usize, i64),
    Rename(usize, usize),
    /// By a script, and by a transaction.
    Swap(usize, usize),
    IncrBoth(usize, usize),
}

impl Action {
    fn random(rng: &mut Rng) -> Self {
        let (a, value) = (rng.usize(..KEYS), rng.i64(1..1 << 40));
        let b = (a + rng.usize(1..KEYS)) % KEYS;
        let choices = [
            Self::Get(a),
            Self::Set(a, value),
            Self::Incr(a),
            Self::GetAll,
            Self::SetBoth(a, b, value),
            Self::DeleteBoth(a, b),
            Self::SetBothIfAbsent(a, b, value),
            Self::Rename(a, b),
            Self::Swap(a, b),
            Self::IncrBoth(a, b),
        ];
        rng.choice(choices).unwrap()
    }

    /// The commands, the last of which gives the result.
    fn lines(self) -> Vec<String> {
        let script = "local old = redis.call('MGET', KEYS[1], KEYS[2]) for i = 1, 2 do \
            if old[3 - i] then redis.call('SET', KEYS[i], old[3 - i]) \
            else redis.call('DEL', KEYS[i]) end end return old";
        let text = match self {
            Self::Get(a) => format!("GET {a}"),
            Self::Set(a, value) => format!("SET {a} {value} GET"),
            Self::Incr(a) => format!("INCR {a}"),
            Self::GetAll => (0..KEYS).fold("MGET".into(), |line, key| format!("{line} {key}")),
            Self::SetBoth(a, b, value) => format!("MSET {a} {value} {b} {value}"),
            Self::DeleteBoth(a, b) => format!("DEL {a} {b}"),
            Self::SetBothIfAbsent(a, b, value) => format!("MSETNX {a} {value} {b} {value}"),
            Self::Rename(a, b) => format!("RENAME {a} {b}"),
            Self::Swap(a, b) => format!("EVAL \"{script}\" 2 {a} {b}"),
            Self::IncrBoth(a, b) => format!("MULTI\nINCR {a}\nINCR {b}\nEXEC"),
        };
        text.lines().map(str::to_owned).collect()
    }

    /// The model. Returns what `numbers` makes of the reply.
    fn apply(self, data: &mut Data) -> Vec<i64> {
        let old = *data;
        let (changes, result) = match self {
            Self::Get(a) => (vec![], vec![old[a]]),
            Self::Set(a, value) => (vec![(a, value)], vec![old[a]]),
            Self::Incr(a) => (vec![(a, old[a] + 1)], vec![old[a] + 1]),
            Self::GetAll => (vec![], old.to_vec()),
            Self::SetBoth(a, b, value) => (vec![(a, value), (b, value)], vec![1]),
            Self::DeleteBoth(a, b) => (vec![(a, 0), (b, 0)], vec![old[a].min(1) + old[b].min(1)]),
            Self::SetBothIfAbsent(a, b, _) if old[a] + old[b] > 0 => (vec![], vec![0]),
            Self::SetBothIfAbsent(a, b, value) => (vec![(a, value), (b, value)], vec![1]),
            Self::Rename(a, _) if old[a] == 0 => (vec![], vec![0]),
            Self::Rename(a, b) => (vec![(a, 0), (b, old[a])], vec![1]),
            Self::Swap(a, b) => (vec![(a, old[b]), (b, old[a])], vec![old[a], old[b]]),
            Self::IncrBoth(a, b) => {
                (vec![(a, old[a] + 1), (b, old[b] + 1)], vec![old[a] + 1, old[b] + 1])
            }
        };
        changes.into_iter().for_each(|(key, value)| data[key] = value);
        result
    }
}

fn numbers(reply: &Reply) -> Vec<i64> {
    match reply {
        Reply::Array(items) => items.iter().flat_map(numbers).collect(),
        Reply::Integer(number) => vec![*number],
        _ if *reply == "+OK" => vec![1],
        _ if reply.is_null() || *reply == "-\"ERR no such key\"" => vec![0],
        _ => vec![reply.text().parse().unwrap()],
    }
}

#[derive(Debug)]
struct Operation {
    action: Action,
    result: Vec<i64>,
    sent: u64,
    answered: u64,
}

/// Each client's operations, in the order that it sent them.
type History = [Vec<Operation>; CLIENTS];

/// A depth-first search over how far each client has got, and the data by then.
fn is_linearizable(history: &History) -> bool {
    let (mut stack, mut seen) = (vec![([0; CLIENTS], Data::default())], HashSet::new());
    while let Some((progress, data)) = stack.pop() {
        let next = (0..CLIENTS).filter_map(|who| Some((who, history[who].get(progress[who])?)));
        let Some(first_answer) = next.clone().map(|(_, it)| it.answered).min() else { return true };
        for (who, operation) in next.filter(|(_, it)| it.sent < first_answer) {
            let (mut progress, mut data) = (progress, data);
            progress[who] += 1;
            if operation.action.apply(&mut data) == operation.result
                && seen.insert((progress, data))
            {
                stack.push((progress, data));
            }
        }
    }
    false
}

/// Some requests are pipelines, whose order must be kept too.
fn exercise(mut client: Client, mut rng: Rng, clock: &AtomicU64) -> Vec<Operation> {
    let mut operations = Vec::new();
    for _ in 0..REQUESTS {
        let actions: Vec<_> = (0..rng.usize(1..4)).map(|_| Action::random(&mut rng)).collect();
        let sent = clock.fetch_add(1, SeqCst);
        let mut replies = client.pipeline(actions.iter().flat_map(|it| it.lines())).into_iter();
        let answered = clock.fetch_add(1, SeqCst);
        for action in actions {
            let result = numbers(&replies.nth(action.lines().len() - 1).unwrap());
            operations.push(Operation { action, result, sent, answered });
        }
    }
    operations
}

fn record(server: &Server, seed: u64) -> History {
    server.connect().run(["FLUSHALL"]);
    let (clock, start, mut rng) =
        (&AtomicU64::new(0), &Barrier::new(CLIENTS), Rng::with_seed(seed));
    thread::scope(|scope| {
        let threads = [(); CLIENTS].map(|()| {
            let (client, rng) = (server.connect(), rng.fork());
            scope.spawn(move || {
                start.wait();
                exercise(client, rng, clock)
            })
        });
        threads.map(|thread| thread.join().unwrap())
    })
}

#[test]
fn concurrent_histories_are_linearizable() {
    at_each_shard_count(|server| {
        for seed in 0..3 {
            let history = record(server, seed);
            assert!(is_linearizable(&history), "{history:?}");
        }
    });
}

#[test]
fn the_checker_refuses_a_torn_write_and_a_stale_read() {
    let passes = |result: Data, sent| {
        let mut history = History::default();
        let write = Action::SetBoth(0, 1, 7);
        history[0].push(Operation { action: write, result: vec![1], sent: 0, answered: 2 });
        history[1].push(Operation {
            action: Action::GetAll,
            result: result.into(),
            sent,
            answered: 9,
        });
        is_linearizable(&history)
    };
    let (old, new, torn) = ([0; KEYS], [7, 7, 0, 0, 0], [7, 0, 0, 0, 0]);
    assert_eq!([old, new, torn].map(|seen| passes(seen, 1)), [true, true, false]);
    assert_eq!([old, new].map(|seen| passes(seen, 3)), [false, true]);
}

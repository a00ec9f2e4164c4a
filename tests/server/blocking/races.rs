//! Pushes race with timeouts, CLIENT UNBLOCK and disconnects; each element must end up in
//! exactly one place.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::support::{Reply, Server, wait_until};

const QUEUES: [&str; 6] = ["q:a", "q:b", "q:c", "q:d", "q:e", "q:f"];
const PRODUCERS: usize = 2;
const CONSUMERS: u64 = 6;
const ELEMENTS_EACH: usize = 1500;

#[test]
fn no_element_is_lost_or_delivered_twice() {
    let server = &Server::start(4);
    let finished = &AtomicBool::new(false);
    let mut found: Vec<usize> = thread::scope(|scope| {
        let consume = |seed| scope.spawn(move || consume(server, seed, finished));
        let consumers: Vec<_> = (0..CONSUMERS).map(consume).collect();
        let produce = |producer| scope.spawn(move || produce(server, producer));
        let producers: Vec<_> = (0..PRODUCERS).map(produce).collect();
        let outcomes: Vec<_> = producers.into_iter().map(|thread| thread.join()).collect();
        finished.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
        consumers.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(!found.is_empty());

    let mut client = server.connect();
    wait_until("no waiter is left", || client.info_number("blocked_clients") == 0);
    for rest in client.pipeline(QUEUES.map(|queue| format!("LRANGE {queue} 0 -1"))) {
        found.extend(rest.items().iter().map(number));
    }
    let mut copies = [0; PRODUCERS * ELEMENTS_EACH];
    found.into_iter().for_each(|element| copies[element] += 1);
    let wrong: Vec<_> = copies.iter().enumerate().filter(|(_, count)| **count != 1).collect();
    assert!(wrong.is_empty(), "(element, copies): {wrong:?}");
}

fn number(element: &Reply) -> usize {
    element.text().parse().unwrap()
}

/// Keeps the queues nearly empty, so that pushes tend to meet waiters.
fn produce(server: &Server, producer: usize) {
    let (mut client, mut rng) = (server.connect(), Rng::with_seed(100 + producer as u64));
    for element in producer * ELEMENTS_EACH..(producer + 1) * ELEMENTS_EACH {
        client.run([format!("RPUSH {} {element}", rng.choice(QUEUES).unwrap())]);
        if rng.u8(..16) == 0 {
            let newest = server.connect().call("CLIENT ID").integer();
            client.run([format!("CLIENT UNBLOCK {}", newest - rng.i64(1..6))]);
        }
        thread::sleep(Duration::from_micros(rng.u64(..1500)));
    }
}

/// Returns the elements that it was given.
fn consume(server: &Server, seed: u64, finished: &AtomicBool) -> Vec<usize> {
    let (mut client, mut rng) = (server.connect(), Rng::with_seed(seed));
    let mut taken = Vec::new();
    while !finished.load(Ordering::Relaxed) {
        let leaves = rng.u8(..4) == 0;
        client.send(&blocking_command(if leaves { "0" } else { "0.002" }, &mut rng));
        let replies = if leaves {
            thread::sleep(Duration::from_micros(rng.u64(..2000)));
            // Reading to the end tells whether the pop won the race with the disconnect.
            std::mem::replace(&mut client, server.connect()).hang_up()
        } else {
            vec![client.read()]
        };
        for reply in replies {
            match &reply {
                Reply::Array(pop) => match &pop[1] {
                    Reply::Array(elements) => taken.extend(elements.iter().map(number)),
                    element => taken.push(number(element)),
                },
                // A moved element stays in the queues.
                _ => assert!(!reply.is_error(), "{reply}"),
            }
        }
    }
    taken
}

fn blocking_command(timeout: &str, rng: &mut Rng) -> String {
    let [a, b, c] = [(); 3].map(|()| rng.choice(QUEUES).unwrap());
    match rng.u8(..4) {
        0 => format!("BLPOP {a} {timeout}"),
        1 => format!("BRPOP {a} {b} {c} {timeout}"),
        2 => format!("BLMPOP {timeout} 3 {a} {b} {c} LEFT COUNT 2"),
        _ => format!("BLMOVE {a} {b} LEFT RIGHT {timeout}"),
    }
}

//! Connections move between cores, and their clients notice nothing.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use crate::support::{Client, Launch, Server, encode, wait_until};

const SHARDS: usize = 4;

fn core_of(client: &mut Client) -> usize {
    let info = client.call("CLIENT INFO");
    let field = info.text().split_whitespace().find_map(|field| field.strip_prefix("io-thread="));
    field.unwrap().parse().unwrap()
}

fn serve_on(admin: &mut Client, cores: usize) {
    admin.run([format!("CONFIG SET min-serving-cores {cores}")]);
    wait_until("the crew has changed", || admin.info_number("serving_cores") == cores as u64);
}

/// Runs each of `clients` again and again, while the crew grows and shrinks under them.
fn while_moving(server: &Server, clients: usize, step: impl Fn(&mut Client, usize, i64) + Sync) {
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let spawn = |index| {
            let (mut client, step, is_over) = (server.connect(), &step, &is_over);
            scope.spawn(move || {
                let mut cores = BTreeSet::new();
                for round in (1..).take_while(|_| !is_over.load(Relaxed)) {
                    step(&mut client, index, round);
                    cores.insert(core_of(&mut client));
                    // A saturated server would keep its crew.
                    thread::sleep(std::time::Duration::from_millis(2));
                }
                cores.len()
            })
        };
        let threads: Vec<_> = (0..clients).map(spawn).collect();
        let mut admin = server.connect();
        let changes = scope.spawn(move || {
            [4, 1, 3, 1, 2, 4, 1].into_iter().for_each(|cores| serve_on(&mut admin, cores));
        });
        let changed = changes.join();
        is_over.store(true, Relaxed);
        changed.unwrap();
        let most = threads.into_iter().map(|thread| thread.join().unwrap()).max();
        assert!(most > Some(1), "no connection moved");
    });
}

#[test]
fn busy_connections_gather_on_the_serving_cores_and_subscribers_stay_spread() {
    let server = Launch::skerry(SHARDS).start();
    let mut subscribers = [(); SHARDS].map(|()| server.connect());
    for subscriber in &mut subscribers {
        subscriber.run(["HELLO 3", "SUBSCRIBE news"]);
    }
    let mut clients = [(); 8].map(|()| server.connect());
    for cores in [1, 4, 2] {
        serve_on(&mut clients[0], cores);
        wait_until("the connections have moved", || {
            let mut counts = [0; SHARDS];
            clients.iter_mut().for_each(|client| counts[core_of(client)] += 1);
            counts[..cores].iter().all(|&count| count == 8 / cores)
        });
    }
    subscribers.iter_mut().for_each(|subscriber| subscriber.run(["PING"; 100]));
    assert_eq!(BTreeSet::from(subscribers.each_mut().map(core_of)).len(), SHARDS);
}

#[test]
fn a_connection_keeps_its_order_and_state_as_it_moves() {
    while_moving(&Launch::skerry(SHARDS).start(), 6, |client, index, round| {
        if round == 1 {
            client.run([format!("SELECT {index}"), format!("CLIENT SETNAME c{index}")]);
        }
        let counts = client.pipeline(["INCR count"; 20]);
        assert!(counts.iter().map(|it| it.integer()).eq(round * 20 - 19..=round * 20));
        // The request is cut in two, and so may be half read when the connection moves.
        let request = encode(&["CLIENT", "GETNAME"]);
        client.write(&[&encode(&["PING"]), &request[..17]].concat());
        client.read();
        client.write(&request[17..]);
        assert_eq!(client.read().text(), format!("c{index}"));
        for line in ["WATCH count", "INCRBY count 0", "MULTI", "DEL count"] {
            client.run([line]);
        }
        assert!(client.call("EXEC").is_null());
    });
}

#[test]
fn blocked_clients_are_served_once_as_they_move() {
    let server = Launch::skerry(SHARDS).start();
    while_moving(&server, 6, |client, index, round| {
        client.send(&format!("BLPOP queue{index} other{index} 0"));
        server.connect().run([format!("RPUSH queue{index} {round}")]);
        assert_eq!(client.read().items()[1].text(), round.to_string());
        client.run(["PING"; 20]);
    });
}

#[test]
fn the_target_of_a_redirect_stays_where_its_messages_go() {
    let server = Launch::skerry(SHARDS).start();
    let (mut reader, mut target) = (server.connect(), server.connect());
    target.run(["HELLO 3"]);
    let (id, core) = (target.call("CLIENT ID").integer(), core_of(&mut target));
    reader.run([format!("CLIENT TRACKING ON REDIRECT {id}")]);
    for _ in 0..100 {
        reader.run(["GET key", "SET key value"]);
        assert_eq!(target.read().items()[0].text(), "invalidate");
        assert_eq!(core_of(&mut target), core);
    }
}

#[test]
fn a_client_that_writes_all_before_it_reads_is_not_stranded_by_a_move() {
    let server = Launch::skerry(SHARDS).start();
    let (_first, mut client) = (server.connect(), server.connect());
    let (request, count) = (encode(&["ECHO", &"x".repeat(1000)]), 30_000);
    client.write(&request.repeat(count));
    (0..count).for_each(|_| assert_eq!(client.read().bytes().len(), 1000));
}

#[test]
fn only_work_that_needs_several_shards_counts_as_lent() {
    let server = Launch::skerry(SHARDS).start();
    let mut client = server.connect();
    let lent = |client: &mut Client| -> u64 {
        let info = client.call("INFO shards");
        let counts = info.text().split(',').filter_map(|field| field.strip_prefix("lent_ops="));
        counts.map(|count| count.parse::<u64>().unwrap()).sum()
    };
    let before = lent(&mut client);
    client.run((0..50).map(|key| format!("SET {key} 1")));
    assert_eq!(lent(&mut client), before + 1, "INFO itself is lent");
    client.run(["EVAL 'return 1' 0"; 50]);
    assert_eq!(lent(&mut client), before + 52);
}

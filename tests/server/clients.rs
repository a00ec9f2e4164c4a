//! CLIENT's view of other connections, and INFO's.

use crate::support::{Client, Server, at_each_shard_count, wait_until};

/// One field of a line of CLIENT LIST.
#[track_caller]
pub fn field(line: &str, name: &str) -> String {
    let mut pairs = line.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.find(|pair| pair.0 == name).unwrap_or_else(|| panic!("no {name} in {line}")).1.into()
}

fn with_id(server: &Server) -> (Client, i64) {
    let mut client = server.connect();
    let id = client.call("CLIENT ID").integer();
    (client, id)
}

fn seen(observer: &mut Client, id: i64, name: &str) -> String {
    field(observer.call(&format!("CLIENT LIST ID {id}")).text(), name)
}

#[test]
fn flags_follow_a_clients_state() {
    at_each_shard_count(|server| {
        let mut observer = server.connect();
        for (commands, flags) in [
            ("PING", "N"),
            ("CLIENT NO-EVICT ON\r\nCLIENT NO-TOUCH ON", "eT"),
            ("CLIENT NO-EVICT ON\r\nCLIENT NO-EVICT OFF\r\nMULTI", "x"),
            ("SUBSCRIBE news", "P"),
            ("BLPOP jobs 0", "b"),
            ("CLIENT TRACKING ON BCAST", "tB"),
            ("WATCH k\r\nSET k v", "d"),
            ("MONITOR", "O"),
        ] {
            let (mut client, id) = with_id(server);
            client.write(format!("{commands}\r\n").as_bytes());
            wait_until(commands, || seen(&mut observer, id, "flags") == flags);
        }
    });
}

#[test]
fn a_paused_client_counts_as_blocked_until_the_pause_ends() {
    at_each_shard_count(|server| {
        let (mut observer, (mut writer, id)) = (server.connect(), with_id(server));
        observer.run(["CLIENT PAUSE 100000 WRITE"]);
        writer.send("SET k v");
        wait_until("it waits", || observer.info_number("blocked_clients") == 1);
        assert_eq!(seen(&mut observer, id, "flags"), "b");
        assert_eq!(observer.call(&format!("CLIENT UNBLOCK {id}")), ":0");
        observer.run(["CLIENT UNPAUSE"]);
        assert_eq!(writer.read(), "+OK");
        assert_eq!(observer.info_number("blocked_clients"), 0);
    });
}

#[test]
fn overlapping_pauses_make_one_with_the_later_end_and_the_stricter_mode() {
    for pauses in [["100000 WRITE", "50 ALL"], ["50 ALL", "100000 WRITE"]] {
        let server = Server::start(2);
        let [first, second] = pauses.map(|pause| format!("CLIENT PAUSE {pause}"));
        let mut client = server.connect();
        client.run(["MULTI", &first, &second, "EXEC"]);
        std::thread::sleep(std::time::Duration::from_millis(100));
        client.send("GET k");
        assert!(client.is_quiet(), "{pauses:?}");
    }
}

#[test]
fn buffers_show_in_the_list_and_in_info() {
    let server = Server::start(2);
    let (mut observer, (mut client, id)) = (server.connect(), with_id(&server));
    observer.call("SETRANGE k 39999999 x");
    client
        .write(format!("GET k\r\n*2\r\n$3\r\nGET\r\n$99999\r\n{}", "x".repeat(50_000)).as_bytes());
    wait_until("the buffers are seen", || {
        observer.info_number("client_recent_max_input_buffer") >= 50_000
            && observer.info_number("client_recent_max_output_buffer") >= 40_000_000
    });
    let line = observer.call(&format!("CLIENT LIST ID {id}"));
    let [input, output, total] =
        ["qbuf", "omem", "tot-mem"].map(|name| field(line.text(), name).parse::<u64>().unwrap());
    assert!(input >= 50_000 && output > 20_000_000 && total > input + output, "{line}");
}

#[test]
fn kill_closes_only_the_clients_that_pass_every_filter() {
    at_each_shard_count(|server| {
        let mut admin = server.connect();
        admin.run(["ACL SETUSER app on nopass +@all &*"]);
        let [(mut app, id), (mut app_subscriber, _), (mut subscriber, _)] =
            [(); 3].map(|()| with_id(server));
        app.run(["AUTH app any"]);
        app_subscriber.run(["AUTH app any", "SUBSCRIBE news"]);
        subscriber.run(["SUBSCRIBE news"]);
        assert_eq!(seen(&mut admin, id, "user"), "app");
        let [peer, local] = ["addr", "laddr"].map(|name| seen(&mut admin, id, name));
        for filters in ["TYPE master", "TYPE replica", "USER app MAXAGE 1000", "LADDR nowhere:1"] {
            assert_eq!(admin.call(&format!("CLIENT KILL {filters}")), ":0");
        }
        assert_eq!(admin.call("CLIENT KILL USER app TYPE pubsub"), ":1");
        assert_eq!(admin.call(&format!("CLIENT KILL ADDR {peer} LADDR {local} ID {id}")), ":1");
        assert!(app.read_to_end().is_empty() && app_subscriber.read_to_end().is_empty());
        assert!(subscriber.is_quiet());
    });
}

#[test]
fn the_two_ends_of_replication_have_types_of_their_own() {
    let [primary, replica] = [2, 2].map(Server::start);
    replica.connect().run([format!("REPLICAOF 127.0.0.1 {}", primary.port())]);
    for (server, kind, flags) in [(&primary, "replica", "S"), (&replica, "master", "M")] {
        let (mut admin, list) = (server.connect(), format!("CLIENT LIST TYPE {kind}"));
        let mut line = String::new();
        wait_until("the link is listed", || {
            line = admin.call(&list).text().into();
            !line.is_empty()
        });
        assert_eq!(field(&line, "flags"), flags);
    }
    assert_eq!(replica.connect().call("CLIENT KILL TYPE master"), ":1");
    wait_until("it reconnects", || primary.connect().info_number("sync_partial_ok") == 1);
}

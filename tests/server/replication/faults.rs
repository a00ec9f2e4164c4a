//! Damaged syncs, links cut at any byte, and peers that stall.

use std::net::Shutdown;

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};

use super::peers::{ID, MockPrimary, Tap};
use super::{assert_same, launch, pair, syncs, with_aof};
use crate::support::{Server, encode, files, wait_until, words};

fn snapshot_of(commands: &[&str]) -> Vec<u8> {
    let source = launch(1).flags(&["--rdbcompression", "no"]).start();
    source.connect().run(commands);
    Tap::connect(&source).snapshot()
}

/// A mock that `replica` has synced with, at offset 1000.
fn synced(replica: &Server) -> (MockPrimary, Tap) {
    let (snapshot, mock) = (snapshot_of(&[]), MockPrimary::of(replica));
    let mut link = mock.send(&snapshot, snapshot.len());
    assert_eq!(link.commands(1), "REPLCONF ACK 1000");
    (mock, link)
}

#[test]
fn a_bad_snapshot_leaves_the_old_data_whole() {
    let library = |name| {
        format!(
            "FUNCTION LOAD \"#!lua name={name}\\nredis.register_function('{name}', \
                 function() return 1 end)\""
        )
    };
    let good = snapshot_of(&["DEBUG POPULATE 3000", &library("new")]);
    let (len, mut replica) = (good.len(), with_aof(3).start());
    replica.connect().run(["SET old 1", &library("old")]);
    let state = |it: &Server| (it.ask("DEBUG DIGEST"), it.ask("FUNCTION LIST"));
    let (before, on_disk, mock) =
        (state(&replica), files(replica.dir()), MockPrimary::of(&replica));

    let mut flipped = good.clone();
    flipped[len - 12] ^= 1;
    // With no checksum, only compiling the library can find this.
    let mut bad_library = [&good[..len - 8], &[0; 8]].concat();
    let keyword = good.windows(6).position(|it| it == b"return").unwrap();
    bad_library[keyword] = b'?';
    let padded = [&good[..], b"more"].concat();
    for (snapshot, len) in
        [(&good[..len / 2], len), (&flipped, len), (&bad_library, len), (&padded, len + 4)]
    {
        let link = mock.send(snapshot, len);
        link.0.get_ref().shutdown(Shutdown::Write).unwrap();
        link.await_end();
        assert_eq!(state(&replica), before);
    }
    let (_next, request) = mock.accept();
    assert_eq!(request, "PSYNC ? -1");
    let mut now_on_disk = files(replica.dir());
    now_on_disk.retain(|_, bytes| !bytes.is_empty());
    assert_eq!(now_on_disk, on_disk);
    replica.restart();
    assert_eq!(state(&replica), before);
}

#[test]
fn a_link_cut_at_any_byte_resumes_after_the_last_whole_unit() {
    let replica = launch(4).start();
    let (mock, mut link) = synced(&replica);
    let units = [&["SELECT 2"][..], &["MULTI", "INCR a", "SELECT 3", "INCR b", "EXEC"], &["PING"]];
    let encoded = |unit: &[&str]| unit.iter().flat_map(|line| encode(&words(line))).collect();
    let units: [Vec<u8>; 3] = units.map(encoded);
    let (stream, mut offset) = (units.concat(), 0);
    for cut in [9, 40, 70, stream.len() - 15, stream.len() - 3, stream.len()] {
        link.write(&stream[offset..cut]);
        link.0.get_ref().shutdown(Shutdown::Write).unwrap();
        link.await_end();
        let ends = (0..=units.len()).map(|count| units[..count].concat().len());
        offset = ends.filter(|&end| end <= cut).max().unwrap();
        let request;
        (link, request) = mock.accept();
        assert_eq!(request, format!("PSYNC {ID} {}", 1001 + offset));
        link.write(b"+CONTINUE\r\n");
    }
    offset += link.send("INCR b") + link.send("REPLCONF GETACK *");
    while link.commands(1) != format!("REPLCONF ACK {}", 1000 + offset) {}
    let values = replica.connect().pipeline(["SELECT 2", "GET a", "SELECT 3", "GET b"]);
    assert_eq!([values[1].text(), values[3].text()], ["1", "2"]);
}

#[test]
fn the_primarys_commands_still_see_an_expired_key() {
    let replica = launch(2).start();
    let (_mock, mut link) = synced(&replica);
    for line in ["SET k 1 PXAT 1", "INCR k", "PERSIST k"] {
        link.send(line);
    }
    wait_until("the key is back", || replica.ask("GET k") == "\"2\"");
}

#[test]
fn failed_commands_are_counted_or_stop_the_replica() {
    let mut replica = launch(2).start();
    let (mock, mut link) = synced(&replica);
    for line in ["SET k text", "MULTI", "LPUSH k 1", "EXEC", "NO-SUCH-COMMAND"] {
        link.send(line);
    }
    replica.await_field("unexpected_error_replies", "2");
    assert!(replica.log().contains("WRONGTYPE"));

    link.write(b"*1\r\n?garbage\r\n");
    link.await_end();
    assert!(!mock.accept().1.contains(ID), "the same bytes would come again");

    replica.connect().run(["CONFIG SET propagation-error-behavior panic-on-replicas"]);
    let snapshot = snapshot_of(&["SET k text"]);
    let mut link = mock.send(&snapshot, snapshot.len());
    link.send("LPUSH k 1");
    assert!(!replica.wait_for_exit().success());
}

#[test]
fn a_replica_that_does_not_read_is_dropped_at_its_limit() {
    let limited = launch(2).flags(&["--client-output-buffer-limit", "replica 2mb 0 0"]);
    let (primary, replica) = pair(limited, launch(1));
    let (stalled, mut client) = (Tap::attach(&primary), primary.connect());
    wait_until("it is dropped", || {
        client.run([format!("SET k {}", "x".repeat(500_000)), "WAIT 1 0".into()]);
        client.info_number("connected_slaves") == 1
    });
    stalled.await_end();
    assert_eq!(client.info_number("client_output_buffer_limit_disconnections"), 1);
    assert_same(&replica, &primary);
    wait_until("the backlog shrinks", || client.info_number("repl_backlog_histlen") < 2 << 20);
}

#[test]
fn a_stalled_full_sync_holds_up_no_write() {
    const KEYS: usize = 1000;
    let primary = launch(2).flags(&["--rdbcompression", "no"]).start();
    let mut client = primary.connect();
    client.run([format!("DEBUG POPULATE {KEYS} key 60000")]);
    let mut stalled = Tap::connect(&primary);
    stalled.send("REPLCONF capa eof");
    stalled.send("PSYNC ? -1");
    assert_eq!(stalled.line(), "+OK");
    assert!(stalled.line().starts_with("+FULLRESYNC"));
    wait_until("the walk fills its queue", || {
        client.info_number("mem_total_replication_buffers") > 6 << 20
    });
    // Each of these has the old value written out first.
    client.run((0..KEYS).map(|n| format!("DEL key:{n}")));
    assert!(client.info("slave0").unwrap().contains("state=send_bulk"));
    assert_eq!(client.info_number("rdb_bgsave_in_progress"), 1);
    assert_eq!(client.call("BGSAVE"), "-...save already in progress...");
    client.run(["CONFIG SET repl-timeout 1"]);
    primary.await_field("connected_slaves", "0");
    wait_until("its buffers are freed", || {
        client.info_number("mem_total_replication_buffers") < 1 << 20
    });
    client.run(["SAVE"]);
    assert_eq!(client.info_number("rdb_bgsave_in_progress"), 0);
}

#[test]
fn a_replica_reports_the_snapshot_that_it_is_loading() {
    let (replica, snapshot) = (launch(2).start(), snapshot_of(&["SET k v"]));
    let (first, rest) = snapshot.split_at(20);
    let mock = MockPrimary::of(&replica);
    let mut link = mock.send(first, snapshot.len());
    replica.await_field("loading_loaded_bytes", "20");
    let fields = ["loading", "async_loading", "loading_total_bytes"].map(|it| replica.field(it));
    assert_eq!(fields, ["0", "1", &snapshot.len().to_string()]);
    link.write(rest);
    replica.await_field("master_link_status", "up");
    assert_eq!(replica.field("async_loading"), "0");
}

#[test]
fn a_password_that_the_primary_quotes_is_not_logged() {
    let primary = launch(1).flags(&["--rename-command", "AUTH", "other"]).start();
    let replica = launch(1).flags(&["--masterauth", "sesame"]).start();
    replica.point_at(primary.port());
    wait_until("the refusal is logged", || replica.log().contains("unknown command 'AUTH'"));
    assert!(!replica.log().contains("sesame"));
}

#[test]
fn each_end_drops_a_silent_peer_and_an_unused_backlog_is_freed() {
    let timing = ["--repl-timeout", "2", "--repl-ping-replica-period", "1"];
    let (primary, replica) = pair(launch(1).flags(&timing), launch(2).flags(&timing));
    primary.signal(Signal::STOP);
    replica.await_field("master_link_status", "down");
    primary.signal(Signal::CONT);
    replica.catch_up_with(&primary);
    assert_eq!(syncs(&primary)[0], 1);

    primary.connect().run(["CONFIG SET repl-backlog-ttl 1"]);
    replica.signal(Signal::STOP);
    primary.await_field("repl_backlog_active", "0");
    primary.connect().run(["SET unrecorded 1"]);
    replica.signal(Signal::CONT);
    assert_same(&replica, &primary);
}

#[test]
fn a_replica_stops_following_while_its_aof_fails() {
    let (primary, mut replica) = pair(launch(1), with_aof(2));
    let pid = Pid::from_raw(replica.pid() as i32);
    let limit = |current| prlimit(pid, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    limit(Some(50_000));
    let mut client = primary.connect();
    client.run([format!("SET long {}", "x".repeat(100_000))]);
    replica.await_field("master_link_status", "down");
    client.run(["SET later 1"]);
    limit(None);
    assert_eq!(client.call("WAITAOF 0 1 0").items()[1].integer(), 1);
    replica.restart();
    assert_eq!((replica.ask("EXISTS long later").as_str(), syncs(&primary)), ("2", [1, 1]));
}

#[test]
fn a_busy_script_on_a_replica_delays_the_stream_and_loses_none_of_it() {
    let (primary, replica) = pair(launch(1), launch(2).flags(&["--busy-reply-threshold", "10"]));
    let (mut script, mut client) = (replica.connect(), primary.connect());
    script.send("EVAL_RO \"while true do end\" 0");
    wait_until("the script is busy", || replica.ask("GET n").contains("BUSY"));
    for _ in 0..5 {
        client.run(["INCR n", "WAIT 1 20"]);
    }
    replica.connect().run(["SCRIPT KILL"]);
    assert!(script.read().is_error());
    assert_same(&replica, &primary);
}

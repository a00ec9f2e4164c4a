//! What start-up makes of the files that it finds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use skerry::persist::aof_format::{Fault, Reader};

use super::{INCREMENT, MANIFEST, logging};
use crate::support::{Launch, Server, dir_with, encode, files, words};

type Files = BTreeMap<PathBuf, Vec<u8>>;

const DUMP: &str = "dump.rdb";
const FOREIGN_DUMP: &[u8] = b"REDIS0009\x00\x01k\x04dump\xff\0\0\0\0\0\0\0\0";

fn by_default() -> Launch {
    Launch::skerry(2).persistent()
}

fn without_aof() -> Launch {
    by_default().flags(&["--appendonly", "no"])
}

fn requests(lines: &[&str]) -> Vec<u8> {
    lines.iter().flat_map(|line| encode(&words(line))).collect()
}

/// Runs commands on a server that starts with these files, and returns those that it leaves.
fn after(launch: Launch, before: &Files, lines: &[&str]) -> Files {
    let dir = dir_with(before);
    let mut server = launch.in_dir(dir.path()).start();
    let mut client = server.connect();
    lines.iter().for_each(|line| client.run([line]));
    server.kill();
    files(dir.path())
}

#[track_caller]
fn value_of_k(launch: Launch, files: &Files) -> String {
    let dir = dir_with(files);
    launch.in_dir(dir.path()).start().connect().call("GET k").text().to_owned()
}

#[track_caller]
fn assert_refused(launch: Launch, before: &Files, complaint: &str) {
    let dir = dir_with(before);
    let mut server = launch.in_dir(dir.path()).spawn();
    assert_eq!(server.wait_for_exit().code(), Some(1));
    assert!(server.log().contains(complaint), "no {complaint:?}");
    assert!(files(dir.path()) == *before, "the files changed");
}

fn with(files: &Files, name: &str, bytes: &[u8]) -> Files {
    files.clone().into_iter().chain([(name.into(), bytes.into())]).collect()
}

fn without(files: &Files, prefix: &str) -> Files {
    files.clone().into_iter().filter(|(name, _)| !name.starts_with(prefix)).collect()
}

#[test]
fn newer_data_is_never_passed_over() {
    let old = after(by_default(), &Files::new(), &["SET k old", "SAVE"]);
    assert_eq!(value_of_k(without_aof(), &old), "old");
    let aof_ahead = after(by_default(), &old, &["SET k new"]);
    assert_eq!(value_of_k(by_default(), &aof_ahead), "new");
    assert_refused(without_aof(), &aof_ahead, "appendonlydir is newer than");
    assert_refused(Launch::skerry(1), &without(&aof_ahead, DUMP), "appendonly is off");

    let backup = after(by_default(), &aof_ahead, &["SAVE"]);
    let restored = with(&old, DUMP, &backup[Path::new(DUMP)]);
    let unlogged = after(without_aof(), &old, &["SET k new", "SAVE"]);
    let turned_off = after(by_default(), &old, &["CONFIG SET appendonly no", "SET k new", "SAVE"]);
    for dump_ahead in [restored, unlogged, turned_off] {
        assert_refused(by_default(), &dump_ahead, "dump.rdb is newer than");
        assert_eq!(value_of_k(without_aof(), &dump_ahead), "new");
        let advice_taken =
            after(by_default(), &without(&dump_ahead, "appendonlydir"), &["APPEND k er"]);
        assert_eq!(value_of_k(by_default(), &advice_taken), "newer");
    }

    let stranger = after(by_default(), &Files::new(), &["SAVE"]);
    assert_refused(by_default(), &with(&old, DUMP, &stranger[Path::new(DUMP)]), "unrelated data");
}

#[test]
fn another_servers_dump_is_loaded_and_then_outdated() {
    let dump = with(&Files::new(), DUMP, FOREIGN_DUMP);
    let continued = after(by_default(), &dump, &["APPEND k +"]);
    assert_eq!(value_of_k(by_default(), &continued), "dump+");

    let both = with(&dump, "appendonly.aof", &requests(&["SET k aof"]));
    assert_refused(by_default(), &both, "nothing says which is newer");
    assert_eq!(value_of_k(without_aof(), &both), "dump");
    let chosen = after(logging(1), &both, &["APPEND k +"]);
    assert!(!chosen.contains_key(Path::new("appendonly.aof")));
    assert_eq!(value_of_k(by_default(), &chosen), "aof+");
}

#[test]
fn appendonly_decides_once_another_server_has_run_on_our_aof() {
    let both = with(&after(by_default(), &Files::new(), &["SET k aof"]), DUMP, FOREIGN_DUMP);
    assert_refused(by_default(), &both, "nothing says which is newer");
    let from_aof = after(logging(1), &both, &["APPEND k +"]);
    assert_eq!(value_of_k(by_default(), &from_aof), "aof+");
    let from_dump = after(without_aof(), &both, &["APPEND k +", "SAVE"]);
    assert_eq!(value_of_k(without_aof(), &from_dump), "dump+");
    assert_refused(logging(1), &from_dump, "dump.rdb is newer than");

    let restored = with(&after(by_default(), &Files::new(), &[]), DUMP, FOREIGN_DUMP);
    assert_refused(logging(1), &restored, "unrelated data");
}

#[test]
fn a_string_longer_than_todays_limit_is_replayed() {
    let logged = after(logging(1), &Files::new(), &["SETRANGE long 2000000 x", "SET k v"]);
    assert_eq!(value_of_k(logging(1).flags(&["--proto-max-bulk-len", "1mb"]), &logged), "v");
}

#[test]
fn a_tail_torn_at_any_byte_is_cut_back_to_a_whole_unit() {
    let server = logging(2).start();
    let (mut client, path) = (server.connect(), server.dir().join(INCREMENT));
    let mut states = vec![(0, client.data()), (requests(&["SELECT 0"]).len(), client.data())];
    for line in ["SET a 1", "MSET a 2 b 2"] {
        client.run([line]);
        states.push((fs::read(&path).unwrap().len(), client.data()));
    }
    let (whole, log) = (files(server.dir()), fs::read(&path).unwrap());
    let state_at = |len| states.iter().rfind(|(end, _)| *end <= len).unwrap();
    for len in 0..=log.len() {
        let end =
            Reader::new(&log[..len], true).and_then(|mut it| it.try_for_each(|it| it.map(drop)));
        let kept = match end {
            Ok(()) => len,
            Err(Fault::Torn { whole }) => whole as usize,
            Err(other) => panic!("at {len}: {other}"),
        };
        assert_eq!(kept, state_at(len).0, "at {len}");
    }
    let before_exec = log.len() - requests(&["EXEC"]).len();
    for len in [0, 1, states[2].0 - 1, states[2].0, before_exec, log.len() - 1, log.len()] {
        let dir = dir_with(with(&whole, INCREMENT, &log[..len]));
        let server = logging(1).in_dir(dir.path()).start();
        let (kept, data) = state_at(len);
        assert_eq!(server.connect().data(), *data, "at {len}");
        assert_eq!(fs::read(dir.path().join(INCREMENT)).unwrap(), log[..*kept]);
        assert_eq!(server.log().contains("is cut back"), *kept < len);
    }
    let strict = logging(1).flags(&["--aof-load-truncated", "no"]);
    assert_refused(strict, &with(&whole, INCREMENT, &log[..30]), "1.incr.aof: at offset 23");
}

#[test]
fn damage_stops_start_up_and_changes_nothing() {
    const BASE: &str = "appendonlydir/appendonly.aof.1.base.rdb";
    let (sound, set) = (after(logging(1), &Files::new(), &[]), requests(&["SET k v"]));
    let ending = |tail: &[u8]| with(&sound, INCREMENT, &[&set, tail, &set].concat());
    for (tail, complaint) in [
        (b"junk".to_vec(), "expected a command"),
        (requests(&["NOSUCH k"]), "NOSUCH is refused"),
        (requests(&["SET k"]), "SET is refused"),
        (requests(&["SELECT 99"]), "SELECT is refused"),
        (requests(&["SHUTDOWN"]), "SHUTDOWN is refused"),
    ] {
        assert_refused(
            logging(1),
            &ending(&tail),
            &format!("1.incr.aof: at offset 27: {complaint}"),
        );
    }
    let forgiving = logging(1).flags(&["--aof-load-corrupt-tail-max-size", "31"]);
    assert_eq!(value_of_k(forgiving, &ending(b"junk")), "v");

    let torn_base = with(&ending(b""), BASE, &set[..9]);
    assert_refused(logging(1), &torn_base, "1.base.rdb: at offset 0");
    assert_refused(
        logging(1),
        &with(&sound, BASE, &sound[Path::new(BASE)][..40]),
        "1.base.rdb: at offset",
    );
    assert_refused(logging(1), &without(&sound, BASE), "1.base.rdb: No such file");
    assert_refused(logging(1), &without(&sound, MANIFEST), "manifest is missing");
    assert_refused(logging(1), &with(&sound, MANIFEST, b"file x\n"), "manifest: line 1");
}

#[test]
fn replaying_flushall_leaves_the_dump_alone() {
    let saved = after(by_default(), &Files::new(), &["FLUSHALL", "SET k v", "SAVE"]);
    assert!(after(by_default(), &saved, &[]) == saved);
}

#[test]
fn two_servers_cannot_share_data_files() {
    let first = by_default().start();
    let beside = |launch: Launch| launch.in_dir(first.dir());
    let own_aof = ["--appenddirname", "other"];
    for launch in [logging(1), by_default().flags(&own_aof)] {
        let mut second = beside(launch).spawn();
        assert_eq!(second.wait_for_exit().code(), Some(1));
        assert!(second.log().contains("another server is using"));
    }
    let guest: Server = beside(Launch::skerry(1)).start();
    assert_eq!(guest.connect().call("CONFIG SET appendonly yes"), "-...another server is using...");
    assert!(guest.connect().call("SAVE").is_error());
    beside(by_default().flags(&own_aof).flags(&["--dbfilename", "other.rdb"])).start();
}

#[test]
fn the_files_of_release_0_1_load() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/aof/0.1");
    let (dir, expected) = (dir_with(files(&fixture)), Server::start(1));
    expected.connect().run(fs::read_to_string(fixture.join("commands.txt")).unwrap().lines());
    let server = by_default().in_dir(dir.path()).start();
    assert_eq!(server.connect().data(), expected.connect().data());
    assert_refused(without_aof(), &files(&fixture), "is newer than");
}

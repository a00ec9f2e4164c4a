//! Saving and loading the dump file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rustix::process::Signal;

use crate::support::{Client, Launch, Reply, SHARD_COUNTS, Server, wait_until};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/rdb");
/// Keeps a save from getting anywhere until it is cancelled.
const HOLD_SAVES: &str = "CONFIG SET rdb-key-save-delay 1000000000";

fn launch(shards: usize) -> Launch {
    Launch::skerry(shards).flags(&["--appendonly", "no", "--enable-debug-command", "yes"])
}

fn dump(server: &Server) -> PathBuf {
    server.dir().join("dump.rdb")
}

fn files(server: &Server) -> Vec<String> {
    let names = server.dir().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".rdb")).collect()
}

fn wait_for_save(client: &mut Client) {
    wait_until("the save ends", || client.info_number("rdb_bgsave_in_progress") == 0);
}

/// Keys of every type in two databases, some of them large enough to be written in steps.
fn fill(client: &mut Client) {
    client.run(["SELECT 5", "DEBUG POPULATE 500", "SELECT 0", "DEBUG POPULATE 3000"]);
    client.run(["DEBUG POPULATE 3 long 100000", "SET timed x EX 1000", "SADD few 1 2"]);
    for (start, width) in [("SADD set", 1), ("RPUSH list", 1), ("HSET hash", 2), ("ZADD zset", 2)] {
        let elements: String = (0..6000 * width).map(|number| format!(" {number}")).collect();
        client.run([format!("{start}{elements}")]);
    }
    client.run(["HEXPIRE hash 1000 FIELDS 1 0"]);
}

/// Makes saving fail, by putting a folder where the file is to go.
fn obstruct(server: &Server) {
    fs::create_dir(dump(server)).unwrap();
}

#[test]
fn a_dump_loads_at_any_shard_count() {
    let mut server = launch(4).start();
    let mut client = server.connect();
    fill(&mut client);
    let digest = client.call("DEBUG DIGEST");
    for (shards, compression) in [(1, "yes"), (3, "no"), (4, "yes")] {
        client.run([&format!("CONFIG SET rdbcompression {compression}"), "SAVE"]);
        assert_eq!(files(&server), ["dump.rdb"]);
        assert_eq!(dump(&server).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let is_compressed = dump(&server).metadata().unwrap().len() < 400_000;
        assert_eq!(is_compressed, compression == "yes");
        server.restart_as(launch(shards));
        client = server.connect();
        assert_eq!(client.call("DEBUG DIGEST"), digest);
        assert_eq!(client.info_number("rdb_changes_since_last_save"), 0);
        assert_eq!(client.info_number("rdb_last_load_keys_loaded"), 3509);
    }
}

#[test]
fn a_background_save_holds_the_state_at_its_reply() {
    for shards in SHARD_COUNTS {
        let mut server = launch(shards).start();
        let mut client = server.connect();
        fill(&mut client);
        client.run(["CONFIG SET rdb-key-save-delay 50"]);
        let changes = "SREM set 1,SADD set x,RENAME set moved,HSET hash 2 x,DEL hash,LPOP list 9,\
                       ZPOPMIN zset 900,APPEND long:0 x,PEXPIRE key:1 1,SWAPDB 0 5,FLUSHDB,SET new 1";
        let replies =
            client.pipeline(["DEBUG DIGEST", "BGSAVE"].into_iter().chain(changes.split(',')));
        assert_eq!(replies[1], "+\"Background saving started\"");
        assert!(!replies.iter().any(Reply::is_error));
        wait_for_save(&mut client);
        assert!(client.info_number("rdb_changes_since_last_save") > 900);
        server.restart();
        assert_eq!(server.connect().call("DEBUG DIGEST"), replies[0]);
    }
}

#[test]
fn every_shard_is_cut_at_the_same_moment() {
    const COUNTERS: usize = 40;
    let mut server = launch(4).start();
    let (mut client, stop) = (server.connect(), AtomicBool::new(false));
    client.run(["DEBUG POPULATE 20000"]);
    let increments = || (0..COUNTERS).map(|counter| format!("INCR counter:{counter}"));
    client.run(increments());
    thread::scope(|scope| {
        let (mut writer, stop) = (server.connect(), &stop);
        scope.spawn(move || {
            (0..50_000).take_while(|_| !stop.load(Relaxed)).for_each(|_| writer.run(increments()))
        });
        client.run(["SAVE", "SAVE"]);
        stop.store(true, Relaxed);
    });
    server.restart();
    let reads = (0..COUNTERS).map(|counter| format!("INCRBY counter:{counter} 0"));
    let counts: Vec<_> = server.connect().pipeline(reads).iter().map(Reply::integer).collect();
    let is_prefix =
        counts.is_sorted_by(|one, next| one >= next) && counts[0] - counts[COUNTERS - 1] <= 1;
    assert!(is_prefix, "{counts:?}");
}

#[test]
fn a_kill_during_a_save_keeps_the_old_file() {
    let mut server = launch(2).start();
    server.connect().run(["SET k old", "SAVE", "SET k new", HOLD_SAVES, "BGSAVE"]);
    wait_until("the draft exists", || files(&server).len() == 2);
    server.restart();
    assert_eq!(server.connect().pipeline(["GET k", "SAVE"])[0], "\"old\"");
    assert_eq!(files(&server), ["dump.rdb"]);
}

#[test]
fn one_background_save_runs_at_a_time_while_others_are_served() {
    let server = launch(2).start();
    let (mut client, mut saver) = (server.connect(), server.connect());
    client.run(["SET k v", HOLD_SAVES, "BGSAVE"]);
    for command in ["BGSAVE", "BGSAVE SCHEDULE", "SAVE"] {
        assert_eq!(client.call(command), "-\"ERR Background save already in progress\"");
    }
    client.run(["FLUSHALL", "SET k v"]);
    saver.send("SAVE");
    wait_until("the save starts", || client.info_number("rdb_saves") == 2);
    assert_eq!(client.info_number("blocked_clients"), 0);
    client.run(["FLUSHALL"]);
    assert_eq!(saver.read(), "+OK");
    assert!(client.call("LASTSAVE").integer() > 0);
}

#[test]
fn a_client_that_has_sent_all_it_will_still_hears_of_its_save() {
    let server = launch(2).start();
    let mut client = server.connect();
    client.run(["SET k v", "CONFIG SET rdb-key-save-delay 50000"]);
    client.write(b"SAVE\r\nDBSIZE\r\n");
    assert_eq!(client.hang_up().iter().map(Reply::to_string).collect::<Vec<_>>(), ["+OK", ":1"]);
}

#[test]
fn flushed_data_never_comes_back() {
    let mut server = launch(2).persistent().start();
    let mut client = server.connect();
    fill(&mut client);
    client.run(["SAVE", HOLD_SAVES, "BGSAVE", "FLUSHALL"]);
    assert_eq!(client.info_number("rdb_bgsave_in_progress"), 0);
    assert_eq!(client.info("rdb_last_bgsave_status").unwrap(), "ok");
    server.restart();
    assert_eq!(server.connect().call("DBSIZE"), ":0");
}

#[test]
fn a_save_point_waits_for_its_changes() {
    let mut server = launch(2).flags(&["--save", "1 3"]).start();
    let mut client = server.connect();
    client.run(["MSET a 1 b 2"]);
    wait_until("the time has passed", || client.info_number("uptime_in_seconds") >= 2);
    assert_eq!(client.info_number("rdb_saves"), 0);
    client.run(["SET c 3"]);
    wait_until("it saves", || client.info_number("rdb_changes_since_last_save") == 0);
    server.restart();
    assert_eq!(server.connect().call("DBSIZE"), ":3");
}

#[test]
fn a_failed_save_stops_writes_until_one_works() {
    let server = launch(2).persistent().start();
    let mut client = server.connect();
    obstruct(&server);
    assert_eq!(client.call("SAVE"), "-ERR");
    client.run(["SET k v", "BGSAVE"]);
    wait_for_save(&mut client);
    assert_eq!(client.info("rdb_last_bgsave_status").unwrap(), "err");
    for command in ["SET k w", "PING", "EVAL \"return redis.call('del','k')\" 0"] {
        assert_eq!(client.call(command), "-...MISCONF...", "{command}");
    }
    assert_eq!(client.call("GET k"), "\"v\"");
    for setting in ["stop-writes-on-bgsave-error no", "stop-writes-on-bgsave-error yes save \"\""] {
        client.run([&format!("CONFIG SET {setting}"), "SET k w"]);
    }
    assert_eq!(files(&server), ["dump.rdb"]);
    fs::remove_dir(dump(&server)).unwrap();
    client.run(["CONFIG SET save \"100 1\"", "SAVE", "SET k x"]);
}

#[test]
fn stopping_saves_as_the_settings_and_options_say() {
    let no_points: &[&str] = &["--save", ""];
    for (flags, way, is_kept) in [
        (&[][..], Ok("SHUTDOWN"), true),
        (&[], Ok("SHUTDOWN NOSAVE"), false),
        (no_points, Ok("SHUTDOWN"), false),
        (no_points, Ok("SHUTDOWN SAVE"), true),
        (&[], Err(Signal::TERM), true),
        (&["--shutdown-on-sigterm", "nosave"], Err(Signal::TERM), false),
        (&["--save", "", "--shutdown-on-sigint", "save"], Err(Signal::INT), true),
    ] {
        let mut server = launch(2).persistent().flags(flags).start();
        let mut client = server.connect();
        client.run(["SET a 1", HOLD_SAVES, "BGSAVE", "SET b 2"]);
        match way {
            Ok(command) => client.send(command),
            Err(signal) => server.signal(signal),
        }
        assert!(server.wait_for_exit().success());
        server.restart();
        assert_eq!(
            server.connect().call("DBSIZE").integer(),
            2 * i64::from(is_kept),
            "{flags:?} {way:?}"
        );
    }
}

#[test]
fn every_write_acknowledged_before_a_shutdown_is_saved() {
    let mut server = launch(4).persistent().start();
    let (mut client, mut writer) = (server.connect(), server.connect());
    let replies = (0..200_000).map_while(move |_| writer.try_call(&["INCR", "n"]).ok());
    let writing = thread::spawn(|| replies.count());
    wait_until("writes flow", || !client.call("GET n").is_null());
    assert!(server.terminate().success());
    let acknowledged = writing.join().unwrap() as i64;
    server.restart();
    assert!(server.connect().call("INCRBY n 0").integer() >= acknowledged);
}

#[test]
fn a_server_that_cannot_save_exits_only_by_force() {
    let mut server = launch(2).persistent().start();
    let mut client = server.connect();
    obstruct(&server);
    assert_eq!(client.call("SHUTDOWN"), "-\"ERR Errors trying to SHUTDOWN. Check logs.\"");
    server.signal(Signal::TERM);
    wait_until("it refuses", || server.log().contains("Not exiting on SIGTERM"));
    client.run(["SET k v"]);
    client.send("SHUTDOWN FORCE");
    assert!(server.wait_for_exit().success());
}

#[test]
fn expired_keys_are_left_out_when_saving_and_when_loading() {
    let server = launch(2).start();
    let mut client = server.connect();
    client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET early x PX 1", "DEBUG SLEEP 0.01", "SET kept x"]);
    client.run(["SET late x PX 700", "HSET h a 1 b 2", "HPEXPIRE h 700 FIELDS 1 a", "SAVE"]);
    assert!(!fs::read(dump(&server)).unwrap().windows(5).any(|bytes| bytes == b"early"));
    client.run(["DEBUG SLEEP 0.7", "DEBUG RELOAD NOSAVE"]);
    assert_eq!(client.call("DBSIZE"), ":2");
    assert_eq!(client.call("HLEN h"), ":1");
}

#[test]
fn debug_reload_replaces_or_merges() {
    let server = launch(3).start();
    let mut client = server.connect();
    fill(&mut client);
    let digest = client.call("DEBUG DIGEST");
    client.run([HOLD_SAVES, "BGSAVE", "SREM set 1", "SADD set 1", "DEBUG RELOAD"]);
    assert_eq!(client.call("DEBUG DIGEST"), digest);
    client.run(["WATCH key:1", "DEBUG RELOAD NOSAVE", "MULTI"]);
    assert!(client.call("EXEC").is_null());
    client.run(["SET extra 1", "SET key:1 changed"]);
    assert_eq!(client.call("DEBUG RELOAD NOSAVE NOFLUSH"), "-\"ERR Error trying to load...");
    client.run(["DEBUG RELOAD NOSAVE NOFLUSH MERGE"]);
    assert_eq!(client.call("DEL extra"), ":1");
    assert_eq!(client.call("DEBUG DIGEST"), digest);
}

/// Starts a server on a copy of `file`, without waiting for it.
fn spawn_on(file: &[u8], flags: &[&str]) -> (Server, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("dump.rdb"), file).unwrap();
    let launch = launch(2).persistent().flags(&["--dir", folder.path().to_str().unwrap()]);
    (launch.flags(flags).spawn(), folder)
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(FIXTURES).join(name)).unwrap()
}

#[test]
fn a_loading_server_says_so_and_leaves_the_file_alone_if_stopped() {
    let file = fixture("skerry-0.1.0.rdb");
    let (mut server, folder) = spawn_on(&file, &["--key-load-delay", "100000000"]);
    wait_until("it listens", || Client::try_tcp(("127.0.0.1", server.port())).is_ok());
    let mut client = server.connect();
    assert_eq!(client.call("GET text"), "-\"LOADING Redis is loading the dataset in memory\"");
    assert_eq!(client.info_number("loading"), 1);
    wait_until("it has read", || client.info_number("loading_loaded_bytes") == file.len() as u64);
    assert!(server.terminate().success());
    assert_eq!(fs::read(folder.path().join("dump.rdb")).unwrap(), file);
}

#[test]
fn a_file_that_cannot_be_loaded_stops_the_start_and_is_kept() {
    let whole = fixture("skerry-0.1.0.rdb");
    let mut altered = whole.clone();
    altered[whole.windows(5).position(|bytes| bytes == b"hello").unwrap()] = b'j';
    for (file, flags, reason) in [
        (&whole[..whole.len() / 2], &[][..], "ends too soon"),
        (&altered, &[], "checksum"),
        (&[], &[], "at offset 0"),
        (&whole, &["--databases", "2"], "database 3"),
        (&fixture("redis-8.8.0-array.rdb"), &[], "samples"),
    ] {
        let (mut server, folder) = spawn_on(file, flags);
        assert!(!server.wait_for_exit().success());
        assert!(server.log().contains("dump.rdb") && server.log().contains(reason), "{reason}");
        assert_eq!(fs::read(folder.path().join("dump.rdb")).unwrap(), file);
    }
}

#[test]
fn the_first_release_s_dump_still_loads() {
    let mut server = launch(2).start();
    let mut client = server.connect();
    client.run(str::from_utf8(&fixture("commands.txt")).unwrap().lines());
    let digest = client.call("DEBUG DIGEST");
    fs::write(dump(&server), fixture("skerry-0.1.0.rdb")).unwrap();
    for _ in 0..2 {
        server.restart();
        client = server.connect();
        assert_eq!(client.call("DEBUG DIGEST"), digest);
        assert_eq!(client.call("FCALL one 0"), ":1");
        assert_eq!(client.call("PEXPIRETIME timed"), ":4102444800000");
        client.run(["SAVE"]);
    }
}

#[test]
fn a_signal_during_a_busy_script_loses_no_acknowledged_write() {
    let script = "redis.call('set', 'half', 1) local start = os.clock() \
                  while os.clock() < start + 1 do end redis.call('set', 'whole', 1)";
    for (launch, ending, expected) in [
        (launch(2).persistent(), "", ":3"),
        (Launch::skerry(2).flags(&["--appendonly", "yes"]), "while true do end", ":1"),
    ] {
        let mut server = launch.flags(&["--busy-reply-threshold", "1"]).start();
        let mut client = server.connect();
        client.run(["SET acknowledged 1"]);
        client.send(&format!("EVAL \"{script} {ending}\" 0"));
        wait_until("it is busy", || server.log().contains("is still running"));
        assert!(server.terminate().success());
        server.restart();
        assert_eq!(server.connect().call("EXISTS acknowledged half whole"), expected);
    }
}

//! The append-only file.

mod crashes;
mod recovery;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::support::{Launch, SHARD_COUNTS, Server, files, wait_until};

const MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";
const INCREMENT: &str = "appendonlydir/appendonly.aof.1.incr.aof";

/// A server with an AOF and no save points.
fn logging(shards: usize) -> Launch {
    Launch::skerry(shards).flags(&["--appendonly", "yes", "--enable-debug-command", "yes"])
}

/// The words of the commands in a file, without their framing.
fn words_in(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.starts_with(['*', '$'])).collect::<Vec<_>>().join(" ")
}

fn limit_files(server: &Server, current: Option<u64>) {
    let limit = Rlimit { current, maximum: None };
    prlimit(Pid::from_raw(server.pid() as i32), Resource::Fsize, limit).unwrap();
}

fn names(server: &Server) -> Vec<String> {
    files(&server.dir().join("appendonlydir")).keys().map(|it| it.display().to_string()).collect()
}

#[test]
fn it_is_on_unless_saving_is_off_or_the_user_says() {
    let (saving, not_saving) = (|| Launch::skerry(1).persistent(), || Launch::skerry(1));
    for (launch, is_on) in [
        (saving(), true),
        (not_saving(), false),
        (saving().flags(&["--appendonly", "no"]), false),
        (not_saving().flags(&["--appendonly", "yes"]), true),
    ] {
        let server = launch.start();
        assert_eq!(server.connect().info_number("aof_enabled"), u64::from(is_on));
        assert_eq!(server.dir().join(MANIFEST).exists(), is_on);
        for name in files(server.dir()).keys() {
            let mode = server.dir().join(name).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600, "{}", name.display());
        }
    }
}

#[test]
fn commands_are_logged_as_their_outcome() {
    let server = logging(4).start();
    let (mut client, mut seen) = (server.connect(), "SELECT 0".len());
    for (command, effect) in [
        ("SET a 1 EXAT 4000000000 GET", "SET a 1 PXAT 4000000000000"),
        ("INCRBYFLOAT a 0.5", "SET a 1.5 KEEPTTL"),
        ("SET a 2 IFEQ other", ""),
        ("GETEX a PERSIST", "PERSIST a"),
        ("EXPIRE a -1", "DEL a"),
        ("INCREX n BYINT 9 UBOUND 5 SATURATE", "SET n 5"),
        ("DELEX n IFEQ 5", "DEL n"),
        ("SADD s x", "SADD s x"),
        ("SPOP s", "SREM s x"),
        ("RPUSH l 1 2 3", "RPUSH l 1 2 3"),
        ("BLMOVE l m LEFT LEFT 0", "LMOVE l m LEFT LEFT"),
        ("BLMPOP 0 2 none l RIGHT COUNT 9", "RPOP l 2"),
        ("HSETEX h EXAT 4000000000 FIELDS 1 f 1", "HSETEX h PXAT 4000000000000 FIELDS 1 f 1"),
        ("HINCRBYFLOAT h f 1", "HSETEX h KEEPTTL FIELDS 1 f 2"),
        ("HEXPIRE h 0 FIELDS 2 f g", "HDEL h f"),
        ("set p 1 pxat 4000000000000", "set p 1 pxat 4000000000000"),
        ("SET p 2 KEEPTTL", "SET p 2 KEEPTTL"),
        ("ZADD g 0 a 0 b", "ZADD g 0 a 0 b"),
        ("GEORADIUSBYMEMBER g a 1 m COUNT 1 STORE g", "MULTI DEL g ZADD g 0 a EXEC"),
        ("XADD x 1 f v", "XADD x 1-0 f v"),
        ("XGROUP CREATE x g 0", "XGROUP CREATE x g 0"),
        ("XCLAIM x g ann 0 1", "XGROUP CREATECONSUMER x g ann"),
        (
            "XCLAIM x g bob 0 1 TIME 5 FORCE",
            "XCLAIM x g bob 0 1-0 TIME 5 RETRYCOUNT 2 FORCE JUSTID",
        ),
        ("XGROUP SETID x g 1 ENTRIESREAD 1", "XGROUP SETID x g 1 ENTRIESREAD 1"),
        (
            "XSETID x 1 ENTRIESADDED 9223372036854775807",
            "XSETID x 1 ENTRIESADDED 9223372036854775807",
        ),
        (
            "XGROUP SETID x g 1 ENTRIESREAD 9223372036854775807",
            "XGROUP SETID x g 1 ENTRIESREAD 9223372036854775807",
        ),
        ("XADD x 2 f v", "XADD x 2-0 f v"),
        ("XREADGROUP GROUP g bob NOACK STREAMS x >", "XGROUP SETID x g 2-0 ENTRIESREAD -1"),
        (r#"EVAL "redis.call('incr','i') redis.call('getdel','i')" 0"#, "MULTI incr i DEL i EXEC"),
    ] {
        client.run([command]);
        let words = words_in(&server.dir().join(INCREMENT));
        assert_eq!(words[seen..].trim(), effect, "{command}");
        seen = words.len();
    }
}

#[test]
fn lazyfree_settings_choose_the_removals_that_are_logged_as_unlink() {
    for (setting, expected) in [("server-del", "b s"), ("expire", "a c f g"), ("eviction", "j")] {
        let server = logging(2).flags(&[&format!("--lazyfree-lazy-{setting}"), "yes"]).start();
        let mut client = server.connect();
        client.run(["MSET a 1 b 1 c 1 d 1 f 1 g 1 j 1", "EXPIRE a -1", "SET b 1 PXAT 1"]);
        client.run(["GETEX c PXAT 1", "GETDEL d", "INCREX f PXAT 1", "SADD s 1 2", "SPOP s 2"]);
        client.run(["PEXPIRE g 1", "DEBUG SLEEP 0.01", "GET g"]);
        client.run(["CONFIG SET maxmemory-policy allkeys-random maxmemory 1"]);
        wait_until("the last key is evicted", || client.call("DBSIZE") == ":0");
        let words = words_in(&server.dir().join(INCREMENT));
        let unlinked: Vec<_> = words.split("UNLINK ").skip(1).map(|rest| &rest[..1]).collect();
        assert_eq!(unlinked.join(" "), expected, "{setting}");
    }
}

#[test]
fn expiry_is_logged_and_never_happens_during_replay() {
    for shards in SHARD_COUNTS {
        let mut server = logging(shards).start();
        let mut client = server.connect();
        client.run(["SET active 1 PX 1"]);
        wait_until("it expires", || {
            words_in(&server.dir().join(INCREMENT)).ends_with("DEL active")
        });
        client.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET lazy 7 PX 1", "SET based 1 PX 2000"]);
        client.run(["DEBUG SLEEP 0.01", "BGREWRITEAOF"]);
        client.wait_for_rewrite();
        client.run([
            "INCR lazy",
            "PERSIST based",
            "SET kept 1 PX 50",
            "PERSIST kept",
            "SET gone 1 PX 50",
            "INCR gone",
        ]);
        client.run(["HSETEX h PX 50 FIELDS 2 f 1 g 1", "HPERSIST h FIELDS 1 f", "HINCRBY h g 1"]);
        client.run(["DEBUG SLEEP 2"]);
        server.restart();
        let mut client = server.connect();
        assert_eq!(client.call("MGET lazy based kept gone"), r#"["1" "1" "1" nil]"#);
        assert_eq!(client.call("HGETALL h"), r#"["f" "1"]"#);
    }
}

#[test]
fn a_served_waiter_is_logged_after_what_fed_it() {
    let server = logging(4).start();
    let (mut waiter, mut feeder) = (server.connect(), server.connect());
    waiter.send("BLPOP a b 0");
    wait_until("it blocks", || feeder.info_number("blocked_clients") == 1);
    feeder.run(["RPUSH b 1 2"]);
    assert_eq!(waiter.read(), r#"["b" "1"]"#);
    assert_eq!(words_in(&server.dir().join(INCREMENT)), "SELECT 0 RPUSH b 1 2 LPOP b");
}

#[test]
fn a_rewrite_replaces_the_files_on_request_and_on_growth() {
    let server = logging(4).start();
    let mut client = server.connect();
    client.run(["DEBUG POPULATE 1000", "CONFIG SET rdb-key-save-delay 300"]);
    assert_eq!(client.call("BGREWRITEAOF"), "+...rewriting started...");
    assert_eq!(client.call("BGREWRITEAOF"), "-...already in progress...");
    client.wait_for_rewrite();
    let expected =
        ["2.base.rdb", "2.incr.aof", "manifest"].map(|it| format!("appendonly.aof.{it}"));
    assert_eq!(names(&server), expected);

    client.run([
        "CONFIG SET rdb-key-save-delay 0 auto-aof-rewrite-min-size 1",
        "DEBUG POPULATE 1000 more",
    ]);
    wait_until("it has grown", || names(&server)[0].contains("3.base"));
    client.wait_for_rewrite();
    client.run(["SELECT 2", "SET after 1", "DEBUG LOADAOF", "SELECT 0"]);
    assert_eq!(client.call("DBSIZE"), ":2000");
    assert_eq!(client.pipeline(["SET last 1", "DEBUG LOADAOF", "GET last"])[2], r#""1""#);
    let on_disk = files(server.dir()).into_iter().filter(|(name, _)| name != Path::new(MANIFEST));
    let size: usize = on_disk.map(|(_, bytes)| bytes.len()).sum();
    assert_eq!(client.info_number("aof_current_size"), size as u64);
}

#[test]
fn it_turns_on_and_off_live() {
    let mut server = Launch::skerry(4).start();
    let mut client = server.connect();
    client.run([
        "SET before 1",
        "CONFIG SET rdb-key-save-delay 60000000",
        "CONFIG SET appendonly yes",
    ]);
    assert_eq!(client.call("SHUTDOWN NOSAVE"), "-...Errors trying to SHUTDOWN...");
    client.run(["CONFIG SET appendonly no rdb-key-save-delay 0"]);
    assert_eq!(client.info_number("aof_rewrite_in_progress"), 0);
    for round in ["first", "second"] {
        client.run(["CONFIG SET appendonly yes", &format!("SET {round} 1")]);
        client.wait_for_rewrite();
        client.run(["INCR logged"]);
        client.run(["CONFIG SET appendonly no"]);
        client.run(["INCR unlogged"]);
    }
    server.restart_as(logging(1));
    let values = server.connect().call("MGET before first second logged unlogged");
    assert_eq!(values, r#"["1" "1" "1" "2" "1"]"#);
}

#[test]
fn waitaof_waits_for_the_clients_own_writes() {
    let server = logging(4).start();
    let mut client = server.connect();
    for policy in ["always", "everysec"] {
        client.run([format!("CONFIG SET appendfsync {policy}")]);
        assert_eq!(client.pipeline(["INCR n", "WAITAOF 1 0 0"])[1], "[:1 :0]");
    }
    assert_eq!(client.call("WAITAOF 1 1 20"), "[:1 :0]");
    client.run(["CONFIG SET appendfsync no"]);
    client.run(["INCR n"]);
    assert_eq!(client.call("WAITAOF 1 0 20"), "[:0 :0]");
    assert_eq!(server.connect().call("WAITAOF 1 0 0"), "[:1 :0]");
    client.send("WAITAOF 1 0 0");
    assert!(client.is_quiet());
    server.connect().run(["CONFIG SET appendonly no"]);
    assert_eq!(client.read(), "-...appendonly is disabled...");
    assert_eq!(client.call("WAITAOF 0 0 0"), "[:0 :0]");
}

#[test]
fn a_full_disk_refuses_writes_until_it_clears() {
    for policy in ["everysec", "always", "no"] {
        let mut server = logging(4).flags(&["--appendfsync", policy]).start();
        let (mut writer, mut other) = (server.connect(), server.connect());
        writer.run(["SET early 1"]);
        let whole = files(server.dir());
        limit_files(&server, Some(20_000));
        writer.send(&format!("SET late {}", "v".repeat(30_000)));
        wait_until("the write fails", || other.info("aof_last_write_status").unwrap() == "err");
        let refusal = r#"-"MISCONF Errors writing to the AOF file: File too large""#;
        assert_eq!(other.call("SET refused 1"), refusal);
        assert_eq!(
            other.call(r#"EVAL "return redis.call('set','refused',1)" 0"#),
            "-...MISCONF..."
        );
        assert_eq!(other.call("GET early"), r#""1""#);
        assert!(writer.is_quiet());
        wait_until("the stump is cut back", || files(server.dir()) == whole);

        limit_files(&server, None);
        assert_eq!(writer.read(), "+OK");
        wait_until("writes are accepted", || other.call("SET again 1") == "+OK");
        server.restart();
        assert_eq!(server.connect().call("EXISTS early late again refused"), ":3");
    }
}

#[test]
fn a_log_started_after_a_failing_one_goes_to_its_own_file() {
    let mut server = logging(4).start();
    let (mut writer, mut admin) = (server.connect(), server.connect());
    admin.run(["DEBUG SET-ACTIVE-EXPIRE 0", "SET doomed 1 PX 1"]);
    limit_files(&server, Some(20_000));
    writer.send(&format!("SET late {}", "v".repeat(30_000)));
    wait_until("the write fails", || admin.info("aof_last_write_status").unwrap() == "err");
    admin.run(["BGREWRITEAOF"]);
    admin.wait_for_rewrite();
    admin.run(["DEBUG SET-ACTIVE-EXPIRE 1"]);
    wait_until("the expiry is logged", || admin.call("DBSIZE") == ":1");
    admin.run(["CONFIG SET appendonly no"]);
    limit_files(&server, None);
    admin.run(["CONFIG SET appendonly yes"]);
    admin.wait_for_rewrite();
    admin.run(["SET after 1"]);
    server.restart();
    assert_eq!(server.connect().call("EXISTS late after"), ":2");
}

#[test]
fn consumer_groups_and_functions_survive_the_log_and_a_rewrite() {
    let mut server = logging(4).start();
    let mut client = server.connect();
    client.run((1..=6).map(|id| format!("XADD s {id} f v")));
    client.run([
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g one COUNT 4 STREAMS s >",
        "XREADGROUP GROUP g two COUNT 1 NOACK STREAMS s >",
        r#"EVAL "return redis.call('xclaim','s','g','two',0,2)" 0"#,
        "XDEL s 1",
        "XAUTOCLAIM s g three 0 0 COUNT 2",
        "XACKDEL s g IDS 1 3",
        "XNACK s g FAIL IDS 1 4",
        r##"FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return 7 end)""##,
    ]);
    let state = |server: &Server| {
        let reads = ["XRANGE s - +", "XINFO GROUPS s", "XPENDING s g", "FCALL f 0"];
        server.connect().pipeline(reads).iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    let expected = state(&server);
    for shards in [1, 3] {
        server.restart_as(logging(shards));
        assert_eq!(state(&server), expected);
        let mut client = server.connect();
        client.run(["BGREWRITEAOF"]);
        client.wait_for_rewrite();
    }
}

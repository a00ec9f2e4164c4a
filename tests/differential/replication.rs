//! Replication between Skerry, Redis and Valkey, and failover by Redis's own Sentinel.

use std::fs;
use std::process::Command;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crate::aof::{assert_same_data, is_logged_for_valkey, suits_valkey};
use crate::round::{Round, Step};
use crate::support::{Client, Launch, Server, dir_with, encode, files, wait_until};
use crate::template::Args;
use crate::{families, number_from_env, peer, redis, valkey};

fn prompt(launch: Launch) -> Launch {
    launch.flags(&["--repl-diskless-sync-delay", "0"])
}

fn write(client: &mut Client, commands: impl Iterator<Item = Args>) {
    client.write(&commands.flat_map(|args| encode(&args)).collect::<Vec<_>>());
    client.send("ECHO the-end");
    while client.read() != "\"the-end\"" {}
}

#[track_caller]
fn assert_same(replica: &Server, primary: &Server, context: &str) {
    replica.catch_up_with(primary);
    assert_same_data(&primary.connect().data(), &replica.connect().data(), context);
    assert_eq!(replica.field("unexpected_error_replies"), "0", "{context}");
}

/// Plays random rounds on the primary. In the middle of each, the link is cut or a server is
/// restarted. At the end the two change places, with no full sync.
fn stays_equal(primary: Launch, replica: Launch, mut admit: impl FnMut(&Args) -> bool) {
    let mut primary = prompt(primary).start();
    let port = primary.port().to_string();
    let mut replica = prompt(replica).flags(&["--replicaof", "127.0.0.1", &port]).start();
    let (families, first_seed) = (families::named(None), number_from_env("SKERRY_DIFF_SEED", 1));
    let mut play = |server: &Server, steps: &[Step]| {
        let requests = steps.iter().flat_map(|step| {
            let commands = step.commands.iter().zip(step.requests());
            commands.map(|(command, request)| (&command.args, request))
        });
        let admitted = requests.filter(|(args, _)| admit(args)).map(|(_, request)| request);
        write(&mut server.connect(), admitted);
    };
    for seed in
        (first_seed..).take(number_from_env("SKERRY_DIFF_ROUNDS", 300).div_ceil(25) as usize)
    {
        let round = Round::generate(seed, &families);
        let (first, second) = round.steps.split_at(round.steps.len() / 2);
        play(&primary, first);
        match seed % 6 {
            0 => _ = primary.ask("CLIENT KILL TYPE replica"),
            1 => _ = replica.ask("CLIENT KILL TYPE master"),
            2 => replica.restart(),
            3 => {
                primary.connect().run(["SAVE"]);
                primary.restart();
            }
            _ => {}
        }
        // So that the second half is in the stream, not in a snapshot.
        replica.catch_up_with(&primary);
        play(&primary, second);
        assert_same(&replica, &primary, &format!("seed {seed}\n{round}"));
    }
    primary.connect().run(["FAILOVER"]);
    replica.await_field("role", "master");
    replica.connect().run(["SET after failover"]);
    assert_same(&primary, &replica, "after the failover");
    assert_eq!(replica.field("sync_full"), "0");
}

#[test]
fn skerry_to_skerry() {
    stays_equal(Launch::skerry(4), Launch::skerry(3), |_| true);
}

#[test]
fn skerry_to_redis() {
    stays_equal(Launch::skerry(4), redis(), |_| true);
}

#[test]
fn redis_to_skerry() {
    stays_equal(redis(), Launch::skerry(4), |_| true);
}

#[test]
fn skerry_to_valkey() {
    stays_equal(Launch::skerry(2), valkey(), is_logged_for_valkey);
}

#[test]
fn valkey_to_skerry() {
    // Valkey lets some malformed commands through, which Redis and Skerry refuse.
    let judge = Launch::skerry(1).start();
    let mut client = judge.connect();
    // It can also leave a long argument at the end of a pipeline unread.
    let is_short = |args: &Args| args.iter().all(|arg| arg.len() < 32 << 10);
    let admit =
        |args: &Args| suits_valkey(args) && is_short(args) && !client.call_args(args).is_error();
    stays_equal(valkey().flags(&["--repl-diskless-sync", "no"]), Launch::skerry(1), admit);
}

#[test]
fn a_key_restored_from_either_peer_reaches_the_other() {
    let (primary, peers) = (Launch::skerry(2).start(), [redis().start(), valkey().start()]);
    for (index, peer) in peers.iter().enumerate() {
        let migrate = format!("MIGRATE 127.0.0.1 {} list{index} 0 10000", primary.port());
        let other = &peers[1 - index];
        other.follow(&primary);
        peer.connect().run(["REPLICAOF NO ONE", &format!("RPUSH list{index} a b"), &migrate]);
        assert_same(other, &primary, "after MIGRATE");
    }
}

#[test]
fn valkey_gets_the_entries_of_stream_commands_that_it_lacks() {
    let primary = Launch::skerry(2).flags(&["--appendonly", "yes"]).start();
    let (mut client, valkey) = (primary.connect(), prompt(valkey()).start());
    // What is logged before any Valkey comes is no use to one that could go on from the backlog.
    primary.follow(&valkey);
    client.run(["REPLICAOF NO ONE", "XADD early IDMP producer 1 * f v"]);
    valkey.follow(&primary);
    assert_eq!(valkey.ask("XLEN early"), "1");

    let replicas = [redis(), Launch::skerry(3)].map(Launch::start);
    replicas.iter().for_each(|replica| replica.follow(&primary));
    let chained = prompt(crate::valkey()).start();
    chained.follow(&replicas[1]);
    assert!(replicas[1].log().contains("attach it to the primary itself"));
    client.run((1..=6).map(|n| format!("XADD s IDMP producer {n} * n {n}")));
    client.run(["XADD t 1 f v", "XGROUP CREATE t g 0", "XREADGROUP GROUP g c STREAMS t >"]);
    client.run(["MULTI", "XNACK t g FAIL IDS 1 1", "XCFGSET t IDMP-MAXSIZE 7", "SET k v", "EXEC"]);
    client.run(["XTRIM s MAXLEN 5 ACKED", "XADD s DELREF IDMPAUTO producer MAXLEN 3 * n 7"]);
    for valkey in [&valkey, &chained] {
        valkey.catch_up_with(&primary);
        for read in ["XRANGE s - +", "XRANGE t - +", "GET k"] {
            assert_eq!(valkey.ask(read), primary.ask(read));
        }
        assert_eq!(valkey.field("unexpected_error_replies"), "0");
    }
    assert!(primary.log().contains("state that Valkey cannot hold"));
    let repeat = "XADD s IDMP producer 6 * n 6";
    for replica in &replicas {
        assert_same(replica, &primary, "beside Valkey");
        replica.connect().run(["REPLICAOF NO ONE"]);
        assert_eq!(replica.ask(repeat), primary.ask(repeat));
    }
    let on_disk = files(primary.dir()).into_values().flatten().collect::<Vec<_>>();
    let on_disk = String::from_utf8_lossy(&on_disk);
    assert!(on_disk.contains("XNACK") && !on_disk.contains("EVAL"));
}

#[test]
fn mistakes_get_redis_replies() {
    let lines = "REPLICAOF host port, REPLICAOF host 70000, REPLICAOF NO ONE, ROLE, REPLCONF, \
        REPLCONF x, REPLCONF x y, REPLCONF listening-port x, REPLCONF rdb-only 2, \
        REPLCONF capa unknown listening-port 1, PSYNC ? x, \
        PSYNC id 1 FAILOVER, FAILOVER, FAILOVER ABORT, FAILOVER x, FAILOVER TO host, \
        FAILOVER TIMEOUT 0, FAILOVER TIMEOUT x, FAILOVER FORCE FORCE, WAIT x 1, WAIT 0 x, \
        WAIT 0 -1, WAIT -1 0, WAIT 1 1, WAITAOF 2 0 0, WAITAOF 0 -1 0, WAITAOF 1 0 0, \
        WAITAOF 0 1 1, SHUTDOWN ABORT, MULTI, WAIT 1 0, EXEC, MULTI, SYNC, EXEC, \
        REPLCONF rdb-filter-only x";
    let mut clients = [redis().start(), Launch::skerry(2).start()].map(|it| (it.connect(), it));
    for line in lines.split(", ") {
        let [expected, actual] = clients.each_mut().map(|(client, _)| client.call(line));
        assert_eq!(actual, expected, "{line}");
    }
}

#[test]
fn redis_cli_takes_a_backup_with_state_that_only_redis_holds() {
    let (server, dir) = (Launch::skerry(4).start(), dir_with([("empty", "")]));
    let setup = ["XADD s IDMP producer token * f v", "HSETEX h EX 1000 FIELDS 1 f v", "SET k v"];
    server.connect().run(setup);
    let mut backup = Command::new(peer("redis/bin/redis-cli"));
    backup.args(["-p", &server.port().to_string(), "--rdb"]).arg(dir.path().join("dump.rdb"));
    assert!(backup.output().unwrap().status.success());
    let restored = redis().in_dir(dir.path()).start();
    assert_eq!(restored.connect().data(), server.connect().data());
    assert_eq!(restored.ask(setup[0]), server.ask(setup[0]));
}

#[test]
fn sentinels_fail_over_a_killed_primary_which_then_rejoins() {
    let configs = tempfile::tempdir().unwrap();
    let config = |name: String, text: String| {
        fs::write(configs.path().join(&name), text).unwrap();
        configs.path().join(name)
    };
    let mut servers = [4, 2, 1].map(|shards| {
        let file = config(format!("skerry-{shards}"), "appendonly yes\n".into());
        Launch::skerry(shards).config_file(file).start()
    });
    servers[1..].iter().for_each(|replica| replica.follow(&servers[0]));
    let settings = format!(
        "sentinel monitor set 127.0.0.1 {} 2\nsentinel down-after-milliseconds set 2000\n\
         sentinel failover-timeout set 5000\n",
        servers[0].port()
    );
    let sentinels = [1, 2, 3].map(|number| {
        let file = config(format!("sentinel-{number}"), settings.clone());
        Launch::program(peer("redis/bin/redis-sentinel")).config_file(file).persistent().start()
    });
    for sentinel in &sentinels {
        // Each waits this long before it turns a stray primary into a replica.
        sentinel.connect().run(["SENTINEL DEBUG info-period 500 publish-period 500"]);
    }
    let knows_all = |it: &Server| it.field("master0").ends_with("slaves=2,sentinels=3");
    wait_until("the sentinels meet", || sentinels.iter().all(knows_all));

    let (acknowledged, mut writer) = (AtomicU64::new(0), servers[0].connect());
    thread::scope(|scope| {
        scope.spawn(|| {
            while writer.try_call(&["RPUSH", "list", "item"]).is_ok()
                && let Ok(count) = writer.try_call(&["WAIT", "1", "0"])
            {
                assert!(count.integer() >= 1);
                acknowledged.fetch_add(1, SeqCst);
            }
        });
        wait_until("writes are acknowledged", || acknowledged.load(SeqCst) > 100);
        servers[0].kill();
    });
    let mut elected = None;
    wait_until("a replica is promoted", || {
        let address = sentinels[0].connect().call("SENTINEL GET-MASTER-ADDR-BY-NAME set");
        elected = (1..3).find(|&at| servers[at].port().to_string() == address.items()[1].text());
        elected.is_some()
    });
    let elected = elected.unwrap();
    let kept = servers[elected].connect().call("RPUSH list new").integer() - 1;
    assert!(kept as u64 >= acknowledged.load(SeqCst));

    servers[0].restart();
    for other in [0, 3 - elected] {
        assert_same(&servers[other], &servers[elected], "after the failover");
    }
    let rewritten = fs::read_to_string(configs.path().join("skerry-4")).unwrap();
    assert!(rewritten.contains(&format!("replicaof 127.0.0.1 {}", servers[elected].port())));
}

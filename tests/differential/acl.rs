//! Random ACL rules must be shown, and must judge random commands, as in Redis.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use tempfile::NamedTempFile;

use crate::support::{Client, Launch, Reply, Server, quote};
use crate::template::{Args, expand};
use crate::{families, number_from_env, redis};

const RULES: &str = "on off nopass resetpass reset RESET clearselectors skip-sanitize-payload \
    sanitize-payload >a >b <a #abc !abc allkeys resetkeys resetkeys ~* ~ ~?* ~*a* ~*1 ~[a-k]* %R~* \
    %W~* %r~*a* %W~*1 %RW~*2 %WR~k* %R %~a %RR~a allchannels resetchannels &* &a* &a &b? & \
    allcommands nocommands +@all +@all +@ALL -@all + - +@ +@none +nothing +get|a +GET|B -get|a \
    +select|0 +select|1 -select +config +config|get -config|set -config +config|none \
    +config|get|a +get| +object|encoding -object +xinfo|stream -xgroup +xgroup|create -module -arget \
    +cluster|info -cluster|reset ( ) () junk";

/// Those that the families leave out.
const MORE_COMMANDS: &[&str] = &[
    "<PUBLISH|SPUBLISH> <'a|'ab|'b|'bc> value",
    "<SUBSCRIBE|PSUBSCRIBE|SSUBSCRIBE|UNSUBSCRIBE|SUNSUBSCRIBE> {<'a|'a*|'b?|'bc|'*>}",
    "<EVAL|EVAL_RO|EVALSHA|EVALSHA_RO|FCALL|FCALL_RO> value <#{key}|0|-1|3 key> [value]",
    "MIGRATE value 1 <key 0 0 [COPY]|' 0 0 [AUTH KEYS] KEYS {key}>",
    "<XREAD|XREADGROUP GROUP value value [NOACK]> [COUNT 1] STREAMS {key} ={0}",
    "<WATCH|DUMP|MEMORY USAGE|OBJECT FREQ|XINFO STREAM|XGROUP CREATE> key",
    "<SELECT|GET> <0|1|'a|'b>",
    "CONFIG [GET|SET|NONE] value [value]",
    "<AUTH value|HELLO|RESET|PING|MULTI|CLUSTER INFO|CLUSTER RESET|MODULE LIST>",
];

/// Two servers, and an example of each kind of difference between them.
struct Comparison {
    clients: [Client; 2],
    differences: BTreeMap<Vec<u8>, String>,
    _servers: [Server; 2],
}

impl Comparison {
    fn new() -> Self {
        let servers = [redis().flags(&["--loglevel", "nothing"]).start(), Server::start(2)];
        let clients = servers.each_ref().map(Server::connect);
        Self { clients, differences: BTreeMap::new(), _servers: servers }
    }

    /// Sends `start` and then `args`, and gives Redis's reply.
    fn compare(&mut self, start: &str, args: &[Vec<u8>], context: &str) -> Reply {
        let request = [&start.split(' ').map(Vec::from).collect::<Vec<_>>(), args].concat();
        let [wanted, got] = self.clients.each_mut().map(|client| client.call_args(&request));
        if wanted != got && !self.has_misread_count(args) {
            let shown: Vec<_> = args.iter().map(|arg| quote(arg)).collect();
            let report = format!("{context}\n{start} {}\n  {wanted}\n  {got}\n", shown.join(" "));
            let name = args.first().map(|name| name.to_ascii_uppercase()).unwrap_or_default();
            self.differences.entry([start.into(), name].concat()).or_insert(report);
        }
        wanted
    }

    /// Redis finds keys, with no flags, after a count such as `1.5` that the command refuses.
    fn has_misread_count(&mut self, args: &[Vec<u8>]) -> bool {
        let request = [&["COMMAND".into(), "GETKEYSANDFLAGS".into()], args].concat();
        let keys = self.clients[0].call_args(&request);
        !keys.is_error() && keys.items().iter().any(|key| key.items()[1].items().is_empty())
    }

    fn finish(self) {
        let reports: String = self.differences.into_values().collect();
        assert!(reports.is_empty(), "Redis's reply, then Skerry's:\n{reports}");
    }
}

fn seeds() -> impl Iterator<Item = Rng> {
    let seeds = number_from_env("SKERRY_DIFF_SEED", 1)..;
    seeds.take(number_from_env("SKERRY_DIFF_ROUNDS", 300) as usize).map(Rng::with_seed)
}

fn random_commands(count: usize, rng: &mut Rng) -> Vec<Args> {
    let specs: Vec<_> = families::named(None).iter().flat_map(|family| family.specs).collect();
    let mut commands = Vec::new();
    while commands.len() < count {
        let step = rng.choice(&specs).unwrap().generate(0, rng).into_iter().map(|it| it.args);
        commands.extend(step.filter(has_plain_keys));
        if rng.u8(..3) == 0 {
            commands.push(expand(rng.choice(MORE_COMMANDS).unwrap(), &[], rng));
        }
    }
    commands
}

/// Skerry finds keys as the command itself does. Redis guesses where a mangled XREAD's are, and
/// checks the first of several GEORADIUS destinations though it writes to the last.
fn has_plain_keys(args: &Args) -> bool {
    let starts = |arg: &[u8], start: &str| arg.to_ascii_uppercase().starts_with(start.as_bytes());
    let stores = args.iter().filter(|arg| starts(arg, "STORE")).count();
    !starts(&args[0], "XREAD") && (!starts(&args[0], "GEORADIUS") || stores < 2)
}

fn random_rules(categories: &[Reply], commands: &[Args], rng: &mut Rng) -> Args {
    let fixed: Vec<_> = RULES.split(' ').collect();
    let rule = |rng: &mut Rng| {
        let sign = if rng.u8(..3) == 0 { &b"-"[..] } else { b"+" };
        match rng.u8(..5) {
            0 => [sign, b"@", rng.choice(categories).unwrap().bytes()].concat(),
            1 => [sign, &rng.choice(commands).unwrap()[0]].concat(),
            _ => Vec::from(*rng.choice(&fixed).unwrap()),
        }
    };
    let mut rules: Args = (0..rng.usize(1..4)).map(|_| rule(rng)).collect();
    if rng.u8(..4) == 0 {
        rules.push(rule(rng));
        rules[0].insert(0, b'(');
        rules.last_mut().unwrap().push(b')');
        if rng.bool() {
            rules = vec![rules.join(&b' ')];
        }
    }
    rules
}

#[test]
fn random_rules_judge_as_in_redis() {
    let mut servers = Comparison::new();
    let categories = servers.compare("ACL CAT", &[], "");
    for mut rng in seeds() {
        let (commands, rng) = (random_commands(60, &mut rng), &mut rng);
        let default = rng.choice(["allchannels", "resetchannels", "resetchannels"]).unwrap();
        servers.compare("CONFIG SET acl-pubsub-default", &[default.into()], "");
        let start = rng.choice(["+@all", "+@all", "-@all"]).unwrap();
        servers.compare("ACL SETUSER u reset", &[start.into()], "");
        for commands in commands.chunks(10) {
            for _ in 0..3 {
                let rules = random_rules(categories.items(), commands, rng);
                servers.compare("ACL SETUSER u", &rules, "");
            }
            let users = servers.compare("ACL LIST", &[], "").to_string();
            servers.compare("ACL GETUSER u", &[], "");
            commands.iter().for_each(|args| _ = servers.compare("ACL DRYRUN u", args, &users));
        }
    }
    servers.finish();
}

#[test]
fn keys_are_found_as_in_redis() {
    let mut servers = Comparison::new();
    for args in seeds().flat_map(|mut rng| random_commands(50, &mut rng)) {
        servers.compare("COMMAND GETKEYSANDFLAGS", &args, "");
    }
    servers.finish();
}

#[test]
fn each_server_starts_on_the_file_that_the_other_rewrote() {
    let skerry = Launch::program(env!("CARGO_BIN_EXE_skerry-server"));
    let redis = redis().flags(&["--locale-collate", ""]);
    for (writer, reader) in [(skerry.clone(), redis.clone()), (redis, skerry)] {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, "# ours\nsave 1 2\nuser gone on\nrename-command flushall \"\"\n").unwrap();
        let writer = writer.config_file(file.path()).start();
        writer.connect().run([
            r#"CONFIG SET masterauth "a \"b\"\x00\n" client-output-buffer-limit "pubsub 1 2 3""#,
            r#"CONFIG SET shutdown-on-sigint "save now" latency-tracking-info-percentiles """#,
            "CONFIG SET maxmemory-clients 5% notify-keyspace-events KEA timeout 99",
            "ACL SETUSER app on >pw %R~a* ~b &c +@read -keys +select|1 (~d +set) (+ping)",
            "ACL DELUSER gone",
            "CONFIG REWRITE",
        ]);
        let reader = reader.config_file(file.path()).start();
        let names = "masterauth client-output-buffer-limit shutdown-on-sigint maxmemory-clients \
                     latency-tracking-info-percentiles notify-keyspace-events timeout";
        let questions = names.split(' ').map(|name| format!("CONFIG GET {name}"));
        let questions = questions.chain(["ACL LIST".into(), "FLUSHALL".into()]);
        let answers = |server: &Server| server.connect().pipeline(questions.clone());
        assert_eq!(answers(&reader), answers(&writer));
    }
}

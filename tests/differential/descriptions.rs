//! Skerry must have Redis's commands and settings, and describe them as Redis does.

use std::collections::BTreeMap;
use std::mem::discriminant;

use crate::redis;
use crate::support::{Client, Reply, Server};

/// A command's COMMAND INFO, less its subcommands (compared by themselves) and Redis's notes.
fn description(client: &mut Client, name: &str) -> Reply {
    let mut entry = client.call_args(&["COMMAND", "INFO", name]).items()[0].clone();
    if let Some(fields) = entry.items_mut() {
        fields.pop();
        for key_spec in fields[8].items_mut().unwrap() {
            if key_spec.items()[0].text() == "notes" {
                key_spec.items_mut().unwrap().drain(..2);
            }
        }
    }
    entry
}

/// The release that brought a command, its group, and whether it is still recommended.
fn origin(client: &mut Client, name: &str) -> Vec<Reply> {
    let docs = client.call_args(&["COMMAND", "DOCS", name]);
    let fields = docs.items()[1].items().chunks(2);
    fields
        .filter(|field| {
            ["since", "group", "doc_flags", "deprecated_since"].contains(&field[0].text())
        })
        .flatten()
        .cloned()
        .collect()
}

#[test]
fn commands_are_described_as_in_redis() {
    let (real, ours) = (redis().start(), Server::start(1));
    let mut differences = String::new();
    for protocol in ["HELLO 2", "HELLO 3"] {
        let mut clients = [real.connect(), ours.connect()];
        clients.iter_mut().for_each(|client| client.run([protocol]));
        for name in clients[1].call("COMMAND LIST").items().iter().map(Reply::text) {
            let [wanted, got] =
                clients.each_mut().map(|client| (description(client, name), origin(client, name)));
            if wanted != got {
                differences += &format!("Redis:  {wanted:?}\nSkerry: {got:?}\n");
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// Redis's commands, less cluster mode, modules, arrays and HOTKEYS.
fn promised(client: &mut Client) -> Vec<String> {
    let names = client.call("COMMAND LIST");
    let is_promised = |name: &&str| {
        let group =
            origin(client, name).chunks(2).find(|it| it[0].text() == "group").unwrap()[1].clone();
        let family = name.split('|').next().unwrap();
        !["cluster", "module", "array"].contains(&group.text())
            && !["module", "hotkeys", "trimslots"].contains(&family)
    };
    names.items().iter().map(Reply::text).filter(is_promised).map(str::to_owned).collect()
}

#[test]
fn every_command_of_redis_is_there_and_answers() {
    // These end the server, reach another or start a snapshot, and have tests of their own.
    const NOT_SENT: [&str; 6] = ["shutdown", "migrate", "sync", "psync", "bgsave", "bgrewriteaof"];
    let servers = [redis().start(), Server::start(1)];
    let (mut real, ours) = (servers[0].connect(), servers[1].connect().call("COMMAND LIST"));
    let (names, mut differences) = (promised(&mut real), String::new());
    assert!(names.len() > 350, "{names:?}");
    for name in &names {
        assert!(ours.items().iter().any(|it| it.text() == name), "{name} is missing");
        if NOT_SENT.contains(&name.as_str()) {
            continue;
        }
        let mut args: Vec<_> = name.split('|').collect();
        args.resize(description(&mut real, name).items()[1].integer().unsigned_abs() as usize, "x");
        let [wanted, got] = servers.each_ref().map(|server| {
            let mut client = server.connect();
            client.run(["FLUSHALL"]);
            client.call_args(&args)
        });
        if discriminant(&wanted) != discriminant(&got) || wanted.is_error() && wanted != got {
            differences += &format!("{args:?}\nRedis:  {wanted}\nSkerry: {got}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

fn settings(client: &mut Client) -> BTreeMap<String, String> {
    let all = client.call("CONFIG GET *");
    all.items().chunks(2).map(|pair| (pair[0].text().into(), pair[1].text().into())).collect()
}

#[test]
fn every_setting_of_redis_has_its_default_and_its_errors() {
    // The first four are set by the test's own flags.
    const DIFFERENT: [&str; 5] = ["port", "dir", "hz", "locale-collate", "latency-tracking"];
    let (real, ours) = (redis().start(), Server::start(1));
    let mut clients = [real.connect(), ours.connect()];
    let [wanted, got] = clients.each_mut().map(settings);
    for (name, default) in wanted.iter().filter(|(name, _)| !DIFFERENT.contains(&name.as_str())) {
        assert_eq!(got.get(name), Some(default), "{name}");
        if default.is_empty() || name == "bind" {
            continue;
        }
        for value in ["nonsense", "-99999999999", default] {
            let [wanted, got] =
                clients.each_mut().map(|client| client.call_args(&["CONFIG", "SET", name, value]));
            assert!(
                got == wanted || got == "-...Skerry does not support...",
                "{name}: {got}, not {wanted}"
            );
        }
    }
}

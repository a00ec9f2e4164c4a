//! Runs every file in `tests/cases/`, whose README describes the format.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, io, thread};

use crate::support::{Client, Launch, Reply, Server, encode, matches, words};

#[test]
fn one_shard() {
    run_all_files(1);
}

#[test]
fn four_shards() {
    run_all_files(4);
}

struct Case<'a> {
    title: &'a str,
    steps: Vec<Step<'a>>,
}

struct Step<'a> {
    line: usize,
    text: &'a str,
    expected: &'a str,
}

fn run_all_files(shards: usize) {
    let pattern = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")) + "/tests/cases/*.txt";
    let (mut total, mut failed) = (0, 0);
    for path in glob::glob(&pattern).unwrap().map(Result::unwrap) {
        let server = Launch::skerry(shards).flags(&["--enable-debug-command", "yes"]).start();
        for case in parse(&fs::read_to_string(&path).unwrap()) {
            total += 1;
            if let Some((step, actual)) = first_failure(&server, &case) {
                failed += 1;
                eprintln!("FAIL {}\n  {}:{}: {}", case.title, path.display(), step.line, step.text);
                eprintln!("  expected: {}\n  actual:   {actual}", step.expected);
            }
        }
    }
    assert!(total > 0 && failed == 0, "{failed} of {total} cases failed");
}

fn parse(file: &str) -> Vec<Case<'_>> {
    let mut cases: Vec<Case> = Vec::new();
    for (line, text) in (1..).zip(file.lines()) {
        if let Some(title) = text.strip_prefix("== ") {
            cases.push(Case { title, steps: Vec::new() });
        } else if !text.trim().is_empty() && !text.starts_with('#') {
            let steps = &mut cases.last_mut().expect("a step follows a title").steps;
            if text.starts_with(' ') {
                steps.last_mut().expect("a reply follows a step").expected = text.trim();
            } else {
                steps.push(Step { line, text, expected: "" });
            }
        }
    }
    cases
}

/// The first step that went wrong, and what happened instead.
fn first_failure<'a>(server: &Server, case: &'a Case) -> Option<(&'a Step<'a>, String)> {
    let mut stage = Stage::new(server);
    let failure = case.steps.iter().find_map(|step| {
        let actual = stage.perform(step.text).unwrap_or_else(|error| format!("<{error}>"));
        (!matches(step.expected, &actual)).then_some((step, actual))
    });
    stage.clear();
    failure
}

/// The connections of one case, and the settings it has changed.
struct Stage<'a> {
    server: &'a Server,
    admin: Client,
    clients: BTreeMap<Vec<u8>, Client>,
    original_settings: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl<'a> Stage<'a> {
    fn new(server: &'a Server) -> Self {
        let admin = server.connect();
        Self { server, admin, clients: BTreeMap::new(), original_settings: BTreeMap::new() }
    }

    /// Returns the step's reply as text, which is empty if it has none.
    fn perform(&mut self, step: &str) -> io::Result<String> {
        let mut args = words(step);
        let name = if args[0].ends_with(b">") { args.remove(0) } else { b"a>".to_vec() };
        self.note_settings(&args);
        let client = self.clients.entry(name).or_insert_with(|| self.server.connect());
        let reply = match &args[0][..] {
            b"@sleep" => {
                let millis = String::from_utf8_lossy(&args[1]).parse().map_err(io::Error::other)?;
                thread::sleep(Duration::from_millis(millis));
                return Ok(String::new());
            }
            b"@send" => return client.try_write(&encode(&args[1..])).map(|()| String::new()),
            b"@quiet" if client.is_quiet() => return Ok(String::new()),
            b"@quiet" | b"@read" => client.try_read()?,
            b"@unordered" => sorted(client.try_call(&args[1..])?),
            b"@scan" => {
                let mut found = sorted(client.try_scan(&args[1..])?);
                found.items_mut().map(Vec::dedup);
                found
            }
            _ => client.try_call(&args)?,
        };
        Ok(reply.to_string())
    }

    fn note_settings(&mut self, args: &[Vec<u8>]) {
        if let [command, action, pairs @ ..] = args
            && command.eq_ignore_ascii_case(b"CONFIG")
            && action.eq_ignore_ascii_case(b"SET")
        {
            for name in pairs.iter().step_by(2) {
                if let [name, value] = self.admin.call_args(&[b"CONFIG", &b"GET"[..], name]).items()
                {
                    let value = value.bytes().to_vec();
                    self.original_settings.entry(name.bytes().to_vec()).or_insert(value);
                }
            }
        }
    }

    fn clear(mut self) {
        for (name, value) in &self.original_settings {
            self.admin.call_args(&[b"CONFIG", &b"SET"[..], name, value]);
        }
        for client in self.clients.into_values() {
            client.hang_up();
        }
        self.admin.run(["FLUSHALL"]);
    }
}

fn sorted(mut reply: Reply) -> Reply {
    if let Some(items) = reply.items_mut() {
        items.sort_by_cached_key(Reply::to_string);
    }
    reply
}

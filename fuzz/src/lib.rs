//! What the fuzz targets share.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};

use skerry::command::{Blocking, Call, Host, Outcome, ServerCommand, dump, table};
use skerry::config::Config;
use skerry::keyspace::{Keyspace, Shard};
use skerry::rdb::payload::{self, Payload};
use skerry::resp::{ArgStore, Reply};
use skerry::script::Scripts;
use skerry::value::View;

pub static CONFIG: LazyLock<Config> = LazyLock::new(Config::default);

/// Gives its bytes a few at a time, as a socket or a pipe may.
pub struct Trickle<'a>(pub &'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(1 + self.0.len() % 7);
        self.0.read(&mut buffer[..most])
    }
}

/// Whatever was accepted must load again once it is saved.
pub fn check_reloads(value: View) {
    let (saved, mut decoder) = (payload::of_value(value, true), dump::decoder(&CONFIG));
    let payload = Payload::open(&saved, true).expect("our payload opens");
    payload.value(&mut decoder).expect("our payload loads").expect("it is not empty");
}

struct ScriptHost(Scripts);

impl Host for ScriptHost {
    fn run(&self, command: ServerCommand, call: &mut Call) -> Outcome {
        let ServerCommand::Script(command) = command else { unreachable!("only EVAL is sent") };
        self.0.run(command, call)
    }
}

/// Runs a script with the input as `ARGV[1]`. It must not raise an error.
pub fn eval(script: &str, input: &[u8]) {
    static HOST: LazyLock<ScriptHost> = LazyLock::new(|| ScriptHost(Scripts::default()));
    let mut args = ArgStore::default();
    [b"EVAL", script.as_bytes(), b"0", input].into_iter().for_each(|arg| args.push(arg));
    let (mut keys, mut reply) = (Keyspace::new(1), Reply::default());
    keys.attach(Box::new(Shard::new(0, 1)));
    let mut call = Call {
        command: table::find(b"eval").expect("it is a command"),
        args: args.all(),
        keys: &mut keys,
        reply: &mut reply,
        config: &CONFIG,
        session: &Arc::default(),
        host: &*HOST,
        hashed: (0, 0),
        blocking: Blocking::Forbidden,
    };
    if let Err(error) = call.dispatch() {
        panic!("{}", error.text().escape_ascii());
    }
}

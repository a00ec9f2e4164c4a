//! A round: the commands that one seed stands for.

use std::fmt;

use fastrand::Rng;

use crate::check::Check;
use crate::families::{COMMON, Family};
use crate::spec::{Command, Spec};
use crate::support::quote;
use crate::template::{Args, expand};
use crate::transaction::OPENINGS;

const STEPS: usize = 200;

/// Each runs the command in ARGV. The last sends it to another database, which must not stick.
const SCRIPTS: [&str; 3] = [
    "return redis.call(unpack(ARGV))",
    "return redis.pcall(unpack(ARGV))",
    "redis.call('SELECT', 1) return redis.pcall(unpack(ARGV))",
];

#[derive(Clone)]
pub struct Round {
    /// Settings, which outlast a round and so are never shrunk away.
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
}

/// Commands that are sent and judged together.
#[derive(Clone)]
pub struct Step {
    pub commands: Vec<Command>,
    /// Whether the replies so far are awaited before the next step is sent.
    pub ends_pipeline: bool,
    /// The script that is to call the commands, if one is.
    pub script: Option<&'static str>,
    /// If the step ends a pipeline, the commands that make all of that a transaction.
    pub transaction: Option<&'static [&'static str]>,
}

impl Step {
    pub fn single(args: Args, check: Check) -> Self {
        Self {
            commands: vec![Command { args, check }],
            ends_pipeline: false,
            script: None,
            transaction: None,
        }
    }

    /// What is sent for each command.
    pub fn requests(&self) -> impl Iterator<Item = Args> {
        self.commands.iter().map(|Command { args, .. }| match self.script {
            Some(script) if !self.is_scan() && !args[0].eq_ignore_ascii_case(b"HELLO") => {
                [vec!["EVAL".into(), script.into(), "0".into()], args.clone()].concat()
            }
            _ => args.clone(),
        })
    }

    pub fn is_scan(&self) -> bool {
        matches!(self.commands[0].check, Check::Scan(_))
    }
}

impl Round {
    /// Most steps come from one family, so that its commands build on each other.
    pub fn generate(seed: u64, families: &[&Family]) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let settings = families.iter().filter_map(|family| family.settings);
        let setup =
            settings.map(|text| Step::single(expand(text, &[], rng), Check::Exact)).collect();
        let focus = *rng.choice(families).unwrap();
        let focus_percent = rng.choice([40, 80, 85]).unwrap();
        let mean_pipeline = rng.choice([1, 4, 16, 64]).unwrap();
        let script_percent = rng.choice([0, 0, 30, 90]).unwrap();
        let transaction_percent = rng.choice([0, 0, 30, 90]).unwrap();
        let step = |serial| {
            let specs = match rng.u8(..100) {
                roll if roll < focus_percent => focus.specs,
                90.. => COMMON,
                _ => rng.choice(families).unwrap().specs,
            };
            let commands = weighted_choice(specs, rng).generate(serial, rng);
            let script = rng.choice(SCRIPTS).filter(|_| rng.u8(..100) < script_percent);
            let transaction = rng.choice(OPENINGS).filter(|_| rng.u8(..100) < transaction_percent);
            Step { commands, script, transaction, ends_pipeline: rng.u8(..mean_pipeline) == 0 }
        };
        Self { setup, steps: (0..STEPS).map(step).collect() }
    }
}

fn weighted_choice<'a>(specs: &'a [Spec], rng: &mut Rng) -> &'a Spec {
    let tickets: Vec<_> = specs.iter().flat_map(|s| std::iter::repeat_n(s, s.weight)).collect();
    rng.choice(tickets).unwrap()
}

/// A command as one would type it into redis-cli.
pub fn command_line(args: &Args) -> String {
    let plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
    let word = |arg: &Vec<u8>| match arg.len() {
        1000.. => format!("<{} bytes of {}>", arg.len(), quote(&arg[..1])),
        1.. if arg.iter().all(plain) => String::from_utf8_lossy(arg).into_owned(),
        _ => quote(arg),
    };
    args.iter().map(word).collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Round {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for step in self.setup.iter().chain(&self.steps) {
            step.requests().try_for_each(|args| writeln!(out, "{}", command_line(&args)))?;
            if let Some(opening) = step.transaction {
                writeln!(out, "# a pipeline that ends here is sent after {opening:?}")?;
            }
        }
        Ok(())
    }
}

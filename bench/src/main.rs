//! A load generator, and a side-by-side benchmark of Skerry, Redis and Valkey.

mod compare;
mod lab;
mod load;
mod matrix;
mod progress;
mod soak;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

#[derive(Parser)]
#[command(version, about)]
enum Cli {
    /// Send commands to a running server and report throughput and latency
    Load(load::Options),
    /// Start Skerry, Redis and Valkey, measure each, and print Markdown tables
    Compare(compare::Options),
    /// Time every kind of command on Skerry, Redis and Valkey, and print the worst ratios first
    Matrix(matrix::Options),
    /// Keep a primary and a replica under mixed load, and fail on a hang, a leak or a difference
    Soak(soak::Options),
}

fn main() -> ExitCode {
    if let Err(error) = run(Cli::parse()) {
        eprintln!("skerry-bench: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let (_, most_descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_descriptors, most_descriptors)?;
    match cli {
        Cli::Load(options) => load::main(&options),
        Cli::Compare(options) => compare::main(&options),
        Cli::Matrix(options) => matrix::main(&options),
        Cli::Soak(options) => soak::main(&options),
    }
}

fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!duration.is_zero(), "must be above zero");
    Ok(duration)
}

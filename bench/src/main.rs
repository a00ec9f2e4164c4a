//! A load generator, and a side-by-side benchmark of Skerry, Redis and Valkey.

mod compare;
mod load;
mod progress;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
enum Cli {
    /// Send commands to a running server and report throughput and latency
    Load(load::Options),
    /// Start Skerry, Redis and Valkey, measure each, and print Markdown tables
    Compare(compare::Options),
}

fn main() -> ExitCode {
    let result = match Cli::parse() {
        Cli::Load(options) => load::main(&options),
        Cli::Compare(options) => compare::main(&options),
    };
    if let Err(error) = result {
        eprintln!("skerry-bench: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!duration.is_zero(), "must be above zero");
    Ok(duration)
}

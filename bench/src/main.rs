//! A load generator, and a side-by-side benchmark of Skerry, Redis and Valkey.

mod compare;
mod load;
mod progress;

use clap::Parser;

#[derive(Parser)]
#[command(version, about)]
enum Cli {
    /// Send commands to a running server and report throughput and latency
    Load(load::Options),
    /// Start Skerry, Redis and Valkey, measure each, and print Markdown tables
    Compare(compare::Options),
}

fn main() -> anyhow::Result<()> {
    match Cli::parse() {
        Cli::Load(options) => load::main(&options),
        Cli::Compare(options) => compare::main(&options),
    }
}

fn parse_seconds(text: &str) -> anyhow::Result<std::time::Duration> {
    let duration = std::time::Duration::try_from_secs_f64(text.parse()?)?;
    anyhow::ensure!(!duration.is_zero(), "must be above zero");
    Ok(duration)
}

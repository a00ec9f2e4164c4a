//! Measures Skerry beside Redis and Valkey, and judges the figures against the targets.

mod aof;
mod apps;
mod bounds;
mod cases;
mod lab;
mod memory;
mod persistence;
mod process;
mod report;
mod server;
mod speed;
mod subscribers;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use lab::Lab;
use report::Report;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose name contains one of these
    #[arg(long, value_name = "FILTER", value_delimiter = ',')]
    only: Vec<String>,
    /// Print the names of the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Timed runs of each workload on each server; the tables show their median
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// The length of one timed run
    #[arg(long, default_value = "0.4", value_parser = crate::parse_seconds)]
    seconds: Duration,
    /// The shard counts to run Skerry with
    #[arg(long, default_value = "1,2", value_delimiter = ',')]
    shards: Vec<NonZeroUsize>,
    /// The server to test [default: the skerry-server beside this program]
    #[arg(long, value_name = "PATH")]
    skerry: Option<PathBuf>,
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|filter| name.contains(filter))
    }

    fn shard_counts(&self) -> impl Iterator<Item = usize> {
        self.shards.iter().map(|count| count.get())
    }
}

pub fn main(options: &Options) -> Result<()> {
    for filter in &options.only {
        let matches = cases::names().any(|name| name.contains(filter));
        ensure!(matches, "no case has {filter:?} in its name; --list prints the names");
    }
    if options.list {
        cases::names().filter(|name| options.selects(name)).for_each(|name| println!("{name}"));
        return Ok(());
    }
    let lab = Lab::new(options)?;
    let mut report = Report::default();
    for shards in options.shard_counts() {
        speed::compare(&lab, shards, &mut report)?;
    }
    speed::scaling(&lab, &mut report)?;
    apps::compare(&lab, &mut report)?;
    memory::compare(&lab, &mut report)?;
    bounds::check(&lab, &mut report)?;
    persistence::compare(&lab, &mut report)?;
    report.print_tally();
    Ok(())
}

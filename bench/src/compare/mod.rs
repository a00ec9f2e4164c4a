//! Measures Skerry beside Redis and Valkey, and judges the figures against the targets.

mod apps;
mod bounds;
mod cache;
mod memory;
mod persistence;
mod replication;
mod resident;
mod scale;
mod serial;
mod speed;

use std::time::Duration;

use anyhow::Result;

use crate::lab::{self, Lab, report::Report};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lab: lab::Options,
    /// The length of one timed run
    #[arg(long, default_value = "0.4", value_parser = crate::parse_seconds)]
    seconds: Duration,
}

pub fn main(options: &Options) -> Result<()> {
    if !options.lab.should_run(&names())? {
        return Ok(());
    }
    let lab = Lab::new(&options.lab)?;
    let mut report = Report::default();
    speed::compare(&lab, options.seconds, &mut report)?;
    apps::compare(&lab, &mut report)?;
    memory::compare(&lab, &mut report)?;
    resident::compare(&lab, &mut report)?;
    cache::compare(&lab, &mut report)?;
    bounds::check(&lab, &mut report)?;
    persistence::compare(&lab, &mut report)?;
    replication::compare(&lab, options.seconds, &mut report)?;
    scale::check(&lab, options.seconds, &mut report)?;
    serial::measure(&lab, options.seconds, &mut report)?;
    report.print_tally();
    Ok(())
}

fn names() -> Vec<&'static str> {
    speed::names()
        .chain([apps::BULLMQ])
        .chain(memory::CASES.iter().map(|(name, ..)| *name))
        .chain(resident::names())
        .chain(cache::CASES.map(|(name, _)| name))
        .chain(bounds::CHECKS.iter().map(|(name, _)| *name))
        .chain(persistence::names())
        .chain([replication::FULL_SYNC, replication::WRITES, scale::NAME, serial::NAME])
        .collect()
}

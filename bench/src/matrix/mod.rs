//! Skerry's speed over the better peer's, across commands, sizes and ways of sending them.

mod breadth;
mod cell;
mod chart;
mod results;
mod table;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::lab::data::Dataset;
use crate::lab::race::{self, Contender};
use crate::lab::report::times;
use crate::lab::tls::Listener;
use crate::lab::{self, Lab, PEERS, PRODUCTS, Product, describe_shards};
use cell::{Cell, Group};
use results::Row;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lab: lab::Options,
    /// The length of one timed run
    #[arg(long, default_value = "0.08", value_parser = crate::parse_seconds)]
    seconds: Duration,
    /// Keep only Skerry under one cell's load for this long, at the first shard count, to profile it
    #[arg(long, value_name = "SECONDS", value_parser = crate::parse_seconds)]
    #[arg(conflicts_with_all = ["save", "from", "chart", "markdown"])]
    hold: Option<Duration>,
    /// Write the results to this file
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    save: Option<PathBuf>,
    /// Read saved results instead of measuring
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Draw the results as an SVG chart
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Print a table for each family, as in the manual, instead of the worst cells first
    #[arg(long)]
    markdown: bool,
}

fn groups() -> impl Iterator<Item = &'static Group> {
    table::GROUPS.iter().chain(breadth::GROUPS)
}

fn cells() -> impl Iterator<Item = (&'static Group, &'static Cell)> {
    groups().flat_map(|group| group.cells.iter().map(move |cell| (group, cell)))
}

pub fn main(options: &Options) -> Result<()> {
    let names: Vec<_> = cells().map(|(_, cell)| cell.workload.name).collect();
    if !options.lab.should_run(&names)? {
        return Ok(());
    }
    if let Some(length) = options.hold {
        return hold(&Lab::new(&options.lab)?, length);
    }
    let mut failed = Vec::new();
    let mut rows = match &options.from {
        Some(path) => results::read(path)?,
        None => measure(&Lab::new(&options.lab)?, options.seconds, &mut failed),
    };
    rows.retain(|row| options.lab.selects(row.cell.workload.name));
    if options.markdown {
        results::print_families(&rows)
    } else {
        results::print_worst_first(&rows)
    }
    results::print_summary(&rows);
    let files =
        [(&options.save, results::to_text as fn(&[Row]) -> String), (&options.chart, chart::draw)];
    for (path, render) in files {
        let Some(path) = path else { continue };
        fs::write(path, render(&rows))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    ensure!(failed.is_empty(), "these cells failed: {}", failed.join(", "));
    Ok(())
}

/// A cell that fails is named in `failed`, and does not stop the rest.
fn measure(lab: &Lab, seconds: Duration, failed: &mut Vec<String>) -> Vec<Row> {
    let mut rows = Vec::new();
    for shards in lab.options.shard_counts() {
        for group in groups() {
            let selected = || group.cells.iter().filter(|it| lab.options.selects(it.workload.name));
            if selected().next().is_none() {
                continue;
            }
            let threads = shards > 1 && selected().any(|cell| cell.io_threads);
            let lineup = line_up(lab, group, shards, threads);
            for cell in selected() {
                let name = format!("{} at {}", cell.workload.name, describe_shards(shards));
                match time(lab, &lineup, group, cell, seconds) {
                    Ok(row) => {
                        eprintln!("{name}: {}", times(row.ratio()));
                        rows.push(row);
                    }
                    Err(error) => {
                        eprintln!("{name} failed: {error:#}");
                        failed.push(name);
                    }
                }
            }
        }
    }
    rows
}

fn time(
    lab: &Lab,
    lineup: &Result<Vec<Contender>>,
    group: &Group,
    cell: &'static Cell,
    seconds: Duration,
) -> Result<Row> {
    let all = lineup.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))?;
    let contenders = if cell.io_threads { all } else { &all[..PRODUCTS.len()] };
    let samples = race::race(lab, contenders, &cell.workload, &group.data, seconds)?;
    Ok(Row { cell, shards: all[0].shards, samples })
}

/// The three products, and then, with `threads`, the peers again with an I/O thread for each shard.
fn line_up(lab: &Lab, group: &Group, shards: usize, threads: bool) -> Result<Vec<Contender>> {
    let flags = ["--io-threads", &shards.to_string()];
    let usual = PRODUCTS.map(|product| (product, &flags[..0]));
    let threaded = PEERS.map(|peer| (peer, &flags[..])).into_iter().filter(|_| threads);
    let start_one = |(product, flags)| start(lab, group, product, shards, flags);
    usual.into_iter().chain(threaded).map(start_one).collect()
}

fn start(
    lab: &Lab,
    group: &Group,
    product: Product,
    shards: usize,
    flags: &[&str],
) -> Result<Contender> {
    let tls = group.tls.then(Listener::new).transpose()?;
    let tls_flags = tls.as_ref().map(Listener::flags);
    let tls_flags: Vec<&str> = tls_flags.iter().flatten().map(String::as_str).collect();
    let data = Dataset { flags: &[group.data.flags, flags, &tls_flags].concat(), ..group.data };
    Ok(Contender { server: lab.start_holding(product, shards, &data)?, shards, tls })
}

fn hold(lab: &Lab, length: Duration) -> Result<()> {
    let selected: Vec<_> =
        cells().filter(|(_, it)| lab.options.selects(it.workload.name)).collect();
    let [(group, cell)] = selected[..] else {
        bail!("--hold needs --only to match one cell, not {}; end the name with $", selected.len())
    };
    let shards = lab.options.shard_counts().next().context("--shards is empty")?;
    let skerry = start(lab, group, Product::Skerry, shards, &[])?;
    let mut load = race::connect(&skerry, &cell.workload, &group.data)?;
    println!("{}", skerry.server.process.id());
    let [per_second, per_cpu_second, ..] =
        race::measure(lab, &skerry, &mut load, &cell.workload, &group.data, length)?;
    eprintln!("{per_second:.0} replies per second, {per_cpu_second:.0} per CPU-second");
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_whole_name_selects_one_cell() {
        let names: Vec<_> = super::cells().map(|(_, cell)| cell.workload.name).collect();
        for name in &names {
            assert_eq!(names.iter().filter(|other| other.ends_with(name)).count(), 1, "{name}");
        }
    }
}

//! The part of a batch that cores cannot do at the same time, and the ceiling that it implies.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use crate::lab::data::{Dataset, STRINGS};
use crate::lab::report::Report;
use crate::lab::server::Server;
use crate::lab::workload::SET;
use crate::lab::{Lab, Product};
use crate::load::Limit;

pub const NAME: &str = "scale/serial";
const SHARDS: [usize; 3] = [2, 8, 64];
const DEPTHS: [usize; 2] = [16, 1];
const DATA: Dataset = Dataset {
    keys: 200_000,
    flags: &["--appendonly", "yes", "--min-serving-cores", "1024"],
    ..STRINGS
};

pub fn measure(lab: &Lab, seconds: Duration, report: &mut Report) -> Result<()> {
    if !lab.options.selects(NAME) {
        return Ok(());
    }
    report.table(
        "The serial part of a batch of SETs",
        &["Case", "Shards", "Depth", "Commands", "Ordering ns", "Logging ns", "Ceiling, M/s"],
    );
    for shards in BTreeSet::from_iter(lab.options.shard_counts().chain(SHARDS)) {
        let server = lab.start_holding(Product::Skerry, shards, &DATA)?;
        for depth in DEPTHS {
            let [commands, ordering, logging] = batch(&server, depth, seconds * 3)?;
            // The two are different locks, so the slower one alone sets the ceiling.
            let ceiling = 1e3 * commands / ordering.max(logging);
            report.row(&[
                NAME,
                &shards.to_string(),
                &depth.to_string(),
                &format!("{commands:.1}"),
                &ordering.to_string(),
                &logging.to_string(),
                &format!("{ceiling:.1}"),
            ]);
        }
    }
    Ok(())
}

/// A batch's mean count of commands, and its median nanoseconds in an inbox's lock and the log's.
fn batch(server: &Server, depth: usize, length: Duration) -> Result<[f64; 3]> {
    server.call("CONFIG RESETSTAT")?;
    let before = server.figure("batches")?;
    let outcome = server.run(NAME, &DATA.load(SET, 50, depth), Limit::Time(length))?;
    let commands = outcome.replies as f64 / (server.figure("batches")? - before);
    Ok([commands, server.figure("batch_ordering_nsec")?, server.figure("batch_logging_nsec")?])
}

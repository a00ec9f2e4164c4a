//! Whether a key costs the same time and memory in a database ten times the size.

use std::time::Duration;

use anyhow::Result;

use crate::lab::data::{Dataset, STRINGS};
use crate::lab::race::{Contender, race};
use crate::lab::report::{Report, side_by_side, times};
use crate::lab::workload::{GET, SET, Workload};
use crate::lab::{Lab, Product};

pub const NAME: &str = "scale/20m-keys";
const SIZES: [u64; 2] = [2_000_000, 20_000_000];
/// Each with the most that it may grow. Time has leeway for cache and TLB misses.
const FIGURES: [(&str, f64); 4] = [
    ("Resident bytes per key", 1.1),
    ("CPU ns per new key", 1.3),
    ("CPU ns per GET", 1.3),
    ("CPU ns per SET", 1.3),
];

pub fn check(lab: &Lab, seconds: Duration, report: &mut Report) -> Result<()> {
    report.table("Scale", &["Case", "Shards", "Figure", "2M / 20M keys", "Growth", "Target"]);
    for shards in lab.options.shard_counts().filter(|_| lab.options.selects(NAME)) {
        let [small, large] = SIZES.map(|keys| measure(lab, shards, keys, seconds));
        for ((title, most), (small, large)) in FIGURES.iter().zip(small?.into_iter().zip(large?)) {
            let growth = large / small;
            let verdict = report.judge(&format!("at most {}", times(*most)), growth <= *most);
            let (shards, both) = (shards.to_string(), side_by_side([small, large], 1));
            report.row(&[NAME, &shards, title, &both, &times(growth), &verdict]);
        }
    }
    Ok(())
}

fn measure(lab: &Lab, shards: usize, keys: u64, seconds: Duration) -> Result<[f64; 4]> {
    let data = Dataset { keys, ..STRINGS };
    let server = lab.start(Product::Skerry, shards)?;
    let (empty, cpu_before) = (server.process.resident_bytes()?, server.process.cpu_time()?);
    server.fill(&data)?;
    let nanos = (server.process.cpu_time()? - cpu_before).as_nanos() as f64;
    let bytes = server.process.resident_bytes()? - empty;
    let alone = [Contender { server, shards, tls: None }];
    let [get, set] = [GET, SET].map(|commands| {
        let samples = race(lab, &alone, &Workload::new(NAME, commands), &data, seconds)?;
        anyhow::Ok(1e9 / samples[0].per_cpu_second)
    });
    Ok([bytes / keys as f64, nanos / keys as f64, get?, set?])
}

//! The speed cases whose set-up does not fit the matrix.

use std::time::Duration;

use anyhow::Result;

use crate::lab::data::{Dataset, STRINGS, dataset};
use crate::lab::race::{Contender, Sample, over_best, race};
use crate::lab::report::{Report, side_by_side, times};
use crate::lab::workload::{GET, SET, Sender, Workload};
use crate::lab::{Lab, PRODUCTS, Product};

struct Case {
    workload: Workload,
    data: Dataset<'static>,
    skerry_flags: &'static [&'static str],
    /// A round's length, in units of `--seconds`.
    lengths: u32,
}

const fn redis_benchmark(workload: Workload) -> Case {
    let workload = Workload { sender: Sender::RedisBenchmark, ..workload };
    Case { workload, data: STRINGS, skerry_flags: &[], lengths: 1 }
}

/// The data overfills the limit, and every write is to a new key, so each one evicts.
const fn at_the_limit(name: &'static str, flags: &'static [&'static str]) -> Case {
    let workload = Workload::new(name, &["SET {rand}{rand} {value}"]);
    let data = Dataset { flags, ..dataset("SET {seq}{seq} {value}", 2_000_000) };
    Case {
        workload: Workload { targets: &[1.5, 1.5], ..workload },
        data,
        skerry_flags: &[],
        lengths: 1,
    }
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    redis_benchmark(Workload::new("redis-benchmark/get", GET)),
    redis_benchmark(Workload::new("redis-benchmark/set", SET)),
    at_the_limit("eviction/set-lru", &["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]),
    at_the_limit("eviction/set-lfu", &["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lfu"]),
    // Long rounds, so that each takes its share of rewrites.
    Case {
        workload: Workload { targets: &[1.0, 1.0], ..Workload::new("aof/against-no-persistence", SET) },
        data: STRINGS,
        skerry_flags: &["--appendonly", "yes"],
        lengths: 5,
    },
];

/// A server-bound load. Its targets are wall throughput over that of one shard.
const SCALING: Workload =
    Workload { targets: &[1.0, 1.6], ..Workload::new("scaling/digest", &["DIGEST k:{rand}"]) };
const LARGE_STRINGS: Dataset = Dataset { value_size: 256 << 10, keys: 1_000, ..STRINGS };

pub fn names() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|case| case.workload.name).chain([SCALING.name])
}

pub fn compare(lab: &Lab, seconds: Duration, report: &mut Report) -> Result<()> {
    report.table(
        "Speed (Skerry / Redis / Valkey)",
        &["Case", "Shards", "k replies/s", "k replies/CPU-s", "p99 µs", "Wall", "CPU", "Target"],
    );
    for case in CASES.iter().filter(|case| lab.options.selects(case.workload.name)) {
        for shards in lab.options.shard_counts() {
            let start = |&product| {
                let own = if product == Product::Skerry { case.skerry_flags } else { &[] };
                let data = Dataset { flags: &[case.data.flags, own].concat(), ..case.data };
                Ok(Contender {
                    server: lab.start_holding(product, shards, &data)?,
                    shards,
                    tls: None,
                })
            };
            let contenders = PRODUCTS.iter().map(start).collect::<Result<Vec<_>>>()?;
            let length = seconds * case.lengths;
            let samples = race(lab, &contenders, &case.workload, &case.data, length)?;
            print_row(&case.workload, shards, &samples, report);
        }
    }
    if lab.options.selects(SCALING.name) {
        scaling(lab, seconds, report)?;
    }
    Ok(())
}

fn print_row(workload: &Workload, shards: usize, samples: &[Sample], report: &mut Report) {
    let wall = || samples.iter().map(|sample| sample.per_second / 1e3);
    let cpu = || samples.iter().map(|sample| sample.per_cpu_second / 1e3);
    let ratio = over_best(cpu());
    let target = workload.targets.get(shards - 1);
    let verdict = target.map(|&least| report.judge(&times(least), ratio >= least));
    report.row(&[
        workload.name,
        &shards.to_string(),
        &side_by_side(wall(), 0),
        &side_by_side(cpu(), 0),
        &side_by_side(samples.iter().map(|sample| sample.p99_micros), 0),
        &times(over_best(wall())),
        &times(ratio),
        &verdict.unwrap_or_default(),
    ]);
}

fn scaling(lab: &Lab, seconds: Duration, report: &mut Report) -> Result<()> {
    let counts = [1].into_iter().chain(lab.options.shard_counts().filter(|&shards| shards > 1));
    let start = |shards| {
        Ok(Contender {
            server: lab.start_holding(Product::Skerry, shards, &LARGE_STRINGS)?,
            shards,
            tls: None,
        })
    };
    let contenders = counts.map(start).collect::<Result<Vec<_>>>()?;
    let samples = race(lab, &contenders, &SCALING, &LARGE_STRINGS, seconds)?;
    report.table("Scaling", &["Case", "Shards", "k replies/s", "Over one shard", "Target"]);
    for (&Contender { shards, .. }, sample) in contenders.iter().zip(&samples) {
        let ratio = sample.per_second / samples[0].per_second;
        let target = SCALING.targets.get(shards - 1).filter(|_| shards > 1);
        let verdict = target.map(|&least| report.judge(&times(least), ratio >= least));
        report.row(&[
            SCALING.name,
            &shards.to_string(),
            &format!("{:.1}", sample.per_second / 1e3),
            &times(ratio),
            &verdict.unwrap_or_default(),
        ]);
    }
    Ok(())
}

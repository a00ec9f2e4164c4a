//! Throughput and latency, from interleaved rounds on loaded servers.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::cases::{self, Dataset, Generator, Workload};
use super::lab::{Lab, PEERS, Product, describe_shards};
use super::report::{Report, times};
use super::server::Server;
use super::subscribers::Subscribers;
use crate::load::{Limit, template};

/// redis-benchmark stops only at a count, so a run's length assumes this many requests a second.
const REDIS_BENCHMARK_RATE: f64 = 600_000.0;

#[derive(Clone, Copy)]
struct Sample {
    per_second: f64,
    per_cpu_second: f64,
    p50_micros: f64,
    p99_micros: f64,
}

/// A loaded server, and the shard count that decides where it and its load run.
struct Contender {
    server: Server,
    shards: usize,
}

pub fn compare(lab: &Lab, shards: usize, report: &mut Report) -> Result<()> {
    report.table(
        &format!("Speed at {} (Skerry / Redis / Valkey)", describe_shards(shards)),
        &["Case", "k replies/s", "k replies/CPU-s", "p50 µs", "p99 µs", "Wall", "CPU", "Target"],
    );
    for (data, workloads) in cases::SPEED {
        let selected: Vec<_> = workloads.iter().filter(|w| lab.options.selects(w.name)).collect();
        if selected.is_empty() {
            continue;
        }
        let products = [Product::Skerry].into_iter().chain(PEERS);
        let contenders = prepare(lab, products.map(|product| (product, shards)), data)?;
        for workload in selected {
            print_comparison(workload, shards, &race(lab, &contenders, workload, data)?, report);
        }
    }
    Ok(())
}

pub fn scaling(lab: &Lab, report: &mut Report) -> Result<()> {
    let (data, workload) = &cases::SCALING;
    let mut counts = vec![1];
    counts.extend(lab.options.shard_counts().filter(|&shards| shards > 1));
    if !lab.options.selects(workload.name) {
        return Ok(());
    }
    let contenders = prepare(lab, counts.iter().map(|&shards| (Product::Skerry, shards)), data)?;
    let samples = race(lab, &contenders, workload, data)?;
    report.table("Scaling", &["Case", "Shards", "k replies/s", "Over one shard", "Target"]);
    for (&shards, sample) in counts.iter().zip(&samples) {
        let ratio = sample.per_second / samples[0].per_second;
        let target = workload.targets.get(shards - 1).filter(|_| shards > 1);
        let verdict = target.map(|&least| report.judge(&times(least), ratio >= least));
        report.row(&[
            workload.name,
            &shards.to_string(),
            &format!("{:.1}", sample.per_second / 1e3),
            &times(ratio),
            &verdict.unwrap_or_default(),
        ]);
    }
    Ok(())
}

fn print_comparison(workload: &Workload, shards: usize, samples: &[Sample], report: &mut Report) {
    let (skerry, peers) = samples.split_first().expect("Skerry comes first");
    let over_best =
        |figure: fn(&Sample) -> f64| figure(skerry) / peers.iter().map(figure).fold(0.0, f64::max);
    let side_by_side = |figure: fn(&Sample) -> f64, decimals: usize| {
        samples.iter().map(|s| format!("{:.decimals$}", figure(s))).collect::<Vec<_>>().join(" / ")
    };
    let ratio = over_best(|sample| sample.per_cpu_second);
    let mut verdicts = Vec::new();
    if let Some(&least) = workload.targets.get(shards - 1) {
        verdicts.push(report.judge(&times(least), ratio >= least));
        if workload.bounds_latency {
            let met = peers.iter().all(|peer| skerry.p50_micros <= peer.p50_micros);
            verdicts.push(report.judge("p50 no higher", met));
        }
    }
    let decimals = usize::from(workload.bounds_latency);
    report.row(&[
        workload.name,
        &side_by_side(|sample| sample.per_second / 1e3, 0),
        &side_by_side(|sample| sample.per_cpu_second / 1e3, 0),
        &side_by_side(|sample| sample.p50_micros, decimals),
        &side_by_side(|sample| sample.p99_micros, decimals),
        &times(over_best(|sample| sample.per_second)),
        &times(ratio),
        &verdicts.join("; "),
    ]);
}

fn prepare(
    lab: &Lab,
    lineup: impl Iterator<Item = (Product, usize)>,
    data: &Dataset,
) -> Result<Vec<Contender>> {
    let prepare_one = |(product, shards)| {
        let server = lab.start_with(product, shards, data.flags)?;
        server.fill(data)?;
        Ok(Contender { server, shards })
    };
    lineup.map(prepare_one).collect()
}

/// Each contender's median. They take turns, so that a noisy moment does not single one out.
fn race(
    lab: &Lab,
    contenders: &[Contender],
    workload: &Workload,
    data: &Dataset,
) -> Result<Vec<Sample>> {
    let seconds = lab.options.seconds;
    for contender in contenders {
        measure(lab, contender, workload, data, seconds / 5).context("warming up")?;
    }
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..lab.options.rounds.get() {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            samples[index].push(measure(lab, &contenders[index], workload, data, seconds)?);
        }
    }
    Ok(samples.iter().map(|rounds| median_sample(rounds)).collect())
}

fn measure(
    lab: &Lab,
    Contender { server, shards }: &Contender,
    workload: &Workload,
    data: &Dataset,
    length: Duration,
) -> Result<Sample> {
    lab.place_load(*shards)?;
    let subscribers = match workload.generator {
        Generator::Publishers { subscribers } => subscribers,
        _ => 0,
    };
    let subscribers = Subscribers::start(server.address, subscribers)?;
    let cpu_before = server.process.cpu_time()?;
    let [replies, per_second, p50_micros, p99_micros] = match workload.generator {
        Generator::SkerryBench | Generator::Publishers { .. } => {
            let outcome = server.run(workload.name, &workload.load(data), Limit::Time(length))?;
            ensure!(outcome.nils == 0, "{} missed keys in {}", server.label, workload.name);
            let micros = |quantile| outcome.latency(quantile).as_secs_f64() * 1e6;
            [outcome.replies as f64, outcome.per_second(), micros(0.5), micros(0.99)]
        }
        Generator::RedisBenchmark => run_redis_benchmark(lab, server, workload, data, length)?,
    };
    subscribers.finish(replies as u64, data.value_size)?;
    let cpu = server.process.cpu_time()? - cpu_before;
    Ok(Sample { per_second, per_cpu_second: replies / cpu.as_secs_f64(), p50_micros, p99_micros })
}

/// Returns the replies, the replies per second, and the p50 and p99 latency in microseconds.
fn run_redis_benchmark(
    lab: &Lab,
    server: &Server,
    workload: &Workload,
    data: &Dataset,
    length: Duration,
) -> Result<[f64; 4]> {
    let _line = crate::progress::line(format!("{} on {}", workload.name, server.label));
    let requests = ((length.as_secs_f64() * REDIS_BENCHMARK_RATE) as usize)
        .next_multiple_of(workload.connections * workload.pipeline);
    let command = workload.commands[0].replace("{rand}", "__rand_int__");
    let output = Command::new(&lab.redis_benchmark)
        .args(["-h", &server.address.ip().to_string(), "-p", &server.address.port().to_string()])
        .args(["-c", &workload.connections.to_string(), "-P", &workload.pipeline.to_string()])
        .args(["-n", &requests.to_string(), "-r", &data.keys.to_string(), "--csv"])
        .args(template::words(&command, data.value_size)?)
        .output()?;
    let csv = String::from_utf8_lossy(&output.stdout);
    let figures: Vec<f64> =
        csv.split(['"', ',', '\n']).filter_map(|cell| cell.parse().ok()).collect();
    let [per_second, _mean, _min, p50_millis, _p95, p99_millis, _max] = figures[..] else {
        let errors = String::from_utf8_lossy(&output.stderr);
        bail!("redis-benchmark failed on {}: {csv}{errors}", server.label);
    };
    Ok([requests as f64, per_second, p50_millis * 1e3, p99_millis * 1e3])
}

fn median_sample(rounds: &[Sample]) -> Sample {
    let of = |figure: fn(&Sample) -> f64| median(rounds.iter().map(figure).collect());
    Sample {
        per_second: of(|sample| sample.per_second),
        per_cpu_second: of(|sample| sample.per_cpu_second),
        p50_micros: of(|sample| sample.p50_micros),
        p99_micros: of(|sample| sample.p99_micros),
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::median;

    #[test]
    fn the_median_is_the_middle_or_halfway_between_two() {
        assert_eq!(median(vec![7.0]), 7.0);
        assert_eq!(median(vec![100.0, 1.0, 3.0]), 3.0);
        assert_eq!(median(vec![4.0, 100.0, 1.0, 3.0]), 3.5);
    }
}

//! Throughput and latency, from interleaved rounds on loaded servers.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Lab;
use super::data::Dataset;
use super::server::Server;
use super::subscribers::Subscribers;
use super::tls::Listener;
use super::workload::{Sender, Workload};
use crate::load::{Generator, Limit, template};

/// redis-benchmark stops only at a count, so a run's length assumes this many requests a second.
const REDIS_BENCHMARK_RATE: f64 = 600_000.0;

#[derive(Clone, Copy)]
pub struct Sample {
    pub per_second: f64,
    pub per_cpu_second: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
}

impl Sample {
    pub fn from_figures([per_second, per_cpu_second, p50_micros, p99_micros]: [f64; 4]) -> Self {
        Self { per_second, per_cpu_second, p50_micros, p99_micros }
    }

    pub fn figures(&self) -> [f64; 4] {
        [self.per_second, self.per_cpu_second, self.p50_micros, self.p99_micros]
    }
}

/// A loaded server, and the shard count that decides where it and its load run.
pub struct Contender {
    pub server: Server,
    pub shards: usize,
    /// If there is one, the load goes to it.
    pub tls: Option<Listener>,
}

/// The median of each of a contender's figures. They take turns, so that a noisy moment does not
/// single one out.
pub fn interleave<C, const N: usize>(
    lab: &Lab,
    contenders: &mut [C],
    mut measure: impl FnMut(&mut C) -> Result<[f64; N]>,
) -> Result<Vec<[f64; N]>> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..lab.options.rounds.get() {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            samples[index].push(measure(&mut contenders[index])?);
        }
    }
    let medians = |rounds: &Vec<[f64; N]>| {
        std::array::from_fn(|figure| median(rounds.iter().map(|round| round[figure]).collect()))
    };
    Ok(samples.iter().map(medians).collect())
}

/// Each contender's median over rounds of this length.
pub fn race(
    lab: &Lab,
    contenders: &[Contender],
    workload: &Workload,
    data: &Dataset,
    length: Duration,
) -> Result<Vec<Sample>> {
    // Connections outlast the rounds, so that accepting them is not timed.
    let warm_up = |contender| {
        let mut load = connect(contender, workload, data)?;
        measure(lab, contender, &mut load, workload, data, length / 4)?;
        Ok((contender, load))
    };
    let mut entrants = contenders.iter().map(warm_up).collect::<Result<Vec<_>>>()?;
    let medians = interleave(lab, &mut entrants, |(contender, load)| {
        measure(lab, contender, load, workload, data, length)
    })?;
    Ok(medians.into_iter().map(Sample::from_figures).collect())
}

pub fn connect(contender: &Contender, workload: &Workload, data: &Dataset) -> Result<Generator> {
    match &contender.tls {
        Some(tls) => workload.load(data).connect(tls.address, Some(&tls.client)),
        None => workload.load(data).connect(contender.server.address, None),
    }
}

/// The figures of a `Sample`, in order.
pub fn measure(
    lab: &Lab,
    Contender { server, shards, .. }: &Contender,
    load: &mut Generator,
    workload: &Workload,
    data: &Dataset,
    length: Duration,
) -> Result<[f64; 4]> {
    lab.place_load(*shards)?;
    let subscribers = match workload.sender {
        Sender::Publishers { subscribers } => subscribers,
        _ => 0,
    };
    let subscribers = Subscribers::start(server.address, subscribers)?;
    let cpu_before = server.process.cpu_time()?;
    let [replies, per_second, p50_micros, p99_micros] = match workload.sender {
        Sender::SkerryBench | Sender::Publishers { .. } => {
            let outcome = server.drive(workload.name, load, Limit::Time(length))?;
            let found_all = outcome.nils == 0 || workload.may_miss;
            ensure!(found_all, "{} missed keys in {}", server.label, workload.name);
            let micros = |quantile| outcome.latency(quantile).as_secs_f64() * 1e6;
            [outcome.replies as f64, outcome.per_second(), micros(0.5), micros(0.99)]
        }
        Sender::RedisBenchmark => run_redis_benchmark(lab, server, workload, data, length)?,
    };
    subscribers.finish(replies as u64, data.value_size)?;
    // The clock of a thread that is still running lags by up to a scheduler tick.
    std::thread::sleep(Duration::from_millis(1));
    let cpu = server.process.cpu_time()? - cpu_before;
    Ok([per_second, replies / cpu.as_secs_f64(), p50_micros, p99_micros])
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

/// The first figure, which is Skerry's, over the highest of the rest.
pub fn over_best(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = figures.into_iter();
    figures.next().expect("Skerry comes first") / figures.fold(0.0, f64::max)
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

//! Saving, restarting, and what a snapshot costs the clients that write during it.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::memory::SETTLING;
use crate::lab::data::{Dataset, STRINGS, dataset};
use crate::lab::race::median;
use crate::lab::report::{Report, times};
use crate::lab::server::Server;
use crate::lab::{Lab, PRODUCTS, Product};
use crate::load::{Limit, Load};

const SHARDS: usize = 2;
pub const KEYS: Dataset = Dataset { keys: 2_000_000, ..STRINGS };
const ONE_SET: Dataset = dataset("SADD set m:{seq}", 10_000_000);
const POLL: Duration = Duration::from_millis(10);
/// The length of one burst of writes. A burst counts if it starts during the snapshot.
const BURST: Duration = Duration::from_millis(100);

type Timing = fn(&mut Server) -> Result<Duration>;

const TIMINGS: [(&str, Timing); 2] = [("persistence/save", save), ("persistence/restart", restart)];
const LEAST_SPEED_UP: f64 = 2.0;

/// Each with writes that leave the data the size that it was.
const UNDER_WRITES: [(&str, Dataset, &[&str]); 2] = [
    ("persistence/snapshot-keys", KEYS, &["SET k:{rand} {value}"]),
    ("persistence/snapshot-one-set", ONE_SET, &["SREM set m:{rand}", "SADD set m:{same}"]),
];
const MOST_EXTRA_PERCENT: f64 = 10.0;
const MOST_SLOWDOWN: f64 = 2.0;

pub fn names() -> impl Iterator<Item = &'static str> {
    TIMINGS.map(|(name, _)| name).into_iter().chain(UNDER_WRITES.map(|(name, ..)| name))
}

pub fn compare(lab: &Lab, report: &mut Report) -> Result<()> {
    compare_timings(lab, report)?;
    report.table(
        "A snapshot under writes, at 2 shards",
        &["Case", "Server", "Seconds", "Extra memory", "p99 µs before", "p99 µs during", "Target"],
    );
    for (name, data, writes) in UNDER_WRITES.iter().filter(|case| lab.options.selects(case.0)) {
        for product in PRODUCTS {
            let server = start(lab, product, data)?;
            let load = data.load(writes, 50, 16);
            let Cost { seconds, extra_percent, before, during } = cost(&server, &load)?;
            let verdict = (product == Product::Skerry).then(|| {
                let memory = report.judge(
                    &format!("at most {MOST_EXTRA_PERCENT}%"),
                    extra_percent <= MOST_EXTRA_PERCENT,
                );
                let latency = report.judge(
                    &format!("p99 at most {}", times(MOST_SLOWDOWN)),
                    during <= before * MOST_SLOWDOWN,
                );
                format!("{memory}; {latency}")
            });
            let [before, during] = [before, during].map(|micros| format!("{micros:.0}"));
            let (seconds, extra) = (format!("{seconds:.2}"), format!("{extra_percent:.1}%"));
            report.row(&[
                name,
                &server.label,
                &seconds,
                &extra,
                &before,
                &during,
                &verdict.unwrap_or_default(),
            ]);
        }
    }
    Ok(())
}

fn start(lab: &Lab, product: Product, data: &Dataset) -> Result<Server> {
    let server = lab.start_holding(product, SHARDS, data)?;
    sleep(SETTLING);
    Ok(server)
}

fn compare_timings(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        "Seconds for 2M keys, at 2 shards",
        &["Case", "Skerry", "Redis", "Valkey", "Over the faster peer", "Target"],
    );
    for (name, timing) in TIMINGS.iter().filter(|case| lab.options.selects(case.0)) {
        let seconds = |product| {
            let mut server = start(lab, product, &KEYS)?;
            let rounds =
                (0..lab.options.rounds.get()).map(|_| Ok(timing(&mut server)?.as_secs_f64()));
            rounds.collect::<Result<_>>().map(median)
        };
        let all = [seconds(Product::Skerry)?, seconds(Product::Redis)?, seconds(Product::Valkey)?];
        let ratio = all[1].min(all[2]) / all[0];
        let verdict = report.judge(&times(LEAST_SPEED_UP), ratio >= LEAST_SPEED_UP);
        let [skerry, redis, valkey] = all.map(|seconds| format!("{seconds:.3}"));
        report.row(&[name, &skerry, &redis, &valkey, &times(ratio), &verdict]);
    }
    Ok(())
}

fn save(server: &mut Server) -> Result<Duration> {
    let start = Instant::now();
    server.call("SAVE")?;
    Ok(start.elapsed())
}

fn restart(server: &mut Server) -> Result<Duration> {
    server.call("SAVE")?;
    let took = server.restart()?;
    ensure!(server.call("DBSIZE")? == KEYS.keys.to_string(), "{} lost keys", server.label);
    Ok(took)
}

struct Cost {
    seconds: f64,
    extra_percent: f64,
    /// The median burst's p99 latency, in microseconds.
    before: f64,
    during: f64,
}

fn cost(server: &Server, load: &Load) -> Result<Cost> {
    let burst = || {
        let outcome = server.run("writing", load, Limit::Time(BURST))?;
        Ok(outcome.latency(0.99).as_secs_f64() * 1e6)
    };
    let before = median((0..9).map(|_| burst()).collect::<Result<_>>()?);
    let (base, start) = (server.process.memory_with_children()?, Instant::now());
    server.call("BGSAVE")?;
    thread::scope(|scope| {
        let watch = scope.spawn(|| {
            let mut peak = base;
            while server.info("rdb_bgsave_in_progress")? == Some(1.0) {
                peak = peak.max(server.process.memory_with_children()?);
                sleep(POLL);
            }
            anyhow::Ok((peak, start.elapsed().as_secs_f64()))
        });
        let mut during = vec![burst()?];
        while !watch.is_finished() {
            during.push(burst()?);
        }
        let (peak, seconds) = watch.join().expect("it does not panic")?;
        Ok(Cost {
            seconds,
            extra_percent: 100.0 * (peak / base - 1.0),
            before,
            during: median(during),
        })
    })
}

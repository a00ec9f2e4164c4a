//! Each product as the replica of its own kind: the full sync, and then writes.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::persistence::KEYS;
use crate::lab::race::{interleave, over_best};
use crate::lab::report::{Report, side_by_side, times};
use crate::lab::server::Server;
use crate::lab::workload::SET;
use crate::lab::{Lab, PRODUCTS, Product};
use crate::load::Limit;

pub const FULL_SYNC: &str = "replication/full-sync";
pub const WRITES: &str = "replication/set";
const LEAST_SYNC_RATIO: f64 = 2.0;
const LEAST_WRITE_RATIO: f64 = 1.5;
/// A replica keeps up if it trails by no more than this share of the time that the writes took.
const MOST_LAG: f64 = 0.05;
/// By default the peers wait five seconds for more replicas, and load through a file.
const PEER_FLAGS: &[&str] = &["--repl-diskless-sync-delay", "0", "--repl-diskless-load", "swapdb"];

struct Primary {
    product: Product,
    shards: usize,
    server: Server,
}

pub fn compare(lab: &Lab, seconds: Duration, report: &mut Report) -> Result<()> {
    report.table(
        "Replication (Skerry / Redis / Valkey)",
        &["Case", "Shards", "Figure", "Measured", "Over the better pair", "Target"],
    );
    let wanted = [FULL_SYNC, WRITES].iter().any(|name| lab.options.selects(name));
    for shards in lab.options.shard_counts().filter(|_| wanted) {
        let primaries = PRODUCTS.iter().map(|&product| Primary::start(lab, product, shards));
        let mut primaries = primaries.collect::<Result<Vec<_>>>()?;
        let shards = shards.to_string();
        if lab.options.selects(FULL_SYNC) {
            let took = interleave(lab, &mut primaries, |it| Ok([it.attach(lab)?.1.as_secs_f64()]))?;
            let ratio = over_best(took.iter().map(|[seconds]| seconds.recip()));
            let verdict = report.judge(&times(LEAST_SYNC_RATIO), ratio >= LEAST_SYNC_RATIO);
            let took = side_by_side(took.concat(), 3);
            report.row(&[FULL_SYNC, &shards, "Seconds", &took, &times(ratio), &verdict]);
        }
        if lab.options.selects(WRITES) {
            compare_writes(lab, &primaries, seconds * 5, report)?;
        }
    }
    Ok(())
}

fn compare_writes(
    lab: &Lab,
    primaries: &[Primary],
    length: Duration,
    report: &mut Report,
) -> Result<()> {
    let pairs = primaries.iter().map(|primary| Ok((&primary.server, primary.attach(lab)?.0)));
    let mut pairs = pairs.collect::<Result<Vec<_>>>()?;
    let samples =
        interleave(lab, &mut pairs, |(primary, replica)| write(primary, replica, length))?;
    let column = |figure: usize| samples.iter().map(move |sample| sample[figure]);
    let most_lag = MOST_LAG * length.as_secs_f64() * 1e3;
    let (fast, keeps_up) = (over_best(column(2)) >= LEAST_WRITE_RATIO, samples[0][3] <= most_lag);
    let rows = [
        ("k replies/s", String::new()),
        ("k replies/CPU-s of the primary", String::new()),
        ("k replies/CPU-s of both", report.judge(&times(LEAST_WRITE_RATIO), fast)),
        ("Final lag, ms", report.judge(&format!("at most {most_lag:.0}"), keeps_up)),
    ];
    let shards = primaries[0].shards.to_string();
    for (figure, (title, verdict)) in rows.iter().enumerate() {
        let ratio = if figure < 3 { times(over_best(column(figure))) } else { String::new() };
        report.row(&[WRITES, &shards, title, &side_by_side(column(figure), 0), &ratio, verdict]);
    }
    Ok(())
}

/// Thousands of replies per second, per CPU-second of the primary and of both; then the lag in ms.
fn write(primary: &Server, replica: &Server, length: Duration) -> Result<[f64; 4]> {
    let clocks = || anyhow::Ok([primary.process.cpu_time()?, replica.process.cpu_time()?]);
    let before = clocks()?;
    let outcome = primary.run(WRITES, &KEYS.load(SET, 50, 16), Limit::Time(length))?;
    let lag = replica.catch_up(primary)?;
    let after = clocks()?;
    let [own, replicas] = [0, 1].map(|index| after[index] - before[index]);
    let rate = |time: Duration| outcome.replies as f64 / 1e3 / time.as_secs_f64();
    Ok([rate(outcome.elapsed), rate(own), rate(own + replicas), lag.as_secs_f64() * 1e3])
}

impl Primary {
    fn start(lab: &Lab, product: Product, shards: usize) -> Result<Self> {
        let server = lab.start_with(product, shards, flags(product))?;
        server.fill(&KEYS)?;
        Ok(Self { product, shards, server })
    }

    /// A new replica, and how long its full sync took.
    fn attach(&self, lab: &Lab) -> Result<(Server, Duration)> {
        let replica = lab.start_beside(self.product, self.shards, flags(self.product))?;
        let took = replica.follow(&self.server)?;
        ensure!(replica.call("DBSIZE")? == KEYS.keys.to_string(), "{} lost keys", replica.label);
        Ok((replica, took))
    }
}

fn flags(product: Product) -> &'static [&'static str] {
    if product == Product::Skerry { &[] } else { PEER_FLAGS }
}

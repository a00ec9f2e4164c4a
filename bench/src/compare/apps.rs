//! A real application's throughput: BullMQ, with a producer and a worker in one Node.js process.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::lab::{Lab, PEERS, Product, peers_directory};
use super::report::{Report, times};
use super::server::Server;
use super::speed::median;

pub const BULLMQ: &str = "apps/bullmq";
const TARGET: f64 = 1.0;
const JOBS: u32 = 10_000;

pub fn compare(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        "Applications (Skerry / Redis / Valkey)",
        &["Case", "Shards", "Jobs/s", "Jobs/CPU-s", "Wall", "CPU", "Target"],
    );
    for shards in lab.options.shard_counts().filter(|_| lab.options.selects(BULLMQ)) {
        let [(wall, wall_ratio), (cpu, cpu_ratio)] = race(lab, shards)?.map(summarise);
        let verdict = report.judge(&times(TARGET), wall_ratio >= TARGET);
        let (wall_ratio, cpu_ratio) = (times(wall_ratio), times(cpu_ratio));
        report.row(&[BULLMQ, &shards.to_string(), &wall, &cpu, &wall_ratio, &cpu_ratio, &verdict]);
    }
    Ok(())
}

/// The figures side by side, and Skerry's over the better peer's.
fn summarise([skerry, redis, valkey]: [f64; 3]) -> (String, f64) {
    (format!("{skerry:.0} / {redis:.0} / {valkey:.0}"), skerry / redis.max(valkey))
}

/// Each server's median jobs per second, and then per CPU-second.
fn race(lab: &Lab, shards: usize) -> Result<[[f64; 3]; 2]> {
    let products = [Product::Skerry].into_iter().chain(PEERS);
    let servers = products.map(|product| lab.start(product, shards)).collect::<Result<Vec<_>>>()?;
    let mut samples: [Vec<[f64; 2]>; 3] = Default::default();
    for round in 0..lab.options.rounds.get() {
        for index in (round..round + servers.len()).map(|turn| turn % servers.len()) {
            samples[index].push(measure(&servers[index])?);
        }
    }
    let medians = |figure: usize| {
        samples.each_ref().map(|rounds| median(rounds.iter().map(|it| it[figure]).collect()))
    };
    Ok([0, 1].map(medians))
}

fn measure(server: &Server) -> Result<[f64; 2]> {
    let _line = crate::progress::line(format!("{BULLMQ} on {}", server.label));
    let modules = peers_directory()?.join("apps/node_modules");
    ensure!(modules.is_dir(), "{} is missing: run tools/install-apps", modules.display());
    let cpu_before = server.process.cpu_time()?;
    let output = Command::new("node")
        .args(["--eval", include_str!("bullmq.js")])
        .env("NODE_PATH", modules)
        .envs([("PORT", server.address.port().to_string()), ("JOBS", JOBS.to_string())])
        .output()
        .context("cannot run node")?;
    let cpu = server.process.cpu_time()? - cpu_before;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "BullMQ failed on {}: {errors}", server.label);
    let wall = String::from_utf8(output.stdout)?.trim().parse()?;
    Ok([wall, cpu.as_secs_f64()].map(|seconds| f64::from(JOBS) / seconds))
}

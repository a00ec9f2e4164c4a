//! A real application's throughput: BullMQ, with a producer and a worker in one Node.js process.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::lab::race::{interleave, over_best};
use crate::lab::report::{Report, side_by_side, times};
use crate::lab::server::Server;
use crate::lab::{Lab, PRODUCTS, peers_directory};

pub const BULLMQ: &str = "apps/bullmq";
const TARGET: f64 = 1.0;
const JOBS: u32 = 10_000;

pub fn compare(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        "Applications (Skerry / Redis / Valkey)",
        &["Case", "Shards", "Jobs/s", "Jobs/CPU-s", "Wall", "CPU", "Target"],
    );
    for shards in lab.options.shard_counts().filter(|_| lab.options.selects(BULLMQ)) {
        let servers = PRODUCTS.iter().map(|&product| lab.start(product, shards));
        let samples = interleave(lab, &mut servers.collect::<Result<Vec<_>>>()?, |it| measure(it))?;
        let [(wall, wall_ratio), (cpu, cpu_ratio)] = [0, 1].map(|figure| {
            let figures = || samples.iter().map(move |sample| sample[figure]);
            (side_by_side(figures(), 0), over_best(figures()))
        });
        let verdict = report.judge(&times(TARGET), wall_ratio >= TARGET);
        let (wall_ratio, cpu_ratio) = (times(wall_ratio), times(cpu_ratio));
        report.row(&[BULLMQ, &shards.to_string(), &wall, &cpu, &wall_ratio, &cpu_ratio, &verdict]);
    }
    Ok(())
}

/// Jobs per second, and per CPU-second.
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

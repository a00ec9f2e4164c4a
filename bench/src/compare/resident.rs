//! Whether resident memory keeps to `maxmemory`, and falls when data is deleted.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use crate::lab::data::{Dataset, STRINGS};
use crate::lab::report::{MEGABYTE, Report};
use crate::lab::server::Server;
use crate::lab::{Lab, Product};
use crate::load::{Limit, Load};

const LIMIT_FLAGS: &[&str] = &["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"];
const MOST_MEGABYTES: f64 = 125.0;
/// Each phase writes this much, counting `KEY_COST` for each key.
const PHASE_BYTES: usize = 250 << 20;
const KEY_COST: usize = 64;
/// How many value sizes a phase has.
const SIZES: u32 = 256;
const SURVIVORS: u64 = 50_000;

struct Churn {
    name: &'static str,
    /// The range of value sizes in each phase.
    phases: &'static [Range<usize>],
    /// Whether some keys of the first phase stay in use, and so pin the pages that they lie on.
    has_survivors: bool,
}

const SHIFTING: &[Range<usize>] = &[16..128, 256..1024, 2048..16384, 64..512];
#[expect(clippy::single_range_in_vec_init)]
const CHURNS: [Churn; 3] = [
    Churn { name: "eviction/mixed-sizes", phases: &[16..4096], has_survivors: false },
    Churn { name: "eviction/shifting-sizes", phases: SHIFTING, has_survivors: false },
    Churn { name: "eviction/survivors", phases: SHIFTING, has_survivors: true },
];

const DELETED: Dataset = Dataset { value_size: 200, ..STRINGS };
/// Each with the requests that remove all of `DELETED`.
const DELETIONS: [(&str, &str, u64); 2] =
    [("release/del", "DEL k:{seq}", DELETED.keys), ("release/flushall", "FLUSHALL", 1)];
/// The peers' allocator takes ten seconds to return pages.
const RELEASE_TIME: Duration = Duration::from_secs(12);
const LEAST_RELEASED_PERCENT: f64 = 90.0;

pub fn names() -> impl Iterator<Item = &'static str> {
    CHURNS.map(|churn| churn.name).into_iter().chain(DELETIONS.map(|(name, ..)| name))
}

pub fn compare(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        "Growth in resident memory under a 100 MB limit",
        &["Case", "Server", "Peak MB", "Final MB", "Keys kept", "Writes refused", "Target"],
    );
    for churn in CHURNS.iter().filter(|churn| lab.options.selects(churn.name)) {
        for (product, shards) in lab.lineup() {
            let server = lab.start_with(product, shards, LIMIT_FLAGS)?;
            let empty = server.process.resident_bytes()?;
            let refused = churn.run(&server)?;
            let [peak, last] =
                [server.process.peak_resident_bytes()?, server.process.resident_bytes()?]
                    .map(|bytes| (bytes - empty) / MEGABYTE);
            let verdict = (product == Product::Skerry).then(|| {
                report.judge(
                    &format!("at most {MOST_MEGABYTES}"),
                    peak <= MOST_MEGABYTES && refused == 0,
                )
            });
            let [peak, last] = [peak, last].map(|megabytes| format!("{megabytes:.1}"));
            let keys = server.call("DBSIZE")?;
            report.row(&[
                churn.name,
                &server.label,
                &peak,
                &last,
                &keys,
                &refused.to_string(),
                &verdict.unwrap_or_default(),
            ]);
        }
    }
    release(lab, report)
}

impl Churn {
    /// Returns how many writes were refused, which happens to the peers when sizes shift.
    fn run(&self, server: &Server) -> Result<u64> {
        let mut refused = 0;
        for (phase, range) in self.phases.iter().enumerate() {
            let (mut commands, mut bytes) = (Vec::new(), 0);
            for (index, size) in spread(range).into_iter().enumerate() {
                let value = "x".repeat(size);
                bytes += KEY_COST + size;
                commands.push(format!("SET k:{{rand}} {value}"));
                if self.has_survivors && phase > 0 {
                    // Reads keep pace with the bytes written, or large values would flush them out.
                    let reads = " kept:{member}".repeat(size.div_ceil(256));
                    commands.push(format!("MGET{reads}"));
                } else if self.has_survivors && index % 8 == 0 {
                    commands.push(format!("SET kept:{{member}} {value}"));
                }
            }
            let commands: Vec<&str> = commands.iter().map(String::as_str).collect();
            let load = Load { keys: 1 << 30, members: SURVIVORS, ..STRINGS.load(&commands, 4, 32) };
            let requests = PHASE_BYTES / bytes * commands.len();
            let mut load = load.connect(server.address, None)?;
            load.tolerate_refusals();
            server.drive(self.name, &mut load, Limit::Requests(requests as u64))?;
            refused += load.refusals();
        }
        Ok(refused)
    }
}

/// Sizes spaced evenly on a logarithmic scale, in a fixed random order.
pub fn spread(range: &Range<usize>) -> Vec<usize> {
    let step = (range.end as f64 / range.start as f64).powf(f64::from(SIZES).recip());
    let size = |index| (range.start as f64 * step.powf(f64::from(index))) as usize;
    let mut sizes: Vec<_> = (0..SIZES).map(size).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut sizes);
    sizes
}

fn release(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        &format!("Memory returned to the system {RELEASE_TIME:?} after deleting"),
        &["Case", "Server", "MB before", "MB after", "Returned", "Target"],
    );
    for (name, command, requests) in DELETIONS.into_iter().filter(|it| lab.options.selects(it.0)) {
        let mut emptied = Vec::new();
        for (product, shards) in lab.lineup() {
            let server = lab.start(product, shards)?;
            let empty = server.process.resident_bytes()?;
            server.fill(&DELETED)?;
            let full = server.process.resident_bytes()?;
            server.run(name, &DELETED.load(&[command], 2, 100), Limit::Requests(requests))?;
            emptied.push((product, server, empty, full));
        }
        std::thread::sleep(RELEASE_TIME);
        for (product, server, empty, full) in emptied {
            let sizes = [full, server.process.resident_bytes()?].map(|it| (it - empty) / MEGABYTE);
            let percent = 100.0 * (1.0 - sizes[1] / sizes[0]);
            let verdict = (product == Product::Skerry).then(|| {
                report
                    .judge(&format!("{LEAST_RELEASED_PERCENT}%"), percent >= LEAST_RELEASED_PERCENT)
            });
            let [before, after] = sizes.map(|megabytes| format!("{megabytes:.1}"));
            let percent = format!("{percent:.1}%");
            report.row(&[
                name,
                &server.label,
                &before,
                &after,
                &percent,
                &verdict.unwrap_or_default(),
            ]);
        }
    }
    Ok(())
}

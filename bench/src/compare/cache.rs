//! The hit rate of a look-aside cache on Zipf keys, with every server in the same resident memory.

use std::io::Write;

use anyhow::Result;

use super::resident::spread;
use crate::lab::client::{Client, Reply};
use crate::lab::report::{MEGABYTE, Report};
use crate::lab::server::Server;
use crate::lab::{Lab, PEERS, Product};
use crate::load::numbers::Zipf;

pub const CASES: [(&str, &str); 2] =
    [("eviction/hit-rate-lru", "allkeys-lru"), ("eviction/hit-rate-lfu", "allkeys-lfu")];
const RESIDENT_BYTES: f64 = 32.0 * MEGABYTE;
const KEYS: u64 = 2_000_000;
const BATCH: usize = 200;
/// In batches. The cache is full after about half of the warm-up.
const WARM_UP: usize = 5_000;
const MEASURED: usize = 5_000;

struct Cache {
    server: Server,
    client: Client,
    empty_bytes: f64,
    hits: usize,
}

pub fn compare(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table(
        "Hit rate at equal resident memory",
        &["Case", "Server", "Limit MB", "Resident MB", "Keys kept", "Hit rate", "Target"],
    );
    for (name, policy) in CASES.into_iter().filter(|case| lab.options.selects(case.0)) {
        // A trial shows how far each server's resident memory strays from its limit.
        let trial = replay(lab, policy, std::iter::repeat(RESIDENT_BYTES), 0)?;
        let limit = |cache: Cache| Ok(RESIDENT_BYTES * RESIDENT_BYTES / cache.growth()?);
        let limits = trial.into_iter().map(limit).collect::<Result<Vec<_>>>()?;
        let caches = replay(lab, policy, limits.iter().copied(), MEASURED)?;
        let skerries = caches.len() - PEERS.len();
        for (index, (cache, limit)) in caches.iter().zip(limits).enumerate() {
            let leads = caches[skerries..].iter().all(|peer| cache.hits > peer.hits);
            let verdict = (index < skerries).then(|| report.judge("above both peers", leads));
            report.row(&[
                name,
                &cache.server.label,
                &format!("{:.1}", limit / MEGABYTE),
                &format!("{:.1}", cache.growth()? / MEGABYTE),
                &cache.server.call("DBSIZE")?,
                &format!("{:.2}%", 100.0 * cache.hits as f64 / (MEASURED * BATCH) as f64),
                &verdict.unwrap_or_default(),
            ]);
        }
    }
    Ok(())
}

/// Plays one trace to all the servers in step, so that their clocks age the keys alike.
fn replay(
    lab: &Lab,
    policy: &str,
    limits: impl Iterator<Item = f64>,
    measured: usize,
) -> Result<Vec<Cache>> {
    let start = |(entrant, limit)| Cache::start(lab, entrant, policy, limit);
    let mut caches = lab.lineup().zip(limits).map(start).collect::<Result<Vec<_>>>()?;
    let values: Vec<String> = spread(&(32..512)).into_iter().map(|size| "x".repeat(size)).collect();
    let (zipf, mut random) = (Zipf::new(KEYS), fastrand::Rng::with_seed(1));
    let line = crate::progress::line(format!("replaying a trace under {policy}"));
    for batch in 0..WARM_UP + measured {
        let keys: [u64; BATCH] = std::array::from_fn(|_| zipf.draw(&mut random));
        let mut reads = Vec::new();
        keys.iter().try_for_each(|key| write!(reads, "GET k:{key:012}\r\n"))?;
        for cache in &mut caches {
            let hits = cache.look_up(&keys, &reads, &values)?;
            cache.hits += if batch < WARM_UP { 0 } else { hits };
        }
        line.inc(BATCH as u64);
    }
    Ok(caches)
}

impl Cache {
    fn start(lab: &Lab, entrant: (Product, usize), policy: &str, limit: f64) -> Result<Self> {
        let flags = ["--maxmemory", &format!("{limit:.0}"), "--maxmemory-policy", policy];
        let server = lab.start_with(entrant.0, entrant.1, &flags)?;
        let (client, empty_bytes) =
            (Client::connect(server.address)?, server.process.resident_bytes()?);
        Ok(Self { server, client, empty_bytes, hits: 0 })
    }

    fn growth(&self) -> Result<f64> {
        Ok(self.server.process.resident_bytes()? - self.empty_bytes)
    }

    /// Sends the `reads` of these keys, stores those that missed, and returns the hits.
    fn look_up(&mut self, keys: &[u64], reads: &[u8], values: &[String]) -> Result<usize> {
        self.client.send(reads)?;
        let (mut writes, mut misses) = (Vec::new(), 0);
        for &key in keys {
            if self.client.read()? == Reply::Nil {
                let value = &values[key as usize % values.len()];
                let header = "*3\r\n$3\r\nSET\r\n$14";
                write!(writes, "{header}\r\nk:{key:012}\r\n${}\r\n{value}\r\n", value.len())?;
                misses += 1;
            }
        }
        self.client.send(&writes)?;
        (0..misses).try_for_each(|_| self.client.read().map(drop))?;
        Ok(keys.len() - misses)
    }
}

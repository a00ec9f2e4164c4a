//! An endurance run of a primary and its replica. It fails on a hang, a leak or unequal contents.

mod traffic;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::lab::client::Client;
use crate::lab::race::median;
use crate::lab::report::{MEGABYTE, Report, side_by_side};
use crate::lab::server::Server;

const LIMIT: &str = "CONFIG SET maxmemory 64mb maxmemory-policy volatile-lru";
/// A run is cut into this many periods. Each has a chore, and ends with a reading.
const PERIODS: u32 = 120;
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);
const SHORTEST_RUN: Duration = Duration::from_secs(20);

/// Each with how far it may rise from the run's second quarter to its last.
const GAUGES: [(&str, f64); 4] = [
    ("Primary's resident MB", 12.0),
    ("Replica's resident MB", 12.0),
    ("Primary's descriptors", 8.0),
    ("Replica's descriptors", 8.0),
];
/// What an emptied server may hold beyond a new one: its backlog, and buffers that it reuses.
const KEPT_MEGABYTES: f64 = 16.0;

#[derive(clap::Args)]
pub struct Options {
    /// How long to run
    #[arg(long, default_value = "1200", value_parser = crate::parse_seconds)]
    seconds: Duration,
    /// The most commands to send in a second
    #[arg(long, default_value = "20000")]
    rate: NonZeroU64,
    /// The primary's shards. The replica has one more
    #[arg(long, default_value = "2")]
    shards: NonZeroUsize,
    /// The server to test [default: the skerry-server beside this program]
    #[arg(long, value_name = "PATH")]
    skerry: Option<PathBuf>,
}

struct Pair {
    primary: Server,
    replica: Server,
}

pub fn main(options: &Options) -> Result<()> {
    ensure!(options.seconds >= SHORTEST_RUN, "a soak takes at least {SHORTEST_RUN:?}");
    let pair = Pair {
        primary: start(options, "primary", 0, &[])?,
        replica: start(options, "replica", 1, &[])?,
    };
    let unused = pair.primary.figure("used_memory")?;
    pair.primary.call(LIMIT)?;
    pair.primary.fill(&traffic::GROUPS)?;
    pair.primary.fill(&traffic::CACHE)?;
    pair.replica.follow(&pair.primary)?;
    let readings = pair.endure(options).map_err(|error| {
        anyhow::anyhow!(
            "{error:#}\nThe primary. {}\nThe replica. {}",
            pair.primary.log(),
            pair.replica.log()
        )
    })?;
    for field in [
        "expired_keys",
        "evicted_keys",
        "rdb_saves",
        "aof_rewrites",
        "sync_full",
        "sync_partial_ok",
    ] {
        let count = pair.primary.figure(field)?;
        println!("{field}: {count}");
        ensure!(count > 0.0, "the run was too light to raise {field}");
    }
    let level = print_growth(&readings);
    pair.compare_contents(options)?;
    pair.check_emptied(unused)?;
    ensure!(level, "memory or descriptors grew");
    println!("\nNo hang and no growth; the replica and the AOF hold what the primary did.");
    Ok(())
}

fn start(options: &Options, role: &str, extra_shards: usize, flags: &[&str]) -> Result<Server> {
    let mut command = Command::new(crate::lab::find_skerry(options.skerry.clone())?);
    command.args(["--shards", &(options.shards.get() + extra_shards).to_string()]);
    command.args(["--appendonly", "yes", "--save", "", "--enable-debug-command", "local"]);
    // Chores start the rewrites, and would be refused during an automatic one.
    command.args(["--auto-aof-rewrite-percentage", "0"]).args(flags);
    Server::start(format!("the {role}"), command)
}

impl Pair {
    /// Returns the `GAUGES` at the end of each period.
    fn endure(&self, options: &Options) -> Result<Vec<[f64; 4]>> {
        let (stop, addresses) =
            (AtomicBool::new(false), [self.primary.address, self.replica.address]);
        thread::scope(|scope| {
            let commands =
                scope.spawn(|| traffic::send_commands(addresses[0], options.rate.get(), &stop));
            let churn = scope.spawn(|| traffic::churn_connections(addresses, &stop));
            let readings =
                self.supervise(options.seconds, || commands.is_finished() || churn.is_finished());
            stop.store(true, Relaxed);
            let [commands, churn] =
                [commands, churn].map(|it| it.join().expect("it does not panic"));
            println!("commands: {}\nconnections: {}", commands?, churn?);
            readings
        })
    }

    fn supervise(&self, length: Duration, has_failed: impl Fn() -> bool) -> Result<Vec<[f64; 4]>> {
        let (start, period) = (Instant::now(), SHORTEST_PERIOD.max(length / PERIODS));
        let line = crate::progress::line("soaking".into());
        let mut readings = Vec::new();
        // However slow the chores are, each is done and each quarter has its readings.
        while (start.elapsed() < length || readings.len() < 8) && !has_failed() {
            let begun = Instant::now();
            self.do_chore(readings.len())?;
            sleep(period.saturating_sub(begun.elapsed()));
            let [primary, replica] = [&self.primary.process, &self.replica.process];
            readings.push([
                primary.resident_bytes()? / MEGABYTE,
                replica.resident_bytes()? / MEGABYTE,
                primary.descriptors()? as f64,
                replica.descriptors()? as f64,
            ]);
            line.set_position(self.primary.figure("total_commands_processed")? as u64);
        }
        Ok(readings)
    }

    fn do_chore(&self, turn: usize) -> Result<()> {
        let Self { primary, replica } = self;
        match turn % 5 {
            0 => primary.call("BGSAVE")?,
            1 => primary.call("BGREWRITEAOF")?,
            2 => primary.call("CLIENT KILL TYPE replica")?,
            3 => replica.call("BGREWRITEAOF")?,
            _ => {
                // A history of its own forces a full sync.
                replica.call("REPLICAOF NO ONE")?;
                replica.call("SET diverged yes")?;
                replica.follow(primary).map(|_| String::new())?
            }
        };
        replica.catch_up(primary)?;
        [primary, replica].into_iter().try_for_each(finish_saving)
    }

    fn compare_contents(&self, options: &Options) -> Result<()> {
        let Self { primary, replica } = self;
        primary.call("CONFIG SET maxmemory 0")?;
        sleep(2 * traffic::LONGEST_DEADLINE);
        // This removes any key that is due, so none goes between two digests.
        Client::connect(primary.address)?.call("SCAN 0 COUNT 1000000")?;
        let digest = primary.call("DEBUG DIGEST")?;
        replica.catch_up(primary)?;
        ensure!(replica.call("DEBUG DIGEST")? == digest, "the replica differs from the primary");
        let copy = TempDir::with_prefix("skerry-bench-")?;
        let copied =
            Command::new("cp").arg("-rT").args([primary.directory(), copy.path()]).status()?;
        ensure!(copied.success(), "cannot copy the primary's files");
        let path = copy.path().to_str().context("the temporary directory's name is not UTF-8")?;
        let reloaded = start(options, "server on the primary's files", 0, &["--dir", path])?;
        ensure!(reloaded.call("DEBUG DIGEST")? == digest, "the AOF differs from the primary");
        Ok(())
    }

    /// Under a memory limit a leak evicts keys rather than growing, and shows only once they are gone.
    fn check_emptied(&self, unused: f64) -> Result<()> {
        self.primary.call("FLUSHALL SYNC")?;
        [&self.primary, &self.replica].into_iter().try_for_each(|server| {
            let kept = || anyhow::Ok((server.figure("used_memory")? - unused) / MEGABYTE);
            server.wait_for("free its memory after FLUSHALL", || Ok(kept()? <= KEPT_MEGABYTES))
        })
    }
}

fn finish_saving(server: &Server) -> Result<()> {
    for field in ["aof_rewrite_scheduled", "aof_rewrite_in_progress", "rdb_bgsave_in_progress"] {
        server.wait_for(&format!("clear {field}"), || Ok(server.figure(field)? == 0.0))?;
    }
    for field in ["rdb_last_bgsave_status", "aof_last_bgrewrite_status", "aof_last_write_status"] {
        let status = server.info_text(field)?;
        ensure!(status.as_deref() == Some("ok"), "{} has {field} {status:?}", server.label);
    }
    Ok(())
}

/// Returns whether every gauge stayed level. The first quarter is left for the data to settle.
fn print_growth(readings: &[[f64; 4]]) -> bool {
    let mut report = Report::default();
    report.table("Medians", &["Gauge", "Second / last quarter", "Target"]);
    let quarter = readings.len() / 4;
    let spans = [&readings[quarter..2 * quarter], &readings[readings.len() - quarter..]];
    for (gauge, (title, rise)) in GAUGES.iter().enumerate() {
        let [early, late] = spans.map(|span| median(span.iter().map(|it| it[gauge]).collect()));
        let verdict = report.judge(&format!("at most {rise} more"), late - early <= *rise);
        report.row(&[title, &side_by_side([early, late], 1), &verdict]);
    }
    report.all_met()
}

#[cfg(test)]
mod tests {
    use super::print_growth;

    #[test]
    fn a_steady_rise_fails_but_a_spike_or_a_slow_start_does_not() {
        let level = |gauge: fn(u32) -> u32| {
            print_growth(&Vec::from_iter((0..40).map(|at| [70.0, 70.0, 30.0, gauge(at).into()])))
        };
        assert!(!level(|at| 30 + at));
        assert!(level(|at| if at == 38 { 900 } else { 30 }));
        assert!(level(|at| at.min(10) * 9));
    }
}

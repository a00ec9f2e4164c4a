//! Targets that are absolute rather than ratios. The peers are measured only for scale.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::memory::SETTLING;
use crate::lab::client::Client;
use crate::lab::data::{Dataset, EXPIRING_STRINGS, STRINGS, dataset};
use crate::lab::race::median;
use crate::lab::report::Report;
use crate::lab::server::Server;
use crate::lab::{Lab, Product};
use crate::load::Limit;

pub struct Finding {
    figure: String,
    target: String,
    met: bool,
}

type Check = fn(&Server) -> Result<Finding>;

pub const CHECKS: &[(&str, Check)] = &[
    ("bounds/pause", growth_pause),
    ("bounds/expiry", active_expiry),
    ("bounds/idle-cpu", idle_cpu),
    ("bounds/idle-connections", idle_connections),
    ("bounds/wake", wake_up),
];

pub fn check(lab: &Lab, report: &mut Report) -> Result<()> {
    report.table("Bounds", &["Case", "Server", "Measured", "Target"]);
    for (name, check) in CHECKS.iter().filter(|(name, _)| lab.options.selects(name)) {
        for (product, shards) in lab.lineup() {
            let server = lab.start(product, shards)?;
            let Finding { figure, target, met } = check(&server)?;
            let verdict = (product == Product::Skerry).then(|| report.judge(&target, met));
            report.row(&[name, &server.label, &figure, &verdict.unwrap_or_default()]);
        }
    }
    Ok(())
}

/// A client's wait includes the scheduler's delays, so the target is on the server's own figure.
fn growth_pause(server: &Server) -> Result<Finding> {
    const LONGEST_TURN_MILLIS: f64 = 2.0;
    // A pause of the server's own comes every time. One of a virtual machine's does not.
    let (mut waits, mut turns) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        // The thread that returns the memory would otherwise compete with the next growth.
        server.call("FLUSHALL SYNC")?;
        sleep(SETTLING * 4);
        server.call("CONFIG RESETSTAT")?;
        let outcome = server.fill(&Dataset { keys: 10_000_000, ..STRINGS })?;
        waits.push(outcome.latency(1.0).as_secs_f64() * 1e3);
        turns.extend(server.info("longest_turn_usec")?.map(|micros| micros / 1e3));
    }
    let (wait, turn) = (median(waits), (!turns.is_empty()).then(|| median(turns)));
    let reported = turn.map(|turn| format!(", longest turn {turn:.2} ms")).unwrap_or_default();
    Ok(Finding {
        figure: format!("longest client wait {wait:.2} ms{reported}"),
        target: format!("no turn over {LONGEST_TURN_MILLIS} ms"),
        met: turn.is_some_and(|turn| turn <= LONGEST_TURN_MILLIS),
    })
}

/// Looks only once, since any request would wake the server and could prompt a cycle.
fn active_expiry(server: &Server) -> Result<Finding> {
    const DUE: u64 = 20_000;
    const LEAD: Duration = Duration::from_millis(500);
    const GRACE: Duration = Duration::from_millis(250);
    const LEAST_PERCENT: f64 = 99.0;
    server.fill(&EXPIRING_STRINGS)?;
    let deadline = SystemTime::now() + LEAD;
    let millis = deadline.duration_since(UNIX_EPOCH)?.as_millis();
    server.fill(&dataset(&format!("SET due:{{seq}} {{value}} PXAT {millis}"), DUE))?;
    let lead_left = deadline.duration_since(SystemTime::now());
    sleep(lead_left.context("keys fell due while loading: the machine is too busy")? + GRACE);
    let left = server.call("DBSIZE")?.parse::<f64>()? - EXPIRING_STRINGS.keys as f64;
    let percent = 100.0 * (1.0 - left / DUE as f64);
    Ok(Finding {
        figure: format!("{percent:.1}% of due keys gone in {GRACE:?}"),
        target: format!("{LEAST_PERCENT}%"),
        met: percent >= LEAST_PERCENT,
    })
}

/// A server under steady load never sleeps deeply, so no speed case would show a slow wake-up.
fn wake_up(server: &Server) -> Result<Finding> {
    const QUIET: Duration = Duration::from_millis(130);
    const MOST_MICROS: f64 = 1_000.0;
    let mut client = Client::connect(server.address)?;
    let time_one = |_| {
        sleep(QUIET);
        let start = Instant::now();
        client.call("GET k").map(|_| start.elapsed().as_secs_f64() * 1e6)
    };
    let micros = median((0..11).map(time_one).collect::<Result<_>>()?);
    Ok(Finding {
        figure: format!("{micros:.0} µs after {QUIET:?} of quiet"),
        target: format!("at most {MOST_MICROS} µs"),
        met: micros <= MOST_MICROS,
    })
}

/// Resident memory only: the kernel's share of a socket is the same for every server.
fn idle_connections(server: &Server) -> Result<Finding> {
    const CONNECTIONS: usize = 10_000;
    const MOST_BYTES: f64 = 4096.0;
    /// The peers shrink a client's buffers after two idle seconds.
    const IDLE: Duration = Duration::from_secs(4);
    server.call(&format!("CONFIG SET maxclients {}", CONNECTIONS + 100))?;
    let before = server.process.resident_bytes()?;
    let mut clients = STRINGS.load(&["GET k"], CONNECTIONS, 1).connect(server.address, None)?;
    server.drive("connecting", &mut clients, Limit::Requests(CONNECTIONS as u64))?;
    sleep(IDLE);
    let each = (server.process.resident_bytes()? - before) / CONNECTIONS as f64;
    Ok(Finding {
        figure: format!("{each:.0} bytes each"),
        target: format!("at most {MOST_BYTES}"),
        met: each <= MOST_BYTES,
    })
}

/// The server holds keys with deadlines, so that its expiry cycle has something to watch.
fn idle_cpu(server: &Server) -> Result<Finding> {
    const WINDOW: Duration = Duration::from_secs(1);
    const MOST_PERCENT: f64 = 1.0;
    server.fill(&EXPIRING_STRINGS)?;
    sleep(SETTLING / 2);
    let (start, cpu_before) = (Instant::now(), server.process.cpu_time()?);
    sleep(WINDOW);
    let cpu = server.process.cpu_time()? - cpu_before;
    let percent = 100.0 * cpu.div_duration_f64(start.elapsed());
    Ok(Finding {
        figure: format!("{percent:.2}% of a core"),
        target: format!("under {MOST_PERCENT}%"),
        met: percent < MOST_PERCENT,
    })
}

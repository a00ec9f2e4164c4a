//! INFO, with Redis's section and field names. What is not measured is left out.

mod commands;
mod persistence;
mod shards;

use std::fmt::{Display, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{env, process};

use crate::REDIS_VERSION;
use crate::command::{Call, Outcome};
use crate::config::Config;
use crate::keyspace::{Keyspace, Shard, Stats};
use crate::pubsub::Hub;
use crate::server::{CoreState, Server};
use crate::session::Topic;
use crate::sync::lock;

type Section = (&'static str, fn(&mut Report));

const SECTIONS: &[Section] = &[
    ("Server", server),
    ("Clients", super::network::describe_clients),
    ("Memory", super::memory::describe),
    ("Persistence", persistence::describe),
    ("Stats", stats),
    ("Replication", super::replication::describe),
    ("CPU", cpu),
    ("Modules", |_| ()),
    ("Shards", shards::describe),
    ("Commandstats", commands::calls),
    ("Errorstats", commands::errors),
    ("Latencystats", commands::percentiles),
    ("Cluster", |report| report.field("cluster_enabled", 0)),
    ("Keyspace", keyspace),
    ("Keysizes", super::memory::describe_sizes),
];

/// Sections that are left out unless asked for.
const LONG_SECTIONS: [&str; 2] = ["Commandstats", "Latencystats"];

/// Sections by name, each with its fields' names and values.
pub type Sections = Vec<(&'static str, Vec<(String, String)>)>;

pub fn run(server: &Server, call: &mut Call) -> Outcome {
    let asks_for = |name: &str| (1..call.args.len()).any(|at| call.args.is(at, name));
    let (usual, all) =
        (call.args.len() == 1 || asks_for("default"), asks_for("all") || asks_for("everything"));
    let is_wanted = |name: &str| all || asks_for(name) || usual && !LONG_SECTIONS.contains(&name);
    call.reply.verbatim(write(server, call.keys, call.config, is_wanted));
    Ok(())
}

/// Every section. The caller holds every shard.
pub fn collect(server: &Server, keys: &Keyspace, config: &Config) -> Sections {
    let text = write(server, keys, config, |_| true);
    let fields = |section: &str| {
        let pairs = section.lines().filter_map(|line| line.split_once(':'));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    SECTIONS.iter().map(|&(name, _)| name).zip(text.split("\r\n\r\n").map(fields)).collect()
}

fn write(
    server: &Server,
    keys: &Keyspace,
    config: &Config,
    is_wanted: impl Fn(&str) -> bool,
) -> String {
    let mut report = Report { server, config, keys, text: String::with_capacity(8192) };
    for (name, write) in SECTIONS.iter().filter(|(name, _)| is_wanted(name)) {
        let gap = if report.text.is_empty() { "" } else { "\r\n" };
        report.text.extend([gap, "# ", name, "\r\n"]);
        write(&mut report);
    }
    report.text
}

/// A figure from the kernel, which is too dear to read for every one of a stream of INFOs.
pub struct Recent<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> Recent<T> {
    const AGE: Duration = Duration::from_millis(5);

    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn get(&self, read: impl FnOnce() -> T) -> T {
        let mut kept = lock(&self.0);
        kept.take_if(|(since, _)| since.elapsed() > Self::AGE);
        kept.get_or_insert_with(|| (Instant::now(), read())).1.clone()
    }
}

impl Server {
    /// Runs ten times a second.
    pub fn sample_rates(&self) {
        let (statistics, now) = (&self.engine.statistics, Instant::now());
        let calls = statistics.calls();
        let mut rates = statistics.rates();
        rates.sample("calls", now, calls);
        rates.sample("input", now, self.core_total(|core| &core.bytes_in));
        rates.sample("output", now, self.core_total(|core| &core.bytes_out));
        rates.sample("input_repl", now, self.replication.counters.bytes_in.load(Relaxed));
        rates.sample("output_repl", now, self.replication.counters.bytes_out.load(Relaxed));
    }

    fn core_total(&self, figure: fn(&CoreState) -> &AtomicU64) -> u64 {
        self.cores.iter().map(|core| figure(core).load(Relaxed)).sum()
    }
}

pub struct Report<'a> {
    pub server: &'a Server,
    pub config: &'a Config,
    pub keys: &'a Keyspace,
    text: String,
}

impl Report<'_> {
    pub fn field(&mut self, name: impl Display, value: impl Display) {
        let start = self.text.len();
        write!(self.text, "{name}:{value}").expect("a string takes any text");
        // A path or an error's code may hold a line break.
        if memchr::memchr2(b'\r', b'\n', &self.text.as_bytes()[start..]).is_some() {
            let line = self.text.split_off(start).replace(['\r', '\n'], " ");
            self.text += &line;
        }
        self.text += "\r\n";
    }

    pub fn bytes(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human(bytes));
    }

    pub fn counter(&mut self, name: &str, counter: &AtomicU64) {
        self.field(name, counter.load(Relaxed));
    }

    pub fn shard_total(&mut self, name: &str, figure: fn(&Stats) -> u64) {
        self.field(name, self.keys.shards().map(|shard| figure(&shard.stats)).sum::<u64>());
    }

    pub fn hub_count(&mut self, name: &str, count: fn(&Hub) -> usize) {
        self.field(name, self.keys.hub().map_or(0, count));
    }

    pub fn core_total(&mut self, name: &str, figure: fn(&CoreState) -> &AtomicU64) {
        self.field(name, self.server.core_total(figure));
    }
}

pub fn human(bytes: usize) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(5) {
        0 => format!("{bytes}B"),
        power => {
            let unit = ["K", "M", "G", "T", "P"][power as usize - 1];
            format!("{:.2}{unit}", bytes as f64 / 1024_f64.powi(power as i32))
        }
    }
}

fn server(report: &mut Report) {
    static RUN_ID: LazyLock<String> =
        LazyLock::new(|| (0..40).map(|_| fastrand::digit(16)).collect());
    let (config, host) = (report.config, rustix::system::uname());
    let os = [host.sysname(), host.release(), host.machine()].map(|part| part.to_string_lossy());
    let uptime = report.server.started.instant.elapsed().as_secs();
    report.field("redis_version", REDIS_VERSION);
    report.field("skerry_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", "standalone");
    report.field("os", os.join(" "));
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", "io_uring");
    report.field("process_id", process::id());
    report.field("run_id", &*RUN_ID);
    report.field("tcp_port", config.port);
    report.field(
        "server_time_usec",
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros(),
    );
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / (24 * 3600));
    report.field("hz", Duration::from_secs(1).div_duration_f64(crate::server::core::TICK));
    report.field("configured_hz", config.hz);
    report.field("lru_clock", (report.keys.now_ms() / 1000) & 0xFF_FFFF);
    static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| env::current_exe().unwrap_or_default());
    report.field("executable", EXECUTABLE.display());
    report.field("config_file", config.config_file.clone().unwrap_or_default().display());
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}", 100.0 * part as f64 / whole.max(1) as f64)
}

fn stats(report: &mut Report) {
    let statistics = &report.server.engine.statistics;
    report.field("total_commands_processed", statistics.calls());
    let rate = |counter| statistics.rates().per_second(counter);
    report.field("instantaneous_ops_per_sec", rate("calls").round());
    for way in ["input", "output", "input_repl", "output_repl"] {
        report.field(format!("instantaneous_{way}_kbps"), format!("{:.2}", rate(way) / 1024.0));
    }
    report.field("total_error_replies", statistics.errors().1);
    commands::slow_totals(report);
    report.shard_total("expired_subkeys", |stats| stats.expired_fields);
    report.shard_total("expired_subkeys_active", |stats| stats.expired_fields_active);
    report.shard_total("expired_keys", |stats| stats.expired_keys);
    report.shard_total("expired_keys_active", |stats| stats.expired_keys_active);
    report.field("evicted_scripts", report.server.scripts.usage().evicted_scripts);
    report.shard_total("keyspace_hits", |stats| stats.hits);
    report.shard_total("keyspace_misses", |stats| stats.misses);
    report.hub_count("pubsub_channels", |hub| hub.channels.names(Topic::Channel).len());
    report.hub_count("pubsub_patterns", |hub| hub.channels.names(Topic::Pattern).len());
    report.hub_count("pubsubshard_channels", |hub| hub.channels.names(Topic::ShardChannel).len());
    let (keys, items): (Vec<_>, Vec<_>) = report.keys.shards().map(Shard::tracked).unzip();
    report.field("tracking_total_keys", keys.iter().sum::<usize>());
    report.field("tracking_total_items", items.iter().sum::<usize>());
    report.hub_count("tracking_total_prefixes", |hub| hub.trackers.prefix_count());
    report.field("migrate_cached_sockets", crate::command::dump::link::kept_count());
    super::network::describe_stats(report);
    super::memory::describe_stats(report);
    super::replication::describe_stats(report);
    super::acl::describe_stats(report);
}

fn cpu(report: &mut Report) {
    const TIMES: [&str; 4] = ["user", "sys", "user_children", "sys_children"];
    static STAT: Recent<Option<String>> = Recent::new();
    let Some(stat) = STAT.get(|| std::fs::read_to_string("/proc/self/stat").ok()) else { return };
    // The times are the 14th field on. The second, the program's name, may hold spaces.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11);
    for (name, ticks) in TIMES.into_iter().zip(fields.flat_map(str::parse::<f64>)) {
        let seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
        report.field(format!("used_cpu_{name}"), format!("{seconds:.6}"));
    }
}

fn keyspace(report: &mut Report) {
    let mut totals = vec![(0, 0, 0, 0); report.config.databases];
    for (db, table) in report.keys.shards().flat_map(|shard| shard.tables().enumerate()) {
        let (keys, expires, deadline_sum, hashes) = &mut totals[db];
        *keys += table.dict().len();
        *expires += table.volatile();
        *deadline_sum += table.deadline_sum();
        *hashes += table.volatile_hashes();
    }
    let now_ms = i128::from(report.keys.now_ms());
    for (db, (keys, expires, deadline_sum, hashes)) in totals.into_iter().enumerate() {
        if keys > 0 {
            let ttl =
                deadline_sum.checked_div(expires as i128).map_or(0, |mean| (mean - now_ms).max(0));
            let counts = format!("keys={keys},expires={expires},avg_ttl={ttl},subexpiry={hashes}");
            report.field(format!("db{db}"), counts);
        }
    }
}

#[test]
fn sizes_read_as_in_redis() {
    let sizes = [0, 1023, 1024, 801_392, 25_273_532_416, usize::MAX].map(human);
    assert_eq!(sizes, ["0B", "1023B", "1.00K", "782.61K", "23.54G", "16384.00P"]);
}

//! INFO, with Redis's section and field names. What is not measured is left out.

mod commands;
mod persistence;
mod report;
mod shards;
mod text;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{env, process};

pub use report::{Field, Report, Sink, Value};
use text::Text;
pub use text::human;

use crate::REDIS_VERSION;
use crate::command::{Call, Outcome};
use crate::config::Config;
use crate::keyspace::{Keyspace, Shard};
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
    ("Cluster", |report| report.field("cluster_enabled", false)),
    ("Keyspace", keyspace),
    ("Keysizes", super::memory::describe_sizes),
];

/// Sections that are left out unless asked for.
const LONG_SECTIONS: [&str; 2] = ["Commandstats", "Latencystats"];

pub fn run(server: &Server, call: &mut Call) -> Outcome {
    let asks_for = |name: &str| (1..call.args.len()).any(|at| call.args.is(at, name));
    let (usual, all) =
        (call.args.len() == 1 || asks_for("default"), asks_for("all") || asks_for("everything"));
    let is_wanted = |name: &str| all || asks_for(name) || usual && !LONG_SECTIONS.contains(&name);
    let mut text = Text(Vec::with_capacity(8192));
    gather(server, call.keys, call.config, is_wanted, &mut text);
    call.reply.verbatim(text.0);
    Ok(())
}

/// Gives `sink` the sections that are wanted. The caller holds every shard.
pub fn gather(
    server: &Server,
    keys: &Keyspace,
    config: &Config,
    is_wanted: impl Fn(&str) -> bool,
    sink: &mut dyn Sink,
) {
    let mut report = Report { server, config, keys, sink };
    for (name, describe) in SECTIONS.iter().filter(|(name, _)| is_wanted(name)) {
        report.sink.section(name);
        describe(&mut report);
    }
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

fn server(report: &mut Report) {
    static RUN_ID: LazyLock<String> =
        LazyLock::new(|| (0..40).map(|_| fastrand::digit(16)).collect());
    static OS: LazyLock<String> = LazyLock::new(|| {
        let host = rustix::system::uname();
        [host.sysname(), host.release(), host.machine()].map(|it| it.to_string_lossy()).join(" ")
    });
    static EXECUTABLE: LazyLock<String> =
        LazyLock::new(|| env::current_exe().unwrap_or_default().display().to_string());
    let (config, uptime) = (report.config, report.server.started.instant.elapsed().as_secs());
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let file = config.config_file.as_ref().map(|path| path.to_string_lossy()).unwrap_or_default();
    report.field("redis_version", REDIS_VERSION);
    report.field("skerry_version", env!("CARGO_PKG_VERSION"));
    report.field("redis_mode", "standalone");
    report.field("os", OS.as_str());
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", "io_uring");
    report.field("process_id", process::id());
    report.field("run_id", RUN_ID.as_str());
    report.field("tcp_port", config.port);
    report.field("server_time_usec", now.as_micros() as u64);
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / (24 * 3600));
    report.field("hz", Value::Real(1.0 / crate::server::core::TICK.as_secs_f64(), 0));
    report.field("configured_hz", config.hz);
    report.field("lru_clock", (report.keys.now_ms() / 1000) & 0xFF_FFFF);
    report.field("executable", EXECUTABLE.as_str());
    report.field("config_file", &*file);
}

fn stats(report: &mut Report) {
    let statistics = &report.server.engine.statistics;
    report.field("total_commands_processed", statistics.calls());
    let rate = |counter| statistics.rates().per_second(counter);
    report.field("instantaneous_ops_per_sec", Value::Real(rate("calls"), 0));
    for (name, counter) in [
        ("instantaneous_input_kbps", "input"),
        ("instantaneous_output_kbps", "output"),
        ("instantaneous_input_repl_kbps", "input_repl"),
        ("instantaneous_output_repl_kbps", "output_repl"),
    ] {
        report.field(name, Value::Real(rate(counter) / 1024.0, 2));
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
    const NAMES: [&str; 4] =
        ["used_cpu_user", "used_cpu_sys", "used_cpu_user_children", "used_cpu_sys_children"];
    static TICKS: Recent<Option<[u64; 4]>> = Recent::new();
    for (name, ticks) in NAMES.into_iter().zip(TICKS.get(cpu_ticks).into_iter().flatten()) {
        let seconds = ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
        report.field(name, Value::Real(seconds, 6));
    }
}

fn cpu_ticks() -> Option<[u64; 4]> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // The times are the 14th field on. The second, the program's name, may hold spaces.
    let fields = stat.rsplit(')').next()?.split_whitespace().skip(11).take(4);
    fields.flat_map(str::parse).collect::<Vec<_>>().try_into().ok()
}

fn keyspace(report: &mut Report) {
    let mut totals = vec![(0usize, 0usize, 0, 0usize); report.config.databases];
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
            let parts = [
                ("keys", keys.into()),
                ("expires", expires.into()),
                ("avg_ttl", Value::Unsigned(ttl as u64)),
                ("subexpiry", hashes.into()),
            ];
            report.row("db", db, &parts);
        }
    }
}

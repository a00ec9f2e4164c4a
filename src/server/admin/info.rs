//! INFO, with Redis's section and field names. What is not measured is left out.

use std::fmt::Display;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};
use std::{env, fs, process};

use crate::REDIS_VERSION;
use crate::command::{Call, Outcome};
use crate::config::Config;
use crate::keyspace::{Keyspace, Shard, Stats};
use crate::persist::load::Progress;
use crate::pubsub::Hub;
use crate::server::{CoreState, Server};
use crate::session::Topic;
use crate::sync::lock;

type Section = (&'static str, fn(&mut Report));

const SECTIONS: &[Section] = &[
    ("Server", server),
    ("Clients", super::network::describe_clients),
    ("Memory", super::memory::describe),
    ("Persistence", persistence),
    ("Stats", stats),
    ("Replication", super::replication::describe),
    ("CPU", cpu),
    ("Modules", |_| ()),
    ("Shards", shards),
    ("Cluster", |report| report.field("cluster_enabled", 0)),
    ("Keyspace", keyspace),
    ("Keysizes", super::memory::describe_sizes),
];

pub fn run(server: &Server, call: &mut Call) -> Outcome {
    let asks_for = |name: &str| (1..call.args.len()).any(|at| call.args.is(at, name));
    let everything =
        call.args.len() == 1 || ["default", "all", "everything"].into_iter().any(asks_for);
    let mut report = Report { server, config: call.config, keys: call.keys, text: String::new() };
    for (name, write) in SECTIONS.iter().filter(|(name, _)| everything || asks_for(name)) {
        let gap = if report.text.is_empty() { "" } else { "\r\n" };
        report.text += &format!("{gap}# {name}\r\n");
        write(&mut report);
    }
    call.reply.verbatim(report.text);
    Ok(())
}

pub struct Report<'a> {
    pub server: &'a Server,
    pub config: &'a Config,
    pub keys: &'a Keyspace,
    text: String,
}

impl Report<'_> {
    pub fn field(&mut self, name: impl Display, value: impl Display) {
        // A path may hold a line break.
        self.text += &format!("{name}:{value}").replace(['\r', '\n'], " ");
        self.text += "\r\n";
    }

    pub fn bytes(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        self.field(format!("{name}_human"), human(bytes));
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
        let figures = self.server.cores.iter().map(|core| figure(core).load(Relaxed));
        self.field(name, figures.sum::<u64>());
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
    report.field("executable", env::current_exe().unwrap_or_default().display());
    report.field("config_file", config.config_file.clone().unwrap_or_default().display());
}

fn persistence(report: &mut Report) {
    loading(report);
    saving(report);
    super::aof::describe(report);
}

fn loading(report: &mut Report) {
    let progress = report.server.persistence.loads.progress();
    report.field("loading", u8::from(progress.is_some()));
    report.field("async_loading", 0);
    let Some(Progress { started, total_bytes, loaded_bytes }) = progress else { return };
    let left = total_bytes.saturating_sub(loaded_bytes) as f64 / loaded_bytes.max(1) as f64;
    let eta = if loaded_bytes == 0 { 1.0 } else { started.instant.elapsed().as_secs_f64() * left };
    report.field("loading_start_time", started.unix_ms / 1000);
    report.field("loading_total_bytes", total_bytes);
    report.field("loading_loaded_bytes", loaded_bytes);
    report.field("loading_loaded_perc", percent(loaded_bytes, total_bytes));
    report.field("loading_eta_seconds", eta as u64);
}

fn saving(report: &mut Report) {
    let Server { persistence, engine, .. } = report.server;
    let (done, total) = persistence.snapshots.progress().unwrap_or_default();
    let (saves, last_load) = (persistence.saves(), persistence.loads.last());
    let seconds = |time: Option<Duration>| time.map_or(-1, |time| time.as_secs() as i64);
    report.field("current_fork_perc", percent(done as u64, total as u64));
    report.field("current_save_keys_processed", done);
    report.field("current_save_keys_total", total);
    report.field("rdb_changes_since_last_save", saves.unsaved_changes(report.keys));
    report.field("rdb_bgsave_in_progress", u8::from(saves.has_background()));
    report.field("rdb_last_save_time", saves.last_save.unix_ms / 1000);
    report
        .field("rdb_last_bgsave_status", if engine.gate.has_save_failed() { "err" } else { "ok" });
    report.field("rdb_last_bgsave_time_sec", seconds(saves.last_duration));
    report.field("rdb_current_bgsave_time_sec", seconds(saves.background_time()));
    report.field("rdb_saves", saves.count);
    report.field("rdb_saves_consecutive_failures", saves.consecutive_failures);
    report.field("rdb_last_load_keys_expired", last_load.expired);
    report.field("rdb_last_load_keys_loaded", last_load.loaded);
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}", 100.0 * part as f64 / whole.max(1) as f64)
}

fn stats(report: &mut Report) {
    report.field("total_commands_processed", report.server.engine.commands());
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
    let Ok(stat) = fs::read_to_string("/proc/self/stat") else { return };
    // The times are the 14th and 15th fields. The second, the program's name, may hold spaces.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11);
    for (name, ticks) in
        ["used_cpu_user", "used_cpu_sys"].into_iter().zip(fields.flat_map(str::parse::<f64>))
    {
        report
            .field(name, format!("{:.6}", ticks / rustix::param::clock_ticks_per_second() as f64));
    }
}

/// The share of these shards' running time that was spent on their own cores.
fn home_percent<'a>(shards: impl IntoIterator<Item = &'a Shard>) -> String {
    let (mut home, mut elsewhere) = (0, 0);
    for Shard { stats, .. } in shards {
        home += stats.home.nanoseconds;
        elsewhere += stats.away.nanoseconds + stats.lent.nanoseconds;
    }
    percent(home, home + elsewhere)
}

fn shards(report: &mut Report) {
    let Report { server, keys, .. } = *report;
    let longest_turns = server.cores.iter().map(|core| core.longest_turn_usec.load(Relaxed));
    report.field("shards", server.cores.len());
    report.field("home_work_perc", home_percent(keys.shards()));
    report.field("longest_turn_usec", longest_turns.max().unwrap_or(0));
    for shard in keys.shards() {
        let mut line = format!(
            "cpu={},clients={},keys={},home_work_perc={}",
            server.cores[shard.id].cpu,
            lock(&server.clients).count_on(shard.id),
            shard.tables().map(|table| table.dict().len()).sum::<usize>(),
            home_percent([shard]),
        );
        let Stats { home, away, lent, .. } = shard.stats;
        for (place, work) in [("home", home), ("away", away), ("lent", lent)] {
            line += &format!(
                ",{place}_ops={},{place}_usec={}",
                work.operations,
                work.nanoseconds / 1000
            );
        }
        report.field(format!("shard{}", shard.id), line);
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

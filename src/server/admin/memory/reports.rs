//! The replies of MEMORY STATS, DOCTOR and MALLOC-STATS.

use super::account::Account;
use crate::config::Config;
use crate::keyspace::evict::{Policy, Scope};
use crate::memory::pages::{POOLS, Pool};
use crate::memory::release;
use crate::resp::Reply;
use crate::server::admin::info::human;

/// Less than this is not worth the doctor's remark.
const NOTABLE: usize = 10 << 20;

pub fn stats(account: &Account, reply: &mut Reply) {
    let sizes = [
        ("peak.allocated", account.peak),
        ("total.allocated", account.used),
        ("startup.allocated", account.startup),
        ("replication.backlog", account.backlog),
        ("clients.slaves", account.replicas),
        ("clients.normal", account.clients),
        ("aof.buffer", account.log),
        ("script.VMs", account.lua_total()),
    ];
    let totals = [
        ("overhead.total", account.overhead()),
        ("keys.count", account.keys),
        ("keys.bytes-per-key", account.since_startup().checked_div(account.keys).unwrap_or(0)),
        ("dataset.bytes", account.dataset()),
    ];
    let percentages = [
        ("dataset.percentage", account.dataset_percent()),
        ("peak.percentage", account.peak_percent()),
    ];
    let counts = |reply: &mut Reply, counts: &[(&str, usize)]| {
        for &(name, count) in counts {
            reply.bulk(name);
            reply.count(count);
        }
    };
    let fragmentation = account.fragmentation();
    let lists = sizes.len() + account.databases.len() + totals.len() + percentages.len();
    reply.map(lists + 2 * usize::from(fragmentation.is_some()));
    counts(reply, &sizes);
    for &(db, main, timers) in &account.databases {
        reply.bulk(format!("db.{db}"));
        reply.map(2);
        counts(reply, &[("overhead.hashtable.main", main), ("overhead.hashtable.expires", timers)]);
    }
    counts(reply, &totals);
    for (name, percent) in percentages {
        reply.bulk(name);
        reply.double(percent);
    }
    if let Some((ratio, bytes)) = fragmentation {
        reply.bulk("fragmentation");
        reply.double(ratio);
        reply.bulk("fragmentation.bytes");
        reply.int(bytes);
    }
}

pub fn diagnosis(account: &Account, config: &Config) -> String {
    let mut findings = Vec::new();
    let mut note = |bytes: usize, threshold: usize, finding: &str| {
        if bytes > threshold.max(NOTABLE) {
            findings.push(format!("* {} {finding}\n", human(bytes)));
        }
    };
    let (used, counted) = (account.used, account.used.saturating_sub(account.not_counted()));
    note(
        account.peak - used,
        used / 2,
        "more was in use at the peak than is now. Size the host for the peak.",
    );
    note(
        release::resident_for_data(config.shards).saturating_sub(used),
        used / 5 * 2,
        "is resident but not in use. If that lasts, the survivors of many deleted collections \
         are keeping their pages; a restart packs them.",
    );
    note(
        account.clients,
        account.client_count * (200 << 10),
        "is in clients' buffers. CLIENT LIST shows whose, and maxmemory-clients limits them.",
    );
    note(account.replicas, 0, "is waiting for replicas. INFO replication shows which are behind.");
    note(account.log, 0, "is in the AOF's buffers. The disk may be too slow for the writes.");
    note(account.lua_total(), 0, "is held by Lua. Pass a script what varies as its arguments.");
    if config.maxmemory > 0
        && counted > config.maxmemory / 10 * 9
        && Policy::new(config).scope == Scope::None
    {
        findings.push(format!(
            "* {} is in use, and writes are refused above {}. Raise maxmemory, or choose a \
             maxmemory-policy that evicts.\n",
            human(counted),
            human(config.maxmemory),
        ));
    }
    if findings.is_empty() { "No memory problems found.\n".into() } else { findings.concat() }
}

pub fn allocator() -> String {
    let pools = POOLS.iter().map(Pool::census).map(|(size, in_use, free)| {
        format!("Entry pages of {size} bytes: {in_use} in use, {free} free but resident\n")
    });
    let json = mimalloc::stats_json();
    pools.collect::<String>() + "mimalloc:\n" + json.as_ref().map_or("", |json| json.as_str())
}

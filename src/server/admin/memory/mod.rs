//! MEMORY, and what INFO says of memory.

mod account;
mod reports;

use std::sync::atomic::Ordering::Relaxed;

use account::Account;

use super::info::{Report, Value};
use crate::command::memory::MemoryCommand;
use crate::command::{Call, Outcome};
use crate::config::Config;
use crate::keyspace::{Bin, reclaim};
use crate::memory::release;
use crate::server::{Server, startup};
use crate::value::Type;

pub fn run(server: &Server, command: MemoryCommand, call: &mut Call) -> Outcome {
    let account = |call: &Call| Account::new(server, call.keys, call.config);
    match command {
        MemoryCommand::Doctor => {
            call.reply.verbatim(reports::diagnosis(&account(call), call.config))
        }
        MemoryCommand::MallocStats => call.reply.verbatim(reports::allocator()),
        MemoryCommand::Purge => {
            call.keys.start_compaction();
            release::hurry();
            call.reply.ok();
        }
        MemoryCommand::Stats => reports::stats(&account(call), call.reply),
    }
    Ok(())
}

/// Follows a CONFIG SET. `call.config` has the old settings, and the engine the new.
pub fn reconfigure(server: &Server, call: &mut Call) {
    let budget = |config: &Config| (config.maxmemory, config.maxmemory_policy);
    if budget(call.config) != budget(&server.engine.config()) {
        server.engine.change_budget(call.keys);
    }
}

pub fn reset_stats(server: &Server) {
    server.engine.budget.reset_stats();
    reclaim::FREED.store(0, Relaxed);
}

/// Fields of INFO stats.
pub fn describe_stats(report: &mut Report) {
    let (current, total) = report.server.engine.budget.time_over(report.keys.now_ms());
    report.shard_total("evicted_keys", |stats| stats.evicted_keys);
    report.field("total_eviction_exceeded_time", total);
    report.field("current_eviction_exceeded_time", current);
}

pub fn describe(report: &mut Report) {
    let account = Account::new(report.server, report.keys, report.config);
    let lua = account.lua;
    report.bytes("used_memory", account.used);
    account.resident.inspect(|&bytes| report.bytes("used_memory_rss", bytes));
    report.bytes("used_memory_peak", account.peak);
    report.field("used_memory_peak_perc", Value::Percent(account.peak_percent()));
    report.field("used_memory_overhead", account.overhead());
    report.field("used_memory_startup", account.startup);
    report.field("used_memory_dataset", account.dataset());
    report.field("used_memory_dataset_perc", Value::Percent(account.dataset_percent()));
    report.bytes("total_system_memory", startup::host_memory());
    report.bytes("used_memory_lua", lua.script_memory);
    report.field("used_memory_vm_eval", lua.script_memory);
    report.field("used_memory_vm_functions", lua.function_memory);
    report.bytes("used_memory_vm_total", account.lua_total());
    report.field("number_of_cached_scripts", lua.scripts);
    report.field("number_of_functions", lua.functions);
    report.field("number_of_libraries", lua.libraries);
    report.bytes("maxmemory", report.config.maxmemory);
    report.field("maxmemory_policy", report.config.maxmemory_policy);
    if let Some((ratio, bytes)) = account.fragmentation() {
        report.field("mem_fragmentation_ratio", Value::Real(ratio, 2));
        report.field("mem_fragmentation_bytes", bytes);
    }
    report.field("mem_not_counted_for_evict", account.not_counted());
    report.field("mem_replication_backlog", account.backlog);
    report.field("mem_total_replication_buffers", account.backlog + account.replicas);
    report.field("mem_clients_slaves", account.replicas);
    report.field("mem_clients_normal", account.clients);
    report.field("mem_aof_buffer", account.log);
    report.field("mem_allocator", "mimalloc");
    report.field("active_defrag_running", report.keys.is_compacting());
    report.field("lazyfree_pending_objects", reclaim::pending());
    report.counter("lazyfreed_objects", &reclaim::FREED);
}

pub fn describe_sizes(report: &mut Report) {
    const ROWS: [(Type, &str); 5] = [
        (Type::String, "strings_sizes"),
        (Type::List, "lists_items"),
        (Type::Set, "sets_items"),
        (Type::SortedSet, "zsets_items"),
        (Type::Hash, "hashes_items"),
    ];
    let keys = report.keys;
    let tables = |db| keys.shards().map(move |shard| shard.table(db));
    for db in (0..report.config.databases).filter(|&db| tables(db).any(|it| !it.dict().is_empty()))
    {
        let tables: Vec<_> = tables(db).collect();
        for (value_type, name) in ROWS {
            let counts = Bin::all_of(value_type).filter_map(|(size, bin)| {
                let count: usize = tables.iter().map(|table| table.count_in(bin)).sum();
                let size = (count > 0).then_some(size)?;
                let power = size.checked_ilog(1024).unwrap_or(0) as usize;
                let unit = ["", "K", "M", "G", "T", "P", "E"][power];
                Some(format!("{}{unit}={count}", size >> (10 * power)))
            });
            let counts: Vec<_> = counts.collect();
            if !counts.is_empty() {
                report.labelled("db", &format!("{db}_distrib_{name}"), &*counts.join(","));
            }
        }
    }
}

//! MEMORY, and what INFO says of memory.

use super::info::Report;
use crate::command::memory::MemoryCommand;
use crate::command::{Call, Outcome};
use crate::config::Config;
use crate::keyspace::{Bin, reclaim};
use crate::memory;
use crate::server::Server;
use crate::value::Type;
use std::fs;

pub fn run(_server: &Server, command: MemoryCommand, _call: &mut Call) -> Outcome {
    match command {}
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
}

/// Fields of INFO stats.
pub fn describe_stats(report: &mut Report) {
    let (current, total) = report.server.engine.budget.time_over(report.keys.now_ms());
    report.shard_total("evicted_keys", |stats| stats.evicted_keys);
    report.field("total_eviction_exceeded_time", total);
    report.field("current_eviction_exceeded_time", current);
}

pub fn describe(report: &mut Report) {
    memory::publish();
    let (used, host) = (memory::used(), rustix::system::sysinfo());
    report.bytes("used_memory", used);
    if let Some(resident) = resident_bytes() {
        report.bytes("used_memory_rss", resident);
        report.field("mem_fragmentation_ratio", format!("{:.2}", resident as f64 / used as f64));
        report.field("mem_fragmentation_bytes", resident as i64 - used as i64);
    }
    report.bytes("used_memory_peak", memory::peak().max(used));
    report.bytes("total_system_memory", host.totalram as usize * host.mem_unit as usize);
    let lua = report.server.scripts.usage();
    report.bytes("used_memory_lua", lua.script_memory);
    report.field("used_memory_vm_eval", lua.script_memory);
    report.field("used_memory_vm_functions", lua.function_memory);
    report.bytes("used_memory_vm_total", lua.script_memory + lua.function_memory);
    report.field("number_of_cached_scripts", lua.scripts);
    report.field("number_of_functions", lua.functions);
    report.field("number_of_libraries", lua.libraries);
    report.bytes("maxmemory", report.config.maxmemory);
    report.field("maxmemory_policy", report.config.maxmemory_policy);
    report.field("mem_not_counted_for_evict", memory::Transient::total());
    report.field("mem_allocator", "mimalloc");
    report.field("lazyfree_pending_objects", reclaim::pending());
}

fn resident_bytes() -> Option<usize> {
    let pages: usize =
        fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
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
        for (value_type, name) in ROWS {
            let counts = Bin::all_of(value_type).filter_map(|(size, bin)| {
                let count: usize = tables(db).map(|table| table.count_in(bin)).sum();
                let power = size.checked_ilog(1024).unwrap_or(0) as usize;
                let unit = ["", "K", "M", "G", "T", "P", "E"][power];
                (count > 0).then(|| format!("{}{unit}={count}", size >> (10 * power)))
            });
            let counts: Vec<_> = counts.collect();
            if !counts.is_empty() {
                report.field(format!("db{db}_distrib_{name}"), counts.join(","));
            }
        }
    }
}

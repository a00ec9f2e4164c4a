//! MEMORY, and what INFO says of memory.

use super::info::Report;
use crate::command::memory::MemoryCommand;
use crate::command::{Call, Outcome};
use crate::keyspace::reclaim;
use crate::memory;
use crate::server::Server;
use std::fs;

pub fn run(_server: &Server, command: MemoryCommand, _call: &mut Call) -> Outcome {
    match command {}
}

/// Follows a CONFIG SET. `call.config` has the old settings, and the engine the new.
pub fn reconfigure(_server: &Server, _call: &mut Call) {}

pub fn reset_stats(_server: &Server) {}

/// Fields of INFO stats.
pub fn describe_stats(_report: &mut Report) {}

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
    report.field("mem_allocator", "mimalloc");
    report.field("lazyfree_pending_objects", reclaim::pending());
}

fn resident_bytes() -> Option<usize> {
    let pages: usize =
        fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}

pub fn describe_sizes(_report: &mut Report) {}

//! INFO persistence.

use super::{Report, Value};
use crate::persist::load::Progress;
use crate::server::Server;
use crate::server::admin::aof;

pub fn describe(report: &mut Report) {
    loading(report);
    saving(report);
    aof::describe(report);
}

fn loading(report: &mut Report) {
    let Server { persistence, replication, .. } = report.server;
    let start_up = persistence.loads.progress();
    // A replica goes on serving its old data meanwhile.
    let sync = replication.state().upstream.as_ref().and_then(|upstream| upstream.progress());
    report.field("loading", start_up.is_some());
    report.field("async_loading", sync.is_some());
    let Some(Progress { started, total_bytes, loaded_bytes }) = start_up.or(sync) else { return };
    let left = total_bytes.saturating_sub(loaded_bytes) as f64 / loaded_bytes.max(1) as f64;
    let eta = if loaded_bytes == 0 { 1.0 } else { started.instant.elapsed().as_secs_f64() * left };
    report.field("loading_start_time", started.unix_ms / 1000);
    report.field("loading_total_bytes", total_bytes);
    report.field("loading_loaded_bytes", loaded_bytes);
    // A snapshot that is sent as it is made has no known length.
    if sync.is_none() || total_bytes > 0 {
        report.field("loading_loaded_perc", Value::percentage(loaded_bytes, total_bytes));
        report.field("loading_eta_seconds", eta as u64);
    }
}

fn saving(report: &mut Report) {
    let Server { persistence, engine, .. } = report.server;
    let (done, total) = persistence.snapshots.progress().unwrap_or_default();
    let running = persistence.background_time();
    let (saves, last_load) = (persistence.saves(), persistence.loads.last());
    report.field("current_fork_perc", Value::percentage(done as u64, total as u64));
    report.field("current_save_keys_processed", done);
    report.field("current_save_keys_total", total);
    report.field("rdb_changes_since_last_save", saves.unsaved_changes(report.keys));
    report.field("rdb_bgsave_in_progress", running.is_some() || saves.has_background());
    report.field("rdb_last_save_time", saves.last_save.unix_ms / 1000);
    report.field("rdb_last_bgsave_status", Value::status(engine.gate.has_save_failed()));
    report.field("rdb_last_bgsave_time_sec", Value::seconds(saves.last_duration));
    report.field("rdb_current_bgsave_time_sec", Value::seconds(running));
    report.field("rdb_saves", saves.count);
    report.field("rdb_saves_consecutive_failures", saves.consecutive_failures);
    report.field("rdb_last_load_keys_expired", last_load.expired);
    report.field("rdb_last_load_keys_loaded", last_load.loaded);
}

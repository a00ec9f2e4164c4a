//! ROLE, and what INFO says of replication.

use std::sync::atomic::Ordering::Relaxed;

use crate::command::{Call, Outcome};
use crate::engine::log::Source;
use crate::replication::{Id, Phase, Upstream};
use crate::server::Server;
use crate::server::admin::info::{Report, Value};

pub fn role(server: &Server, call: &mut Call) -> Outcome {
    let (state, reply) = (server.replication.state(), &mut *call.reply);
    let offset = server.engine.log.stream_offset() as i64;
    let Some(upstream) = &state.upstream else {
        let online = state.live_replicas().filter(|replica| replica.progress().is_online());
        let online: Vec<_> = online.collect();
        reply.array(3);
        reply.bulk("master");
        reply.int(offset);
        reply.array(online.len());
        for replica in online {
            reply.array(3);
            reply.bulk(replica.host());
            reply.bulk_int(replica.announced.port);
            reply.bulk_int(replica.progress().applied.unwrap_or(0));
        }
        return Ok(());
    };
    let phase = upstream.status().phase;
    reply.array(5);
    reply.bulk("slave");
    reply.bulk(&upstream.address.host);
    reply.int(upstream.address.port.into());
    reply.bulk(match phase {
        Phase::Resting => "connect",
        Phase::Connecting => "connecting",
        Phase::Syncing(_) => "sync",
        Phase::Connected => "connected",
    });
    reply.int(if phase == Phase::Connected { offset } else { -1 });
    Ok(())
}

/// Fields of INFO stats.
pub fn describe_stats(report: &mut Report) {
    let counters = &report.server.replication.counters;
    report.counter("total_net_repl_input_bytes", &counters.bytes_in);
    report.counter("total_net_repl_output_bytes", &counters.bytes_out);
    report.counter("sync_full", &counters.full_syncs);
    report.counter("sync_partial_ok", &counters.partial_syncs);
    report.counter("sync_partial_err", &counters.refused_partial_syncs);
    report.counter("unexpected_error_replies", &counters.unexpected_errors);
}

pub fn describe(report: &mut Report) {
    let Report { server: Server { replication, engine, .. }, config, .. } = *report;
    let state = replication.state();
    let backlog = engine.log.backlog();
    let (span, has_stream) = (backlog.span(), backlog.source() != Source::None);
    drop(backlog);
    let is_primary = state.upstream.is_none();
    report.field("role", Value::State(if is_primary { "master" } else { "slave" }, is_primary));
    state.upstream.iter().for_each(|upstream| describe_upstream(report, upstream, span.end));
    report.field("connected_slaves", state.live_replicas().count());
    if config.min_replicas_to_write > 0 && config.min_replicas_max_lag > 0 {
        report.field("min_slaves_good_slaves", engine.role.good_replicas());
    }
    for (index, replica) in state.live_replicas().enumerate() {
        let (host, progress) = (replica.host(), replica.progress());
        let parts = [
            ("ip", Value::Text(host)),
            ("port", replica.announced.port.into()),
            ("state", Value::State(progress.state_name(), progress.is_online())),
            ("offset", progress.applied.unwrap_or(0).into()),
            ("lag", progress.heard.elapsed().as_secs().into()),
        ];
        report.row("slave", index, &parts);
    }
    let failover = match state.failover.as_ref().map(|it| it.is_switching.load(Relaxed)) {
        None => "no-failover",
        Some(false) => "waiting-for-sync",
        Some(true) => "failover-in-progress",
    };
    let (previous, end) = state.history.previous.unzip();
    report.field("master_failover_state", failover);
    report.field("master_replid", &*state.history.id.to_string());
    report.field("master_replid2", &*previous.unwrap_or(Id::NONE).to_string());
    report.field("master_repl_offset", span.end);
    report.field("second_repl_offset", end.map_or(-1, |end| end as i64 + 1));
    report.field("repl_backlog_active", has_stream);
    report.field("repl_backlog_size", config.repl_backlog_size);
    report.field("repl_backlog_first_byte_offset", if has_stream { span.start + 1 } else { 0 });
    report.field("repl_backlog_histlen", span.end - span.start);
}

fn describe_upstream(report: &mut Report, upstream: &Upstream, offset: u64) {
    let (status, config) = (upstream.status(), report.config);
    let (is_up, silence) = (status.phase == Phase::Connected, status.heard.elapsed().as_secs());
    report.field("master_host", &*upstream.address.host.escape_debug().to_string());
    report.field("master_port", upstream.address.port);
    report.field("master_link_status", Value::State(if is_up { "up" } else { "down" }, is_up));
    report.field("master_last_io_seconds_ago", if is_up { silence as i64 } else { -1 });
    report.field("master_sync_in_progress", matches!(status.phase, Phase::Syncing(_)));
    let read_offset = if is_up { upstream.read_offset.load(Relaxed) } else { offset };
    report.field("slave_read_repl_offset", read_offset);
    report.field("slave_repl_offset", offset);
    if let Phase::Syncing(total) = status.phase {
        let read = upstream.snapshot_bytes.load(Relaxed);
        report.field("master_sync_total_bytes", total.unwrap_or(0));
        report.field("master_sync_read_bytes", read);
        if let Some(total) = total {
            report.field("master_sync_left_bytes", total.saturating_sub(read));
            report.field("master_sync_perc", Value::percentage(read, total));
        }
        report.field("master_sync_last_io_seconds_ago", silence);
    }
    let name =
        if is_up { "master_link_up_since_seconds" } else { "master_link_down_since_seconds" };
    report.field(name, Value::seconds(status.changed.map(|changed| changed.elapsed())));
    report.field("slave_priority", config.replica_priority);
    report.field("slave_read_only", config.replica_read_only);
    report.field("replica_announced", config.replica_announced);
}

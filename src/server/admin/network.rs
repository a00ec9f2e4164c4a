//! What CONFIG changes, and INFO says, of listeners and connections.

use std::sync::atomic::Ordering::Relaxed;

use super::info::Report;
use crate::command::Call;
use crate::config::{Config, SetError};
use crate::keyspace::Shard;
use crate::server::{Server, listen};
use crate::session::SessionFlags;
use crate::sync::lock;

/// The last step of a CONFIG SET that can fail.
pub fn reconfigure(server: &Server, call: &Call, new: &Config) -> Result<(), SetError> {
    let old = call.config;
    let refusal = |name: &str, summary: &str, cause: anyhow::Error| {
        log::warn!("CONFIG SET {name} failed: {cause:#}");
        SetError::refused(name, format!("{summary} {cause:#}"))
    };
    let names = call.args.from(2).pairs().map(|(name, _)| String::from_utf8_lossy(name));
    // Setting a path to the value that it has already is how a renewed certificate is loaded.
    let tls = match names.map(|name| name.to_lowercase()).find(|name| name.starts_with("tls-")) {
        Some(name) => listen::load_tls(new)
            .map_err(|cause| refusal(&name, "Unable to update TLS configuration.", cause))?,
        None => None,
    };
    let moves = [
        ("bind", "Failed to bind to specified addresses.", old.bind != new.bind),
        ("port", "Unable to listen on this port.", old.port != new.port),
        ("tls-port", "Unable to listen on this port.", old.tls_port != new.tls_port),
    ];
    if let Some((name, summary, _)) = moves.into_iter().find(|(.., moved)| *moved) {
        if old.tls_port == 0 {
            // The new port must never be without one, and nothing uses it if this fails.
            server.listeners.set_tls(tls.clone());
        }
        server.listeners.rebind(new).map_err(|cause| refusal(name, summary, cause))?;
    }
    server.listeners.set_tls(tls);
    server.evict_clients(new);
    Ok(())
}

pub fn reset_stats(server: &Server) {
    let counters = &server.counters;
    let whole = [
        &counters.connections,
        &counters.rejected_connections,
        &counters.query_limit_disconnections,
        &counters.output_limit_disconnections,
        &counters.evicted_clients,
    ];
    let cores = server.cores.iter().flat_map(|core| {
        let traffic = [&core.bytes_in, &core.bytes_out, &core.reads, &core.writes];
        traffic.into_iter().chain([&core.turns, &core.turn_nsec, &core.longest_turn_usec])
    });
    cores.chain(whole).for_each(|counter| counter.store(0, Relaxed));
}

pub fn describe_clients(report: &mut Report) {
    let clients = lock(&report.server.clients);
    let blocked = clients
        .sessions()
        .filter(|session| session.is_blocked() || session.flags().contains(SessionFlags::PAUSED));
    report.field("connected_clients", clients.sessions().len());
    report.field("maxclients", report.config.maxclients);
    let names = ["client_recent_max_input_buffer", "client_recent_max_output_buffer"];
    for (side, name) in names.into_iter().enumerate() {
        let peaks = report.server.cores.iter().map(|core| core.recent_peaks[side].load(Relaxed));
        report.field(name, peaks.max().unwrap_or(0));
    }
    report.field("blocked_clients", blocked.count());
    report.hub_count("tracking_clients", |hub| hub.trackers.iter().len());
    report.field("pubsub_clients", clients.sessions().filter(|it| it.is_subscribed()).count());
    let (watching_clients, watched_keys) = report.keys.watch_counts();
    report.field("watching_clients", watching_clients);
    report.field("total_watched_keys", watched_keys);
    report
        .field("total_blocking_keys", report.keys.shards().map(Shard::awaited_keys).sum::<usize>());
    report.field(
        "total_blocking_keys_on_nokey",
        report.keys.shards().map(Shard::keys_awaited_until_gone).sum::<usize>(),
    );
}

/// Fields of INFO stats.
pub fn describe_stats(report: &mut Report) {
    let counters = &report.server.counters;
    report.counter("total_connections_received", &counters.connections);
    report.core_total("total_net_input_bytes", |core| &core.bytes_in);
    report.core_total("total_net_output_bytes", |core| &core.bytes_out);
    report.core_total("total_reads_processed", |core| &core.reads);
    report.core_total("total_writes_processed", |core| &core.writes);
    report.core_total("eventloop_cycles", |core| &core.turns);
    let turns = report.server.cores.iter().map(|core| core.turn_nsec.load(Relaxed) / 1000);
    report.field("eventloop_duration_sum", turns.sum::<u64>());
    if let Some(expiry) = report.server.listeners.certificate_expiry()
        && report.config.tls_port != 0
    {
        report.field("tls_certificate_expiry_time", expiry);
    }
    report.counter("evicted_clients", &counters.evicted_clients);
    report.counter("rejected_connections", &counters.rejected_connections);
    report
        .counter("client_query_buffer_limit_disconnections", &counters.query_limit_disconnections);
    report.counter(
        "client_output_buffer_limit_disconnections",
        &counters.output_limit_disconnections,
    );
}

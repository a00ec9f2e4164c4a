//! What CONFIG changes, and INFO says, of listeners and connections.

use std::sync::atomic::Ordering::Relaxed;

use super::info::Report;
use crate::config::{Config, SetError};
use crate::keyspace::Shard;
use crate::server::{Counters, Server};
use crate::sync::lock;

/// The last step of a CONFIG SET that can fail.
pub fn reconfigure(_server: &Server, _old: &Config, _new: &Config) -> Result<(), SetError> {
    Ok(())
}

pub fn reset_stats(server: &Server) {
    let Counters {
        connections,
        rejected_connections,
        query_limit_disconnections,
        output_limit_disconnections,
    } = &server.counters;
    let whole = [
        connections,
        rejected_connections,
        query_limit_disconnections,
        output_limit_disconnections,
    ];
    let cores = server
        .cores
        .iter()
        .flat_map(|core| [&core.bytes_in, &core.bytes_out, &core.longest_turn_usec]);
    cores.chain(whole).for_each(|counter| counter.store(0, Relaxed));
}

pub fn describe_clients(report: &mut Report) {
    let clients = lock(&report.server.clients);
    let blocked = clients.sessions().filter(|session| session.is_blocked());
    report.field("connected_clients", clients.sessions().len());
    report.field("maxclients", report.config.maxclients);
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
    report.counter("rejected_connections", &counters.rejected_connections);
    report
        .counter("client_query_buffer_limit_disconnections", &counters.query_limit_disconnections);
    report.counter(
        "client_output_buffer_limit_disconnections",
        &counters.output_limit_disconnections,
    );
}

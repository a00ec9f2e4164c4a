//! INFO shards.

use std::sync::atomic::Ordering::Relaxed;

use super::{Report, Value};
use crate::keyspace::{Shard, Stats};
use crate::sync::lock;

/// The share of these shards' running time that was spent on their own cores.
fn home_percent<'a>(shards: impl IntoIterator<Item = &'a Shard>) -> Value<'static> {
    let (mut home, mut elsewhere) = (0, 0);
    for Shard { stats, .. } in shards {
        home += stats.home.nanoseconds;
        elsewhere += stats.away.nanoseconds + stats.lent.nanoseconds;
    }
    Value::percentage(home, home + elsewhere)
}

pub fn describe(report: &mut Report) {
    let Report { server, keys, .. } = *report;
    let longest_turns = server.cores.iter().map(|core| core.longest_turn_usec.load(Relaxed));
    report.field("shards", server.cores.len());
    report.field("serving_cores", server.crew.size());
    report.field("home_work_perc", home_percent(keys.shards()));
    report.field("longest_turn_usec", longest_turns.max().unwrap_or(0));
    let statistics = &server.engine.statistics;
    report.field("batches", keys.ticket());
    report.field("batch_ordering_nsec", statistics.ordering.median_nanoseconds());
    report.field("batch_logging_nsec", statistics.logging.median_nanoseconds());
    for shard in keys.shards() {
        let Stats { home, away, lent, .. } = shard.stats;
        let parts = [
            ("cpu", server.cores[shard.id].cpu.into()),
            ("clients", lock(&server.clients).count_on(shard.id).into()),
            ("keys", shard.tables().map(|table| table.dict().len()).sum::<usize>().into()),
            ("home_work_perc", home_percent([shard])),
            ("home_ops", home.operations.into()),
            ("home_usec", (home.nanoseconds / 1000).into()),
            ("away_ops", away.operations.into()),
            ("away_usec", (away.nanoseconds / 1000).into()),
            ("lent_ops", lent.operations.into()),
            ("lent_usec", (lent.nanoseconds / 1000).into()),
        ];
        report.row("shard", shard.id, &parts);
    }
}

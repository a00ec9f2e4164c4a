//! INFO's sections on commands and errors.

use std::time::Duration;

use super::{Report, Value};
use crate::command::table;

fn milliseconds(time: Duration) -> Value<'static> {
    Value::Real(time.as_secs_f64() * 1e3, 2)
}

pub fn calls(report: &mut Report) {
    for (id, totals) in report.server.engine.statistics.commands() {
        let mean_usec = totals.time.as_secs_f64() * 1e6 / totals.calls.max(1) as f64;
        let parts = [
            ("calls", totals.calls.into()),
            ("usec", Value::Unsigned(totals.time.as_micros() as u64)),
            ("usec_per_call", Value::Real(mean_usec, 2)),
            ("rejected_calls", totals.rejected.into()),
            ("failed_calls", totals.failed.into()),
            ("slowlog_count", totals.slow_calls.into()),
            ("slowlog_time_ms_sum", milliseconds(totals.slow_time)),
            ("slowlog_time_ms_max", milliseconds(totals.slowest)),
        ];
        let shown = if totals.slow_calls > 0 { &parts } else { &parts[..5] };
        report.row("cmdstat_", table::all()[id].name, shown);
    }
}

pub fn slow_totals(report: &mut Report) {
    let totals = report.server.engine.statistics.slow_totals();
    report.field("slowlog_commands_count", totals.slow_calls);
    report.field("slowlog_commands_time_ms_max", milliseconds(totals.slowest));
    report.field("slowlog_commands_time_ms_sum", milliseconds(totals.slow_time));
}

pub fn errors(report: &mut Report) {
    for (code, count) in report.server.engine.statistics.errors().0 {
        let code = String::from_utf8_lossy(&code).replace(['#', ':'], "_");
        report.row("errorstat_", code.as_str(), &[("count", count.into())]);
    }
}

pub fn percentiles(report: &mut Report) {
    let wanted = &report.config.latency_tracking_info_percentiles.0;
    if !report.config.latency_tracking || wanted.is_empty() {
        return;
    }
    let commands = report.server.engine.statistics.commands();
    for (&id, totals) in commands.iter().filter(|(_, totals)| totals.calls > 0) {
        let histogram = totals.histogram();
        let figure = |name: &String| {
            let percentile = name.parse().expect("the setting was checked");
            format!("p{name}={}.000", histogram.value_at_percentile(percentile))
        };
        let figures: Vec<_> = wanted.iter().map(figure).collect();
        report.labelled("latency_percentiles_usec_", table::all()[id].name, &*figures.join(","));
    }
}

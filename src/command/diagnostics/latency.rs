//! LATENCY.

use crate::command::admin::ADMIN;
use crate::command::introspect::help;
use crate::command::{Call, Command, Outcome, Spec, table};
use crate::resp::Error;
use crate::stats::Series;

const GRAPH_ROWS: u64 = 4;

const fn report(name: &'static str, arity: i32, run: fn(&mut Call) -> Outcome) -> Spec {
    Spec::new(name, arity, ADMIN, run).all_shards().holding().tips(&[
        "nondeterministic_output",
        "request_policy:all_nodes",
        "response_policy:special",
    ])
}

pub const SUBCOMMANDS: &[Spec] = &[
    report("latency|doctor", 2, doctor).docs("2.8.13", "", "Sums up the spikes, with advice."),
    report("latency|graph", 3, graph).docs("2.8.13", "event", "Draws an event's spikes."),
    report("latency|histogram", -2, histogram).docs(
        "7.0.0",
        "[command [command ...]]",
        "Counts commands' calls by how long they took.",
    ),
    report("latency|history", 3, history).docs("2.8.13", "event", "Lists an event's spikes."),
    report("latency|latest", 2, latest).docs(
        "2.8.13",
        "",
        "Gives each event's last and worst spike.",
    ),
    report("latency|reset", -2, reset)
        .tips(&["request_policy:all_nodes", "response_policy:agg_sum"])
        .docs("2.8.13", "[event [event ...]]", "Forgets the spikes of these events, or of all."),
    help("latency|help", "2.8.13"),
];

fn latest(call: &mut Call) -> Outcome {
    let spikes = call.keys.meter.all.spikes();
    call.reply.array(spikes.0.len());
    for (event, series) in &spikes.0 {
        let &(second, took_ms) = series.samples.back().expect("a series has a sample");
        call.reply.array(4);
        call.reply.bulk(event);
        [second, took_ms, series.worst_ms].into_iter().for_each(|it| call.reply.int(it as i64));
    }
    Ok(())
}

fn history(call: &mut Call) -> Outcome {
    let (spikes, none) = (call.keys.meter.all.spikes(), Series::default());
    let samples = &spikes.get(call.args.at(2)).unwrap_or(&none).samples;
    call.reply.array(samples.len());
    for &(second, took_ms) in samples {
        call.reply.array(2);
        call.reply.int(second as i64);
        call.reply.int(took_ms as i64);
    }
    Ok(())
}

fn reset(call: &mut Call) -> Outcome {
    let (events, named) = (&mut call.keys.meter.all.spikes().0, call.args.from(2));
    let before = events.len();
    events.retain(|event, _| !named.is_empty() && named.iter().all(|it| it != event.as_bytes()));
    call.reply.count(before - events.len());
    Ok(())
}

/// The least and the most milliseconds in the history.
fn range(series: &Series) -> (u64, u64) {
    series.samples.iter().fold((u64::MAX, 0), |(low, high), &(_, ms)| (low.min(ms), high.max(ms)))
}

fn graph(call: &mut Call) -> Outcome {
    let (spikes, event) = (call.keys.meter.all.spikes(), call.args.at(2));
    let unknown = || Error::quoting("ERR No samples available for event '", event, "'");
    let series = spikes.get(event).ok_or_else(unknown)?;
    let ((low, high), name, worst) = (range(series), event.escape_ascii(), series.worst_ms);
    let mut text = format!("{name} - high {high} ms, low {low} ms (all time high {worst} ms)\n");
    for row in (0..GRAPH_ROWS).rev() {
        let cell = |&(_, ms): &(u64, u64)| if ms * GRAPH_ROWS > high * row { '#' } else { ' ' };
        text.extend(series.samples.iter().map(cell).chain(['\n']));
    }
    let age = (call.keys.now_ms() as u64 / 1000).saturating_sub(series.samples[0].0);
    call.reply.verbatim(text + &format!("One column for each spike, the first {age} s ago.\n"));
    Ok(())
}

fn doctor(call: &mut Call) -> Outcome {
    let mut text = String::new();
    for (event, series) in &call.keys.meter.all.spikes().0 {
        let ((low, high), count) = (range(series), series.samples.len());
        let advice = match *event {
            "command" => "SLOWLOG GET names the commands.",
            _ if event.starts_with("aof") => "The disk is slow: see appendfsync.",
            _ => "This work is brief, so the host may be swapping or short of CPU.",
        };
        text += &format!("{event}: {count} spikes, of {low} to {high} ms. {advice}\n");
    }
    if call.config.latency_monitor_threshold == 0 {
        text += "Spikes are not being recorded. Set latency-monitor-threshold, in milliseconds.\n";
    } else if text.is_empty() {
        text += "Nothing has passed latency-monitor-threshold.\n";
    }
    call.reply.verbatim(text);
    Ok(())
}

fn histogram(call: &mut Call) -> Outcome {
    let named = call.args.from(2);
    let is_wanted = |command: &Command| {
        let names = [command.name, command.name.split('|').next().unwrap_or_default()];
        named.is_empty() || (0..named.len()).any(|at| names.iter().any(|name| named.is(at, name)))
    };
    let mut commands = call.keys.meter.all.commands();
    commands.retain(|&id, totals| {
        call.config.latency_tracking && totals.calls > 0 && is_wanted(&table::all()[id])
    });
    call.reply.map(commands.len());
    for (id, totals) in commands {
        let histogram = totals.histogram();
        let bounds = (0..=histogram.max().next_power_of_two().ilog2()).map(|power| 1 << power);
        let mut buckets: Vec<_> =
            bounds.map(|usec| (usec, histogram.count_between(0, usec))).collect();
        buckets.retain(|&(_, calls)| calls > 0);
        buckets.dedup_by_key(|&mut (_, calls)| calls);
        call.reply.bulk(table::all()[id].name);
        call.reply.map(2);
        call.reply.bulk("calls");
        call.reply.int(histogram.len() as i64);
        call.reply.bulk("histogram_usec");
        call.reply.map(buckets.len());
        for (usec, calls) in buckets {
            call.reply.int(usec as i64);
            call.reply.int(calls as i64);
        }
    }
    Ok(())
}

//! INFO's fields as Prometheus metrics.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::MetricType::{Counter, Gauge, Histogram};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

use crate::server::admin::info::{Field, Sink, Value};

/// A row is `name | source | help`, and a name that ends in `_total` is a counter's. A source is a
/// field of INFO, or `name{label}` for a series of them, then `.part+part` if they have parts.
const SERIES: &str = include_str!("series.txt");
const INFO_LABELS: [(&str, &str); 3] =
    [("version", "skerry_version"), ("redis_version", "redis_version"), ("role", "role")];

type Labels = Vec<(&'static str, String)>;

/// INFO's fields at one moment.
#[derive(Debug, Default)]
pub struct Figures(Vec<Figure>);

#[derive(Debug)]
struct Figure {
    name: &'static str,
    label: Option<String>,
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    name: &'static str,
    number: Option<f64>,
    word: Option<String>,
}

/// How long one command's calls took, in seconds.
#[derive(Debug)]
pub struct Latency {
    pub command: &'static str,
    pub sum: f64,
    /// Each upper bound, and the calls between the one before and it.
    pub buckets: Vec<(f64, u64)>,
}

#[derive(Debug)]
struct Scrape {
    figures: Arc<Figures>,
    latencies: Vec<Latency>,
    is_fresh: bool,
}

pub fn render(figures: Arc<Figures>, latencies: Vec<Latency>, is_fresh: bool) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("skerry"), String::new());
    registry.register_collector(Box::new(Scrape { figures, latencies, is_fresh }));
    prometheus_text::encode(&mut text, &registry).expect("a string takes any write");
    text
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "Whether the shards answered in time. If not, the other metrics are old";
        family(&mut encoder, "responsive", help, &[(vec![], self.is_fresh.into())])?;
        let label = |(label, field)| Some((label, self.figures.word(field)?.to_owned()));
        let labels = INFO_LABELS.into_iter().filter_map(label).collect();
        family(&mut encoder, "info", "The server's version and role", &[(labels, 1.0)])?;
        for row in SERIES.lines().filter(|row| !row.is_empty()) {
            let [name, source, help] = row.split(" | ").collect::<Vec<_>>()[..] else {
                unreachable!("a row has three columns")
            };
            family(&mut encoder, name, help, &self.figures.samples(source))?;
        }
        let (name, help) = ("command_latency_seconds", "How long calls of a command took");
        let mut family = encoder.encode_descriptor(name, help, None, Histogram)?;
        for Latency { command, sum, buckets } in &self.latencies {
            let count = buckets.iter().map(|(_, calls)| calls).sum();
            let labels = [("cmd", *command)];
            family
                .encode_family(&labels)?
                .encode_histogram::<Labels>(*sum, count, buckets, None)?;
        }
        Ok(())
    }
}

fn family(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    samples: &[(Labels, f64)],
) -> fmt::Result {
    if samples.is_empty() {
        return Ok(());
    }
    let counter = name.strip_suffix("_total");
    let kind = if counter.is_some() { Counter } else { Gauge };
    let mut family = encoder.encode_descriptor(counter.unwrap_or(name), help, None, kind)?;
    samples.iter().try_for_each(|(labels, value)| {
        let mut sample = family.encode_family(labels)?;
        match counter {
            Some(_) => ConstCounter::new(*value).encode(sample),
            None => sample.encode_gauge(value),
        }
    })
}

impl Sink for Figures {
    fn field(&mut self, Field { name, label, parts }: Field) {
        let part = |&(name, value)| Part { name, number: Value::number(value), word: word(value) };
        let label = label.and_then(|it| word(it).or(it.number().map(|number| number.to_string())));
        self.0.push(Figure { name, label, parts: parts.iter().map(part).collect() });
    }
}

fn word(value: Value) -> Option<String> {
    match value {
        Value::Text(word) | Value::State(word, _) => Some(word.into()),
        _ => None,
    }
}

impl Figure {
    fn part(&self, name: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.name == name)
    }

    /// A replica goes by its address, since its number changes as others leave.
    fn identity(&self) -> Option<String> {
        let address = || {
            let (ip, port) = (self.part("ip")?.word.as_ref()?, self.part("port")?.number?);
            Some(format!("{ip}:{port}"))
        };
        address().or(self.label.clone())
    }
}

impl Figures {
    fn word(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|figure| figure.name == name)?.part("")?.word.as_deref()
    }

    fn samples(&self, source: &'static str) -> Vec<(Labels, f64)> {
        let (field, parts) = source.split_once('.').unwrap_or((source, ""));
        let series = field.strip_suffix('}').and_then(|it| it.split_once('{'));
        let (name, label) = series.map_or((field, None), |(name, label)| (name, Some(label)));
        let divisor = if source.ends_with("usec") { 1e6 } else { 1.0 };
        let sample = |figure: &Figure| {
            let amount: Option<f64> = parts.split('+').map(|it| figure.part(it)?.number).sum();
            Some((Labels::from_iter(label.zip(figure.identity())), amount? / divisor))
        };
        let is_source = |it: &&Figure| it.name == name && it.label.is_some() == label.is_some();
        let mut samples: Vec<_> = self.0.iter().filter(is_source).filter_map(sample).collect();
        // Two replicas can announce one address, and a repeated series would spoil the scrape.
        samples.sort_by(|one, other| one.0.cmp(&other.0));
        samples.dedup_by(|one, other| one.0 == other.0);
        samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_become_labelled_samples() {
        let (mut figures, number) = (Figures::default(), Value::Unsigned);
        let mut add = |name, label, parts: &[_]| figures.field(Field { name, label, parts });
        add("shards", None, &[("", number(1))]);
        let busy =
            [("home_usec", 1_500_000), ("away_usec", 500_000), ("lent_usec", 0), ("keys", 7)];
        add("shard", Some(number(0)), &busy.map(|(name, amount)| (name, number(amount))));
        add("errorstat_", Some("A\"B\\".into()), &[("count", number(2))]);
        add("role", None, &[("", Value::State("slave", false))]);
        let replica = [
            ("ip", "::1".into()),
            ("port", number(7)),
            ("state", Value::State("online", true)),
            ("offset", number(9)),
            ("lag", number(0)),
        ];
        add("slave", Some(number(0)), &replica);
        let text = render(figures.into(), Vec::new(), true);
        let samples: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        let expected = [
            "skerry_responsive 1.0",
            r#"skerry_info{role="slave"} 1.0"#,
            r#"skerry_errors_total{code="A\"B\\"} 2.0"#,
            "skerry_shards 1.0",
            r#"skerry_shard_keys{shard="0"} 7.0"#,
            r#"skerry_shard_busy_seconds_total{shard="0"} 2.0"#,
            "skerry_is_primary 0.0",
            r#"skerry_replica_online{replica="::1:7"} 1.0"#,
            r#"skerry_replica_offset_bytes{replica="::1:7"} 9.0"#,
            r#"skerry_replica_lag_seconds{replica="::1:7"} 0.0"#,
        ];
        assert_eq!(samples, expected);
    }

    #[test]
    fn the_manual_lists_every_series() {
        let manual = include_str!("../../../docs/metrics.md");
        for (name, _) in SERIES.lines().filter_map(|row| row.split_once(" | ")) {
            assert!(manual.contains(&format!("`skerry_{name}`")), "{name}");
        }
    }
}

//! INFO's fields as Prometheus metrics.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::MetricType::{Counter, Gauge, Histogram};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

/// A row is `name | source | help`, and a name that ends in `_total` is a counter's. A source is a
/// field of INFO, or `prefix{label}` for all that begin so, then `.part+part` if they have parts.
const SERIES: &str = include_str!("series.txt");
const INFO_LABELS: [(&str, &str); 3] =
    [("version", "skerry_version"), ("redis_version", "redis_version"), ("role", "role")];

type Labels = Vec<(&'static str, String)>;

/// INFO's names and values at one moment.
#[derive(Debug, Default)]
pub struct Figures(pub Vec<(String, String)>);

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
        let label = |(label, field)| Some((label, self.figures.field(field)?.to_owned()));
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

impl Figures {
    fn field(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    fn samples(&self, source: &'static str) -> Vec<(Labels, f64)> {
        let (fields, parts) = source.split_once('.').unwrap_or((source, ""));
        let divisor = if source.ends_with("usec") { 1e6 } else { 1.0 };
        let sample = |(name, value): &(String, String)| {
            let labels = match fields.strip_suffix('}').and_then(|it| it.split_once('{')) {
                Some((prefix, label)) => {
                    let rest = name.strip_prefix(prefix)?;
                    // A replica's number changes as others leave.
                    let address = part(value, "ip").zip(part(value, "port"));
                    vec![(label, address.map_or(rest.into(), |(ip, port)| format!("{ip}:{port}")))]
                }
                None => (name == fields).then(Vec::new)?,
            };
            let amount: Option<f64> = match parts {
                "" => Some(number(value)),
                _ => parts.split('+').map(|name| part(value, name).map(number)).sum(),
            };
            Some((labels, amount? / divisor))
        };
        let mut samples: Vec<_> = self.0.iter().filter_map(sample).collect();
        // Two replicas can announce one address, and a repeated series would spoil the scrape.
        samples.sort_by(|one, other| one.0.cmp(&other.0));
        samples.dedup_by(|one, other| one.0 == other.0);
        samples
    }
}

/// One of `name=value,name=value`.
fn part<'a>(value: &'a str, name: &str) -> Option<&'a str> {
    value.split(',').find_map(|part| part.strip_prefix(name)?.strip_prefix('='))
}

/// Of the states that INFO gives in words, the good one is 1.
fn number(text: &str) -> f64 {
    text.parse().unwrap_or_else(|_| ["ok", "up", "online", "master"].contains(&text).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_become_labelled_samples() {
        let fields = [
            ("shards", "1"),
            ("shard0", "keys=7,home_usec=1500000,away_usec=500000,lent_usec=0"),
            ("errorstat_A\"B\\", "count=2"),
            ("role", "slave"),
            ("slave_priority", "100"),
            ("slave0", "ip=::1,port=7,state=online,offset=9,lag=0"),
        ];
        let fields = fields.map(|(name, value)| (name.into(), value.into())).into();
        let text = render(Figures(fields).into(), Vec::new(), true);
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

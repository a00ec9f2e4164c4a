//! A run's results: judged, printed, and kept in a file.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::cell::Cell;
use crate::lab::race::{Sample, over_best};
use crate::lab::report::{Report, side_by_side, times};
use crate::lab::{PRODUCTS, describe_shards};

const LEAST_MEAN: f64 = 2.0;

pub struct Row {
    pub cell: &'static Cell,
    pub shards: usize,
    /// Skerry, Redis and Valkey, and then any peers with I/O threads.
    pub samples: Vec<Sample>,
}

impl Row {
    /// Skerry's replies per CPU-second over the best peer's.
    pub fn ratio(&self) -> f64 {
        over_best(self.samples.iter().map(|sample| sample.per_cpu_second))
    }

    fn wall_ratio(&self) -> f64 {
        over_best(self.samples.iter().map(|sample| sample.per_second))
    }

    fn meets_floor(&self) -> bool {
        self.ratio() >= self.cell.floor
    }

    /// The cell's own target if it has one, with whether it is met.
    fn aim(&self) -> Option<(String, bool)> {
        if self.cell.bounds_latency {
            let medians = || self.samples.iter().map(|sample| sample.p50_micros);
            let met = over_best(medians().map(f64::recip)) >= 1.0;
            return Some((format!("p50 no higher, {} µs", side_by_side(medians(), 1)), met));
        }
        let &least = self.cell.workload.targets.get(self.shards - 1)?;
        Some((times(least), self.ratio() >= least))
    }
}

pub fn shard_counts(rows: &[Row]) -> BTreeSet<usize> {
    rows.iter().map(|row| row.shards).collect()
}

/// In the order of the table.
pub fn families(rows: &[Row]) -> Vec<&'static str> {
    let mut seen = BTreeSet::new();
    rows.iter().map(|row| row.cell.family()).filter(|family| seen.insert(*family)).collect()
}

pub fn geometric_mean<'a>(rows: impl Iterator<Item = &'a Row>) -> Option<f64> {
    let logs: Vec<f64> = rows.map(|row| row.ratio().ln()).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

pub fn print_worst_first(rows: &[Row]) {
    let mut report = Report::default();
    report.table(
        "Worst first (Skerry / Redis / Valkey / the same peers with io-threads)",
        &["Cell", "Shards", "CPU", "Floor", "k replies/CPU-s", "Wall", "Aim"],
    );
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    for row in rows {
        let floor = report.judge(&times(row.cell.floor), row.meets_floor());
        let aim = row.aim().map(|(aim, met)| report.judge(&aim, met));
        report.row(&[
            row.cell.workload.name,
            &row.shards.to_string(),
            &times(row.ratio()),
            &floor,
            &side_by_side(row.samples.iter().map(|sample| sample.per_cpu_second / 1e3), 1),
            &times(row.wall_ratio()),
            &aim.unwrap_or_default(),
        ]);
    }
}

/// A ratio below its floor is bold, as is a missed aim.
pub fn print_families(rows: &[Row]) {
    let mut columns = vec!["Cell".to_owned(), "Floor".to_owned()];
    for shards in shard_counts(rows) {
        columns.push(format!("{}, k/CPU-s", describe_shards(shards)));
        columns.extend(["Ratio", "Aim"].map(String::from));
    }
    let mark = |(text, met): (String, bool)| if met { text } else { format!("**{text}**") };
    let mut report = Report::default();
    for family in families(rows) {
        report.table(&format!("`{family}/`"), &borrowed(&columns));
        for (_, cell) in super::cells().filter(|(_, cell)| cell.family() == family) {
            let name = cell.workload.name;
            let of_cell = || rows.iter().filter(|row| row.cell.workload.name == name);
            let mut line = vec![format!("`{}`", &name[family.len() + 1..]), times(cell.floor)];
            for shards in shard_counts(rows) {
                let figures = of_cell().find(|row| row.shards == shards).map(|row| {
                    let rate = format!("{:.1}", row.samples[0].per_cpu_second / 1e3);
                    let ratio = mark((times(row.ratio()), row.meets_floor()));
                    [rate, ratio, row.aim().map(mark).unwrap_or_default()]
                });
                line.extend(figures.unwrap_or_default());
            }
            if of_cell().next().is_some() {
                report.row(&borrowed(&line));
            }
        }
    }
}

fn borrowed(texts: &[String]) -> Vec<&str> {
    texts.iter().map(String::as_str).collect()
}

pub fn print_summary(rows: &[Row]) {
    let mut report = Report::default();
    report.table(
        "Summary",
        &["Shards", "Cells at their floor", "Aims met", "Pipelined geometric mean", "Target"],
    );
    for shards in shard_counts(rows) {
        let rows = || rows.iter().filter(|row| row.shards == shards);
        let tally =
            |met: Vec<bool>| format!("{} of {}", met.iter().filter(|it| **it).count(), met.len());
        let mean = geometric_mean(rows().filter(|row| row.cell.is_pipelined()));
        let verdict = mean.map(|mean| report.judge(&times(LEAST_MEAN), mean >= LEAST_MEAN));
        report.row(&[
            &shards.to_string(),
            &tally(rows().map(Row::meets_floor).collect()),
            &tally(rows().filter_map(|row| Some(row.aim()?.1)).collect()),
            &mean.map(times).unwrap_or_default(),
            &verdict.unwrap_or_default(),
        ]);
    }
}

/// A line for each row: its name, its shards, and the figures of each sample.
pub fn to_text(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let figures = row.samples.iter().flat_map(|sample| sample.figures());
        let figures: String = figures.map(|figure| format!("\t{figure:.2}")).collect();
        format!("{}\t{}{figures}\n", row.cell.workload.name, row.shards)
    };
    rows.iter().map(line).collect()
}

pub fn read(path: &Path) -> Result<Vec<Row>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let row = |line| parse(line).with_context(|| format!("not a result of this matrix: {line:?}"));
    text.lines().filter(|line| !line.trim().is_empty()).map(row).collect()
}

fn parse(line: &str) -> Option<Row> {
    let mut words = line.split_whitespace();
    let name = words.next()?;
    let (_, cell) = super::cells().find(|(_, cell)| cell.workload.name == name)?;
    let shards = words.next()?.parse().ok().filter(|&shards| shards > 0)?;
    let figures: Vec<f64> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    let (samples, []) = figures.as_chunks() else { return None };
    let samples: Vec<_> = samples.iter().copied().map(Sample::from_figures).collect();
    (samples.len() >= PRODUCTS.len()).then_some(Row { cell, shards, samples })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(name: &str, per_cpu_second: &[u32]) -> Row {
        let figures: String = per_cpu_second.iter().map(|it| format!(" 1 {it} 2 3")).collect();
        parse(&format!("{name} 1{figures}")).unwrap()
    }

    #[test]
    fn a_cell_is_judged_against_the_best_peer_and_its_own_floor() {
        let rows = ["strings/get", "strings/mget-10", "strings/get-plain"]
            .map(|name| row(name, &[140, 50, 70, 100, 90]));
        assert_eq!(rows.each_ref().map(Row::ratio), [1.4; 3]);
        assert_eq!(rows.each_ref().map(Row::meets_floor), [false, true, true]);
    }

    #[test]
    fn the_mean_is_geometric() {
        let rows = [row("strings/get", &[1, 1, 1]), row("strings/set", &[4, 1, 1])];
        assert!((geometric_mean(rows.iter()).unwrap() - 2.0).abs() < 1e-9);
    }

    #[test]
    fn saved_rows_read_back_and_damaged_ones_do_not() {
        let text = to_text(&[row("strings/get", &[3, 2, 1])]);
        assert_eq!(to_text(&[parse(&text).unwrap()]), text);
        for damaged in
            [text.replace("get", "gone"), text.replace("\t3.00\n", ""), "strings/get 1".into()]
        {
            assert!(parse(&damaged).is_none(), "{damaged}");
        }
    }
}

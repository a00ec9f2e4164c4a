//! The README's chart: a bar for each family and shard count.

use super::results::{Row, families, geometric_mean, shard_counts};
use crate::lab::describe_shards;

const WIDTH: f64 = 720.0;
const MARGIN: f64 = 24.0;
/// Where the bars start, and how far the longest reaches.
const LEFT: f64 = 150.0;
const RIGHT: f64 = WIDTH - 64.0;
const TOP: f64 = 112.0;
const BAR: f64 = 11.0;
const GAP: f64 = 9.0;
const COLOURS: [&str; 4] = ["#2f7ed8", "#e8963a", "#3aa57a", "#a371d6"];

/// The chart brings its own background, since a page's theme need not be the browser's.
const STYLE: &str = "<style>
text { font: 13px system-ui, -apple-system, 'Segoe UI', sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 } .note { fill: #59636e } .value { font-size: 11px }
.card { fill: #fff; stroke: #d1d9e0 } .peer { stroke: #1f2328; stroke-dasharray: 3 3 }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .note { fill: #9198a1 } .card { fill: #0d1117; stroke: #3d444d } .peer { stroke: #e6edf3 }
}
</style>";
const TITLE: &str = "Skerry's speed over the better of Redis 8.8 and Valkey 9.1";
const NOTE: &str =
    "Replies per server CPU-second: the geometric mean of each family's pipelined cells";

pub fn draw(rows: &[Row]) -> String {
    let (counts, lines) = (shard_counts(rows), lines(rows));
    let longest = lines.iter().flat_map(|(_, means)| means).flatten().fold(1.0, |a, &b| b.max(a));
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * ratio / longest;
    let pitch = BAR * counts.len() as f64 + GAP;
    let bottom = TOP + pitch * lines.len() as f64;
    let (mut shapes, mut labels) = (Vec::new(), Vec::new());
    for (index, (shards, colour)) in counts.iter().zip(COLOURS.iter().cycle()).enumerate() {
        let left = MARGIN + 96.0 * index as f64;
        shapes.push(bar(left, 74.0, BAR, colour));
        labels.push(text("", left + BAR + 6.0, 84.0, "start", &describe_shards(*shards)));
    }
    for (index, (label, means)) in lines.iter().enumerate() {
        let top = TOP + pitch * index as f64;
        labels.push(text("", LEFT - 10.0, top + (pitch - GAP) / 2.0 + 4.0, "end", label));
        for (index, (mean, colour)) in means.iter().zip(COLOURS.iter().cycle()).enumerate() {
            let Some(mean) = *mean else { continue };
            let y = top + BAR * index as f64;
            shapes.push(bar(LEFT, y, x(mean) - LEFT, colour));
            // Clear of the peer's line, even for a bar that ends short of it.
            let after = x(mean.max(1.0)) + 5.0;
            labels.push(text("value", after, y + BAR - 2.0, "start", &format!("{mean:.1}x")));
        }
    }
    shapes.push(format!(r#"<path class="peer" d="M{:.1} {}V{bottom}"/>"#, x(1.0), TOP - 6.0));
    labels.push(text("note", x(1.0), bottom + 16.0, "middle", "the better peer"));
    labels.push(text("title", MARGIN, 38.0, "start", TITLE));
    labels.push(text("note", MARGIN, 59.0, "start", NOTE));
    let height = bottom + 36.0;
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{TITLE}</title>
{STYLE}
<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="8"/>
{}
</svg>
"#,
        WIDTH - 1.0,
        height - 1.0,
        [shapes, labels].concat().join("\n")
    )
}

/// Each line's label, and its mean at each shard count. The fastest family comes first.
fn lines(rows: &[Row]) -> Vec<(&'static str, Vec<Option<f64>>)> {
    let means = |is_wanted: &dyn Fn(&Row) -> bool| -> Vec<_> {
        let at =
            |shards| geometric_mean(rows.iter().filter(|it| it.shards == shards && is_wanted(it)));
        shard_counts(rows).into_iter().map(at).collect()
    };
    let family = |name| (name, means(&|row| row.cell.is_pipelined() && row.cell.family() == name));
    let mut lines: Vec<_> = families(rows).into_iter().map(family).collect();
    lines.sort_by(|a, b| b.1[0].unwrap_or(0.0).total_cmp(&a.1[0].unwrap_or(0.0)));
    lines.push(("all pipelined", means(&|row| row.cell.is_pipelined())));
    lines.push(("all unpipelined", means(&|row| !row.cell.is_pipelined())));
    lines.retain(|(_, means)| means.iter().any(Option::is_some));
    lines
}

fn bar(x: f64, y: f64, width: f64, colour: &str) -> String {
    let height = BAR - 1.0;
    format!(
        r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{height}" rx="2" fill="{colour}"/>"#
    )
}

fn text(class: &str, x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text class="{class}" x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

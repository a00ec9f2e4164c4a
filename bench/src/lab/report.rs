//! Markdown tables, printed a row at a time, and the tally of targets.

pub const MEGABYTE: f64 = (1 << 20) as f64;

#[derive(Default)]
pub struct Report {
    /// Held back until the table has a row, so that a filter leaves no empty tables.
    pending_header: Option<String>,
    met: usize,
    judged: usize,
}

impl Report {
    pub fn table(&mut self, title: &str, columns: &[&str]) {
        let rule = vec!["---"; columns.len()].join(" | ");
        let columns = columns.join(" | ");
        self.pending_header = Some(format!("\n### {title}\n\n| {columns} |\n| {rule} |"));
    }

    pub fn row(&mut self, cells: &[&str]) {
        if let Some(header) = self.pending_header.take() {
            println!("{header}");
        }
        println!("| {} |", cells.join(" | "));
    }

    /// Counts a target, and returns the text of its cell.
    pub fn judge(&mut self, target: &str, met: bool) -> String {
        self.judged += 1;
        self.met += usize::from(met);
        format!("{target}: {}", if met { "met" } else { "**missed**" })
    }

    pub fn all_met(&self) -> bool {
        self.met == self.judged
    }

    pub fn print_tally(&self) {
        println!("\n{} of {} targets met.", self.met, self.judged);
    }
}

pub fn side_by_side(figures: impl IntoIterator<Item = f64>, decimals: usize) -> String {
    figures.into_iter().map(|it| format!("{it:.decimals$}")).collect::<Vec<_>>().join(" / ")
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

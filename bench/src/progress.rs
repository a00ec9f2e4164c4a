//! The progress line on standard error. It shows only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A line that names the current activity and counts its replies. It is cleared when dropped.
pub fn line(activity: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} [{elapsed}] {human_pos} replies")
        .expect("the template is valid");
    let line = ProgressBar::no_length()
        .with_style(style)
        .with_message(activity)
        .with_finish(ProgressFinish::AndClear);
    line.tick();
    line
}

//! The progress bar of commands that move many bytes.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It shows only on a terminal.
pub fn create_progress_bar(verb: &'static str, total_bytes: Option<u64>) -> ProgressBar {
    let template = if total_bytes.is_some() { "{msg} {wide_bar} {bytes}/{total_bytes}" } else { "{msg} {bytes}" };
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = total_bytes.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear)
}

//! The progress bar, drawn on stderr when that is a terminal.

use std::ops::ControlFlow;

use genseg::Run;
use indicatif::{ProgressBar, ProgressStyle};

const STEPS: u64 = 1000;

/// Runs `work` with a bar that follows the progress it reports. Print through the bar's `suspend`.
pub fn with_bar<R>(task: &'static str, run: &Run<'_>, work: impl FnOnce(&Run<'_>, &ProgressBar) -> R) -> R {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {eta} left")
        .expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style).with_prefix(task);
    let report = |done: f32| {
        bar.set_position((done * STEPS as f32) as u64);
        ControlFlow::Continue(())
    };
    let result = work(&run.with_progress(&report), &bar);
    bar.finish_and_clear();
    result
}

//! Times the first result of a new process against a warm call, on two threads, and reports its peak memory.

mod common;

use std::process::{Command, Stdio};
use std::time::Instant;

use common::{data, median_ms, peak_memory_mb};
use genseg::io::{list_files, read_image};
use genseg::net::NetOptions;
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{Result, Run, Threads};

const PROCESSES: usize = 9;

fn main() -> Result<()> {
    if let [_, model, method] = &std::env::args().collect::<Vec<_>>()[..] {
        println!("{}", serde_json::json!(measure(model, method)?));
        return Ok(());
    }
    println!(
        "| Model, method | Loading | First call | Warm call | First to warm | With loading | Peak memory |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for [model, method] in [["fast", "hierarchy"], ["fast", "dgs"], ["best", "hierarchy"]] {
        let processes = [(); PROCESSES].map(|()| {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child.args([model, method]).stderr(Stdio::inherit()).output().unwrap();
            serde_json::from_slice::<[f64; 4]>(&output.stdout).unwrap()
        });
        let [loading, first, warm, peak] = [0, 1, 2, 3].map(|figure| {
            let mut values = processes.map(|figures| figures[figure]);
            *values.select_nth_unstable_by(PROCESSES / 2, f64::total_cmp).1
        });
        println!(
            "| `{model}`, `{method}` | {loading:.1} ms | {first:.1} ms | {warm:.1} ms | {:.2}× | {:.2}× | {peak:.0} MB |",
            first / warm,
            (loading + first) / warm
        );
    }
    Ok(())
}

/// The milliseconds of loading, of the first call and of a warm one, and the peak memory.
fn measure(model: &str, method: &str) -> Result<[f64; 4]> {
    let image = read_image(&list_files(&data("bsds500/images/val"))?[0])?;
    let mut params = SegmenterParams::default();
    params.method = method.parse().unwrap();
    let start = Instant::now();
    let since_start = || start.elapsed().as_secs_f64() * 1e3;
    let threads = Threads::new(2)?;
    let run = Run::new(&threads);
    let segmenter = Segmenter::load(model, &NetOptions::default(), params, &run)?;
    let loading = since_start();
    let segment = || segmenter.segment(image.view(), Granularity::default(), &run).unwrap();
    segment();
    let first = since_start() - loading;
    Ok([loading, first, median_ms(5, segment), peak_memory_mb()])
}

//! Times `fast` on large JPEGs on two threads, from the file to labels in memory, beside the `image` crate's decoding.

mod common;

use std::process::Command;

use common::{median_ms, peak_memory_mb, peer};
use genseg::io::read_image;
use genseg::net::NetOptions;
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{Run, Threads};

const MEGAPIXELS: [&str; 4] = ["2", "6", "24", "100"];
const RUNS: usize = 5;

fn main() {
    if let [_, path, method] = &std::env::args().collect::<Vec<_>>()[..] {
        return println!("{}", serde_json::json!(measure(path, method)));
    }
    let folder = tempfile::tempdir().unwrap();
    let places =
        [concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sample.jpg"), folder.path().to_str().unwrap()];
    let paths: Vec<String> = peer("segment_files.py", places.iter().chain(&MEGAPIXELS));
    println!(
        "| Megapixels | Method | Decoding | File to labels | Ratio | A megapixel | Peak memory | A megapixel |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (size, method) in [(0, "hierarchy"), (1, "hierarchy"), (2, "hierarchy"), (3, "hierarchy"), (2, "dgs")]
    {
        // A process of its own, so that the peak is this case's.
        let child =
            Command::new(std::env::current_exe().unwrap()).args([&paths[size], method]).output().unwrap();
        let Ok([decoding, whole, peak]) = serde_json::from_slice::<[f64; 3]>(&child.stdout) else {
            panic!("{}", String::from_utf8_lossy(&child.stderr));
        };
        let size: f64 = MEGAPIXELS[size].parse().unwrap();
        println!(
            "| {size} | `{method}` | {decoding:.0} ms | {whole:.0} ms | {:.1}× | {:.1} ms | {peak:.0} MB | {:.1} MB |",
            whole / decoding,
            whole / size,
            peak / size
        );
    }
}

/// The milliseconds of decoding and of everything, and the peak memory.
fn measure(path: &str, method: &str) -> [f64; 3] {
    let threads = Threads::new(2).unwrap();
    let run = Run::new(&threads);
    let mut params = SegmenterParams::default();
    params.method = method.parse().unwrap();
    let segmenter = Segmenter::load("fast", &NetOptions::default(), params, &run).unwrap();
    let decoding = median_ms(RUNS, || image::open(path).unwrap());
    let whole = median_ms(RUNS, || {
        segmenter.segment(read_image(path).unwrap().view(), Granularity::default(), &run).unwrap()
    });
    [decoding, whole, peak_memory_mb()]
}

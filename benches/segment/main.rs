//! Times the whole methods, pixels in to labels out: beside their peers, from a cold start, and on odd inputs.
//!
//! Arguments pick among the tables `peers`, `cold` and `odd`; without any, all are printed.

#[path = "../common/mod.rs"]
mod common;
mod odd;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use common::{data, median_ms, peak_memory_mb};
use genseg::io::{Image, list_files, read_image};
use genseg::net::NetOptions;
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{Run, Threads};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const IMAGES: usize = 4;
const RUNS: usize = 5;
/// The model, the method, and the key and name of its peer.
const CASES: [[&str; 4]; 4] = [
    ["fast", "hierarchy", "graph", "OpenCV graph segmentation"],
    ["fast", "dgs", "crf", "pydensecrf2, the CRF alone"],
    ["fast", "dgs-unary", "crf", "pydensecrf2, the CRF alone"],
    ["best", "hierarchy", "trunk", "PyTorch, the DINOv2 trunk alone"],
];
/// Holds this library and each peer to AVX2. pydensecrf2 uses nothing wider.
const HELD_TO_AVX2: [(&str, &str); 6] = [
    ("GENSEG_SIMD", "avx2"),
    ("OPENCV_CPU_DISABLE", "AVX512F,AVX512-SKX,AVX512-CLX,AVX512-ICL"),
    ("OPENCV_IPP", "avx2"),
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
];

/// What one process measures of one case; times are in milliseconds.
#[derive(Serialize, Deserialize)]
struct Figures {
    loading: f64,
    first_call: f64,
    /// The first image again.
    warm_call: f64,
    mean: f64,
    new_level: f64,
    peak_mb: f64,
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [task, model, method, threads] = &args[..]
        && task == "measure"
    {
        return println!("{}", serde_json::json!(measure(model, method, threads.parse().unwrap())));
    }
    for (name, table) in [("peers", beside_peers as fn()), ("cold", from_cold), ("odd", odd::table)] {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            table();
            println!();
        }
    }
}

fn beside_peers() {
    println!(
        "| Model, method | Threads | SIMD | Time | Peer | Its time | Ratio | A new level | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for (threads, simd, limits) in
        [("2", "widest", &[][..]), ("1", "widest", &[]), ("2", "AVX2", &HELD_TO_AVX2)]
    {
        let mut python = Command::new("python3");
        python.args(["benches/peers/segment.py", threads]).args(photographs()).envs(limits.iter().copied());
        let peers: HashMap<String, f64> = printed(&mut python);
        for [model, method, key, peer] in CASES {
            let Figures { mean, new_level, peak_mb, .. } =
                printed(measuring(model, method, threads).envs(limits.iter().copied()));
            println!(
                "| `{model}`, `{method}` | {threads} | {simd} | {mean:.1} ms | {peer} | {:.1} ms | {:.1}× \
                 | {new_level:.2} ms ({:.1}%) | {peak_mb:.0} MB |",
                peers[key],
                peers[key] / mean,
                100.0 * new_level / mean
            );
        }
    }
}

fn from_cold() {
    println!("| Model, method | Loading | First call | Warm call | First to warm | With loading | Command |");
    println!("|---|---|---|---|---|---|---|");
    let folder = tempfile::tempdir().unwrap();
    for [model, method, ..] in CASES {
        let mut processes: Vec<Figures> =
            (0..3).map(|_| printed(&mut measuring(model, method, "2"))).collect();
        processes.sort_by(|a, b| (a.loading + a.first_call).total_cmp(&(b.loading + b.first_call)));
        let Figures { loading, first_call, warm_call, .. } = processes[1];
        let mut command = Command::new(env!("CARGO_BIN_EXE_genseg"));
        command.args(["segment", "--threads", "2", "--model", model, "--method", method, "-o"]);
        command.arg(folder.path()).arg(&photographs()[0]);
        let whole = median_ms(RUNS, || assert!(command.output().unwrap().status.success()));
        println!(
            "| `{model}`, `{method}` | {loading:.1} ms | {first_call:.1} ms | {warm_call:.1} ms | {:.2}× | {:.2}× \
             | {whole:.0} ms |",
            first_call / warm_call,
            (loading + first_call) / warm_call
        );
    }
}

fn photographs() -> Vec<PathBuf> {
    list_files(&data("bsds500/images/val")).unwrap().into_iter().take(IMAGES).collect()
}

fn load(model: &str, method: &str, run: &Run<'_>) -> Segmenter {
    let mut params = SegmenterParams::default();
    params.method = method.parse().unwrap();
    Segmenter::load(model, &NetOptions::default(), params, run).unwrap()
}

/// A process of its own for one case, so that its start is cold and its peak is its own.
fn measuring(model: &str, method: &str, threads: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["measure", model, method, threads]);
    command
}

fn printed<T: DeserializeOwned>(command: &mut Command) -> T {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)))
}

fn measure(model: &str, method: &str, threads: usize) -> Figures {
    let images: Vec<Image> = photographs().iter().map(|path| read_image(path).unwrap()).collect();
    let start = Instant::now();
    let since_start = || start.elapsed().as_secs_f64() * 1e3;
    let threads = Threads::new(threads).unwrap();
    let run = Run::new(&threads);
    let segmenter = load(model, method, &run);
    let loading = since_start();
    let segment = |image: &Image| segmenter.segment(image.view(), Granularity::default(), &run).unwrap();
    segment(&images[0]);
    let first_call = since_start() - loading;

    let calls: Vec<f64> = images.iter().map(|image| median_ms(RUNS, || segment(image))).collect();
    let new_level = |image: &Image| {
        let analysis = segmenter.analyse(image.view().into(), &run).unwrap();
        median_ms(RUNS, || analysis.labels(Granularity::Level(0.3), &run).unwrap())
    };
    Figures {
        loading,
        first_call,
        warm_call: calls[0],
        mean: calls.iter().sum::<f64>() / IMAGES as f64,
        new_level: images.iter().map(new_level).sum::<f64>() / IMAGES as f64,
        peak_mb: peak_memory_mb(),
    }
}

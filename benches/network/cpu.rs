//! A pass on the CPU. Each case runs in a process of its own, which starts cold and picks its instruction set once.

use std::process::{Command, Stdio};
use std::time::Instant;

use genseg::ndarray::ArrayD;
use genseg::net::Device;
use genseg::{ImageView, Result, Run, Threads};
use serde::{Deserialize, Serialize};

use crate::{Bench, SMALL, common, outputs, relative_error};

/// The relative error allowed against PyTorch in single precision.
const TOLERANCE: f32 = 5e-3;

/// Times are in milliseconds.
#[derive(Serialize, Deserialize)]
struct Figures {
    loading: f64,
    first: f64,
    warm: f64,
    error: f32,
}

pub fn table(bench: &Bench) {
    let peers: Vec<(usize, String, f64)> = bench.peer("cpu");
    let cases = [(2, "widest"), (1, "widest"), (2, "avx2")].map(|(threads, simd)| {
        let child = Command::new(std::env::current_exe().expect("the benchmark has a path"))
            .args(["measure", &bench.model])
            .args([&bench.folder, &bench.trunk_folder])
            .arg(threads.to_string())
            .env("GENSEG_SIMD", simd)
            .stderr(Stdio::inherit())
            .output();
        let figures = serde_json::from_slice::<Figures>(&child.expect("the benchmark starts").stdout);
        (format!("`{}` | {threads} | {simd}", bench.model), threads, figures.expect("the case ran"))
    });
    // ONNX Runtime has no setting that holds it to AVX2, so the peers always use their widest.
    println!(
        "\n| Model | Threads | Our SIMD | Peer | genseg, ms | Peer, ms | Ratio |\n|---|---|---|---|---|---|---|"
    );
    for (case, threads, Figures { warm, .. }) in &cases {
        for (_, peer, theirs) in peers.iter().filter(|peer| peer.0 == *threads) {
            println!("| {case} | {peer} | {warm:.1} | {theirs:.1} | {:.2} |", theirs / warm);
        }
    }
    println!(
        "\n| Model | Threads | SIMD | Loading, ms | First pass, ms | First / warm | Both / warm | Off PyTorch by |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (case, _, Figures { loading, first, warm, error }) in &cases {
        let (alone, both) = (first / warm, (loading + first) / warm);
        println!("| {case} | {loading:.1} | {first:.1} | {alone:.2} | {both:.2} | {error:.1e} |");
        assert!(*error <= TOLERANCE, "the outputs are off by more than {TOLERANCE}");
    }
}

/// Prints the [`Figures`] of this process.
pub fn measure(bench: &Bench, threads: usize) -> Result<()> {
    let read = |name: &str| std::fs::read(bench.folder.join(name)).expect("the file was written");
    let (threads, rgb) = (Threads::new(threads)?, read("rgb"));
    let (run, image) = (Run::new(&threads), ImageView::rgb(&rgb, SMALL)?);
    let start = Instant::now();
    let net = bench.load(Device::Cpu, false, &run)?;
    let loading = start.elapsed().as_secs_f64() * 1e3;
    let found = net.represent(image, &run)?;
    let first = start.elapsed().as_secs_f64() * 1e3 - loading;
    let runs = ((1500.0 / first) as usize).clamp(3, 31);
    let warm = common::median_ms(runs, || net.represent(image, &run).expect("the network runs"));

    let expected = [0, 1, 2].map(|index| {
        let values = bytemuck::pod_collect_to_vec(&read(&format!("output{index}")));
        ArrayD::from_shape_vec(outputs(&found)[index].shape(), values).expect("the peer's shapes are ours")
    });
    let error = relative_error(&found, expected.each_ref().map(|values| values.view()));
    println!("{}", serde_json::json!(Figures { loading, first, warm, error }));
    Ok(())
}

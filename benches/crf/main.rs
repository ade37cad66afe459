//! Times `DenseCrf` beside pydensecrf2, lattice construction included, and compares their memory and labels.
//!
//! `cargo bench --bench crf -- [FILTER] [--no-peer]` runs the cases whose name contains `FILTER`.

#[path = "../common/mod.rs"]
mod common;
mod inputs;

use std::path::Path;
use std::process::{Command, Stdio};

use genseg::crf::{DenseCrf, Grid, Kernel, Unary, channels_last};
use genseg::ndarray::{ArrayD, Axis, IxDyn};
use genseg::{Run, Size, Threads, io};
use inputs::{SMALL, energies, mosaic, phantom};
use serde::{Deserialize, Serialize};

const LARGE: &[usize] = &[1080, 1920];
const VOLUME: &[usize] = &[64, 128, 128];
const CASES: [(&[usize], usize); 7] =
    [(SMALL, 2), (SMALL, 21), (SMALL, 100), (LARGE, 2), (LARGE, 21), (LARGE, 100), (VOLUME, 4)];

#[derive(Serialize, Deserialize)]
struct Figures {
    /// On two threads and on one; the peer has only one.
    ms: Vec<f64>,
    /// How far one call raises the peak above what the inputs take.
    mb: f64,
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [flag, folder] = &args[..]
        && flag == "--measure"
    {
        return println!("{}", serde_json::to_string(&measure(Path::new(folder))).unwrap());
    }
    let filter = args.iter().find(|arg| !arg.starts_with("--")).map_or("", String::as_str);
    println!(
        "| Case | pydensecrf2 | 2 threads | Ratio | 1 thread | Ratio | Its memory | Ours | Labels agree |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (shape, labels) in CASES {
        let sides: Vec<_> = shape.iter().rev().map(usize::to_string).collect();
        let name = format!("{}, {labels} labels", sides.join("x"));
        if name.contains(filter) {
            println!(
                "| {} | {} |",
                name.replace('x', "×"),
                compare(shape, labels, !args.contains(&"--no-peer".into()))
            );
        }
    }
    if "forms".contains(filter) {
        time_forms();
    }
}

/// Times the other forms of input and output, on two threads.
fn time_forms() {
    const LABELS: usize = 21;
    let (guide, planar) = (mosaic(SMALL[0], SMALL[1]), energies(SMALL, LABELS));
    let mut planar_probabilities = (-&planar).exp();
    planar_probabilities /= &planar_probabilities.sum_axis(Axis(0));
    let packed = |planar: &ArrayD<f32>| channels_last(planar.view()).as_standard_layout().into_owned();
    let (energies, probabilities) = (packed(&planar), packed(&planar_probabilities));

    let threads = Threads::new(2).unwrap();
    let (run, iterations) = (Run::new(&threads), DenseCrf::DEFAULT_ITERATIONS);
    let build = || {
        DenseCrf::new(Grid::image(Size::new(SMALL[1], SMALL[0])), &Kernel::defaults(guide.view()), &run)
            .unwrap()
    };
    let (crf, unary) = (build(), Unary::energies(energies.view()));
    let hard = crf.labels(&unary, 0, &run).unwrap();

    println!("\n| 481×321, {LABELS} labels | 2 threads |\n|---|--:|");
    let report = |form: &str, ms: f64| println!("| {form} | {ms:.1} ms |");
    for (form, unary) in [
        ("Energies, labels last", unary.clone()),
        ("Energies, labels first", Unary::energies(channels_last(planar.view()))),
        ("Probabilities, labels last", Unary::probabilities(probabilities.view())),
        ("Probabilities, labels first", Unary::probabilities(channels_last(planar_probabilities.view()))),
        ("Hard labels", Unary::labels(hard.view(), LABELS, 0.7, None)),
    ] {
        report(form, common::median_ms(15, || build().labels(&unary, iterations, &run).unwrap()));
    }
    report(
        "Energies, marginals out",
        common::median_ms(15, || build().marginals(&unary, iterations, &run).unwrap()),
    );
    report(
        "Energies, kernels reused",
        common::median_ms(15, || crf.labels(&unary, iterations, &run).unwrap()),
    );
}

fn compare(shape: &[usize], labels: usize, with_peer: bool) -> String {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let guide = if let [height, width] = *shape { mosaic(height, width) } else { phantom(shape) };
    io::write_npy(&folder.join("guide.npy"), guide.view()).unwrap();
    let energies = energies(shape, labels);
    io::write_npy(&folder.join("energies.npy"), channels_last(energies.view())).unwrap();

    // A process of its own, so that its peak memory is this case's.
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.arg("--measure").arg(folder).stderr(Stdio::inherit()).output().unwrap();
    let Figures { ms, mb } = serde_json::from_slice(&output.stdout).unwrap();
    let (two, one) = (ms[0], ms[1]);
    if !with_peer {
        return format!("| {two:.1} ms | | {one:.1} ms | | | {mb:.0} MB |");
    }

    io::write_npy(&folder.join("energies.npy"), energies.view()).unwrap();
    let read = || io::read_npy::<u32, IxDyn>(&folder.join("labels.npy")).unwrap();
    let ours = read();
    let peer: Figures = common::peer("crf.py", [Path::new("time"), folder]);
    let agree = 100.0 * ours.iter().zip(&read()).filter(|(a, b)| a == b).count() as f64 / ours.len() as f64;
    let (peer_ms, peer_mb) = (peer.ms[0], peer.mb);
    format!(
        "{peer_ms:.0} ms | {two:.1} ms | {:.1} | {one:.1} ms | {:.1} | {peer_mb:.0} MB | {mb:.0} MB | {agree:.3}%",
        peer_ms / two,
        peer_ms / one
    )
}

fn measure(folder: &Path) -> Figures {
    let guide: ArrayD<u8> = io::read_npy(&folder.join("guide.npy")).unwrap();
    let energies: ArrayD<f32> = io::read_npy(&folder.join("energies.npy")).unwrap();
    let grid = match *guide.shape() {
        [height, width, _] => Grid::image(Size::new(width, height)),
        [depth, height, width, _] => Grid::volume([depth, height, width], [1.0; 3]),
        _ => unreachable!("the cases are images and volumes"),
    };
    let refine = |threads: &Threads| {
        let run = Run::new(threads);
        let crf = DenseCrf::new(grid, &Kernel::defaults(guide.view()), &run).unwrap();
        crf.labels(&Unary::energies(energies.view()), DenseCrf::DEFAULT_ITERATIONS, &run).unwrap()
    };
    let pools = [Threads::new(2).unwrap(), Threads::single()];
    let before = common::peak_memory_mb();
    let labels = refine(&pools[0]);
    let mb = common::peak_memory_mb() - before;
    io::write_npy(&folder.join("labels.npy"), labels.view()).unwrap();
    // Short calls are repeated more, so that one burst of noise cannot move their median.
    let runs = (30_000_000 / energies.len()).clamp(3, 41);
    Figures { ms: pools.iter().map(|threads| common::median_ms(runs, || refine(threads))).collect(), mb }
}

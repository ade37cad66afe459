//! The cost of calling from C++: the same work through genseg.hpp and the shared library, and from Rust, in turn.
#![allow(unsafe_code, reason = "it calls a C++ module")]

mod common;

use std::hint::black_box;
use std::time::Instant;

use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
use genseg::ndarray::Array3;
use genseg::net::NetOptions;
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{ImageView, Run, Size, Threads};
use image::imageops::FilterType;

type Segment = unsafe extern "C" fn(*const u8, usize, usize, *mut u32);
type Refine = unsafe extern "C" fn(*const u8, usize, usize, *const f32, usize, *mut u32);
type LongestStep = unsafe extern "C" fn(*const u8, usize, usize) -> f64;

const LABELS: usize = 21;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module = common::compile_cpp("benches/capi_host.cpp", &["-shared", "-fPIC"]);
    // SAFETY: the module is the one just built, and the three types are those in capi_host.cpp.
    let (segment, refine, longest_step): (Segment, Refine, LongestStep) = unsafe {
        let module = Box::leak(Box::new(libloading::Library::new(module)?));
        (*module.get("segment")?, *module.get("refine")?, *module.get("longest_step_ms")?)
    };

    let threads = Threads::new(2)?;
    let run = &Run::new(&threads);
    let segmenter = Segmenter::load("fast", &NetOptions::default(), SegmenterParams::default(), run)?;
    let photo = image::open("examples/sample.jpg")?;
    let sized = |Size { width, height }| {
        photo.resize_exact(width as u32, height as u32, FilterType::Triangle).into_rgb8()
    };

    println!(
        "| Call, on two threads | Rust | C++ | Overhead | Longest wait for a cancel |\n|---|--:|--:|--:|--:|"
    );
    for (size, pairs) in [(Size::new(481, 321), 201), (Size::new(4000, 3000), 41)] {
        let rgb = sized(size);
        let image = ImageView::rgb(&rgb, size)?;
        let rust = || {
            segmenter
                .segment(image, Granularity::default(), run)
                .unwrap()
                .into_array()
                .into_raw_vec_and_offset()
                .0
        };
        // SAFETY: `rgb` has this size, and `compare` passes null or room for its labels.
        let cpp = |labels| unsafe { segment(rgb.as_ptr(), size.width, size.height, labels) };
        let row = compare(pairs, rust, cpp);
        // SAFETY: as above.
        let wait = median((0..5).map(|_| unsafe { longest_step(rgb.as_ptr(), size.width, size.height) }));
        println!("| Segment {size} | {row} | {wait:.0} ms |");
    }

    let size = Size::new(481, 321);
    let rgb = sized(size);
    let image = ImageView::rgb(&rgb, size)?;
    let regions = segmenter.segment(image, Granularity::Regions(LABELS), run)?.into_array();
    let logits = Array3::from_shape_fn((size.height, size.width, LABELS), |(y, x, label)| {
        f32::from(regions[[y, x]] as usize == label)
    });
    let rust = || {
        let crf = DenseCrf::new(Grid::image(size), &Kernel::defaults(image.to_rgb8().unwrap().view()), run)
            .unwrap();
        crf.labels(&Unary::logits(logits.view()), DenseCrf::DEFAULT_ITERATIONS, run)
            .unwrap()
            .into_raw_vec_and_offset()
            .0
    };
    // SAFETY: `rgb` and `logits` have this size, and `compare` passes null or room for their labels.
    let cpp =
        |labels| unsafe { refine(rgb.as_ptr(), size.width, size.height, logits.as_ptr(), LABELS, labels) };
    println!("| Dense CRF {size}, {LABELS} labels | {} | |", compare(201, rust, cpp));
    Ok(())
}

/// Checks that both sides give the same labels, and returns three cells: their times, and the overhead.
/// That is the median over pairs of neighbouring calls, so that a change in the machine's load cancels out.
fn compare(pairs: usize, rust: impl Fn() -> Vec<u32>, cpp: impl Fn(*mut u32)) -> String {
    let expected = rust();
    let mut found = vec![u32::MAX; expected.len()];
    cpp(found.as_mut_ptr());
    assert!(found == expected, "C++ and Rust give different labels");

    let sides: [&dyn Fn(); 2] = [&|| drop(black_box(rust())), &|| cpp(std::ptr::null_mut())];
    let mut times = vec![[0.0; 2]; pairs];
    for (pair, times) in times.iter_mut().enumerate() {
        for side in [pair % 2, 1 - pair % 2] {
            let start = Instant::now();
            sides[side]();
            times[side] = start.elapsed().as_secs_f64() * 1e3;
        }
    }
    let [rust, cpp] = [0, 1].map(|side| median(times.iter().map(|pair| pair[side])));
    let ratio = median(times.iter().map(|[rust, cpp]| cpp / rust));
    format!("{rust:.1} ms | {cpp:.1} ms | {:+.1}%", 100.0 * (ratio - 1.0))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

//! Times proposals and detection against plain segmentation with the same model, on photographs of VOC 2007.
//!
//!     GENSEG_DATA=DIR cargo bench --bench detect

mod common;

use std::sync::Arc;

use common::{data, median_ms, peak_memory_mb};
use genseg::io::objects::Dataset;
use genseg::io::read_image;
use genseg::net::{NetOptions, RepresentationNet};
use genseg::proposals::{Mask, SceneBuilder};
use genseg::sds::{Detector, DetectorParams, builtin_weights};
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{Result, Run, Threads};

const IMAGES: usize = 8;
const ROUNDS: usize = 5;
const TASKS: [&str; 4] =
    ["Segment with `best`", "1,000 proposals", "1,000 proposals as run lengths", "Detect, with run lengths"];

fn main() -> Result<()> {
    let threads = Threads::new(0)?;
    let run = &Run::new(&threads);
    let network = Arc::new(RepresentationNet::load(SceneBuilder::MODEL, &NetOptions::default(), run)?);
    let segmenter = Segmenter::new(network.clone(), SegmenterParams::default())?;
    let (builder, detector) = (
        SceneBuilder::new(network)?,
        Detector::from_weights(&builtin_weights()?, DetectorParams::default())?,
    );
    let encode = |mask: Mask| mask.pixels().to_rle();

    let mut means = [0.0; TASKS.len()];
    for annotated in &Dataset::read_voc(&data("voc2007"), Some("val"))?.images[..IMAGES] {
        let image = read_image(&annotated.file)?;
        let scene = || builder.build(image.view(), run).expect("a scene");
        let propose = || detector.proposer().propose(&scene(), 1000, run).expect("proposals");
        let detect = || detector.detect(&scene(), run).expect("detections");
        let tasks: [&dyn Fn(); TASKS.len()] = [
            &|| drop(segmenter.segment(image.view(), Granularity::default(), run).expect("regions")),
            &|| drop(propose()),
            &|| drop(threads.map(propose(), |found| encode(found.mask))),
            &|| drop(threads.map(detect(), |found| encode(found.mask))),
        ];
        // The tasks take turns, and each keeps its shortest time: other load on a machine only ever adds.
        let mut times = [f64::MAX; TASKS.len()];
        for _ in 0..ROUNDS {
            times.iter_mut().zip(tasks).for_each(|(time, task)| *time = time.min(median_ms(1, task)));
        }
        means.iter_mut().zip(times).for_each(|(mean, time)| *mean += time / IMAGES as f64);
    }
    println!("| {} threads, mean of {IMAGES} images | ms | Ratio |\n|---|---|---|", threads.count());
    for (task, mean) in TASKS.iter().zip(means) {
        println!("| {task} | {mean:.0} | {:.2} |", mean / means[0]);
    }
    println!("\nPeak memory: {:.0} MB", peak_memory_mb());
    Ok(())
}

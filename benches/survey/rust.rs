//! The worker that calls the library from Rust. `host.cpp` does the same from C++.

use std::hint::black_box;
use std::io::sink;
use std::path::Path;
use std::sync::Arc;

use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
use genseg::export::{polygons, summarize, write_coco, write_csv, write_geojson, write_svg};
use genseg::hierarchy::{Hierarchy, HierarchyBuilder, Source};
use genseg::io::{read_image, read_npy};
use genseg::ndarray::{Array2, Array3};
use genseg::net::{NetOptions, RepresentationNet};
use genseg::proposals::SceneBuilder;
use genseg::sds::{Detector, DetectorParams, builtin_weights};
use genseg::seeds::{DgsParams, LikelihoodModel, SeedGenerator, SeedMerger};
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{ImageView, Result, Run, Threads, viz};

use crate::worker::shortest_ms;

pub fn serve(task: &str, model: &str) -> Result<()> {
    let network = RepresentationNet::load(model, &NetOptions::default(), &Run::new(&Threads::single()))?;
    let network = Arc::new(network);
    for request in std::io::stdin().lines().map(Result::unwrap) {
        let (threads, path) = request.split_once(' ').unwrap();
        let threads = Threads::new(threads.parse().unwrap())?;
        let array = Path::new(path).with_added_extension("npy");
        println!("{}", time(task, &network, read_image(path)?.view(), &array, &Run::new(&threads))?);
    }
    Ok(())
}

fn repeated<R>(mut work: impl FnMut() -> Result<R>) -> Result<f64> {
    Ok(shortest_ms(|| drop(black_box(work().unwrap()))))
}

fn time(
    task: &str,
    network: &Arc<RepresentationNet>,
    image: ImageView<'_>,
    array: &Path,
    run: &Run<'_>,
) -> Result<f64> {
    let mut params = SegmenterParams::default();
    params.method = task.parse().unwrap_or_default();
    let segmenter = Segmenter::new(network.clone(), params)?;
    match task {
        "hierarchy" | "dgs" | "dgs-unary" => {
            repeated(|| segmenter.segment(image, Granularity::default(), run))
        }
        "network" => repeated(|| network.represent(image, run)),
        "seeds" | "merge" | "likelihoods" => time_stage(task, network, image, run),
        "crf" => {
            let logits: Array3<f32> = read_npy(array)?;
            repeated(|| {
                let rgb = image.to_rgb8()?;
                let crf = DenseCrf::new(Grid::image(image.size()), &Kernel::defaults(rgb.view()), run)?;
                crf.labels(&Unary::logits(logits.view()), DenseCrf::DEFAULT_ITERATIONS, run)
            })
        }
        "linkage" => {
            let edges: Array2<f32> = read_npy(array)?;
            repeated(|| HierarchyBuilder::default().build(Source::edges(edges.view()), run))
        }
        "cut" => {
            let hierarchy = segmenter.hierarchy(image, run)?;
            repeated(|| hierarchy.cut(Hierarchy::DEFAULT_LEVEL))
        }
        "contours" => repeated(|| segmenter.hierarchy(image, run)?.contour_map(run)),
        "exports" => repeated(|| export(&segmenter.hierarchy(image, run)?, image, run)),
        "propose" | "detect" => {
            let builder = SceneBuilder::new(network.clone())?;
            let detector = Detector::from_weights(&builtin_weights()?, DetectorParams::default())?;
            match task {
                "propose" => repeated(|| detector.proposer().propose(&builder.build(image, run)?, 1000, run)),
                _ => repeated(|| detector.detect(&builder.build(image, run)?, run)),
            }
        }
        _ => panic!("no task is named {task}"),
    }
}

fn time_stage(task: &str, network: &RepresentationNet, image: ImageView<'_>, run: &Run<'_>) -> Result<f64> {
    let (params, seen) = (DgsParams::of_model(network.weights())?, network.represent(image, run)?);
    let generator = SeedGenerator::new(params.generator)?;
    let merger = SeedMerger::new(params.merger)?.with_classifier(network.weights())?;
    let likelihoods = LikelihoodModel::new(params.likelihood)?;
    let seeds = generator.generate(seen.distance(), None, run)?;
    let merge = || merger.link(&seeds, seen.embedding(), seen.edges(), None, run)?.merge(0.5);
    let merged = merge()?;
    match task {
        "seeds" => repeated(|| generator.generate(seen.distance(), None, run)),
        "merge" => repeated(merge),
        _ => repeated(|| {
            Ok(likelihoods.evaluate(&merged, seen.embedding(), seen.edges(), None, run)?.most_likely())
        }),
    }
}

/// Every format in memory; the command also compresses the pictures and writes the files.
fn export(hierarchy: &Hierarchy, image: ImageView<'_>, run: &Run<'_>) -> Result<()> {
    let labels = hierarchy.cut(Hierarchy::DEFAULT_LEVEL)?.into_labels();
    let (regions, polygons) = (summarize(&labels, image)?, polygons(&labels));
    write_coco(&mut sink(), "image", &labels, &regions).unwrap();
    write_geojson(&mut sink(), &polygons, &regions).unwrap();
    write_svg(&mut sink(), labels.size(), &polygons, &regions).unwrap();
    write_csv(&mut sink(), &regions).unwrap();
    black_box((viz::mean_colours(&labels, image)?, viz::overlay(&labels, image, run.threads())?));
    black_box(viz::viewer(hierarchy, image, "image", Hierarchy::DEFAULT_LEVEL, run.threads())?);
    Ok(())
}

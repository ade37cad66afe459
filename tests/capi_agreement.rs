//! C++ gets exactly what Rust gets, from every stage.
#![cfg(all(feature = "capi", feature = "builtin-weights", feature = "io"))]

use std::process::Command;
use std::sync::Arc;

use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
use genseg::hierarchy::{HierarchyBuilder, Source};
use genseg::net::{NetOptions, RepresentationNet};
use genseg::seeds::{DgsParams, LikelihoodModel, SeedGenerator, SeedMerger};
use genseg::segmenter::{Granularity, Method, Segmenter, SegmenterParams};
use genseg::{Run, Threads};

const PHOTO: &str = "examples/sample.jpg";

#[test]
#[ignore = "GENSEG_CPP_RESULTS must name the program built from tests/c_api/results.cpp; .ci/c-quick does that"]
fn cpp_gets_what_rust_gets() -> genseg::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let program = std::env::var_os("GENSEG_CPP_RESULTS").expect("GENSEG_CPP_RESULTS is set");
    let status = Command::new(program).args([PHOTO, "models/fast.safetensors"]).arg(folder.path()).status();
    assert!(status.unwrap().success());
    let compare = |name: &str, expected: &[u8]| {
        assert!(std::fs::read(folder.path().join(name)).unwrap() == expected, "`{name}` differs");
    };
    let integers = |name: &str, expected: &[u32]| compare(name, bytemuck::cast_slice(expected));
    let floats = |name: &str, expected: &[f32]| compare(name, bytemuck::cast_slice(expected));

    let (photo, threads) = (genseg::io::read_image(PHOTO)?, Threads::single());
    let (image, run) = (photo.view(), &Run::new(&threads));
    let net = Arc::new(RepresentationNet::load("fast", &NetOptions::default(), run)?);
    let segment = |params, granularity| Segmenter::new(net.clone(), params)?.segment(image, granularity, run);

    let mut params = SegmenterParams::default();
    integers("by-name", segment(params.clone(), Granularity::default())?.as_slice());
    integers("by-path", segment(params.clone(), Granularity::Regions(40))?.as_slice());
    (params.detail, params.min_size) = (0.7, 300);
    for (number, method) in [Method::Hierarchy, Method::Dgs, Method::DgsUnary].into_iter().enumerate() {
        params.method = method;
        integers(&format!("method-{number}"), segment(params.clone(), Granularity::Level(0.3))?.as_slice());
    }

    let (weights, seen) = (net.weights(), net.represent(image, run)?);
    floats("embedding", seen.embedding().values().as_slice().unwrap());
    let builder = HierarchyBuilder::default().with_weights(weights)?;
    let hierarchy = builder.build(Source::representation(image, &seen), run)?;
    floats("contours", hierarchy.contour_map(run)?.as_slice().unwrap());
    floats("mean", hierarchy.region(7)?.embedding);

    let DgsParams { generator, merger, likelihood, .. } = DgsParams::of_model(weights)?;
    let seeds = SeedGenerator::new(generator)?.generate(seen.distance(), None, run)?;
    let merger = SeedMerger::new(merger)?.with_classifier(weights)?;
    let merged = merger.link(&seeds, seen.embedding(), seen.edges(), None, run)?.merge(0.5)?;
    let likelihoods =
        LikelihoodModel::new(likelihood)?.evaluate(&merged, seen.embedding(), seen.edges(), None, run)?;
    let crf = DenseCrf::new(Grid::image(image.size()), &Kernel::defaults(image.to_rgb8()?.view()), run)?;
    let probabilities = likelihoods.probabilities(run)?;
    let labels =
        crf.labels(&Unary::probabilities(probabilities.view()), DenseCrf::DEFAULT_ITERATIONS, run)?;
    integers("seeds", seeds.as_slice());
    integers("merged", merged.as_slice());
    integers("crf", labels.as_slice().unwrap());
    Ok(())
}

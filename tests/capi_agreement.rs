//! C++ gets exactly what Rust gets, from every stage.
#![cfg(all(feature = "capi", feature = "builtin-weights", feature = "io"))]

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
use genseg::hierarchy::{HierarchyBuilder, Source};
use genseg::net::{NetOptions, RepresentationNet};
use genseg::proposals::{Proposal, SceneBuilder};
use genseg::sds::{Detection, Detector, DetectorParams, Refinement, Scoring, builtin_weights};
use genseg::seeds::{DgsParams, LikelihoodModel, SeedGenerator, SeedMerger};
use genseg::segmenter::{Granularity, Method, Segmenter, SegmenterParams};
use genseg::{LabelMap, Run, Threads};

const PHOTO: &str = "examples/sample.jpg";

/// What a program of tests/c_api wrote. `GENSEG_CPP_TESTS` names the folder where those are built.
struct FromCpp(tempfile::TempDir);

impl FromCpp {
    fn run(program: &str, arguments: &[&str]) -> Self {
        let built = std::env::var_os("GENSEG_CPP_TESTS").expect("GENSEG_CPP_TESTS is set");
        let folder = tempfile::tempdir().unwrap();
        let status =
            Command::new(Path::new(&built).join(program)).arg(folder.path()).args(arguments).status();
        assert!(status.unwrap().success());
        Self(folder)
    }

    fn expect<'a, T: bytemuck::Pod>(&self, name: &str, values: impl IntoIterator<Item = &'a T>) {
        let expected: Vec<u8> = values.into_iter().flat_map(bytemuck::bytes_of).copied().collect();
        assert!(std::fs::read(self.0.path().join(name)).unwrap() == expected, "`{name}` differs");
    }

    fn expect_objects(&self, name: &str, objects: &[Detection]) {
        let numbers =
            objects.iter().flat_map(|object| std::iter::once(object.class).chain(object.mask.superpixels()));
        self.expect(name, &numbers.map(|number| number as u32).collect::<Vec<_>>());
        self.expect(&format!("{name}-scores"), objects.iter().map(|object| &object.score));
    }
}

#[test]
#[ignore = "needs the C++ programs; .ci/c-quick builds them and runs this"]
fn regions_agree() -> genseg::Result<()> {
    let cpp = FromCpp::run("results", &[PHOTO, "models/fast.safetensors"]);
    let (photo, threads) = (genseg::io::read_image(PHOTO)?, Threads::single());
    let (image, run) = (photo.view(), &Run::new(&threads));
    let net = Arc::new(RepresentationNet::load("fast", &NetOptions::default(), run)?);
    let segment = |params, granularity| Segmenter::new(net.clone(), params)?.segment(image, granularity, run);

    let mut params = SegmenterParams::default();
    cpp.expect("by-name", segment(params.clone(), Granularity::default())?.as_slice());
    cpp.expect("by-path", segment(params.clone(), Granularity::Regions(40))?.as_slice());
    (params.detail, params.min_size) = (0.7, 300);
    for (number, method) in [Method::Hierarchy, Method::Dgs, Method::DgsUnary].into_iter().enumerate() {
        params.method = method;
        cpp.expect(&format!("method-{number}"), segment(params.clone(), Granularity::Level(0.3))?.as_slice());
    }

    let (weights, seen) = (net.weights(), net.represent(image, run)?);
    cpp.expect("embedding", seen.embedding().values());
    let builder = HierarchyBuilder::default().with_weights(weights)?;
    let hierarchy = builder.build(Source::representation(image, &seen), run)?;
    cpp.expect("contours", hierarchy.contour_map(run)?.view());
    cpp.expect("mean", hierarchy.region(7)?.embedding);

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
    cpp.expect("seeds", seeds.as_slice());
    cpp.expect("merged", merged.as_slice());
    cpp.expect("crf", labels.view());
    Ok(())
}

#[test]
#[ignore = "needs the C++ programs and the hub; .ci/c-full builds them and runs this"]
fn objects_agree() -> genseg::Result<()> {
    let cpp = FromCpp::run("object_results", &[PHOTO]);
    let (photo, threads) = (genseg::io::read_image(PHOTO)?, Threads::single());
    let run = &Run::new(&threads);
    let net = RepresentationNet::load(SceneBuilder::MODEL, &NetOptions::default(), run)?;
    let scene = SceneBuilder::new(net.into())?.build(photo.view(), run)?;
    let detector = Detector::from_weights(&builtin_weights()?, DetectorParams::default())?;

    let classless = |Proposal { mask, score, .. }| Detection { mask, class: LabelMap::NONE as usize, score };
    let proposals: Vec<_> =
        detector.proposer().propose(&scene, 50, run)?.into_iter().map(classless).collect();
    let masks: Vec<_> = proposals.iter().map(|proposal| proposal.mask.clone()).collect();
    cpp.expect_objects("proposals", &proposals);
    cpp.expect("pixels", &masks[0].pixels().to_array().mapv(u8::from));
    cpp.expect_objects("detections", &detector.detect(&scene, run)?);
    cpp.expect("features", &detector.features(&scene, &masks, run)?);
    cpp.expect("classes", &detector.classify(&scene, &masks, run)?);

    let mut params = DetectorParams::default();
    (params.refinement, params.scoring) = (Refinement::TopDown, Scoring::Svm);
    let papers = Detector::from_weights(&builtin_weights()?, params)?;
    let cats = [0, 9].map(|index| Detection { class: 7, ..proposals[index].clone() });
    cpp.expect_objects("refined", &papers.refine(&scene, &cats, run)?);
    cpp.expect("margins", &papers.classify(&scene, &cats.map(|cat| cat.mask), run)?);
    Ok(())
}

//! The stages of the method `dgs`, alone and chained, on scenes whose segments are known.

mod scene;

use std::cell::Cell;
use std::ops::ControlFlow;

use genseg::ndarray::{Array2, Array3, Axis, s};
use genseg::seeds::{
    Dgs, DgsParams, GeneratorParams, LikelihoodModel, LikelihoodParams, MergerParams, SeedGenerator,
    SeedMerger, SeedSource,
};
use genseg::{Embedding, Error, LabelMap, Precision, Representation, Run, Size, Threads, Weights};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use scene::Scene;

const NONE: u32 = LabelMap::NONE;

fn alone<R>(work: impl FnOnce(&Run<'_>) -> R) -> R {
    work(&Run::new(&Threads::single()))
}

fn dgs(change: impl FnOnce(&mut DgsParams)) -> Dgs {
    let mut params = DgsParams::default();
    change(&mut params);
    Dgs::new(params).unwrap()
}

/// The share of the pixels that lie in the commonest segment of their region.
fn purity(regions: &LabelMap, segments: &LabelMap) -> f64 {
    let mut shared = Array2::<usize>::zeros((regions.count(), segments.count()));
    for (&region, &segment) in
        regions.as_slice().iter().zip(segments.as_slice()).filter(|pair| *pair.0 != NONE)
    {
        shared[[region as usize, segment as usize]] += 1;
    }
    shared.fold_axis(Axis(1), 0, |&most, &pixels| most.max(pixels)).sum() as f64 / shared.sum() as f64
}

/// Checks that regions cover exactly the mask, are numbered in reading order, and are 4-connected.
fn assert_valid(labels: &LabelMap, mask: &Array2<bool>) {
    assert_eq!(labels.view().mapv(|label| label != NONE), mask);
    assert_eq!(*labels, LabelMap::from_labels(labels.view()));
    let (view, mut seen, mut pieces) = (labels.view(), mask.mapv(|inside| !inside), 0);
    for (start, label) in view.indexed_iter() {
        pieces += usize::from(!seen[start]);
        let mut open = vec![start];
        while let Some((y, x)) = open.pop() {
            if view.get((y, x)) == Some(label) && !std::mem::replace(&mut seen[[y, x]], true) {
                open.extend([(y + 1, x), (y, x + 1), (y.wrapping_sub(1), x), (y, x.wrapping_sub(1))]);
            }
        }
    }
    assert_eq!(pieces, labels.count());
}

#[test]
fn erosion_closes_a_gap_and_keeps_a_narrow_segment() {
    // A wall with a door down column 30, and a closed strip beyond column 54.
    let distance = Array2::from_shape_fn((40, 60), |(y, x)| {
        let to_wall = (x as f32 - 30.0).hypot((6.0 - (y as f32 - 20.0).abs()).max(0.0));
        to_wall.min((x as f32 - 54.0).abs())
    });
    let seeds =
        |params| alone(|run| SeedGenerator::new(params)?.generate(distance.view(), None, run)).unwrap();
    let eroded = seeds(GeneratorParams::default());
    assert_eq!(eroded.count(), 3);
    let mut found = [10, 42, 58].map(|x| eroded.view()[[20, x]]);
    found.sort_unstable();
    assert_eq!(found, [0, 1, 2]);

    let mut params = GeneratorParams::default();
    params.radii.clear();
    assert_eq!(seeds(params.clone()).count(), 2);
    params.max_seeds = 1;
    assert_eq!([10, 58].map(|x| seeds(params.clone()).view()[[20, x]]), [0, NONE]);
}

#[test]
fn both_sources_put_seeds_inside_every_segment() {
    let Scene { representation, segments, .. } = Scene::new(1, Size::new(120, 90), 7);
    let generator = SeedGenerator::new(GeneratorParams::default()).unwrap();
    for seeds in [
        alone(|run| generator.generate(representation.distance(), None, run)).unwrap(),
        alone(|run| generator.generate_from_edges(representation.edges(), None, run)).unwrap(),
    ] {
        assert!(purity(&seeds, &segments) > 0.999);
        let pixels = || seeds.as_slice().iter().zip(segments.as_slice());
        assert!((0..7).all(|wanted| pixels().any(|(&seed, &segment)| seed != NONE && segment == wanted)));
    }
}

#[test]
fn merging_nests_and_joins_the_seeds_of_a_segment_first() {
    let Scene { representation, segments, .. } = Scene::new(2, Size::new(120, 90), 5);
    let dots = Array2::from_shape_fn((90, 120), |(y, x)| {
        if y % 8 == 0 && x % 8 == 0 && representation.distance()[[y, x]] > 4.0 {
            (y * 120 + x) as u32
        } else {
            NONE
        }
    });
    let seeds = LabelMap::from_labels(dots.view());
    for reweigh in [true, false] {
        let mut params = MergerParams::default();
        (params.reweigh, params.small_share) = (reweigh, 0.0);
        let merger = SeedMerger::new(params).unwrap();
        let linked =
            alone(|run| merger.link(&seeds, representation.embedding(), representation.edges(), None, run))
                .unwrap();
        let merged: Vec<_> = (0..=10).map(|step| linked.merge(step as f32 / 10.0).unwrap()).collect();
        assert_eq!((&merged[0], merged[10].count()), (&seeds, 1));
        assert!(merged.windows(2).all(|pair| purity(&pair[0], &pair[1]) == 1.0));
        assert!(merged.iter().any(|merged| merged.count() == 5 && purity(merged, &segments) == 1.0));
    }
}

#[test]
fn likelihoods_follow_equations_5_to_7() {
    let values = [0.0, 2.0, 3.0, 4.0, 8.0];
    let embedding = Embedding::new(Array3::from_shape_fn((1, 5, 1), |(_, x, _)| values[x]), 1).unwrap();
    let seeds = LabelMap::from_labels(genseg::ndarray::array![[0, 0, NONE, 1, 1]].view());
    let edges = genseg::ndarray::array![[0.0, 1.0, 0.0, 0.0, 0.0]];
    let mut params = LikelihoodParams::default();
    (params.representation_weight, params.geodesic_weight, params.variance_floor) = (0.5, 2.0, 1.0);
    params.reach = 3.0;
    let model = LikelihoodModel::new(params).unwrap();
    let likelihoods = alone(|run| model.evaluate(&seeds, &embedding, edges.view(), None, run)).unwrap();
    let probabilities = alone(|run| likelihoods.probabilities(run)).unwrap();
    // The means are 1 and 6, and the variances 1 and 4. One seed lies across a full edge, one across flat ground.
    let costs: [f32; 2] = [0.5 * 4.0 / 2.0 + 2.0 * 1.0, 0.5 * 9.0 / 5.0 + 2.0 * 0.008];
    let expected = 1.0 / (1.0 + (costs[0] - costs[1]).exp());
    assert!((probabilities[[0, 2, 0]] - expected).abs() < 1e-3, "{probabilities} against {expected}");
    assert!(probabilities.sum_axis(Axis(2)).iter().all(|total| (total - 1.0).abs() < 1e-6));
    assert_eq!(likelihoods.most_likely().as_slice().unwrap(), [0, 0, 1, 1, 1]);
}

#[test]
fn the_chain_recovers_the_segments_on_any_threads() {
    // More segments than the CRF has labels.
    let scene = Scene::new(3, Size::new(240, 170), 24);
    for (source, components) in [(SeedSource::Distance, 0), (SeedSource::Edges, 3)] {
        let dgs = dgs(|params| (params.source, params.smoothing.embedding_components) = (source, components));
        let [one, three] = [1, 3].map(|count| {
            let threads = Threads::new(count).unwrap();
            let run = Run::new(&threads);
            let seeded = dgs.prepare(scene.image(), &scene.representation, None, &run).unwrap();
            assert_eq!(seeded.labels(1.0, &run).unwrap().count(), 1);
            [seeded.labels(0.3, &run).unwrap(), seeded.unary_labels(0.3, &run).unwrap()]
        });
        assert_eq!(one, three);
        for regions in one {
            assert!(purity(&regions, &scene.segments).min(purity(&scene.segments, &regions)) > 0.97);
        }
    }
}

#[test]
fn the_colour_kernel_moves_a_border_onto_the_colour_edge() {
    // The network puts the border after column 29, but the colour changes after column 32.
    let mut scene = Scene::of(Array2::from_shape_fn((40, 60), |(_, x)| u32::from(x >= 30)), 4);
    scene.pixels.fill(20);
    scene.pixels.slice_mut(s![.., 33.., ..]).fill(220);
    let dgs = dgs(|DgsParams { likelihood, smoothing, .. }| {
        (likelihood.representation_weight, likelihood.geodesic_weight) = (0.0, 1.0);
        likelihood.reach = 3.0;
        (smoothing.colour_sigma, smoothing.embedding_components, smoothing.bilateral_weight) =
            (Some(10.0), 0, 10.0);
    });
    alone(|run| {
        let seeded = dgs.prepare(scene.image(), &scene.representation, None, run).unwrap();
        let border = |labels: LabelMap| labels.view().row(20).iter().position(|&label| label == 1);
        assert_eq!(border(seeded.unary_labels(0.3, run).unwrap()), Some(30));
        assert_eq!(border(seeded.labels(0.3, run).unwrap()), Some(33));
    });
}

#[test]
fn noise_of_any_shape_under_any_mask_gives_valid_regions() {
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    for case in 0..120 {
        let shape = [(1, 1), (1, 37), (41, 1), (2, 2), (23, 30)][case % 5];
        let (stride, scale) = (rng.random_range(1..6), [0.0, 1.0, Embedding::MAX_VALUE][case % 3]);
        let cells =
            (usize::div_ceil(shape.0, stride), usize::div_ceil(shape.1, stride), rng.random_range(1..20));
        let embedding =
            Embedding::new(Array3::from_shape_simple_fn(cells, || scale * rng.random::<f32>()), stride);
        let distance = Array2::from_shape_simple_fn(shape, || 4.0 * scale * rng.random::<f32>());
        let edges = Array2::from_shape_simple_fn(shape, || scale.min(1.0) * rng.random::<f32>());
        let representation = Representation::new(embedding.unwrap(), distance, edges).unwrap();
        let scene = Scene { representation, ..Scene::of(Array2::zeros(shape), 0) };
        let mask = Array2::from_shape_simple_fn(shape, || rng.random_bool([1.0, 0.9, 0.5, 0.0][case % 4]));
        let dgs = dgs(|params| {
            params.smoothing.embedding_components = rng.random_range(0..4);
            params.source = if rng.random() { SeedSource::Edges } else { SeedSource::Distance };
            (params.generator.min_area, params.merger.reweigh) = (rng.random_range(0..4), rng.random());
        });
        alone(|run| {
            let seeded = dgs.prepare(scene.image(), &scene.representation, Some(mask.view()), run).unwrap();
            for level in [0.0, 0.4, 1.0] {
                assert_valid(&seeded.labels(level, run).unwrap(), &mask);
                assert_valid(&seeded.unary_labels(level, run).unwrap(), &mask);
            }
        });
    }
}

#[test]
fn bad_input_is_named() {
    let scene = Scene::new(6, Size::new(40, 30), 3);
    let other = Scene::new(6, Size::new(30, 40), 3);
    let (dgs, generator) = (dgs(|_| ()), SeedGenerator::new(GeneratorParams::default()).unwrap());
    let with = |change: fn(&mut DgsParams)| {
        let mut params = DgsParams::default();
        change(&mut params);
        Dgs::new(params).unwrap_err()
    };
    let stored = |name: &str, value: serde_json::Value| {
        let mut weights = Weights::default();
        weights.set_tensor("unrelated", &[1], vec![0.0], Precision::F32);
        weights.set_setting(name, &value);
        Dgs::from_weights(&weights).unwrap_err()
    };
    alone(|run| {
        let prepare = |representation, mask, run| dgs.prepare(scene.image(), representation, mask, run);
        let (wrong_mask, small) = (Array2::from_elem((3, 3), true), run.with_memory_limit(1000));
        for (error, cause) in [
            (prepare(&other.representation, None, run).unwrap_err(), "`representation` is 30×40"),
            (prepare(&scene.representation, Some(wrong_mask.view()), run).unwrap_err(), "`mask` is 3×3"),
            (prepare(&scene.representation, None, &small).unwrap_err(), "memory limit"),
            (
                prepare(&scene.representation, None, run).unwrap().labels(f32::NAN, run).unwrap_err(),
                "`level` is NaN",
            ),
            (generator.generate(Array2::zeros((0, 3)).view(), None, run).unwrap_err(), "`distance`"),
            (
                generator.generate(Array2::from_elem((2, 2), f32::NAN).view(), None, run).unwrap_err(),
                "NaN at [0, 0]",
            ),
            (
                generator
                    .generate_from_edges(Array2::from_elem((2, 2), 255.0).view(), None, run)
                    .unwrap_err(),
                "`edges` is 255",
            ),
            (with(|params| params.generator.radii = vec![1.0; 65]), "`radii` number 65"),
            (with(|params| params.merger.neighbours = 0), "`neighbours` is 0"),
            (with(|params| params.likelihood.geodesic_weight = -1.0), "`geodesic_weight` is -1"),
            (with(|params| params.smoothing.spatial_sigma = 0.0), "`spatial_sigma` is 0"),
            (
                stored("dgs.params", serde_json::json!({"speck_share": 2})),
                "bad weights: setting `dgs.params`",
            ),
            (stored("dgs.classifier.widths", serde_json::json!([2, 1])), "bad weights: `dgs.classifier`"),
        ] {
            assert!(error.to_string().contains(cause), "{error}");
        }
    });
}

#[test]
fn progress_rises_to_1_and_every_report_can_cancel() {
    let (scene, dgs, threads) = (Scene::new(7, Size::new(60, 40), 4), dgs(|_| ()), Threads::single());
    for stop_at in 1.. {
        let (reports, last) = (Cell::new(0), Cell::new(0.0));
        let report = |done: f32| {
            assert!(done >= last.replace(done));
            reports.set(reports.get() + 1);
            if reports.get() == stop_at { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let run = Run::new(&threads).with_progress(&report);
        let seeded = dgs.prepare(scene.image(), &scene.representation, None, &run.part(0.0, 0.5));
        let result = seeded.and_then(|seeded| seeded.labels(0.3, &run.part(0.5, 1.0)));
        if reports.get() < stop_at {
            assert!(result.is_ok() && last.get() == 1.0 && stop_at > 10);
            break;
        }
        assert!(matches!(result, Err(Error::Cancelled)));
    }
}

#[test]
fn each_stage_has_a_picture() {
    let (scene, dgs) =
        (Scene::of(Array2::from_shape_fn((41, 60), |(_, x)| u32::from(x >= 30)), 8), dgs(|_| ()));
    let seeded = alone(|run| dgs.prepare(scene.image(), &scene.representation, None, run)).unwrap();
    let pictures = alone(|run| genseg::viz::stages(&seeded, 0.3, run)).unwrap();
    assert!(pictures.iter().map(|(name, _)| *name).eq(["distance", "seeds", "graph", "unary", "result"]));
    assert!(pictures.iter().all(|(_, picture)| picture.dim() == (41, 60, 3)));
    let (distance, graph) = (&pictures[0].1, &pictures[2].1);
    assert!(distance[[20, 30, 0]] < 20 && distance[[20, 0, 0]] > 128);
    // The one link crosses a boundary, so it is red.
    assert!(matches!(graph.slice(s![20, 30, ..]).to_vec()[..], [255, ..128, 0]));
}

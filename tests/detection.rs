//! Proposals and detection from training to results, on scenes of made-up features.
#![cfg(feature = "train")]

use std::ops::ControlFlow;
use std::sync::LazyLock;

use genseg::eval::instances::{DetectionScores, Object, Objects, ProposalScores};
use genseg::hierarchy::{HierarchyBuilder, Source};
use genseg::ndarray::{Array2, Array3, s};
use genseg::proposals::{PixelMask, Proposer, Scene};
use genseg::sds::{
    Category, Detection, Detector, DetectorParams, Refinement, Scoring, keep_best_of_each_class, suppress,
};
use genseg::train::detector::{Recipe, Variant, train};
use genseg::{Error, ImageView, Run, Size, Threads, Weights};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Images are 12×12 tiles of this many pixels a side, and each tile is a superpixel.
const TILE: usize = 4;
const SIDE: usize = 12 * TILE;
static SINGLE: LazyLock<Threads> = LazyLock::new(Threads::single);
static WEIGHTS: LazyLock<Weights> = LazyLock::new(|| trained(Variant::C, &SINGLE));

fn run() -> Run<'static> {
    Run::new(&SINGLE)
}

/// The first has no objects.
fn classes() -> Vec<Category> {
    [(3, "absent"), (7, "nut"), (9, "bolt")].map(|(id, name)| Category { id, name: name.into() }).into()
}

fn scene_of(edges: &Array2<f32>, features: &Array3<f32>) -> genseg::Result<Scene> {
    let tiles = Array2::from_shape_fn(edges.dim(), |(y, x)| (y / TILE * 12 + x / TILE) as u32);
    let source = Source::edges(edges.view()).with_superpixels(tiles.view());
    Scene::new(&HierarchyBuilder::default().build(source, &run())?, edges.view(), features.view(), &run())
}

/// A rectangle in each of `count` quadrants, whose class shows in a noisy channel of its own.
fn example(seed: usize, count: usize) -> (Scene, Objects) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed as u64);
    let mut features = Array3::from_shape_simple_fn((24, 24, 6), || rng.random_range(-0.3..0.3));
    let (mut owners, mut objects) = (Array2::zeros((SIDE, SIDE)), Vec::new());
    for number in 1..=count {
        let quadrant = (seed + number) % 4;
        let [rows, columns] = [quadrant / 2, quadrant % 2].map(|half| {
            let start = 6 * half + rng.random_range(0..2);
            start * TILE..(start + rng.random_range(3..5)) * TILE
        });
        let class = rng.random_range(1..3);
        let mut shown =
            features.slice_mut(s![rows.start / 2..rows.end / 2, columns.start / 2..columns.end / 2, class]);
        shown += 1.0;
        owners.slice_mut(s![rows, columns]).fill(number);
        objects.push(Object {
            class,
            mask: PixelMask::from_array(owners.mapv(|owner| owner == number).view()).unwrap(),
        });
    }
    let edges = Array2::from_shape_fn((SIDE, SIDE), |(y, x)| {
        let parts = [(y + 1, x), (y, x + 1)]
            .iter()
            .any(|&next| owners.get(next).is_some_and(|&other| other != owners[[y, x]]));
        0.5 * f32::from(parts) + rng.random_range(0.0..0.4)
    });
    (
        scene_of(&edges, &features).unwrap(),
        Objects::new(objects, PixelMask::empty(Size::new(SIDE, SIDE))).unwrap(),
    )
}

fn trained(variant: Variant, threads: &Threads) -> Weights {
    let mut recipe = Recipe::default();
    recipe.variant = variant;
    let weights =
        train(&classes(), 16, |number, _| Ok(example(number, number % 4)), &recipe, &Run::new(threads));
    Weights::from_bytes(&weights.unwrap().to_bytes()).unwrap()
}

fn detector(weights: &Weights, change: impl FnOnce(&mut DetectorParams)) -> Detector {
    let mut params = DetectorParams::default();
    change(&mut params);
    Detector::from_weights(weights, params).unwrap()
}

/// AP^r at 0.7 on images that training has not seen.
fn average_precision(detector: &Detector) -> f64 {
    let images = (100..106).map(|seed| {
        let (scene, truth) = example(seed, 3);
        let found = detector.detect(&scene, &run()).unwrap();
        assert!(found.is_sorted_by(|a, b| a.score >= b.score));
        let objects: Vec<_> =
            found.iter().map(|found| Object { class: found.class + 1, mask: found.mask.pixels() }).collect();
        truth.compare(objects.iter().zip(found.iter().map(|found| found.score.into()))).unwrap()
    });
    DetectionScores::of(&images.collect::<Vec<_>>(), &classes()).ap_r.at_70
}

fn rectangle(
    scene: &Scene,
    rows: std::ops::Range<usize>,
    columns: std::ops::Range<usize>,
) -> genseg::proposals::Mask {
    let inside = Array2::from_shape_fn((SIDE, SIDE), |(y, x)| rows.contains(&y) && columns.contains(&x));
    scene.mask(inside.view()).unwrap()
}

#[test]
fn every_scoring_and_refinement_finds_new_objects() {
    for scoring in [Scoring::Overlap, Scoring::Svm] {
        for refinement in [Refinement::None, Refinement::TopDown, Refinement::Context] {
            let detector =
                detector(&WEIGHTS, |params| (params.scoring, params.refinement) = (scoring, refinement));
            assert_eq!(detector.classes(), &classes()[1..]);
            let found = average_precision(&detector);
            assert!(
                found > if scoring == Scoring::Svm { 0.6 } else { 0.9 },
                "{scoring:?} {refinement:?}: {found}"
            );
        }
    }
}

#[test]
fn variants_share_what_they_should() {
    let [a, b] = [Variant::A, Variant::B].map(|variant| trained(variant, &SINGLE));
    let pathway = |weights: &Weights, name: &str| {
        weights.tensor(&format!("detector.{name}"), &[545, 192]).unwrap().to_vec()
    };
    assert!(pathway(&a, "box") == pathway(&a, "region") && pathway(&a, "box") == pathway(&b, "box"));
    assert!(pathway(&b, "box") != pathway(&b, "region") && pathway(&b, "box") != pathway(&WEIGHTS, "box"));
    assert!([a, b].iter().all(|weights| average_precision(&detector(weights, |_| ())) > 0.9));
}

#[test]
fn nothing_depends_on_the_threads() {
    let threads = Threads::new(3).unwrap();
    assert!(trained(Variant::C, &threads) == *WEIGHTS);
    let (scene, detector) = (example(200, 4).0, detector(&WEIGHTS, |_| ()));
    assert_eq!(
        detector.detect(&scene, &Run::new(&threads)).unwrap(),
        detector.detect(&scene, &run()).unwrap()
    );
}

#[test]
fn proposals_are_ranked_distinct_and_cover_the_objects() {
    let (proposer, (scene, truth)) = (Proposer::from_weights(&WEIGHTS).unwrap(), example(300, 4));
    let proposals = proposer.propose(&scene, 150, &run()).unwrap();
    assert_eq!(proposals.len(), 150);
    assert_eq!(proposer.propose(&scene, 7, &run()).unwrap(), proposals[..7]);
    assert!(proposals.is_sorted_by(|a, b| a.score >= b.score));
    for (place, proposal) in proposals.iter().enumerate() {
        let (mask, pixels) = (&proposal.mask, proposal.mask.pixels());
        assert_eq!((pixels.area(), pixels.bounds()), (mask.area(), mask.bounds()));
        assert_eq!(scene.mask(pixels.to_array().view()).unwrap(), *mask);
        let own: Vec<_> = mask.superpixels().collect();
        for earlier in &proposals[..place] {
            let shared = earlier.mask.superpixels().filter(|leaf| own.binary_search(leaf).is_ok()).count()
                * TILE
                * TILE;
            assert!(20 * shared <= 19 * (mask.area() + earlier.mask.area() - shared));
        }
    }
    let objects: Vec<_> =
        proposals.iter().map(|proposal| Object { class: 0, mask: proposal.mask.pixels() }).collect();
    let comparison = truth.compare(objects.iter().map(|object| (object, 0.0))).unwrap();
    assert!(ProposalScores::of(&[comparison], 10).jaccard > 0.9);
}

#[test]
fn an_image_without_objects_has_no_detections() {
    assert_eq!(detector(&WEIGHTS, |_| ()).detect(&example(400, 0).0, &run()).unwrap(), []);
    let speck = scene_of(&Array2::zeros((1, 1)), &Array3::zeros((1, 1, 6))).unwrap();
    assert!(detector(&WEIGHTS, |_| ()).detect(&speck, &run()).unwrap().len() <= 2);
}

#[test]
fn each_step_works_alone_on_the_callers_masks() {
    let (detector, (scene, truth)) = (detector(&WEIGHTS, |_| ()), example(500, 1));
    let Object { class, mask } = &truth.objects()[0];
    let (class, bounds) = (class - 1, mask.bounds());
    let whole = scene.mask(mask.to_array().view()).unwrap();
    let most =
        rectangle(&scene, bounds.y + TILE..bounds.y + bounds.height, bounds.x..bounds.x + bounds.width);
    let masks = [whole.clone(), most.clone(), rectangle(&scene, 0..0, 0..0)];

    let features = detector.features(&scene, &masks, &run()).unwrap();
    assert!(features.row(0) != features.row(1) && features.iter().all(|value| value.is_finite()));
    assert_eq!(detector.features(&scene, &masks[1..2], &run()).unwrap().row(0), features.row(1));
    let scores = detector.classify(&scene, &masks, &run()).unwrap();
    assert!(scores[[0, class]] > scores[[1, class]].max(scores[[0, 1 - class]]).max(0.5), "{scores}");
    assert!(scores.iter().all(|score| (0.0..=1.0).contains(score)));
    let refined =
        detector.refine(&scene, &masks.map(|mask| Detection { mask, class, score: 0.5 }), &run()).unwrap();
    assert_eq!(refined[1], Detection { mask: whole, class, score: 0.5 });
    assert_eq!(detector.classify(&scene, &[], &run()).unwrap().dim(), (0, 2));
}

#[test]
fn features_are_means_of_the_enlarged_map() {
    // Bilinear enlargement keeps a ramp, away from the frame.
    let ramps =
        Array3::from_shape_fn((8, 6, 2), |(y, x, axis)| [x as f32 * 8.0 + 4.0, y as f32 * 6.0 + 3.0][axis]);
    let scene = scene_of(&Array2::zeros((SIDE, SIDE)), &ramps).unwrap();
    for (y, x) in (1..11).flat_map(|y| (1..11).map(move |x| (y, x))) {
        for (found, tile) in scene.features().row(y * 12 + x).iter().zip([x, y]) {
            assert!((found - (tile * TILE + 2) as f32).abs() < 1e-3);
        }
    }
}

#[test]
fn suppression_is_by_class_and_by_jaccard_index() {
    let scene = example(0, 0).0;
    let found = |columns, class, score| Detection { mask: rectangle(&scene, 0..8, columns), class, score };
    let all = vec![
        found(4..8, 0, 0.5),
        found(0..16, 0, 0.9),
        found(12..28, 0, 0.7),
        found(0..16, 1, 0.6),
        found(16..20, 0, 0.1),
    ];
    let kept =
        |limit| suppress(all.clone(), limit).unwrap().iter().map(|kept| kept.score).collect::<Vec<_>>();
    assert_eq!(kept(0.0), [0.9, 0.6, 0.1]);
    assert_eq!(kept(0.2), [0.9, 0.7, 0.6]);
    assert_eq!(kept(0.25), [0.9, 0.7, 0.6, 0.5, 0.1]);
    let mut best = all.clone();
    keep_best_of_each_class(&mut best, 2, |found| (found.class, found.score));
    assert_eq!(best, all[1..4]);
}

#[test]
fn the_overlay_marks_the_object_and_names_it() {
    let (scene, grey) = (example(0, 0).0, vec![100; SIDE * SIDE * 3]);
    let image = ImageView::rgb(&grey, scene.size()).unwrap();
    let paint = |class| {
        let found = Detection { mask: rectangle(&scene, 20..40, 0..20), class, score: 0.5 };
        genseg::viz::overlay_detections(&[found], &classes(), image, &SINGLE)
    };
    let (nut, bolt) = (paint(1).unwrap(), paint(2).unwrap());
    assert_ne!(nut.slice(s![30, 10, ..]).to_vec(), [100; 3]);
    assert!(nut.slice(s![20.., 22.., ..]).iter().all(|&sample| sample == 100));
    assert!(
        nut.slice(s![10..20, .., ..]) != bolt.slice(s![10..20, .., ..])
            && nut.slice(s![20.., .., ..]) == bolt.slice(s![20.., .., ..])
    );
    assert!(paint(3).is_err());
}

#[test]
fn wrong_input_is_named() {
    fn message<T>(result: genseg::Result<T>) -> String {
        result.err().expect("it is refused").to_string()
    }
    let (detector, scene, edges) = (detector(&WEIGHTS, |_| ()), example(0, 1).0, Array2::zeros((SIDE, SIDE)));
    let other = scene_of(&edges, &Array3::zeros((2, 2, 5))).unwrap();
    assert!(message(detector.detect(&other, &run())).contains("has 5 features, but the model is for 6"));
    assert!(
        message(detector.classify(&scene, &[rectangle(&other, 0..4, 0..4)], &run()))
            .contains("of this scene")
    );
    let unknown = Detection { mask: rectangle(&scene, 0..4, 0..4), class: 2, score: f32::NAN };
    assert!(message(detector.refine(&scene, std::slice::from_ref(&unknown), &run())).contains("below 2"));
    assert!(message(suppress(vec![unknown], 0.5)).contains("NaN"));
    assert!(message(suppress(Vec::new(), 1.5)).contains("max_overlap"));
    assert!(message(scene_of(&edges, &Array3::from_elem((2, 2, 1), f32::NAN))).contains("`features` is NaN"));
    assert!(message(scene.mask(Array2::from_elem((2, 3), true).view())).contains("3×2"));
    assert!(message(Proposer::from_weights(&Weights::default())).contains("no detector"));

    let fit = |images, objects| {
        train(&classes(), images, |number, _| Ok(example(number, objects)), &Recipe::default(), &run())
    };
    assert!(message(fit(3, 1)).contains("at least 4"));
    assert!(message(fit(4, 0)).contains("no object"));
    assert!(matches!(fit(1 << 20, 1), Err(Error::MemoryLimit { .. })));
    let stop = |done: f32| if done > 0.5 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(matches!(detector.detect(&scene, &run().with_progress(&stop)), Err(Error::Cancelled)));
}

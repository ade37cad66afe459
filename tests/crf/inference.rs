//! Dense CRF inference against an all-pairs computation, and across the forms that its inputs may take.

use genseg::crf::{Compatibility, DenseCrf, Grid, Kernel, Normalization, Unary, channels_last};
use genseg::ndarray::{Array1, Array2, Array3, ArrayD, ArrayView2, Axis, array, s};
use genseg::{Run, Size, Threads};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{distance, image_grid, scene};

fn marginals(grid: Grid, kernels: &[Kernel<'_>], unary: &Unary<'_>, iterations: usize) -> ArrayD<f32> {
    let threads = Threads::single();
    let run = Run::new(&threads);
    DenseCrf::new(grid, kernels, &run).unwrap().marginals(unary, iterations, &run).unwrap()
}

fn softmax(mut logits: Array2<f32>) -> Array2<f32> {
    for mut row in logits.rows_mut() {
        let largest = row.fold(f32::MIN, |largest, &logit| largest.max(logit));
        row.mapv_inplace(|logit| (logit - largest).exp());
        row /= row.sum();
    }
    logits
}

/// The normalised similarity of every pair of `[point, feature]` rows, `[receiver, sender]`.
fn similarities(features: &Array2<f32>, normalization: Normalization) -> Array2<f32> {
    let count = features.nrows();
    let raw = Array2::from_shape_fn((count, count), |(i, j)| {
        (-0.5 * features.row(i).iter().zip(features.row(j)).map(|(a, b)| (a - b).powi(2)).sum::<f32>()).exp()
    });
    let totals = raw.sum_axis(Axis(1));
    Array2::from_shape_fn((count, count), |(i, j)| match normalization {
        Normalization::None => raw[[i, j]],
        Normalization::Before => raw[[i, j]] / totals[j],
        Normalization::After => raw[[i, j]] / totals[i],
        Normalization::Symmetric => raw[[i, j]] / (totals[i] * totals[j]).sqrt(),
    })
}

fn all_pairs(
    energies: ArrayView2<'_, f32>,
    pairs: &Array2<f32>,
    costs: &Array2<f32>,
    iterations: usize,
) -> Array2<f32> {
    (0..iterations)
        .fold(softmax(-&energies), |marginals, _| softmax(-&energies - pairs.dot(&marginals).dot(costs)))
}

fn pixel_features(photo: &Array3<u8>, sigmas: &[f32]) -> Array2<f32> {
    let (height, width, _) = photo.dim();
    Array2::from_shape_fn((height * width, sigmas.len()), |(point, feature)| {
        let (y, x) = (point / width, point % width);
        let value = if feature < 2 { [x, y][feature] as f32 } else { photo[[y, x, feature - 2]].into() };
        value / sigmas[feature]
    })
}

#[test]
fn the_default_kernels_match_all_pairs_for_every_row_layout() {
    let (photo, _) = scene(18, 25, 1);
    let pairs =
        similarities(&pixel_features(&photo, &[60.0, 60.0, 10.0, 10.0, 10.0]), Normalization::Symmetric)
            * 6.0
            + similarities(&pixel_features(&photo, &[3.0, 3.0]), Normalization::Symmetric);
    for labels in [2, 3, 4, 5, 8, 9, 16, 21, 40, 64, 70, 90, 100, 128, 150, 300] {
        let (_, energies) = scene(18, 25, labels);
        let flat = energies.to_shape((18 * 25, labels)).unwrap();
        let energies = Unary::energies(energies.view());
        let exact = all_pairs(flat.view(), &pairs, &-Array2::<f32>::eye(labels), 3);
        let found = marginals(image_grid(&photo), &Kernel::defaults(photo.view()), &energies, 3);
        let (error, effect) = (distance(&found, &exact), distance(&found, &softmax(-&flat)));
        assert!(error < 0.1 * effect, "{labels} labels: {error} from exact, {effect} from the unary");
    }
}

#[test]
fn each_normalization_matches_its_own_formula_best() {
    let modes = [Normalization::None, Normalization::Before, Normalization::After, Normalization::Symmetric];
    let mut random = ChaCha8Rng::seed_from_u64(2);
    // Crowded near 0 and sparse further out, so that the modes differ.
    let features = Array2::from_shape_fn((400, 2), |_| 8.0 * random.random::<f32>().powi(3));
    let energies = Array2::from_shape_fn((400, 3), |(_, label)| random.random::<f32>() + label as f32);
    let potts = -Array2::<f32>::eye(3);
    for mode in modes {
        let kernel = Kernel::features(features.view(), 1.0).with_normalization(mode);
        let found = marginals(Grid::points(400), &[kernel], &Unary::energies(energies.view()), 1);
        let error =
            |mode| distance(&found, &all_pairs(energies.view(), &similarities(&features, mode), &potts, 1));
        assert!(error(mode) < 0.01, "{mode:?}: {}", error(mode));
        for other in modes.into_iter().filter(|&other| other != mode) {
            assert!(error(mode) < error(other), "{mode:?} against {other:?}");
        }
    }
}

#[test]
fn compatibilities_match_all_pairs() {
    let (photo, energies) = scene(18, 25, 3);
    let pairs = similarities(&pixel_features(&photo, &[2.0, 4.0]), Normalization::Symmetric) * 2.0;
    let lopsided = array![[0.0, 3.0, -1.0], [1.0, 0.5, 0.0], [0.0, 1.0, 0.0]];
    let cases = [
        (Compatibility::PerLabel(vec![2.0, 0.5, -1.0]), -Array2::from_diag(&array![2.0, 0.5, -1.0])),
        (Compatibility::Matrix(lopsided.clone()), (&lopsided + &lopsided.t()) / 2.0),
    ];
    for (compatibility, costs) in cases {
        let kernel = Kernel::spatial([4.0, 2.0]).with_weight(2.0).with_compatibility(compatibility);
        let found = marginals(image_grid(&photo), &[kernel], &Unary::energies(energies.view()), 3);
        let exact = all_pairs(energies.to_shape((450, 3)).unwrap().view(), &pairs, &costs, 3);
        assert!(distance(&found, &exact) < 0.01, "{costs}: {}", distance(&found, &exact));
    }
}

#[test]
fn the_kl_divergence_matches_all_pairs_and_falls() {
    let (photo, energies) = scene(18, 25, 3);
    let threads = Threads::single();
    let run = Run::new(&threads);
    let crf = DenseCrf::new(image_grid(&photo), &[Kernel::spatial(3.0).with_weight(3.0)], &run).unwrap();
    let pairs = similarities(&pixel_features(&photo, &[3.0, 3.0]), Normalization::Symmetric) * 3.0;
    let unary = Unary::energies(energies.view());
    let mut inference = crf.start(unary.clone().into_owned(), &run).unwrap();
    let mut last = f64::MAX;
    for step in 0..4 {
        let current = inference.marginals(&run).unwrap();
        assert_eq!(current, crf.marginals(&unary, step, &run).unwrap());
        let q = current.to_shape((450, 3)).unwrap();
        let exact = (&q * (q.ln() + energies.to_shape((450, 3)).unwrap() - pairs.dot(&q) * 0.5)).sum();
        let found = inference.kl_divergence(&run).unwrap();
        assert!((found - f64::from(exact)).abs() < 2.0 && found < last, "step {step}: {found}, not {exact}");
        last = found;
        inference.step(&run).unwrap();
    }
}

/// Points are tiled in another way than images and volumes, so this also checks the seams between tiles.
#[test]
fn grids_give_what_their_features_give_as_points() {
    let (photo, energies) = scene(150, 300, 3);
    let sigmas = [16.0, 8.0, 8.0, 16.0, 32.0];
    let kernel = Kernel::bilateral([8.0, 16.0], photo.view(), &sigmas[2..]);
    let image = marginals(image_grid(&photo), &[kernel], &Unary::energies(energies.view()), 2);
    let (features, flat) = (pixel_features(&photo, &sigmas), energies.to_shape((45_000, 3)).unwrap());
    let as_points = |features: &Array2<f32>| {
        marginals(
            Grid::points(45_000),
            &[Kernel::features(features.view(), 1.0)],
            &Unary::energies(flat.view()),
            2,
        )
    };
    assert!(distance(&image, &as_points(&features)) < 1e-5);

    let unary = Unary::energies(flat.view().into_shape_with_order((30, 50, 30, 3)).unwrap());
    let volume = marginals(Grid::volume([30, 50, 30], [3.0, 1.0, 0.5]), &[Kernel::spatial(4.0)], &unary, 2);
    let features = Array2::from_shape_fn((45_000, 3), |(point, axis)| {
        [point / 1500, point / 30 % 50, point % 30][axis] as f32 * [0.75, 0.25, 0.125][axis]
    });
    assert!(distance(&volume, &as_points(&features)) < 1e-5);
}

#[test]
fn every_form_of_a_unary_gives_the_same_marginals() {
    let (photo, energies) = scene(20, 140, 2);
    let infer = |unary: Unary<'_>| marginals(image_grid(&photo), &Kernel::defaults(photo.view()), &unary, 2);
    let expected = infer(Unary::energies(energies.view()));
    let probabilities =
        softmax(-&energies.to_shape((2800, 2)).unwrap()).into_shape_with_order((20, 140, 2)).unwrap();
    let logits = 5.0 - &energies;
    let planar = energies.view().permuted_axes([2, 0, 1]).as_standard_layout().into_owned();
    let mirrored = energies.slice(s![..;-1, ..;-1, ..;-1]).as_standard_layout().into_owned();
    let forms = [
        Unary::probabilities(probabilities.view()),
        Unary::foreground(probabilities.slice(s![.., .., 1])),
        Unary::logits(logits.view()),
        Unary::energies(channels_last(planar.view())),
        Unary::energies(mirrored.slice(s![..;-1, ..;-1, ..;-1])),
    ];
    for (number, unary) in forms.into_iter().enumerate() {
        assert!(distance(&infer(unary), &expected) < 1e-5, "form {number}");
    }
}

#[test]
fn every_form_of_a_guide_gives_the_same_marginals() {
    let (photo, energies) = scene(20, 30, 3);
    let (wide, float) =
        (photo.mapv(|value| u16::from(value) << 8), photo.mapv(|value| f32::from(value) / 256.0));
    let planar = photo.view().permuted_axes([2, 0, 1]).as_standard_layout().into_owned();
    let infer =
        |kernel: Kernel<'_>| marginals(image_grid(&photo), &[kernel], &Unary::energies(energies.view()), 2);
    let expected = infer(Kernel::bilateral(9.0, photo.view(), 8.0));
    assert_eq!(infer(Kernel::bilateral(9.0, wide.view(), 2048.0)), expected);
    assert_eq!(infer(Kernel::bilateral(9.0, float.view(), 1.0 / 32.0)), expected);
    assert_eq!(infer(Kernel::bilateral([9.0; 2], channels_last(planar.view()), [8.0; 3])), expected);
    assert_eq!(
        infer(Kernel::bilateral(9.0, photo.slice(s![.., .., 1]), 8.0)),
        infer(Kernel::bilateral(9.0, photo.slice(s![.., .., 1..2]), 8.0))
    );
}

#[test]
fn hard_labels_share_their_doubt_and_ignored_points_follow_their_neighbours() {
    let labels = array![2, 255, 0];
    let found = marginals(Grid::points(3), &[], &Unary::labels(labels.view(), 3, 0.8, Some(255)), 0);
    assert!(distance(&found, &Array2::from(vec![[0.1, 0.1, 0.8], [1.0 / 3.0; 3], [0.8, 0.1, 0.1]])) < 1e-6);

    let features = array![0.0, 0.1, 50.0];
    let kernel = Kernel::features(features.view(), 1.0).with_weight(20.0);
    let found = marginals(Grid::points(3), &[kernel], &Unary::labels(labels.view(), 3, 1.0, Some(255)), 5);
    assert!(distance(&found, &array![[0.0, 0.0, 1.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]) < 1e-6);
}

#[test]
fn an_infinite_energy_forbids_a_label_but_a_zero_probability_does_not() {
    let mut probabilities = Array3::from_shape_fn((9, 9, 2), |(_, _, label)| label as f32);
    probabilities.slice_mut(s![4, 4, ..]).assign(&array![1.0, 0.0]);
    let energies = -probabilities.ln();
    let centre = |unary: Unary<'_>| {
        let kernel = Kernel::spatial(3.0).with_weight(Kernel::MAX_WEIGHT);
        marginals(Grid::image(Size::new(9, 9)), &[kernel], &unary, 5)[[4, 4, 1]]
    };
    assert_eq!(centre(Unary::energies(energies.view())), 0.0);
    assert_eq!(centre(Unary::probabilities(probabilities.view())), 1.0);
}

#[test]
fn labels_are_the_first_largest_marginals_for_any_label_count_on_one_crf() {
    let threads = Threads::single();
    let run = Run::new(&threads);
    let (photo, _) = scene(20, 140, 1);
    let crf = DenseCrf::new(image_grid(&photo), &Kernel::defaults(photo.view()), &run).unwrap();
    for count in [1, 2, 7, 21, 100, 150] {
        let (_, energies) = scene(20, 140, count);
        let unary = Unary::energies(energies.view());
        let (labels, marginals) =
            (crf.labels(&unary, 1, &run).unwrap(), crf.marginals(&unary, 1, &run).unwrap());
        assert_eq!(labels.shape(), [20, 140]);
        for (&label, row) in labels.iter().zip(marginals.rows()) {
            assert!(row.iter().all(|&other| other <= row[label as usize]), "{count} labels");
        }
        let tied = Array1::from_shape_fn(count, |label| f32::from(label >= count / 2));
        let labels = crf.labels(&Unary::logits(tied.broadcast((20, 140, count)).unwrap()), 1, &run).unwrap();
        assert!(labels.iter().all(|&label| label as usize == count / 2), "{count} labels");
    }
}

#[test]
fn results_are_identical_for_any_thread_count() {
    let (photo, energies) = scene(270, 300, 5);
    let infer = |count| {
        let threads = Threads::new(count).unwrap();
        let run = Run::new(&threads);
        let crf = DenseCrf::new(image_grid(&photo), &Kernel::defaults(photo.view()), &run).unwrap();
        let mut inference = crf.start(Unary::energies(energies.view()), &run).unwrap();
        (0..3).for_each(|_| inference.step(&run).unwrap());
        (
            inference.marginals(&run).unwrap(),
            inference.labels(&run).unwrap(),
            inference.kl_divergence(&run).unwrap(),
        )
    };
    let expected = infer(1);
    assert!([2, 3, 8].into_iter().all(|count| infer(count) == expected));
}

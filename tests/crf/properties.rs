//! Degenerate sizes and extreme parameters: whatever is accepted gives proper marginals on any number of threads.

use genseg::crf::{Compatibility, DenseCrf, Grid, Kernel, Normalization, Unary};
use genseg::ndarray::{Array1, Array2, ArrayD, Axis};
use genseg::{Error, Result, Run, Size, Threads};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Debug)]
struct Case {
    grid: Grid,
    labels: usize,
    channels: usize,
    spatial_sigma: f32,
    guide_sigma: f32,
    /// The largest magnitude in the guide.
    guide_scale: f32,
    /// The largest magnitude of a finite energy.
    energy_scale: f32,
    weight: f32,
    normalization: Normalization,
    seed: u64,
}

#[derive(Debug, PartialEq)]
struct Outcome {
    energies: ArrayD<f32>,
    marginals: ArrayD<f32>,
    labels: ArrayD<u32>,
    kl_divergence: f64,
}

impl Case {
    fn infer(&self, threads: usize) -> Result<Outcome> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mut values = |channels: usize, scale: f32| {
            // The ends of the range and ties are where trouble starts.
            ArrayD::from_shape_simple_fn([self.grid.shape(), &[channels]].concat(), || {
                scale * [-1.0, 0.0, 1.0, random.random_range(-1.0..1.0)].choose(&mut random).unwrap()
            })
        };
        let (guide, mut energies) =
            (values(self.channels, self.guide_scale), values(self.labels, self.energy_scale));
        for mut row in energies.rows_mut() {
            let (forbidden, allowed) =
                (random.random_range(0..self.labels), random.random_range(0..self.labels));
            if forbidden != allowed {
                row[forbidden] = f32::INFINITY;
            }
        }
        let mut cost = || self.weight * random.random_range(-1.0..=1.0);
        let compatibility = match self.seed % 3 {
            0 => Compatibility::Potts,
            1 => Compatibility::PerLabel((0..self.labels).map(|_| cost()).collect()),
            _ => Compatibility::Matrix(Array2::from_shape_simple_fn((self.labels, self.labels), cost)),
        };
        let mut kernels =
            vec![Kernel::features(guide.view(), self.guide_sigma).with_compatibility(compatibility)];
        if self.grid.shape().len() > 1 {
            kernels.push(Kernel::bilateral(self.spatial_sigma, guide.view(), self.guide_sigma));
            kernels.push(Kernel::spatial(self.spatial_sigma));
        }
        let finish = |kernel| Kernel::with_weight(kernel, self.weight).with_normalization(self.normalization);
        let kernels: Vec<_> = kernels.into_iter().map(finish).collect();

        let threads = Threads::new(threads)?;
        let run = Run::new(&threads);
        let mut inference =
            DenseCrf::new(self.grid, &kernels, &run)?.start(Unary::energies(energies.view()), &run)?;
        (0..2).try_for_each(|_| inference.step(&run))?;
        let (marginals, labels) = (inference.marginals(&run)?, inference.labels(&run)?);
        let kl_divergence = inference.kl_divergence(&run)?;
        drop(inference);
        Ok(Outcome { energies, marginals, labels, kl_divergence })
    }

    fn fits_the_lattice(&self) -> bool {
        let longest = *self.grid.shape().iter().max().unwrap() as f32;
        self.guide_scale / self.guide_sigma <= Kernel::MAX_FEATURE
            && 2.0 * longest / self.spatial_sigma <= Kernel::MAX_FEATURE
    }
}

fn grids() -> impl Strategy<Value = Grid> {
    let (short, long) = (|| select(&[1_usize, 2, 3]), || select(&[1_usize, 2, 17, 127, 128, 129]));
    prop_oneof![
        long().prop_map(Grid::points),
        (long(), short()).prop_map(|(width, height)| Grid::image(Size::new(width, height))),
        (short(), long()).prop_map(|(width, height)| Grid::image(Size::new(width, height))),
        (long(), short(), short()).prop_map(|shape| Grid::volume(shape.into(), [2.0, 1e-3, 1.0])),
    ]
}

prop_compose! {
    fn cases()(
        grid in grids(),
        labels in select(&[1_usize, 2, 3, 4, 5, 9, 17, 33, 130]),
        channels in select(&[1_usize, 1, 2, 3, 3, 7, 20]),
        spatial_sigma in select(&[1e-44, 2e-3, 0.3, 3.0, 60.0, 1e9, f32::MAX]),
        guide_sigma in select(&[1e-44, 1e-3, 1.0, 10.0, 1e9, f32::MAX]),
        guide_scale in select(&[0.0, 1e-40, 1.0, 249.0, Kernel::MAX_FEATURE, f32::MAX]),
        energy_scale in select(&[0.0, 1e-40, 1.0, 100.0, 1e20, f32::MAX]),
        weight in select(&[0.0, 1e-40, 1.0, -5.0, Kernel::MAX_WEIGHT, -Kernel::MAX_WEIGHT]),
        normalization in select(&[Normalization::None, Normalization::Before, Normalization::After, Normalization::Symmetric]),
        seed in any::<u64>(),
    ) -> Case {
        Case { grid, labels, channels, spatial_sigma, guide_sigma, guide_scale, energy_scale, weight, normalization, seed }
    }
}

fn assert_proper(case: &Case, outcome: &Outcome) {
    let Outcome { energies, marginals, labels, kl_divergence } = outcome;
    assert_eq!((marginals.shape(), labels.shape()), (energies.shape(), case.grid.shape()));
    assert!(kl_divergence.is_finite());
    assert!(marginals.sum_axis(Axis(labels.ndim())).iter().all(|total| (total - 1.0).abs() < 1e-4));
    for (row, &label) in marginals.rows().into_iter().zip(labels) {
        assert!(row.iter().all(|marginal| (0.0..=row[label as usize]).contains(marginal)), "{row}: {label}");
    }
    assert!(energies.iter().zip(marginals).all(|(energy, &marginal)| energy.is_finite() || marginal == 0.0));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn marginals_are_proper_or_the_features_are_too_large(case in cases()) {
        match case.infer(1) {
            Ok(outcome) => {
                assert_proper(&case, &outcome);
                prop_assert_eq!(case.infer(3).unwrap(), outcome);
            }
            Err(error) => {
                prop_assert!(!case.fits_the_lattice(), "{error}");
                prop_assert!(matches!(&error, Error::Invalid { problem, .. } if problem.contains("too large")), "{error}");
            }
        }
    }
}

#[test]
fn the_most_features_and_the_thinnest_grids_of_several_tiles_work() {
    let grids = [
        (Grid::image(Size::new(5, 4)), Kernel::MAX_FEATURES - 2),
        (Grid::image(Size::new(1, 16_385)), 1),
        (Grid::image(Size::new(16_385, 1)), 1),
        (Grid::volume([1000, 1, 1], [1.0; 3]), 1),
        (Grid::points(16_385), 1),
    ];
    for (grid, channels) in grids {
        for guide_scale in [0.0, 1.0, Kernel::MAX_FEATURE] {
            let case = Case {
                grid,
                labels: 3,
                channels,
                spatial_sigma: 3.0,
                guide_sigma: 1.0,
                guide_scale,
                energy_scale: 1.0,
                weight: Kernel::MAX_WEIGHT,
                normalization: if channels > 1 { Normalization::None } else { Normalization::Symmetric },
                seed: 2,
            };
            let outcome = case.infer(1).unwrap();
            assert_proper(&case, &outcome);
            assert!(case.infer(2).unwrap() == outcome, "{case:?}");
        }
    }
}

/// Such points fill each tile with the most vertices that it can number.
#[test]
fn points_that_share_no_vertex_hear_only_themselves() {
    const POINTS: usize = 33_000;
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let threads = Threads::single();
    let run = Run::new(&threads);
    for channels in [3, 5, 8] {
        let features =
            Array2::from_shape_simple_fn((POINTS, channels), || random.random_range(-1e5_f32..1e5));
        let foreground = Array1::from_shape_simple_fn(POINTS, || random.random_range(0.1_f32..0.9));
        let crf =
            DenseCrf::new(Grid::points(POINTS), &[Kernel::features(features.view(), 1.0)], &run).unwrap();
        let marginals = crf.marginals(&Unary::foreground(foreground.view()), 1, &run).unwrap();
        for (row, p) in marginals.rows().into_iter().zip(foreground) {
            let odds = p / (1.0 - p) * (2.0 * p - 1.0).exp();
            assert!((row[1] - odds / (1.0 + odds)).abs() < 1e-5, "{channels} channels: {row} from {p}");
        }
    }
}

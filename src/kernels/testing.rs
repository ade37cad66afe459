//! Inputs, plain definitions and checks that the kernels' tests share.

use std::fmt::Debug;
use std::sync::LazyLock;

use rand::{Rng, SeedableRng};

use super::simd::at_every_level;
use super::{Activation, PackedConv, Shape, Window};
use crate::Threads;

pub(super) const ACTIVATIONS: [Activation; 5] = [
    Activation::Identity,
    Activation::Relu,
    Activation::HardSwish,
    Activation::HardSigmoid,
    Activation::Gelu,
];

/// Uniform in -1..1.
pub(super) fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// From one value up to maps that take several jobs, with channels below, at and between whole vectors.
pub(super) fn shapes() -> impl Iterator<Item = Shape> {
    let shapes = [
        (1, 1, 1, 1),
        (2, 1, 1, 72),
        (1, 1, 9, 3),
        (1, 10, 1, 16),
        (3, 2, 3, 5),
        (2, 7, 10, 24),
        (2, 13, 21, 35),
        (1, 70, 61, 17),
    ];
    shapes.into_iter().map(|(batch, height, width, channels)| Shape { batch, height, width, channels })
}

pub(super) fn windows() -> impl Iterator<Item = Window> {
    [1, 3, 5].into_iter().flat_map(|size| [1, 2].map(|stride| Window { size, stride }))
}

/// Has `judge` look at the kernel's result at every SIMD level, and checks that threads do not change one bit.
pub(super) fn check_each(kernel: impl Fn(&Threads) -> Vec<f32>, judge: impl Fn(&str, &[f32])) {
    static POOLS: LazyLock<[Threads; 2]> = LazyLock::new(|| [2, 3].map(|count| Threads::new(count).unwrap()));
    at_every_level(|level| judge(level, &kernel(&Threads::single())));
    let bits = |threads| kernel(threads).into_iter().map(f32::to_bits).collect::<Vec<_>>();
    let single = Threads::single();
    let alone = bits(&single);
    assert!(POOLS.iter().all(|threads| bits(threads) == alone), "threads change the result");
}

/// [`check_each`], for a result whose error must be within `tolerance` of the largest expected value.
pub(super) fn check_within(
    tolerance: f64,
    expected: &[f64],
    case: impl Debug,
    kernel: impl Fn(&Threads) -> Vec<f32>,
) {
    let limit = tolerance * expected.iter().fold(1.0, |largest, value| value.abs().max(largest));
    check_each(kernel, |level, found| {
        assert_eq!(found.len(), expected.len(), "{level}, {case:?}");
        for (i, (&found, expected)) in found.iter().zip(expected).enumerate() {
            assert!(
                (f64::from(found) - expected).abs() <= limit,
                "{level}, {case:?}: {found} at {i}, not {expected}"
            );
        }
    });
}

/// [`check_each`], for two results that must be the same.
pub(super) fn check_equal(case: impl Debug, kernels: impl Fn(&Threads) -> [Vec<f32>; 2]) {
    check_each(
        |threads| kernels(threads).concat(),
        |level, both| assert!(both[..both.len() / 2] == both[both.len() / 2..], "{level}, {case:?}"),
    );
}

/// [`check_within`] the rounding of single precision.
pub(super) fn check(expected: &[f64], case: impl Debug, kernel: impl Fn(&Threads) -> Vec<f32>) {
    check_within(2e-5, expected, case, kernel);
}

pub(super) fn naive_activation(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Identity => x,
        Activation::Relu => x.max(0.0),
        Activation::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Activation::HardSigmoid => (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Activation::Gelu if x.abs() > 7.0 => x.max(0.0),
        Activation::Gelu => {
            // The normal distribution is 1/2 + density × (x + x³/3 + x⁵/15 + …).
            let terms = (1..100)
                .scan(x, |term, n| Some(std::mem::replace(term, *term * x * x / f64::from(2 * n + 1))));
            x * (0.5 + (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt() * terms.sum::<f64>())
        }
    }
}

/// Visits `(output pixel, input pixel, tap)` for each tap within the image, and the bias as a last tap without an input.
pub(super) fn for_each_tap(shape: Shape, window: Window, mut visit: impl FnMut(usize, Option<usize>, usize)) {
    let output = window.output(shape, 1);
    for (to, (image, y, x)) in
        ndarray::indices((shape.batch, output.height, output.width)).into_iter().enumerate()
    {
        for (tap, (ky, kx)) in ndarray::indices((window.size, window.size)).into_iter().enumerate() {
            let [y, x] =
                [(y, ky), (x, kx)].map(|(at, k)| (at * window.stride + k).wrapping_sub(window.size / 2));
            if y < shape.height && x < shape.width {
                visit(to, Some((image * shape.height + y) * shape.width + x), tap);
            }
        }
        visit(to, None, window.taps());
    }
}

/// Visits the positions `(output, input, weight)` of each term of a dense convolution; the bias has no input.
pub(super) fn for_each_dense_term(
    shape: Shape,
    window: Window,
    outputs: usize,
    mut visit: impl FnMut(usize, Option<usize>, usize),
) {
    for_each_tap(shape, window, |to, from, tap| {
        for input in 0..from.map_or(1, |_| shape.channels) {
            for output in 0..outputs {
                let weight = (tap * shape.channels + input) * outputs + output;
                visit(to * outputs + output, from.map(|from| from * shape.channels + input), weight);
            }
        }
    });
}

/// Weights that give sums of a few units.
pub(super) fn dense_weights(window: Window, inputs: usize, outputs: usize) -> Vec<f32> {
    let depth = window.taps() * inputs + 1;
    noise(depth * outputs, 2).into_iter().map(|weight| 4.0 * weight / (depth as f32).sqrt()).collect()
}

/// [`PackedConv::reduced`] for weights as [`PackedConv::new`] takes them.
pub(super) fn reduced(weights: &[f32], window: Window, inputs: usize, outputs: usize) -> PackedConv {
    let (matrix, bias) = weights.split_at(weights.len() - outputs);
    PackedConv::reduced(matrix, bias, window, inputs)
}

pub(super) fn naive_conv(
    x: &[f32],
    shape: Shape,
    weights: &[f32],
    window: Window,
    outputs: usize,
) -> Vec<f64> {
    let mut y = vec![0.0; window.output(shape, outputs).len()];
    for_each_dense_term(shape, window, outputs, |to, from, weight| {
        y[to] += f64::from(weights[weight] * from.map_or(1.0, |from| x[from]));
    });
    y
}

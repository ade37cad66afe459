//! Element-wise functions and their derivatives.

use pulp::Simd;

use super::buffer::fill_light;
use super::lanes::for_lanes;
use super::simd::{dispatch, exp, polynomial};
use crate::Threads;

/// A layer's nonlinearity, as PyTorch defines it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activation {
    Identity = 0,
    Relu = 1,
    HardSwish = 2,
    HardSigmoid = 3,
    /// The form with the error function, within 1e-5.
    Gelu = 4,
}

impl Activation {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, x: S::f32s) -> S::f32s {
        match self {
            Self::Identity => x,
            Self::Relu => relu(simd, x),
            Self::HardSwish => simd.mul_f32s(x, hard_sigmoid(simd, x)),
            Self::HardSigmoid => hard_sigmoid(simd, x),
            Self::Gelu => simd.mul_f32s(x, normal_distribution(simd, x)),
        }
    }

    #[inline(always)]
    fn slope<S: Simd>(self, simd: S, x: S::f32s) -> S::f32s {
        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let step = simd.select_f32s(simd.greater_than_f32s(x, zero), one, zero);
        let on_ramp = simd.less_than_f32s(simd.abs_f32s(x), simd.splat_f32s(3.0));
        match self {
            Self::Identity => one,
            Self::Relu => step,
            Self::HardSwish => simd.select_f32s(on_ramp, polynomial(simd, x, &[1.0 / 3.0, 0.5]), step),
            Self::HardSigmoid => simd.select_f32s(on_ramp, simd.splat_f32s(1.0 / 6.0), zero),
            Self::Gelu => {
                let ln_density = polynomial(simd, simd.mul_f32s(x, x), &[-0.5, -0.918_938_5]);
                simd.mul_add_e_f32s(x, exp(simd, ln_density), normal_distribution(simd, x))
            }
        }
    }

    /// [`Self::of`] each of a few vectors, with one branch for all.
    #[inline(always)]
    pub(super) fn apply<S: Simd, const N: usize>(self, simd: S, values: &mut [S::f32s; N]) {
        #[inline(always)]
        fn each<S: Simd>(activation: Activation, simd: S, values: &mut [S::f32s]) {
            for value in values {
                *value = activation.of(simd, *value);
            }
        }
        match self {
            Self::Identity => {}
            Self::Relu => each(Self::Relu, simd, values),
            Self::HardSwish => each(Self::HardSwish, simd, values),
            Self::HardSigmoid => each(Self::HardSigmoid, simd, values),
            Self::Gelu => each(Self::Gelu, simd, values),
        }
    }
}

#[inline(always)]
fn relu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    simd.max_f32s(simd.splat_f32s(0.0), x)
}

#[inline(always)]
fn hard_sigmoid<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    simd.min_f32s(simd.splat_f32s(1.0), relu(simd, polynomial(simd, x, &[1.0 / 6.0, 0.5])))
}

/// The standard normal distribution function, by Abramowitz and Stegun's formula 26.2.19.
#[inline(always)]
fn normal_distribution<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // The cap keeps the tail from becoming subnormal.
    let distance = simd.min_f32s(simd.splat_f32s(12.0), simd.abs_f32s(x));
    let coefficients =
        [5.383e-6, 4.889_06e-5, 3.800_36e-5, 3.277_626_3e-3, 2.114_100_6e-2, 4.986_734_7e-2, 1.0];
    let mut power = polynomial(simd, distance, &coefficients);
    for _ in 0..4 {
        power = simd.mul_f32s(power, power);
    }
    let tail = simd.div_f32s(simd.splat_f32s(0.5), power);
    simd.select_f32s(
        simd.less_than_f32s(x, simd.splat_f32s(0.0)),
        tail,
        simd.sub_f32s(simd.splat_f32s(1.0), tail),
    )
}

/// Evaluates a vector expression over slices of one length, each name standing for a vector of its slice.
macro_rules! map {
    ($threads:ident, |$simd:ident, $first:ident $(, $other:ident)*| $value:expr) => {
        fill_light($first.len(), 1, $threads, &|range, out| {
            let ($first, $($other,)*) = (&$first[range.clone()], $(&$other[range.clone()],)*);
            dispatch!(|$simd| for_lanes!(lanes in $simd, out.len() => {
                let ($first, $($other,)*) = (lanes.load($first), $(lanes.load($other),)*);
                lanes.store(out, $value);
            }));
        })
    };
}

/// The activation of each value.
pub(crate) fn activate(x: &[f32], activation: Activation, threads: &Threads) -> Vec<f32> {
    map!(threads, |simd, x| activation.of(simd, x))
}

/// The gradient of the activation's input `x`, given that of its result.
pub(crate) fn activation_gradient(
    x: &[f32],
    dy: &[f32],
    activation: Activation,
    threads: &Threads,
) -> Vec<f32> {
    map!(threads, |simd, x, dy| simd.mul_f32s(dy, activation.slope(simd, x)))
}

/// Replaces each value by `1 / (1 + e^-x)`.
pub(crate) fn sigmoid(values: &mut [f32]) {
    dispatch!(|simd| for_lanes!(lanes in simd, values.len() => {
        let one = simd.splat_f32s(1.0);
        // The cap keeps the result from becoming subnormal.
        let odds = exp(simd, simd.min_f32s(simd.splat_f32s(69.0), simd.neg_f32s(lanes.load(values))));
        lanes.store(values, simd.div_f32s(one, simd.add_f32s(one, odds)));
    }));
}

/// Replaces each value by `scale × ln(1 + e^x)`.
pub(crate) fn softplus(values: &mut [f32], scale: f32) {
    const SERIES: [f32; 6] = [2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
    dispatch!(|simd| for_lanes!(lanes in simd, values.len() => {
        // ln(1 + e) = 2 atanh(e / (2 + e)), whose series is short for e up to 1.
        let x = lanes.load(values);
        let e = exp(simd, simd.neg_f32s(simd.abs_f32s(x)));
        let z = simd.div_f32s(e, simd.add_f32s(e, simd.splat_f32s(2.0)));
        let result = simd.mul_add_e_f32s(z, polynomial(simd, simd.mul_f32s(z, z), &SERIES), relu(simd, x));
        lanes.store(values, simd.mul_f32s(result, simd.splat_f32s(scale)));
    }));
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    /// Checks each value by itself, as the range of the inputs is wide.
    fn check_function(expected: impl Fn(f64) -> f64, kernel: impl Fn(&[f32], &Threads) -> Vec<f32>) {
        let sweep = (-4000..4001).map(|step| step as f32 * 0.003 + 0.0005);
        let x: Vec<f32> = sweep.chain([-1e4, -100.0, 100.0, 1e4]).collect();
        check_each(
            |threads| kernel(&x, threads),
            |level, found| {
                assert_eq!(found.len(), x.len());
                for (&x, &y) in x.iter().zip(found) {
                    assert!((f64::from(y) - expected(x.into())).abs() < 1e-5, "{level}: {y} at {x}");
                }
            },
        );
    }

    #[test]
    fn activations_match_their_definitions() {
        for activation in ACTIVATIONS {
            check_function(
                |x| naive_activation(activation, x),
                |x, threads| activate(x, activation, threads),
            );
        }
        let copied = |x: &[f32], change: fn(&mut [f32])| {
            let mut values = x.to_vec();
            change(&mut values);
            values
        };
        check_function(|x| 1.0 / (1.0 + (-x).exp()), |x, _| copied(x, sigmoid));
        check_function(
            |x| 0.5 * (x.max(0.0) + (-x.abs()).exp().ln_1p()),
            |x, _| copied(x, |values| softplus(values, 0.5)),
        );
    }

    #[test]
    fn gradients_match_finite_differences() {
        for activation in ACTIVATIONS {
            check_function(
                |x| {
                    -2.0 * (naive_activation(activation, x + 1e-4) - naive_activation(activation, x - 1e-4))
                        / 2e-4
                },
                |x, threads| activation_gradient(x, &vec![-2.0; x.len()], activation, threads),
            );
        }
    }
}

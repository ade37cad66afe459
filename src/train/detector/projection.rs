//! The principal components of superpixels' features.

use ndarray::{Array2, Axis};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Threads;
use crate::algo::dense::{Dense, POINTWISE, as_image};
use crate::algo::vectors::{add_scaled, dot};
use crate::kernels::Activation::Identity;
use crate::kernels::conv_weight_gradient;
use crate::kernels::simd::dispatch;
use crate::proposals::cues::COMPONENTS;

/// Steps of subspace iteration. Only the subspace and the rough order of its axes matter.
const ITERATIONS: usize = 12;
/// The weight of each third of the channels. They run from shallow layers to deep ones, which know most of objects.
const THIRDS: [f32; 3] = [0.5, 0.7, 1.0];
/// A component's deviation is raised to this power: between whitening, at 0, and leaving it as it is.
const CONTRAST: f32 = 0.5;

/// The layer from `[superpixel, channel]` features like `rows` to their leading components, which have a mean
/// of 0 and a mean variance of 1. Those beyond the rank of `rows` are 0.
pub(super) fn fit(mut rows: Array2<f32>, threads: &Threads) -> Dense {
    let (count, channels) = rows.dim();
    let centre = rows.mean_axis(Axis(0)).expect("there are rows");
    // Channels are first brought to one spread, since a transformer has a few that dwarf the rest.
    let mut scale = rows.std_axis(Axis(0), 0.0);
    for (channel, spread) in scale.iter_mut().enumerate() {
        *spread = if *spread > 1e-6 { THIRDS[3 * channel / channels] / *spread } else { 0.0 };
    }
    rows -= &centre;
    rows *= &(&scale / (count as f32).sqrt());
    let rows = rows.as_slice().expect("row-major");
    // The gradient of a layer's weights is the product that is wanted; that of its biases is 0, as the rows are centred.
    let covariance = Dense::new(
        conv_weight_gradient(rows, as_image(rows, channels), rows, POINTWISE, channels, threads),
        channels,
    );

    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut axes: Vec<f32> = (0..COMPONENTS * channels).map(|_| rng.random_range(-1.0..1.0)).collect();
    let mut variances = Vec::new();
    for _ in 0..ITERATIONS {
        axes = covariance.apply(&axes, Identity, threads);
        variances = orthonormalise(&mut axes, channels);
    }

    let mean_variance =
        variances.iter().map(|variance| variance.powf(CONTRAST)).sum::<f32>() / COMPONENTS as f32;
    let mut weights = Array2::zeros((channels + 1, COMPONENTS));
    for (component, (axis, variance)) in
        axes.chunks(channels).zip(variances).enumerate().filter(|(_, (_, variance))| *variance > 0.0)
    {
        let gain = (variance.powf(CONTRAST - 1.0) / mean_variance).sqrt();
        for (channel, value) in axis.iter().enumerate() {
            weights[[channel, component]] = gain * value * scale[channel];
            weights[[channels, component]] -= gain * value * scale[channel] * centre[channel];
        }
    }
    Dense::new(weights.into_raw_vec_and_offset().0, channels)
}

/// Gram and Schmidt's process. Returns the length that each axis had left; one with next to none becomes 0.
fn orthonormalise(axes: &mut [f32], channels: usize) -> Vec<f32> {
    let mut lengths = Vec::<f32>::new();
    dispatch!(|simd| {
        for start in (0..axes.len()).step_by(channels) {
            let (done, rest) = axes.split_at_mut(start);
            let axis = &mut rest[..channels];
            for earlier in done.chunks(channels) {
                let along = dot(axis, earlier);
                add_scaled(axis, -along, earlier);
            }
            let length = dot(axis, axis).sqrt();
            let real = length > 1e-4 * lengths.first().copied().unwrap_or(0.0) && lengths.len() < channels;
            axis.iter_mut().for_each(|value| *value = if real { *value / length } else { 0.0 });
            lengths.push(if real { length } else { 0.0 });
        }
    });
    lengths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_are_centred_uncorrelated_and_as_many_as_the_rank() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let sources: Vec<[f32; 2]> = (0..500).map(|_| rng.random()).collect();
        let rows = Array2::from_shape_fn((500, 5), |(row, channel)| {
            let [a, b] = sources[row];
            [7.0, b, a + 3.0, -50.0 * a, a][channel]
        });
        let threads = Threads::single();
        let components = fit(rows.clone(), &threads).apply(rows.as_slice().unwrap(), Identity, &threads);
        let components = Array2::from_shape_vec((500, COMPONENTS), components).unwrap();
        // After weighting, `a` has a variance of 0.49 + 0.49 + 1, and `b` one of 0.25.
        let moments = components.t().dot(&components) / 500.0;
        assert!(components.mean_axis(Axis(0)).unwrap().iter().all(|mean| mean.abs() < 0.01));
        assert!(
            moments[[0, 1]].abs() < 0.1
                && (moments[[0, 0]] / moments[[1, 1]] - (1.98f32 / 0.25).powf(CONTRAST)).abs() < 0.1
        );
        assert!(
            (moments[[0, 0]] + moments[[1, 1]] - COMPONENTS as f32).abs() < 0.5 && moments[[2, 2]] == 0.0
        );
    }
}

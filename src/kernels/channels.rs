//! Sums, scales and norms of channels.

use pulp::Simd;

use super::Shape;
use super::buffer::{JOB_VALUES, fill_light, pieces, sum_over};
use super::lanes::for_lanes;
use super::simd::dispatch;
use crate::Threads;

/// A slice, and the distance between the starts of its rows.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a>(pub(super) &'a [f32], pub(super) usize);

/// Adds the first `rows` rows of `a` to `sums`, each multiplied by its row of `b` if there is one.
#[inline(always)]
pub(super) fn add_column_sums<S: Simd>(
    simd: S,
    a: Strided<'_>,
    b: Option<Strided<'_>>,
    rows: usize,
    sums: &mut [f32],
) {
    for_lanes!(lanes in simd, sums.len() => {
        // Two sums take turns, so that neither waits for its last addition.
        let (mut sum, mut other) = (simd.splat_f32s(0.0), simd.splat_f32s(0.0));
        for row in 0..rows {
            let factor = match b {
                Some(b) => lanes.at(row * b.1).load(b.0),
                None => simd.splat_f32s(1.0),
            };
            (sum, other) = (other, simd.mul_add_e_f32s(lanes.at(row * a.1).load(a.0), factor, sum));
        }
        lanes.add(sums, simd.add_f32s(sum, other));
    });
}

/// `[batch, channels]`: `factor` times the sum over each image of `x`, or of `x * other`.
pub(crate) fn channel_sums(
    x: &[f32],
    other: Option<&[f32]>,
    shape: Shape,
    factor: f32,
    threads: &Threads,
) -> Vec<f32> {
    let (pixels, channels) = (shape.height * shape.width, shape.channels);
    let images = (0..shape.batch).flat_map(|image| {
        sum_over(pixels, JOB_VALUES / channels, channels, threads, &|group, sums| {
            // Short pieces stay in the first cache while each vector of channels passes over them.
            for piece in pieces(group, (4096 / channels).max(8)) {
                let start = (image * pixels + piece.start) * channels;
                let other = other.map(|other| Strided(&other[start..], channels));
                dispatch!(|simd| add_column_sums(
                    simd,
                    Strided(&x[start..], channels),
                    other,
                    piece.len(),
                    sums
                ));
            }
        })
    });
    images.map(|sum| sum * factor).collect()
}

/// Multiplies each channel of each image by its entry in `scales`, which is `[batch, channels]`.
pub(crate) fn scale_channels(x: &[f32], shape: Shape, scales: &[f32], threads: &Threads) -> Vec<f32> {
    let channels = shape.channels;
    fill_light(shape.rows(), shape.row_len(), threads, &|rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(shape.row_len())) {
            scale_pixels(shape.row(x, row), &scales[row / shape.height * channels..][..channels], out);
        }
    })
}

/// Fills `out` with the first pixels of `x`, each multiplied by `scales`.
pub(super) fn scale_pixels(x: &[f32], scales: &[f32], out: &mut [f32]) {
    let channels = scales.len();
    dispatch!(|simd| for (x, out) in x.chunks_exact(channels).zip(out.chunks_exact_mut(channels)) {
        for_lanes!(lanes in simd, channels => { lanes.store(out, simd.mul_f32s(lanes.load(x), lanes.load(scales))) });
    });
}

/// Gives each run of `channels` values mean 0 and variance 1, then applies `weights`: a row of gains and one of biases.
pub(crate) fn layer_norm(
    x: &[f32],
    channels: usize,
    weights: &[f32],
    epsilon: f32,
    threads: &Threads,
) -> Vec<f32> {
    let (gain, bias) = weights.split_at(channels);
    fill_light(x.len() / channels, channels, threads, &|rows, out| {
        let rows = x[rows.start * channels..].chunks_exact(channels);
        dispatch!(|simd| for (x, out) in rows.zip(out.chunks_exact_mut(channels)) {
            let (mut sum, mut squares) = (simd.splat_f32s(0.0), simd.splat_f32s(0.0));
            for_lanes!(lanes in simd, channels => { sum = simd.add_f32s(sum, lanes.load(x)) });
            let mean = simd.splat_f32s(simd.reduce_sum_f32s(sum) / channels as f32);
            for_lanes!(lanes in simd, channels => {
                let centred = lanes.or(simd.sub_f32s(lanes.load(x), mean), 0.0);
                squares = simd.mul_add_e_f32s(centred, centred, squares);
            });
            let scale =
                simd.splat_f32s((simd.reduce_sum_f32s(squares) / channels as f32 + epsilon).sqrt().recip());
            for_lanes!(lanes in simd, channels => {
                let normal = simd.mul_f32s(simd.sub_f32s(lanes.load(x), mean), scale);
                lanes.store(out, simd.mul_add_e_f32s(normal, lanes.load(gain), lanes.load(bias)));
            });
        });
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    #[test]
    fn sums_and_scales_match_their_definitions() {
        for shape in shapes() {
            let (x, other) = (noise(shape.len(), 1), noise(shape.len(), 2));
            let scales = noise(shape.batch * shape.channels, 3);
            let slot = |i: usize| i / (shape.len() / shape.batch) * shape.channels + i % shape.channels;
            for other in [None, Some(&other[..])] {
                let mut sums = vec![0.0; scales.len()];
                (0..x.len()).for_each(|i| {
                    sums[slot(i)] += 0.5 * f64::from(x[i] * other.map_or(1.0, |other| other[i]))
                });
                check(&sums, shape, |threads| channel_sums(&x, other, shape, 0.5, threads));
            }
            let scaled: Vec<f64> = (0..x.len()).map(|i| (x[i] * scales[slot(i)]).into()).collect();
            check(&scaled, shape, |threads| scale_channels(&x, shape, &scales, threads));
        }
    }

    #[test]
    fn layer_norm_matches_its_definition() {
        for shape @ Shape { channels, .. } in shapes() {
            let x: Vec<f32> = noise(shape.len(), 1).iter().map(|x| x + 3.0).collect();
            let weights = noise(2 * channels, 2);
            let mut expected = Vec::new();
            for row in x.chunks(channels) {
                let mean = row.iter().map(|&x| f64::from(x)).sum::<f64>() / channels as f64;
                let variance =
                    row.iter().map(|&x| (f64::from(x) - mean).powi(2)).sum::<f64>() / channels as f64;
                expected.extend((0..channels).map(|c| {
                    (f64::from(row[c]) - mean) / (variance + 0.01).sqrt() * f64::from(weights[c])
                        + f64::from(weights[channels + c])
                }));
            }
            check(&expected, shape, |threads| layer_norm(&x, channels, &weights, 0.01, threads));
        }
    }
}

//! Depthwise convolutions, with their gradients.
//!
//! Weights are a `[size * size + 1, channels]` matrix. Its rows run over `(y, x)`, then the bias.

use pulp::Simd;

use super::buffer::{JOB_VALUES, fill_light, sum_over};
use super::channels::{Strided, add_column_sums};
use super::lanes::{Lanes, for_lanes};
use super::simd::dispatch;
use super::{Activation, Shape, Window};
use crate::Threads;

/// Neighbouring outputs that share their loads, and hide the latency of each other's sums.
const TILE: usize = 8;

/// `activation(conv(x) + bias)`, each channel by itself. Windows are of size 1, 3 or 5 and stride 1 or 2.
pub(crate) fn depthwise(
    x: &[f32],
    shape: Shape,
    weights: &[f32],
    window: Window,
    activation: Activation,
    threads: &Threads,
) -> Vec<f32> {
    assert_eq!((x.len(), weights.len()), (shape.len(), (window.taps() + 1) * shape.channels));
    let output = window.output(shape, shape.channels);
    fill_light(output.rows(), output.row_len(), threads, &|rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(output.row_len())) {
            let sources = window.rows(shape, row).map(|source| Some(shape.row(x, source?)));
            depthwise_row(sources, weights, window, activation, out);
        }
    })
}

/// One row of [`depthwise`], from the input rows under the window; those beyond the image are `None`.
pub(super) fn depthwise_row<'a>(
    sources: impl Iterator<Item = Option<&'a [f32]>>,
    weights: &[f32],
    window: Window,
    activation: Activation,
    out: &mut [f32],
) {
    let convolve_row = match (window.size, window.stride) {
        (1, 1) => convolve_row::<1, 1>,
        (1, 2) => convolve_row::<1, 2>,
        (3, 1) => convolve_row::<3, 1>,
        (3, 2) => convolve_row::<3, 2>,
        (5, 1) => convolve_row::<5, 1>,
        (5, 2) => convolve_row::<5, 2>,
        _ => unreachable!("no network has a depthwise {window:?}"),
    };
    let (taps, bias) = weights.split_at(weights.len() / (window.taps() + 1) * window.taps());
    let rows = sources.zip(taps.chunks_exact(window.size * bias.len()));
    let rows: Vec<_> = rows.filter_map(|(source, taps)| Some((source?, taps))).collect();
    convolve_row(&rows, bias, activation, out);
}

fn convolve_row<const SIZE: usize, const STRIDE: usize>(
    rows: &[(&[f32], &[f32])],
    bias: &[f32],
    activation: Activation,
    out: &mut [f32],
) {
    let row = Row::<SIZE, STRIDE> { rows, bias, activation };
    dispatch!(|simd| {
        for (tile, out) in out.chunks_mut(TILE * bias.len()).enumerate() {
            for_lanes!(lanes in simd, bias.len() => { row.convolve_tile(simd, lanes, tile * TILE, out) });
        }
    });
}

/// What one output row is computed from.
struct Row<'a, const SIZE: usize, const STRIDE: usize> {
    /// The input rows under the window, each with its weights.
    rows: &'a [(&'a [f32], &'a [f32])],
    bias: &'a [f32],
    activation: Activation,
}

impl<const SIZE: usize, const STRIDE: usize> Row<'_, SIZE, STRIDE> {
    #[inline(always)]
    fn convolve_tile<S: Simd>(&self, simd: S, lanes: Lanes<S>, first: usize, out: &mut [f32]) {
        let channels = self.bias.len();
        let zero = simd.splat_f32s(0.0);
        let mut sums = [lanes.load(self.bias); TILE];
        for &(row, weights) in self.rows {
            let mut taps = [zero; SIZE];
            for (kx, tap) in taps.iter_mut().enumerate() {
                *tap = lanes.at(kx * channels).load(weights);
            }
            let mut source = lanes.at((first * STRIDE).wrapping_sub(SIZE / 2).wrapping_mul(channels));
            let mut window = [zero; SIZE];
            for _ in STRIDE..SIZE {
                slide(&mut window, &mut source, row, channels);
            }
            for sum in &mut sums {
                for _ in 0..STRIDE.min(SIZE) {
                    slide(&mut window, &mut source, row, channels);
                }
                source = source.at(STRIDE.saturating_sub(SIZE) * channels);
                for kx in 0..SIZE {
                    *sum = simd.mul_add_e_f32s(window[kx], taps[kx], *sum);
                }
            }
        }
        self.activation.apply(simd, &mut sums);
        for (t, sum) in sums.into_iter().enumerate() {
            lanes.at(t * channels).store_or_skip(out, sum);
        }
    }
}

/// Moves a window one pixel to the right, taking in the pixel at `source`.
#[inline(always)]
fn slide<S: Simd, const SIZE: usize>(
    window: &mut [S::f32s; SIZE],
    source: &mut Lanes<S>,
    row: &[f32],
    channels: usize,
) {
    for x in 1..SIZE {
        window[x - 1] = window[x];
    }
    window[SIZE - 1] = source.load_or_zero(row);
    *source = source.at(channels);
}

/// The gradient of [`depthwise`]'s input, given that of its result before the activation.
pub(crate) fn depthwise_input_gradient(
    dy: &[f32],
    input_shape: Shape,
    weights: &[f32],
    window: Window,
    threads: &Threads,
) -> Vec<f32> {
    let mut mirrored = weights.chunks_exact(input_shape.channels).rev().skip(1).collect::<Vec<_>>().concat();
    mirrored.resize(weights.len(), 0.0);
    window.backward(dy, input_shape, threads, |dy, window| {
        depthwise(dy, input_shape, &mirrored, window, Activation::Identity, threads)
    })
}

/// The gradient of [`depthwise`]'s weights and bias, given that of its result before the activation.
pub(crate) fn depthwise_weight_gradient(
    x: &[f32],
    input_shape: Shape,
    dy: &[f32],
    window: Window,
    threads: &Threads,
) -> Vec<f32> {
    let (Window { size, stride }, channels) = (window, input_shape.channels);
    let output = window.output(input_shape, channels);
    assert_eq!((x.len(), dy.len()), (input_shape.len(), output.len()));
    sum_over(
        output.rows(),
        JOB_VALUES / output.row_len(),
        (window.taps() + 1) * channels,
        threads,
        &|rows, sums| {
            let (taps, bias) = sums.split_at_mut(window.taps() * channels);
            let add = |a: Strided<'_>, b: Option<Strided<'_>>, count, sums: &mut [f32]| {
                dispatch!(|simd| add_column_sums(simd, a, b, count, sums));
            };
            for row in rows {
                let dy = output.row(dy, row);
                add(Strided(dy, channels), None, output.width, bias);
                for (source, taps) in
                    window.rows(input_shape, row).zip(taps.chunks_exact_mut(size * channels))
                {
                    let Some(source) = source else { continue };
                    for (kx, sums) in taps.chunks_exact_mut(channels).enumerate() {
                        // The outputs for which this tap lies within the image.
                        let first = (size / 2).saturating_sub(kx).div_ceil(stride);
                        let end = (input_shape.width + size / 2)
                            .saturating_sub(kx)
                            .div_ceil(stride)
                            .min(output.width);
                        if first < end {
                            let x =
                                &input_shape.row(x, source)[(first * stride + kx - size / 2) * channels..];
                            add(
                                Strided(&dy[first * channels..], channels),
                                Some(Strided(x, stride * channels)),
                                end - first,
                                sums,
                            );
                        }
                    }
                }
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    #[test]
    fn depthwise_and_its_gradients_match_their_definitions() {
        let cases = shapes().flat_map(|shape| windows().map(move |window| (shape, window)));
        for (case @ (shape, window), &activation) in cases.zip(ACTIVATIONS.iter().cycle()) {
            let channels = shape.channels;
            let (x, weights) = (noise(shape.len(), 1), noise((window.taps() + 1) * channels, 2));
            let dy = noise(window.output(shape, channels).len(), 3);
            let (mut y, mut dx, mut dw) = (vec![0.0; dy.len()], vec![0.0; x.len()], vec![0.0; weights.len()]);
            for_each_tap(shape, window, |to, from, tap| {
                for c in 0..channels {
                    let (to, weight) = (to * channels + c, tap * channels + c);
                    let value = from.map_or(1.0, |from| x[from * channels + c]);
                    y[to] += f64::from(value * weights[weight]);
                    dw[weight] += f64::from(value * dy[to]);
                    from.inspect(|from| dx[from * channels + c] += f64::from(dy[to] * weights[weight]));
                }
            });
            y.iter_mut().for_each(|y| *y = naive_activation(activation, *y));
            check(&y, case, |threads| depthwise(&x, shape, &weights, window, activation, threads));
            check(&dx, case, |threads| depthwise_input_gradient(&dy, shape, &weights, window, threads));
            check(&dw, case, |threads| depthwise_weight_gradient(&x, shape, &dy, window, threads));
        }
    }
}

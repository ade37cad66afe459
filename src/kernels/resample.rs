//! Bilinear resampling, with its gradient.

use super::buffer::{Scratch, fill_light};
use super::lanes::for_lanes;
use super::simd::dispatch;
use super::{Activation, PackedConv, Shape};
use crate::Threads;

/// The size of a resampled map, and the input pixels that one of its pixels spans.
///
/// Target `t` reads the input at `(t + 0.5) * step - 0.5`, clamped to the image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Resampling {
    pub(crate) height: usize,
    pub(crate) width: usize,
    pub(crate) step_y: f32,
    pub(crate) step_x: f32,
}

/// Interpolates each channel bilinearly.
pub(crate) fn resample(x: &[f32], shape: Shape, resampling: Resampling, threads: &Threads) -> Vec<f32> {
    let Resampling { height, width, step_y, step_x } = resampling;
    mix(x, shape, &sources(height, step_y, shape.height), &sources(width, step_x, shape.width), threads)
}

/// A 1×1 [`conv`](super::conv) of `x` whose residual is `other` resampled to its size, without a map in between.
pub(crate) fn conv_adding_resampled(
    x: &[f32],
    packed: &PackedConv,
    (other, shape): (&[f32], Shape),
    resampling: Resampling,
    activation: Activation,
    threads: &Threads,
) -> Vec<f32> {
    let Resampling { height, width, step_y, step_x } = resampling;
    let (input, output) =
        (Shape { height, width, channels: packed.inputs(), ..shape }, Shape { height, width, ..shape });
    assert_eq!((x.len(), shape.channels), (input.len(), packed.outputs()));
    let (rows, columns) = (sources(height, step_y, shape.height), sources(width, step_x, shape.width));
    fill_light(output.rows(), output.row_len(), threads, &|targets, out| {
        let mut residual = Scratch::new(output.row_len());
        for (target, out) in targets.zip(out.chunks_exact_mut(output.row_len())) {
            mix_row(other, shape, &rows, &columns, target, &mut residual);
            packed.of_pixels(input.row(x, target), Some(&residual), activation, out);
        }
    })
}

/// The gradient of [`resample`]'s input, given that of its result.
pub(crate) fn resample_gradient(
    dy: &[f32],
    input_shape: Shape,
    resampling: Resampling,
    threads: &Threads,
) -> Vec<f32> {
    let Resampling { height, width, step_y, step_x } = resampling;
    let (rows, columns) =
        (readers(height, step_y, input_shape.height), readers(width, step_x, input_shape.width));
    mix(dy, Shape { height, width, ..input_shape }, &rows, &columns, threads)
}

/// A position along one axis, and its weight.
type Term = (usize, f32);

/// For each target, the two of `len` sources that it reads.
fn sources(targets: usize, step: f32, len: usize) -> Vec<[Term; 2]> {
    let sources = (0..targets).map(|target| {
        let position = ((target as f32 + 0.5) * step - 0.5).clamp(0.0, (len - 1) as f32);
        let before = (position as usize).min(len - 1);
        [(before, 1.0 - position.fract()), ((before + 1).min(len - 1), position.fract())]
    });
    sources.collect()
}

/// For each of `len` sources, the targets that read it.
fn readers(targets: usize, step: f32, len: usize) -> Vec<Vec<Term>> {
    let mut readers = vec![Vec::new(); len];
    for (target, sources) in sources(targets, step, len).into_iter().enumerate() {
        sources.into_iter().for_each(|(source, weight)| readers[source].push((target, weight)));
    }
    readers
}

/// Makes each output row a weighted sum of input rows, then does the same for columns.
fn mix<T: AsRef<[Term]> + Sync>(
    x: &[f32],
    shape: Shape,
    rows: &[T],
    columns: &[T],
    threads: &Threads,
) -> Vec<f32> {
    let output = Shape { height: rows.len(), width: columns.len(), ..shape };
    fill_light(output.rows(), output.row_len(), threads, &|targets, out| {
        for (target, out) in targets.zip(out.chunks_exact_mut(output.row_len())) {
            mix_row(x, shape, rows, columns, target, out);
        }
    })
}

/// One row of [`mix`], counted through the whole batch.
fn mix_row<T: AsRef<[Term]>>(
    x: &[f32],
    shape: Shape,
    rows: &[T],
    columns: &[T],
    target: usize,
    out: &mut [f32],
) {
    let mixed = &mut Scratch::new(shape.row_len())[..];
    let image = &x[target / rows.len() * shape.height * shape.row_len()..];
    dispatch!(|simd| {
        weighted_sum(simd, image, rows[target % rows.len()].as_ref(), mixed);
        for (terms, out) in columns.iter().zip(out.chunks_exact_mut(shape.channels)) {
            weighted_sum(simd, mixed, terms.as_ref(), out);
        }
    });
}

/// Stores a weighted sum of the rows of `x`, which are as long as `out`.
#[inline(always)]
pub(super) fn weighted_sum<S: pulp::Simd>(simd: S, x: &[f32], rows: &[Term], out: &mut [f32]) {
    for_lanes!(lanes in simd, out.len() => {
        let mut sum = simd.splat_f32s(0.0);
        for &(row, weight) in rows {
            sum = simd.mul_add_e_f32s(lanes.at(row * out.len()).load(x), simd.splat_f32s(weight), sum);
        }
        lanes.store(out, sum);
    });
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::super::{Window, conv};
    use super::*;

    /// Each source's weight, as a tent around the position that the target reads.
    fn tent(target: usize, step: f32, len: usize) -> impl Iterator<Item = (usize, f64)> {
        let position = ((target as f64 + 0.5) * f64::from(step) - 0.5).clamp(0.0, len as f64 - 1.0);
        (0..len)
            .map(move |source| (source, 1.0 - (source as f64 - position).abs()))
            .filter(|(_, weight)| *weight > 0.0)
    }

    #[test]
    fn a_layer_adds_a_resampled_map_as_it_adds_any_other() {
        let (window, activation) = (Window { size: 1, stride: 1 }, Activation::Relu);
        for shape in shapes() {
            let to =
                Resampling { height: 2 * shape.height, width: 2 * shape.width - 1, step_y: 0.5, step_x: 0.5 };
            let input = Shape { height: to.height, width: to.width, channels: 40, ..shape };
            let (x, other) = (noise(input.len(), 1), noise(shape.len(), 2));
            check_equal(shape, |threads| {
                let packed = reduced(&dense_weights(window, 40, shape.channels), window, 40, shape.channels);
                let residual = resample(&other, shape, to, threads);
                [
                    conv(&x, input, &packed, Some(&residual), activation, threads),
                    conv_adding_resampled(&x, &packed, (&other, shape), to, activation, threads),
                ]
            });
        }
    }

    #[test]
    fn resampling_and_its_gradient_match_their_definitions() {
        let sizes = [(1, 1, 1.0, 1.0), (9, 41, 0.5, 0.5), (5, 3, 2.5, 3.25), (30, 17, 0.875, 0.125)];
        for (shape, (height, width, step_y, step_x)) in
            shapes().flat_map(|shape| sizes.map(|size| (shape, size)))
        {
            let (resampling, channels) = (Resampling { height, width, step_y, step_x }, shape.channels);
            let (x, dy) = (noise(shape.len(), 1), noise(Shape { height, width, ..shape }.len(), 2));
            let (mut y, mut dx) = (vec![0.0; dy.len()], vec![0.0; x.len()]);
            for (to, (image, ty, tx)) in
                ndarray::indices((shape.batch, height, width)).into_iter().enumerate()
            {
                for (sy, weight_y) in tent(ty, step_y, shape.height) {
                    for (sx, weight_x) in tent(tx, step_x, shape.width) {
                        let from = (image * shape.height + sy) * shape.width + sx;
                        for (to, from) in (0..channels).map(|c| (to * channels + c, from * channels + c)) {
                            y[to] += weight_y * weight_x * f64::from(x[from]);
                            dx[from] += weight_y * weight_x * f64::from(dy[to]);
                        }
                    }
                }
            }
            check(&y, (shape, resampling), |threads| resample(&x, shape, resampling, threads));
            check(&dx, (shape, resampling), |threads| resample_gradient(&dy, shape, resampling, threads));
        }
    }
}

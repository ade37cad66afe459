//! Dense convolutions and linear layers, with their gradients.
//!
//! Weights are a `[size * size * inputs + 1, outputs]` matrix. Its rows run over `(y, x, input)`, then the bias.

use std::borrow::Cow;
use std::ops::Range;

use super::buffer::{JOB_VALUES, Scratch, fill, pieces, split, sum_over};
use super::channels::{Strided, add_column_sums};
use super::integer::{Factor, Packing};
use super::matmul::{Addend, Output, TILE_ROWS, multiply};
use super::packed::{Gathered, Offsets, Packed, transpose};
use super::simd::dispatch;
use super::winograd::Winograd;
use super::{Activation, Shape, Window};
use crate::Threads;

/// A convolution's weights, laid out for this CPU.
pub(crate) struct PackedConv {
    window: Window,
    inputs: usize,
    weights: Layout,
    bias: Vec<f32>,
}

enum Layout {
    Direct(Factor),
    Winograd(Winograd),
}

impl PackedConv {
    /// For results in single precision.
    pub(crate) fn new(weights: &[f32], window: Window, inputs: usize, outputs: usize) -> Self {
        let (matrix, bias) = weights.split_at(weights.len() - outputs);
        Self::pack(matrix, bias, window, inputs, Factor::exact)
    }

    /// For inference: wide layers work in 16-bit integers where the CPU gains from it, up to twice as fast and
    /// with errors of about 3e-4 of the outputs' size.
    pub(crate) fn reduced(matrix: &[f32], bias: &[f32], window: Window, inputs: usize) -> Self {
        Self::pack(matrix, bias, window, inputs, Factor::reduced)
    }

    fn pack(matrix: &[f32], bias: &[f32], window: Window, inputs: usize, packing: Packing) -> Self {
        let (depth, outputs) = (window.taps() * inputs, bias.len());
        assert_eq!(matrix.len(), depth * outputs);
        let weights = match Winograd::new(matrix, window, inputs, outputs, packing) {
            Some(winograd) => Layout::Winograd(winograd),
            None if window.size == 1 => Layout::Direct(packing(matrix, depth, outputs, outputs)),
            None => Layout::Direct(Factor::exact(matrix, depth, outputs, outputs)),
        };
        Self { window, inputs, weights, bias: bias.to_vec() }
    }

    pub(super) fn inputs(&self) -> usize {
        self.inputs
    }

    pub(crate) fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// [`conv`] of a 1×1 layer for a run of pixels, on this thread.
    pub(super) fn of_pixels(
        &self,
        x: &[f32],
        residual: Option<&[f32]>,
        activation: Activation,
        out: &mut [f32],
    ) {
        let Layout::Direct(weights) = &self.weights else { unreachable!("the layer is 1×1") };
        let (rows, columns) =
            (&Offsets::strided(x.len() / self.inputs, self.inputs), &Offsets::strided(self.inputs, 1));
        let (bias, addend) = (Some(&self.bias[..]), residual.map_or(Addend::Zero, Addend::Other));
        let out = Output { values: out, stride: self.outputs(), bias, addend, activation };
        weights.multiply(Gathered { values: x, rows, columns }, out);
    }
}

/// `activation(conv(x) + bias + residual)`.
pub(crate) fn conv(
    x: &[f32],
    shape: Shape,
    packed: &PackedConv,
    residual: Option<&[f32]>,
    activation: Activation,
    threads: &Threads,
) -> Vec<f32> {
    assert_eq!((x.len(), shape.channels), (shape.len(), packed.inputs));
    let weights = match &packed.weights {
        Layout::Direct(weights) => weights,
        Layout::Winograd(winograd) => {
            return winograd.conv(x, shape, &packed.bias, residual, activation, threads);
        }
    };
    let (patches, outputs) = (Patches::new(x, shape, packed.window), packed.bias.len());
    fill(patches.jobs(outputs, threads), outputs, threads, &|pixels, values| {
        let addend =
            residual.map_or(Addend::Zero, |residual| Addend::Other(&residual[pixels.start * outputs..]));
        let out = Output { values, stride: outputs, bias: Some(&packed.bias), addend, activation };
        patches.with(pixels, |left| weights.multiply(left, out));
    })
}

/// The gradient of [`conv`]'s input, given that of its result before the activation.
pub(crate) fn conv_input_gradient(
    dy: &[f32],
    input_shape: Shape,
    weights: &[f32],
    window: Window,
    outputs: usize,
    threads: &Threads,
) -> Vec<f32> {
    let inputs = input_shape.channels;
    let mut mirrored = Scratch::new(weights.len() - outputs + inputs);
    let (taps, bias) = mirrored.split_at_mut(weights.len() - outputs);
    for (to, from) in taps.rchunks_exact_mut(inputs * outputs).zip(weights.chunks_exact(inputs * outputs)) {
        transpose(from, inputs, outputs, to);
    }
    bias.fill(0.0);
    let shape = Shape { channels: outputs, ..input_shape };
    window.backward(dy, shape, threads, |dy, window| {
        conv(
            dy,
            shape,
            &PackedConv::new(&mirrored, window, outputs, inputs),
            None,
            Activation::Identity,
            threads,
        )
    })
}

/// The gradient of [`conv`]'s weights and bias, given that of its result before the activation.
pub(crate) fn conv_weight_gradient(
    x: &[f32],
    input_shape: Shape,
    dy: &[f32],
    window: Window,
    outputs: usize,
    threads: &Threads,
) -> Vec<f32> {
    /// Enough to hide the loading and storing of the sums.
    const PIXELS: usize = 192;
    assert_eq!((x.len(), dy.len()), (input_shape.len(), window.output(input_shape, outputs).len()));
    let (patches, len) =
        (Patches::new(x, input_shape, window), window.taps() * input_shape.channels * outputs);
    let (unit, units) = (patches.unit(), PIXELS.div_ceil(patches.unit()));
    sum_over(dy.len() / outputs / unit, units, len + outputs, threads, &|group, sums| {
        let (weights, bias) = sums.split_at_mut(len);
        for pixels in pieces(group.start * unit..group.end * unit, units * unit) {
            let (dy, count) = (&dy[pixels.start * outputs..pixels.end * outputs], pixels.len());
            let right = Packed::new(dy, count, outputs, outputs);
            let out = Output { addend: Addend::Previous, ..Output::new(weights, outputs) };
            patches.with(pixels, |left| multiply(left.transposed(), &right, out));
            dispatch!(|simd| add_column_sums(simd, Strided(dy, outputs), None, count, bias));
        }
    })
}

/// An input seen as a matrix, with a row for each output pixel and a column for each value in its window.
struct Patches<'a> {
    x: &'a [f32],
    shape: Shape,
    window: Window,
    /// The length of a row with its zero padding.
    padded_len: usize,
    columns: Offsets,
}

impl<'a> Patches<'a> {
    fn new(x: &'a [f32], shape: Shape, window: Window) -> Self {
        let padded_len = (shape.width + window.size - 1) * shape.channels;
        let columns =
            Offsets::grid((0..window.size).map(|y| y * padded_len), window.size * shape.channels, 1);
        Self { x, shape, window, padded_len, columns }
    }

    fn is_pointwise(&self) -> bool {
        self.window == Window { size: 1, stride: 1 }
    }

    /// The number of pixels whose multiples [`Self::with`] takes: one, or a whole row.
    fn unit(&self) -> usize {
        if self.is_pointwise() { 1 } else { self.shape.width.div_ceil(self.window.stride) }
    }

    fn jobs(&self, outputs: usize, threads: &Threads) -> Vec<Range<usize>> {
        // Each job reads all the weights, from a slower cache; these many pixels repay that.
        const LEAST: usize = 64;
        let unit = if self.is_pointwise() { TILE_ROWS } else { self.unit() };
        let most = (2 * JOB_VALUES / (self.shape.channels + outputs)).max(LEAST).max(self.window.size * unit);
        split(0..self.window.output(self.shape, outputs).pixels(), unit, most, threads)
    }

    /// Lends `work` the rows of these output pixels.
    fn with(&self, pixels: Range<usize>, work: impl FnOnce(Gathered<'_>)) {
        let channels = self.shape.channels;
        let (values, rows) = if self.is_pointwise() {
            (Cow::from(&self.x[pixels.start * channels..]), Offsets::strided(pixels.len(), channels))
        } else {
            let (width, step) = (self.unit(), self.window.stride * channels);
            let (band, tops) = self.padded_band(pixels.start / width..pixels.end / width);
            (band.into(), Offsets::grid(tops, width, step))
        };
        work(Gathered { values: &values, rows: &rows, columns: &self.columns });
    }

    /// The padded input rows under these output rows, and where the windows of each output row start in them.
    fn padded_band(&self, rows: Range<usize>) -> (Vec<f32>, Vec<usize>) {
        let (Window { size, stride }, height) = (self.window, self.shape.height.div_ceil(self.window.stride));
        let mut band = Vec::with_capacity((rows.len() * stride + size) * self.padded_len);
        let mut tops = Vec::with_capacity(rows.len());
        for row in rows {
            let shared = if band.is_empty() || row % height == 0 { 0 } else { size.saturating_sub(stride) };
            for source in self.window.rows(self.shape, row).skip(shared) {
                let start = band.len();
                if let Some(source) = source {
                    band.resize(start + size / 2 * self.shape.channels, 0.0);
                    band.extend_from_slice(self.shape.row(self.x, source));
                }
                band.resize(start + self.padded_len, 0.0);
            }
            tops.push(band.len() - size * self.padded_len);
        }
        (band, tops)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::*;

    fn cases() -> impl Iterator<Item = (Shape, Window, usize)> {
        let cases = shapes().flat_map(|shape| windows().map(move |window| (shape, window)));
        cases
            .zip([1, 8, 17, 40, 64, 3, 100].into_iter().cycle())
            .map(|((shape, window), outputs)| (shape, window, outputs))
    }

    #[test]
    fn conv_matches_its_definition() {
        for ((shape, window, outputs), &activation) in cases().zip(ACTIVATIONS.iter().cycle()) {
            let (x, weights) = (noise(shape.len(), 1), dense_weights(window, shape.channels, outputs));
            let sums = naive_conv(&x, shape, &weights, window, outputs);
            let residual = noise(sums.len(), 3);
            for residual in [None, Some(&residual[..])] {
                let expected = (0..sums.len())
                    .map(|i| naive_activation(activation, sums[i] + residual.map_or(0.0, |r| r[i].into())));
                check(&expected.collect::<Vec<_>>(), (shape, window, outputs), |threads| {
                    conv(
                        &x,
                        shape,
                        &PackedConv::new(&weights, window, shape.channels, outputs),
                        residual,
                        activation,
                        threads,
                    )
                });
            }
        }
    }

    #[test]
    fn reduced_precision_stays_close() {
        // Height, width, inputs, outputs, size, stride.
        for [height, width, inputs, outputs, size, stride] in [
            [1, 1, 64, 64, 1, 1],
            [1, 131, 70, 67, 1, 1],
            [1, 9, 65, 64, 1, 1],
            [1, 75, 588, 100, 1, 2],
            [1, 1, 32, 32, 3, 1],
            [14, 23, 48, 48, 3, 1],
            [5, 6, 67, 35, 3, 1],
            [5, 6, 64, 64, 3, 2],
        ] {
            let (shape, window) =
                (Shape { batch: 2, height, width, channels: inputs }, Window { size, stride });
            let (x, weights) = (noise(shape.len(), 1), dense_weights(window, inputs, outputs));
            check_within(
                if size == 1 { 5e-4 } else { 1e-3 },
                &naive_conv(&x, shape, &weights, window, outputs),
                shape,
                |threads| {
                    conv(
                        &x,
                        shape,
                        &reduced(&weights, window, inputs, outputs),
                        None,
                        Activation::Identity,
                        threads,
                    )
                },
            );
        }
    }

    #[test]
    fn reduced_precision_cannot_overflow() {
        const SIDE: usize = 1024;
        // Each pixel equals a column of the weights, or its negative, which makes the largest possible sum.
        let columns: [fn(usize) -> f32; 4] = [|_| 1e3, |_| -1e3, |k| if k == 7 { 3e4 } else { 0.0 }, |_| 0.0];
        let (shape, window) =
            (Shape { batch: 1, height: 1, width: 4, channels: SIDE }, Window { size: 1, stride: 1 });
        let x: Vec<f32> = columns.iter().flat_map(|column| (0..SIDE).map(column)).collect();
        let weights: Vec<f32> = (0..(SIDE + 1) * 64).map(|i| columns[i % 4](i / 64)).collect();
        check_within(1e-4, &naive_conv(&x, shape, &weights, window, 64), shape, |threads| {
            conv(&x, shape, &reduced(&weights, window, SIDE, 64), None, Activation::Identity, threads)
        });
    }

    #[test]
    fn gradients_match_their_definitions() {
        for case @ (shape, window, outputs) in cases() {
            let (x, weights) = (noise(shape.len(), 1), dense_weights(window, shape.channels, outputs));
            let dy = noise(window.output(shape, outputs).len(), 3);
            let (mut dx, mut dw) = (vec![0.0; x.len()], vec![0.0; weights.len()]);
            for_each_dense_term(shape, window, outputs, |y, input, weight| {
                dw[weight] += f64::from(dy[y] * input.map_or(1.0, |input| x[input]));
                input.inspect(|&input| dx[input] += f64::from(dy[y] * weights[weight]));
            });
            check(&dx, case, |threads| conv_input_gradient(&dy, shape, &weights, window, outputs, threads));
            check(&dw, case, |threads| conv_weight_gradient(&x, shape, &dy, window, outputs, threads));
        }
    }
}

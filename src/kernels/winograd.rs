//! 3×3 convolutions with a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray, 2016.
//!
//! A tile of 6×6 inputs and the weights are both transformed into 36 components. Each component is one matrix
//! product over the channels, and the 36 results transform back into 4×4 outputs.

use std::ops::Range;

use pulp::Simd;

use super::buffer::{JOB_VALUES, LINE, Scratch, fill, pieces, split};
use super::lanes::for_lanes;
use super::matmul::{Output, TILE_ROWS, multiply};
use super::packed::{Gathered, Offsets, Packed};
use super::simd::dispatch;
use super::{Activation, Shape, Window};
use crate::Threads;

/// The side of a tile's outputs.
const SIDE: usize = 4;
/// The side of a tile's inputs.
const SPAN: usize = SIDE + 2;
const COMPONENTS: usize = SPAN * SPAN;
/// The most tiles that are transformed and multiplied together.
const GROUP: usize = 32;

/// The weights of each component.
pub(super) struct Winograd(Vec<Packed>);

impl Winograd {
    /// `None` for other windows, for too few inputs to repay the transforms, and for weights too large to hold fourfold.
    pub(super) fn new(weights: &[f32], window: Window, inputs: usize, outputs: usize) -> Option<Self> {
        let len = inputs * outputs;
        if window != (Window { size: 3, stride: 1 }) || inputs < 8 || len > 256 * 256 {
            return None;
        }
        let components = &mut Scratch::new(COMPONENTS * spacing(len))[..];
        dispatch!(|simd| for_lanes!(lanes in simd, len => {
            let tile = both_ways!(simd, transform_weights: 3 => SPAN, |y, x| lanes.at((3 * y + x) * len).load(weights));
            for (component, &value) in tile.as_flattened().iter().enumerate() {
                lanes.at(component * spacing(len)).store(components, value);
            }
        }));
        Some(Self(
            components
                .chunks(spacing(len))
                .map(|matrix| Packed::new(matrix, inputs, outputs, outputs))
                .collect(),
        ))
    }

    /// `activation(conv(x) + bias + residual)`.
    pub(super) fn conv(
        &self,
        x: &[f32],
        shape: Shape,
        bias: &[f32],
        residual: Option<&[f32]>,
        activation: Activation,
        threads: &Threads,
    ) -> Vec<f32> {
        let output = Shape { channels: bias.len(), ..shape };
        let across = shape.width.div_ceil(SIDE);
        let most = (JOB_VALUES / output.row_len()).max(2 * GROUP / across * SIDE);
        let jobs = pieces(0..shape.rows(), shape.height).flat_map(|image| split(image, SIDE, most, threads));
        let columns = Offsets::strided(shape.channels, 1);
        fill(jobs.collect(), output.row_len(), threads, &|rows, out| {
            let image = &x[(rows.start - rows.start % shape.height) * shape.row_len()..];
            let residual =
                residual.map_or(&[][..], |residual| &residual[rows.start * output.row_len()..][..out.len()]);
            let count = rows.len().div_ceil(SIDE) * across;
            let group = count.div_ceil(count.div_ceil(GROUP)).next_multiple_of(TILE_ROWS);
            let (mut before, mut after) =
                (Components::new(group, shape.channels), Components::new(group, bias.len()));
            for tiles in pieces(0..count, group) {
                before.transform(image, shape, rows.start % shape.height, tiles.clone());
                let starts = Offsets::strided(tiles.len(), before.stride);
                let components =
                    before.values.chunks(before.spacing).zip(after.values.chunks_mut(after.spacing));
                for ((values, product), weights) in components.zip(&self.0) {
                    multiply(
                        Gathered { values, rows: &starts, columns: &columns },
                        weights,
                        Output::new(product, after.stride),
                    );
                }
                after.transform_back(tiles, output, bias, residual, activation, out);
            }
        })
    }
}

/// Room for `len` values in an odd number of cache lines, so that the components fall in different cache sets.
fn spacing(len: usize) -> usize {
    (len.div_ceil(LINE) | 1) * LINE
}

/// A group of tiles as `[component, tile, channel]`.
struct Components {
    values: Scratch,
    spacing: usize,
    /// The distance between tiles.
    stride: usize,
}

impl Components {
    fn new(tiles: usize, channels: usize) -> Self {
        let stride = channels.next_multiple_of(LINE);
        Self {
            values: Scratch::new(COMPONENTS * spacing(tiles * stride)),
            spacing: spacing(tiles * stride),
            stride,
        }
    }

    /// Takes in these tiles of an image, numbered in reading order from the row `top` on.
    fn transform(&mut self, image: &[f32], shape: Shape, top: usize, tiles: Range<usize>) {
        let (across, channels, spacing) = (shape.width.div_ceil(SIDE), shape.channels, self.spacing);
        let values = &mut self.values[..];
        dispatch!(|simd| for (slot, tile) in tiles.enumerate() {
            let mut rows = [&[][..]; SPAN];
            for (dy, row) in rows.iter_mut().enumerate() {
                let y = (top + tile / across * SIDE + dy).wrapping_sub(1);
                if y < shape.height {
                    *row = shape.row(image, y);
                }
            }
            let left = (tile % across * SIDE * channels).wrapping_sub(channels);
            for_lanes!(lanes in simd, channels => {
                let tile = both_ways!(simd, transform_inputs: SPAN => SPAN, |y, x| lanes.at(left).at(x * channels).load_or_zero(rows[y]));
                for (component, &value) in tile.as_flattened().iter().enumerate() {
                    lanes.at(component * spacing + slot * self.stride).store(values, value);
                }
            });
        });
    }

    /// Gives out these tiles of the rows in `out`. An empty `residual` stands for zeros.
    fn transform_back(
        &self,
        tiles: Range<usize>,
        shape: Shape,
        bias: &[f32],
        residual: &[f32],
        activation: Activation,
        out: &mut [f32],
    ) {
        let (across, channels, row_len) = (shape.width.div_ceil(SIDE), shape.channels, shape.row_len());
        let values = &self.values[..];
        dispatch!(|simd| for (slot, tile) in tiles.enumerate() {
            let (top, left) = (tile / across * SIDE * row_len, tile % across * SIDE * channels);
            for_lanes!(lanes in simd, channels => {
                let (first, bias) = (lanes.at(slot * self.stride), lanes.load(bias));
                let tile = both_ways!(simd, transform_outputs: SPAN => SIDE, |y, x| first.at((SPAN * y + x) * self.spacing).load(values));
                for (y, mut sums) in tile.into_iter().enumerate() {
                    let start = top + y * row_len;
                    let Some(out) = out.get_mut(start..start + row_len) else { break };
                    for (x, sum) in sums.iter_mut().enumerate() {
                        let residual = lanes.at(start + left + x * channels).load_or_zero(residual);
                        *sum = simd.add_f32s(simd.add_f32s(*sum, bias), residual);
                    }
                    activation.apply(simd, &mut sums);
                    for (x, sum) in sums.into_iter().enumerate() {
                        lanes.at(left + x * channels).store_or_skip(out, sum);
                    }
                }
            });
        });
    }
}

/// Applies a transform along the rows of a square of vectors, then along its columns.
macro_rules! both_ways {
    ($simd:ident, $transform:ident: $from:expr => $to:expr, |$y:ident, $x:ident| $entry:expr) => {{
        let zero = $simd.splat_f32s(0.0);
        let mut columns = [[zero; $from]; $to];
        for $y in 0..$from {
            let mut row = [zero; $from];
            for ($x, value) in row.iter_mut().enumerate() {
                *value = $entry;
            }
            for (column, value) in columns.iter_mut().zip($transform($simd, row)) {
                column[$y] = value;
            }
        }
        let mut result = [[zero; $to]; $to];
        for (x, column) in columns.into_iter().enumerate() {
            for (row, value) in result.iter_mut().zip($transform($simd, column)) {
                row[x] = value;
            }
        }
        result
    }};
}
use both_ways;

/// `factor * a + b`.
#[inline(always)]
fn scaled_sum<S: Simd>(simd: S, factor: f32, a: S::f32s, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), a, b)
}

/// The paper's `G`.
#[inline(always)]
fn transform_weights<S: Simd>(simd: S, [a, b, c]: [S::f32s; 3]) -> [S::f32s; SPAN] {
    let near = simd.mul_f32s(simd.add_f32s(a, c), simd.splat_f32s(-1.0 / 6.0));
    let far = simd.mul_f32s(scaled_sum(simd, 4.0, c, a), simd.splat_f32s(1.0 / 24.0));
    [
        simd.mul_f32s(a, simd.splat_f32s(0.25)),
        scaled_sum(simd, -1.0 / 6.0, b, near),
        scaled_sum(simd, 1.0 / 6.0, b, near),
        scaled_sum(simd, 1.0 / 12.0, b, far),
        scaled_sum(simd, -1.0 / 12.0, b, far),
        c,
    ]
}

/// The paper's `Bᵀ`.
#[inline(always)]
fn transform_inputs<S: Simd>(simd: S, d: [S::f32s; SPAN]) -> [S::f32s; SPAN] {
    let (near_even, near_odd) = (scaled_sum(simd, -4.0, d[2], d[4]), scaled_sum(simd, -4.0, d[1], d[3]));
    let (far_even, far_odd) = (simd.sub_f32s(d[4], d[2]), simd.sub_f32s(d[3], d[1]));
    [
        scaled_sum(simd, 4.0, simd.sub_f32s(d[0], d[2]), far_even),
        simd.add_f32s(near_even, near_odd),
        simd.sub_f32s(near_even, near_odd),
        scaled_sum(simd, 2.0, far_odd, far_even),
        scaled_sum(simd, -2.0, far_odd, far_even),
        scaled_sum(simd, -4.0, far_odd, simd.sub_f32s(d[5], d[3])),
    ]
}

/// The paper's `Aᵀ`.
#[inline(always)]
fn transform_outputs<S: Simd>(simd: S, m: [S::f32s; SPAN]) -> [S::f32s; SIDE] {
    let (near_even, near_odd) = (simd.add_f32s(m[1], m[2]), simd.sub_f32s(m[1], m[2]));
    let (far_even, far_odd) = (simd.add_f32s(m[3], m[4]), simd.sub_f32s(m[3], m[4]));
    [
        simd.add_f32s(simd.add_f32s(m[0], near_even), far_even),
        scaled_sum(simd, 2.0, far_odd, near_odd),
        scaled_sum(simd, 4.0, far_even, near_even),
        scaled_sum(simd, 8.0, far_odd, simd.add_f32s(near_odd, m[5])),
    ]
}

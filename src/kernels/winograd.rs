//! 3×3 convolutions with a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray, 2016.
//!
//! A tile of 6×6 inputs and the weights are both transformed into 36 components. Each component is one matrix
//! product over the channels, and the 36 results transform back into 4×4 outputs.

use std::ops::Range;

use pulp::Simd;

use super::buffer::{JOB_VALUES, LINE, Scratch, fill, pieces, split};
use super::integer::{Factor, Packing, round_rows, rounded_len};
use super::lanes::for_lanes;
use super::matmul::{Output, TILE_ROWS};
use super::packed::{Gathered, Offsets};
use super::resample::weighted_sum;
use super::simd::{dispatch, unrolled};
use super::{Activation, Shape, Window};
use crate::Threads;

/// The side of a tile's outputs.
const SIDE: usize = 4;
/// The side of a tile's inputs.
const SPAN: usize = SIDE + 2;
const COMPONENTS: usize = SPAN * SPAN;
/// The most tiles that are transformed and multiplied together.
const GROUP: usize = 32;
/// The components are polynomials' values at 0, ±`NEAR`, ±`FAR` and infinity. These amplify rounding errors less than
/// the paper's 1 and 2, and the transforms rely on their product being 1.
const NEAR: f32 = 2.0 / 3.0;
const FAR: f32 = 1.5;

/// The weights of each component, numbered column by column.
pub(super) struct Winograd(Vec<Factor>);

impl Winograd {
    /// `None` for other windows, for too few inputs to repay the transforms, and for weights too large to hold fourfold.
    pub(super) fn new(
        weights: &[f32],
        window: Window,
        inputs: usize,
        outputs: usize,
        packing: Packing,
    ) -> Option<Self> {
        if window != (Window { size: 3, stride: 1 }) || inputs < 8 || inputs * outputs > 512 * 512 {
            return None;
        }
        let (rows, matrix) = (weight_transform(), &mut Scratch::new(inputs * outputs)[..]);
        let component = |index: usize| {
            let terms = (0..9).map(|tap| (tap, rows[index % SPAN][tap / 3] * rows[index / SPAN][tap % 3]));
            let terms: Vec<_> = terms.filter(|&(_, weight)| weight != 0.0).collect();
            dispatch!(|simd| weighted_sum(simd, weights, &terms, matrix));
            packing(matrix, inputs, outputs, outputs)
        };
        Some(Self((0..COMPONENTS).map(component).collect()))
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
        let (across, rounded) = (shape.width.div_ceil(SIDE), self.0[0].is_integer());
        let most = (JOB_VALUES / output.row_len()).max(2 * GROUP / across * SIDE);
        let jobs = pieces(0..shape.rows(), shape.height).flat_map(|image| split(image, SIDE, most, threads));
        let columns = Offsets::strided(shape.channels, 1);
        fill(jobs.collect(), output.row_len(), threads, &|rows, out| {
            let image = &x[(rows.start - rows.start % shape.height) * shape.row_len()..];
            let residual =
                residual.map_or(&[][..], |residual| &residual[rows.start * output.row_len()..][..out.len()]);
            let count = rows.len().div_ceil(SIDE) * across;
            let group = count.div_ceil(count.div_ceil(GROUP)).next_multiple_of(TILE_ROWS);
            let stride =
                if rounded { rounded_len(shape.channels) } else { shape.channels.next_multiple_of(LINE) };
            let mut before = Components::new(group, stride);
            let mut after = Components::new(group, bias.len().next_multiple_of(LINE));
            for tiles in pieces(0..count, group) {
                before.transform(image, shape, rows.start % shape.height, tiles.clone(), rounded);
                let starts = Offsets::strided(tiles.len(), stride);
                let components =
                    before.values.chunks(before.spacing).zip(after.values.chunks_mut(after.spacing));
                for ((values, product), weights) in components.zip(&self.0) {
                    let product = Output::new(product, after.stride);
                    if rounded {
                        weights.multiply_rounded(values, tiles.len(), stride, product);
                    } else {
                        weights.multiply(Gathered { values, rows: &starts, columns: &columns }, product);
                    }
                }
                after.transform_back(tiles, output, bias, residual, activation, out);
            }
        })
    }
}

/// A group of tiles as `[component, tile, channel]`.
struct Components {
    values: Scratch,
    /// The distance between components.
    spacing: usize,
    /// The distance between tiles.
    stride: usize,
}

impl Components {
    fn new(tiles: usize, stride: usize) -> Self {
        // An odd number of cache lines puts the components in different cache sets. One line is spare.
        let spacing = (((tiles * stride).div_ceil(LINE) + 1) | 1) * LINE;
        Self { values: Scratch::new(COMPONENTS * spacing), spacing, stride }
    }

    /// Takes in these tiles of an image, numbered in reading order from the row `top` on.
    fn transform(&mut self, image: &[f32], shape: Shape, top: usize, tiles: Range<usize>, rounded: bool) {
        let (across, channels) = (shape.width.div_ceil(SIDE), shape.channels);
        let spacing = channels.next_multiple_of(LINE);
        let (mut floats, starts) =
            (Scratch::new(COMPONENTS * spacing), Offsets::strided(COMPONENTS, spacing));
        for (slot, tile) in tiles.enumerate() {
            let rows = std::array::from_fn(|dy| match (top + tile / across * SIDE + dy).wrapping_sub(1) {
                y if y < shape.height => shape.row(image, y),
                _ => &[],
            });
            let left = (tile % across * SIDE * channels).wrapping_sub(channels);
            let out = &mut self.values[slot * self.stride..];
            if rounded {
                transform_tile(&rows, left, channels, &mut floats, spacing);
                round_rows(&floats, starts.all(), channels, out, self.spacing);
            } else {
                transform_tile(&rows, left, channels, out, self.spacing);
            }
        }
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
        let (values, spacing) = (&self.values[..], self.spacing);
        dispatch!(|simd| for (slot, tile) in tiles.enumerate() {
            let (top, left) = (tile / across * SIDE * row_len, tile % across * SIDE * channels);
            for_lanes!(lanes in simd, channels => {
                let (first, bias) = (lanes.whole().at(slot * self.stride), lanes.load(bias));
                both_ways!(simd, transform_outputs => SIDE,
                    |x, y| first.at((SPAN * x + y) * spacing).load(values),
                    |y, row| if let Some(out) = out.get_mut(top + y * row_len..top + (y + 1) * row_len) {
                        let mut sums = row;
                        for (x, sum) in sums.iter_mut().enumerate() {
                            let residual = lanes.at(top + y * row_len + left + x * channels).load_or_zero(residual);
                            *sum = simd.add_f32s(simd.add_f32s(*sum, bias), residual);
                        }
                        activation.apply(simd, &mut sums);
                        for (x, sum) in sums.into_iter().enumerate() {
                            lanes.at(left + x * channels).store_or_skip(out, sum);
                        }
                    });
            });
        });
    }
}

/// Stores the components of the tile at `left` in these rows, `spacing` apart and padded to whole vectors.
fn transform_tile(rows: &[&[f32]; SPAN], left: usize, channels: usize, out: &mut [f32], spacing: usize) {
    dispatch!(|simd| for_lanes!(lanes in simd, channels => {
        both_ways!(simd, transform_inputs => SPAN,
            |y, x| lanes.at(left).at(x * channels).load_or_zero(rows[y]),
            |x, column| for (y, value) in column.into_iter().enumerate() {
                lanes.whole().at((SPAN * x + y) * spacing).store(out, value);
            });
    }));
}

/// Transforms a tile of vectors `entry(i, j)` along `j`, then along `i`, and passes on the line at each `j`.
macro_rules! both_ways {
    ($simd:ident, $transform:ident => $to:expr, |$i:ident, $j:ident| $entry:expr, |$at:ident, $line:ident| $put:expr) => {{
        let zero = $simd.splat_f32s(0.0);
        let mut lines = [[zero; SPAN]; $to];
        unrolled!($i in SPAN => {
            let mut entries = [zero; SPAN];
            for ($j, entry) in entries.iter_mut().enumerate() {
                *entry = $entry;
            }
            for (line, value) in lines.iter_mut().zip($transform($simd, entries)) {
                line[$i] = value;
            }
        });
        unrolled!($at in $to => {
            let $line = $transform($simd, lines[$at]);
            $put
        });
    }};
}
use both_ways;

/// `factor * a + b`.
#[inline(always)]
fn scaled_sum<S: Simd>(simd: S, factor: f32, a: S::f32s, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), a, b)
}

/// The paper's `G`.
fn weight_transform() -> [[f32; 3]; SPAN] {
    let at = |point: f32| [1.0, point, point * point].map(|power| power / (2.0 * (point.powi(4) - 1.0)));
    [[1.0, 0.0, 0.0], at(NEAR), at(-NEAR), at(FAR), at(-FAR), [0.0, 0.0, 1.0]]
}

/// The paper's `Bᵀ`.
#[inline(always)]
fn transform_inputs<S: Simd>(simd: S, d: [S::f32s; SPAN]) -> [S::f32s; SPAN] {
    let (near, far) = (-NEAR * NEAR, -FAR * FAR);
    let (near_even, near_odd) = (scaled_sum(simd, far, d[2], d[4]), scaled_sum(simd, far, d[1], d[3]));
    let (far_even, far_odd) = (scaled_sum(simd, near, d[2], d[4]), scaled_sum(simd, near, d[1], d[3]));
    [
        scaled_sum(simd, near + far, d[2], simd.add_f32s(d[0], d[4])),
        scaled_sum(simd, NEAR, near_odd, near_even),
        scaled_sum(simd, -NEAR, near_odd, near_even),
        scaled_sum(simd, FAR, far_odd, far_even),
        scaled_sum(simd, -FAR, far_odd, far_even),
        scaled_sum(simd, near + far, d[3], simd.add_f32s(d[1], d[5])),
    ]
}

/// The paper's `Aᵀ`.
#[inline(always)]
fn transform_outputs<S: Simd>(simd: S, m: [S::f32s; SPAN]) -> [S::f32s; SIDE] {
    let (near_even, near_odd) = (simd.add_f32s(m[1], m[2]), simd.sub_f32s(m[1], m[2]));
    let (far_even, far_odd) = (simd.add_f32s(m[3], m[4]), simd.sub_f32s(m[3], m[4]));
    [
        simd.add_f32s(simd.add_f32s(m[0], near_even), far_even),
        scaled_sum(simd, FAR, far_odd, simd.mul_f32s(simd.splat_f32s(NEAR), near_odd)),
        scaled_sum(simd, FAR * FAR, far_even, simd.mul_f32s(simd.splat_f32s(NEAR * NEAR), near_even)),
        scaled_sum(simd, FAR * FAR * FAR, far_odd, scaled_sum(simd, NEAR * NEAR * NEAR, near_odd, m[5])),
    ]
}

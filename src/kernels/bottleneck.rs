//! A whole MobileNet block, for inference.
//!
//! Its inner maps are up to six times as large as its input. Here they pass a row at a time through one core's own
//! cache, and not through memory that the cores share.

use std::ops::Range;

use super::buffer::{Scratch, fill, pieces, recycle, split};
use super::channels::scale_pixels;
use super::depthwise::depthwise_row;
use super::matmul::TILE_ROWS;
use super::{Activation, PackedConv, Shape, Window, channel_sums, conv};
use crate::Threads;

/// The rows of a job. Neighbouring jobs both expand the rows between them, so they should be few.
const JOB_ROWS: usize = 64;
/// The pixels that are gated and projected together.
const JOB_PIXELS: usize = 64;

/// The layers of an inverted residual block (Howard et al., 2019). All but the depthwise one are 1×1.
pub(crate) struct Bottleneck<'a> {
    pub(crate) expand: Option<&'a PackedConv>,
    /// Of the depthwise layer.
    pub(crate) window: Window,
    /// Follows the expansion and the depthwise layer.
    pub(crate) activation: Activation,
    /// Turn the channels' means into their gates, by ReLU and a hard sigmoid.
    pub(crate) excite: Option<[&'a PackedConv; 2]>,
    pub(crate) project: &'a PackedConv,
    pub(crate) adds_input: bool,
}

impl Bottleneck<'_> {
    /// The same bits as the layers give one after another. `taps` are the depthwise layer's weights.
    pub(crate) fn forward(&self, x: &[f32], shape: Shape, taps: &[f32], threads: &Threads) -> Vec<f32> {
        let (inner, outputs) = (self.window.output(shape, self.project.inputs()), self.project.outputs());
        let project = |first: usize, pixels: &[f32], out: &mut [f32]| {
            let residual = self.adds_input.then(|| &x[first * outputs..]);
            self.project.of_pixels(pixels, residual, Activation::Identity, out);
        };
        let jobs = split(0..inner.rows(), 1, JOB_ROWS, threads);
        let Some([squeeze, excite]) = self.excite else {
            return fill(jobs, inner.width * outputs, threads, &|rows, out| {
                let (mut filter, mut filtered) =
                    (RowFilter::new(self, x, shape, taps), Scratch::new(inner.row_len()));
                for (row, out) in rows.zip(out.chunks_exact_mut(inner.width * outputs)) {
                    filter.row(row, &mut filtered);
                    project(row * inner.width, &filtered, out);
                }
            });
        };

        // The gates depend on the whole map, so it has to be kept.
        let filtered = fill(jobs, inner.row_len(), threads, &|rows, out| {
            let mut filter = RowFilter::new(self, x, shape, taps);
            rows.zip(out.chunks_exact_mut(inner.row_len())).for_each(|(row, out)| filter.row(row, out));
        });
        let (area, channels) = (inner.height * inner.width, inner.channels);
        let pooled = |channels| Shape { height: 1, width: 1, channels, ..shape };
        let means = channel_sums(&filtered, None, inner, 1.0 / area as f32, threads);
        let squeezed = conv(&means, pooled(channels), squeeze, None, Activation::Relu, threads);
        let gates = conv(&squeezed, pooled(excite.inputs()), excite, None, Activation::HardSigmoid, threads);
        let jobs =
            pieces(0..inner.pixels(), area).flat_map(|image| split(image, TILE_ROWS, JOB_PIXELS, threads));
        let projected = fill(jobs.collect(), outputs, threads, &|pixels: Range<usize>, out| {
            let mut gated = Scratch::new(pixels.len() * channels);
            let gates = &gates[pixels.start / area * channels..][..channels];
            scale_pixels(&filtered[pixels.start * channels..], gates, &mut gated);
            project(pixels.start, &gated, out);
        });
        recycle(filtered);
        projected
    }
}

/// The expansion and the depthwise layer, for output rows in ascending order.
struct RowFilter<'a> {
    block: &'a Bottleneck<'a>,
    x: &'a [f32],
    shape: Shape,
    taps: &'a [f32],
    /// The last rows that were expanded, each at its number modulo the window's size.
    ring: Scratch,
    /// The row after those.
    next: usize,
}

impl<'a> RowFilter<'a> {
    fn new(block: &'a Bottleneck<'a>, x: &'a [f32], shape: Shape, taps: &'a [f32]) -> Self {
        let ring =
            Scratch::new(block.expand.map_or(0, |expand| block.window.size * shape.width * expand.outputs()));
        Self { block, x, shape, taps, ring, next: 0 }
    }

    fn row(&mut self, row: usize, out: &mut [f32]) {
        let &Bottleneck { expand, window, activation, .. } = self.block;
        let (x, shape) = (self.x, self.shape);
        let Some(expand) = expand else {
            let sources = window.rows(shape, row).map(|source| Some(shape.row(x, source?)));
            return depthwise_row(sources, self.taps, window, activation, out);
        };
        let expanded = Shape { channels: expand.outputs(), ..shape };
        for source in window.rows(shape, row).flatten() {
            if source >= self.next {
                let slot = &mut self.ring[source % window.size * expanded.row_len()..];
                expand.of_pixels(shape.row(x, source), None, activation, slot);
                self.next = source + 1;
            }
        }
        let sources =
            window.rows(shape, row).map(|source| Some(expanded.row(&self.ring, source? % window.size)));
        depthwise_row(sources, self.taps, window, activation, out);
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;
    use super::super::{depthwise, scale_channels};
    use super::*;

    #[test]
    fn a_block_equals_its_layers() {
        const POINT: Window = Window { size: 1, stride: 1 };
        let cases = shapes().flat_map(|shape| windows().map(move |window| (shape, window)));
        // Five kinds against six windows meet in every way.
        let kinds = [(false, false), (true, false), (true, true), (false, true), (true, true)];
        for ((shape, window), (expands, gated)) in cases.zip(kinds.into_iter().cycle()) {
            let (x, activation) = (noise(shape.len(), 1), Activation::HardSwish);
            let (channels, adds_input) = (shape.channels + if expands { 37 } else { 0 }, window.stride == 1);
            let (inner, taps) = (window.output(shape, channels), noise((window.taps() + 1) * channels, 4));
            check_equal((shape, window), |threads| {
                let [expand, squeeze, excite, project] =
                    [(shape.channels, channels), (channels, 5), (5, channels), (channels, shape.channels)]
                        .map(|(from, to)| reduced(&dense_weights(POINT, from, to), POINT, from, to));
                let expanded = expands.then(|| conv(&x, shape, &expand, None, activation, threads));
                let expanded = expanded.as_ref().unwrap_or(&x);
                let mut y =
                    depthwise(expanded, Shape { channels, ..shape }, &taps, window, activation, threads);
                if gated {
                    let pooled = |channels| Shape { height: 1, width: 1, channels, ..shape };
                    let means =
                        channel_sums(&y, None, inner, 1.0 / (inner.height * inner.width) as f32, threads);
                    let squeezed = conv(&means, pooled(channels), &squeeze, None, Activation::Relu, threads);
                    let gates = conv(&squeezed, pooled(5), &excite, None, Activation::HardSigmoid, threads);
                    y = scale_channels(&y, inner, &gates, threads);
                }
                let layered =
                    conv(&y, inner, &project, adds_input.then_some(&x), Activation::Identity, threads);
                let (expand, excite) = (expands.then_some(&expand), gated.then_some([&squeeze, &excite]));
                let block = Bottleneck { expand, window, activation, excite, project: &project, adds_input };
                [layered, block.forward(&x, shape, &taps, threads)]
            });
        }
    }
}

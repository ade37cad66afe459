//! The geometry of feature maps and of the windows that slide over them.

use super::buffer::{fill_light, recycle};
use crate::Threads;

/// The extent of a `[batch, height, width, channels]` array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape {
    pub(crate) batch: usize,
    pub(crate) height: usize,
    pub(crate) width: usize,
    pub(crate) channels: usize,
}

impl Shape {
    /// The number of values.
    pub(crate) fn len(self) -> usize {
        self.pixels() * self.channels
    }

    pub(super) fn pixels(self) -> usize {
        self.rows() * self.width
    }

    /// The number of rows in the whole batch.
    pub(super) fn rows(self) -> usize {
        self.batch * self.height
    }

    pub(super) fn row_len(self) -> usize {
        self.width * self.channels
    }

    /// One row of `x`, counted through the whole batch.
    #[inline]
    pub(super) fn row(self, x: &[f32], row: usize) -> &[f32] {
        &x[row * self.row_len()..][..self.row_len()]
    }
}

/// A square window of odd `size`, centred on every `stride`-th pixel. Beyond the image it reads zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Window {
    pub(crate) size: usize,
    pub(crate) stride: usize,
}

impl Window {
    /// The shape of a convolution's result.
    pub(crate) fn output(self, input: Shape, channels: usize) -> Shape {
        let (height, width) = (input.height.div_ceil(self.stride), input.width.div_ceil(self.stride));
        Shape { batch: input.batch, height, width, channels }
    }

    pub(super) fn taps(self) -> usize {
        self.size * self.size
    }

    /// The input rows under an output row, from top to bottom, with `None` beyond the image.
    #[inline]
    pub(super) fn rows(self, input: Shape, output_row: usize) -> impl Iterator<Item = Option<usize>> {
        let height = input.height.div_ceil(self.stride);
        let (image, centre) = (output_row / height, output_row % height * self.stride);
        (centre..centre + self.size).map(move |y| {
            y.checked_sub(self.size / 2).filter(|&y| y < input.height).map(|y| image * input.height + y)
        })
    }

    /// Has `convolve` turn an output's gradient into the input's, by a window of stride 1 with mirrored weights.
    ///
    /// It gets each pixel of `dy` at its window's centre, among zeros, in an array of the shape `spread`.
    pub(super) fn backward(
        self,
        dy: &[f32],
        spread: Shape,
        threads: &Threads,
        convolve: impl FnOnce(&[f32], Self) -> Vec<f32>,
    ) -> Vec<f32> {
        if self.stride == 1 {
            return convolve(dy, self);
        }
        let (output, channels) = (self.output(spread, spread.channels), spread.channels);
        let values = fill_light(spread.rows(), spread.row_len(), threads, &|rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(spread.row_len())) {
                let (image, y) = (row / spread.height, row % spread.height);
                if y % self.stride == 0 {
                    let pixels =
                        output.row(dy, image * output.height + y / self.stride).chunks_exact(channels);
                    for (to, from) in out.chunks_mut(self.stride * channels).zip(pixels) {
                        to[..channels].copy_from_slice(from);
                    }
                }
            }
        });
        let dx = convolve(&values, Self { stride: 1, ..self });
        recycle(values);
        dx
    }
}

//! The geometry of feature maps and of the windows that slide over them.

use std::borrow::Cow;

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

    /// Puts each pixel of an output's gradient at its window's centre, among zeros. The input's gradient is then
    /// a convolution of stride 1 with the mirrored weights.
    pub(super) fn spread(self, dy: &[f32], target: Shape) -> Cow<'_, [f32]> {
        if self.stride == 1 {
            return dy.into();
        }
        let (output, channels) = (self.output(target, target.channels), target.channels);
        let mut spread = vec![0.0; target.len()];
        let images = spread.chunks_exact_mut(target.height * target.row_len());
        let rows = images.flat_map(|image| image.chunks_exact_mut(target.row_len()).step_by(self.stride));
        for (to, from) in rows.zip(dy.chunks_exact(output.row_len())) {
            for (to, from) in to.chunks_mut(self.stride * channels).zip(from.chunks_exact(channels)) {
                to[..channels].copy_from_slice(from);
            }
        }
        spread.into()
    }
}

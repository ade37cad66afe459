//! Reads a grid of cells at the centres of pixels.

use ndarray::ArrayView3;

/// Bilinear interpolation along one row of pixels. Vectors are padded with zeros to a chosen length.
pub(super) struct RowSampler<'a> {
    cells: &'a [f32],
    shape: (usize, usize, usize),
    scale: f32,
    padded: usize,
    /// The cells blended for the current row, and one more.
    row: Vec<f32>,
}

impl<'a> RowSampler<'a> {
    /// A sampler of the row-major `cells`, each `stride` pixels wide, that gives vectors of `padded` values.
    pub(super) fn new(cells: ArrayView3<'a, f32>, stride: usize, padded: usize) -> Self {
        let (shape, scale) = (cells.dim(), 1.0 / stride as f32);
        Self {
            cells: cells.to_slice().expect("cells are row-major"),
            shape,
            scale,
            padded,
            row: vec![0.0; (shape.1 + 1) * padded],
        }
    }

    /// Moves to the row of pixels `y`.
    #[inline(always)]
    pub(super) fn seek(&mut self, y: usize) {
        let (rows, columns, channels) = self.shape;
        let (above, share) = self.locate(y, rows);
        let upper = self.cells[above * columns * channels..][..columns * channels].chunks_exact(channels);
        let lower = self.cells[(above + 1).min(rows - 1) * columns * channels..].chunks_exact(channels);
        for ((blend, upper), lower) in self.row.chunks_exact_mut(self.padded).zip(upper).zip(lower) {
            mix(upper, lower, share, blend);
        }
    }

    /// Writes the vector of column `x` of the current row.
    #[inline(always)]
    pub(super) fn read(&self, x: usize, vector: &mut [f32]) {
        let (left, right, share) = self.around(x);
        mix(left, right, share, vector);
    }

    /// The vectors on either side of column `x` of the current row, and the share of the second.
    #[inline(always)]
    pub(super) fn around(&self, x: usize) -> (&[f32], &[f32], f32) {
        let (left, share) = self.locate(x, self.shape.1);
        let (left, right) = self.row[left * self.padded..][..2 * self.padded].split_at(self.padded);
        (left, right, share)
    }

    /// The cell whose centre precedes `pixel`, and how far the pixel lies towards the next.
    #[inline(always)]
    fn locate(&self, pixel: usize, cells: usize) -> (usize, f32) {
        let position = ((pixel as f32 + 0.5) * self.scale - 0.5).clamp(0.0, (cells - 1) as f32);
        let cell = (position as usize).min(cells - 1);
        (cell, position - cell as f32)
    }
}

#[inline(always)]
fn mix(from: &[f32], to: &[f32], share: f32, blend: &mut [f32]) {
    for ((blend, from), to) in blend.iter_mut().zip(from).zip(to) {
        *blend = from + share * (to - from);
    }
}

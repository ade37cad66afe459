//! An image at several resolutions.

use ndarray::{Array3, ArrayView3};

use crate::kernels::simd::dispatch;
use crate::{Size, Threads};

/// Rows that one job makes.
const BAND: usize = 16;

/// The image at one resolution.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pixels: &'a [[u8; 3]],
    pub size: Size,
    /// The width and height of a pixel, in pixels of the image itself.
    pub pitch: [f64; 2],
}

impl<'a> Level<'a> {
    pub fn new(rgb: ArrayView3<'a, u8>, pitch: [f64; 2]) -> Self {
        Self { pixels: rgb.to_slice().expect("row-major").as_chunks().0, size: Size::of(rgb.shape()), pitch }
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &'a [[u8; 3]] {
        &self.pixels[y.min(self.size.height - 1) * self.size.width..][..self.size.width]
    }
}

/// The means of blocks of 2×2 pixels.
pub(super) fn halve(image: Level<'_>, threads: &Threads) -> Array3<u8> {
    let size = image.size.in_cells(2);
    let mut half = vec![0; size.area() * 3];
    threads.for_each(half.chunks_mut(BAND * size.width * 3).enumerate(), |(band, rows)| {
        let mut means = vec![0; size.width * 6];
        for (y, row) in (band * BAND..).zip(rows.chunks_mut(size.width * 3)) {
            let (upper, lower) = (image.row(2 * y).as_flattened(), image.row(2 * y + 1).as_flattened());
            dispatch!(|simd| halve_row(upper, lower, &mut means, row));
        }
    });
    Array3::from_shape_vec((size.height, size.width, 3), half).expect("sized above")
}

#[inline(always)]
fn halve_row(upper: &[u8], lower: &[u8], means: &mut [u8], half: &mut [u8]) {
    // Averaging at every offset and dropping each second pixel afterwards keeps the arithmetic in vectors.
    for ((((mean, &a), &b), &c), &d) in
        means.iter_mut().zip(upper).zip(&upper[3..]).zip(lower).zip(&lower[3..])
    {
        *mean = ((u16::from(a) + u16::from(b) + u16::from(c) + u16::from(d) + 2) / 4) as u8;
    }
    for last in upper.len() - 3..upper.len() {
        means[last] = upper[last].midpoint(lower[last]);
    }
    for (pixel, pair) in half.as_chunks_mut::<3>().0.iter_mut().zip(means.as_chunks::<6>().0) {
        pixel.copy_from_slice(&pair[..3]);
    }
}

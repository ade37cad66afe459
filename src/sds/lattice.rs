//! A region's padded box, warped to a square of samples.

use crate::proposals::Mask;
use crate::proposals::superpixels::Superpixels;

/// The samples along each side.
pub(crate) const SIDE: usize = 30;
/// The share by which a box grows on each side: 16 pixels of context in R-CNN's warp to 227.
pub(crate) const PADDING: f32 = 16.0 / 195.0;

/// The superpixel under each sample, row by row; a number past the last one outside the image.
pub(crate) struct Lattice(Vec<usize>);

impl Lattice {
    pub fn new(superpixels: &Superpixels, mask: &Mask) -> Self {
        let [left, top, right, bottom] = mask.padded_box(PADDING);
        let along = |from: f32, to: f32| -> [f32; SIDE] {
            std::array::from_fn(|step| from + (to - from) * (step as f32 + 0.5) / SIDE as f32)
        };
        let (columns, mut leaves) = (along(left, right), Vec::with_capacity(SIDE * SIDE));
        for y in along(top, bottom) {
            leaves.extend(columns.iter().map(|&x| superpixels.leaf_at(x, y)));
        }
        Self(leaves)
    }

    /// Each sample's superpixel, with its cell in a `GRID`×`GRID` grid over the box.
    #[inline(always)]
    pub fn cells<const GRID: usize>(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0
            .iter()
            .enumerate()
            .map(|(at, &leaf)| (leaf, at / SIDE * GRID / SIDE * GRID + at % SIDE * GRID / SIDE))
    }

    /// The share of one sample in a cell of such a grid.
    pub const fn share(grid: usize) -> f32 {
        (grid * grid) as f32 / (SIDE * SIDE) as f32
    }
}

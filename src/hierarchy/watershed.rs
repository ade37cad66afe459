//! The watershed cut of Cousty, Bertrand, Najman and Couprie (2009): each pixel drains through its lowest side.
//!
//! Heights belong to pixel corners, so a ridge becomes a border between pixels with no half-pixel shift.

use ndarray::{Array2, ArrayView2};

use crate::{LabelMap, Threads};

/// Rows in one parallel job.
const BAND: usize = 32;

/// The catchment basins of `relief`, 4-connected and numbered in reading order.
pub(super) fn basins(relief: ArrayView2<'_, f32>, mask: Option<&[bool]>, threads: &Threads) -> LabelMap {
    let (height, width) = relief.dim();
    let terrain = Terrain { relief: relief.to_slice().expect("row-major"), mask, width, height };
    let mut drains = vec![0u32; height * width];
    threads.for_each(drains.chunks_mut(BAND * width).enumerate(), |(band, drains)| {
        terrain.drain(band * BAND, drains);
    });

    // The two pixels at the bottom of a basin drain into each other; the first sweep leaves the earlier one as the
    // sink. Sweeps shorten paths without a branch, so that the loop after them rarely has to go round.
    for pixel in 0..drains.len() {
        drains[pixel] = drains[drains[pixel] as usize];
    }
    for pixel in (0..drains.len()).rev() {
        drains[pixel] = drains[drains[drains[pixel] as usize] as usize];
    }
    let mut labels = vec![LabelMap::NONE; drains.len()];
    let mut count = 0;
    for pixel in (0..drains.len()).filter(|&pixel| mask.is_none_or(|mask| mask[pixel])) {
        let mut sink = drains[drains[drains[pixel] as usize] as usize] as usize;
        while drains[sink] as usize != sink {
            drains[sink] = drains[drains[sink] as usize];
            sink = drains[sink] as usize;
        }
        let known = labels[sink];
        let label = known.min(count);
        count += u32::from(known == LabelMap::NONE);
        (labels[sink], labels[pixel]) = (label, label);
    }
    LabelMap::from_dense(
        Array2::from_shape_vec((height, width), labels).expect("one a pixel"),
        count as usize,
    )
}

struct Terrain<'a> {
    relief: &'a [f32],
    mask: Option<&'a [bool]>,
    width: usize,
    height: usize,
}

impl Terrain<'_> {
    /// Fills whole rows of `drains`, from the row `first` on, with the pixel that each pixel drains into.
    fn drain(&self, first: usize, drains: &mut [u32]) {
        let width = self.width;
        let [mut above, mut below] = [(); 2].map(|()| vec![f32::INFINITY; width]);
        let mut beside = vec![f32::INFINITY; width + 1];
        if first > 0 {
            self.sides_below(first - 1, &mut above);
        }
        for (y, drains) in (first..).zip(drains.chunks_exact_mut(width)) {
            self.sides_below(y, &mut below);
            self.sides_right(y, &mut beside[1..width]);
            let (up, left, right, down) =
                (&above[..width], &beside[..width], &beside[1..=width], &below[..width]);
            for x in 0..width {
                // Ties go to the side that comes first in reading order, so no path runs in a circle.
                let sides = [(up[x], -(width as i32)), (left[x], -1), (right[x], 1), (down[x], width as i32)];
                let lower = |best: (f32, i32), side: (f32, i32)| if side.0 < best.0 { side } else { best };
                let (_, step) = sides.into_iter().fold((f32::INFINITY, 0), lower);
                drains[x] = ((y * width + x) as u32).wrapping_add_signed(step);
            }
            std::mem::swap(&mut above, &mut below);
        }
    }

    fn row(&self, y: usize) -> &[f32] {
        &self.relief[y * self.width..][..self.width]
    }

    fn sides_below(&self, y: usize, sides: &mut [f32]) {
        if y + 1 == self.height {
            return sides.fill(f32::INFINITY);
        }
        let row = self.row(y);
        sides[0] = row[0] + row[0];
        for (side, [left, right]) in sides[1..].iter_mut().zip(row.array_windows()) {
            *side = left + right;
        }
        self.close_masked(y, self.width, sides);
    }

    fn sides_right(&self, y: usize, sides: &mut [f32]) {
        for ((side, upper), lower) in sides.iter_mut().zip(self.row(y.saturating_sub(1))).zip(self.row(y)) {
            *side = upper + lower;
        }
        self.close_masked(y, 1, sides);
    }

    fn close_masked(&self, y: usize, across: usize, sides: &mut [f32]) {
        let Some(mask) = self.mask.map(|mask| &mask[y * self.width..]) else { return };
        for ((side, &this), &that) in sides.iter_mut().zip(mask).zip(&mask[across..]) {
            *side = if this & that { *side } else { f32::INFINITY };
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::algo::components::UnionFind;

    #[test]
    fn agrees_with_joining_each_pixel_across_its_lowest_side() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
        for (height, width, steps) in
            [(1, 1, 4), (1, 40, 4), (40, 1, 4), (70, 23, 3), (70, 23, 1000), (9, 9, 1)]
        {
            let relief = Array2::from_shape_simple_fn((height, width), || rng.random_range(0..steps) as f32);
            let mut lowest = vec![(f32::INFINITY, 0, 0); relief.len()];
            for ((y, x), here) in relief.indexed_iter() {
                let right = (x + 1 < width).then(|| (here + relief[[y.saturating_sub(1), x]], 1));
                let below = (y + 1 < height).then(|| (here + relief[[y, x.saturating_sub(1)]], width));
                for (side, step) in right.into_iter().chain(below) {
                    let (a, b) = (y * width + x, y * width + x + step);
                    for pixel in [a, b] {
                        if side < lowest[pixel].0 {
                            lowest[pixel] = (side, a as u32, b as u32);
                        }
                    }
                }
            }
            let mut sets = UnionFind::new(relief.len());
            for (_, a, b) in lowest {
                sets.join(a, b);
            }
            let found = basins(relief.view(), None, &Threads::new(2).unwrap());
            assert_eq!((found.as_slice().to_vec(), found.count()), sets.into_numbers());
        }
    }
}

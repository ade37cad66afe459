//! The leaves of a hierarchy: watershed basins, joined in cheap rounds until few enough are left to be scored.

use ndarray::{Array2, ArrayView2};

use super::adjacency::{Borders, Grouping, relabelled};
use super::watershed::basins;
use crate::algo::components::UnionFind;
use crate::{LabelMap, Result, Run, Threads};

/// The share of regions that may go in one round. Smaller rounds follow the true order of costs more closely.
const ROUND: f32 = 0.4;
/// Added to each border's strength, so that on flat ground the smallest regions go first.
const FLOOR: f32 = 0.01;

/// At most `count` superpixels, unless `mask` has more parts; 4-connected and numbered in reading order.
pub(super) fn superpixels(
    edges: ArrayView2<'_, f32>,
    mask: Option<&[bool]>,
    count: usize,
    run: &Run<'_>,
) -> Result<LabelMap> {
    let threads = run.threads();
    let basins = threads.enter(|| basins(smoothed(edges, threads).view(), mask, threads));
    run.checkpoint(1, 3)?;
    if basins.count() <= count {
        return Ok(basins);
    }
    let mut patches = Patches::of(&basins, edges);
    let mut rounds = Vec::new();
    while patches.areas.len() > count && !patches.pairs.is_empty() {
        run.checkpoint(2, 3)?;
        let left = patches.areas.len();
        rounds.push(patches.join_cheapest((left - count).min((left as f32 * ROUND).ceil() as usize)));
    }
    let mut numbers: Vec<u32> = (0..patches.areas.len() as u32).collect();
    for round in rounds.iter().rev() {
        numbers = round.iter().map(|&patch| numbers[patch as usize]).collect();
    }
    Ok(relabelled(&basins, &numbers, patches.areas.len()))
}

/// Blurs by `[1, 2, 1]` in each direction, which removes most basins that are only noise.
fn smoothed(edges: ArrayView2<'_, f32>, threads: &Threads) -> Array2<f32> {
    const BAND: usize = 32;
    let (height, width) = edges.dim();
    let row = |y: usize| &edges.to_slice().expect("row-major")[y.min(height - 1) * width..][..width];
    let mut smooth = vec![0.0; edges.len()];
    threads.for_each(smooth.chunks_mut(BAND * width).enumerate(), |(band, rows)| {
        let mut sums = vec![0.0; width + 2];
        for (y, target) in (band * BAND..).zip(rows.chunks_exact_mut(width)) {
            let column = row(y.saturating_sub(1)).iter().zip(row(y)).zip(row(y + 1));
            for (sum, ((above, here), below)) in sums[1..].iter_mut().zip(column) {
                *sum = above + below + 2.0 * here;
            }
            (sums[0], sums[width + 1]) = (sums[1], sums[width]);
            for (target, [left, here, right]) in target.iter_mut().zip(sums.array_windows()) {
                *target = left + right + 2.0 * here;
            }
        }
    });
    Array2::from_shape_vec((height, width), smooth).expect("sized above")
}

/// Regions known by their areas alone, and their borders.
struct Patches {
    areas: Vec<u32>,
    pairs: Vec<[u32; 2]>,
    /// For each pair, the length of its border and the sum of the strengths on it.
    borders: Vec<[f32; 2]>,
}

impl Patches {
    fn of(basins: &LabelMap, edges: ArrayView2<'_, f32>) -> Self {
        let mut areas = vec![0; basins.count()];
        for &basin in basins.as_slice() {
            if let Some(area) = areas.get_mut(basin as usize) {
                *area += 1;
            }
        }
        let (found, width, edges) =
            (Borders::of(basins), edges.ncols(), edges.to_slice().expect("row-major"));
        let mut borders = vec![[0.0; 2]; found.pairs.len()];
        for (crack, border) in found.cracks() {
            borders[border][0] += 1.0;
            borders[border][1] += crack.strength(edges, width);
        }
        Self { areas, pairs: found.pairs, borders }
    }

    /// Joins up to `count` regions, the small and faint ones, each across its weakest border.
    /// Returns the new number of each region.
    fn join_cheapest(&mut self, count: usize) -> Vec<u32> {
        // Costs are not negative, so their bits sort as they do.
        let keyed = |cost: f32, index: usize| u64::from(cost.to_bits()) << 32 | index as u64;
        let mut weakest = vec![u64::MAX; self.areas.len()];
        for (border, (pair, [length, strength])) in self.pairs.iter().zip(&self.borders).enumerate() {
            let key = keyed(strength / length + FLOOR, border);
            for &region in pair {
                weakest[region as usize] = weakest[region as usize].min(key);
            }
        }
        let offers = weakest.iter().zip(&self.areas).filter(|(key, _)| **key != u64::MAX);
        let mut offers: Vec<u64> = offers
            .map(|(&key, &area)| {
                keyed(f32::from_bits((key >> 32) as u32) * (area as f32).sqrt(), key as u32 as usize)
            })
            .collect();
        if count < offers.len() {
            offers.select_nth_unstable(count);
            offers.truncate(count);
        }
        let mut sets = UnionFind::new(self.areas.len());
        for offer in offers {
            let [a, b] = self.pairs[offer as u32 as usize];
            sets.join(a, b);
        }
        let (numbers, left) = sets.into_numbers();
        self.contract(&numbers, left);
        numbers
    }

    fn contract(&mut self, numbers: &[u32], count: usize) {
        let mut areas = vec![0; count];
        for (&number, area) in numbers.iter().zip(&self.areas) {
            areas[number as usize] += area;
        }
        let mut kept = 0;
        for border in 0..self.pairs.len() {
            let [a, b] = self.pairs[border].map(|region| numbers[region as usize]);
            (self.pairs[kept], self.borders[kept]) = ([a, b], self.borders[border]);
            kept += usize::from(a != b);
        }
        let Grouping { pairs, places } = Grouping::new(&self.pairs[..kept], count);
        let mut borders = vec![[0.0; 2]; pairs.len()];
        for (&place, [length, strength]) in places.iter().zip(&self.borders) {
            borders[place as usize][0] += length;
            borders[place as usize][1] += strength;
        }
        *self = Self { areas, pairs, borders };
    }
}

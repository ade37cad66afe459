//! The boundary measure F_b (Martin, Fowlkes and Malik, 2004).

use std::iter::Sum;

use ndarray::Array2;
use serde::Serialize;

use super::PrecisionRecall;
use super::bitmap::{Bitmap, Point, Ranks};
use super::matching::Graph;
use super::thinning::thin;
use crate::kernels::simd::dispatch;
use crate::{Error, LabelMap, Result, Size};

/// The boundary pixels of one result at one threshold, and how many found a partner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BoundaryCounts {
    /// Matched pixels, summed over the annotators.
    pub matched_human: u64,
    /// Boundary pixels, summed over the annotators.
    pub total_human: u64,
    /// The result's pixels that were matched for any annotator.
    pub matched_test: u64,
    /// The result's boundary pixels.
    pub total_test: u64,
}

impl BoundaryCounts {
    /// The matched shares, with 0/0 as 0.
    pub fn precision_recall(&self) -> PrecisionRecall {
        PrecisionRecall {
            precision: self.matched_test as f64 / self.total_test.max(1) as f64,
            recall: self.matched_human as f64 / self.total_human.max(1) as f64,
        }
    }
}

impl Sum for BoundaryCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            matched_human: a.matched_human + b.matched_human,
            total_human: a.total_human + b.total_human,
            matched_test: a.matched_test + b.matched_test,
            total_test: a.total_test + b.total_test,
        })
    }
}

/// The boundaries of `labels` as BSDS500 draws them: on the pixel above and left of each border, thinned.
pub fn boundary_map(labels: &LabelMap) -> Array2<bool> {
    thin_borders(labels).to_mask()
}

pub(super) fn thin_borders(labels: &LabelMap) -> Bitmap {
    let mut map = Bitmap::borders(labels);
    thin(&mut map);
    map
}

/// The boundaries of all annotators of an image.
#[derive(Clone, Debug)]
pub(super) struct HumanBoundaries {
    /// The pixels that anyone marked, so that the annotators share the search for neighbours.
    points: Vec<Point>,
    /// Each annotator's pixels, as indices into `points`.
    annotators: Vec<Vec<u32>>,
}

impl HumanBoundaries {
    /// `maps` has at least one map, and all are of one size.
    pub fn new(maps: &[Bitmap]) -> Self {
        let mut union = maps[0].clone();
        for map in maps {
            union.words.iter_mut().zip(&map.words).for_each(|(all, word)| *all |= word);
        }
        let ranks = Ranks::new(&union);
        let indices = |map: &Bitmap| {
            map.points().iter().map(|point| ranks.before(point.y as usize, point.x as usize)).collect()
        };
        Self { points: union.points(), annotators: maps.iter().map(indices).collect() }
    }

    /// Matches `result` to each annotator, within `tolerance` of the diagonal and `memory_limit` bytes.
    pub fn count(&self, result: &Bitmap, tolerance: f64, memory_limit: u64) -> Result<BoundaryCounts> {
        let graph = dispatch!(|simd| self.graph(result, tolerance, memory_limit))?;
        let mut used = vec![false; graph.results.len()];
        let pairs = self.annotators.iter().map(|pixels| graph.match_annotator(pixels, &mut used) as u64);
        Ok(BoundaryCounts {
            matched_human: pairs.sum(),
            total_human: self.annotators.iter().map(|pixels| pixels.len() as u64).sum(),
            matched_test: used.iter().filter(|&&used| used).count() as u64,
            total_test: used.len() as u64,
        })
    }

    /// Result pixels are numbered in reading order, so each row of the disc around a human pixel holds one
    /// range of numbers. The work grows with the disc's radius and not with its area.
    #[inline(always)]
    fn graph(&self, result: &Bitmap, tolerance: f64, memory_limit: u64) -> Result<Graph<'_>> {
        const BLOCK: usize = 16;
        let Size { width, height } = result.size;
        let radius = tolerance * (width as f64).hypot(height as f64);
        let squared = (radius * radius) as usize;
        let reach = squared.isqrt().min(height);
        let half_widths: Vec<usize> = (0..=reach).map(|dy| (squared - dy * dy).isqrt()).collect();

        let ranks = Ranks::new(result);
        let mut starts = Vec::with_capacity(self.points.len() + 1);
        let (mut neighbours, mut count) = (Vec::new(), 0);
        for point in &self.points {
            starts.push(count);
            let (y, x) = (point.y as usize, point.x as usize);
            for row in y.saturating_sub(reach)..(y + reach + 1).min(height) {
                let half = half_widths[row.abs_diff(y)];
                let mut first = ranks.before(row, x.saturating_sub(half));
                let end = count + (ranks.before(row, (x + half + 1).min(width)) - first) as usize;
                if neighbours.len() < end + BLOCK {
                    grow(&mut neighbours, end + BLOCK, memory_limit)?;
                }
                // Whole blocks, overwritten later where they overshoot, cost less than a loop of unknown length.
                loop {
                    let block: [u32; BLOCK] = std::array::from_fn(|step| first + step as u32);
                    neighbours[count..count + BLOCK].copy_from_slice(&block);
                    (count, first) = (count + BLOCK, first + BLOCK as u32);
                    if count >= end {
                        break;
                    }
                }
                count = end;
            }
        }
        starts.push(count);
        Ok(Graph { humans: &self.points, results: result.points(), starts, neighbours })
    }
}

#[cold]
fn grow(neighbours: &mut Vec<u32>, length: usize, limit: u64) -> Result<()> {
    let length = length + length / 2;
    let needed = (length * size_of::<u32>()) as u64;
    if needed > limit {
        return Err(Error::MemoryLimit { what: "boundary matching", needed, limit });
    }
    neighbours.resize(length, 0);
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn neighbours_are_exactly_the_pixels_within_the_tolerance() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(3);
        let mut scatter = |density| {
            Bitmap::from_mask(Array2::from_shape_simple_fn((96, 128), || random.random_bool(density)).view())
        };
        let (humans, result) = (HumanBoundaries::new(&[scatter(0.01), scatter(0.01)]), scatter(0.7));
        // The diagonal is 160, so a radius of 5 has pixels exactly on the rim.
        for radius in [0.0, 1.5, 5.0, 15.5] {
            let graph = humans.graph(&result, radius / 160.0, u64::MAX).unwrap();
            for (human, span) in graph.humans.iter().zip(graph.starts.windows(2)) {
                let near = |&index: &u32| {
                    let Point { y, x } = graph.results[index as usize];
                    f64::from(y.abs_diff(human.y).pow(2) + x.abs_diff(human.x).pow(2)) <= radius * radius
                };
                let expected: Vec<u32> = (0..graph.results.len() as u32).filter(near).collect();
                assert_eq!(graph.neighbours[span[0]..span[1]], expected);
            }
        }
        assert!(matches!(humans.count(&result, 0.1, 10_000), Err(Error::MemoryLimit { .. })));
    }
}

//! Connected components.

use ndarray::ArrayView2;

use super::spans::Spans;
use crate::{LabelMap, Threads};

/// Disjoint sets of the numbers `0..len`. A set is named by its smallest member.
#[derive(Clone, Debug, Default)]
pub(crate) struct UnionFind {
    parents: Vec<u32>,
}

impl UnionFind {
    /// `len` sets of one member each.
    pub(crate) fn new(len: usize) -> Self {
        Self { parents: (0..len as u32).collect() }
    }

    /// Adds the next number as a set of its own, and returns it.
    pub(crate) fn push(&mut self) -> u32 {
        let member = self.parents.len() as u32;
        self.parents.push(member);
        member
    }

    /// The smallest member of the set of `member`.
    pub(crate) fn find(&mut self, mut member: u32) -> u32 {
        while self.parents[member as usize] != member {
            let grandparent = self.parents[self.parents[member as usize] as usize];
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    /// Joins the sets of `a` and `b`, and returns the name of the result.
    pub(crate) fn join(&mut self, a: u32, b: u32) -> u32 {
        let (a, b) = (self.find(a), self.find(b));
        self.parents[a.max(b) as usize] = a.min(b);
        a.min(b)
    }

    /// Numbers the sets from 0 in order of their smallest members: each member's number, and the count.
    pub(crate) fn into_numbers(mut self) -> (Vec<u32>, usize) {
        let mut count = 0;
        for member in 0..self.parents.len() {
            // A parent precedes its child, so it already holds its number.
            let parent = self.parents[member] as usize;
            self.parents[member] = if parent == member { count } else { self.parents[parent] };
            count += u32::from(parent == member);
        }
        (self.parents, count as usize)
    }
}

/// Splits each label into its 4-connected pieces, numbered in reading order. [`LabelMap::NONE`] stays.
pub(crate) fn connected(labels: ArrayView2<'_, u32>) -> LabelMap {
    let mut spans = Spans::of(labels);
    let count = spans.split().len();
    LabelMap::from_dense(spans.paint(&Threads::single()), count)
}

/// The number of pixels in each region.
pub(crate) fn areas(regions: &LabelMap) -> Vec<usize> {
    let mut areas = vec![0; regions.count()];
    for (label, len) in runs(regions.as_slice()).filter(|(label, _)| *label != LabelMap::NONE) {
        areas[label as usize] += len;
    }
    areas
}

/// Gives region `n` the number `numbers[n]`; those must be `0..count` or [`LabelMap::NONE`].
pub(crate) fn renumbered(regions: &LabelMap, numbers: &[u32], count: usize) -> LabelMap {
    let number = |label: u32| numbers.get(label as usize).copied().unwrap_or(LabelMap::NONE);
    LabelMap::from_dense(regions.view().mapv(number), count)
}

/// [`Spans::absorb_specks`], for a label map.
pub(crate) fn absorb_specks(regions: &LabelMap, min_area: usize) -> LabelMap {
    let mut spans = Spans::of(regions.view());
    let count = spans.absorb_specks(regions.count(), min_area, |_| false);
    LabelMap::from_dense(spans.paint(&Threads::single()), count)
}

/// Each stretch of equal values: the value and its length.
pub(crate) fn runs(mut values: &[u32]) -> impl Iterator<Item = (u32, usize)> {
    std::iter::from_fn(move || {
        let run = (*values.first()?, equal_prefix(values));
        values = &values[run.1..];
        Some(run)
    })
}

/// How many leading values equal the first.
fn equal_prefix(values: &[u32]) -> usize {
    let first = values[0];
    // No early exit within a block, so that it is compared in SIMD.
    let differs = |block: &[u32; 8]| block.iter().fold(0, |bits, value| bits | (value ^ first)) != 0;
    let skipped = values.as_chunks::<8>().0.iter().take_while(|block| !differs(block)).count() * 8;
    skipped + values[skipped..].iter().take_while(|&&value| value == first).count()
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn corners_do_not_connect_and_none_stays() {
        let none = LabelMap::NONE;
        let pieces = connected(array![[7, 2, 7], [7, 7, 7], [none, 2, none], [2, none, 2]].view());
        assert_eq!(pieces.view(), array![[0, 1, 0], [0, 0, 0], [none, 2, none], [3, none, 4]]);
        assert_eq!(pieces.count(), 5);
    }

    #[test]
    fn specks_join_their_longest_border_and_islands_stay() {
        let none = LabelMap::NONE;
        let labels = array![[0, 0, 1, 2, 2, none, 3], [0, 0, 1, 1, 2, none, none], [0, 0, 4, 2, 2, 2, 2]];
        let absorbed = absorb_specks(&connected(labels.view()), 4);
        let expected = array![[0, 0, 1, 1, 1, none, 2], [0, 0, 1, 1, 1, none, none], [0, 0, 1, 1, 1, 1, 1]];
        assert_eq!(absorbed.view(), expected);
    }

    #[test]
    fn agrees_with_joining_pixel_by_pixel() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for (height, width, odds) in [(1, 1, 0.5), (1, 30, 0.5), (30, 1, 0.5), (23, 41, 0.45), (9, 70, 0.1)] {
            let labels = Array2::from_shape_fn((height, width), |_| u32::from(rng.random_bool(odds)));
            let mut sets = UnionFind::new(labels.len());
            for ((y, x), label) in labels.indexed_iter() {
                for (v, u) in [(y + 1, x), (y, x + 1)] {
                    if labels.get((v, u)) == Some(label) {
                        sets.join((y * width + x) as u32, (v * width + u) as u32);
                    }
                }
            }
            let pieces = connected(labels.view());
            assert_eq!((pieces.as_slice().to_vec(), pieces.count()), sets.into_numbers());
        }
    }
}

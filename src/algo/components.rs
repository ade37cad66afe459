//! Connected components.

use ndarray::{Array2, ArrayView2};

use crate::LabelMap;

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

/// Equal pixels side by side in one row.
struct Span {
    start: u32,
    end: u32,
    label: u32,
}

/// Splits each label into its 4-connected pieces, numbered in reading order. [`LabelMap::NONE`] stays.
pub(crate) fn connected(labels: ArrayView2<'_, u32>) -> LabelMap {
    let (height, width) = labels.dim();
    let labels = labels.as_standard_layout();
    let pixels = labels.as_slice().expect("standard layout");
    let mut spans: Vec<Span> = Vec::new();
    let mut sets = UnionFind::default();
    let mut above = 0..0;
    for row in pixels.chunks_exact(width.max(1)) {
        let first = spans.len();
        let mut start = 0;
        while start < width {
            let label = row[start];
            let end = start + equal_prefix(&row[start..]);
            let span = Span { start: start as u32, end: end as u32, label };
            let member = sets.push();
            while !above.is_empty() {
                let upper = &spans[above.start];
                if upper.label == label && upper.start < span.end {
                    sets.join(above.start as u32, member);
                }
                if upper.end > span.end {
                    break;
                }
                above.start += 1;
                if upper.end == span.end {
                    break;
                }
            }
            spans.push(span);
            start = end;
        }
        above = first..spans.len();
    }

    let (set_of_span, set_count) = sets.into_numbers();
    let mut numbers = vec![LabelMap::NONE; set_count];
    let mut count = 0;
    let mut pieces = Vec::with_capacity(pixels.len());
    for (span, set) in spans.iter().zip(set_of_span) {
        let number = &mut numbers[set as usize];
        if *number == LabelMap::NONE && span.label != LabelMap::NONE {
            *number = count;
            count += 1;
        }
        pieces.resize(pieces.len() + (span.end - span.start) as usize, *number);
    }
    let pieces = Array2::from_shape_vec((height, width), pieces).expect("the spans cover every pixel");
    LabelMap::from_dense(pieces, count as usize)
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
    use ndarray::array;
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

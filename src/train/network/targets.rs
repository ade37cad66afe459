//! What the network should say about a crop, in 8 bits so that it uploads quickly.

use std::cmp::Reverse;

use ndarray::{Array2, Array3};
use rand::Rng;

use crate::algo::distance::to_nearest;
use crate::net::decoder::{EMBEDDING_STRIDE, MAP_CHANNELS};
use crate::net::ops::DISTANCE_SCALE;
use crate::{LabelMap, Size};

/// The implicit loss tells apart this many of a crop's segments, the largest.
pub(super) const SEGMENTS: usize = 32;
/// The paper's reach of "near a boundary", in pixels.
const NEAR: f32 = 4.0;

pub(super) struct Targets {
    /// Laid out as the network's maps: the probabilities that their logits stand for, out of 255.
    pub maps: Array3<u8>,
    /// Likewise: 1 where every annotator has labelled the pixels around.
    pub known: Array3<u8>,
    /// For each cell of the embedding, how many of its pixels lie in each segment.
    pub members: Array3<u8>,
    /// The label of each of those segments.
    pub segments: [usize; SEGMENTS],
    /// For each cell, 1 if it is near a boundary.
    pub near: Array3<u8>,
    /// The cells that `members` and `near` are for, if not all.
    pub cells: Option<Vec<usize>>,
}

impl Targets {
    /// The edges are the mean of the annotators' boundaries, and the distance is to the nearest of any.
    /// The segments are those of the annotator `chosen`.
    pub fn new(annotators: &[Array2<u32>], chosen: usize) -> Self {
        let (height, width) = annotators[0].dim();
        let (mut votes, mut unknown) = (vec![0u16; height * width], vec![false; height * width]);
        for labels in annotators {
            let labels = labels.as_slice().expect("row-major");
            for_each_corner(height, width, |around| {
                let [a, b, c, d] = around.map(|at| labels[at]);
                let void = a.max(b).max(c).max(d) == LabelMap::NONE;
                unknown[around[0]] |= void;
                votes[around[0]] += u16::from(!void & ((a != b) | (a != c) | (a != d)));
            });
        }
        let mut touching = vec![false; height * width];
        for_each_corner(height, width, |around| {
            if votes[around[0]] > 0 {
                around.into_iter().for_each(|at| touching[at] = true);
            }
        });
        let touching = Array2::from_shape_vec((height, width), touching).expect("sized above");
        // A pixel's centre is half a pixel from its own border.
        let distance = to_nearest(touching.view()) + 0.5;

        let mut maps = Array3::zeros((height / 2, width / 2, MAP_CHANNELS));
        let mut known = maps.clone();
        for ((y, x), distance) in distance.indexed_iter() {
            let edge = f32::from(votes[y * width + x]) / annotators.len() as f32;
            for (map, probability) in [edge, 1.0 - (-distance / DISTANCE_SCALE).exp()].into_iter().enumerate()
            {
                let at = [y / 2, x / 2, 4 * map + 2 * (y % 2) + x % 2];
                maps[at] = (probability * 255.0 + 0.5) as u8;
                known[at] = u8::from(!unknown[y * width + x]);
            }
        }
        let (members, segments) = members(&annotators[chosen]);
        let near = Array3::from_shape_fn((members.dim().0, members.dim().1, 1), |(y, x, _)| {
            u8::from(distance[[y, x].map(|cell| cell * EMBEDDING_STRIDE + EMBEDDING_STRIDE / 2)] < NEAR)
        });
        Self { maps, known, members, segments, near, cells: None }
    }

    /// Keeps only `count` cells of the embedding, in one row.
    pub fn draw_cells(&mut self, count: usize, random: &mut impl Rng) {
        let (rows, columns, _) = self.members.dim();
        let cells: Vec<_> = (0..count).map(|_| random.random_range(0..rows * columns)).collect();
        for map in [&mut self.members, &mut self.near] {
            let pick =
                |(_, at, channel): (_, usize, _)| map[[cells[at] / columns, cells[at] % columns, channel]];
            *map = Array3::from_shape_fn((1, count, map.dim().2), pick);
        }
        self.cells = Some(cells);
    }
}

/// Visits each pixel's lower right corner with the indices of the four pixels around it, that pixel first.
fn for_each_corner(height: usize, width: usize, mut visit: impl FnMut([usize; 4])) {
    for y in 0..height {
        let (row, below) = (y * width, (y + 1).min(height - 1) * width);
        for x in 0..width {
            let right = (x + 1).min(width - 1);
            visit([row + x, row + right, below + x, below + right]);
        }
    }
}

/// One more than the highest label.
pub(super) fn count_segments(labels: &Array2<u32>) -> usize {
    labels.iter().map(|label| label.wrapping_add(1)).max().unwrap_or(0) as usize
}

fn members(labels: &Array2<u32>) -> (Array3<u8>, [usize; SEGMENTS]) {
    let labelled = || labels.iter().enumerate().filter(|(_, label)| **label != LabelMap::NONE);
    let count = count_segments(labels);
    let mut areas = vec![0; count];
    labelled().for_each(|(_, &label)| areas[label as usize] += 1);
    let mut by_area: Vec<usize> = (0..count).collect();
    by_area.sort_by_key(|&label| Reverse(areas[label]));
    let mut ranks = vec![0; count];
    by_area.iter().enumerate().for_each(|(rank, &label)| ranks[label] = rank);

    let size = Size::of(labels.shape());
    let cells = size.in_cells(EMBEDDING_STRIDE);
    let mut members = Array3::zeros((cells.height, cells.width, SEGMENTS));
    for (at, &label) in labelled() {
        let (y, x) = (at / size.width / EMBEDDING_STRIDE, at % size.width / EMBEDDING_STRIDE);
        if let Some(count) = members.get_mut([y, x, ranks[label as usize]]) {
            *count += 1;
        }
    }
    (members, std::array::from_fn(|rank| by_area.get(rank).copied().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;

    #[test]
    fn two_annotators_and_a_void_pixel() {
        let split = Array2::from_shape_fn((4, 16), |(_, x)| u32::from(x >= 3));
        let mut whole = Array2::zeros((4, 16));
        whole[[3, 15]] = LabelMap::NONE;
        let targets = Targets::new(&[split, whole], 0);
        assert_eq!(targets.maps.slice(s![0, 1, ..]).to_vec(), [128, 0, 128, 0, 20, 20, 20, 20]);
        assert_eq!(targets.maps.slice(s![.., 2.., ..4]).iter().max(), Some(&0));
        assert_eq!(targets.known.iter().filter(|&&known| known == 0).count(), 8);
        assert_eq!(targets.members.slice(s![0, ..2, ..2]), ndarray::array![[4, 12], [16, 0]]);
        assert_eq!(targets.near.as_slice().unwrap(), [1, 1, 0, 0]);
    }
}

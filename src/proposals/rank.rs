//! Orders candidates by a learned score, and by how much they differ from those before them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::profile::{Profile, Profiler};
use super::{Mask, Proposal};
use crate::Threads;
use crate::algo::mlp::{Mlp, sigmoid};
use crate::kernels::simd::dispatch;

/// What the ranker predicts of a region and a class, by position among its outputs.
pub(crate) mod output {
    /// How well the region fits an object of any class.
    pub const ANY: usize = 0;
    /// How well it fits an object of that class.
    pub const OF_CLASS: usize = 1;
    pub const COUNT: usize = 2;
}

/// Masks that one job scores.
const JOB: usize = 128;
/// A candidate that overlaps an earlier proposal by this much is dropped.
const DUPLICATE: f32 = 0.95;
/// An overlap below this costs nothing.
const DISTINCT: f32 = 0.3;

/// The ranker's outputs for each of `masks` and each of its `depth` likeliest classes, with those classes.
pub(crate) fn judge(
    ranker: &Mlp,
    profiler: &Profiler<'_>,
    masks: &[Mask],
    (depth, classes): (usize, usize),
    threads: &Threads,
) -> Vec<(usize, [f32; output::COUNT])> {
    let job = |masks: &[Mask]| {
        let (mut profile, mut rows, mut judged) = (Profile::default(), Vec::new(), Vec::new());
        for mask in masks {
            profiler.measure(mask, &mut profile);
            for class in (0..depth).filter_map(|skipped| profile.likely_class(skipped, classes)) {
                profiler.describe(mask, &profile, class, &mut rows);
                judged.push(class);
            }
        }
        let logits = ranker.logits(&rows);
        judged
            .into_iter()
            .zip(logits.as_chunks().0.iter().map(|logits| logits.map(sigmoid)))
            .collect::<Vec<_>>()
    };
    threads.map(masks.chunks(JOB), job).concat()
}

/// The best `count` of `masks`, by maximal marginal relevance: each in turn has the highest score after a discount
/// for its overlap with those before it.
pub(crate) fn diversify(masks: &[Mask], scores: &[f32], count: usize) -> Vec<Proposal> {
    let discount = |overlap: f32| ((DUPLICATE - overlap) / (DUPLICATE - DISTINCT)).max(0.0).powi(2);
    // Scores are not negative, so their bits sort as they do. A discount only ever grows, so a candidate need not
    // meet the latest proposals until it comes up, nor more of them than put it behind another.
    let mut queue: BinaryHeap<_> =
        scores.iter().enumerate().map(|(at, score)| (score.to_bits(), Reverse(at))).collect();
    let mut met = vec![(0, DISTINCT); masks.len()];
    let (mut chosen, mut extents, mut bounds) = (Vec::<Proposal>::new(), Extents::default(), Vec::new());
    while chosen.len() < count
        && let Some((bits, Reverse(at))) = queue.pop()
    {
        let (mask, (seen, overlap)) = (&masks[at], &mut met[at]);
        let (before, rival) = (*overlap, queue.peek().map_or(0.0, |&(bits, _)| f32::from_bits(bits)));
        extents.bound_overlaps(mask, *seen, &mut bounds);
        let mut rest = bounds.iter().zip(&chosen[*seen..]);
        while let Some((_, other)) = rest.find(|(bound, _)| **bound > *overlap) {
            *overlap = overlap.max(mask.overlap(&other.mask));
            if *overlap > before && scores[at] * discount(*overlap) < rival {
                break;
            }
        }
        *seen = chosen.len() - rest.len();
        if *overlap == before {
            chosen.push(Proposal { mask: mask.clone(), score: f32::from_bits(bits) });
            extents.push(mask);
        } else if *overlap < DUPLICATE {
            queue.push(((scores[at] * discount(*overlap)).to_bits(), Reverse(at)));
        }
    }
    chosen
}

/// What bounds the overlap of masks without a look at their superpixels: their areas and boxes.
#[derive(Default)]
struct Extents {
    areas: Vec<f32>,
    corners: [Vec<f32>; 4],
}

impl Extents {
    fn push(&mut self, mask: &Mask) {
        self.areas.push(mask.area() as f32);
        self.corners.iter_mut().zip(mask.padded_box(0.0)).for_each(|(all, corner)| all.push(corner));
    }

    /// Sets `bounds` to the most that `mask` can overlap each mask from the number `first` on.
    fn bound_overlaps(&self, mask: &Mask, first: usize, bounds: &mut Vec<f32>) {
        let (area, [left, top, right, bottom]) = (mask.area() as f32, mask.padded_box(0.0));
        let areas = &self.areas[first..];
        let [lefts, tops, rights, bottoms] = self.corners.each_ref().map(|all| &all[first..][..areas.len()]);
        bounds.resize(areas.len(), 0.0);
        let bounds = &mut bounds[..areas.len()];
        dispatch!(|simd| for at in 0..areas.len() {
            let width = (right.min(rights[at]) - left.max(lefts[at])).max(0.0);
            let shared = (width * (bottom.min(bottoms[at]) - top.max(tops[at]))).min(area).min(areas[at]);
            bounds[at] = shared / (area + areas[at] - shared);
        });
    }
}

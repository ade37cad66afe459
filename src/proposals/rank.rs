//! Orders candidates by a learned score, and by how much they differ from those before them.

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
    // meet the latest proposals until it comes up.
    let key = |at: usize, score: f32| u64::from(score.to_bits()) << 32 | u64::from(!(at as u32));
    let mut queue: BinaryHeap<_> = scores.iter().enumerate().map(|(at, &score)| key(at, score)).collect();
    let mut met = vec![(0, DISTINCT); masks.len()];
    let (mut chosen, mut extents, mut bounds) = (Vec::<Proposal>::new(), Extents::default(), Vec::new());
    while chosen.len() < count
        && let Some(first) = queue.pop()
    {
        let (at, score) = (!(first as u32) as usize, f32::from_bits((first >> 32) as u32));
        let (mask, (seen, overlap)) = (&masks[at], &mut met[at]);
        let before = *overlap;
        extents.bound_overlaps(mask, *seen, &mut bounds);
        // The highest bound is the likeliest to be the highest overlap, which then rules most others out.
        while *overlap < DUPLICATE
            && let Some(other) = take_highest(&mut bounds, *overlap)
        {
            *overlap = overlap.max(mask.overlap(&chosen[*seen + other].mask));
        }
        *seen = chosen.len();
        if *overlap == before {
            chosen.push(Proposal { mask: mask.clone(), score });
            extents.push(mask);
        } else if *overlap < DUPLICATE {
            queue.push(key(at, scores[at] * discount(*overlap)));
        }
    }
    chosen
}

/// The place of the highest of `bounds` if that is above `least`; it is then set to 0.
fn take_highest(bounds: &mut [f32], least: f32) -> Option<usize> {
    // A bound and its place as one integer, since the maximum of those compiles to SIMD.
    let highest = dispatch!(|simd| {
        let mut highest = 0;
        for (place, bound) in bounds.iter().enumerate() {
            highest = (i64::from(bound.to_bits() as i32) << 32 | place as i64).max(highest);
        }
        highest as u32 as usize
    });
    (std::mem::take(bounds.get_mut(highest)?) > least).then_some(highest)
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

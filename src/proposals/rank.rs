//! Orders candidates by a learned score, and by how much they differ from those before them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::profile::{Profile, Profiler};
use super::{Mask, Proposal};
use crate::Threads;
use crate::algo::mlp::{Mlp, sigmoid};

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
    let mut queue: BinaryHeap<_> =
        scores.iter().enumerate().map(|(at, score)| (score.to_bits(), Reverse(at))).collect();
    let mut met = vec![(0, DISTINCT); masks.len()];
    let (mut chosen, mut extents) = (Vec::<Proposal>::new(), Vec::new());
    while chosen.len() < count
        && let Some((bits, Reverse(at))) = queue.pop()
    {
        let (mask, (seen, overlap)) = (&masks[at], &mut met[at]);
        let (extent, before) = (Extent::of(mask), *overlap);
        for (other, other_extent) in chosen[*seen..].iter().zip(&extents[*seen..]) {
            if extent.may_overlap(other_extent, *overlap) {
                *overlap = overlap.max(mask.overlap(&other.mask));
                if *overlap >= DUPLICATE {
                    break;
                }
            }
        }
        *seen = chosen.len();
        if *overlap == before {
            chosen.push(Proposal { mask: mask.clone(), score: f32::from_bits(bits) });
            extents.push(extent);
        } else if *overlap < DUPLICATE {
            queue.push(((scores[at] * discount(*overlap)).to_bits(), Reverse(at)));
        }
    }
    chosen
}

/// What bounds the overlap of two masks without a look at their superpixels.
struct Extent {
    area: f32,
    corners: [f32; 4],
}

impl Extent {
    fn of(mask: &Mask) -> Self {
        Self { area: mask.area() as f32, corners: mask.padded_box(0.0) }
    }

    fn may_overlap(&self, other: &Self, more_than: f32) -> bool {
        let (a, b) = (self.corners, other.corners);
        let in_boxes = (a[2].min(b[2]) - a[0].max(b[0])).max(0.0) * (a[3].min(b[3]) - a[1].max(b[1]));
        let shared = in_boxes.min(self.area).min(other.area);
        shared > more_than * (self.area + other.area - shared)
    }
}

//! Calibrates levels, so that they give the same mean number of regions with every model.

use crate::hierarchy::Hierarchy;
use crate::hierarchy::graph::Merge;

/// The steps between the levels whose heights are stored.
const STEPS: usize = 100;

/// The heights of evenly spaced levels, from the merges of `images`. The mean number of regions falls by a constant
/// factor a step, from all the leaves to `default_regions` at the default level, and by another from there to 1.
pub(super) fn scale(images: &[Vec<Merge>], default_regions: f32) -> Vec<f32> {
    let mut falling: Vec<f32> = images.iter().flatten().map(|merge| merge.score).collect();
    falling.sort_unstable_by(|a, b| b.total_cmp(a));
    let leaves = 1.0 + falling.len() as f32 / images.len() as f32;
    let default_regions = default_regions.min(leaves);
    let height = |step: usize| {
        let (level, default) = (step as f32 / STEPS as f32, Hierarchy::DEFAULT_LEVEL);
        let regions = if level < default {
            default_regions * (leaves / default_regions).powf(1.0 - level / default)
        } else {
            default_regions.powf((1.0 - level) / (1.0 - default))
        };
        falling.get(((regions - 1.0) * images.len() as f32) as usize).copied().unwrap_or(0.0)
    };
    [0.0].into_iter().chain((1..STEPS).map(height)).chain([2.0]).collect()
}

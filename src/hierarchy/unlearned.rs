//! The merge score that needs no model: mean edge strength, damped for small regions.

use super::graph::{Graph, Merge};

/// The share of the image at which a region's borders count for about 70% of their strength.
const SMALL: f32 = 0.004;

pub(crate) fn score(graph: &Graph, borders: &[u32], scores: &mut Vec<f32>) {
    scores.extend(borders.iter().map(|&border| {
        let area = graph.nodes[graph.sides(border)[0] as usize].area as f32;
        let sums = &graph.borders[border as usize].sums;
        sums.edge / sums.cracks * (area / (area + SMALL * graph.pixels)).sqrt()
    }));
}

/// Scores as shares of the highest, since detectors differ in scale.
pub(super) fn levels(merges: &[Merge]) -> Vec<f32> {
    let highest = merges.iter().fold(f32::MIN_POSITIVE, |highest, merge| highest.max(merge.score));
    merges.iter().map(|merge| merge.score / highest).collect()
}

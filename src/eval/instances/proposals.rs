//! The quality of proposals.

use serde::Serialize;

use super::{Comparison, mean};

/// How well the first proposals of each image cover its objects.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProposalScores {
    /// The most proposals taken of an image.
    pub limit: usize,
    /// The mean number that were there to take.
    pub proposals: f64,
    /// The mean, over all objects, of the best Jaccard index.
    pub jaccard: f64,
    /// The share of objects whose best is above 0.5.
    pub recall_50: f64,
    /// The share whose best is above 0.7.
    pub recall_70: f64,
    /// The mean share whose best is at least 0.5, 0.55, …, 0.95.
    pub average_recall: f64,
}

impl ProposalScores {
    /// The scores of the best `limit` results of each image, whatever their classes.
    pub fn of(images: &[Comparison], limit: usize) -> Self {
        let best_of = |image: &Comparison, object: usize| {
            image.results.iter().take(limit).map(|result| result.overlaps[object][0]).fold(0.0, f64::max)
        };
        let best: Vec<f64> = images
            .iter()
            .flat_map(|image| (0..image.classes.len()).map(move |object| best_of(image, object)))
            .collect();
        let share = |found: &dyn Fn(f64) -> bool| mean(best.iter().map(|&overlap| f64::from(found(overlap))));
        Self {
            limit,
            proposals: mean(images.iter().map(|image| image.results.len().min(limit) as f64)),
            jaccard: mean(best.iter().copied()),
            recall_50: share(&|overlap| overlap > 0.5),
            recall_70: share(&|overlap| overlap > 0.7),
            average_recall: mean((10..20).map(|step| share(&|overlap| overlap >= f64::from(step) / 20.0))),
        }
    }
}

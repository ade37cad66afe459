//! The seed-merge test: the paper's table 1.

use serde::Serialize;

use super::examples::{Link, links_of};
use crate::seeds::graph::FEATURES;
use crate::seeds::{Dgs, DgsParams};
use crate::train::mlp::{Examples, Fitting};
use crate::train::samples::SampleFiles;
use crate::{Error, Result, Run};

/// How often a classifier agrees with the annotators on whether two linked seeds lie in one segment, by what it sees.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The number of links scored.
    pub links: usize,
    /// With no feature: always the commoner answer.
    pub none: f32,
    /// With the geodesic distance.
    pub geodesic: f32,
    /// With the representation distance.
    pub representation: f32,
    /// With those two.
    pub both: f32,
    /// With all that [`SeedMerger`](crate::seeds::SeedMerger) uses.
    pub all: f32,
}

/// Fits a classifier for each set of features to the links between the initial seeds of `training`, and scores it
/// on those of `held_out`. Each link counts once for each annotator.
///
/// # Errors
/// [`Error::Invalid`] for a setting out of range, or if either set holds no link; otherwise as
/// [`map_samples`](crate::train::samples::map_samples).
pub fn accuracy(
    training: &[SampleFiles],
    held_out: &[SampleFiles],
    params: &DgsParams,
    run: &Run<'_>,
) -> Result<Accuracy> {
    let dgs = Dgs::new(params.clone())?;
    let training = links_of(training, &dgs, false, &run.part(0.0, 0.6))?;
    let held_out = links_of(held_out, &dgs, false, &run.part(0.6, 1.0))?;
    if held_out.is_empty() {
        return Err(Error::invalid("held-out samples", "hold no two seeds to tell apart"));
    }
    let agreement = |says_parted: &dyn Fn(&Link) -> bool| {
        let agreeing = held_out
            .iter()
            .map(|link| if says_parted(link) { link.verdict[0] } else { 1.0 - link.verdict[0] });
        agreeing.sum::<f32>() / held_out.len() as f32
    };
    let with = |used: std::ops::Range<usize>| -> Result<f32> {
        let mut examples = Examples::default();
        training.iter().for_each(|link| examples.push(&link.features[used.clone()], &link.verdict[..1], 1.0));
        let classifier = Fitting { steps: 1000, ..Fitting::default() }.fit(&examples)?;
        Ok(agreement(&|link| classifier.logits(&link.features[used.clone()])[0] > 0.0))
    };
    Ok(Accuracy {
        links: held_out.len(),
        none: agreement(&|_| true).max(agreement(&|_| false)),
        representation: with(0..1)?,
        geodesic: with(1..2)?,
        both: with(0..2)?,
        all: with(0..FEATURES)?,
    })
}

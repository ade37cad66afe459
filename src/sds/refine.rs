//! Redraws a detection's mask, superpixel by superpixel.

use super::context::context_features;
use super::top_down::{projected_mask, top_down_features};
use super::{Detection, Refinement};
use crate::algo::dense::Dense;
use crate::algo::mlp::Mlp;
use crate::proposals::cues::Cues;
use crate::proposals::set::LeafSet;
use crate::proposals::{Mask, Proposal};

/// The logit above which [`Refinement::Context`] takes a superpixel. The Jaccard index gains a little before one half.
const CONTEXT_THRESHOLD: f32 = -0.2;

pub(crate) struct Refiner {
    /// A logistic regression for each cell of the coarse mask.
    pub coarse: Dense,
    /// The superpixel classifiers of [`Refinement::TopDown`] and [`Refinement::Context`].
    pub top_down: Mlp,
    pub context: Mlp,
}

impl Refiner {
    /// The new mask of `detection`, which has these `features`; the old one if no superpixel would be left.
    pub fn refine(
        &self,
        method: Refinement,
        cues: &Cues,
        proposals: &[Proposal],
        detection: &Detection,
        features: &[f32],
    ) -> Mask {
        let (superpixels, mask) = (cues.superpixels(), &detection.mask);
        let (classifier, threshold, (leaves, rows)) = match method {
            Refinement::None => return mask.clone(),
            Refinement::TopDown => (
                &self.top_down,
                0.0,
                top_down_features(mask, &projected_mask(&self.coarse, superpixels, mask, features)),
            ),
            Refinement::Context => {
                (&self.context, CONTEXT_THRESHOLD, context_features(cues, proposals, (mask, detection.class)))
            }
        };
        let taken = leaves.into_iter().zip(classifier.logits(&rows)).filter(|&(_, logit)| logit > threshold);
        let refined = Mask::new(superpixels, LeafSet::of(superpixels.count(), taken.map(|(leaf, _)| leaf)));
        if refined.area() > 0 { refined } else { mask.clone() }
    }
}

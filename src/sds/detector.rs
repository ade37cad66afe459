//! The four steps, together and one by one.

use ndarray::Array2;

use super::detection::demote_nested;
use super::model::Model;
use super::pathways::FEATURES;
use super::{Category, Detection, DetectorParams, Refinement, Scoring, suppress};
use crate::algo::mlp::sigmoid;
use crate::kernels::Activation::Identity;
use crate::proposals::cues::Cues;
use crate::proposals::group::candidates;
use crate::proposals::profile::Profiler;
use crate::proposals::rank::{judge, output};
use crate::proposals::{Mask, Proposal, Proposer, Scene};
use crate::{Error, Result, Run, Threads, Weights};

/// Under [`Scoring::Overlap`], a region scores for so many of its likeliest classes, and 0 for the others.
pub(crate) const LIKELY_CLASSES: usize = 3;
/// The pathways' share in that score; the ranker has the rest.
const PATHWAYS_SHARE: f32 = 0.4;
/// A mask from before refinement keeps this share of its score, in case refinement has spoilt it.
const UNREFINED_SHARE: f32 = 0.7;
/// Working memory for each mask of a step.
const MASK_BYTES: usize = 8 << 10;

/// Finds the objects in a [`Scene`], each with a class and a mask. It does not change once loaded, and threads may
/// share it.
pub struct Detector {
    pub(crate) model: Model,
    pub(crate) params: DetectorParams,
}

impl Detector {
    /// The detector in a file, such as [`builtin_weights`](super::builtin_weights).
    ///
    /// # Errors
    /// [`Error::Invalid`] for a setting out of range; [`Error::BadWeights`] if the file has no detector, or it is
    /// incomplete.
    pub fn from_weights(file: &Weights, params: DetectorParams) -> Result<Self> {
        params.check()?;
        Ok(Self { model: Model::load(file)?, params })
    }

    /// The classes that it knows.
    pub fn classes(&self) -> &[Category] {
        &self.model.classes
    }

    /// Step 1: its proposer.
    pub fn proposer(&self) -> &Proposer {
        &self.model.proposer
    }

    /// All four steps: the objects in `scene`, best first.
    ///
    /// # Errors
    /// As [`Proposer::propose`].
    pub fn detect(&self, scene: &Scene, run: &Run<'_>) -> Result<Vec<Detection>> {
        let (cues, threads) = (self.proposer().cues(scene, &run.part(0.0, 0.2))?, run.threads());
        let profiler = Profiler::new(&cues);
        let proposals = self.proposals(&cues, &profiler, threads);
        run.checkpoint(3, 5)?;
        let detections = threads.enter(|| self.detect_among(&cues, &profiler, &proposals, threads))?;
        run.checkpoint(1, 1).map(|()| detections)
    }

    /// Step 2: the features of each mask, `[mask, feature]`. The box pathway's come first, and the region's second.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a mask of another scene; [`Error::MemoryLimit`] as `run` decides; otherwise as
    /// [`Proposer::propose`].
    pub fn features(&self, scene: &Scene, masks: &[Mask], run: &Run<'_>) -> Result<Array2<f32>> {
        let cues = self.cues_for(scene, masks, run)?;
        let features = self.model.pathways.features(&cues.appearance, masks, run.threads());
        run.checkpoint(1, 1)?;
        Ok(Array2::from_shape_vec((masks.len(), FEATURES), features).expect("a row for each mask"))
    }

    /// Step 3: the scores in 0..=1 of each mask, `[mask, class]`. [`suppress`] completes the step.
    ///
    /// # Errors
    /// As [`Self::features`].
    pub fn classify(&self, scene: &Scene, masks: &[Mask], run: &Run<'_>) -> Result<Array2<f32>> {
        let cues = self.cues_for(scene, masks, run)?;
        let scores = self.scores(&cues, &Profiler::new(&cues), masks, run.threads());
        run.checkpoint(1, 1)?;
        Ok(Array2::from_shape_vec((masks.len(), self.classes().len()), scores).expect("a row for each mask"))
    }

    /// Step 4: the same detections, with their masks redrawn.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a class that the detector lacks; otherwise as [`Self::features`].
    pub fn refine(&self, scene: &Scene, detections: &[Detection], run: &Run<'_>) -> Result<Vec<Detection>> {
        let count = self.classes().len();
        if let Some(Detection { class, .. }) = detections.iter().find(|detection| detection.class >= count) {
            return Err(Error::invalid("class", format!("is {class}, but must be below {count}")));
        }
        let cues = self.cues_for(scene, &masks_of(detections), run)?;
        let proposals = self.proposals(&cues, &Profiler::new(&cues), run.threads());
        let refined = self.refined(&cues, &proposals, detections, run.threads());
        run.checkpoint(1, 1).map(|()| refined)
    }

    fn cues_for(&self, scene: &Scene, masks: &[Mask], run: &Run<'_>) -> Result<Cues> {
        scene.require_own(masks.iter())?;
        run.require_memory("the masks' features", &[masks.len(), MASK_BYTES])?;
        self.proposer().cues(scene, &run.part(0.0, 0.5))
    }

    pub(crate) fn proposals(&self, cues: &Cues, profiler: &Profiler<'_>, threads: &Threads) -> Vec<Proposal> {
        threads.enter(|| {
            self.proposer().rank(profiler, &candidates(cues, threads), self.params.proposals, threads)
        })
    }

    pub(crate) fn detect_among(
        &self,
        cues: &Cues,
        profiler: &Profiler<'_>,
        proposals: &[Proposal],
        threads: &Threads,
    ) -> Result<Vec<Detection>> {
        let (classes, params) = (self.classes().len(), &self.params);
        let masks: Vec<Mask> = proposals.iter().map(|proposal| proposal.mask.clone()).collect();
        let scores = self.scores(cues, profiler, &masks, threads).into_iter().enumerate();
        let likely = scores.filter(|&(_, score)| score >= params.min_score && score > 0.0);
        let detections = likely.map(|(at, score)| Detection {
            mask: masks[at / classes].clone(),
            class: at % classes,
            score,
        });
        let mut detections = suppress(detections.collect(), params.max_overlap)?;
        detections.truncate(params.max_detections);
        let mut refined = self.refined(cues, proposals, &detections, threads);
        if params.refinement == Refinement::Context {
            // These masks change enough to deserve a second look, and a part may have grown into its whole.
            let scores = self.scores(cues, profiler, &masks_of(&refined), threads);
            for (detection, scores) in refined.iter_mut().zip(scores.chunks(classes)) {
                detection.score = (detection.score * scores[detection.class]).sqrt();
            }
            refined.extend(
                detections
                    .into_iter()
                    .map(|rough| Detection { score: UNREFINED_SHARE * rough.score, ..rough }),
            );
            refined = suppress(refined, params.max_overlap)?;
        }
        let mut detections = demote_nested(refined);
        detections.retain(|detection| detection.score >= params.min_score);
        detections.truncate(params.max_detections);
        Ok(detections)
    }

    /// `[mask, class]`.
    fn scores(&self, cues: &Cues, profiler: &Profiler<'_>, masks: &[Mask], threads: &Threads) -> Vec<f32> {
        let Model { classes, proposer, pathways, overlaps, svms, .. } = &self.model;
        let features = pathways.features(&cues.appearance, masks, threads);
        if self.params.scoring == Scoring::Svm {
            // A margin of 1 is about as sure as a logit of 3.
            return svms
                .apply(&features, Identity, threads)
                .into_iter()
                .map(|margin| sigmoid(3.0 * margin))
                .collect();
        }
        let logits = overlaps.apply(&features, Identity, threads);
        let depth = LIKELY_CLASSES.min(classes.len());
        let mut scores = vec![0.0; logits.len()];
        let judged = judge(&proposer.ranker, profiler, masks, (depth, classes.len()), threads);
        for (number, (class, outputs)) in judged.into_iter().enumerate() {
            let at = number / depth * classes.len() + class;
            scores[at] = sigmoid(logits[at]).powf(PATHWAYS_SHARE)
                * outputs[output::OF_CLASS].powf(1.0 - PATHWAYS_SHARE);
        }
        scores
    }

    fn refined(
        &self,
        cues: &Cues,
        proposals: &[Proposal],
        detections: &[Detection],
        threads: &Threads,
    ) -> Vec<Detection> {
        let features = self.model.pathways.features(&cues.appearance, &masks_of(detections), threads);
        threads.map(detections.iter().zip(features.chunks(FEATURES)), |(detection, features)| Detection {
            mask: self.model.refiner.refine(self.params.refinement, cues, proposals, detection, features),
            ..*detection
        })
    }
}

fn masks_of(detections: &[Detection]) -> Vec<Mask> {
    detections.iter().map(|detection| detection.mask.clone()).collect()
}

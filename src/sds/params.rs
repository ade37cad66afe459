//! The settings of a detector.

use crate::{Error, Result};

/// How a region gets its score for each class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Scoring {
    /// How well it is expected to fit an object, by the pathways' last layer and the ranker together
    #[default]
    Overlap,
    /// The paper's linear SVMs on the pathways' features
    Svm,
}

/// How the mask of a detection is redrawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Refinement {
    /// It stays the proposal's
    None,
    /// The paper's: from a 10×10 top-down mask and the proposal
    TopDown,
    /// From the superpixels' classes, features and borders, and the votes of similar proposals
    #[default]
    Context,
}

/// The settings of a [`Detector`](super::Detector).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DetectorParams {
    /// How many proposals are classified; at least 1. Default: 200.
    pub proposals: usize,
    /// Default: [`Scoring::Overlap`].
    pub scoring: Scoring,
    /// Default: [`Refinement::Context`].
    pub refinement: Refinement,
    /// Lower scores are dropped; in 0..=1. The default, 0.02, suits measuring. About 0.4 suits showing.
    pub min_score: f32,
    /// The threshold of [`suppress`](super::suppress), in 0..=1. The paper's is 0. Default: 0.5.
    pub max_overlap: f32,
    /// The most detections in an image; at least 1. Default: 100.
    pub max_detections: usize,
}

impl Default for DetectorParams {
    fn default() -> Self {
        Self {
            proposals: 200,
            scoring: Scoring::default(),
            refinement: Refinement::default(),
            min_score: 0.02,
            max_overlap: 0.5,
            max_detections: 100,
        }
    }
}

impl DetectorParams {
    /// Checks the settings, as [`Detector::from_weights`](super::Detector::from_weights) does.
    ///
    /// # Errors
    /// [`Error::Invalid`] for one out of range.
    pub fn check(&self) -> Result<()> {
        for (name, count) in [("proposals", self.proposals), ("max_detections", self.max_detections)] {
            if count == 0 {
                return Err(Error::invalid(name, "is 0, but must be at least 1"));
            }
        }
        require_share("min_score", self.min_score)?;
        require_share("max_overlap", self.max_overlap)
    }
}

pub(super) fn require_share(name: &'static str, value: f32) -> Result<()> {
    if (0.0..=1.0).contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(name, format!("is {value}, but must be between 0 and 1")))
}

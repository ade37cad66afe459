//! The settings of a training run.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::net::decoder::EMBEDDING_STRIDE;
use crate::net::network::Architecture;
use crate::{Error, Result};

/// The settings of a training run, usually read from TOML. The defaults suit fine-tuning on a few dozen images.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Recipe {
    /// Decides new weights, the order of the images and their distortions.
    pub seed: u64,
    /// Optimiser steps.
    pub steps: usize,
    /// Steps between reports and checkpoints.
    pub report_every: usize,
    /// Crops with ground truth in a step.
    pub labelled_crops: usize,
    /// Crops in a step that a teacher labels.
    pub distilled_crops: usize,
    /// The scale at which the network sees the images; give the same to the segmenter. At 1, an image has about
    /// 481×321 pixels.
    pub detail: f32,
    /// Rows and columns of a crop; multiples of 4.
    pub crop: [usize; 2],
    /// The peak change of a head's weight in one step, as a share of that layer's weights at the start.
    pub head_rate: f32,
    /// The same for the trunk, where it is not frozen.
    pub trunk_rate: f32,
    /// Trains ResNet too, which is otherwise frozen. The model file then holds it, 24 MB more. This wants a GPU.
    pub whole_trunk: bool,
    /// The share of a head's weight that one step removes, at the peak rate.
    pub decay: f32,
    /// The share of the coarsest trunk channels that each crop goes without.
    pub dropout: f32,
    /// How crops are distorted.
    pub augment: Augment,
    /// How the losses are weighed.
    pub loss: LossWeights,
    /// The network to build, unless training starts from a model.
    pub(crate) architecture: Option<Architecture>,
}

/// How crops are distorted. Half of them are also mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Augment {
    /// If false, steps take whole images as they are, and on the CPU a frozen trunk runs only once for each.
    pub enabled: bool,
    /// The share of crops whose pixels are not resampled, and so stay as sharp as real input.
    pub unwarped: f32,
    /// The least and the greatest magnification.
    pub scale: [f32; 2],
    /// The largest rotation, in degrees.
    pub rotation: f32,
    /// The strength of changes in brightness, contrast, saturation and tint, from 0 to 1.
    pub colour: f32,
}

/// How the losses are weighed, beside the edges' loss with weight 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LossWeights {
    /// How much more an edge pixel counts than another.
    pub edge_pixels: f32,
    /// The loss of the distance to the nearest boundary.
    pub distance: f32,
    /// The loss of the embedding.
    pub embedding: f32,
    /// Which loss that is.
    pub kind: EmbeddingLoss,
    /// How many cells of each crop's embedding are drawn for it; 0 takes all. RepNet then computes no others.
    pub cells: usize,
    /// The distance up to which the Siamese and triplet losses push segments apart.
    pub margin: f32,
    /// How much more a pixel within 4 of a boundary counts in the softmax losses.
    pub near_boundary: f32,
    /// The losses on a teacher's labels, against those on ground truth.
    pub distilled: f32,
}

/// How the embedding learns from ground truth.
///
/// The paper's three use one annotator for each image, the one with the median number of segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EmbeddingLoss {
    /// A softmax over the segments that a random annotator drew, each with its mean embedding as its class vector.
    Means,
    /// The paper's implicit loss (section 3.1.2): that softmax with a learned class vector for each segment.
    Classes,
    /// The paper's equations 1 and 2.
    Siamese,
    /// The paper's equations 3 and 4.
    Triplet,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            seed: 0,
            steps: 600,
            report_every: 100,
            labelled_crops: 4,
            distilled_crops: 0,
            detail: 1.0,
            crop: [256, 256],
            head_rate: 0.01,
            trunk_rate: 0.001,
            whole_trunk: false,
            decay: 0.0,
            dropout: 0.0,
            augment: Augment::default(),
            loss: LossWeights::default(),
            architecture: None,
        }
    }
}

impl Default for Augment {
    fn default() -> Self {
        Self { enabled: true, unwarped: 0.25, scale: [0.7, 1.4], rotation: 12.0, colour: 0.3 }
    }
}

impl Default for LossWeights {
    fn default() -> Self {
        Self {
            edge_pixels: 8.0,
            distance: 0.3,
            embedding: 0.15,
            kind: EmbeddingLoss::Means,
            cells: 0,
            margin: 2.0,
            near_boundary: 3.0,
            distilled: 1.0,
        }
    }
}

impl Recipe {
    /// Reads a TOML file; whatever it leaves out keeps its default.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read or holds an unknown or ill-typed setting.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
        toml::from_str(&text).map_err(|cause| Error::file(path, cause))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { augment, loss, .. } = self;
        let ranges = [
            ("steps", self.steps as f32, 1.0..=1e9),
            ("report_every", self.report_every as f32, 1.0..=1e9),
            (
                "labelled_crops + distilled_crops",
                self.labelled_crops as f32 + self.distilled_crops as f32,
                1.0..=4096.0,
            ),
            ("detail", self.detail, 0.25..=8.0),
            ("crop", self.crop[0] as f32, 16.0..=4096.0),
            ("crop", self.crop[1] as f32, 16.0..=4096.0),
            ("head_rate", self.head_rate, 0.0..=1.0),
            ("trunk_rate", self.trunk_rate, 0.0..=1.0),
            ("decay", self.decay, 0.0..=0.1),
            ("dropout", self.dropout, 0.0..=0.9),
            ("augment.unwarped", augment.unwarped, 0.0..=1.0),
            ("augment.scale", augment.scale[0], 0.1..=10.0),
            ("augment.scale", augment.scale[1], augment.scale[0]..=10.0),
            ("augment.rotation", augment.rotation, 0.0..=180.0),
            ("augment.colour", augment.colour, 0.0..=1.0),
            ("loss.edge_pixels", loss.edge_pixels, 0.0..=1e3),
            ("loss.distance", loss.distance, 0.0..=1e3),
            ("loss.embedding", loss.embedding, 0.0..=1e3),
            ("loss.cells", loss.cells as f32, 0.0..=65536.0),
            ("loss.margin", loss.margin, 0.0..=1e3),
            ("loss.near_boundary", loss.near_boundary, 0.0..=1e3),
            ("loss.distilled", loss.distilled, 0.0..=1e3),
        ];
        if let Some((name, value, range)) =
            ranges.into_iter().find(|(_, value, range)| !range.contains(value))
        {
            return Err(Error::invalid(
                name,
                format!("is {value}, but must be between {} and {}", range.start(), range.end()),
            ));
        }
        if self.crop.iter().any(|side| !side.is_multiple_of(EMBEDDING_STRIDE)) {
            return Err(Error::invalid(
                "crop",
                format!("is {:?}, but must be multiples of {EMBEDDING_STRIDE}", self.crop),
            ));
        }
        Ok(())
    }
}

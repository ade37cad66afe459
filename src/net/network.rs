//! The one definition of the networks, for every device and for training.

use std::sync::Arc;

use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::decoder::{Decoder, Features, InputPlan, LevelPlan, Outputs};
use super::dinov2::{self, Dinov2};
use super::layers::Source;
use super::mobilenet::{self, MobileNet};
use super::ops::Ops;
use crate::{Error, Result, Run, Size, Weights};

/// Beside DINOv2, MobileNet runs only as far as stride 8, for detail.
const STAGES_BESIDE_DINOV2: usize = 3;
const MAX_CHANNELS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trunk {
    MobileNet,
    Dinov2,
}

/// The shape of a network, as its model file states it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Architecture {
    pub trunk: Trunk,
    /// From stride 2 up.
    pub levels: Vec<LevelPlan>,
    /// Channels of the embedding.
    pub embedding: usize,
}

impl Architecture {
    pub const SETTING: &str = "architecture";

    pub fn of(weights: &Weights) -> Result<Self> {
        weights
            .setting(Self::SETTING)?
            .ok_or_else(|| Error::BadWeights("the file holds no network".to_owned()))
    }

    fn mobilenet_stages(&self) -> usize {
        match self.trunk {
            Trunk::MobileNet => mobilenet::CHANNELS.len(),
            Trunk::Dinov2 => STAGES_BESIDE_DINOV2,
        }
    }

    /// What the trunks offer the head, if the head fits it.
    fn inputs(&self) -> Result<Vec<InputPlan>> {
        let stages = &mobilenet::CHANNELS[..self.mobilenet_stages()];
        let mut inputs: Vec<_> = stages
            .iter()
            .map(|&channels| InputPlan { maps: 1, channels, magnitude: mobilenet::MAGNITUDE })
            .collect();
        if self.trunk == Trunk::Dinov2 {
            inputs.push(InputPlan { maps: dinov2::MAPS, channels: dinov2::CHANNELS, magnitude: 1.0 });
        }
        if self.levels.len() != inputs.len() {
            let (found, wanted) = (self.levels.len(), inputs.len());
            return Err(Error::BadWeights(format!(
                "the head has {found} levels, but its trunk needs {wanted}"
            )));
        }
        let mut widths = self.levels.iter().map(|level| level.channels).chain([self.embedding]);
        match widths.find(|width| !(width.is_multiple_of(4) && (4..=MAX_CHANNELS).contains(width))) {
            Some(width) => Err(Error::BadWeights(format!(
                "a layer has {width} channels, but must have a multiple of 4 up to {MAX_CHANNELS}"
            ))),
            None => Ok(inputs),
        }
    }
}

pub(crate) struct Network {
    mobilenet: MobileNet,
    dinov2: Option<Arc<Dinov2>>,
    decoder: Decoder,
}

impl Network {
    /// `dinov2` is called only if the architecture has that trunk, and once the rest has loaded.
    pub fn load(
        architecture: &Architecture,
        source: &mut dyn Source,
        dinov2: impl FnOnce() -> Result<Arc<Dinov2>>,
    ) -> Result<Self> {
        let inputs = architecture.inputs()?;
        Ok(Self {
            mobilenet: MobileNet::load(source, architecture.mobilenet_stages())?,
            decoder: Decoder::load(source, &inputs, &architecture.levels, architecture.embedding)?,
            dinov2: (architecture.trunk == Trunk::Dinov2).then(dinov2).transpose()?,
        })
    }

    /// `rgb` is `[image, row, column, 3]` in 8 bits.
    pub fn forward(&self, ops: &Ops, rgb: &Tensor, run: &Run<'_>) -> Result<Outputs> {
        let trunks_share = if self.dinov2.is_some() { 0.9 } else { 0.5 };
        let features = self.features(ops, rgb, &run.part(0.0, trunks_share))?;
        run.part(trunks_share, 1.0).checkpoint(0, 1)?;
        self.decode(ops, &features)
    }

    /// The trunks' maps, finest first.
    pub fn features(&self, ops: &Ops, rgb: &Tensor, run: &Run<'_>) -> Result<Vec<Features>> {
        run.checkpoint(0, 1)?;
        let (pixels, maps) = ops.together(|| -> Result<_> {
            let pixels = ops.pixels(rgb)?;
            let maps = self.mobilenet.forward(ops, &pixels)?;
            Ok((pixels, maps))
        })?;
        let strided =
            |(map, stage): (Tensor, i32)| Features { maps: vec![map], stride: [2f32.powi(stage); 2] };
        let mut features: Vec<_> = maps.into_iter().zip(1..).map(strided).collect();
        if let Some(dinov2) = &self.dinov2 {
            let size = Size::of(&rgb.dims()[1..]);
            let grid = Dinov2::grid(size);
            let stride = [size.height as f32 / grid.height as f32, size.width as f32 / grid.width as f32];
            features.push(Features { maps: dinov2.forward(ops, &pixels, run)?, stride });
        }
        Ok(features)
    }

    pub fn decode(&self, ops: &Ops, features: &[Features]) -> Result<Outputs> {
        ops.together(|| self.decoder.forward(ops, features))
    }
}

//! The one definition of the networks, for every device and for training.

use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::NetOptions;
use super::decoder::{Decoder, Features, InputPlan, LevelPlan, Outputs};
use super::dinov2;
use super::frozen::Frozen;
use super::layers::{Source, spending};
use super::mobilenet::{self, MobileNet};
use super::ops::{Backend, Ops};
use super::repnet::{self, RepNet};
use super::resnet::ResNet;
use super::stored::load_stored;
use crate::{Error, Result, Run, Weights};

/// Beside DINOv2, MobileNet runs only as far as stride 8, for detail.
const STAGES_BESIDE_DINOV2: usize = 3;
const MAX_CHANNELS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trunk {
    MobileNet,
    Dinov2,
    /// The paper's RepNet on ResNet as published.
    ResNet,
    /// The same with ResNet's weights in the model file, as training the whole trunk leaves it.
    #[serde(rename = "tuned-resnet")]
    TunedResNet,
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
            Trunk::ResNet | Trunk::TunedResNet => 0,
        }
    }

    /// What the trunks offer the head, if the head fits it.
    fn inputs(&self) -> Result<Vec<InputPlan>> {
        let stages = &mobilenet::CHANNELS[..self.mobilenet_stages()];
        let mut inputs: Vec<_> = stages
            .iter()
            .map(|&channels| InputPlan { maps: 1, channels, magnitude: mobilenet::MAGNITUDE })
            .collect();
        match self.trunk {
            Trunk::MobileNet => {}
            Trunk::Dinov2 => {
                inputs.push(InputPlan { maps: dinov2::MAPS, channels: dinov2::CHANNELS, magnitude: 1.0 })
            }
            Trunk::ResNet | Trunk::TunedResNet => inputs.extend(repnet::INPUTS),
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
    own: Own,
    frozen: Option<Frozen>,
}

/// The layers that the model file holds.
enum Own {
    Ours(Box<MobileNet>, Box<Decoder>),
    Paper(Option<ResNet>, Box<RepNet>),
}

impl Network {
    /// `frozen` is called only if the architecture has such a trunk, and once the rest is found.
    pub fn load(
        architecture: &Architecture,
        source: &mut dyn Source,
        frozen: impl FnOnce(Trunk) -> Result<Frozen>,
    ) -> Result<Self> {
        let (inputs, &Architecture { trunk, ref levels, embedding }) = (architecture.inputs()?, architecture);
        let own = match trunk {
            Trunk::MobileNet | Trunk::Dinov2 => Own::Ours(
                Box::new(MobileNet::load(source, architecture.mobilenet_stages())?),
                Box::new(Decoder::load(source, &inputs, levels, embedding)?),
            ),
            Trunk::ResNet | Trunk::TunedResNet => Own::Paper(
                (trunk == Trunk::TunedResNet).then(|| ResNet::load(source)).transpose()?,
                Box::new(RepNet::load(source, levels, embedding)?),
            ),
        };
        Ok(Self {
            own,
            frozen: matches!(trunk, Trunk::Dinov2 | Trunk::ResNet).then(|| frozen(trunk)).transpose()?,
        })
    }

    /// The network that a model file describes, for inference.
    pub fn stored(weights: &Weights, options: &NetOptions, backend: &Backend, run: &Run<'_>) -> Result<Self> {
        let architecture = Architecture::of(weights)?;
        load_stored(weights, backend, run.threads(), |source| {
            Self::load(&architecture, source, |trunk| Frozen::fetch(trunk, options, backend, run))
        })
    }

    /// A bound on the working memory of a pass on the CPU.
    pub fn bytes_per_pixel(&self) -> usize {
        match self.own {
            Own::Ours(..) => 256,
            Own::Paper(..) => 1536,
        }
    }

    /// `rgb` is `[image, row, column, 3]` in 8 bits.
    pub fn forward(&self, ops: &Ops, rgb: &Tensor, run: &Run<'_>) -> Result<Outputs> {
        let trunks_share = if matches!((&self.own, &self.frozen), (Own::Ours(..), None)) { 0.5 } else { 0.9 };
        let features = self.features(ops, rgb, &run.part(0.0, trunks_share))?;
        run.part(trunks_share, 1.0).checkpoint(0, 1)?;
        let Outputs { embedding, maps } = self.decode(ops, &features)?;
        Ok(Outputs {
            embedding,
            maps: spending(maps, features.into_iter().flat_map(|features| features.maps))?,
        })
    }

    /// The trunks' maps, finest first.
    pub fn features(&self, ops: &Ops, rgb: &Tensor, run: &Run<'_>) -> Result<Vec<Features>> {
        self.features_with(ops, rgb, run, |frozen, pixels| frozen.forward(ops, pixels, run))
    }

    /// As [`Self::features`], but a frozen trunk's maps come from `recall`, which may have them already.
    pub fn features_with(
        &self,
        ops: &Ops,
        rgb: &Tensor,
        run: &Run<'_>,
        recall: impl FnOnce(&Frozen, &Tensor) -> Result<Vec<Features>>,
    ) -> Result<Vec<Features>> {
        run.checkpoint(0, 1)?;
        let pixels = ops.pixels(rgb)?;
        let strided =
            |(map, stage): (Tensor, i32)| Features { maps: vec![map], stride: [2f32.powi(stage); 2] };
        let mut features = Vec::new();
        match &self.own {
            Own::Ours(mobilenet, _) => {
                features.extend(
                    ops.together(|| mobilenet.forward(ops, &pixels))?.into_iter().zip(1..).map(strided),
                );
            }
            Own::Paper(resnet, _) => {
                features.push(strided((pixels.clone(), 0)));
                if let Some(resnet) = resnet {
                    features.extend(resnet.forward(ops, &pixels, run)?);
                }
            }
        }
        if let Some(frozen) = &self.frozen {
            features.extend(recall(frozen, &pixels)?);
        }
        if let Own::Ours(..) = self.own {
            spending(features[0].maps[0].clone(), [pixels])?;
        }
        Ok(features)
    }

    pub fn decode(&self, ops: &Ops, features: &[Features]) -> Result<Outputs> {
        self.decode_at(ops, features, None)
    }

    /// Given `cells`, `[image, 1, index]` and counted through the batch, the embedding holds only those.
    pub fn decode_at(&self, ops: &Ops, features: &[Features], cells: Option<&Tensor>) -> Result<Outputs> {
        let pick = |map: Tensor| {
            let Some(cells) = cells else { return Ok(map) };
            let picked = map.flatten_to(2)?.index_select(&cells.flatten_all()?, 0)?;
            Ok(picked.reshape((cells.dim(0)?, 1, cells.dim(2)?, ()))?)
        };
        ops.together(|| match &self.own {
            Own::Ours(_, decoder) => {
                let Outputs { embedding, maps } = decoder.forward(ops, features)?;
                Ok(Outputs { embedding: pick(embedding)?, maps })
            }
            Own::Paper(_, head) => head.forward(ops, features, pick),
        })
    }
}

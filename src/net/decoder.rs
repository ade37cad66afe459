//! Our head: from a trunk's maps, coarse to fine, to an embedding at stride 4 and edges and distance at full size.

use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::layers::{Conv, ConvPlan, POINT, Source, spending};
use super::ops::Ops;
use crate::Result;
use crate::kernels::Activation::{Identity, Relu};
use crate::kernels::{Resampling, Window};

pub(crate) const EMBEDDING_STRIDE: usize = 4;
/// The index of the level at that stride, counted from the finest.
const EMBEDDING_LEVEL: usize = 1;
/// Edge logits for a cell's 2×2 pixels, then distance logits.
pub(crate) const MAP_CHANNELS: usize = 8;
const SQUARE: Window = Window { size: 3, stride: 1 };
/// The head has no norms, so branches and outputs start small.
const QUIET: f32 = 0.3;

/// The head at one stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LevelPlan {
    pub channels: usize,
    /// Residual blocks of two 3×3 convolutions.
    pub blocks: usize,
}

/// What a trunk offers at one stride.
#[derive(Clone, Copy)]
pub(super) struct InputPlan {
    pub maps: usize,
    pub channels: usize,
    /// The root mean square of the maps.
    pub magnitude: f32,
}

/// A trunk's maps at one stride.
pub(crate) struct Features {
    pub maps: Vec<Tensor>,
    /// Pixels from cell to cell, down and across.
    pub stride: [f32; 2],
}

/// The network's raw outputs for a batch.
pub(crate) struct Outputs {
    pub embedding: Tensor,
    /// [`MAP_CHANNELS`] logits at stride 2.
    pub maps: Tensor,
}

pub(super) struct Decoder {
    /// Finest first.
    levels: Vec<Level>,
    embedding: Conv,
    maps: Conv,
}

struct Level {
    from_coarser: Option<Conv>,
    from_trunk: Vec<Conv>,
    blocks: Vec<[Conv; 2]>,
}

impl Decoder {
    /// `inputs` and `plans` run from stride 2 up.
    pub fn load(
        source: &mut dyn Source,
        inputs: &[InputPlan],
        plans: &[LevelPlan],
        embedding: usize,
    ) -> Result<Self> {
        let mut levels = Vec::new();
        for (index, (input, &LevelPlan { channels, blocks })) in inputs.iter().zip(plans).enumerate() {
            let mut load = |plan: ConvPlan, part: String| plan.load(source, &format!("head.{index}.{part}"));
            let from_coarser = plans
                .get(index + 1)
                .map(|coarser| ConvPlan::new(POINT, coarser.channels, channels, Identity));
            let gain = 1.0 / (input.magnitude * (input.maps as f32).sqrt());
            let from_trunk = |map| {
                let activation = if map + 1 == input.maps { Relu } else { Identity };
                ConvPlan::new(POINT, input.channels, channels, activation).gain(gain)
            };
            let square = ConvPlan::new(SQUARE, channels, channels, Relu);
            levels.push(Level {
                from_coarser: from_coarser.map(|plan| load(plan, "coarser".into())).transpose()?,
                from_trunk: (0..input.maps)
                    .map(|map| load(from_trunk(map), format!("trunk{map}")))
                    .collect::<Result<_>>()?,
                blocks: (0..blocks)
                    .map(|block| {
                        let first = load(square.gain(2f32.sqrt()), format!("block{block}a"))?;
                        Ok([first, load(square.gain(QUIET), format!("block{block}b"))?])
                    })
                    .collect::<Result<_>>()?,
            });
        }
        let embedding = ConvPlan::new(POINT, plans[EMBEDDING_LEVEL].channels, embedding, Identity);
        let maps = ConvPlan::new(SQUARE, plans[0].channels, MAP_CHANNELS, Identity);
        Ok(Self {
            levels,
            embedding: embedding.gain(QUIET).load(source, "head.embedding")?,
            maps: maps.load(source, "head.maps")?,
        })
    }

    pub fn forward(&self, ops: &Ops, features: &[Features]) -> Result<Outputs> {
        let (mut coarser, mut embedding) = (None, None);
        for (index, (level, features)) in self.levels.iter().zip(features).enumerate().rev() {
            let x = level.forward(ops, features, coarser.as_ref())?;
            if index == EMBEDDING_LEVEL {
                embedding = Some(self.embedding.forward(ops, &x)?);
            }
            coarser = Some((spending(x, coarser.map(|(x, _)| x))?, features.stride));
        }
        let ((finest, _), embedding) = coarser.zip(embedding).expect("every trunk reaches stride 4");
        Ok(Outputs { embedding, maps: self.maps.consume(ops, finest, None)? })
    }
}

impl Level {
    fn forward(
        &self,
        ops: &Ops,
        features: &Features,
        coarser: Option<&(Tensor, [f32; 2])>,
    ) -> Result<Tensor> {
        let mut terms = self.from_trunk.iter().zip(&features.maps);
        let (first, map) = terms.next().expect("a level has a map");
        let sum = match self.from_coarser.as_ref().zip(coarser) {
            None => first.forward(ops, map)?,
            Some((conv, (coarser, stride))) => {
                let (_, height, width, _) = map.dims4()?;
                let [step_y, step_x] = [0, 1].map(|axis| features.stride[axis] / stride[axis]);
                let (narrowed, to) =
                    (conv.forward(ops, coarser)?, Resampling { height, width, step_y, step_x });
                spending(first.forward_adding_resampled(ops, map, &narrowed, to)?, [narrowed])?
            }
        };
        let x = terms
            .try_fold(sum, |sum, (conv, map)| spending(conv.forward_adding(ops, map, Some(&sum))?, [sum]))?;
        self.blocks.iter().try_fold(x, |x, [first, second]| {
            spending(second.consume(ops, first.forward(ops, &x)?, Some(&x))?, [x])
        })
    }
}

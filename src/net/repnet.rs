//! The head of the paper's RepNet (section 5): skips from `conv3` to `conv5`, and the residual block `fuse`.
//!
//! The paper concatenates the upsampled skips, 3,584 channels, and multiplies. Here each is projected to [`RANK`]
//! channels at its own stride and the results are added: the same product with a matrix of that rank.
//! Our decoder makes edges and distance from the same projections, and adds its view of the surroundings to them.

use candle_core::Tensor;

use super::decoder::{Decoder, Features, InputPlan, LevelPlan, Outputs};
use super::layers::{Conv, ConvPlan, POINT, Source, spending};
use super::ops::{Ops, PIXEL_CHANNELS};
use super::resnet::{CHANNELS, DEVIATIONS};
use crate::Result;
use crate::kernels::Activation::{Identity, Relu};
use crate::kernels::{Resampling, Window};

const RANK: usize = 256;
/// The channels that `conv2` and the pixels are projected to.
const DETAIL: usize = 32;
/// What the decoder is offered at strides 2, 4 and 8.
pub(super) const INPUTS: [InputPlan; 3] = [input(DETAIL), input(RANK), input(RANK)];

const fn input(channels: usize) -> InputPlan {
    InputPlan { maps: 1, channels, magnitude: 1.0 }
}

pub(super) struct RepNet {
    /// A projection for each map at each stride. The pixels count as a map at stride 2.
    skips: [Vec<Conv>; 3],
    decoder: Decoder,
    shortcut: Conv,
    branch: [Conv; 2],
}

impl RepNet {
    pub fn load(source: &mut dyn Source, levels: &[LevelPlan], embedding: usize) -> Result<Self> {
        let decoder = Decoder::load(source, &INPUTS, levels, RANK)?;
        let mut load = |plan: ConvPlan, name: &str| plan.load(source, &format!("head.{name}"));
        let skip = |stage: usize, outputs, share: f32| {
            ConvPlan::new(POINT, CHANNELS[stage], outputs, Identity).gain(share.sqrt() / DEVIATIONS[stage])
        };
        let pixels = ConvPlan::new(Window { size: 5, stride: 2 }, PIXEL_CHANNELS, DETAIL, Identity);
        // The losses work on distances between whole vectors, which should start at about 1.
        let output =
            |inputs| ConvPlan::new(POINT, inputs, embedding, Identity).gain((embedding as f32).powf(-0.5));
        Ok(Self {
            skips: [
                vec![load(pixels, "pixels")?, load(skip(0, DETAIL, 0.5), "conv2")?],
                vec![load(skip(1, RANK, 1.0), "conv3")?],
                vec![load(skip(2, RANK, 0.5), "conv4")?, load(skip(3, RANK, 0.5), "conv5")?],
            ],
            decoder,
            shortcut: load(output(RANK), "fuse.shortcut")?,
            branch: [
                load(ConvPlan::new(POINT, RANK, embedding, Relu), "fuse.a")?,
                load(output(embedding), "fuse.b")?,
            ],
        })
    }

    /// `features` are the pixels, and then ResNet's. `pick` may thin out the cells that go through `fuse`.
    pub fn forward(
        &self,
        ops: &Ops,
        features: &[Features],
        pick: impl FnOnce(Tensor) -> Result<Tensor>,
    ) -> Result<Outputs> {
        let mut maps = features.iter().flat_map(|features| &features.maps);
        let mut skips = Vec::new();
        for (convs, level) in self.skips.iter().zip(&features[1..]) {
            let mut sum = None;
            for (conv, map) in convs.iter().zip(&mut maps) {
                sum = Some(spending(conv.forward_adding(ops, map, sum.as_ref())?, sum)?);
            }
            // Most of ResNet's signal is a constant, which would swamp the gradient of the rest.
            let centred = spending(ops.centre(sum.as_ref().expect("a stride has a map"))?, sum)?;
            skips.push(Features { maps: vec![centred], stride: level.stride });
        }
        let Outputs { embedding: surroundings, maps } = self.decoder.forward(ops, &skips)?;
        let (_, height, width, _) = surroundings.dims4()?;
        let coarse =
            ops.resample(&skips[2].maps[0], Resampling { height, width, step_y: 0.5, step_x: 0.5 })?;
        let joined = spending(ops.add(&skips[1].maps[0], &coarse)?, [coarse])?;
        let spent = skips.into_iter().flat_map(|skip| skip.maps);
        let x = pick(spending(ops.add(&joined, &surroundings)?, spent.chain([joined, surroundings]))?)?;
        let (hidden, shortcut) = (self.branch[0].forward(ops, &x)?, self.shortcut.consume(ops, x, None)?);
        let embedding = spending(self.branch[1].consume(ops, hidden, Some(&shortcut))?, [shortcut])?;
        Ok(Outputs { embedding, maps })
    }
}

//! ResNet-50 (He et al., 2016) as RepNet has it: `conv1` at stride 1, and `conv5` dilated in place of its stride.

use std::path::Path;

use candle_core::Tensor;

use super::decoder::Features;
use super::layers::{Conv, ConvPlan, POINT, Source, spending};
use super::ops::{Ops, PIXEL_CHANNELS};
use super::pretrained::Checkpoint;
use crate::kernels::Activation::{Identity, Relu};
use crate::kernels::Window;
use crate::{Result, Run};

pub(crate) const REPOSITORY: &str = "timm/resnet50.a1_in1k";
/// The channels of `conv2` to `conv5`.
pub(super) const CHANNELS: [usize; 4] = [256, 512, 1024, 2048];
/// About their standard deviations within a photograph.
pub(super) const DEVIATIONS: [f32; 4] = [0.45, 1.2, 1.05, 0.2];
const BLOCKS: [usize; 4] = [3, 4, 6, 3];
const STEM: Window = Window { size: 7, stride: 1 };
const STEM_CHANNELS: usize = 64;

pub(crate) struct ResNet {
    stem: Conv,
    stages: Vec<Vec<Block>>,
}

struct Block {
    narrow: Conv,
    square: Conv,
    widen: Conv,
    shortcut: Option<Conv>,
    dilated: bool,
}

/// The convolutions of a block, each with its name in timm's checkpoint. The fourth is the shortcut.
fn convolutions(stage: usize, block: usize) -> Vec<(&'static str, ConvPlan)> {
    let (outputs, inner) = (CHANNELS[stage], CHANNELS[stage] / 4);
    let (inputs, stride) = match (stage, block) {
        (0, 0) => (STEM_CHANNELS, 1),
        (1 | 2, 0) => (outputs / 2, 2),
        (_, 0) => (outputs / 2, 1),
        _ => (outputs, 1),
    };
    let shortcut = ConvPlan::new(Window { size: 1, stride }, inputs, outputs, Identity);
    let mut plans = vec![
        ("conv1", ConvPlan::new(POINT, inputs, inner, Relu)),
        ("conv2", ConvPlan::new(Window { size: 3, stride }, inner, inner, Relu)),
        ("conv3", ConvPlan::new(POINT, inner, outputs, Relu)),
    ];
    plans.extend((block == 0).then_some(("downsample.0", shortcut)));
    plans
}

impl ResNet {
    pub fn load(source: &mut dyn Source) -> Result<Self> {
        let stem = ConvPlan::new(STEM, PIXEL_CHANNELS, STEM_CHANNELS, Relu).load(source, "resnet.conv1")?;
        let stages = (0..BLOCKS.len())
            .map(|stage| (0..BLOCKS[stage]).map(|block| Block::load(source, stage, block)).collect());
        Ok(Self { stem, stages: stages.collect::<Result<_>>()? })
    }

    /// `conv2` at stride 2, `conv3` at 4, and `conv4` with `conv5` at 8.
    pub fn forward(&self, ops: &Ops, pixels: &Tensor, run: &Run<'_>) -> Result<Vec<Features>> {
        let mut x = ops.together(|| {
            let stem = self.stem.forward(ops, pixels)?;
            spending(ops.max_pool(&stem)?, [stem])
        })?;
        let mut maps = Vec::new();
        for stage in &self.stages {
            run.checkpoint(maps.len(), self.stages.len())?;
            x = ops.together(|| {
                // The first block's input is the map of the stage before, which is kept.
                let first = stage[0].forward(ops, &x)?;
                stage[1..].iter().try_fold(first, |x, block| spending(block.forward(ops, &x)?, [x]))
            })?;
            maps.push(x.clone());
        }
        let at = |stride: f32, maps: &[Tensor]| Features { maps: maps.to_vec(), stride: [stride; 2] };
        Ok(vec![at(2.0, &maps[..1]), at(4.0, &maps[1..2]), at(8.0, &maps[2..])])
    }
}

impl Block {
    fn load(source: &mut dyn Source, stage: usize, block: usize) -> Result<Self> {
        let mut convs = convolutions(stage, block)
            .into_iter()
            .map(|(conv, plan)| plan.load(source, &format!("resnet.layer{}.{block}.{conv}", stage + 1)));
        let mut next = || convs.next().expect("a block has three convolutions");
        Ok(Self {
            narrow: next()?,
            square: next()?,
            widen: next()?,
            shortcut: convs.next().transpose()?,
            // The block that lost its stride still reads the grid that it was trained on.
            dilated: stage == 3 && block > 0,
        })
    }

    fn forward(&self, ops: &Ops, input: &Tensor) -> Result<Tensor> {
        let (narrow, square) = (self.narrow.forward(ops, input)?, |x: &Tensor| self.square.forward(ops, x));
        let x = if self.dilated { ops.dilated(&narrow, square) } else { square(&narrow) }?;
        let x = spending(x, [narrow])?;
        let shortcut = self.shortcut.as_ref().map(|shortcut| shortcut.forward(ops, input)).transpose()?;
        spending(self.widen.consume(ops, x, Some(shortcut.as_ref().unwrap_or(input)))?, shortcut)
    }
}

/// timm's `resnet50`, with its batch norms folded into the convolutions.
pub(crate) fn published(path: &Path) -> Result<Checkpoint> {
    Checkpoint::open(path, |checkpoint, name, rows, outputs| {
        let conv = name.trim_start_matches("resnet.");
        let norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1");
        let shape = match conv {
            "conv1" => [outputs, 3, STEM.size, STEM.size],
            _ if conv.ends_with("conv2") => [outputs, rows / 9, 3, 3],
            _ => [outputs, rows, 1, 1],
        };
        checkpoint.normalised(conv, &norm, &shape)
    })
}

//! MobileNetV3-Large (Howard et al., 2019), with its batch norms folded into the convolutions.

use candle_core::Tensor;

use super::layers::{Conv, ConvPlan, POINT, Source, spending};
use super::ops::{Ops, PIXEL_CHANNELS};
use crate::Result;
use crate::kernels::Activation::{self, HardSigmoid, HardSwish, Identity, Relu};
use crate::kernels::{Bottleneck, Window};

#[cfg(any(test, feature = "train"))]
pub(crate) const REPOSITORY: &str = "timm/mobilenetv3_large_100.ra_in1k";
/// The channels of the maps at strides 2, 4, 8, 16 and 32.
pub(super) const CHANNELS: [usize; 5] = [16, 24, 40, 112, 160];
/// About the root mean square of those maps on photographs.
pub(super) const MAGNITUDE: f32 = 7.0;

struct BlockPlan {
    /// Its name in timm's checkpoint.
    name: &'static str,
    window: Window,
    expanded: usize,
    /// The channels inside squeeze-and-excite, or 0 for none.
    squeezed: usize,
    outputs: usize,
    activation: Activation,
}

const fn plan(
    name: &'static str,
    [size, stride, expanded, squeezed, outputs]: [usize; 5],
    activation: Activation,
) -> BlockPlan {
    BlockPlan { name, window: Window { size, stride }, expanded, squeezed, outputs, activation }
}

/// The blocks at each stride.
const STAGES: [&[BlockPlan]; 5] = [
    &[plan("0.0", [3, 1, 16, 0, 16], Relu)],
    &[plan("1.0", [3, 2, 64, 0, 24], Relu), plan("1.1", [3, 1, 72, 0, 24], Relu)],
    &[
        plan("2.0", [5, 2, 72, 24, 40], Relu),
        plan("2.1", [5, 1, 120, 32, 40], Relu),
        plan("2.2", [5, 1, 120, 32, 40], Relu),
    ],
    &[
        plan("3.0", [3, 2, 240, 0, 80], HardSwish),
        plan("3.1", [3, 1, 200, 0, 80], HardSwish),
        plan("3.2", [3, 1, 184, 0, 80], HardSwish),
        plan("3.3", [3, 1, 184, 0, 80], HardSwish),
        plan("4.0", [3, 1, 480, 120, 112], HardSwish),
        plan("4.1", [3, 1, 672, 168, 112], HardSwish),
    ],
    &[
        plan("5.0", [5, 2, 672, 168, 160], HardSwish),
        plan("5.1", [5, 1, 960, 240, 160], HardSwish),
        plan("5.2", [5, 1, 960, 240, 160], HardSwish),
    ],
];

pub(super) struct MobileNet {
    stem: Conv,
    stages: Vec<Vec<Block>>,
}

struct Block {
    expand: Option<Conv>,
    depthwise: Tensor,
    excite: Option<[Conv; 2]>,
    project: Conv,
    plan: &'static BlockPlan,
}

impl MobileNet {
    /// The first `stages` of the five.
    pub fn load(source: &mut dyn Source, stages: usize) -> Result<Self> {
        let stem = ConvPlan::new(Window { size: 3, stride: 2 }, PIXEL_CHANNELS, CHANNELS[0], HardSwish);
        let stem = stem.load(source, "mobilenet.stem")?;
        let mut inputs = CHANNELS[0];
        let mut block = |plan: &'static BlockPlan| {
            Block::load(source, plan, std::mem::replace(&mut inputs, plan.outputs))
        };
        let stages = STAGES[..stages].iter().map(|plans| plans.iter().map(&mut block).collect());
        Ok(Self { stem, stages: stages.collect::<Result<_>>()? })
    }

    /// The map at each stride, finest first.
    pub fn forward(&self, ops: &Ops, pixels: &Tensor) -> Result<Vec<Tensor>> {
        let mut maps = Vec::new();
        let mut inner = Some(self.stem.forward(ops, pixels)?);
        for stage in &self.stages {
            for block in stage {
                let input = inner.as_ref().or(maps.last()).expect("the stem or a stage came before");
                inner = Some(spending(block.forward(ops, input)?, inner)?);
            }
            maps.extend(inner.take());
        }
        Ok(maps)
    }
}

impl Block {
    fn load(source: &mut dyn Source, plan: &'static BlockPlan, inputs: usize) -> Result<Self> {
        let &BlockPlan { name, window, expanded, squeezed, outputs, activation } = plan;
        let depthwise =
            source.layer(&format!("mobilenet.{name}.depthwise"), window.size.pow(2), expanded, 1.0)?;
        let mut conv = |part, inputs, outputs, activation| {
            ConvPlan::new(POINT, inputs, outputs, activation)
                .load(source, &format!("mobilenet.{name}.{part}"))
        };
        let expand =
            (expanded != inputs).then(|| conv("expand", inputs, expanded, activation)).transpose()?;
        let excite = match squeezed {
            0 => None,
            _ => Some([
                conv("squeeze", expanded, squeezed, Relu)?,
                conv("excite", squeezed, expanded, HardSigmoid)?,
            ]),
        };
        Ok(Self { expand, depthwise, excite, project: conv("project", expanded, outputs, Identity)?, plan })
    }

    fn forward(&self, ops: &Ops, input: &Tensor) -> Result<Tensor> {
        let BlockPlan { window, activation, outputs, .. } = *self.plan;
        let adds_input = window.stride == 1 && input.dim(3)? == outputs;
        if let Some(project) = self.project.packed() {
            // A source packs all of its layers or none.
            let expand = self.expand.as_ref().and_then(Conv::packed);
            let excite = self
                .excite
                .as_ref()
                .and_then(|[squeeze, excite]| Some([squeeze.packed()?, excite.packed()?]));
            let block = Bottleneck { expand, window, activation, excite, project, adds_input };
            return Ok(ops.bottleneck(input, &self.depthwise, &block)?);
        }
        let expanded = self.expand.as_ref().map(|expand| expand.forward(ops, input)).transpose()?;
        let mut x = ops.depthwise(expanded.as_ref().unwrap_or(input), &self.depthwise, window, activation)?;
        if let Some([squeeze, excite]) = &self.excite {
            let gates = excite.forward(ops, &squeeze.forward(ops, &ops.channel_means(&x)?)?)?;
            x = ops.scale_channels(&x, &gates)?;
        }
        self.project.forward_adding(ops, &x, adds_input.then_some(input))
    }
}

/// timm's `mobilenetv3_large_100`, where training starts.
#[cfg(any(test, feature = "train"))]
pub(crate) fn published(path: &std::path::Path) -> Result<super::pretrained::Checkpoint> {
    super::pretrained::Checkpoint::open(path, |checkpoint, name, rows, outputs| {
        let Some((block, part)) = name.trim_start_matches("mobilenet.").rsplit_once('.') else {
            return checkpoint.normalised("conv_stem", "bn1", &[outputs, 3, 3, 3]);
        };
        let (named, point) = (|part: &str| format!("blocks.{block}.{part}"), [outputs, rows, 1, 1]);
        // The first block has no expansion, and numbers the rest from 1.
        let is_first = block == STAGES[0][0].name;
        let square = [outputs, 1, rows.isqrt(), rows.isqrt()];
        let (conv, norm, shape) = match (part, is_first) {
            ("squeeze", _) => return checkpoint.layer(&named("se.conv_reduce"), &point),
            ("excite", _) => return checkpoint.layer(&named("se.conv_expand"), &point),
            ("expand", _) => ("conv_pw", "bn1", point),
            ("depthwise", true) => ("conv_dw", "bn1", square),
            ("depthwise", false) => ("conv_dw", "bn2", square),
            (_, true) => ("conv_pw", "bn2", point),
            (_, false) => ("conv_pwl", "bn3", point),
        };
        checkpoint.normalised(&named(conv), &named(norm), &shape)
    })
}

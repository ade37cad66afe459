//! DINOv2-small (Oquab et al., 2023), frozen.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use candle_core::Tensor;
use ndarray::{Array2, ArrayView2, Axis, concatenate};

use super::layers::{Conv, ConvPlan, POINT, Source, spending};
use super::ops::{Ops, PIXEL_CHANNELS};
use super::pretrained::{Checkpoint, Layer};
use crate::kernels::Activation::{Gelu, Identity};
use crate::kernels::Resampling;
use crate::{Result, Run, Size};

pub(super) const REPOSITORY: &str = "facebook/dinov2-small";
pub(super) const CHANNELS: usize = 384;
/// The maps are the outputs of every third layer.
pub(super) const MAPS: usize = 4;
const LAYERS: usize = 12;
const HEADS: usize = 6;
const HIDDEN: usize = 4 * CHANNELS;
const PATCH: usize = 14;
/// The side of the grid that the position embeddings were learned on.
const POSITIONS: usize = 37;
const EPSILON: f32 = 1e-6;

pub(crate) struct Dinov2 {
    patches: Conv,
    class_token: Tensor,
    /// `[row and column, channel]`.
    positions: Array2<f32>,
    /// The positions as resized for the last grid; most callers keep to one size.
    resized: Mutex<Option<Tensor>>,
    blocks: Vec<Block>,
    plain_norm: Tensor,
}

struct Block {
    norms: [Tensor; 2],
    qkv: Conv,
    mix: Conv,
    widen: Conv,
    narrow: Conv,
}

impl Dinov2 {
    pub fn load(source: &mut dyn Source) -> Result<Self> {
        let patches = ConvPlan::new(POINT, PATCH * PATCH * PIXEL_CHANNELS, CHANNELS, Identity);
        // The class token rides in the row where other layers have their biases.
        let tokens = source.layer("tokens", POSITIONS * POSITIONS, CHANNELS, 1.0)?;
        let positions = tokens.narrow(0, 0, POSITIONS * POSITIONS)?.to_dtype(candle_core::DType::F32)?;
        let gains_and_biases = [[1f32; CHANNELS], [0.0; CHANNELS]];
        Ok(Self {
            patches: patches.load(source, "patches")?,
            class_token: tokens.narrow(0, POSITIONS * POSITIONS, 1)?.reshape((1, 1, 1, CHANNELS))?,
            positions: Array2::from_shape_vec(positions.dims2()?, positions.flatten_all()?.to_vec1()?)
                .expect("its own shape"),
            resized: Mutex::new(None),
            blocks: (0..LAYERS).map(|layer| Block::load(source, layer)).collect::<Result<_>>()?,
            plain_norm: Tensor::new(&gains_and_biases, tokens.device())?.to_dtype(tokens.dtype())?,
        })
    }

    /// The grid of tokens for an image of `size`, which is resampled to whole patches.
    pub fn grid(size: Size) -> Size {
        let tokens = |pixels: usize| ((pixels + PATCH / 2) / PATCH).max(1);
        Size::new(tokens(size.width), tokens(size.height))
    }

    /// [`MAPS`] maps on the [`Self::grid`], each normalised at every position.
    pub fn forward(&self, ops: &Ops, pixels: &Tensor, run: &Run<'_>) -> Result<Vec<Tensor>> {
        let grid = Self::grid(Size::of(&pixels.dims()[1..]));
        let mut x = ops.together(|| self.embed(ops, pixels, grid))?;
        let mut maps = Vec::new();
        for blocks in self.blocks.chunks(LAYERS / MAPS) {
            run.checkpoint(maps.len(), MAPS)?;
            ops.together(|| -> Result<()> {
                x = blocks.iter().try_fold(x.clone(), |x, block| block.forward(ops, x))?;
                let tokens = ops.layer_norm(&x, &self.plain_norm, EPSILON)?.narrow(2, 1, grid.area())?;
                maps.push(tokens.reshape(((), grid.height, grid.width, CHANNELS))?);
                Ok(())
            })?;
        }
        Ok(maps)
    }

    /// `[image, 1, token, channel]`, the class token first.
    fn embed(&self, ops: &Ops, pixels: &Tensor, grid: Size) -> Result<Tensor> {
        let (batch, rows, columns, _) = pixels.dims4()?;
        let (height, width) = (grid.height * PATCH, grid.width * PATCH);
        let to = Resampling {
            height,
            width,
            step_y: rows as f32 / height as f32,
            step_x: columns as f32 / width as f32,
        };
        let patches = ops.resample(pixels, to)?.reshape((batch * grid.height, PATCH, grid.width, ()))?;
        let patches = patches.transpose(1, 2)?.reshape((batch, grid.height, grid.width, ()))?;
        let positions = self.positions(grid)?.repeat(batch_of(batch))?;
        let tokens = self.patches.forward_adding(ops, &patches, Some(&positions))?;
        Ok(Tensor::cat(
            &[self.class_token.repeat(batch_of(batch))?, tokens.reshape((batch, 1, (), CHANNELS))?],
            2,
        )?)
    }

    fn positions(&self, grid: Size) -> Result<Tensor> {
        let mut resized = self.resized.lock().unwrap_or_else(PoisonError::into_inner);
        let shape = [1, grid.height, grid.width, CHANNELS];
        if let Some(positions) = resized.as_ref().filter(|positions| positions.dims() == shape) {
            return Ok(positions.clone());
        }
        let rows = self.positions.to_shape((POSITIONS, POSITIONS * CHANNELS)).expect("the length is kept");
        let mut values = Vec::with_capacity(grid.area() * CHANNELS);
        for row in bicubic(rows.view(), grid.height).rows() {
            let row = row.into_shape_with_order((POSITIONS, CHANNELS)).expect("the length is kept");
            values.extend(bicubic(row, grid.width));
        }
        let positions = Tensor::from_vec(values, &shape, self.class_token.device())?
            .to_dtype(self.class_token.dtype())?;
        Ok(resized.insert(positions).clone())
    }
}

fn batch_of(batch: usize) -> (usize, usize, usize, usize) {
    (batch, 1, 1, 1)
}

/// Resizes to `length` rows as PyTorch does: Keys' cubic with a = -0.75, not antialiased, ends repeated.
fn bicubic(rows: ArrayView2<'_, f32>, length: usize) -> Array2<f32> {
    const A: f32 = -0.75;
    let weight = |x: f32| {
        if x <= 1.0 { ((A + 2.0) * x - A - 3.0) * x * x + 1.0 } else { A * (((x - 5.0) * x + 8.0) * x - 4.0) }
    };
    let mut resized = Array2::zeros((length, rows.ncols()));
    for (index, mut row) in resized.rows_mut().into_iter().enumerate() {
        let source = (index as f32 + 0.5) * rows.nrows() as f32 / length as f32 - 0.5;
        for tap in [-1.0, 0.0, 1.0, 2.0].map(|offset| source.floor() + offset) {
            row.scaled_add(weight((tap - source).abs()), &rows.row((tap as usize).min(rows.nrows() - 1)));
        }
    }
    resized
}

impl Block {
    fn load(source: &mut dyn Source, layer: usize) -> Result<Self> {
        let mut norm = |part| source.layer(&format!("{layer}.{part}"), 1, CHANNELS, 1.0);
        let norms = [norm("norm1")?, norm("norm2")?];
        let mut linear = |part, inputs, outputs, activation| {
            ConvPlan::new(POINT, inputs, outputs, activation).load(source, &format!("{layer}.{part}"))
        };
        Ok(Self {
            norms,
            qkv: linear("qkv", CHANNELS, 3 * CHANNELS, Identity)?,
            mix: linear("mix", CHANNELS, CHANNELS, Identity)?,
            widen: linear("widen", CHANNELS, HIDDEN, Gelu)?,
            narrow: linear("narrow", HIDDEN, CHANNELS, Identity)?,
        })
    }

    /// Spends `x`.
    fn forward(&self, ops: &Ops, x: Tensor) -> Result<Tensor> {
        let qkv = self.qkv.consume(ops, ops.layer_norm(&x, &self.norms[0], EPSILON)?, None)?;
        let attended = spending(ops.attention(&qkv, HEADS)?, [qkv])?;
        let x = spending(self.mix.consume(ops, attended, Some(&x))?, [x])?;
        let hidden = self.widen.consume(ops, ops.layer_norm(&x, &self.norms[1], EPSILON)?, None)?;
        spending(self.narrow.consume(ops, hidden, Some(&x))?, [x])
    }
}

/// The checkpoint as `transformers` publishes it.
pub(super) fn published(path: &Path) -> Result<Checkpoint> {
    Checkpoint::open(path, |checkpoint, name, inputs, outputs| match name.split_once('.') {
        Some((layer, part)) => block_layer(checkpoint, layer, part, [outputs, inputs]),
        None if name == "patches" => {
            checkpoint.layer("embeddings.patch_embeddings.projection", &[CHANNELS, 3, PATCH, PATCH])
        }
        None => {
            let tokens = |name, count| -> Result<Array2<f32>> {
                let tokens = checkpoint.tensor(name, &[1, count, CHANNELS])?;
                Ok(tokens.into_shape_with_order((count, CHANNELS)).expect("the length is kept"))
            };
            let positions = tokens("embeddings.position_embeddings", POSITIONS * POSITIONS + 1)?;
            let class_token = &tokens("embeddings.cls_token", 1)?.row(0) + &positions.row(0);
            Ok(Layer { matrix: positions.slice_move(ndarray::s![1.., ..]), biases: class_token })
        }
    })
}

/// Joins the queries, keys and values into one layer, and folds each layer scale into the layer before it.
fn block_layer(checkpoint: &Checkpoint, layer: &str, part: &str, shape: [usize; 2]) -> Result<Layer> {
    let vector = |part: &str| checkpoint.vector(&format!("encoder.layer.{layer}.{part}"), CHANNELS);
    let linear =
        |part: &str, shape: [usize; 2]| checkpoint.layer(&format!("encoder.layer.{layer}.{part}"), &shape);
    Ok(match part {
        "qkv" => {
            let attention = |part| linear(&format!("attention.attention.{part}"), [CHANNELS; 2]);
            let (q, k, v) = (attention("query")?, attention("key")?, attention("value")?);
            Layer {
                matrix: concatenate![Axis(1), q.matrix, k.matrix, v.matrix],
                biases: concatenate![Axis(0), q.biases, k.biases, v.biases],
            }
        }
        "mix" => linear("attention.output.dense", shape)?.scaled(&vector("layer_scale1.lambda1")?),
        "widen" => linear("mlp.fc1", shape)?,
        "narrow" => linear("mlp.fc2", shape)?.scaled(&vector("layer_scale2.lambda1")?),
        norm => Layer {
            matrix: vector(&format!("{norm}.weight"))?.insert_axis(Axis(0)),
            biases: vector(&format!("{norm}.bias"))?,
        },
    })
}

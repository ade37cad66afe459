//! CUDA's body: candle's matrix products, norm and softmax, with the kernels of `kernels.cu` around them.

use std::sync::Arc;

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, DType, Result, Storage, Tensor, bail};

use super::launch::{Geometry, Launcher, Output};
use super::regrid::{POOL, Regrid, dealt};
use super::tape::untracked;
use super::{
    Body, DISTANCE_SCALE, Filter, PIXEL_CHANNELS, PIXEL_DEVIATION, PIXEL_MEAN, Planes, pooled, shape_of,
};
use crate::Size;
use crate::kernels::{Activation, Resampling, Shape, Window};

/// How many rows one thread adds up.
const ROWS_PER_SUM: usize = 32;
/// Tensor cores want the sides of a matrix in multiples of this.
const ALIGNMENT: usize = 8;
/// The most attention scores held at once.
const MAX_SCORES: usize = 1 << 28;

pub(super) struct Gpu {
    pub launcher: Arc<Launcher>,
    pub dtype: DType,
}

fn geometry(input: Shape) -> Geometry {
    Geometry {
        height: input.height as i32,
        width: input.width as i32,
        channels: input.channels as i32 / 4,
        ..Geometry::default()
    }
}

fn windowed(input: Shape, window: Window) -> Geometry {
    let output = window.output(input, 0);
    Geometry {
        out_height: output.height as i32,
        out_width: output.width as i32,
        size: window.size as i32,
        stride: window.stride as i32,
        ..geometry(input)
    }
}

fn resampled(input: Shape, to: Resampling) -> Geometry {
    Geometry {
        out_height: to.height as i32,
        out_width: to.width as i32,
        factors: [to.step_y, to.step_x, 0.0, 0.0, 0.0, 0.0],
        ..geometry(input)
    }
}

/// A row for each pixel.
fn rows(x: &Tensor) -> Result<Tensor> {
    x.flatten_to(2)
}

/// A dense filter's rows without, and then of, its biases.
fn split(weights: &Tensor) -> Result<(Tensor, Tensor)> {
    let taps = weights.dim(0)? - 1;
    Ok((weights.narrow(0, 0, taps)?, weights.narrow(0, taps, 1)?))
}

impl Gpu {
    fn run(
        &self,
        name: &'static str,
        inputs: &[Option<&Tensor>],
        geometry: Geometry,
        output: Shape,
    ) -> Result<Storage> {
        self.launcher.run(
            name,
            inputs,
            geometry,
            Output { values: output.len(), per_thread: 4, dtype: self.dtype },
        )
    }

    fn tensor(
        &self,
        name: &'static str,
        inputs: &[Option<&Tensor>],
        geometry: Geometry,
        output: Shape,
    ) -> Result<Tensor> {
        Ok(untracked(self.run(name, inputs, geometry, output)?, output))
    }

    /// A row for each output pixel, holding the inputs under its window.
    fn unfold(&self, x: &Tensor, window: Window) -> Result<Tensor> {
        if window == (Window { size: 1, stride: 1 }) {
            return rows(x);
        }
        let shape = shape_of(x)?;
        let unfolded = window.output(shape, window.size.pow(2) * shape.channels);
        rows(&self.tensor("unfold", &[Some(x)], windowed(shape, window), unfolded)?)
    }

    /// The sum over the first three axes, as one row.
    fn total(&self, x: &Tensor) -> Result<Tensor> {
        let x = rows(x)?.unsqueeze(0)?.unsqueeze(0)?;
        rows(&untracked(self.channel_sums(&x, None, 1.0)?, pooled(shape_of(&x)?)))
    }
}

impl Regrid for Gpu {
    fn max_pool(&self, x: &Tensor) -> Result<Storage> {
        let shape = shape_of(x)?;
        self.run("max_pool", &[Some(x)], windowed(shape, POOL), POOL.output(shape, shape.channels))
    }

    fn max_pool_gradient(&self, x: &Tensor, y: &Tensor, dy: &Tensor) -> Result<Storage> {
        let shape = shape_of(x)?;
        self.run("max_pool_gradient", &[Some(x), Some(y), Some(dy)], windowed(shape, POOL), shape)
    }

    fn deal(&self, x: &Tensor) -> Result<Storage> {
        let whole = shape_of(x)?;
        self.run("deal", &[Some(x)], windowed(whole, POOL), dealt(whole))
    }

    fn gather(&self, x: &Tensor, whole: Shape) -> Result<Storage> {
        self.run("gather", &[Some(x)], windowed(whole, POOL), whole)
    }

    fn add(&self, x: &Tensor, other: &Tensor) -> Result<Storage> {
        let shape = shape_of(x)?;
        let mode = i32::from(x.dims() != other.dims());
        self.run("add_maps", &[Some(x), Some(other)], Geometry { mode, ..geometry(shape) }, shape)
    }
}

impl Body for Gpu {
    fn pixels(&self, rgb: &Tensor) -> Result<Storage> {
        let factors = [PIXEL_MEAN, PIXEL_DEVIATION].as_flattened().try_into().expect("two triples");
        let output = Shape { channels: PIXEL_CHANNELS, ..shape_of(rgb)? };
        self.run("pixels", &[Some(rgb)], Geometry { factors, ..Geometry::default() }, output)
    }

    fn conv(
        &self,
        x: &Tensor,
        filter: &Filter,
        residual: Option<&Tensor>,
        then: Activation,
    ) -> Result<Storage> {
        let (matrix, biases) = split(&filter.weights)?;
        let product = self.unfold(x, filter.window)?.matmul(&matrix)?;
        let output = filter.window.output(shape_of(x)?, matrix.dim(1)?);
        let geometry = Geometry { mode: then as i32, ..geometry(output) };
        self.run("finish", &[Some(&product), Some(&biases), residual], geometry, output)
    }

    fn conv_input_gradient(
        &self,
        x: &Tensor,
        weights: &Tensor,
        dy: &Tensor,
        window: Window,
    ) -> Result<Tensor> {
        let unfolded = rows(dy)?.matmul(&split(weights)?.0.t()?)?;
        if window == (Window { size: 1, stride: 1 }) {
            return unfolded.reshape(x.shape());
        }
        let shape = shape_of(x)?;
        self.tensor("fold", &[Some(&unfolded)], windowed(shape, window), shape)
    }

    fn conv_weight_gradient(&self, x: &Tensor, dy: &Tensor, window: Window) -> Result<Tensor> {
        Tensor::cat(&[self.unfold(x, window)?.t()?.matmul(&rows(dy)?)?, self.total(dy)?], 0)
    }

    fn depthwise(&self, x: &Tensor, weights: &Tensor, window: Window, then: Activation) -> Result<Storage> {
        let shape = shape_of(x)?;
        let geometry = Geometry { mode: then as i32, ..windowed(shape, window) };
        self.run("depthwise", &[Some(x), Some(weights)], geometry, window.output(shape, shape.channels))
    }

    fn depthwise_input_gradient(
        &self,
        x: &Tensor,
        weights: &Tensor,
        dy: &Tensor,
        window: Window,
    ) -> Result<Tensor> {
        let shape = shape_of(x)?;
        self.tensor("fold", &[Some(dy), Some(weights)], windowed(shape, window), shape)
    }

    fn depthwise_weight_gradient(&self, x: &Tensor, dy: &Tensor, window: Window) -> Result<Tensor> {
        let (shape, taps) = (shape_of(x)?, window.size.pow(2) + 1);
        let shares = Shape { width: 1, ..window.output(shape, taps * shape.channels) };
        let shares =
            self.tensor("depthwise_weight_gradient", &[Some(x), Some(dy)], windowed(shape, window), shares)?;
        self.total(&shares)?.reshape((taps, shape.channels))
    }

    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Storage> {
        self.run(
            "finish",
            &[Some(x)],
            Geometry { mode: activation as i32, ..Geometry::default() },
            shape_of(x)?,
        )
    }

    fn activation_gradient(&self, x: &Tensor, dy: &Tensor, activation: Activation) -> Result<Tensor> {
        let geometry = Geometry { mode: activation as i32, ..Geometry::default() };
        self.tensor("activation_gradient", &[Some(x), Some(dy)], geometry, shape_of(x)?)
    }

    fn channel_sums(&self, x: &Tensor, other: Option<&Tensor>, factor: f32) -> Result<Storage> {
        let shape = shape_of(x)?;
        let input = Shape { height: 1, width: shape.height * shape.width, ..shape };
        let output = Shape { width: input.width.div_ceil(ROWS_PER_SUM), ..input };
        // Partial sums are stored as means, which half precision can hold.
        let applied = if output.width == 1 { factor } else { 1.0 / ROWS_PER_SUM as f32 };
        let geometry = Geometry { out_width: output.width as i32, factors: [applied; 6], ..geometry(input) };
        let sums = self.run("sum_rows", &[Some(x), other], geometry, output)?;
        if output.width == 1 {
            Ok(sums)
        } else {
            self.channel_sums(&untracked(sums, output), None, factor / applied)
        }
    }

    fn scale_channels(&self, x: &Tensor, scales: &Tensor) -> Result<Storage> {
        let shape = shape_of(x)?;
        self.run("scale_channels", &[Some(x), Some(scales)], geometry(shape), shape)
    }

    fn resample(&self, x: &Tensor, to: Resampling) -> Result<Storage> {
        let shape = shape_of(x)?;
        self.run(
            "resample",
            &[Some(x)],
            resampled(shape, to),
            Shape { height: to.height, width: to.width, ..shape },
        )
    }

    fn resample_gradient(&self, x: &Tensor, dy: &Tensor, to: Resampling) -> Result<Tensor> {
        let shape = shape_of(x)?;
        self.tensor("resample_gradient", &[Some(dy)], resampled(shape, to), shape)
    }

    fn layer_norm(&self, x: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
        candle_nn::ops::layer_norm(x, &weights.get(0)?, &weights.get(1)?, epsilon)
    }

    fn attention(&self, qkv: &Tensor, heads: usize) -> Result<Tensor> {
        let (batch, _, tokens, channels) = qkv.dims4()?;
        let (head_size, padded) = (channels / 3 / heads, tokens.next_multiple_of(ALIGNMENT));
        let geometry = Geometry {
            out_width: padded as i32,
            size: heads as i32,
            factors: [(head_size as f32).sqrt().recip(); 6],
            ..geometry(Shape { batch: 1, height: batch, width: tokens, channels: head_size })
        };
        let parts = Shape { batch: 3, height: batch * heads, width: padded, channels: head_size + ALIGNMENT };
        let parts = self.tensor("split_heads", &[Some(qkv)], geometry, parts)?;
        let at_once = (MAX_SCORES / (padded * padded)).max(1);
        let mixed = (0..batch * heads).step_by(at_once).map(|first| {
            let part = |part| parts.get(part)?.narrow(0, first, at_once.min(batch * heads - first));
            candle_nn::ops::softmax_last_dim(&part(0)?.matmul(&part(1)?.t()?)?)?.matmul(&part(2)?)
        });
        let mixed = Tensor::cat(&mixed.collect::<Result<Vec<_>>>()?, 0)?;
        self.tensor(
            "merge_heads",
            &[Some(&mixed)],
            geometry,
            Shape { batch, height: 1, width: tokens, channels: channels / 3 },
        )
    }

    fn planes(&self, embedding: &Tensor, maps: &Tensor, size: Size) -> Result<Planes> {
        let plane = |mode, values| {
            let geometry = Geometry {
                width: size.width as i32,
                mode,
                factors: [DISTANCE_SCALE; 6],
                ..Geometry::default()
            };
            let output = Output { values, per_thread: 1, dtype: DType::F32 };
            let downloaded =
                match self.launcher.run("plane", &[Some(embedding), Some(maps)], geometry, output)? {
                    Storage::Cuda(storage) => storage.to_cpu_storage()?,
                    Storage::Cpu(storage) => storage,
                    Storage::Metal(_) => bail!("Metal is not supported"),
                };
            let CpuStorage::F32(values) = downloaded else { bail!("a plane is not f32") };
            Ok(values)
        };
        Ok(Planes {
            embedding: plane(0, embedding.elem_count())?,
            edges: plane(1, size.area())?,
            distance: plane(2, size.area())?,
        })
    }
}

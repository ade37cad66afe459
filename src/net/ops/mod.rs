//! The networks' operations, on `[image, row, column, channel]` tensors.
//!
//! Each has two bodies: SIMD kernels for the CPU, and cuBLAS with small kernels for CUDA. The backward passes are
//! written once, here.

mod fused;
#[cfg(any(test, feature = "cuda"))]
mod gpu;
#[cfg(any(test, feature = "cuda"))]
mod launch;
mod regrid;
mod tape;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use candle_core::{DType, Device, Result, Storage, Tensor};

use crate::kernels::{Activation, PackedConv, Resampling, Shape, Window};
use crate::{Size, Threads};
use tape::{Tape, untracked};

/// Red, green, blue and a zero: every channel count is a multiple of four, which CUDA loads at once.
pub(crate) const PIXEL_CHANNELS: usize = 4;
/// ImageNet's statistics, which both trunks were trained with, on a scale of 0 to 255.
const PIXEL_MEAN: [f32; 3] = [123.675, 116.28, 103.53];
const PIXEL_DEVIATION: [f32; 3] = [58.395, 57.12, 57.375];
/// A distance in pixels is this times the softplus of its logit, whose sigmoid is then `1 - exp(-distance / this)`.
pub(crate) const DISTANCE_SCALE: f32 = 6.0;

/// The weights of a dense convolution: a row for each tap and input, then a row of biases.
pub(crate) struct Filter {
    pub weights: Tensor,
    pub window: Window,
    /// The CPU body's form of weights that do not change.
    pub packed: Arc<OnceLock<PackedConv>>,
}

impl Filter {
    pub fn new(weights: Tensor, window: Window) -> Self {
        Self { weights, window, packed: Arc::default() }
    }
}

/// One image's outputs, row by row, in main memory.
pub(crate) struct Planes {
    pub embedding: Vec<f32>,
    pub edges: Vec<f32>,
    pub distance: Vec<f32>,
}

/// What a device must provide; [`crate::kernels`] defines each. Inputs are contiguous.
trait Body: regrid::Regrid + Send + Sync {
    fn pixels(&self, rgb: &Tensor) -> Result<Storage>;
    fn conv(
        &self,
        x: &Tensor,
        filter: &Filter,
        residual: Option<&Tensor>,
        then: Activation,
    ) -> Result<Storage>;
    fn conv_input_gradient(
        &self,
        x: &Tensor,
        weights: &Tensor,
        dy: &Tensor,
        window: Window,
    ) -> Result<Tensor>;
    fn conv_weight_gradient(&self, x: &Tensor, dy: &Tensor, window: Window) -> Result<Tensor>;
    fn depthwise(&self, x: &Tensor, weights: &Tensor, window: Window, then: Activation) -> Result<Storage>;
    fn depthwise_input_gradient(
        &self,
        x: &Tensor,
        weights: &Tensor,
        dy: &Tensor,
        window: Window,
    ) -> Result<Tensor>;
    fn depthwise_weight_gradient(&self, x: &Tensor, dy: &Tensor, window: Window) -> Result<Tensor>;
    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Storage>;
    fn activation_gradient(&self, x: &Tensor, dy: &Tensor, activation: Activation) -> Result<Tensor>;
    fn channel_sums(&self, x: &Tensor, other: Option<&Tensor>, factor: f32) -> Result<Storage>;
    fn scale_channels(&self, x: &Tensor, scales: &Tensor) -> Result<Storage>;
    fn resample(&self, x: &Tensor, to: Resampling) -> Result<Storage>;
    fn resample_gradient(&self, x: &Tensor, dy: &Tensor, to: Resampling) -> Result<Tensor>;
    fn layer_norm(&self, x: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor>;
    fn attention(&self, qkv: &Tensor, heads: usize) -> Result<Tensor>;
    fn planes(&self, embedding: &Tensor, maps: &Tensor, size: Size) -> Result<Planes>;
}

/// A device, a precision, and the body that serves them.
#[derive(Clone, Debug)]
pub(crate) struct Backend {
    pub device: Device,
    pub dtype: DType,
    #[cfg(any(test, feature = "cuda"))]
    launcher: Option<Arc<launch::Launcher>>,
}

impl Backend {
    pub fn cpu() -> Self {
        Self {
            device: Device::Cpu,
            dtype: DType::F32,
            #[cfg(any(test, feature = "cuda"))]
            launcher: None,
        }
    }

    #[cfg(feature = "cuda")]
    pub fn cuda(index: usize, half: bool) -> Result<Self> {
        Self { device: launch::open_cuda(index)?, ..Self::cpu() }.with_half(half)
    }

    /// The same device in half or single precision. The CPU has only the latter.
    #[cfg(any(feature = "cuda", feature = "train"))]
    pub fn with_half(&self, half: bool) -> Result<Self> {
        match (&self.device, if half { DType::F16 } else { DType::F32 }) {
            #[cfg(feature = "cuda")]
            (Device::Cuda(device), dtype) => {
                let launcher = Some(Arc::new(launch::Launcher::cuda(device, dtype)?));
                Ok(Self { device: self.device.clone(), dtype, launcher })
            }
            _ => Ok(self.clone()),
        }
    }

    /// CUDA's body on candle's CPU device, with its kernels compiled for the host.
    #[cfg(test)]
    pub fn emulated_cuda() -> Self {
        Self { launcher: Some(launch::Launcher::host()), ..Self::cpu() }
    }

    pub fn ops(&self, threads: &Threads) -> Ops {
        #[cfg(any(test, feature = "cuda"))]
        if let Some(launcher) = &self.launcher {
            let body = gpu::Gpu { launcher: launcher.clone(), dtype: self.dtype };
            return Ops { body: Arc::new(body), threads: Threads::single(), tape: Tape::default() };
        }
        Ops { body: Arc::new(fused::Fused(threads.clone())), threads: threads.clone(), tape: Tape::default() }
    }
}

/// The operations of one [`Backend`].
#[derive(Clone)]
pub(crate) struct Ops {
    body: Arc<dyn Body>,
    threads: Threads,
    tape: Tape,
}

impl Ops {
    /// Runs several operations without waking the threads anew for each.
    pub fn together<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.threads.enter(work)
    }

    /// Normalises 8-bit RGB into [`PIXEL_CHANNELS`] channels.
    pub fn pixels(&self, rgb: &Tensor) -> Result<Tensor> {
        Ok(untracked(self.body.pixels(rgb)?, Shape { channels: PIXEL_CHANNELS, ..shape_of(rgb)? }))
    }

    /// `then(filter * x + residual)`.
    pub fn conv(
        &self,
        x: &Tensor,
        filter: &Filter,
        residual: Option<&Tensor>,
        then: Activation,
    ) -> Result<Tensor> {
        let inputs = [Some(x), Some(&filter.weights), residual];
        if needs_own_step(then) && self.tracks(inputs) {
            return self.activate(&self.conv(x, filter, residual, Activation::Identity)?, then);
        }
        let (body, window, has_residual) = (self.body.clone(), filter.window, residual.is_some());
        let shape = window.output(shape_of(x)?, filter.weights.dim(1)?);
        self.record(
            self.body.conv(x, filter, residual, then)?,
            shape,
            inputs,
            move |[x, weights, _], wanted, y, dy| {
                let dy = through(&*body, then, y, dy)?;
                Ok([
                    wanted[0].then(|| body.conv_input_gradient(x, weights, &dy, window)).transpose()?,
                    wanted[1].then(|| body.conv_weight_gradient(x, &dy, window)).transpose()?,
                    has_residual.then_some(dy),
                ])
            },
        )
    }

    /// Convolves each channel by itself.
    pub fn depthwise(
        &self,
        x: &Tensor,
        weights: &Tensor,
        window: Window,
        then: Activation,
    ) -> Result<Tensor> {
        let inputs = [Some(x), Some(weights), None];
        if needs_own_step(then) && self.tracks(inputs) {
            return self.activate(&self.depthwise(x, weights, window, Activation::Identity)?, then);
        }
        let body = self.body.clone();
        let shape = window.output(shape_of(x)?, weights.dim(1)?);
        self.record(
            self.body.depthwise(x, weights, window, then)?,
            shape,
            inputs,
            move |[x, weights, _], _, y, dy| {
                let dy = through(&*body, then, y, dy)?;
                Ok([
                    Some(body.depthwise_input_gradient(x, weights, &dy, window)?),
                    Some(body.depthwise_weight_gradient(x, &dy, window)?),
                    None,
                ])
            },
        )
    }

    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        let body = self.body.clone();
        self.record(
            self.body.activate(x, activation)?,
            shape_of(x)?,
            [Some(x), None, None],
            move |[x, ..], _, _, dy| Ok([Some(body.activation_gradient(x, dy, activation)?), None, None]),
        )
    }

    /// Each image's mean of each channel, as a 1×1 map.
    pub fn channel_means(&self, x: &Tensor) -> Result<Tensor> {
        let shape = shape_of(x)?;
        let share = 1.0 / (shape.height * shape.width) as f32;
        let means = self.body.channel_sums(x, None, share)?;
        self.record(means, pooled(shape), [Some(x), None, None], move |[x, ..], _, _, dy| {
            Ok([Some((dy * f64::from(share))?.broadcast_as(x.shape())?), None, None])
        })
    }

    /// Multiplies by a 1×1 map.
    pub fn scale_channels(&self, x: &Tensor, scales: &Tensor) -> Result<Tensor> {
        let (body, shape) = (self.body.clone(), shape_of(x)?);
        let scaled = self.body.scale_channels(x, scales)?;
        self.record(scaled, shape, [Some(x), Some(scales), None], move |[x, scales, _], _, _, dy| {
            Ok([
                Some(untracked(body.scale_channels(dy, scales)?, shape)),
                Some(untracked(body.channel_sums(x, Some(dy), 1.0)?, pooled(shape))),
                None,
            ])
        })
    }

    /// Bilinear interpolation.
    pub fn resample(&self, x: &Tensor, to: Resampling) -> Result<Tensor> {
        let body = self.body.clone();
        let shape = Shape { height: to.height, width: to.width, ..shape_of(x)? };
        self.record(self.body.resample(x, to)?, shape, [Some(x), None, None], move |[x, ..], _, _, dy| {
            Ok([Some(body.resample_gradient(x, dy, to)?), None, None])
        })
    }

    /// Normalises each position; `weights` is a row of gains and a row of biases. For frozen trunks: no gradient.
    pub fn layer_norm(&self, x: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
        self.body.layer_norm(x, weights, epsilon)
    }

    /// Self-attention over `[image, 1, token, query | key | value]`. For frozen trunks: no gradient.
    pub fn attention(&self, qkv: &Tensor, heads: usize) -> Result<Tensor> {
        self.body.attention(qkv, heads)
    }

    /// Fetches the outputs for image `index` of a batch of images of `size`. A cell of `maps` holds the edge logits
    /// of its 2×2 pixels, then their distance logits.
    pub fn planes(&self, embedding: &Tensor, maps: &Tensor, index: usize, size: Size) -> Result<Planes> {
        self.body.planes(&embedding.narrow(0, index, 1)?, &maps.narrow(0, index, 1)?, size)
    }
}

/// The gradient of these activations needs their input, which fusing would lose.
fn needs_own_step(activation: Activation) -> bool {
    !matches!(activation, Activation::Identity | Activation::Relu)
}

/// The gradient before a fused activation. ReLU's output has the sign of its input, so it can stand in.
fn through(body: &dyn Body, activation: Activation, y: &Tensor, dy: &Tensor) -> Result<Tensor> {
    match activation {
        Activation::Identity => Ok(dy.clone()),
        _ => body.activation_gradient(y, dy, activation),
    }
}

pub(crate) fn shape_of(x: &Tensor) -> Result<Shape> {
    let (batch, height, width, channels) = x.dims4()?;
    Ok(Shape { batch, height, width, channels })
}

fn pooled(shape: Shape) -> Shape {
    Shape { height: 1, width: 1, ..shape }
}

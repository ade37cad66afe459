//! The CPU's body: each operation is one SIMD kernel.

use candle_core::{CpuStorage, Device, Result, Storage, Tensor, WithDType, bail};

use super::tape::untracked;
use super::{
    Backend, Body, DISTANCE_SCALE, Filter, Ops, PIXEL_CHANNELS, PIXEL_DEVIATION, PIXEL_MEAN, Planes, shape_of,
};
use crate::kernels::{self, Activation, Bottleneck, PackedConv, Resampling, Window};
use crate::{Size, Threads};

/// Pixels that one job of [`Fused::plane`] lays out.
const BAND_PIXELS: usize = 1 << 15;

pub(super) struct Fused(pub Threads);

impl Backend {
    /// Whether its body is [`Fused`].
    pub fn is_fused(&self) -> bool {
        #[cfg(any(test, feature = "cuda"))]
        return self.launcher.is_none();
        #[cfg(not(any(test, feature = "cuda")))]
        true
    }
}

impl Ops {
    /// Runs a MobileNet block of packed layers, which only the CPU has. It passes no gradient.
    pub fn bottleneck(&self, x: &Tensor, depthwise: &Tensor, block: &Bottleneck<'_>) -> Result<Tensor> {
        let shape = shape_of(x)?;
        let output = with_values([x, depthwise], |[x, taps]| block.forward(x, shape, taps, &self.threads))?;
        Ok(untracked(
            Storage::Cpu(CpuStorage::F32(output)),
            block.window.output(shape, block.project.outputs()),
        ))
    }

    /// A packed 1×1 layer whose residual is `other`, resampled. It passes no gradient.
    pub fn conv_adding_resampled(
        &self,
        x: &Tensor,
        packed: &PackedConv,
        other: &Tensor,
        to: Resampling,
        then: Activation,
    ) -> Result<Tensor> {
        let shape = shape_of(other)?;
        tensor((shape.batch, to.height, to.width, shape.channels), [x, other], |[x, other]| {
            kernels::conv_adding_resampled(x, packed, (other, shape), to, then, &self.threads)
        })
    }
}

/// Lends `work` the values of contiguous CPU tensors.
pub(super) fn with_values<T: WithDType, R, const N: usize>(
    tensors: [&Tensor; N],
    work: impl FnOnce([&[T]; N]) -> R,
) -> Result<R> {
    let held = tensors.map(Tensor::storage_and_layout);
    let mut values = [&[][..]; N];
    for (values, (storage, layout)) in values.iter_mut().zip(&held) {
        let (Storage::Cpu(storage), Some((start, end))) = (&**storage, layout.contiguous_offsets()) else {
            bail!("a kernel's input is not contiguous on the CPU")
        };
        *values = &storage.as_slice()?[start..end];
    }
    Ok(work(values))
}

fn storage<const N: usize>(
    tensors: [&Tensor; N],
    kernel: impl FnOnce([&[f32]; N]) -> Vec<f32>,
) -> Result<Storage> {
    Ok(Storage::Cpu(CpuStorage::F32(with_values(tensors, kernel)?)))
}

fn tensor<const N: usize>(
    shape: impl Into<candle_core::Shape>,
    tensors: [&Tensor; N],
    kernel: impl FnOnce([&[f32]; N]) -> Vec<f32>,
) -> Result<Tensor> {
    Tensor::from_vec(with_values(tensors, kernel)?, shape.into(), &Device::Cpu)
}

impl Body for Fused {
    fn pixels(&self, rgb: &Tensor) -> Result<Storage> {
        let gains = PIXEL_DEVIATION.map(f32::recip);
        let normalise = |rgb: &[u8; 3]| -> [f32; PIXEL_CHANNELS] {
            let [red, green, blue] = [0, 1, 2].map(|at| (f32::from(rgb[at]) - PIXEL_MEAN[at]) * gains[at]);
            [red, green, blue, 0.0]
        };
        let pixels = with_values([rgb], |[rgb]| {
            let rgb = rgb.as_chunks().0;
            kernels::fill_light(rgb.len(), PIXEL_CHANNELS, &self.0, &|pixels, out| {
                out.as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(&rgb[pixels])
                    .for_each(|(out, rgb)| *out = normalise(rgb));
            })
        })?;
        Ok(Storage::Cpu(CpuStorage::F32(pixels)))
    }

    fn conv(
        &self,
        x: &Tensor,
        filter: &Filter,
        residual: Option<&Tensor>,
        then: Activation,
    ) -> Result<Storage> {
        let (shape, outputs) = (shape_of(x)?, filter.weights.dim(1)?);
        let pack = |[weights]: [&[f32]; 1]| PackedConv::new(weights, filter.window, shape.channels, outputs);
        let packed = match filter.packed.get() {
            Some(packed) => packed,
            None => &with_values([&filter.weights], pack)?,
        };
        storage([x, residual.unwrap_or(x)], |[x, added]| {
            kernels::conv(x, shape, packed, residual.map(|_| added), then, &self.0)
        })
    }

    fn conv_input_gradient(
        &self,
        x: &Tensor,
        weights: &Tensor,
        dy: &Tensor,
        window: Window,
    ) -> Result<Tensor> {
        let (shape, outputs) = (shape_of(x)?, weights.dim(1)?);
        tensor(x.shape(), [dy, weights], |[dy, weights]| {
            kernels::conv_input_gradient(dy, shape, weights, window, outputs, &self.0)
        })
    }

    fn conv_weight_gradient(&self, x: &Tensor, dy: &Tensor, window: Window) -> Result<Tensor> {
        let (shape, outputs) = (shape_of(x)?, dy.dim(3)?);
        tensor((window.size.pow(2) * shape.channels + 1, outputs), [x, dy], |[x, dy]| {
            kernels::conv_weight_gradient(x, shape, dy, window, outputs, &self.0)
        })
    }

    fn depthwise(&self, x: &Tensor, weights: &Tensor, window: Window, then: Activation) -> Result<Storage> {
        let shape = shape_of(x)?;
        storage([x, weights], |[x, weights]| kernels::depthwise(x, shape, weights, window, then, &self.0))
    }

    fn depthwise_input_gradient(
        &self,
        x: &Tensor,
        weights: &Tensor,
        dy: &Tensor,
        window: Window,
    ) -> Result<Tensor> {
        let shape = shape_of(x)?;
        tensor(x.shape(), [dy, weights], |[dy, weights]| {
            kernels::depthwise_input_gradient(dy, shape, weights, window, &self.0)
        })
    }

    fn depthwise_weight_gradient(&self, x: &Tensor, dy: &Tensor, window: Window) -> Result<Tensor> {
        let shape = shape_of(x)?;
        tensor((window.size.pow(2) + 1, shape.channels), [x, dy], |[x, dy]| {
            kernels::depthwise_weight_gradient(x, shape, dy, window, &self.0)
        })
    }

    fn activate(&self, x: &Tensor, activation: Activation) -> Result<Storage> {
        storage([x], |[x]| kernels::activate(x, activation, &self.0))
    }

    fn activation_gradient(&self, x: &Tensor, dy: &Tensor, activation: Activation) -> Result<Tensor> {
        tensor(x.shape(), [x, dy], |[x, dy]| kernels::activation_gradient(x, dy, activation, &self.0))
    }

    fn channel_sums(&self, x: &Tensor, other: Option<&Tensor>, factor: f32) -> Result<Storage> {
        let shape = shape_of(x)?;
        storage([x, other.unwrap_or(x)], |[x, second]| {
            kernels::channel_sums(x, other.map(|_| second), shape, factor, &self.0)
        })
    }

    fn scale_channels(&self, x: &Tensor, scales: &Tensor) -> Result<Storage> {
        let shape = shape_of(x)?;
        storage([x, scales], |[x, scales]| kernels::scale_channels(x, shape, scales, &self.0))
    }

    fn resample(&self, x: &Tensor, to: Resampling) -> Result<Storage> {
        let shape = shape_of(x)?;
        storage([x], |[x]| kernels::resample(x, shape, to, &self.0))
    }

    fn resample_gradient(&self, x: &Tensor, dy: &Tensor, to: Resampling) -> Result<Tensor> {
        let shape = shape_of(x)?;
        tensor(x.shape(), [dy], |[dy]| kernels::resample_gradient(dy, shape, to, &self.0))
    }

    fn layer_norm(&self, x: &Tensor, weights: &Tensor, epsilon: f32) -> Result<Tensor> {
        let channels = weights.dim(1)?;
        tensor(x.shape(), [x, weights], |[x, weights]| {
            kernels::layer_norm(x, channels, weights, epsilon, &self.0)
        })
    }

    fn attention(&self, qkv: &Tensor, heads: usize) -> Result<Tensor> {
        let (batch, _, tokens, channels) = qkv.dims4()?;
        tensor((batch, 1, tokens, channels / 3), [qkv], |[qkv]| {
            kernels::attention(qkv, batch, tokens, heads, channels / 3 / heads, &self.0)
        })
    }

    fn planes(&self, embedding: &Tensor, maps: &Tensor, size: Size) -> Result<Planes> {
        with_values([embedding, maps], |[embedding, maps]: [&[f32]; 2]| {
            // These go to the caller, so they get memory of their own size and not the kernels' spare maps.
            let edges = || (self.plane(maps, 0, size, kernels::sigmoid), embedding.to_vec());
            let distance = || self.plane(maps, 1, size, |logits| kernels::softplus(logits, DISTANCE_SCALE));
            let ((edges, embedding), distance) = self.0.join(edges, distance);
            Planes { embedding, edges, distance }
        })
    }
}

impl Fused {
    /// Lays out one of the two maps pixel by pixel, and has `finish` change its logits.
    fn plane(&self, maps: &[f32], map: usize, size: Size, finish: fn(&mut [f32])) -> Vec<f32> {
        let cells: &[[[f32; 2]; 4]] = maps.as_chunks().0.as_chunks().0;
        let (mut plane, rows) = (vec![0.0; size.area()], BAND_PIXELS.div_ceil(size.width));
        self.0.for_each(plane.chunks_mut(rows * size.width).enumerate(), |(band, out)| {
            for (y, out) in (band * rows..).zip(out.chunks_exact_mut(size.width)) {
                let (cells, pair) = (&cells[y / 2 * size.width.div_ceil(2)..], 2 * map + y % 2);
                let (pairs, odd) = out.as_chunks_mut();
                pairs.iter_mut().zip(cells).for_each(|(out, cell)| *out = cell[pair]);
                odd.iter_mut().for_each(|out| *out = cells[pairs.len()][pair][0]);
            }
            finish(out);
        });
        plane
    }
}

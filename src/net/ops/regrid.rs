//! The operations that only ResNet and RepNet need: pooling, dilation, sums and centring.

use candle_core::{CpuStorage, Result, Storage, Tensor};

use super::fused::{Fused, with_values};
use super::tape::untracked;
use super::{Ops, pooled, shape_of};
use crate::kernels::{Shape, Window, fill_light};

pub(super) const POOL: Window = Window { size: 3, stride: 2 };

/// What a device must provide for them.
pub(super) trait Regrid {
    fn max_pool(&self, x: &Tensor) -> Result<Storage>;
    /// Each input that equals the maximum of a window gets that window's gradient.
    fn max_pool_gradient(&self, x: &Tensor, y: &Tensor, dy: &Tensor) -> Result<Storage>;
    /// Deals each image's pixels out to four images, padded with zeros: see [`dealt`].
    fn deal(&self, x: &Tensor) -> Result<Storage>;
    /// The inverse of [`Self::deal`], and its adjoint.
    fn gather(&self, x: &Tensor, whole: Shape) -> Result<Storage>;
    /// Adds a map of the same size, or a 1×1 map.
    fn add(&self, x: &Tensor, other: &Tensor) -> Result<Storage>;
}

/// Pixel `(y, x)` of image `i` becomes pixel `(y / 2, x / 2)` of image `4i + 2(y % 2) + x % 2`.
pub(super) fn dealt(whole: Shape) -> Shape {
    Shape { batch: 4 * whole.batch, ..POOL.output(whole, whole.channels) }
}

impl Ops {
    /// The maximum over 3×3 pixels, at stride 2.
    pub fn max_pool(&self, x: &Tensor) -> Result<Tensor> {
        let (body, shape) = (self.body.clone(), shape_of(x)?);
        let output = POOL.output(shape, shape.channels);
        self.record(self.body.max_pool(x)?, output, [Some(x), None, None], move |[x, ..], _, y, dy| {
            Ok([Some(untracked(body.max_pool_gradient(x, y, dy)?, shape)), None, None])
        })
    }

    /// Runs `convolve`, which keeps the shape, with dilation 2: on the four interleaved sub-grids of each image.
    pub fn dilated(
        &self,
        x: &Tensor,
        convolve: impl FnOnce(&Tensor) -> crate::Result<Tensor>,
    ) -> crate::Result<Tensor> {
        let (body, whole) = (self.body.clone(), shape_of(x)?);
        let parts =
            self.record(self.body.deal(x)?, dealt(whole), [Some(x), None, None], move |_, _, _, dy| {
                Ok([Some(untracked(body.gather(dy, whole)?, whole)), None, None])
            })?;
        let (body, parts) = (self.body.clone(), convolve(&parts)?);
        Ok(self.record(
            self.body.gather(&parts, whole)?,
            whole,
            [Some(&parts), None, None],
            move |_, _, _, dy| Ok([Some(untracked(body.deal(dy)?, dealt(whole))), None, None]),
        )?)
    }

    /// The sum of two maps of one shape. candle's own would start threads that the caller did not allow.
    pub fn add(&self, x: &Tensor, other: &Tensor) -> Result<Tensor> {
        self.record(self.body.add(x, other)?, shape_of(x)?, [Some(x), Some(other), None], |_, _, _, dy| {
            Ok([Some(dy.clone()), Some(dy.clone()), None])
        })
    }

    /// Subtracts each image's mean of each channel.
    pub fn centre(&self, x: &Tensor) -> Result<Tensor> {
        let (body, shape) = (self.body.clone(), shape_of(x)?);
        let centre = move |x: &Tensor| {
            let shifts = body.channel_sums(x, None, -1.0 / (shape.height * shape.width) as f32)?;
            body.add(x, &untracked(shifts, pooled(shape)))
        };
        self.record(centre(x)?, shape, [Some(x), None, None], move |_, _, _, dy| {
            Ok([Some(untracked(centre(dy)?, shape)), None, None])
        })
    }
}

fn pixel(values: &[f32], shape: Shape, [image, y, x]: [usize; 3]) -> &[f32] {
    &values[((image * shape.height + y) * shape.width + x) * shape.channels..][..shape.channels]
}

impl Fused {
    /// Lets `work` fill in each pixel of a map of zeros, given its image, row and column.
    fn per_pixel<const N: usize>(
        &self,
        inputs: [&Tensor; N],
        shape: Shape,
        work: impl Fn([&[f32]; N], [usize; 3], &mut [f32]) + Sync,
    ) -> Result<Storage> {
        let values = with_values(inputs, |inputs| {
            let row_len = shape.width * shape.channels;
            fill_light(shape.batch * shape.height, row_len, &self.0, &|rows, values| {
                for (row, values) in rows.zip(values.chunks_exact_mut(row_len)) {
                    for (x, values) in values.chunks_exact_mut(shape.channels).enumerate() {
                        work(inputs, [row / shape.height, row % shape.height, x], values);
                    }
                }
            })
        })?;
        Ok(Storage::Cpu(CpuStorage::F32(values)))
    }
}

impl Regrid for Fused {
    fn max_pool(&self, x: &Tensor) -> Result<Storage> {
        let shape = shape_of(x)?;
        let under = |at: usize, length: usize| (2 * at).saturating_sub(1)..length.min(2 * at + 2);
        self.per_pixel([x], POOL.output(shape, shape.channels), |[input], [image, y, x], out| {
            out.fill(f32::NEG_INFINITY);
            for y in under(y, shape.height) {
                for x in under(x, shape.width) {
                    for (out, &value) in out.iter_mut().zip(pixel(input, shape, [image, y, x])) {
                        *out = if value > *out { value } else { *out };
                    }
                }
            }
        })
    }

    fn max_pool_gradient(&self, x: &Tensor, y: &Tensor, dy: &Tensor) -> Result<Storage> {
        let (shape, output) = (shape_of(x)?, shape_of(y)?);
        let over = |at: usize, length: usize| at / 2..length.min(at.div_ceil(2) + 1);
        self.per_pixel([x, y, dy], shape, |[input, peaks, dy], at @ [image, y, x], out| {
            for y in over(y, output.height) {
                for x in over(x, output.width) {
                    let [peaks, dy] = [peaks, dy].map(|map| pixel(map, output, [image, y, x]));
                    for (((out, value), peak), dy) in
                        out.iter_mut().zip(pixel(input, shape, at)).zip(peaks).zip(dy)
                    {
                        *out += if value == peak { *dy } else { 0.0 };
                    }
                }
            }
        })
    }

    fn deal(&self, x: &Tensor) -> Result<Storage> {
        let whole = shape_of(x)?;
        self.per_pixel([x], dealt(whole), |[input], [part, y, x], out| {
            let (y, x) = (2 * y + part / 2 % 2, 2 * x + part % 2);
            if y < whole.height && x < whole.width {
                out.copy_from_slice(pixel(input, whole, [part / 4, y, x]));
            }
        })
    }

    fn gather(&self, x: &Tensor, whole: Shape) -> Result<Storage> {
        self.per_pixel([x], whole, |[parts], [image, y, x], out| {
            out.copy_from_slice(pixel(parts, dealt(whole), [4 * image + 2 * (y % 2) + x % 2, y / 2, x / 2]));
        })
    }

    fn add(&self, x: &Tensor, other: &Tensor) -> Result<Storage> {
        let (shape, added) = (shape_of(x)?, shape_of(other)?);
        self.per_pixel([x, other], shape, |[input, other], at @ [image, y, x], out| {
            let other = pixel(other, added, [image, y % added.height, x % added.width]);
            for ((out, value), other) in out.iter_mut().zip(pixel(input, shape, at)).zip(other) {
                *out = value + other;
            }
        })
    }
}

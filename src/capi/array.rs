//! The host's arrays, as views.

use std::ffi::c_void;

use ndarray::{Array2, ArrayView, ArrayView2, ArrayViewD, CowArray, Dimension, IxDyn, ShapeBuilder};

use super::pointers::{optional, slice};
use super::status::unknown;
use crate::{Error, Result};

/// `uint8_t`.
pub const GENSEG_TYPE_U8: u32 = 1;
/// `uint16_t`, in the machine's byte order.
pub const GENSEG_TYPE_U16: u32 = 2;
/// `uint32_t`, for labels.
pub const GENSEG_TYPE_U32: u32 = 3;
/// `float`.
pub const GENSEG_TYPE_F32: u32 = 4;
/// The most axes of an array.
pub const GENSEG_MAX_RANK: usize = 4;

/// Borrowed numbers: a mask, a map of edges or distances, labels, probabilities.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegArray {
    /// The first value, aligned for its type.
    data: *const c_void,
    /// How many bytes may be read from `data` on.
    bytes: usize,
    /// A `GENSEG_TYPE_` constant.
    pub(super) sample_type: u32,
    /// The number of axes.
    pub(super) rank: u32,
    /// The length of each axis.
    shape: [usize; GENSEG_MAX_RANK],
    /// The bytes from one index to the next on each axis; 0 means packed. So `{step}` describes padded rows, and
    /// `{4 * width, 4, 4 * width * height}` floats that are stored channel by channel.
    strides: [usize; GENSEG_MAX_RANK],
}

/// A type that an array may hold.
pub(super) trait Sample: bytemuck::Pod {
    const TYPE: u32;
    const NAME: &str;
}

macro_rules! samples {
    ($($sample:ty: $constant:ident),*) => {$(
        impl Sample for $sample {
            const TYPE: u32 = $constant;
            const NAME: &str = stringify!($constant);
        }
    )*};
}
samples!(u8: GENSEG_TYPE_U8, u16: GENSEG_TYPE_U16, u32: GENSEG_TYPE_U32, f32: GENSEG_TYPE_F32);

impl GensegArray {
    /// Lends the host a row-major array.
    pub(super) fn of<T: Sample, D: Dimension>(values: ArrayView<'_, T, D>) -> Self {
        let samples = values.as_slice().expect("the library's arrays are row-major");
        let mut shape = [0; GENSEG_MAX_RANK];
        shape[..values.ndim()].copy_from_slice(values.shape());
        let (data, bytes, rank) = (samples.as_ptr().cast(), size_of_val(samples), values.ndim() as u32);
        Self { data, bytes, sample_type: T::TYPE, rank, shape, strides: [0; GENSEG_MAX_RANK] }
    }

    pub(super) unsafe fn view<'a, T: Sample, D: Dimension>(
        &self,
        name: &'static str,
    ) -> Result<ArrayView<'a, T, D>> {
        if self.sample_type != T::TYPE {
            return Err(wrong_type(name, self.sample_type, T::NAME));
        }
        let rank = self.rank as usize;
        let (least, most) = D::NDIM.map_or((1, GENSEG_MAX_RANK), |rank| (rank, rank));
        if !(least..=most).contains(&rank) {
            let wanted = if least == most { least.to_string() } else { format!("{least} to {most}") };
            return Err(Error::invalid(name, format!("has rank {rank}, but must have rank {wanted}")));
        }
        let shape = &self.shape[..rank];
        if shape.contains(&0) {
            return Err(Error::invalid(name, format!("is empty (shape {shape:?})")));
        }

        let (mut strides, mut packed, mut extent) = (vec![0; rank], 1_usize, 1_usize);
        for axis in (0..rank).rev() {
            let given = in_samples::<T>(name, self.strides[axis])?;
            let stride = if given == 0 { packed } else { given };
            packed = stride.saturating_mul(shape[axis]);
            extent = extent.saturating_add(stride.saturating_mul(shape[axis] - 1));
            // An axis of length 1 is never stepped along, whatever its stride.
            strides[axis] = if shape[axis] == 1 { 0 } else { stride };
        }
        let samples = slice(name, self.data.cast::<T>(), self.bytes / size_of::<T>())?;
        let Some(samples) = samples.get(..extent) else {
            let (found, needed) = (self.bytes, extent.saturating_mul(size_of::<T>()));
            return Err(Error::invalid(
                name,
                format!("has {found} bytes, but its shape and strides need {needed}"),
            ));
        };
        if shape.iter().fold(1, |count: usize, &axis| count.saturating_mul(axis)) > extent {
            return Err(Error::invalid(
                name,
                format!("has strides {:?} that overlap", &self.strides[..rank]),
            ));
        }
        let view = ArrayViewD::from_shape(IxDyn(shape).strides(IxDyn(&strides)), samples);
        view.and_then(ArrayView::into_dimensionality).map_err(|cause| Error::invalid(name, cause.to_string()))
    }

    /// Labels of any integer type; the narrow ones are copied.
    pub(super) unsafe fn labels<'a, D: Dimension>(&self, name: &'static str) -> Result<CowArray<'a, u32, D>> {
        match self.sample_type {
            GENSEG_TYPE_U8 => Ok(self.view::<u8, D>(name)?.mapv(u32::from).into()),
            GENSEG_TYPE_U16 => Ok(self.view::<u16, D>(name)?.mapv(u32::from).into()),
            GENSEG_TYPE_U32 => Ok(self.view(name)?.into()),
            other => Err(wrong_type(name, other, "GENSEG_TYPE_U8, _U16 or _U32")),
        }
    }
}

/// A mask as the host holds it.
pub(super) unsafe fn mask<'a>(mask: *const GensegArray) -> Result<Option<ArrayView2<'a, u8>>> {
    optional("mask", mask)?.map(|mask| mask.view("mask")).transpose()
}

/// A mask as the single stages take it. It is a copy, since a byte may hold what a `bool` may not.
pub(super) unsafe fn flags(array: *const GensegArray) -> Result<Option<Array2<bool>>> {
    Ok(mask(array)?.map(|mask| mask.mapv(|inside| inside != 0)))
}

pub(super) fn in_samples<T>(name: &'static str, stride: usize) -> Result<usize> {
    let size = size_of::<T>();
    if stride.is_multiple_of(size) {
        return Ok(stride / size);
    }
    Err(Error::invalid(name, format!("has a stride of {stride} bytes, which is no multiple of {size}")))
}

pub(super) fn wrong_type(name: &'static str, found: u32, wanted: &str) -> Error {
    match found {
        GENSEG_TYPE_U8..=GENSEG_TYPE_F32 => {
            Error::invalid(name, format!("has the sample_type {found}, but must have {wanted}"))
        }
        _ => unknown("sample_type", found, "GENSEG_TYPE_"),
    }
}

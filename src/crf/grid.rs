use ndarray::{ArrayView, ArrayView2, ArrayView4, ArrayViewD, Axis, Dimension};

use super::tiling::Strip;
use crate::{Error, Result, Size};

/// The points that get a label: the pixels of an image, the voxels of a volume, or an unordered set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Depth, height and width; the axes that the grid lacks come first and have length 1.
    extent: [usize; 3],
    spacing: [f32; 3],
    axes: usize,
}

impl Grid {
    /// Pixels, indexed `[row, column]`. Spatial sigmas are in pixels.
    pub fn image(size: Size) -> Self {
        Self { extent: [1, size.height, size.width], spacing: [1.0; 3], axes: 2 }
    }

    /// Voxels, indexed `[slice, row, column]` and `spacing` apart along those axes.
    /// Spatial sigmas are in the unit of `spacing`.
    pub fn volume(shape: [usize; 3], spacing: [f32; 3]) -> Self {
        Self { extent: shape, spacing, axes: 3 }
    }

    /// Points without positions, for kernels made by [`Kernel::features`](super::Kernel::features).
    pub fn points(count: usize) -> Self {
        Self { extent: [1, 1, count], spacing: [1.0; 3], axes: 1 }
    }

    /// The shape of an array with one value for each point.
    pub fn shape(&self) -> &[usize] {
        &self.extent[3 - self.axes..]
    }

    pub(super) fn extent(&self) -> [usize; 3] {
        self.extent
    }

    pub(super) fn spacing(&self) -> &[f32] {
        &self.spacing[3 - self.axes..]
    }

    pub(super) fn point_count(&self) -> usize {
        self.extent.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    /// The index, as the caller's arrays have it, of the point `offset` into `strip`.
    pub(super) fn index(&self, strip: &Strip, offset: usize) -> Vec<usize> {
        let [z, y, x] = strip.origin;
        [z, y, x + offset][3 - self.axes..].to_vec()
    }

    pub(super) fn require_usable(&self) -> Result<()> {
        if !(1..=i32::MAX as usize).contains(&self.point_count()) {
            let problem = format!("has shape {:?}, but must hold 1 to {} points", self.shape(), i32::MAX);
            return Err(Error::invalid("grid", problem));
        }
        require_positive("spacing", &self.spacing)
    }

    /// Checks that the input `name` has a value, or a row of channels, for each point.
    pub(super) fn cover<'a, T>(
        &self,
        name: &'static str,
        mut array: ArrayViewD<'a, T>,
        channels: Channels,
    ) -> Result<PointArray<'a, T>> {
        let (shape, wanted) = (array.shape(), self.shape());
        let fits = match shape.strip_prefix(wanted) {
            Some([]) => channels != Channels::Required,
            Some([_]) => channels != Channels::None,
            _ => false,
        };
        if !fits {
            let rest = match channels {
                Channels::None => "",
                Channels::Optional => ", with or without a last axis of channels",
                Channels::Required => " followed by an axis of labels",
            };
            let channels_lead = channels != Channels::None && shape.get(1..) == Some(wanted);
            let hint = if channels_lead { "; its first axis belongs last" } else { "" };
            return Err(Error::invalid(
                name,
                format!("has shape {shape:?}, but must be {wanted:?}{rest}{hint}"),
            ));
        }
        if array.is_empty() {
            return Err(Error::invalid(
                name,
                format!("has shape {shape:?}, but its last axis must not be empty"),
            ));
        }
        if array.ndim() == self.axes {
            array.insert_axis_inplace(Axis(self.axes));
        }
        while array.ndim() < 4 {
            array.insert_axis_inplace(Axis(0));
        }
        Ok(PointArray(array.into_dimensionality().expect("padded to four axes")))
    }
}

/// Whether an input has an axis after those of the grid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channels {
    None,
    Optional,
    Required,
}

/// An input of any grid, seen as `[slice, row, column, channel]`.
pub(super) struct PointArray<'a, T>(ArrayView4<'a, T>);

impl<'a, T> PointArray<'a, T> {
    pub fn channels(&self) -> usize {
        self.0.dim().3
    }

    /// The values of `strip`, `[point, channel]`.
    pub fn strip(&self, strip: &Strip) -> ArrayView2<'a, T> {
        let [z, y, x] = strip.origin;
        let row = self.0.index_axis_move(Axis(0), z).index_axis_move(Axis(0), y);
        row.slice_axis_move(Axis(0), (x..x + strip.len).into())
    }
}

/// Views an array whose channels or labels come first, as PyTorch has them, with that axis last. Copies nothing.
pub fn channels_last<'a, T, D: Dimension>(mut array: ArrayView<'a, T, D>) -> ArrayView<'a, T, D> {
    for axis in 1..array.ndim() {
        array.swap_axes(axis - 1, axis);
    }
    array
}

pub(super) fn require_positive(name: &'static str, values: &[f32]) -> Result<()> {
    match values.iter().find(|value| !(value.is_finite() && **value > 0.0)) {
        Some(value) => Err(Error::invalid(name, format!("is {value}, but must be positive and finite"))),
        None => Ok(()),
    }
}

use std::ops::RangeInclusive;

use ndarray::{Array2, Array3, ArrayView, ArrayView2, ArrayView3, Dimension, IntoDimension};

use crate::{Error, Result, Size};

/// A vector for each `stride`×`stride` block of pixels; vectors of one region lie close together.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    values: Array3<f32>,
    stride: usize,
}

impl Embedding {
    /// The largest magnitude of a value, so that sums of squares stay finite.
    pub const MAX_VALUE: f32 = 1e9;

    /// Wraps `[row, column, channel]` values. Cell `(i, j)` stands for the block of pixels that starts at
    /// `(i * stride, j * stride)`, so an image of `H` rows has `ceil(H / stride)` rows of cells.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `values` is empty, a value is NaN or beyond [`Self::MAX_VALUE`], or `stride` is 0.
    pub fn new(values: Array3<f32>, stride: usize) -> Result<Self> {
        if values.is_empty() {
            return Err(Error::invalid("embedding", format!("is empty (shape {:?})", values.shape())));
        }
        if stride == 0 {
            return Err(Error::invalid("stride", "is 0, but must be at least 1"));
        }
        require_within("embedding", values.view(), -Self::MAX_VALUE..=Self::MAX_VALUE)?;
        Ok(Self { values: row_major(values), stride })
    }

    /// The vectors, `[row, column, channel]`, in row-major order.
    pub fn values(&self) -> ArrayView3<'_, f32> {
        self.values.view()
    }

    /// The side of a cell in pixels.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The length of each vector.
    pub fn channels(&self) -> usize {
        self.values.dim().2
    }

    /// Checks that the cells cover an image of `size` exactly.
    pub(crate) fn require_cover(&self, size: Size) -> Result<()> {
        size.in_cells(self.stride).require("embedding", Size::of(self.values.shape()))
    }
}

/// What the network sees in an image: an embedding, the distance to the nearest boundary, and edge strength.
#[derive(Clone, Debug, PartialEq)]
pub struct Representation {
    embedding: Embedding,
    distance: Array2<f32>,
    edges: Array2<f32>,
}

impl Representation {
    /// Puts together maps from any source; see the getters for what each must hold.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] if they cover different pixels; [`Error::Invalid`] for a value out of range or NaN.
    pub fn new(embedding: Embedding, distance: Array2<f32>, edges: Array2<f32>) -> Result<Self> {
        let size = Size::of(edges.shape());
        size.require_usable("edges")?;
        size.require("distance", Size::of(distance.shape()))?;
        embedding.require_cover(size)?;
        require_within("distance", distance.view(), 0.0..=f32::MAX)?;
        require_within("edges", edges.view(), 0.0..=1.0)?;
        Ok(Self { embedding, distance: row_major(distance), edges: row_major(edges) })
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        Size::of(self.edges.shape())
    }

    /// The embedding.
    pub fn embedding(&self) -> &Embedding {
        &self.embedding
    }

    /// For each pixel, the distance to the nearest boundary, in pixels.
    pub fn distance(&self) -> ArrayView2<'_, f32> {
        self.distance.view()
    }

    /// For each pixel, in 0..=1, the strength of a boundary through its lower right corner.
    /// That is how BSDS500 marks boundaries: on the pixel above and left of a border.
    pub fn edges(&self) -> ArrayView2<'_, f32> {
        self.edges.view()
    }
}

/// Checks every value of the input `name`; the error gives the first bad one and its index.
pub(crate) fn require_within<D: Dimension>(
    name: &'static str,
    values: ArrayView<'_, f32, D>,
    range: RangeInclusive<f32>,
) -> Result<()> {
    let (low, high) = range.into_inner();
    let within = |value: f32| (value >= low) & (value <= high);
    // No early exit, so that the usual case compiles to SIMD.
    if values.fold(true, |all, &value| all & within(value)) {
        return Ok(());
    }
    let (index, value) =
        values.indexed_iter().find(|(_, value)| !within(**value)).expect("the fold met a bad value");
    let wanted = match (low > f32::MIN, high < f32::MAX) {
        (true, true) => format!("between {low} and {high}"),
        (true, false) => format!("finite and at least {low}"),
        (false, true) => format!("finite and at most {high}"),
        (false, false) => "finite".to_owned(),
    };
    let index = index.into_dimension();
    Err(Error::invalid(
        name,
        format!("is {value} at {:?}, but must be {wanted}", index.as_array_view().to_vec()),
    ))
}

fn row_major<D: Dimension>(array: ndarray::Array<f32, D>) -> ndarray::Array<f32, D> {
    if array.is_standard_layout() { array } else { array.as_standard_layout().into_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn embedding() -> Embedding {
        Embedding::new(Array3::zeros((2, 3, 8)), 4).unwrap()
    }

    #[test]
    fn a_nan_is_named_with_its_pixel() {
        let mut edges = Array2::zeros((5, 9));
        edges[[3, 7]] = f32::NAN;
        let error = Representation::new(embedding(), Array2::zeros((5, 9)), edges).unwrap_err();
        assert_eq!(error.to_string(), "`edges` is NaN at [3, 7], but must be between 0 and 1");
    }

    #[test]
    fn an_embedding_of_another_image_is_refused() {
        let error =
            Representation::new(embedding(), Array2::zeros((9, 9)), Array2::zeros((9, 9))).unwrap_err();
        assert_eq!(error.to_string(), "`embedding` is 3×2, but must be 3×3");
    }
}

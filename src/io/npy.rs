use std::path::{Path, PathBuf};

use ndarray::{Array, ArrayView, Dimension};
use ndarray_npy::{ReadableElement, WritableElement, WriteNpyExt};

use super::write_whole;
use crate::{Embedding, Error, Representation, Result};

/// Reads a NumPy array whose element type and number of axes are known.
///
/// # Errors
/// [`Error::File`] if it is missing, damaged or of another type.
pub fn read_npy<T: ReadableElement, D: Dimension>(path: &Path) -> Result<Array<T, D>> {
    ndarray_npy::read_npy(path).map_err(|cause| Error::file(path, cause))
}

/// Writes a NumPy array.
///
/// # Errors
/// [`Error::File`] if it cannot be written.
pub fn write_npy<T: WritableElement, D: Dimension>(path: &Path, array: ArrayView<'_, T, D>) -> Result<()> {
    write_whole(path, |file| array.write_npy(file))
}

/// Writes `STEM.embedding.npy`, `STEM.distance.npy` and `STEM.edges.npy`; `stem` includes the folder.
///
/// # Errors
/// [`Error::File`] if one cannot be written.
pub fn write_representation(stem: &Path, representation: &Representation) -> Result<()> {
    write_npy(&part(stem, "embedding"), representation.embedding().values())?;
    write_npy(&part(stem, "distance"), representation.distance())?;
    write_npy(&part(stem, "edges"), representation.edges())
}

/// Reads what [`write_representation`] wrote.
///
/// # Errors
/// [`Error::File`] if a file is missing or damaged, or the three do not belong together.
pub fn read_representation(stem: &Path) -> Result<Representation> {
    let values: ndarray::Array3<f32> = read_npy(&part(stem, "embedding"))?;
    let distance = read_npy(&part(stem, "distance"))?;
    let edges: ndarray::Array2<f32> = read_npy(&part(stem, "edges"))?;
    let stride =
        edges.nrows().div_ceil(values.dim().0.max(1)).max(edges.ncols().div_ceil(values.dim().1.max(1)));
    Embedding::new(values, stride)
        .and_then(|embedding| Representation::new(embedding, distance, edges))
        .map_err(|cause| Error::file(stem, cause))
}

fn part(stem: &Path, name: &str) -> PathBuf {
    stem.with_added_extension(format!("{name}.npy"))
}

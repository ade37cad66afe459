use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ndarray::{Array, ArrayView, Dimension, ShapeBuilder};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadableElement, WritableElement, WriteNpyExt};

use super::write_whole;
use crate::{Embedding, Error, Representation, Result};

/// Reads a NumPy array whose element type and number of axes are known.
///
/// # Errors
/// [`Error::File`] if it is missing, damaged or of another type.
pub fn read_npy<T: ReadableElement, D: Dimension>(path: &Path) -> Result<Array<T, D>> {
    open(path)?;
    ndarray_npy::read_npy(path).map_err(|cause| Error::file(path, cause))
}

/// Reads a NumPy array of 16-, 32- or 64-bit floats as `f32`.
///
/// # Errors
/// [`Error::File`] if it is missing, damaged or of another type.
pub fn read_float_npy<D: Dimension>(path: &Path) -> Result<Array<f32, D>> {
    let (header, mut file) = open(path)?;
    match header.type_descriptor.as_string().map(String::as_str) {
        Some("<f4" | ">f4") => read_npy(path),
        Some("<f8" | ">f8") => Ok(read_npy::<f64, D>(path)?.mapv(|value| value as f32)),
        Some(kind @ ("<f2" | ">f2")) => {
            let decode = if kind == "<f2" { half::f16::from_le_bytes } else { half::f16::from_be_bytes };
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(|cause| Error::file(path, cause))?;
            let values = bytes.as_chunks().0.iter().map(|&pair| decode(pair).to_f32()).collect();
            Array::from_shape_vec(header.shape.as_slice().set_f(header.layout.is_fortran()), values)
                .and_then(Array::into_dimensionality)
                .map_err(|cause| Error::file(path, format!("has the shape {:?} ({cause})", header.shape)))
        }
        _ => {
            Err(Error::file(path, format!("holds the type {}, but must hold floats", header.type_descriptor)))
        }
    }
}

/// The header, and the file from its first value on.
fn open(path: &Path) -> Result<(Header, File)> {
    let mut file = File::open(path).map_err(|cause| Error::file(path, cause))?;
    let header = Header::from_reader(&mut file).map_err(|cause| {
        Error::file(
            path,
            format!("is not a .npy file ({cause}); save one array with numpy.save, not as .npz or .pt"),
        )
    })?;
    // The reader allocates whatever the header asks for, and a failed allocation would end the process.
    let values = header.shape.iter().fold(1u64, |count, &side| count.saturating_mul(side as u64));
    if file.metadata().is_ok_and(|file| file.len() < values) {
        return Err(Error::file(
            path,
            format!("is cut short: it is too small for its shape of {:?}", header.shape),
        ));
    }
    Ok((header, file))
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

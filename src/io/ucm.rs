//! Contour maps as 16-bit grey PNGs, named `STEM.ucm.png`.
//!
//! The map of an image of H×W pixels has (2H+1)×(2W+1) cells with values in 0..=1. Pixel `(y, x)` is the cell
//! `(2y+1, 2x+1)`; the cells between pixels hold the level at which they join.

use std::path::Path;

use ndarray::{Array2, ArrayView2};

use super::png::write_grey_png;
use crate::raster::require_within;
use crate::{Error, Result, Size};

const WHITE: f32 = u16::MAX as f32;

/// Reads a contour map.
///
/// # Errors
/// [`Error::File`] if the file is missing or damaged, or its size is not that of a contour map.
pub fn read_ucm(path: impl AsRef<Path>) -> Result<Array2<f32>> {
    let ucm = read_strengths(&path)?;
    require_odd(ucm.view()).map_err(|cause| Error::file(path, cause))?;
    Ok(ucm)
}

/// Reads a grey image, such as a soft edge map, with black as 0 and white as 1.
///
/// # Errors
/// [`Error::File`] if the file is missing or damaged, or has colours other than greys.
pub fn read_strengths(path: impl AsRef<Path>) -> Result<Array2<f32>> {
    let decode = || image::ImageReader::open(&path)?.with_guessed_format()?.decode();
    let image = decode().map_err(|cause| Error::file(&path, cause))?;
    let shape = (image.height() as usize, image.width() as usize);
    let greys = if image.color().has_color() {
        let grey = |rgb: &image::Rgb<u16>| (rgb.0 == [rgb[0]; 3]).then_some(rgb[0]);
        let greys: Option<_> = image.into_rgb16().pixels().map(grey).collect();
        greys.ok_or_else(|| Error::file(path, "is in colour, but boundary strengths must be grey"))?
    } else {
        image.into_luma16().into_raw()
    };
    let strengths = greys.iter().map(|&value| f32::from(value) / WHITE).collect();
    Ok(Array2::from_shape_vec(shape, strengths).expect("one value for each pixel"))
}

/// Writes a contour map, rounded to 16 bits. No contour is rounded away to 0.
///
/// # Errors
/// [`Error::Invalid`] for a wrong shape or a value outside 0..=1; [`Error::File`] if writing fails.
pub fn write_ucm(path: &Path, ucm: ArrayView2<'_, f32>) -> Result<()> {
    require_odd(ucm)?;
    require_within("ucm", ucm, 0.0..=1.0)?;
    write_grey_png(path, ucm, |value| ((value * WHITE + 0.5) as u16).max((value > 0.0).into()))
}

fn require_odd(ucm: ArrayView2<'_, f32>) -> Result<()> {
    if ucm.shape().iter().all(|&side| side >= 3 && side % 2 == 1) {
        return Ok(());
    }
    let size = Size::of(ucm.shape());
    Err(Error::invalid("ucm", format!("is {size}, but must be (2W+1)×(2H+1) for an image of W×H")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_map_reads_back_with_its_faintest_contour() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.ucm.png");
        let mut ucm = Array2::zeros((3, 7));
        (ucm[[1, 2]], ucm[[1, 4]], ucm[[0, 0]]) = (0.2, 1e-9, 1.0);
        write_ucm(&path, ucm.view()).unwrap();
        ucm[[1, 4]] = 1.0 / WHITE;
        assert_eq!(read_ucm(&path).unwrap(), ucm);
        assert!(write_ucm(&path, Array2::zeros((4, 7)).view()).unwrap_err().to_string().contains("7×4"));
    }

    #[test]
    fn greys_saved_as_colour_keep_their_exact_strength() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("edges.png");
        let mut rgb = ndarray::Array3::from_shape_fn((1, 256, 3), |(_, x, _)| x as u8);
        crate::io::write_rgb_png(&path, rgb.view()).unwrap();
        assert_eq!(
            read_strengths(&path).unwrap(),
            Array2::from_shape_fn((1, 256), |(_, x)| x as f32 / 255.0)
        );
        rgb[[0, 9, 2]] = 0;
        crate::io::write_rgb_png(&path, rgb.view()).unwrap();
        assert!(read_strengths(&path).unwrap_err().to_string().contains("in colour"));
    }
}

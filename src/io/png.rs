//! Writing label maps and pictures.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ndarray::{ArrayView2, ArrayView3};
use png::{BitDepth, ColorType, Compression};

use super::write_whole;
use crate::{Error, LabelMap, Result, Size};

/// The text chunk that tells our PNGs from a user's own.
const SIGNATURE: (&str, &str) = ("Software", "genseg");

/// The most regions that a label PNG holds. The one value left, 65,535, stands for [`LabelMap::NONE`].
pub const MAX_PNG_REGIONS: usize = u16::MAX as usize;

/// Writes `[row, column]` values as a 16-bit grey PNG, with [`LabelMap::NONE`] as 65,535.
///
/// # Errors
/// [`Error::File`] if a value needs more than 16 bits or the file cannot be written.
pub fn write_labels_png(path: &Path, labels: ArrayView2<'_, u32>) -> Result<()> {
    let largest =
        labels.fold(0, |largest, &label| largest.max(if label == LabelMap::NONE { 0 } else { label }));
    if largest > u16::MAX.into() {
        return Err(Error::file(path, format!("label {largest} does not fit a 16-bit PNG")));
    }
    let samples = labels.as_standard_layout().map(|&label| (label as u16).to_be());
    let bytes = bytemuck::cast_slice(samples.as_slice().expect("made row-major"));
    write_png(path, bytes, Size::of(labels.shape()), ColorType::Grayscale, BitDepth::Sixteen)
}

/// Writes `[row, column, 3]` colours as a PNG.
///
/// # Errors
/// [`Error::File`] if the file cannot be written; [`Error::Invalid`] without three channels.
pub fn write_rgb_png(path: &Path, rgb: ArrayView3<'_, u8>) -> Result<()> {
    if rgb.dim().2 != 3 {
        return Err(Error::invalid("rgb", format!("has {} channels, but must have 3", rgb.dim().2)));
    }
    let packed = rgb.as_standard_layout();
    write_png(
        path,
        packed.as_slice().expect("made row-major"),
        Size::of(rgb.shape()),
        ColorType::Rgb,
        BitDepth::Eight,
    )
}

/// Whether `path` is a PNG that this library wrote.
pub fn is_own_png(path: &Path) -> bool {
    let header =
        File::open(path).ok().and_then(|file| png::Decoder::new(BufReader::new(file)).read_info().ok());
    header.is_some_and(|header| {
        header
            .info()
            .uncompressed_latin1_text
            .iter()
            .any(|chunk| (&*chunk.keyword, &*chunk.text) == SIGNATURE)
    })
}

fn write_png(path: &Path, bytes: &[u8], size: Size, colour: ColorType, depth: BitDepth) -> Result<()> {
    write_whole(path, |file| {
        let mut encoder = png::Encoder::new(file, size.width as u32, size.height as u32);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        encoder.set_compression(Compression::Fast);
        encoder.add_text_chunk(SIGNATURE.0.into(), SIGNATURE.1.into())?;
        let mut writer = encoder.write_header()?;
        writer.write_image_data(bytes)?;
        writer.finish()
    })
}

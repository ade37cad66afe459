//! Writing label maps and pictures.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use ndarray::{ArrayView2, ArrayView3, Zip};
use png::{BitDepth, ColorType, Compression};

use super::write_whole;
use crate::{Error, LabelMap, Result, Size};

/// The text chunk that tells our PNGs from a user's own.
const SIGNATURE: (&str, &str) = ("Software", "genseg");
const CHUNK_BYTES: usize = 1 << 16;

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
    write_grey_png(path, labels, |label| label as u16)
}

/// Converts a row at a time: at many megapixels, mapping the memory for a whole copy takes longer than compressing.
pub(super) fn write_grey_png<T: Copy>(
    path: &Path,
    values: ArrayView2<'_, T>,
    grey: impl Fn(T) -> u16,
) -> Result<()> {
    write_png(path, Size::of(values.shape()), ColorType::Grayscale, BitDepth::Sixteen, |stream| {
        let mut samples = vec![0; values.ncols()];
        values.rows().into_iter().try_for_each(|row| {
            Zip::from(&mut samples).and(row).for_each(|sample, &value| *sample = grey(value).to_be());
            stream.write_all(bytemuck::cast_slice(&samples))
        })
    })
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
    write_png(path, Size::of(rgb.shape()), ColorType::Rgb, BitDepth::Eight, |stream| {
        stream.write_all(packed.as_slice().expect("made row-major"))
    })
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

fn write_png(
    path: &Path,
    size: Size,
    colour: ColorType,
    depth: BitDepth,
    write_rows: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    write_whole(path, |file| {
        let mut encoder = png::Encoder::new(file, size.width as u32, size.height as u32);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        encoder.set_compression(Compression::Fast);
        encoder.add_text_chunk(SIGNATURE.0.into(), SIGNATURE.1.into())?;
        let mut writer = encoder.write_header()?;
        let mut stream = writer.stream_writer_with_size(CHUNK_BYTES)?;
        write_rows(&mut stream)?;
        stream.finish()?;
        writer.finish()
    })
}

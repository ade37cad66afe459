use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use ndarray::Array2;

use crate::{Error, LabelMap, Result, Size};

/// A tiny file can declare any size; this many pixels already make 1 GiB of labels.
const MAX_PIXELS: usize = 1 << 28;

/// Reads a grey, palette or colour PNG in which each distinct value is one region. In a palette image the
/// value is the index, whatever its colour.
///
/// # Errors
/// [`Error::File`] if it is missing, damaged, no PNG, or has more than 2²⁸ pixels.
pub fn read_labels_png(path: impl AsRef<Path>) -> Result<LabelMap> {
    Ok(read_png_values(path.as_ref())?.0)
}

/// As [`read_labels_png`], with each region's value in the file.
pub(crate) fn read_png_values(path: &Path) -> Result<(LabelMap, Vec<u64>)> {
    decode(path).map_err(|cause| Error::file(path, cause))
}

fn decode(path: &Path) -> Result<(LabelMap, Vec<u64>), Box<dyn std::error::Error>> {
    let mut reader = png::Decoder::new(BufReader::new(File::open(path)?)).read_info()?;
    let size = Size::new(reader.info().width as usize, reader.info().height as usize);
    let length = reader.output_buffer_size().filter(|_| size.area() <= MAX_PIXELS);
    let mut bytes = vec![0; length.ok_or(format!("is {size}, above the limit of {MAX_PIXELS} pixels"))?];
    let row_bytes = reader.next_frame(&mut bytes)?.line_size;
    let bits = reader.info().bits_per_pixel();

    let mut numbers = HashMap::new();
    let mut last = None;
    let mut labels = Vec::with_capacity(size.area());
    for row in bytes.chunks_exact(row_bytes) {
        labels.extend((0..size.width).map(|x| match (value(row, x, bits), last) {
            (value, Some((same, number))) if value == same => number,
            (value, _) => {
                let next = numbers.len() as u32;
                last.insert((value, *numbers.entry(value).or_insert(next))).1
            }
        }));
    }
    let mut values = vec![0; numbers.len()];
    numbers.into_iter().for_each(|(value, number)| values[number as usize] = value);
    Ok((LabelMap::from_dense(Array2::from_shape_vec(size.shape(), labels)?, values.len()), values))
}

/// All samples of pixel `x`, which has 1 to 64 `bits`, as one number.
fn value(row: &[u8], x: usize, bits: usize) -> u64 {
    let start = x * bits;
    if bits < 8 {
        return u64::from(row[start / 8] << (start % 8) >> (8 - bits));
    }
    row[start / 8..][..bits / 8].iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

//! Label maps painted over, or in the colours of, their image.

use ndarray::Array3;

use crate::algo::components::runs;
use crate::export::summarize;
use crate::{ImageView, LabelMap, Result, Threads};

/// The share of a region's tint in the overlay, out of 256.
const TINT: u16 = 80;
/// Borders are one pixel wide for each so many pixels of the image's side.
const SIDE_PER_BORDER_PIXEL: usize = 600;

/// The image, `[row, column, 3]`, with each region tinted and outlined, and pixels of no region darkened.
///
/// # Errors
/// [`Error::SizeMismatch`](crate::Error::SizeMismatch) if the sizes differ.
pub fn overlay(labels: &LabelMap, image: ImageView<'_>, threads: &Threads) -> Result<Array3<u8>> {
    let size = image.size();
    size.require("labels", labels.size())?;
    let (rgb, mut picture) = (image.to_rgb8()?, Array3::zeros((size.height, size.width, 3)));
    let tints: Vec<[u8; 3]> = (0..labels.count()).map(tint).collect();
    let border = size.area().isqrt().div_ceil(SIDE_PER_BORDER_PIXEL);
    let (before, after) = (border / 2, border.div_ceil(2));
    let row = |y: usize| &labels.as_slice()[y.min(size.height - 1) * size.width..][..size.width];
    let plain = rgb.as_slice().expect("row-major").chunks(3 * size.width);
    let rows = picture.as_slice_mut().expect("row-major").chunks_mut(3 * size.width).zip(plain);
    threads.for_each(rows.enumerate(), |(y, (samples, plain))| {
        let (mut end, neighbours) = (0, [row(y.saturating_sub(before)), row(y + after)]);
        for (label, len) in runs(row(y)) {
            let span = end..end + len;
            end = span.end;
            let place = 3 * span.start..3 * span.end;
            blend(&mut samples[place.clone()], &plain[place], tints.get(label as usize));
            let mut outline =
                |from: usize, to: usize| samples[3 * from.max(span.start)..3 * to.min(end)].fill(255);
            if span.start > 0 {
                outline(span.start, span.start + before);
            }
            if end < size.width {
                outline(end.saturating_sub(after), end);
            }
            for neighbour in neighbours {
                let mut start = span.start;
                for (other, len) in runs(&neighbour[span.clone()]) {
                    if other != label {
                        outline(start, start + len);
                    }
                    start += len;
                }
            }
        }
    });
    Ok(picture)
}

/// Tints RGB samples, or without a tint darkens them.
fn blend(samples: &mut [u8], plain: &[u8], tint: Option<&[u8; 3]>) {
    /// Whole pixels and whole vectors.
    const BLOCK: usize = 48;
    let (kept, added) =
        tint.map_or((64, [0; 3]), |tint| (256 - TINT, tint.map(|sample| u16::from(sample) * TINT)));
    let added: [u16; BLOCK] = std::array::from_fn(|at| added[at % 3]);
    for (samples, plain) in samples.chunks_mut(BLOCK).zip(plain.chunks(BLOCK)) {
        for ((sample, &plain), added) in samples.iter_mut().zip(plain).zip(&added) {
            *sample = ((u16::from(plain) * kept + added) >> 8) as u8;
        }
    }
}

/// Each region in its mean colour, `[row, column, 3]`. Pixels of no region are black.
///
/// # Errors
/// [`Error::SizeMismatch`](crate::Error::SizeMismatch) if the sizes differ.
pub fn mean_colours(labels: &LabelMap, image: ImageView<'_>) -> Result<Array3<u8>> {
    let regions = summarize(labels, image)?;
    let colour = |&label: &u32| regions.get(label as usize).map_or([0; 3], |region| region.colour);
    let pixels: Vec<[u8; 3]> = labels.as_slice().iter().map(colour).collect();
    let (height, width) = labels.size().shape();
    Ok(Array3::from_shape_vec((height, width, 3), pixels.into_flattened()).expect("a colour for each label"))
}

/// A bright colour. Steps of the golden angle keep the hues of nearby labels far apart.
pub(super) fn tint(label: usize) -> [u8; 3] {
    let hue = (0.55 + label as f64 * 0.381_966).fract();
    [0.0, 1.0, 2.0]
        .map(|channel| (140.0 + 160.0 * ((hue - channel / 3.0) * std::f64::consts::TAU).cos()) as u8)
}

#[cfg(test)]
mod tests {
    use ndarray::{array, s};

    use super::*;
    use crate::Size;

    #[test]
    fn regions_are_tinted_outlined_and_averaged() {
        let none = LabelMap::NONE;
        let labels = LabelMap::from_labels(array![[0, 0, 1, 1, none]].view());
        let samples = [100, 120, 100, 40, 200].map(|grey| [grey; 3]);
        let image = ImageView::rgb(samples.as_flattened(), Size::new(5, 1)).unwrap();
        let picture = overlay(&labels, image, &Threads::single()).unwrap();
        let pixel = |x: usize| picture.slice(s![0, x, ..]).to_vec();
        assert_ne!(pixel(0), pixel(2));
        assert_eq!([pixel(1), pixel(3), pixel(4)], [[255; 3], [255; 3], [50; 3]]);
        assert_eq!(mean_colours(&labels, image).unwrap().slice(s![0, .., 1]).to_vec(), [110, 110, 70, 70, 0]);
    }
}

//! Label maps painted over, or in the colours of, their image.

use ndarray::Array3;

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
    let mut picture = image.to_rgb8()?.into_owned();
    let tints: Vec<[u8; 3]> = (0..labels.count()).map(tint).collect();
    let border = size.area().isqrt().div_ceil(SIDE_PER_BORDER_PIXEL);
    let (before, after) = (border / 2, border.div_ceil(2));
    let row = |y: usize| &labels.as_slice()[y.min(size.height - 1) * size.width..][..size.width];
    let pixels = picture.as_slice_mut().expect("row-major").as_chunks_mut::<3>().0;
    threads.for_each(pixels.chunks_mut(size.width).enumerate(), |(y, pixels)| {
        let (above, here, below) = (row(y.saturating_sub(before)), row(y), row(y + after));
        for (x, (pixel, &label)) in pixels.iter_mut().zip(here).enumerate() {
            let (left, right) = (x.saturating_sub(before), (x + after).min(size.width - 1));
            let around = [here[left], here[right], above[x], below[x]];
            *pixel = match tints.get(label as usize) {
                _ if around != [label; 4] => [255; 3],
                Some(tint) => std::array::from_fn(|at| {
                    ((u16::from(pixel[at]) * (256 - TINT) + u16::from(tint[at]) * TINT) >> 8) as u8
                }),
                None => pixel.map(|sample| sample / 4),
            };
        }
    });
    Ok(picture)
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

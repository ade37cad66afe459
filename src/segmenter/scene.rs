//! An image at its own size and at the size at which the network sees it.

use std::collections::VecDeque;

use ndarray::{Array2, Array3, ArrayBase, ArrayView2, CowRepr, Ix2, Ix3, ViewRepr, Zip};

use super::fit::{Cost, fit_borders};
use crate::algo::resize::{resize_rgb, sample_centres};
use crate::algo::spans::Spans;
use crate::hierarchy::Hierarchy;
use crate::run::require_available;
use crate::{ImageView, LabelMap, Result, Run, Size};

/// The number of pixels that the models are trained for.
const WORKING_AREA: f64 = 481.0 * 321.0;
/// An image whose sides are within this factor of the working ones is used as it is.
const TOLERANCE: f64 = 1.12;
/// The enlargement of a thumbnail at a detail of 1. More is slower, and scored no better.
const THUMBNAIL_ENLARGEMENT: f64 = 3.0;
/// Enlarging further would show the network nothing but blur.
const MAX_ENLARGEMENT: f64 = 4.0;
/// The longest working side, as a multiple of a square's. The network pads a thin strip to many times its area.
const MAX_ELONGATION: f64 = 8.0;
/// A bound on the memory for each pixel of the image: its colours, its mask, and two label maps.
pub(super) const BYTES_PER_PIXEL: usize = 14;
/// A bound on the memory for each run of equal labels.
const BYTES_PER_SPAN: usize = 96;

/// An image, and which of its pixels to segment. A plain [`ImageView`] converts into one.
///
/// Each connected patch of fully transparent pixels becomes a region of its own.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub(super) image: ImageView<'a>,
    // Spelled out, because ndarray's aliases would keep the lifetime from shrinking.
    mask: Option<ArrayBase<ViewRepr<&'a u8>, Ix2, u8>>,
}

impl<'a> Input<'a> {
    /// An image whose pixels get [`LabelMap::NONE`] where `mask`, `[row, column]`, is 0. The network still sees them.
    pub fn masked(image: ImageView<'a>, mask: ArrayView2<'a, u8>) -> Self {
        Self { image, mask: Some(mask) }
    }
}

impl<'a> From<ImageView<'a>> for Input<'a> {
    fn from(image: ImageView<'a>) -> Self {
        Self { image, mask: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
    Visible,
    Transparent,
    Outside,
}

/// An image, and its copy at the working size.
pub(crate) struct Scene<'a> {
    rgb: ArrayBase<CowRepr<'a, u8>, Ix3, u8>,
    /// None if the image is used as it is.
    resized: Option<Array3<u8>>,
    /// None if every pixel is visible.
    coverage: Option<Array2<Coverage>>,
}

impl<'a> Scene<'a> {
    pub fn new(Input { image, mask }: Input<'a>, detail: f32, run: &Run<'_>) -> Result<Self> {
        let size = image.size();
        if let Some(mask) = mask {
            size.require("mask", Size::of(mask.shape()))?;
        }
        let what = "segmenting this image";
        run.require_memory(what, &[size.area(), BYTES_PER_PIXEL])?;
        require_available(what, size.area() as u64 * BYTES_PER_PIXEL as u64)?;
        run.checkpoint(0, 1)?;

        let clear = |clear| if clear { Coverage::Transparent } else { Coverage::Visible };
        let mut coverage = image.transparent().map(|transparent| transparent.mapv(clear));
        if let Some(mask) = mask {
            let coverage = coverage.get_or_insert_with(|| Array2::from_elem(size.shape(), Coverage::Visible));
            coverage.zip_mut_with(&mask, |pixel, &inside| {
                *pixel = if inside == 0 { Coverage::Outside } else { *pixel }
            });
        }
        let (rgb, working) = (image.to_rgb8()?, working_size(size, detail));
        let resized = (working != size).then(|| resize_rgb(rgb.view(), working, run.threads()));
        Ok(Self { rgb, resized, coverage })
    }

    #[cfg(feature = "io")]
    pub fn into_owned(self) -> Scene<'static> {
        Scene { rgb: self.rgb.into_owned().into(), resized: self.resized, coverage: self.coverage }
    }

    pub fn image(&self) -> ImageView<'_> {
        ImageView::of_array(self.rgb.view())
    }

    pub fn working_image(&self) -> ImageView<'_> {
        self.resized.as_ref().map_or_else(|| self.image(), |resized| ImageView::of_array(resized.view()))
    }

    /// Whether labels at the working size are already those of the image.
    pub fn is_plain(&self) -> bool {
        self.resized.is_none() && self.coverage.is_none()
    }

    /// Whether the working image has one colour.
    pub fn is_blank(&self) -> bool {
        let rgb = self
            .resized
            .as_ref()
            .map_or(self.rgb.as_slice(), |resized| resized.as_slice())
            .expect("row-major");
        rgb[3..] == rgb[..rgb.len() - 3]
    }

    /// A number of pixels of the image as a number of working pixels.
    pub fn working_area(&self, area: usize) -> usize {
        (area as f64 * self.working_image().size().area() as f64 / self.image().size().area() as f64) as usize
    }

    /// The working pixels to segment: those with a visible centre, if there is a mask and any such pixel.
    pub fn working_mask(&self) -> Option<Array2<bool>> {
        let coverage = sample_centres(self.coverage.as_ref()?.view(), self.working_image().size());
        let mask = coverage.mapv(|pixel| pixel == Coverage::Visible);
        mask.iter().any(|&inside| inside).then_some(mask)
    }

    /// Working labels at the size of the image, with [`Hierarchy::APART`] where it is transparent and [`LabelMap::NONE`]
    /// outside its mask. A label may vanish, or fall into pieces.
    pub(super) fn enlarge(&self, labels: &LabelMap, cost: Cost<'_>, run: &Run<'_>) -> Result<Spans> {
        let mut labels = labels.view().to_owned();
        let fitted = match &self.resized {
            Some(resized) => {
                // The mask has detail that its working copy lacks, so every working pixel needs a label.
                if self.coverage.is_some() {
                    spread(&mut labels);
                }
                fit_borders(labels, resized.view(), self.rgb.view(), cost, run)?
            }
            None => Spans::of(labels.view()),
        };
        let Some(coverage) = &self.coverage else { return Ok(fitted) };
        let (mut covered, mut row) = (Spans::new(coverage.ncols()), vec![0; coverage.ncols()]);
        for (y, coverage) in coverage.rows().into_iter().enumerate() {
            fitted.paint_row(y, &mut row);
            Zip::from(&mut row).and(coverage).for_each(|label, coverage| {
                *label = match coverage {
                    Coverage::Visible => *label,
                    Coverage::Transparent => Hierarchy::APART,
                    Coverage::Outside => LabelMap::NONE,
                }
            });
            covered.push_row(&row);
            // A dithered mask has about as many runs as pixels.
            run.require_memory("the outline of the mask", &[covered.len(), BYTES_PER_SPAN])?;
        }
        Ok(covered)
    }
}

/// The size at which the network sees an image of `size`; see [`SegmenterParams::detail`](super::SegmenterParams::detail).
pub fn working_size(size: Size, detail: f32) -> Size {
    let side = WORKING_AREA.sqrt() * f64::from(detail);
    let longest = size.width.max(size.height) as f64;
    let most = (THUMBNAIL_ENLARGEMENT * f64::from(detail)).clamp(THUMBNAIL_ENLARGEMENT, MAX_ENLARGEMENT);
    let scale = (side / (size.area() as f64).sqrt()).min(MAX_ELONGATION * side / longest).min(most);
    if (1.0 / TOLERANCE..=TOLERANCE).contains(&scale) {
        return size;
    }
    let scaled = |pixels: usize| ((pixels as f64 * scale).round() as usize).max(1);
    Size::new(scaled(size.width), scaled(size.height))
}

/// Gives each pixel of no region the label of the nearest one that has one.
fn spread(labels: &mut Array2<u32>) {
    let labelled = labels.indexed_iter().filter(|(_, label)| **label != LabelMap::NONE);
    let mut front: VecDeque<_> = labelled.map(|(pixel, &label)| (pixel, label)).collect();
    while let Some(((y, x), label)) = front.pop_front() {
        for next in [(y, x + 1), (y, x.wrapping_sub(1)), (y + 1, x), (y.wrapping_sub(1), x)] {
            if labels.get(next) == Some(&LabelMap::NONE) {
                labels[next] = label;
                front.push_back((next, label));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_of_a_picture_has_one_working_size() {
        let working = |width, height, detail| working_size(Size::new(width, height), detail).to_string();
        assert_eq!(working(321, 481, 1.0), "321×481");
        assert_eq!(working(500, 375, 1.0), "500×375");
        assert_eq!(
            [working(1924, 1284, 1.0), working(6000, 4000, 1.0), working(240, 160, 1.0)],
            ["481×321"; 3]
        );
        assert_eq!(working(1924, 1284, 2.0), "962×642");
        assert_eq!(
            [working(1, 1, 1.0), working(96, 64, 1.0), working(96, 64, 2.0)],
            ["3×3", "288×192", "384×256"]
        );
        assert_eq!(working(120, 80, 0.25), "120×80");
        assert_eq!(working(1_000_000, 1, 1.0), "3144×1");
    }
}

//! What a hierarchy is built from.

use ndarray::{Array2, ArrayView2, ArrayView3, CowArray, Ix2, Ix3};

use crate::raster::require_within;
use crate::{ImageView, Representation, Result, Size};

/// The evidence for a hierarchy: a network's output, an edge map or just an image, with an optional mask and
/// optional superpixels of the same size.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    evidence: Evidence<'a>,
    pub(super) mask: Option<ArrayView2<'a, bool>>,
    pub(super) superpixels: Option<ArrayView2<'a, u32>>,
}

#[derive(Clone, Copy, Debug)]
enum Evidence<'a> {
    Representation(ImageView<'a>, &'a Representation),
    Edges(ArrayView2<'a, f32>),
    Image(ImageView<'a>),
}

/// A source's maps, checked and row-major.
pub(crate) struct Cues<'a> {
    pub edges: CowArray<'a, f32, Ix2>,
    /// The colours and the network's output.
    pub network: Option<(CowArray<'a, u8, Ix3>, &'a Representation)>,
}

impl<'a> Source<'a> {
    /// An image and what a network saw in it. Only this source can use a learned merge score.
    pub fn representation(image: ImageView<'a>, representation: &'a Representation) -> Self {
        Self::of(Evidence::Representation(image, representation))
    }

    /// Boundary strengths in 0..=1 from any detector, `[row, column]`.
    ///
    /// A value stands for its pixel's lower right corner, so a line one pixel wide joins the region above and to
    /// the left of it. Soft maps work best: a gap in a line on an exactly flat ground joins its two sides.
    pub fn edges(edges: ArrayView2<'a, f32>) -> Self {
        Self::of(Evidence::Edges(edges))
    }

    /// An image alone; its colour gradient serves as the edge map.
    pub fn image(image: ImageView<'a>) -> Self {
        Self::of(Evidence::Image(image))
    }

    fn of(evidence: Evidence<'a>) -> Self {
        Self { evidence, mask: None, superpixels: None }
    }

    /// Leaves the pixels where `mask` is false out of every region.
    #[must_use]
    pub fn with_mask(self, mask: ArrayView2<'a, bool>) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Starts from these regions in place of the watershed's. Labels may be any numbers; each 4-connected piece
    /// becomes a leaf, and [`LabelMap::NONE`](crate::LabelMap::NONE) leaves a pixel out.
    #[must_use]
    pub fn with_superpixels(self, superpixels: ArrayView2<'a, u32>) -> Self {
        Self { superpixels: Some(superpixels), ..self }
    }

    /// The size that all parts share.
    pub(super) fn size(&self) -> Result<Size> {
        let size = match self.evidence {
            Evidence::Representation(image, _) | Evidence::Image(image) => image.size(),
            Evidence::Edges(edges) => Size::of(edges.shape()),
        };
        size.require_usable("edges")?;
        if let Evidence::Representation(_, representation) = self.evidence {
            size.require("representation", representation.size())?;
        }
        self.mask.map_or(Ok(()), |mask| size.require("mask", Size::of(mask.shape())))?;
        self.superpixels.map_or(Ok(()), |labels| size.require("superpixels", Size::of(labels.shape())))?;
        Ok(size)
    }

    pub(crate) fn cues(&self) -> Result<Cues<'_>> {
        Ok(match &self.evidence {
            Evidence::Representation(image, representation) => Cues {
                edges: representation.edges().into(),
                network: Some((image.to_rgb8()?, representation)),
            },
            Evidence::Edges(edges) => {
                require_within("edges", edges.view(), 0.0..=1.0)?;
                Cues { edges: edges.as_standard_layout(), network: None }
            }
            Evidence::Image(image) => {
                Cues { edges: colour_gradient(image.to_rgb8()?.view()).into(), network: None }
            }
        })
    }
}

/// The gradient's magnitude at each pixel's lower right corner; a step from black to white gives 0.71.
fn colour_gradient(rgb: ArrayView3<'_, u8>) -> Array2<f32> {
    let (height, width, _) = rgb.dim();
    let pixels = rgb.to_slice().expect("row-major").as_chunks::<3>().0;
    let squared = |a: [u8; 3], b: [u8; 3]| (0..3).map(|c| u32::from(a[c].abs_diff(b[c])).pow(2)).sum::<u32>();
    let mut gradient = Vec::with_capacity(pixels.len());
    for y in 0..height {
        let [upper, lower] = [y, (y + 1).min(height - 1)].map(|y| &pixels[y * width..][..width]);
        gradient.extend((0..width).map(|x| {
            let right = (x + 1).min(width - 1);
            let diagonals = squared(upper[x], lower[right]) + squared(upper[right], lower[x]);
            (diagonals as f32 / 12.0).sqrt() / 255.0
        }));
    }
    Array2::from_shape_vec((height, width), gradient).expect("a value for each pixel")
}

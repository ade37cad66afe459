//! What proposals and detections are made from.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, ArrayView3};

use super::pool::pool;
use super::set::LeafSet;
use super::superpixels::Superpixels;
use super::{Mask, PixelMask};
use crate::hierarchy::Hierarchy;
use crate::raster::require_within;
use crate::{Error, Result, Run, Size};

/// Working memory for each pixel, where superpixels are much larger than pixels.
const PIXEL_BYTES: usize = 4;
/// Features beyond this would overflow in the products that follow.
const MAX_FEATURE: f32 = 1e6;

/// An image's superpixels, with a feature vector for each. A `SceneBuilder` makes one from a photograph.
#[derive(Clone)]
pub struct Scene {
    pub(crate) superpixels: Arc<Superpixels>,
    features: Array2<f32>,
}

impl Scene {
    /// The most superpixels in a scene.
    pub const MAX_SUPERPIXELS: usize = 8192;

    /// Pools `features`, `[row, column, channel]`, over the leaves of `hierarchy`. They and the `edges`, in 0..=1,
    /// each cover the whole image at any resolution. A model suits only the kind of features that it was trained on.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an empty map, a value out of range, or too many leaves; [`Error::MemoryLimit`] and
    /// [`Error::Cancelled`] as `run` decides.
    pub fn new(
        hierarchy: &Hierarchy,
        edges: ArrayView2<'_, f32>,
        features: ArrayView3<'_, f32>,
        run: &Run<'_>,
    ) -> Result<Self> {
        let count = hierarchy.leaves().count();
        if count > Self::MAX_SUPERPIXELS {
            let problem = format!("has {count} leaves, above the limit of {}", Self::MAX_SUPERPIXELS);
            return Err(Error::invalid("hierarchy", problem));
        }
        if features.is_empty() {
            return Err(Error::invalid("features", format!("are empty (shape {:?})", features.shape())));
        }
        Size::of(edges.shape()).require_usable("edges")?;
        run.require_memory("the scene", &[hierarchy.size().area(), PIXEL_BYTES])?;
        run.require_memory("the scene", &[count, features.dim().2, size_of::<f32>()])?;
        run.checkpoint(0, 1)?;
        let (superpixels, checked) = run.threads().join(
            || Superpixels::new(hierarchy, edges),
            || {
                require_within("edges", edges, 0.0..=1.0)?;
                require_within("features", features, -MAX_FEATURE..=MAX_FEATURE)
            },
        );
        let superpixels = Arc::new(checked.and(superpixels)?);
        let features = pool(&superpixels, features, run.threads());
        run.checkpoint(1, 1)?;
        Ok(Self { superpixels, features })
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        self.superpixels.size
    }

    /// The mean features, `[superpixel, channel]`.
    pub fn features(&self) -> ArrayView2<'_, f32> {
        self.features.view()
    }

    /// The superpixels that lie mostly in `inside`, `[row, column]`: your own region, for the steps that take masks.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] unless it has the image's size.
    pub fn mask(&self, inside: ArrayView2<'_, bool>) -> Result<Mask> {
        self.size().require("mask", Size::of(inside.shape()))?;
        let (shares, leaves) =
            (self.superpixels.shares(&PixelMask::from_array(inside)?), &self.superpixels.leaves);
        let members = (0..leaves.len()).filter(|&leaf| 2 * shares[leaf] > leaves[leaf].area);
        Ok(Mask::new(&self.superpixels, LeafSet::of(leaves.len(), members)))
    }

    pub(crate) fn require_own<'a>(&self, mut masks: impl Iterator<Item = &'a Mask>) -> Result<()> {
        match masks.position(|mask| !mask.is_of(&self.superpixels)) {
            Some(index) => {
                Err(Error::invalid("masks", format!("must be of this scene, but number {index} is not")))
            }
            None => Ok(()),
        }
    }
}

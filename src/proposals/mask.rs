//! Masks that are sets of superpixels.

use std::fmt;
use std::sync::Arc;

use super::PixelMask;
use super::set::LeafSet;
use super::superpixels::Superpixels;
use crate::Size;
use crate::hierarchy::Bounds;

/// A set of one [`Scene`](super::Scene)'s superpixels. It takes about 200 bytes, whatever the size of the image,
/// and may outlive the scene.
#[derive(Clone)]
pub struct Mask {
    pub(super) superpixels: Arc<Superpixels>,
    pub(crate) set: LeafSet,
    area: u32,
    bounds: Bounds,
}

impl Mask {
    pub(crate) fn new(superpixels: &Arc<Superpixels>, set: LeafSet) -> Self {
        let (area, bounds) = superpixels.extent(&set);
        Self { superpixels: superpixels.clone(), set, area, bounds }
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        self.superpixels.size
    }

    /// The number of pixels in the mask.
    pub fn area(&self) -> usize {
        self.area as usize
    }

    /// The smallest box around the mask; all 0 if it is empty.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The numbers of its superpixels, as in [`Hierarchy::leaves`](crate::hierarchy::Hierarchy::leaves), rising.
    pub fn superpixels(&self) -> impl Iterator<Item = usize> {
        self.set.iter()
    }

    /// Its pixels.
    pub fn pixels(&self) -> PixelMask {
        self.superpixels.pixels(&self.set, self.bounds)
    }

    pub(crate) fn is_of(&self, superpixels: &Arc<Superpixels>) -> bool {
        Arc::ptr_eq(&self.superpixels, superpixels)
    }

    pub(crate) fn has_scene_of(&self, other: &Self) -> bool {
        self.is_of(&other.superpixels)
    }

    /// The number of pixels shared with a mask of the same scene.
    pub(crate) fn shared_area(&self, other: &Self) -> usize {
        self.superpixels.areas.shared(&self.set, &other.set) as usize
    }

    /// The Jaccard index with a mask of the same scene.
    pub(crate) fn overlap(&self, other: &Self) -> f32 {
        jaccard(self.shared_area(other), self.area(), other.area()) as f32
    }

    /// The box, grown on each side by a share of its size, as left, top, right and bottom.
    pub(crate) fn padded_box(&self, share: f32) -> [f32; 4] {
        let Bounds { x, y, width, height } = self.bounds;
        let [x, y, width, height] = [x, y, width, height].map(|pixels| pixels as f32);
        [x - share * width, y - share * height, x + (1.0 + share) * width, y + (1.0 + share) * height]
    }
}

impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        if self.has_scene_of(other) { self.set == other.set } else { self.pixels() == other.pixels() }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").field("area", &self.area).field("bounds", &self.bounds).finish_non_exhaustive()
    }
}

/// Intersection over union, from the intersection and both areas; 0 if they are empty.
pub(crate) fn jaccard(shared: usize, first: usize, second: usize) -> f64 {
    shared as f64 / (first + second - shared).max(1) as f64
}

/// The Jaccard index of two boxes.
pub(crate) fn box_overlap(a: Bounds, b: Bounds) -> f64 {
    let width = (a.x + a.width).min(b.x + b.width).saturating_sub(a.x.max(b.x));
    let height = (a.y + a.height).min(b.y + b.height).saturating_sub(a.y.max(b.y));
    jaccard(width * height, a.width * a.height, b.width * b.height)
}

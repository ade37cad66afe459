//! An image's objects in terms of its superpixels.

use crate::eval::instances::Objects;
use crate::hierarchy::Bounds;
use crate::proposals::Mask;
use crate::proposals::mask::{box_overlap, jaccard};
use crate::proposals::set::LeafSet;
use crate::proposals::superpixels::Superpixels;

pub(crate) struct Target {
    pub class: usize,
    pub area: usize,
    bounds: Bounds,
}

pub(crate) struct Targets {
    pub objects: Vec<Target>,
    /// For each superpixel, its pixels that are not void.
    pub counted: Vec<u32>,
    /// For each superpixel, the objects that it meets and the pixels that it has of each.
    pub shares: Vec<Vec<(usize, u32)>>,
}

impl Targets {
    pub fn new(superpixels: &Superpixels, truth: &Objects) -> Self {
        let void = superpixels.shares(truth.void());
        let counted = superpixels.leaves.iter().zip(void).map(|(leaf, void)| leaf.area - void).collect();
        let (mut objects, mut shares) = (Vec::new(), vec![Vec::new(); superpixels.count()]);
        for object in truth.objects() {
            for (shares, pixels) in shares.iter_mut().zip(superpixels.shares(&object.mask)) {
                shares.extend((pixels > 0).then_some((objects.len(), pixels)));
            }
            objects.push(Target {
                class: object.class,
                area: object.mask.area(),
                bounds: object.mask.bounds(),
            });
        }
        Self { objects, counted, shares }
    }

    /// The share of a superpixel's counted pixels that are in `object`; 0 for a number past the last superpixel.
    pub fn share(&self, leaf: usize, object: usize) -> f32 {
        let met = self.shares.get(leaf).and_then(|shares| shares.iter().find(|share| share.0 == object));
        met.map_or(0.0, |&(_, pixels)| pixels as f32 / self.counted[leaf] as f32)
    }

    /// The share of them that are in no object.
    pub fn background(&self, leaf: usize) -> f32 {
        let taken: u32 = self.shares[leaf].iter().map(|share| share.1).sum();
        self.counted[leaf].saturating_sub(taken) as f32 / self.counted[leaf].max(1) as f32
    }

    /// The superpixels that are mostly `object`.
    pub fn snapped(&self, object: usize) -> LeafSet {
        let count = self.counted.len();
        LeafSet::of(count, (0..count).filter(|&leaf| self.share(leaf, object) > 0.5))
    }

    /// The Jaccard index of `mask` with each object.
    pub fn overlaps(&self, mask: &Mask) -> Vec<f32> {
        let (mut area, mut shared) = (0, vec![0; self.objects.len()]);
        for leaf in mask.set.iter() {
            area += self.counted[leaf] as usize;
            self.shares[leaf].iter().for_each(|&(object, pixels)| shared[object] += pixels as usize);
        }
        self.objects
            .iter()
            .zip(shared)
            .map(|(object, shared)| jaccard(shared, area, object.area) as f32)
            .collect()
    }

    /// The Jaccard index of its box with each object's.
    pub fn box_overlaps(&self, mask: &Mask) -> Vec<f32> {
        self.objects.iter().map(|object| box_overlap(mask.bounds(), object.bounds) as f32).collect()
    }

    /// The highest of `overlaps` with an object of `class`.
    pub fn best_of_class(&self, overlaps: &[f32], class: usize) -> f32 {
        let of_class = self.objects.iter().zip(overlaps).filter(|(object, _)| object.class == class);
        of_class.fold(0.0, |best, (_, &overlap)| best.max(overlap))
    }
}

/// What a network is taught to say of an overlap: 0 for a miss, 1 for a close fit, and a ramp between them.
pub(super) fn merit(overlap: f32) -> f32 {
    let (miss, fit) = (0.3, 0.9);
    ((overlap - miss) / (fit - miss)).clamp(0.0, 1.0)
}

//! Features of a region from two pathways: one sees its padded box, and the other only its foreground.

use super::lattice::Lattice;
use crate::Threads;
use crate::algo::dense::Dense;
use crate::algo::vectors::add_scaled;
use crate::kernels::Activation::Relu;
use crate::kernels::simd::dispatch;
use crate::proposals::Mask;
use crate::proposals::cues::{Appearance, COMPONENTS};

/// The layout of a box is the mean of its leading components in each cell of this grid.
const GRID: usize = 3;
const CELL_COMPONENTS: usize = 32;
/// The inputs of a pathway: the mean of every component, and then the layout.
pub(crate) const POOLED: usize = COMPONENTS + GRID * GRID * CELL_COMPONENTS;
/// The outputs of a pathway.
pub(crate) const HIDDEN: usize = 192;
/// The features of a region.
pub(crate) const FEATURES: usize = 2 * HIDDEN;
/// Masks that one job pools.
const JOB: usize = 16;

/// The networks of the box and of the region.
pub(crate) struct Pathways(pub [Dense; 2]);

impl Pathways {
    /// `[mask, FEATURES]`.
    pub fn features(&self, appearance: &Appearance, masks: &[Mask], threads: &Threads) -> Vec<f32> {
        self.apply(&pooled(appearance, masks, threads), threads)
    }

    /// `[mask, FEATURES]`, from what [`pooled`] gives.
    pub fn apply(&self, pooled: &[Vec<f32>; 2], threads: &Threads) -> Vec<f32> {
        let [boxes, regions] = [0, 1].map(|pathway| self.0[pathway].apply(&pooled[pathway], Relu, threads));
        boxes.chunks(HIDDEN).zip(regions.chunks(HIDDEN)).flat_map(<[_; 2]>::from).collect::<Vec<_>>().concat()
    }
}

/// The inputs of the box pathway and of the region pathway, each `[mask, POOLED]`.
///
/// Components have a mean of 0, so leaving the background out of a cell's sum sets it to the mean.
pub(crate) fn pooled(appearance: &Appearance, masks: &[Mask], threads: &Threads) -> [Vec<f32>; 2] {
    let [mut boxes, mut regions] = [(); 2].map(|()| vec![0.0; masks.len() * POOLED]);
    let jobs = boxes.chunks_mut(JOB * POOLED).zip(regions.chunks_mut(JOB * POOLED)).zip(masks.chunks(JOB));
    threads.for_each(jobs, |((boxes, regions), masks)| {
        for ((of_box, of_region), mask) in boxes.chunks_mut(POOLED).zip(regions.chunks_mut(POOLED)).zip(masks)
        {
            let lattice = Lattice::new(&appearance.superpixels, mask);
            dispatch!(|simd| pool(appearance, mask, &lattice, of_box, of_region));
        }
    });
    [boxes, regions]
}

#[inline(always)]
fn pool(appearance: &Appearance, mask: &Mask, lattice: &Lattice, of_box: &mut [f32], of_region: &mut [f32]) {
    let leaves = &appearance.superpixels.leaves;
    let mut shares = vec![0.0; leaves.len()];
    for (leaf, cell) in lattice.cells::<GRID>().filter(|&(leaf, _)| leaf < leaves.len()) {
        let (start, components) =
            (COMPONENTS + cell * CELL_COMPONENTS, &appearance.own(leaf)[..CELL_COMPONENTS]);
        shares[leaf] += Lattice::share(1);
        add_scaled(&mut of_box[start..], Lattice::share(GRID), components);
        if mask.set.contains(leaf) {
            add_scaled(&mut of_region[start..], Lattice::share(GRID), components);
        }
    }
    for (leaf, &share) in shares.iter().enumerate().filter(|(_, share)| **share > 0.0) {
        add_scaled(of_box, share, appearance.own(leaf));
    }
    for leaf in mask.set.iter() {
        add_scaled(of_region, leaves[leaf].area as f32 / mask.area() as f32, appearance.own(leaf));
    }
}

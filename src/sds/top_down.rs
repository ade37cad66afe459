//! The coarse figure-ground mask that a region's features predict, and its projection onto superpixels.

use super::lattice::{Lattice, PADDING};
use super::pathways::FEATURES;
use crate::Threads;
use crate::algo::dense::Dense;
use crate::algo::mlp::sigmoid;
use crate::kernels::Activation::Identity;
use crate::proposals::Mask;
use crate::proposals::superpixels::Superpixels;

const GRID: usize = 10;
/// The cells of a coarse mask.
pub(crate) const CELLS: usize = GRID * GRID;
/// What it is predicted from: the region's features, and its own mask on the grid.
pub(crate) const COARSE_INPUTS: usize = FEATURES + CELLS;
/// What the superpixel classifier sees: the projected mask, and whether the superpixel is in the region.
pub(crate) const TOP_DOWN_FEATURES: usize = 2;

/// The mean of `value`, given for each superpixel, in each cell over the padded box.
pub(crate) fn discretise(lattice: &Lattice, value: impl Fn(usize) -> f32) -> [f32; CELLS] {
    let mut cells = [0.0; CELLS];
    lattice.cells::<GRID>().for_each(|(leaf, cell)| cells[cell] += Lattice::share(GRID) * value(leaf));
    cells
}

/// A row of [`COARSE_INPUTS`].
pub(crate) fn coarse_inputs(lattice: &Lattice, mask: &Mask, features: &[f32]) -> Vec<f32> {
    [features, &discretise(lattice, |leaf| f32::from(mask.set.contains(leaf))).map(|share| 4.0 * share - 2.0)]
        .concat()
}

/// For each superpixel, the mean over it of the coarse mask that `classifiers` predict, which is 0 outside the box.
pub(crate) fn projected_mask(
    classifiers: &Dense,
    superpixels: &Superpixels,
    mask: &Mask,
    features: &[f32],
) -> Vec<f32> {
    let lattice = Lattice::new(superpixels, mask);
    let logits = classifiers.apply(&coarse_inputs(&lattice, mask, features), Identity, &Threads::single());
    let coarse: Vec<f32> = logits.into_iter().map(sigmoid).collect();
    let mut sums = vec![(0.0, 0.0); superpixels.count()];
    for (leaf, cell) in lattice.cells::<GRID>().filter(|&(leaf, _)| leaf < superpixels.count()) {
        sums[leaf] = (sums[leaf].0 + coarse[cell], sums[leaf].1 + 1.0);
    }
    let padded = mask.padded_box(PADDING);
    let projected = superpixels.leaves.iter().zip(sums).map(|(leaf, (sum, samples))| {
        let corners = leaf.corners.map(|at| at as f32);
        let within = [0, 1].map(|axis| {
            let shared = corners[axis + 2].min(padded[axis + 2]) - corners[axis].max(padded[axis]);
            shared.max(0.0) / (corners[axis + 2] - corners[axis])
        });
        // A superpixel that fell between the samples takes the cell of its centre.
        let [x, y] = [0, 1].map(|axis| {
            let along = (leaf.centre[axis] - padded[axis]) / (padded[axis + 2] - padded[axis]);
            ((along * GRID as f32) as usize).min(GRID - 1)
        });
        within[0] * within[1] * if samples > 0.0 { sum / samples } else { coarse[y * GRID + x] }
    });
    projected.collect()
}

/// The superpixels that the coarse mask or the region reaches, and their rows of [`TOP_DOWN_FEATURES`].
pub(crate) fn top_down_features(mask: &Mask, projected: &[f32]) -> (Vec<usize>, Vec<f32>) {
    let leaves: Vec<_> =
        (0..projected.len()).filter(|&leaf| projected[leaf] > 0.0 || mask.set.contains(leaf)).collect();
    let rows =
        leaves.iter().flat_map(|&leaf| [projected[leaf], f32::from(mask.set.contains(leaf))]).collect();
    (leaves, rows)
}

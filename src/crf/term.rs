use super::lattice::Lattice;
use super::rows::{Layout, Stencil, WEIGHT_UNIT};
use super::table::Table;
use super::tiling::{GROUP, Group, STRIP, Tile};
use super::{Compatibility, Normalization};
use crate::{Result, Threads};

/// A kernel, ready to pass messages.
pub(super) struct Term {
    pub lattice: Lattice,
    pub compatibility: Compatibility,
    /// The factor on every message.
    gain: f32,
    normalization: Normalization,
    /// The normalising factor of each point.
    scales: Option<Table<Group<f32>>>,
}

/// An end of a message.
#[derive(Clone, Copy)]
pub(super) enum End {
    Sender,
    Receiver,
}

impl Term {
    pub fn new(
        lattice: Lattice,
        kernel: &super::Kernel<'_>,
        tiles: &[Tile],
        threads: &Threads,
    ) -> Result<Self> {
        let normalization = kernel.normalization;
        let scales = match normalization {
            Normalization::None => None,
            Normalization::Before | Normalization::After => Some(scales(&lattice, tiles, false, threads)?),
            Normalization::Symmetric => Some(scales(&lattice, tiles, true, threads)?),
        };
        let (gain, compatibility) = (kernel.weight * lattice.gain(), kernel.compatibility.clone());
        Ok(Self { lattice, compatibility, gain, normalization, scales })
    }

    /// Ties the points of `tile` to the lattice, with the factors of one `end` of their messages.
    pub fn stencil(&self, end: End, tile: &Tile) -> Stencil<'_> {
        let (gain, unscaled) = match end {
            End::Sender => (1.0, Normalization::After),
            End::Receiver => (self.gain, Normalization::Before),
        };
        let scales = self.scales.as_ref().filter(|_| self.normalization != unscaled);
        let scales = scales.map(|scales| &scales[tile.groups.clone()]);
        Stencil::new(self.lattice.corners(tile), self.lattice.corners_per_point(), scales, gain)
    }
}

/// The inverse of each point's total similarity, or the `root` of that. The total is what filtering ones gives.
fn scales(lattice: &Lattice, tiles: &[Tile], root: bool, threads: &Threads) -> Result<Table<Group<f32>>> {
    let (layout, per_point) = (Layout::SCALAR, lattice.corners_per_point());
    let [mut sums, mut values] = lattice.tables(&layout)?;
    threads.for_each(tiles.iter().zip(lattice.shares(&mut sums, &layout)), |(tile, sums)| {
        // Neighbouring points add to the same vertices and wait for each other, which is shorter with integers.
        let mut weight_sums = vec![0; sums.len()];
        for [vertices, weights] in lattice.corners(tile) {
            for point in 0..GROUP {
                weight_sums[usize::from(vertices[point])] += i32::from(weights[point]);
            }
        }
        for (sum, weights) in sums.iter_mut().zip(weight_sums) {
            *sum = weights as f32 / WEIGHT_UNIT as f32;
        }
    });
    lattice.blur(&mut sums, &mut values, &layout, threads);

    let group_counts = || tiles.iter().map(|tile| tile.groups.len());
    let mut scales = Table::<Group<f32>>::zeroed(group_counts().sum())?;
    let jobs = lattice.patches().iter().zip(tiles).zip(scales.split(group_counts()));
    threads.for_each(jobs, |((patch, tile), scales)| {
        let mut local = vec![0.0; patch.vertex_count()];
        layout.gather(&values, patch.vertices(), &mut local);
        let stencil = Stencil::new(lattice.corners(tile), per_point, None, lattice.gain());
        let mut links = [(stencil, &mut local[..])];
        for (block, totals) in scales.as_flattened_mut().chunks_mut(STRIP).enumerate() {
            // Reading an untouched page and then writing it would fault twice.
            totals.fill(0.0);
            layout.slice(&mut links, block * STRIP / GROUP, totals);
        }
        for total in scales.as_flattened_mut() {
            // A point is similar to itself, so only those that fill up a group have a total of 0.
            let inverse = if *total > 0.0 { 1.0 / *total } else { 0.0 };
            *total = if root { inverse.sqrt() } else { inverse };
        }
    });
    Ok(scales)
}

use std::ops::Range;

use super::lattice::Lattice;
use super::rows::Layout;
use super::tiling::{STRIP, Tile};
use super::{Compatibility, Normalization};
use crate::{Result, Threads};

/// A kernel, ready to pass messages.
pub(super) struct Term {
    pub lattice: Lattice,
    pub compatibility: Compatibility,
    /// The factor on every message.
    pub gain: f32,
    normalization: Normalization,
    /// For each tile, the normalising factor of each point.
    scales: Vec<Vec<f32>>,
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
            Normalization::None => Vec::new(),
            Normalization::Before | Normalization::After => scales(&lattice, tiles, false, threads)?,
            Normalization::Symmetric => scales(&lattice, tiles, true, threads)?,
        };
        let (gain, compatibility) = (kernel.weight * lattice.gain(), kernel.compatibility.clone());
        Ok(Self { lattice, compatibility, gain, normalization, scales })
    }

    /// The factors at one end of the messages of at most a strip of the points of a tile.
    pub fn scales(&self, end: End, tile: usize, points: Range<usize>) -> &[f32] {
        match (self.normalization, end) {
            (Normalization::Symmetric, _)
            | (Normalization::Before, End::Sender)
            | (Normalization::After, End::Receiver) => &self.scales[tile][points],
            _ => &ONES[..points.len()],
        }
    }
}

static ONES: [f32; STRIP] = [1.0; STRIP];

/// The inverse of each point's total similarity, or the `root` of that. The total is what filtering ones gives.
fn scales(lattice: &Lattice, tiles: &[Tile], root: bool, threads: &Threads) -> Result<Vec<Vec<f32>>> {
    let layout = Layout::SCALAR;
    let [mut sums, mut values] = lattice.tables(&layout)?;
    let patches = || lattice.patches().iter().zip(tiles);
    threads.for_each(patches().zip(lattice.shares(&mut sums, &layout)), |((patch, tile), sums)| {
        for corner in patch.corners(0..tile.len) {
            sums[corner.vertex as usize] += corner.weight;
        }
    });
    lattice.blur(&mut sums, &mut values, &layout, threads);
    Ok(threads.map(patches(), |(patch, tile)| {
        let mut local = vec![0.0; patch.vertex_count()];
        layout.gather(&values, patch.vertices(), &mut local);
        let mut totals = vec![0.0; tile.len];
        for (start, totals) in (0..).step_by(STRIP).zip(totals.chunks_mut(STRIP)) {
            let corners = patch.corners(start..start + totals.len());
            layout.slice(&local, corners, &ONES[..totals.len()], lattice.gain(), totals);
            // A point is similar to itself, so no total is 0.
            for total in totals {
                *total = 1.0 / if root { total.sqrt() } else { *total };
            }
        }
        totals
    }))
}

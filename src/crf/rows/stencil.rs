use crate::crf::prefetch::prefetch;
use crate::crf::tiling::{GROUP, Group, STRIP};

/// One corner of the simplices of a group of points: the rows of the vertices in their patch, and their weights.
/// Sixteen bits each, since every update has to fetch all corners from memory.
pub type Corner = [Group<u16>; 2];

/// The weights of a point's corners add up to this.
pub const WEIGHT_UNIT: u32 = 1 << 15;

/// A [`Corner`] with its final weights.
pub(super) type Unpacked = (Group<u16>, Group<f32>);

/// How the points of one tile are tied to one lattice.
#[derive(Default)]
pub struct Stencil<'a> {
    /// `[group, corner]`.
    corners: &'a [Corner],
    per_point: usize,
    scales: Option<&'a [Group<f32>]>,
    gain: f32,
    /// The corners of the current block.
    unpacked: Vec<Unpacked>,
}

impl<'a> Stencil<'a> {
    /// The weights are multiplied by their point's scale and by `gain`.
    pub fn new(corners: &'a [Corner], per_point: usize, scales: Option<&'a [Group<f32>]>, gain: f32) -> Self {
        Self { corners, per_point, scales, gain: gain / WEIGHT_UNIT as f32, unpacked: Vec::new() }
    }

    /// Makes `count` groups from the number `first` on the current block. Weights are divided by their point's total.
    #[inline(always)]
    pub(super) fn unpack(&mut self, first: usize, count: usize, totals: Option<&[Group<f32>]>) {
        self.unpacked.resize(count * self.per_point, Unpacked::default());
        let corners = self.corners[first * self.per_point..].chunks_exact(self.per_point);
        for (group, (unpacked, corners)) in
            self.unpacked.chunks_exact_mut(self.per_point).zip(corners).enumerate()
        {
            let mut factors = self.scales.map_or([1.0; GROUP], |scales| scales[first + group]);
            for point in 0..GROUP {
                factors[point] *= totals.map_or(self.gain, |totals| self.gain / totals[group][point]);
            }
            for (unpacked, &[vertices, weights]) in unpacked.iter_mut().zip(corners) {
                let mut full = factors;
                for point in 0..GROUP {
                    full[point] *= f32::from(weights[point]);
                }
                *unpacked = (vertices, full);
            }
        }
    }

    /// The corners of the group with this number in the current block.
    #[inline(always)]
    pub(super) fn group(&self, group: usize) -> &[Unpacked] {
        &self.unpacked[group * self.per_point..][..self.per_point]
    }

    /// Asks the processor for what lies a strip beyond the group with this number in the tile.
    #[inline(always)]
    pub(super) fn prefetch_after(&self, group: usize) {
        let ahead = group + STRIP / GROUP;
        // A cache line holds two corners.
        for pair in 0..self.per_point.div_ceil(2) {
            prefetch(self.corners.as_ptr().wrapping_add(ahead * self.per_point + 2 * pair));
        }
        if let Some(scales) = self.scales {
            prefetch(scales.as_ptr().wrapping_add(ahead));
        }
    }
}

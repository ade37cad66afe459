//! The two factors of a matrix product, in the layouts that the product reads.

use std::ops::Range;

use pulp::{Arch, Simd};

use super::buffer::Aligned;
use super::lanes::{self, for_lanes};
use super::simd::{self, dispatch};

/// Positions in a slice, along with the largest of them.
pub(super) struct Offsets {
    all: Vec<usize>,
    largest: usize,
}

impl Offsets {
    /// `0, stride, 2 * stride, …`
    pub(super) fn strided(count: usize, stride: usize) -> Self {
        Self::grid([0], count, stride)
    }

    /// One strided run from each of the starts.
    pub(super) fn grid(starts: impl IntoIterator<Item = usize>, count: usize, stride: usize) -> Self {
        let (mut all, mut largest) = (Vec::new(), 0);
        for start in starts {
            all.extend((0..count).map(|index| start + index * stride));
            largest = largest.max(start + count.saturating_sub(1) * stride);
        }
        Self { all, largest }
    }

    #[inline]
    pub(super) fn all(&self) -> &[usize] {
        &self.all
    }
}

/// A left factor that is read in place: its entry `(i, k)` is `values[rows[i] + columns[k]]`.
#[derive(Clone, Copy)]
pub(super) struct Gathered<'a> {
    pub(super) values: &'a [f32],
    pub(super) rows: &'a Offsets,
    pub(super) columns: &'a Offsets,
}

impl Gathered<'_> {
    pub(crate) fn transposed(self) -> Self {
        Self { values: self.values, rows: self.columns, columns: self.rows }
    }

    #[inline]
    pub(super) fn is_in_bounds(self) -> bool {
        self.rows.largest + self.columns.largest < self.values.len()
    }
}

/// A right factor, cut into panels of a few vectors' width that are each contiguous.
pub(super) struct Packed {
    /// The instruction set whose vectors the panels fit.
    pub(super) arch: Arch,
    pub(super) depth: usize,
    pub(super) columns: usize,
    values: Aligned,
}

impl Packed {
    /// Packs `depth` rows of `columns` values, which start `stride` apart in `matrix`.
    pub(super) fn new(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        let arch = simd::arch();
        let values = dispatch!(arch, |simd| {
            let mut values = Aligned::zeros(depth * columns.next_multiple_of(lanes::width(simd)));
            for panel in panels(simd, columns) {
                let rows = values[panel.start * depth..panel.end * depth].chunks_exact_mut(panel.len());
                for (k, to) in rows.enumerate() {
                    let from = &matrix[k * stride..][panel.start..panel.end.min(columns)];
                    for_lanes!(lanes in simd, from.len() => { lanes.store(to, lanes.load(from)) });
                }
            }
            values
        });
        Self { arch, depth, columns, values }
    }

    /// Each panel's columns, and its rows padded to whole vectors of `simd`.
    #[inline]
    pub(super) fn panels<S: Simd>(&self, simd: S) -> impl Iterator<Item = (Range<usize>, &[f32])> {
        panels(simd, self.columns).map(|padded| {
            let values = &self.values[padded.start * self.depth..padded.end * self.depth];
            (padded.start..padded.end.min(self.columns), values)
        })
    }
}

/// The columns of each panel, padded to whole vectors.
#[inline]
fn panels<S: Simd>(_: S, columns: usize) -> impl Iterator<Item = Range<usize>> {
    let (mut done, width) = (0, S::F32_LANES);
    std::iter::from_fn(move || {
        // Three vectors need 32 registers. A panel of one is the slowest, so four are cut in halves.
        let left = columns.div_ceil(width) - done;
        let (start, count) = (done, left.min(if S::REGISTER_COUNT >= 32 && left != 4 { 3 } else { 2 }));
        done += count;
        (count > 0).then_some(start * width..done * width)
    })
}

/// Fills `out` with the transpose of `rows` rows, which start `stride` apart in `matrix`.
pub(crate) fn transpose(matrix: &[f32], rows: usize, stride: usize, out: &mut [f32]) {
    const BLOCK: usize = 8;
    let columns = out.len() / rows;
    // Several rows at once, so that each column is written in runs; the last block may overlap the one before.
    for first in (0..rows).step_by(BLOCK).map(|first| first.min(rows.saturating_sub(BLOCK))) {
        let block: [&[f32]; BLOCK] =
            std::array::from_fn(|r| &matrix[(first + r).min(rows - 1) * stride..][..columns]);
        for (column, out) in (0..columns).zip(out.chunks_exact_mut(rows)) {
            let run = block.map(|row| row[column]);
            match out[first..].first_chunk_mut() {
                Some(out) => *out = run,
                None => out.copy_from_slice(&run[..rows]),
            }
        }
    }
}

//! The one matrix product behind convolutions, their gradients and attention.
#![allow(
    unsafe_code,
    reason = "bounds are checked once a product; checks in its inner loop would halve its speed"
)]

use std::ops::Range;

use pulp::{Arch, Simd};

use super::buffer::Aligned;
use super::lanes::{self, Lanes, for_lanes};
use super::simd::{self, dispatch};

/// The rows that are computed together. Jobs should take a multiple of it.
pub(super) const TILE_ROWS: usize = 8;

/// Positions in a slice, along with the largest of them.
pub(super) struct Offsets {
    all: Vec<usize>,
    largest: usize,
}

impl FromIterator<usize> for Offsets {
    fn from_iter<I: IntoIterator<Item = usize>>(offsets: I) -> Self {
        let offsets = offsets.into_iter();
        let mut all = Vec::with_capacity(offsets.size_hint().0);
        // Internal iteration is much the faster for nested ranges.
        offsets.for_each(|offset| all.push(offset));
        Self { largest: all.iter().copied().max().unwrap_or(0), all }
    }
}

impl Offsets {
    pub(super) fn strided(count: usize, stride: usize) -> Self {
        Self {
            all: (0..count).map(|index| index * stride).collect(),
            largest: count.saturating_sub(1) * stride,
        }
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
    pub(super) fn transposed(self) -> Self {
        Self { values: self.values, rows: self.columns, columns: self.rows }
    }
}

/// A right factor, cut into panels of up to three vectors' width that are each contiguous.
pub(super) struct Packed {
    arch: Arch,
    depth: usize,
    columns: usize,
    values: Aligned,
}

impl Packed {
    /// Packs `depth` rows of `columns` values, which start `stride` apart in `matrix`.
    pub(super) fn new(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        let mut packed = Self::zeros(depth, columns);
        dispatch!(packed.arch, |simd| {
            for panel in panels(columns, lanes::width(simd)) {
                let rows =
                    packed.values[panel.start * depth..panel.end * depth].chunks_exact_mut(panel.len());
                for (k, to) in rows.enumerate() {
                    let from = &matrix[k * stride..][panel.start..panel.end.min(columns)];
                    for_lanes!(lanes in simd, from.len() => { lanes.store(to, lanes.load(from)) });
                }
            }
        });
        packed
    }

    /// Packs the matrix whose entry `(k, j)` is `entry(k, j)`.
    pub(super) fn from_fn(depth: usize, columns: usize, entry: impl Fn(usize, usize) -> f32) -> Self {
        let mut packed = Self::zeros(depth, columns);
        for panel in panels(columns, dispatch!(packed.arch, |simd| lanes::width(simd))) {
            let rows = packed.values[panel.start * depth..panel.end * depth].chunks_exact_mut(panel.len());
            for (k, row) in rows.enumerate() {
                row.iter_mut().zip(panel.start..columns).for_each(|(to, j)| *to = entry(k, j));
            }
        }
        packed
    }

    fn zeros(depth: usize, columns: usize) -> Self {
        let arch = simd::arch();
        let width = dispatch!(arch, |simd| lanes::width(simd));
        Self { arch, depth, columns, values: Aligned::zeros(depth * columns.next_multiple_of(width)) }
    }
}

/// The columns of each panel, padded to whole vectors.
#[inline]
fn panels(columns: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    let (mut done, vectors) = (0, columns.div_ceil(width));
    std::iter::from_fn(move || {
        // A panel of one vector is the slowest, so four are cut in halves.
        let (start, count) = (done, if vectors - done == 4 { 2 } else { (vectors - done).min(3) });
        done += count;
        (count > 0).then_some(start * width..done * width)
    })
}

/// What a product is added to before it is stored.
#[derive(Clone, Copy)]
pub(super) enum Onto<'a> {
    Zero,
    /// The same row for every row of the product.
    Bias(&'a [f32]),
    /// The values that it replaces.
    Output,
}

/// Stores `onto + left × right` in the rows of `out`, which start `stride` apart.
pub(super) fn multiply(left: Gathered<'_>, right: &Packed, onto: Onto<'_>, out: &mut [f32], stride: usize) {
    assert!(left.rows.largest + left.columns.largest < left.values.len());
    assert_eq!(left.columns.all.len(), right.depth);
    assert!((left.rows.all.len() - 1) * stride + right.columns <= out.len());
    dispatch!(right.arch, |simd| multiply_panels(simd, left, right, onto, out, stride));
}

#[inline(always)]
fn multiply_panels<S: Simd>(
    simd: S,
    left: Gathered<'_>,
    right: &Packed,
    onto: Onto<'_>,
    out: &mut [f32],
    stride: usize,
) {
    for padded in panels(right.columns, S::F32_LANES) {
        let values = &right.values[padded.start * right.depth..padded.end * right.depth];
        let panel =
            Panel { simd, left, values, columns: padded.start..padded.end.min(right.columns), onto, stride };
        // SAFETY: `multiply` checked the bounds, and the vector counts match the panel.
        unsafe {
            match padded.len() / S::F32_LANES {
                1 => panel.multiply::<TILE_ROWS, 1>(out),
                2 if S::REGISTER_COUNT >= 32 => panel.multiply::<TILE_ROWS, 2>(out),
                _ if S::REGISTER_COUNT >= 32 => panel.multiply::<TILE_ROWS, 3>(out),
                2 => panel.multiply::<6, 2>(out),
                _ => panel.multiply::<4, 3>(out),
            }
        }
    }
}

/// The product of the whole left factor with one panel of the right one.
struct Panel<'a, S> {
    simd: S,
    left: Gathered<'a>,
    values: &'a [f32],
    columns: Range<usize>,
    onto: Onto<'a>,
    stride: usize,
}

impl<S: Simd> Panel<'_, S> {
    /// Works in tiles of `ROWS × VECTORS` sums, which stay in registers.
    ///
    /// # Safety
    /// The left factor's entries and the product's must lie within their slices, and the panel be `VECTORS` wide.
    #[inline(always)]
    unsafe fn multiply<const ROWS: usize, const VECTORS: usize>(&self, out: &mut [f32]) {
        let (simd, left) = (self.simd, self.left);
        let lanes = |v: usize| {
            let start = self.columns.start + v * S::F32_LANES;
            Lanes::new(simd, start, if v + 1 < VECTORS { S::F32_LANES } else { self.columns.end - start })
        };
        let panel = S::as_simd_f32s(self.values).0.as_chunks::<VECTORS>().0;
        let mut bias = [simd.splat_f32s(0.0); VECTORS];
        if let Onto::Bias(values) = self.onto {
            for (v, bias) in bias.iter_mut().enumerate() {
                *bias = lanes(v).load(values);
            }
        }
        for (tile, starts) in left.rows.all.chunks(ROWS).enumerate() {
            // A short tile repeats its last row, and drops the repeats' sums.
            let mut rows = [left.values.as_ptr(); ROWS];
            for (r, row) in rows.iter_mut().enumerate() {
                *row = row.wrapping_add(starts[r.min(starts.len() - 1)]);
            }
            let mut sums = [bias; ROWS];
            for (&column, right) in left.columns.all.iter().zip(panel) {
                for r in 0..ROWS {
                    // SAFETY: this is an entry of the left factor.
                    let entry = simd.splat_f32s(unsafe { *rows[r].add(column) });
                    for v in 0..VECTORS {
                        sums[r][v] = simd.mul_add_e_f32s(entry, right[v], sums[r][v]);
                    }
                }
            }
            for (r, sums) in sums.into_iter().enumerate() {
                if r < starts.len() {
                    for (v, mut sum) in sums.into_iter().enumerate() {
                        // SAFETY: these are entries of the product.
                        unsafe {
                            let to = out.as_mut_ptr().add((tile * ROWS + r) * self.stride + lanes(v).start);
                            if let Onto::Output = self.onto {
                                sum = simd.add_f32s(sum, lanes(v).read(to));
                            }
                            lanes(v).write(to, sum);
                        }
                    }
                }
            }
        }
    }
}

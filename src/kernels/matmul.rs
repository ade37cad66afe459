//! The one matrix product behind convolutions, their gradients and attention.
#![allow(
    unsafe_code,
    reason = "bounds are checked once a product; checks in its inner loop would halve its speed"
)]

use std::ops::Range;

use pulp::Simd;

use super::Activation;
use super::lanes::Lanes;
use super::packed::{Gathered, Packed};
use super::simd::{dispatch, unrolled};

/// The rows that are computed together. Jobs should take a multiple of it.
pub(super) const TILE_ROWS: usize = 8;

/// Where a product goes: `values = activation(product + bias + addend)`.
pub(super) struct Output<'a> {
    pub(super) values: &'a mut [f32],
    /// The distance between the starts of rows, in `values` and in the addend.
    pub(super) stride: usize,
    pub(super) bias: Option<&'a [f32]>,
    pub(super) addend: Addend<'a>,
    pub(super) activation: Activation,
}

/// A matrix that is added to a product.
#[derive(Clone, Copy)]
pub(super) enum Addend<'a> {
    Zero,
    Other(&'a [f32]),
    /// The values that the result replaces.
    Previous,
}

impl<'a> Output<'a> {
    /// For the bare product.
    pub(super) fn new(values: &'a mut [f32], stride: usize) -> Self {
        Self { values, stride, bias: None, addend: Addend::Zero, activation: Activation::Identity }
    }
}

/// A left factor, and how its entries multiply. Whatever they hold, entries and sums travel as `f32` bits.
///
/// # Safety
/// If `has_depth(depth)`, then `row(i)` must be readable at `columns()`, for each `i` below `rows()`.
pub(super) unsafe trait Left<S: Simd>: Copy {
    fn has_depth(self, depth: usize) -> bool;
    fn rows(self) -> usize;
    fn row(self, index: usize) -> *const f32;
    fn columns(self) -> impl Iterator<Item = usize>;
    fn multiply_add(simd: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s;

    /// What a sum is worth in some columns of the product.
    fn units(self, simd: S, columns: Lanes<S>) -> S::f32s;

    /// `bias` plus the numbers that these sums stand for.
    ///
    /// # Safety
    /// `row` must be one of this factor's rows.
    unsafe fn value(self, simd: S, sums: S::f32s, row: *const f32, units: S::f32s, bias: S::f32s) -> S::f32s;
}

// SAFETY: `is_in_bounds` checks the largest of the sums of a row's and a column's offset.
unsafe impl<S: Simd> Left<S> for Gathered<'_> {
    #[inline(always)]
    fn has_depth(self, depth: usize) -> bool {
        self.is_in_bounds() && self.columns.all().len() == depth
    }

    #[inline(always)]
    fn rows(self) -> usize {
        self.rows.all().len()
    }

    #[inline(always)]
    fn row(self, index: usize) -> *const f32 {
        self.values.as_ptr().wrapping_add(self.rows.all()[index])
    }

    #[inline(always)]
    fn columns(self) -> impl Iterator<Item = usize> {
        self.columns.all().iter().copied()
    }

    #[inline(always)]
    fn multiply_add(simd: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(left, right, sum)
    }

    #[inline(always)]
    fn units(self, simd: S, _: Lanes<S>) -> S::f32s {
        simd.splat_f32s(1.0)
    }

    #[inline(always)]
    unsafe fn value(self, simd: S, sums: S::f32s, _: *const f32, _: S::f32s, bias: S::f32s) -> S::f32s {
        simd.add_f32s(sums, bias)
    }
}

/// `left × right` in single precision. Each sum runs in the order of the columns of `left`.
pub(super) fn multiply(left: Gathered<'_>, right: &Packed, out: Output<'_>) {
    dispatch!(right.arch, |simd| multiply_with(simd, left, right, out));
}

/// `left × right` in any arithmetic; `simd` is the set that `right` was packed for.
#[inline(always)]
pub(super) fn multiply_with<S: Simd>(simd: S, left: impl Left<S>, right: &Packed, mut out: Output<'_>) {
    assert!(left.has_depth(right.depth) && left.rows() > 0);
    let extent = (left.rows() - 1) * out.stride + right.columns;
    assert!(
        extent <= out.values.len() && !matches!(out.addend, Addend::Other(other) if other.len() < extent)
    );
    for (columns, values) in right.panels(simd) {
        let vectors = columns.len().div_ceil(S::F32_LANES);
        let panel = Panel { simd, left, values, columns };
        // SAFETY: the bounds are checked above, and each arm takes panels of its own width.
        unsafe {
            match vectors {
                1 => panel.multiply::<TILE_ROWS, 1>(&mut out),
                _ if const { S::REGISTER_COUNT < 32 } => panel.multiply::<6, 2>(&mut out),
                2 => panel.multiply::<TILE_ROWS, 2>(&mut out),
                _ => panel.multiply::<TILE_ROWS, 3>(&mut out),
            }
        }
    }
}

/// The product of the whole left factor with one panel of the right one.
struct Panel<'a, S, L> {
    simd: S,
    left: L,
    values: &'a [f32],
    columns: Range<usize>,
}

impl<S: Simd, L: Left<S>> Panel<'_, S, L> {
    /// # Safety
    /// The left factor must have the panel's depth, the output and its addend lie within their slices, and the
    /// panel be `VECTORS` wide.
    #[inline(always)]
    unsafe fn multiply<const ROWS: usize, const VECTORS: usize>(&self, out: &mut Output<'_>) {
        // One row that is left over is quicker alone than in a tile.
        let rows = self.left.rows();
        let tiled = rows - usize::from(rows % ROWS == 1);
        // SAFETY: the caller vouches for both.
        unsafe {
            self.tiles::<ROWS, VECTORS>(0..tiled, out);
            if tiled < rows {
                self.tiles::<1, VECTORS>(tiled..rows, out);
            }
        }
    }

    /// Computes some of the rows in tiles of `ROWS × VECTORS` sums, which stay in registers.
    ///
    /// # Safety
    /// As [`Self::multiply`].
    #[inline(always)]
    unsafe fn tiles<const ROWS: usize, const VECTORS: usize>(
        &self,
        part: Range<usize>,
        out: &mut Output<'_>,
    ) {
        let (simd, left, zero) = (self.simd, self.left, self.simd.splat_f32s(0.0));
        let panel = S::as_simd_f32s(self.values).0.as_chunks::<VECTORS>().0;
        let mut lanes = [Lanes::new(simd, 0, 0); VECTORS];
        let (mut bias, mut units) = ([zero; VECTORS], [zero; VECTORS]);
        for v in 0..VECTORS {
            let start = self.columns.start + v * S::F32_LANES;
            let count = if v + 1 < VECTORS { S::F32_LANES } else { self.columns.end - start };
            lanes[v] = Lanes::new(simd, start, count);
            units[v] = left.units(simd, lanes[v]);
            if let Some(values) = out.bias {
                bias[v] = lanes[v].load(values);
            }
        }
        let (target, stride, activation) = (out.values.as_mut_ptr(), out.stride, out.activation);
        let addend = match out.addend {
            Addend::Zero => None,
            Addend::Other(other) => Some(other.as_ptr()),
            Addend::Previous => Some(target.cast_const()),
        };
        // The identity and ReLU share their code, as a maximum.
        let floor = simd.splat_f32s(if activation == Activation::Relu { 0.0 } else { f32::NEG_INFINITY });
        for first in part.clone().step_by(ROWS) {
            // A short tile repeats its last row, and drops the repeats' sums.
            let count = (part.end - first).min(ROWS);
            let mut rows = [std::ptr::null(); ROWS];
            for (r, row) in rows.iter_mut().enumerate() {
                *row = left.row(first + r.min(count - 1));
            }
            let mut sums = [[zero; VECTORS]; ROWS];
            for (column, right) in left.columns().zip(panel) {
                for r in 0..ROWS {
                    // SAFETY: this is an entry of the left factor.
                    let entry = simd.splat_f32s(unsafe { *rows[r].add(column) });
                    for v in 0..VECTORS {
                        sums[r][v] = L::multiply_add(simd, entry, right[v], sums[r][v]);
                    }
                }
            }
            macro_rules! store_row {
                ($r:expr, $sums:expr, |$row:ident| $activate:expr) => {{
                    let (mut $row, start) = ($sums, (first + $r) * stride);
                    for v in 0..VECTORS {
                        // SAFETY: this is a row of the left factor.
                        $row[v] = unsafe { left.value(simd, $row[v], rows[$r], units[v], bias[v]) };
                    }
                    if let Some(addend) = addend {
                        for v in 0..VECTORS {
                            // SAFETY: these are entries of the addend.
                            $row[v] = simd.add_f32s($row[v], unsafe { lanes[v].read(addend.add(start)) });
                        }
                    }
                    $activate;
                    for v in 0..VECTORS {
                        // SAFETY: these are entries of the output.
                        unsafe { lanes[v].write(target.add(start), $row[v]) };
                    }
                }};
            }
            // With a short activation, a whole tile goes straight from the registers.
            match activation {
                Activation::Identity | Activation::Relu if count == ROWS => {
                    unrolled!(r in ROWS => store_row!(r, sums[r], |row| for value in &mut row {
                        *value = simd.max_f32s(floor, *value);
                    }));
                }
                Activation::HardSwish if count == ROWS => {
                    unrolled!(r in ROWS => store_row!(r, sums[r], |row| Activation::HardSwish.apply(simd, &mut row)));
                }
                _ => {
                    for (r, sums) in (0..count).zip(sums) {
                        store_row!(r, sums, |row| activation.apply(simd, &mut row));
                    }
                }
            }
        }
    }
}

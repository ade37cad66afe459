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
use super::simd::dispatch;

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

/// How the entries of the factors are multiplied. Whatever they hold, entries and sums travel as `f32` bits.
pub(super) trait Arithmetic<S: Simd>: Copy {
    fn multiply_add(self, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s;

    /// The numbers that the sums for one row and some columns stand for.
    fn value(self, sum: S::f32s, row: usize, columns: Lanes<S>) -> S::f32s;
}

#[derive(Clone, Copy)]
struct Float<S>(S);

impl<S: Simd> Arithmetic<S> for Float<S> {
    #[inline(always)]
    fn multiply_add(self, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        self.0.mul_add_e_f32s(left, right, sum)
    }

    #[inline(always)]
    fn value(self, sum: S::f32s, _: usize, _: Lanes<S>) -> S::f32s {
        sum
    }
}

/// `left × right` in single precision. Each sum runs in the order of the columns of `left`.
pub(super) fn multiply(left: Gathered<'_>, right: &Packed, out: Output<'_>) {
    dispatch!(right.arch, |simd| multiply_with(simd, Float(simd), left, right, out));
}

/// `left × right` in any arithmetic; `simd` is the set that `right` was packed for.
#[inline(always)]
pub(super) fn multiply_with<S: Simd>(
    simd: S,
    arithmetic: impl Arithmetic<S>,
    left: Gathered<'_>,
    right: &Packed,
    mut out: Output<'_>,
) {
    assert!(left.is_in_bounds() && left.columns.all().len() == right.depth);
    let extent = (left.rows.all().len() - 1) * out.stride + right.columns;
    assert!(
        extent <= out.values.len() && !matches!(out.addend, Addend::Other(other) if other.len() < extent)
    );
    for (columns, values) in right.panels(simd) {
        let vectors = columns.len().div_ceil(S::F32_LANES);
        let panel = Panel { simd, arithmetic, left, values, columns };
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
struct Panel<'a, S, A> {
    simd: S,
    arithmetic: A,
    left: Gathered<'a>,
    values: &'a [f32],
    columns: Range<usize>,
}

impl<S: Simd, A: Arithmetic<S>> Panel<'_, S, A> {
    /// Works in tiles of `ROWS × VECTORS` sums, which stay in registers.
    ///
    /// # Safety
    /// The entries of the left factor, the output and its addend must lie within their slices, and the panel be
    /// `VECTORS` wide.
    #[inline(always)]
    unsafe fn multiply<const ROWS: usize, const VECTORS: usize>(&self, out: &mut Output<'_>) {
        let (simd, left, zero) = (self.simd, self.left, self.simd.splat_f32s(0.0));
        let panel = S::as_simd_f32s(self.values).0.as_chunks::<VECTORS>().0;
        let mut lanes = [Lanes::new(simd, 0, 0); VECTORS];
        let mut bias = [zero; VECTORS];
        for v in 0..VECTORS {
            let start = self.columns.start + v * S::F32_LANES;
            lanes[v] = Lanes::new(
                simd,
                start,
                if v + 1 < VECTORS { S::F32_LANES } else { self.columns.end - start },
            );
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
        for (tile, starts) in left.rows.all().chunks(ROWS).enumerate() {
            // A short tile repeats its last row, and drops the repeats' sums.
            let mut rows = [left.values.as_ptr(); ROWS];
            for (r, row) in rows.iter_mut().enumerate() {
                *row = row.wrapping_add(starts[r.min(starts.len() - 1)]);
            }
            let mut sums = [[zero; VECTORS]; ROWS];
            for (&column, right) in left.columns.all().iter().zip(panel) {
                for r in 0..ROWS {
                    // SAFETY: this is an entry of the left factor.
                    let entry = simd.splat_f32s(unsafe { *rows[r].add(column) });
                    for v in 0..VECTORS {
                        sums[r][v] = self.arithmetic.multiply_add(entry, right[v], sums[r][v]);
                    }
                }
            }
            for (row, mut sums) in (tile * ROWS..tile * ROWS + starts.len()).zip(sums) {
                for v in 0..VECTORS {
                    sums[v] = simd.add_f32s(self.arithmetic.value(sums[v], row, lanes[v]), bias[v]);
                }
                if let Some(addend) = addend {
                    for v in 0..VECTORS {
                        // SAFETY: these are entries of the addend.
                        sums[v] = simd.add_f32s(sums[v], unsafe { lanes[v].read(addend.add(row * stride)) });
                    }
                }
                activation.apply(simd, &mut sums);
                for v in 0..VECTORS {
                    // SAFETY: these are entries of the output.
                    unsafe { lanes[v].write(target.add(row * stride), sums[v]) };
                }
            }
        }
    }
}

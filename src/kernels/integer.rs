//! Matrix products in 16-bit integers, of which x86 multiplies twice as many at a time as floats.
//!
//! Each row of the left factor and each column of the right is scaled to a bounded Euclidean length and rounded. By
//! the Cauchy-Schwarz inequality no sum can then overflow 32 bits, whatever the values, and there is nothing to
//! calibrate. A sum's typical error is 1e-5 of the product of the two lengths.

use pulp::Simd;

use super::buffer::{LINE, Scratch};
use super::lanes::for_lanes;
use super::matmul::{Output, multiply};
use super::packed::{Gathered, Packed, transpose};
use super::simd::{self, dispatch};

/// The length that rows are scaled to, and the most that any entry is. It leaves room for rounding below `i16::MAX`.
const LENGTH: f32 = 32_000.0;
/// Columns are worth the search for their largest entry, which lets most of them be this many times as long.
const STRETCH: f32 = 2.05;

/// A right factor, in floats or in integers.
pub(super) struct Factor {
    packed: Packed,
    /// For integers, what one step is worth in each column.
    units: Option<Vec<f32>>,
}

/// [`Factor::exact`] or [`Factor::reduced`].
pub(super) type Packing = fn(&[f32], usize, usize, usize) -> Factor;

impl Factor {
    /// [`Packed::new`].
    pub(super) fn exact(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        Self { packed: Packed::new(matrix, depth, columns, stride), units: None }
    }

    /// Like [`Self::exact`], but in integers where this CPU and this size gain from them.
    pub(super) fn reduced(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        if !pays(depth, columns) {
            return Self::exact(matrix, depth, columns, stride);
        }
        let half = depth.div_ceil(2);
        let [mut sums, mut peaks, mut units, mut scales] = std::array::from_fn(|_| vec![0.0; columns]);
        let mut pairs = Scratch::new(half * columns);
        dispatch!(|simd| {
            for row in (0..depth).map(|k| &matrix[k * stride..][..columns]) {
                for_lanes!(lanes in simd, columns => {
                    let squares = simd.mul_f32s(lanes.load(row), lanes.load(row));
                    lanes.add(&mut sums, squares);
                    let peak = simd.max_f32s(lanes.load(&peaks), squares);
                    lanes.store(&mut peaks, peak);
                });
            }
            for (((unit, scale), sum), &peak) in units.iter_mut().zip(&mut scales).zip(&sums).zip(&peaks) {
                // Unlike `max`, this keeps a NaN.
                let squares = sum / (STRETCH * STRETCH);
                (*unit, *scale) = unit_and_scale(if peak > squares { peak } else { squares });
            }
            for (k, pairs) in pairs.chunks_exact_mut(columns).enumerate() {
                // The halves of an odd depth share the middle row, which must count once.
                let partner = depth - half + k;
                let (first, second) =
                    (&matrix[k * stride..], if partner < half { &[] } else { &matrix[partner * stride..] });
                for_lanes!(lanes in simd, columns => {
                    lanes.store(pairs, pair(simd, lanes.load(first), lanes.load_or_zero(second), lanes.load(&scales)));
                });
            }
        });
        Self { packed: Packed::new(&pairs, half, columns, columns), units: Some(units) }
    }

    /// [`Self::reduced`] for the transpose of `columns` rows of `depth` values.
    pub(super) fn reduced_transposed(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        let mut turned = Scratch::new(depth * columns);
        transpose(matrix, columns, stride, &mut turned);
        Self::reduced(&turned, depth, columns, columns)
    }

    pub(super) fn is_integer(&self) -> bool {
        self.units.is_some()
    }

    /// `left × self`. For integers, the columns of `left` must be adjacent.
    pub(super) fn multiply(&self, left: Gathered<'_>, out: Output<'_>) {
        if !self.is_integer() {
            return multiply(left, &self.packed, out);
        }
        let (rows, depth) = (left.rows.all(), left.columns.all().len());
        assert_eq!((depth.div_ceil(2), left.columns.all()[depth - 1]), (self.packed.depth, depth - 1));
        let stride = rounded_len(depth);
        let mut rounded = Scratch::new(rows.len() * stride + LINE);
        round_rows(left.values, rows, depth, &mut rounded, stride);
        self.multiply_rounded(&rounded, rows.len(), stride, out);
    }

    /// `left × self` in integers, for `rows` rows from [`round_rows`].
    pub(super) fn multiply_rounded(&self, left: &[f32], rows: usize, stride: usize, out: Output<'_>) {
        let units = self.units.as_ref().expect("the factor holds integers");
        cpu::multiply(
            Pairs { values: left, rows, stride, depth: self.packed.depth, units },
            &self.packed,
            out,
        );
    }
}

/// Whether integers suit a right factor of this size. A smaller one does not repay the rounding of the left factor.
fn pays(depth: usize, columns: usize) -> bool {
    depth >= 32 && columns >= 32 && cpu::is_faster(simd::arch())
}

/// A left factor from [`round_rows`], with the units of the right factor's columns.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
struct Pairs<'a> {
    values: &'a [f32],
    rows: usize,
    stride: usize,
    /// The pairs in a row.
    depth: usize,
    units: &'a [f32],
}

/// The room that a rounded row of `len` values takes.
pub(super) fn rounded_len(len: usize) -> usize {
    (len.div_ceil(2) + 1).next_multiple_of(LINE / 2)
}

/// Rounds the rows of `len` values at `starts`, into rows `stride` apart in `out`, which needs a [`LINE`] to spare.
///
/// A rounded row holds each value of the first half with its partner in the second, then what a step is worth.
pub(super) fn round_rows(values: &[f32], starts: &[usize], len: usize, out: &mut [f32], stride: usize) {
    let half = len.div_ceil(2);
    // Rows go in blocks, so that their roots and divisions share one vector.
    dispatch!(|simd| for (block, starts) in starts.chunks(LINE).enumerate() {
        let (mut units, mut scales) = ([0.0; LINE], [0.0; LINE]);
        for (&start, unit) in starts.iter().zip(&mut units) {
            *unit = sum_of_squares(simd, &values[start..][..len]);
        }
        for (unit, scale) in units.iter_mut().zip(&mut scales) {
            (*unit, *scale) = unit_and_scale(*unit);
        }
        for (index, &start) in starts.iter().enumerate() {
            let (row, out) = (&values[start..][..len], &mut out[(block * LINE + index) * stride..]);
            let (first, second, scale) = (&row[..half], &row[len - half..], simd.splat_f32s(scales[index]));
            for_lanes!(lanes in simd, half => {
                // Masked stores are slow with AVX2, so the last one runs over.
                lanes.whole().store(out, pair(simd, lanes.load(first), lanes.load(second), scale));
            });
            out[half] = units[index];
        }
    });
}

#[inline(always)]
fn sum_of_squares<S: Simd>(simd: S, row: &[f32]) -> f32 {
    // Two sums take turns, so that neither waits for its last addition.
    let (mut sum, mut other) = (simd.splat_f32s(0.0), simd.splat_f32s(0.0));
    for_lanes!(lanes in simd, row.len() => {
        let values = lanes.load(row);
        (sum, other) = (other, simd.mul_add_e_f32s(values, values, sum));
    });
    simd.reduce_sum_f32s(simd.add_f32s(sum, other))
}

/// For values with this sum of squares, the worth of one integer step and its reciprocal.
#[inline(always)]
fn unit_and_scale(squares: f32) -> (f32, f32) {
    // The small term keeps zeros from dividing by zero, and lets a NaN through.
    let length = (squares + 1e-24).sqrt();
    (length * LENGTH.recip(), LENGTH / length)
}

/// Scales and rounds two vectors, and puts them in the low and high halves of one's lanes.
#[inline(always)]
fn pair<S: Simd>(simd: S, low: S::f32s, high: S::f32s, scale: S::f32s) -> S::f32s {
    let rounder = simd.splat_f32s(simd::ROUNDER);
    let low = simd.transmute_u32s_f32s(simd.mul_add_e_f32s(low, scale, rounder));
    let high = simd.transmute_u32s_f32s(simd.mul_add_e_f32s(high, scale, rounder));
    let (low, high) =
        (simd.and_u32s(low, simd.splat_u32s(0xffff)), simd.mul_u32s(high, simd.splat_u32s(1 << 16)));
    simd.transmute_f32s_u32s(simd.or_u32s(low, high))
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code, reason = "pulp lacks the VNNI instructions")]
mod cpu {
    use std::arch::x86_64::_mm512_dpwssd_epi32;

    use pulp::x86::{V3, V4};
    use pulp::{Arch, Simd, cast, f32x8, f32x16};

    use super::super::lanes::Lanes;
    use super::super::matmul::{Left, multiply_with};
    use super::{Output, Packed, Pairs, dispatch};

    pub(super) fn is_faster(arch: Arch) -> bool {
        match arch {
            Arch::V4(_) => is_x86_feature_detected!("avx512vnni"),
            Arch::V3(_) => true,
            _ => false,
        }
    }

    pub(super) fn multiply(left: Pairs<'_>, right: &Packed, out: Output<'_>) {
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni,bmi1,bmi2,lzcnt")]
        fn with_vnni(simd: V4, left: Pairs<'_>, right: &Packed, out: Output<'_>) {
            multiply_with(simd, left, right, out);
        }
        assert!(is_faster(right.arch));
        match right.arch {
            // SAFETY: the assertion found VNNI, and `simd` proves the other features.
            Arch::V4(simd) => unsafe { with_vnni(simd, left, right, out) },
            Arch::V3(simd) => dispatch!(@in simd, multiply_with(simd, left, right, out)),
            _ => unreachable!(),
        }
    }

    /// Arithmetic on lanes of two 16-bit integers, with sums of 32 bits.
    trait Integers: Simd {
        fn multiply_add(self, left: Self::f32s, right: Self::f32s, sum: Self::f32s) -> Self::f32s;
        fn to_floats(self, sum: Self::f32s) -> Self::f32s;
    }

    impl Integers for V4 {
        #[inline(always)]
        fn multiply_add(self, left: f32x16, right: f32x16, sum: f32x16) -> f32x16 {
            // SAFETY: only `with_vnni` uses this arithmetic.
            cast(unsafe { _mm512_dpwssd_epi32(cast(sum), cast(left), cast(right)) })
        }

        #[inline(always)]
        fn to_floats(self, sum: f32x16) -> f32x16 {
            cast(self.avx512f._mm512_cvtepi32_ps(cast(sum)))
        }
    }

    impl Integers for V3 {
        #[inline(always)]
        fn multiply_add(self, left: f32x8, right: f32x8, sum: f32x8) -> f32x8 {
            cast(self.avx2._mm256_add_epi32(cast(sum), self.avx2._mm256_madd_epi16(cast(left), cast(right))))
        }

        #[inline(always)]
        fn to_floats(self, sum: f32x8) -> f32x8 {
            cast(self.avx._mm256_cvtepi32_ps(cast(sum)))
        }
    }

    // SAFETY: `has_depth` checks the last row's pairs and the unit after them.
    unsafe impl<S: Integers> Left<S> for Pairs<'_> {
        #[inline(always)]
        fn has_depth(self, depth: usize) -> bool {
            self.depth == depth && self.rows.saturating_sub(1) * self.stride + depth < self.values.len()
        }

        #[inline(always)]
        fn rows(self) -> usize {
            self.rows
        }

        #[inline(always)]
        fn row(self, index: usize) -> *const f32 {
            self.values.as_ptr().wrapping_add(index * self.stride)
        }

        #[inline(always)]
        fn columns(self) -> impl Iterator<Item = usize> {
            0..self.depth
        }

        #[inline(always)]
        fn multiply_add(simd: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
            simd.multiply_add(left, right, sum)
        }

        #[inline(always)]
        fn units(self, _: S, columns: Lanes<S>) -> S::f32s {
            columns.load(self.units)
        }

        #[inline(always)]
        unsafe fn value(
            self,
            simd: S,
            sums: S::f32s,
            row: *const f32,
            units: S::f32s,
            bias: S::f32s,
        ) -> S::f32s {
            // SAFETY: a row's unit follows its pairs.
            let unit = simd.splat_f32s(unsafe { *row.add(self.depth) });
            simd.mul_add_e_f32s(simd.mul_f32s(simd.to_floats(sums), unit), units, bias)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod cpu {
    use super::{Output, Packed, Pairs};

    pub(super) fn is_faster(_: pulp::Arch) -> bool {
        false
    }

    pub(super) fn multiply(_: Pairs<'_>, _: &Packed, _: Output<'_>) {
        unreachable!("factors stay in floats on this CPU");
    }
}

//! Matrix products in 16-bit integers, of which x86 multiplies twice as many at a time as floats.
//!
//! Each row of the left factor and each column of the right is scaled to a fixed Euclidean length and rounded. By
//! the Cauchy-Schwarz inequality no sum can then overflow 32 bits, whatever the values, and there is nothing to
//! calibrate. A sum's typical error is 1e-5 of the product of the two lengths.

use pulp::Simd;

use super::buffer::{LINE, Scratch, pieces};
use super::channels::{Strided, add_column_sums};
use super::lanes::for_lanes;
use super::matmul::{Output, multiply};
use super::packed::{Gathered, Offsets, Packed};
use super::simd::{self, dispatch};

/// The length that rows and columns are scaled to. It leaves room for rounding below `i16::MAX`.
const LENGTH: f32 = 32_000.0;

/// A right factor, in floats or in integers.
pub(super) struct Factor {
    packed: Packed,
    /// For integers, what one step is worth in each column.
    units: Option<Vec<f32>>,
}

impl From<Packed> for Factor {
    fn from(packed: Packed) -> Self {
        Self { packed, units: None }
    }
}

impl Factor {
    /// Like [`Packed::new`], but in integers where this CPU and this size gain from them.
    pub(super) fn reduced(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        if !pays(depth, columns) {
            return Packed::new(matrix, depth, columns, stride).into();
        }
        let half = depth / 2;
        let (mut units, mut scales) = (vec![0.0; columns], vec![0.0; columns]);
        let mut pairs = Scratch::new(half * columns);
        dispatch!(|simd| {
            for rows in pieces(0..depth, 16) {
                let block = Strided(&matrix[rows.start * stride..], stride);
                add_column_sums(simd, block, Some(block), rows.len(), &mut units);
            }
            for (unit, scale) in units.iter_mut().zip(&mut scales) {
                (*unit, *scale) = unit_and_scale(*unit);
            }
            for (k, pairs) in pairs.chunks_exact_mut(columns).enumerate() {
                let (first, second) = (&matrix[k * stride..], &matrix[(half + k) * stride..]);
                for_lanes!(lanes in simd, columns => {
                    lanes.store(pairs, pair(simd, lanes.load(first), lanes.load(second), lanes.load(&scales)));
                });
            }
        });
        Self { packed: Packed::new(&pairs, half, columns, columns), units: Some(units) }
    }

    /// [`Self::reduced`], for the matrix that [`Packed::transposed`] takes.
    pub(super) fn reduced_transposed(matrix: &[f32], depth: usize, columns: usize, stride: usize) -> Self {
        if !pays(depth, columns) {
            return Packed::transposed(matrix, depth, columns, stride).into();
        }
        let rounded = Rounded::new(matrix, &Offsets::strided(columns, stride), depth);
        Self {
            packed: Packed::transposed(&rounded.pairs, depth / 2, columns, rounded.stride),
            units: Some(rounded.units),
        }
    }

    /// `left × self`. For integers, the columns of `left` must be adjacent.
    pub(super) fn multiply(&self, left: Gathered<'_>, out: Output<'_>) {
        let Some(column_units) = &self.units else { return multiply(left, &self.packed, out) };
        let (columns, half) = (left.columns.all(), self.packed.depth);
        assert_eq!((columns.len(), columns.last()), (2 * half, Some(&(2 * half - 1))));
        let Rounded { pairs, stride, units } = Rounded::new(left.values, left.rows, 2 * half);
        let (rows, columns) = (&Offsets::strided(units.len(), stride), &Offsets::strided(half, 1));
        cpu::multiply(Gathered { values: &pairs, rows, columns }, &units, &self.packed, column_units, out);
    }
}

/// Whether integers suit a right factor of this size. A smaller one does not repay the rounding of the left factor.
fn pays(depth: usize, columns: usize) -> bool {
    depth >= 64 && depth.is_multiple_of(2) && columns >= 64 && cpu::is_faster(simd::arch())
}

/// Rows of pairs of integers, which start `stride` apart, and what one step is worth in each row.
struct Rounded {
    pairs: Scratch,
    stride: usize,
    units: Vec<f32>,
}

impl Rounded {
    fn new(values: &[f32], rows: &Offsets, len: usize) -> Self {
        let (rows, stride) = (rows.all(), (len / 2).next_multiple_of(LINE));
        let (mut pairs, mut units) = (Scratch::new(rows.len() * stride), vec![0.0; rows.len()]);
        dispatch!(|simd| for ((&start, pairs), unit) in
            rows.iter().zip(pairs.chunks_exact_mut(stride)).zip(&mut units)
        {
            *unit = round_row(simd, &values[start..][..len], pairs);
        });
        Self { pairs, stride, units }
    }
}

/// Stores each value of the first half of `row` with its partner in the second, and returns their unit.
#[inline(always)]
fn round_row<S: Simd>(simd: S, row: &[f32], pairs: &mut [f32]) -> f32 {
    let (first, second) = row.split_at(row.len() / 2);
    let mut squares = [simd.splat_f32s(0.0); 2];
    for_lanes!(lanes in simd, first.len() => {
        for (squares, values) in squares.iter_mut().zip([lanes.load(first), lanes.load(second)]) {
            *squares = simd.mul_add_e_f32s(values, values, *squares);
        }
    });
    let squares = simd.reduce_sum_f32s(simd.add_f32s(squares[0], squares[1]));
    let (unit, scale) = unit_and_scale(squares);
    for_lanes!(lanes in simd, first.len() => {
        lanes.store(pairs, pair(simd, lanes.load(first), lanes.load(second), simd.splat_f32s(scale)));
    });
    unit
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
    use super::super::matmul::{Arithmetic, multiply_with};
    use super::{Gathered, Output, Packed};

    pub(super) fn is_faster(arch: Arch) -> bool {
        match arch {
            Arch::V4(_) => is_x86_feature_detected!("avx512vnni"),
            Arch::V3(_) => true,
            _ => false,
        }
    }

    pub(super) fn multiply(
        left: Gathered<'_>,
        rows: &[f32],
        right: &Packed,
        columns: &[f32],
        out: Output<'_>,
    ) {
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vnni,bmi1,bmi2,lzcnt")]
        fn with_vnni(pairs: Pairs<'_, V4>, left: Gathered<'_>, right: &Packed, out: Output<'_>) {
            multiply_with(pairs.simd, pairs, left, right, out);
        }
        assert!(is_faster(right.arch));
        match right.arch {
            // SAFETY: the assertion found VNNI, and `simd` proves the other features.
            Arch::V4(simd) => unsafe { with_vnni(Pairs { simd, rows, columns }, left, right, out) },
            Arch::V3(simd) => simd.vectorize(
                #[inline(always)]
                || multiply_with(simd, Pairs { simd, rows, columns }, left, right, out),
            ),
            _ => unreachable!(),
        }
    }

    /// Two 16-bit integers to an entry, with the units of the rows and of the columns.
    #[derive(Clone, Copy)]
    struct Pairs<'a, S> {
        simd: S,
        rows: &'a [f32],
        columns: &'a [f32],
    }

    impl<S: Simd> Pairs<'_, S> {
        #[inline(always)]
        fn scaled(self, sum: S::f32s, row: usize, columns: Lanes<S>) -> S::f32s {
            let sum = self.simd.mul_f32s(sum, self.simd.splat_f32s(self.rows[row]));
            self.simd.mul_f32s(sum, columns.load(self.columns))
        }
    }

    impl Arithmetic<V4> for Pairs<'_, V4> {
        #[inline(always)]
        fn multiply_add(self, left: f32x16, right: f32x16, sum: f32x16) -> f32x16 {
            // SAFETY: only `with_vnni` uses this arithmetic.
            cast(unsafe { _mm512_dpwssd_epi32(cast(sum), cast(left), cast(right)) })
        }

        #[inline(always)]
        fn value(self, sum: f32x16, row: usize, columns: Lanes<V4>) -> f32x16 {
            self.scaled(cast(self.simd.avx512f._mm512_cvtepi32_ps(cast(sum))), row, columns)
        }
    }

    impl Arithmetic<V3> for Pairs<'_, V3> {
        #[inline(always)]
        fn multiply_add(self, left: f32x8, right: f32x8, sum: f32x8) -> f32x8 {
            let avx2 = self.simd.avx2;
            cast(avx2._mm256_add_epi32(cast(sum), avx2._mm256_madd_epi16(cast(left), cast(right))))
        }

        #[inline(always)]
        fn value(self, sum: f32x8, row: usize, columns: Lanes<V3>) -> f32x8 {
            self.scaled(cast(self.simd.avx._mm256_cvtepi32_ps(cast(sum))), row, columns)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod cpu {
    use super::{Gathered, Output, Packed};

    pub(super) fn is_faster(_: pulp::Arch) -> bool {
        false
    }

    pub(super) fn multiply(_: Gathered<'_>, _: &[f32], _: &Packed, _: &[f32], _: Output<'_>) {
        unreachable!("factors stay in floats on this CPU");
    }
}

//! SIMD on rows that hold a value for each label, padded to whole vectors.

use std::ops::{Deref, DerefMut};

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::{Arch, Simd};

use crate::kernels::simd::{arch, dispatch, exp};
use crate::{Error, Result};

/// The most vectors of a row that are held in registers at once. Longer rows are cut into equal slabs.
const SLAB: usize = 8;

/// The number of each lane of a vector.
const LANE_NUMBERS: [f32; 16] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// A corner of a point's simplex.
#[derive(Clone, Copy, Default)]
pub(super) struct Corner {
    /// The row of the vertex in its patch.
    pub vertex: u32,
    pub weight: f32,
}

/// The vectors that suit a number of labels: the narrowest that hold a row, or else the widest.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    arch: Arch,
    lanes: usize,
    labels: usize,
    slabs: usize,
    slab_vectors: usize,
}

/// Calls `kernel::<_, N>(simd, arguments..)`, where `N` is `$count` if that is listed and `$other` if not.
macro_rules! specialised {
    ($layout:ident, $count:expr, [$($listed:literal),*] else $other:expr, $kernel:ident $arguments:tt) => {
        match $layout.arch {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(simd) if $layout.lanes == 4 => simd.vectorize(
                #[inline(always)]
                || specialised!(@call $kernel, 1, pulp::x86::V3_128b(simd), $arguments),
            ),
            arch => dispatch!(arch, |simd| match $count {
                $($listed => specialised!(@call $kernel, $listed, simd, $arguments),)*
                _ => specialised!(@call $kernel, $other, simd, $arguments),
            }),
        }
    };
    (@call $kernel:ident, $count:expr, $simd:expr, ($($argument:expr),*)) => {
        $kernel::<_, { $count }>($simd, $($argument),*)
    };
}

/// Runs a kernel on whole rows. Its constant is the vectors in a row if they are few, and otherwise 0.
macro_rules! by_row {
    ($layout:ident, $kernel:ident $arguments:tt) => {
        specialised!($layout, $layout.vectors(), [1, 2] else 0, $kernel $arguments)
    };
}

/// Runs a kernel slab by slab. Its constant is the vectors in a slab.
macro_rules! by_slab {
    ($layout:ident, $kernel:ident $arguments:tt) => {
        specialised!($layout, $layout.slab_vectors, [1, 2, 3, 4, 5, 6, 7] else SLAB, $kernel $arguments)
    };
}

impl Layout {
    /// Rows of one plain number.
    pub const SCALAR: Self = Self { arch: Arch::Scalar, lanes: 1, labels: 1, slabs: 1, slab_vectors: 1 };

    pub fn new(labels: usize) -> Self {
        fn lanes_of<S: Simd>(_: S) -> usize {
            S::F32_LANES
        }
        let (arch, lanes) = match arch() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V4(simd) if labels <= 8 => (Arch::V3(*simd), labels.next_multiple_of(4)),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(simd) if labels <= 4 => (Arch::V3(simd), 4),
            widest => (widest, dispatch!(widest, |simd| lanes_of(simd))),
        };
        let vectors = labels.div_ceil(lanes);
        let slabs = vectors.div_ceil(SLAB);
        Self { arch, lanes, labels, slabs, slab_vectors: vectors.div_ceil(slabs) }
    }

    pub fn labels(&self) -> usize {
        self.labels
    }

    /// The values in a row, padding included.
    pub fn width(&self) -> usize {
        self.vectors() * self.lanes
    }

    /// Fills `rows` with `sign` times the start of `packed`, and their padding with `-inf`.
    pub fn pad(&self, packed: &[f32], sign: f32, rows: &mut [f32]) {
        by_row!(self, pad(self, packed, sign, rows));
    }

    /// Adds to each row its corners' rows of `table`, times their weights, its scale and `gain`.
    pub fn slice(&self, table: &[f32], corners: &[Corner], scales: &[f32], gain: f32, rows: &mut [f32]) {
        by_slab!(self, slice(self, table, corners, scales, gain, rows));
    }

    /// Adds each row, times its scale and their weights, to its corners' rows of `table`.
    pub fn splat(&self, rows: &[f32], corners: &[Corner], scales: &[f32], table: &mut [f32]) {
        by_slab!(self, splat(self, rows, corners, scales, table));
    }

    /// Turns logits into probabilities.
    pub fn softmax(&self, rows: &mut [f32]) {
        by_row!(self, softmax(self, rows));
    }

    /// Finds the first of the largest values in each row.
    pub fn argmax(&self, rows: &[f32], labels: &mut [u32]) {
        by_row!(self, argmax(self, rows, labels));
    }

    /// Copies the rows `vertices` of `table`.
    pub fn gather(&self, table: &[f32], vertices: &[u32], rows: &mut [f32]) {
        by_row!(self, gather(self, table, vertices, rows));
    }

    /// Sets row `i` to the sum of the rows `copies[starts[i]..starts[i + 1]]` of `table`.
    pub fn merge(&self, table: &[f32], starts: &[u32], copies: &[u32], rows: &mut [f32]) {
        by_row!(self, merge(self, table, starts, copies, rows));
    }

    /// Sets row `i` to row `first + i` of `table` plus half of each of the rows `neighbours[i]`.
    pub fn blur(&self, table: &[f32], first: usize, neighbours: &[[u32; 2]], rows: &mut [f32]) {
        by_row!(self, blur(self, table, first, neighbours, rows));
    }

    fn vectors(&self) -> usize {
        self.slabs * self.slab_vectors
    }

    #[inline(always)]
    fn known_vectors<const N: usize>(&self) -> usize {
        if N == 0 { self.vectors() } else { N }
    }

    #[inline(always)]
    fn known_slabs<const N: usize>(&self) -> usize {
        if N <= SLAB / 2 { 1 } else { self.slabs }
    }
}

#[inline(always)]
fn vectors<S: Simd>(values: &[f32]) -> &[S::f32s] {
    cast_slice(values)
}

#[inline(always)]
fn vectors_mut<S: Simd>(values: &mut [f32]) -> &mut [S::f32s] {
    cast_slice_mut(values)
}

#[inline(always)]
fn load<S: Simd>(values: &[f32]) -> S::f32s {
    pod_read_unaligned(cast_slice(&values[..S::F32_LANES]))
}

/// The label of each lane of the vector with this number in a row.
#[inline(always)]
fn lane_labels<S: Simd>(simd: S, vector: usize) -> S::f32s {
    simd.add_f32s(load::<S>(&LANE_NUMBERS), simd.splat_f32s((vector * S::F32_LANES) as i32 as f32))
}

#[inline(always)]
fn row_max<S: Simd>(simd: S, row: &[S::f32s]) -> S::f32s {
    let mut largest = row[0];
    for &vector in &row[1..] {
        largest = simd.max_f32s(largest, vector);
    }
    simd.splat_f32s(simd.reduce_max_f32s(largest))
}

#[inline(always)]
fn pad<S: Simd, const N: usize>(simd: S, layout: &Layout, packed: &[f32], sign: f32, rows: &mut [f32]) {
    let (sign, labels) = (simd.splat_f32s(sign), simd.splat_f32s(layout.labels as f32));
    let count = layout.known_vectors::<N>();
    for (point, row) in vectors_mut::<S>(rows).chunks_exact_mut(count).enumerate() {
        let scores = &packed[point * layout.labels..];
        // Whole vectors run on into the next point's scores, which the last points do not have.
        let Some(scores) = scores.get(..count * S::F32_LANES) else {
            let row: &mut [f32] = cast_slice_mut(row);
            row.fill(f32::NEG_INFINITY);
            for (target, score) in row.iter_mut().zip(&scores[..layout.labels]) {
                *target = score * simd.reduce_max_f32s(sign);
            }
            continue;
        };
        for (vector, (target, &scores)) in row.iter_mut().zip(vectors::<S>(scores)).enumerate() {
            let real = simd.less_than_f32s(lane_labels(simd, vector), labels);
            *target = simd.select_f32s(real, simd.mul_f32s(scores, sign), simd.splat_f32s(f32::NEG_INFINITY));
        }
    }
}

#[inline(always)]
fn slice<S: Simd, const N: usize>(
    simd: S,
    layout: &Layout,
    table: &[f32],
    corners: &[Corner],
    scales: &[f32],
    gain: f32,
    rows: &mut [f32],
) {
    let slabs = layout.known_slabs::<N>();
    let table = vectors::<S>(table).as_chunks::<N>().0;
    let rows = vectors_mut::<S>(rows).as_chunks_mut::<N>().0.chunks_exact_mut(slabs);
    for ((row, corners), scale) in rows.zip(corners.chunks_exact(corners.len() / scales.len())).zip(scales) {
        let scale = simd.splat_f32s(scale * gain);
        for (slab, targets) in row.iter_mut().enumerate() {
            let mut sums = [simd.splat_f32s(0.0); N];
            for corner in corners {
                let (values, weight) =
                    (&table[corner.vertex as usize * slabs + slab], simd.splat_f32s(corner.weight));
                for vector in 0..N {
                    sums[vector] = simd.mul_add_e_f32s(weight, values[vector], sums[vector]);
                }
            }
            for vector in 0..N {
                targets[vector] = simd.mul_add_e_f32s(scale, sums[vector], targets[vector]);
            }
        }
    }
}

#[inline(always)]
fn splat<S: Simd, const N: usize>(
    simd: S,
    layout: &Layout,
    rows: &[f32],
    corners: &[Corner],
    scales: &[f32],
    table: &mut [f32],
) {
    let slabs = layout.known_slabs::<N>();
    let table = vectors_mut::<S>(table).as_chunks_mut::<N>().0;
    let rows = vectors::<S>(rows).as_chunks::<N>().0.chunks_exact(slabs);
    for ((row, corners), &scale) in rows.zip(corners.chunks_exact(corners.len() / scales.len())).zip(scales) {
        for (slab, values) in row.iter().enumerate() {
            let mut values = *values;
            for value in &mut values {
                *value = simd.mul_f32s(*value, simd.splat_f32s(scale));
            }
            for corner in corners {
                let (sums, weight) =
                    (&mut table[corner.vertex as usize * slabs + slab], simd.splat_f32s(corner.weight));
                for vector in 0..N {
                    sums[vector] = simd.mul_add_e_f32s(weight, values[vector], sums[vector]);
                }
            }
        }
    }
}

#[inline(always)]
fn softmax<S: Simd, const N: usize>(simd: S, layout: &Layout, rows: &mut [f32]) {
    // Three short loops keep more rows in flight than one long one would.
    let count = layout.known_vectors::<N>();
    for row in vectors_mut::<S>(rows).chunks_exact_mut(count) {
        let largest = row_max(simd, row);
        for vector in row {
            *vector = simd.sub_f32s(*vector, largest);
        }
    }
    exp_all(rows);
    for row in vectors_mut::<S>(rows).chunks_exact_mut(count) {
        let mut total = row[0];
        for &vector in &row[1..] {
            total = simd.add_f32s(total, vector);
        }
        let share = simd.splat_f32s(1.0 / simd.reduce_sum_f32s(total));
        for vector in row {
            *vector = simd.mul_f32s(*vector, share);
        }
    }
}

/// Rows do not matter here, so this takes the widest vectors whatever the layout.
#[inline(never)]
fn exp_all(values: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &mut [f32]) {
        let (vectors, rest) = S::as_mut_simd_f32s(values);
        for vector in vectors {
            *vector = exp(simd, *vector);
        }
        if !rest.is_empty() {
            simd.partial_store_f32s(rest, exp(simd, simd.partial_load_f32s(rest)));
        }
    }
    dispatch!(|simd| kernel(simd, values));
}

#[inline(always)]
fn argmax<S: Simd, const N: usize>(simd: S, layout: &Layout, rows: &[f32], labels: &mut [u32]) {
    for (row, label) in vectors::<S>(rows).chunks_exact(layout.known_vectors::<N>()).zip(labels) {
        let largest = row_max(simd, row);
        let mut first = simd.splat_f32s(f32::MAX);
        for (vector, &values) in row.iter().enumerate().rev() {
            first = simd.select_f32s(simd.equal_f32s(values, largest), lane_labels(simd, vector), first);
        }
        *label = simd.reduce_min_f32s(first) as u32;
    }
}

#[inline(always)]
fn gather<S: Simd, const N: usize>(_: S, layout: &Layout, table: &[f32], vertices: &[u32], rows: &mut [f32]) {
    let (count, table) = (layout.known_vectors::<N>(), vectors::<S>(table));
    for (row, &vertex) in vectors_mut::<S>(rows).chunks_exact_mut(count).zip(vertices) {
        row.copy_from_slice(&table[vertex as usize * count..][..count]);
    }
}

#[inline(always)]
fn merge<S: Simd, const N: usize>(
    simd: S,
    layout: &Layout,
    table: &[f32],
    starts: &[u32],
    copies: &[u32],
    rows: &mut [f32],
) {
    let (count, table) = (layout.known_vectors::<N>(), vectors::<S>(table));
    for (row, ends) in vectors_mut::<S>(rows).chunks_exact_mut(count).zip(starts.windows(2)) {
        let copies = &copies[ends[0] as usize..ends[1] as usize];
        row.copy_from_slice(&table[copies[0] as usize * count..][..count]);
        for &copy in &copies[1..] {
            for (sum, &value) in row.iter_mut().zip(&table[copy as usize * count..][..count]) {
                *sum = simd.add_f32s(*sum, value);
            }
        }
    }
}

#[inline(always)]
fn blur<S: Simd, const N: usize>(
    simd: S,
    layout: &Layout,
    table: &[f32],
    first: usize,
    neighbours: &[[u32; 2]],
    rows: &mut [f32],
) {
    let (count, table) = (layout.known_vectors::<N>(), vectors::<S>(table));
    let rows = vectors_mut::<S>(rows).chunks_exact_mut(count).zip(table[first * count..].chunks_exact(count));
    for ((row, centre), &[before, after]) in rows.zip(neighbours) {
        let (before, after) =
            (&table[before as usize * count..][..count], &table[after as usize * count..][..count]);
        for vector in 0..count {
            let sides = simd.add_f32s(before[vector], after[vector]);
            row[vector] = simd.mul_add_e_f32s(simd.splat_f32s(0.5), sides, centre[vector]);
        }
    }
}

/// Rows that start on a cache line, so that no vector straddles two.
pub(super) struct Table {
    values: Vec<f32>,
    start: usize,
    len: usize,
}

impl Table {
    pub fn zeroed(rows: usize, layout: &Layout) -> Result<Self> {
        const LINE: usize = 64;
        let len = rows * layout.width();
        let values: Vec<f32> = zeroed(len + LINE / size_of::<f32>())?;
        let start = values.as_ptr().addr().wrapping_neg() % LINE / size_of::<f32>();
        Ok(Self { values, start, len })
    }
}

impl Deref for Table {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.start..][..self.len]
    }
}

impl DerefMut for Table {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..][..self.len]
    }
}

/// Zeros whose pages are first touched by the threads that use them.
pub(super) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::OutOfMemory(format!("the CRF asked for {len} values at once")))
}

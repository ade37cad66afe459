//! The bodies of [`Layout`]'s operations, which are documented there.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::Simd;

use super::{Corner, Layout};
use crate::kernels::simd::{dispatch, exp};

/// The number of each lane of a vector.
const LANE_NUMBERS: [f32; 16] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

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
pub fn pad<S: Simd, const N: usize>(simd: S, layout: &Layout, packed: &[f32], sign: f32, rows: &mut [f32]) {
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
pub fn slice<S: Simd, const N: usize>(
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
pub fn splat<S: Simd, const N: usize>(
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
pub fn softmax<S: Simd, const N: usize>(simd: S, layout: &Layout, rows: &mut [f32]) {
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
pub fn argmax<S: Simd, const N: usize>(simd: S, layout: &Layout, rows: &[f32], labels: &mut [u32]) {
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
pub fn gather<S: Simd, const N: usize>(
    _: S,
    layout: &Layout,
    table: &[f32],
    vertices: &[u32],
    rows: &mut [f32],
) {
    let (count, table) = (layout.known_vectors::<N>(), vectors::<S>(table));
    for (row, &vertex) in vectors_mut::<S>(rows).chunks_exact_mut(count).zip(vertices) {
        row.copy_from_slice(&table[vertex as usize * count..][..count]);
    }
}

#[inline(always)]
pub fn merge<S: Simd, const N: usize>(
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
pub fn blur<S: Simd, const N: usize>(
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

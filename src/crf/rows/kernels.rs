//! The bodies of [`Layout`]'s operations, which are documented there.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use pulp::Simd;

use super::stencil::Unpacked;
use super::{Layout, Link, Stencil};
use crate::crf::tiling::GROUP;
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
fn row_max<S: Simd>(simd: S, row: &[S::f32s]) -> f32 {
    let mut largest = row[0];
    for &vector in &row[1..] {
        largest = simd.max_f32s(largest, vector);
    }
    simd.reduce_max_f32s(largest)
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

/// The most points whose slabs are held in registers at once.
const TOGETHER: usize = 4;

/// How many points with slabs of this many `vectors` share one loop over the corners.
const fn together(vectors: usize) -> usize {
    match vectors {
        ..=2 => TOGETHER,
        3..=4 => 2,
        _ => 1,
    }
}

#[inline(always)]
pub fn slice<S: Simd, const N: usize>(
    simd: S,
    layout: &Layout,
    links: &mut [Link<'_>],
    first: usize,
    rows: &mut [f32],
) {
    let (slabs, together) = (layout.known_slabs::<N>(), together(N));
    let groups = vectors_mut::<S>(rows).as_chunks_mut::<N>().0.chunks_exact_mut(GROUP * slabs);
    for (stencil, _) in links.iter_mut() {
        stencil.unpack(first, groups.len(), None);
    }
    for (group, rows) in groups.enumerate() {
        for (stencil, _) in links.iter() {
            stencil.prefetch_after(first + group);
        }
        for start in (0..GROUP / together).map(|part| part * together) {
            for slab in 0..slabs {
                let mut sums = [[simd.splat_f32s(0.0); N]; TOGETHER];
                for point in 0..together {
                    sums[point] = rows[(start + point) * slabs + slab];
                }
                for (stencil, table) in links.iter() {
                    let table = S::as_simd_f32s(table).0.as_chunks::<N>().0;
                    for (vertices, weights) in stencil.group(group) {
                        for (point, sums) in (start..).zip(&mut sums[..together]) {
                            let values = &table[usize::from(vertices[point]) * slabs + slab];
                            let weight = simd.splat_f32s(weights[point]);
                            for vector in 0..N {
                                sums[vector] = simd.mul_add_e_f32s(weight, values[vector], sums[vector]);
                            }
                        }
                    }
                }
                for point in 0..together {
                    rows[(start + point) * slabs + slab] = sums[point];
                }
            }
        }
    }
}

#[inline(always)]
pub fn splat<S: Simd, const N: usize>(
    simd: S,
    layout: &Layout,
    rows: &[f32],
    totals: &[f32],
    first: usize,
    links: &mut [Link<'_>],
) {
    let slabs = layout.known_slabs::<N>();
    let groups = vectors::<S>(rows).as_chunks::<N>().0.chunks_exact(GROUP * slabs);
    for (stencil, _) in links.iter_mut() {
        stencil.unpack(first, groups.len(), Some(totals.as_chunks().0));
    }
    // Neighbouring points add to the same vertices and wait for each other. A second lattice fills the wait.
    for pair in links.chunks_mut(2) {
        let ((stencil, table), rest) = pair.split_first_mut().expect("no chunk is empty");
        let mut none = (Stencil::default(), &mut [][..]);
        let (other_stencil, other_table) = rest.first_mut().unwrap_or(&mut none);
        let table = vectors_mut::<S>(table).as_chunks_mut::<N>().0;
        let other_table = S::as_mut_simd_f32s(other_table).0.as_chunks_mut::<N>().0;
        for (group, rows) in groups.clone().enumerate() {
            let (corners, other_corners) = (stencil.group(group), other_stencil.group(group));
            for point in 0..GROUP {
                for slab in 0..slabs {
                    let values = rows[point * slabs + slab];
                    spread(simd, values, corners, point, slabs, &mut table[slab..]);
                    spread(
                        simd,
                        values,
                        other_corners,
                        point,
                        slabs,
                        other_table.get_mut(slab..).unwrap_or_default(),
                    );
                }
            }
        }
    }
}

/// Adds one slab of a `point` of a group to its corners, whose slabs lie `stride` apart in `table`.
#[inline(always)]
fn spread<S: Simd, const N: usize>(
    simd: S,
    values: [S::f32s; N],
    corners: &[Unpacked],
    point: usize,
    stride: usize,
    table: &mut [[S::f32s; N]],
) {
    #[inline(always)]
    fn add<S: Simd, const N: usize>(simd: S, weight: f32, values: &[S::f32s; N], sums: &mut [S::f32s; N]) {
        for vector in 0..N {
            sums[vector] = simd.mul_add_e_f32s(simd.splat_f32s(weight), values[vector], sums[vector]);
        }
    }
    // With short rows the loop itself is much of the cost. The usual kernels have three and six corners.
    let (triples, rest) = if N <= 3 { corners.as_chunks::<3>() } else { (&[][..], corners) };
    for triple in triples {
        for (vertices, weights) in triple {
            add(simd, weights[point], &values, &mut table[usize::from(vertices[point]) * stride]);
        }
    }
    for (vertices, weights) in rest {
        add(simd, weights[point], &values, &mut table[usize::from(vertices[point]) * stride]);
    }
}

#[inline(always)]
pub fn exponentiate<S: Simd, const N: usize>(simd: S, layout: &Layout, rows: &mut [f32], totals: &mut [f32]) {
    // Three short loops keep more rows in flight than one long one would.
    let count = layout.known_vectors::<N>();
    for row in vectors_mut::<S>(rows).chunks_exact_mut(count) {
        let largest = simd.splat_f32s(row_max(simd, row));
        for vector in row {
            *vector = simd.sub_f32s(*vector, largest);
        }
    }
    exp_all(rows);
    for (row, total) in vectors::<S>(rows).chunks_exact(count).zip(totals) {
        let mut sum = row[0];
        for &vector in &row[1..] {
            sum = simd.add_f32s(sum, vector);
        }
        *total = simd.reduce_sum_f32s(sum);
    }
}

/// Rows do not matter here, so this takes the widest vectors whatever the layout. Whole groups fill them.
#[inline(never)]
fn exp_all(values: &mut [f32]) {
    #[inline(always)]
    fn kernel<S: Simd>(simd: S, values: &mut [f32]) {
        for vector in vectors_mut::<S>(values) {
            *vector = exp(simd, *vector);
        }
    }
    dispatch!(|simd| kernel(simd, values));
}

#[inline(always)]
pub fn argmax<S: Simd, const N: usize>(simd: S, layout: &Layout, rows: &[f32], labels: &mut [u32]) {
    for (row, label) in vectors::<S>(rows).chunks_exact(layout.known_vectors::<N>()).zip(labels) {
        let largest = simd.splat_f32s(row_max(simd, row));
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

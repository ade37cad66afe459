use ndarray::{ArrayView2, ArrayViewMut2, Axis, Zip};

use super::tiling::STRIP;
use crate::kernels::simd::dispatch;

/// Copies a strip's `[point, label]` values, of any strides, into row-major order.
pub(super) fn pack(values: ArrayView2<'_, f32>, packed: &mut [f32]) {
    if let Some(values) = values.to_slice() {
        return packed.copy_from_slice(values);
    }
    let labels = values.ncols();
    let plane = |label| values.index_axis_move(Axis(1), label).to_slice();
    let mut done = 0;
    // Where the labels come first, four are moved at a time; the last four may overlap with those before.
    while done < labels && labels >= 4 {
        let first = done.min(labels - 4);
        let [Some(a), Some(b), Some(c), Some(d)] = [0, 1, 2, 3].map(|next| plane(first + next)) else {
            break;
        };
        interleave([a, b, c, d], labels, &mut packed[first..]);
        done = first + 4;
    }
    let mut packed = ArrayViewMut2::from_shape(values.dim(), packed).expect("sized for the values");
    for label in done..labels {
        Zip::from(packed.column_mut(label))
            .and(values.column(label))
            .for_each(|target, &value| *target = value);
    }
}

/// Writes the four values of each point next to each other, the points `stride` apart.
fn interleave([a, b, c, d]: [&[f32]; 4], stride: usize, packed: &mut [f32]) {
    let mut quads = [[0.0; 4]; STRIP];
    dispatch!(|simd| {
        for ((((quad, &a), &b), &c), &d) in quads.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *quad = [a, b, c, d];
        }
    });
    for (point, quad) in quads[..a.len()].iter().enumerate() {
        packed[point * stride..][..4].copy_from_slice(quad);
    }
}

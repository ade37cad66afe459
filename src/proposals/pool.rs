//! The mean of a coarse feature map over each superpixel.

use ndarray::{Array2, ArrayView3};

use super::superpixels::Superpixels;
use crate::Threads;
use crate::algo::vectors::add_scaled;
use crate::kernels::simd::dispatch;

/// Superpixels that one job pools.
const JOB: usize = 64;

/// For each pixel along one axis, the cell whose centre is at or before it, and the weight of the next cell.
fn bilinear(pixels: usize, cells: usize) -> Vec<(usize, f32)> {
    let position = |pixel: usize| (pixel as f64 + 0.5) * cells as f64 / pixels as f64 - 0.5;
    let within = (0..pixels).map(|pixel| position(pixel).clamp(0.0, (cells - 1) as f64));
    within.map(|at| (at as usize, at.fract() as f32)).collect()
}

/// The cells around one superpixel, with their weights in its sum.
struct Footprint {
    first: [usize; 2],
    height: usize,
    /// Column by column.
    weights: Vec<f32>,
}

/// `[superpixel, channel]` means of `map`, as if it were first enlarged bilinearly to the image's size.
pub(super) fn pool(superpixels: &Superpixels, map: ArrayView3<'_, f32>, threads: &Threads) -> Array2<f32> {
    let (height, width, channels) = map.dim();
    let (rows, columns) =
        (bilinear(superpixels.size.height, height), bilinear(superpixels.size.width, width));
    let footprint = |[left, top, right, bottom]: [u32; 4]| {
        let first = [columns[left as usize].0, rows[top as usize].0];
        let height = rows[bottom as usize - 1].0 + 2 - first[1];
        Footprint {
            first,
            height,
            weights: vec![0.0; height * (columns[right as usize - 1].0 + 2 - first[0])],
        }
    };
    let mut footprints: Vec<_> = superpixels.leaves.iter().map(|leaf| footprint(leaf.corners)).collect();
    let next_rows: Vec<usize> = (0..height).map(|row| rows.partition_point(|other| other.0 <= row)).collect();
    for (leaf, x, mut span) in superpixels.columns() {
        let (Footprint { first, height, weights }, (column, right)) = (&mut footprints[leaf], columns[x]);
        while !span.is_empty() {
            let row = rows[span.start].0;
            let part = &rows[span.start..span.end.min(next_rows[row])];
            let lower: f32 = part.iter().map(|pixel| pixel.1).sum();
            let at = (column - first[0]) * *height + row - first[1];
            for (at, share) in [(at, 1.0 - right), (at + *height, right)] {
                weights[at] += share * (part.len() as f32 - lower);
                weights[at + 1] += share * lower;
            }
            span.start += part.len();
        }
    }

    let map = map.as_standard_layout();
    let cells = map.as_slice().expect("made row-major");
    let mut means = vec![0.0; footprints.len() * channels];
    threads.for_each(means.chunks_mut(JOB * channels).enumerate(), |(job, means)| {
        // Reading an untouched page and then writing it would fault twice.
        means.fill(0.0);
        dispatch!(|simd| {
            for (leaf, mean) in (job * JOB..).zip(means.chunks_exact_mut(channels)) {
                let (Footprint { first, height, weights }, area) =
                    (&footprints[leaf], superpixels.leaves[leaf].area);
                for (at, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
                    let cell = (first[1] + at % height) * width + first[0] + at / height;
                    add_scaled(mean, weight / area as f32, &cells[cell * channels..][..channels]);
                }
            }
        });
    });
    Array2::from_shape_vec((footprints.len(), channels), means).expect("a row for each superpixel")
}

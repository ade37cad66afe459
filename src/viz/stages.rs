//! A picture of each stage of the method `dgs`.

use ndarray::{Array3, ArrayView2};

use super::overlay;
use crate::seeds::SeededImage;
use crate::{LabelMap, Result, Run};

/// The distance in pixels that is drawn half way to white.
const MID_GREY_DISTANCE: f32 = 8.0;

/// Pictures `[row, column, 3]` of the stages at `level`, each with its name:
///
/// | Name | Shows |
/// |---|---|
/// | `distance` | The predicted distance to a boundary, black at 0 |
/// | `seeds` | The initial seeds |
/// | `graph` | Their links, from green (one segment) to red (parted), over the merged seeds |
/// | `unary` | Each pixel's most likely seed |
/// | `result` | The regions after the CRF |
///
/// # Errors
/// As [`SeededImage::labels`].
pub fn stages(
    seeded: &SeededImage<'_>,
    level: f32,
    run: &Run<'_>,
) -> Result<Vec<(&'static str, Array3<u8>)>> {
    let paint = |labels: &LabelMap| overlay(labels, seeded.image, run.threads());
    let seeds = seeded.seeds(0.0)?;
    let mut graph = paint(&seeded.seeds(level)?)?;
    draw_links(&mut graph, &anchors(&seeds), &seeded.links());
    Ok(vec![
        ("distance", distance(seeded.representation.distance())),
        ("seeds", paint(&seeds)?),
        ("graph", graph),
        ("unary", paint(&seeded.unary_labels(level, &run.part(0.0, 0.3))?)?),
        ("result", paint(&seeded.labels(level, &run.part(0.3, 1.0))?)?),
    ])
}

fn distance(distance: ArrayView2<'_, f32>) -> Array3<u8> {
    Array3::from_shape_fn((distance.nrows(), distance.ncols(), 3), |(y, x, _)| {
        (255.0 * (1.0 - (-distance[[y, x]] / MID_GREY_DISTANCE).exp2())) as u8
    })
}

/// For each seed, the row and column of its pixel nearest to its centroid, which may itself lie outside it.
fn anchors(seeds: &LabelMap) -> Vec<[f64; 2]> {
    let labels = seeds.view();
    let pixels = || {
        let seeded = labels.indexed_iter().filter(|(_, seed)| **seed != LabelMap::NONE);
        seeded.map(|((y, x), &seed)| (seed as usize, [y as f64, x as f64]))
    };
    let mut sums = vec![[0.0; 3]; seeds.count()];
    for (seed, [y, x]) in pixels() {
        sums[seed] = [sums[seed][0] + y, sums[seed][1] + x, sums[seed][2] + 1.0];
    }
    let mut nearest = vec![(f64::MAX, [0.0; 2]); seeds.count()];
    for (seed, [y, x]) in pixels() {
        let [rows, columns, area] = sums[seed];
        let offset = (y - rows / area).powi(2) + (x - columns / area).powi(2);
        if offset < nearest[seed].0 {
            nearest[seed] = (offset, [y, x]);
        }
    }
    nearest.into_iter().map(|(_, pixel)| pixel).collect()
}

fn draw_links(picture: &mut Array3<u8>, anchors: &[[f64; 2]], links: &[([u32; 2], f32)]) {
    picture.mapv_inplace(|sample| sample / 2);
    for &(ends, weight) in links {
        let [from, to] = ends.map(|seed| anchors[seed as usize]);
        // The casts saturate, so the middle of the scale is a full yellow.
        let colour = [(510.0 * weight) as u8, (510.0 * (1.0 - weight)) as u8, 0];
        let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()).max(1.0);
        for step in 0..=steps as usize {
            let [y, x] = [0, 1]
                .map(|axis| (from[axis] + (to[axis] - from[axis]) * step as f64 / steps).round() as usize);
            (0..3).for_each(|channel| picture[[y, x, channel]] = colour[channel]);
        }
    }
}

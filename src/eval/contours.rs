//! The partitions that a contour map gives at rising thresholds.

use ndarray::{Array2, ArrayView2, s};

use super::overlap::{HumanRegions, Overlaps};
use super::region::Agreement;
use crate::LabelMap;
use crate::algo::components::UnionFind;

/// Scores the partition at each threshold. Only the finest is built from pixels; the rest merge its regions.
pub(super) fn score_cuts(
    humans: &HumanRegions,
    ucm: ArrayView2<'_, f32>,
    thresholds: &[f32],
) -> Vec<Agreement> {
    let (rows, columns) = ucm.dim();
    let beside = ucm.slice(s![1..;2, 2..columns - 1;2]);
    let below = ucm.slice(s![2..rows - 1;2, 1..;2]);
    let finest = cut(beside, below, thresholds[0]);

    // The pairs of finest regions that join at each threshold; those in the last list never do.
    let mut joins = vec![Vec::new(); thresholds.len() + 1];
    let mut note = |&a: &u32, &b: &u32, &strength: &f32| {
        if a != b {
            joins[thresholds.partition_point(|&threshold| threshold < strength)].push((a, b));
        }
    };
    let labels = finest.view();
    ndarray::Zip::from(labels.slice(s![.., ..-1]))
        .and(labels.slice(s![.., 1..]))
        .and(beside)
        .for_each(&mut note);
    ndarray::Zip::from(labels.slice(s![..-1, ..]))
        .and(labels.slice(s![1.., ..]))
        .and(below)
        .for_each(&mut note);

    let mut overlaps = Overlaps::new(humans, &finest);
    let mut current: Vec<u32> = (0..finest.count() as u32).collect();
    let mut scores = vec![Agreement::new(humans, &overlaps)];
    for joins in &joins[1..thresholds.len()] {
        if joins.is_empty() {
            scores.extend_from_within(scores.len() - 1..);
            continue;
        }
        let mut sets = UnionFind::new(overlaps.regions.len());
        for &(a, b) in joins {
            sets.join(current[a as usize], current[b as usize]);
        }
        let (numbers, count) = sets.into_numbers();
        current.iter_mut().for_each(|region| *region = numbers[*region as usize]);
        overlaps = overlaps.merged(&numbers, count);
        scores.push(Agreement::new(humans, &overlaps));
    }
    scores
}

/// Joins the pixels whose crack, to the one `beside` or `below`, is at most `threshold`.
fn cut(beside: ArrayView2<'_, f32>, below: ArrayView2<'_, f32>, threshold: f32) -> LabelMap {
    let (height, width) = (beside.nrows(), below.ncols());
    let mut sets = UnionFind::default();
    let mut runs = Vec::with_capacity(height * width);
    for y in 0..height {
        let mut run = sets.push();
        runs.push(run);
        runs.extend(beside.row(y).iter().map(|&crack| {
            if crack > threshold {
                run = sets.push();
            }
            run
        }));
        if y > 0 {
            let (upper, lower) = runs[(y - 1) * width..].split_at(width);
            let mut joined = None;
            for ((&upper, &lower), &crack) in upper.iter().zip(lower).zip(below.row(y - 1)) {
                if crack <= threshold && joined != Some((upper, lower)) {
                    sets.join(upper, lower);
                    joined = Some((upper, lower));
                }
            }
        }
    }
    let (numbers, count) = sets.into_numbers();
    runs.iter_mut().for_each(|run| *run = numbers[*run as usize]);
    LabelMap::from_dense(
        Array2::from_shape_vec((height, width), runs).expect("a label for each pixel"),
        count,
    )
}

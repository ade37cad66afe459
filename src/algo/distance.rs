//! Distance transforms.

use ndarray::{Array2, ArrayView2};

/// The exact Euclidean distance from each pixel to the nearest marked one; `f32::MAX` if none is marked.
///
/// Takes linear time: a scan of the columns, then a lower envelope of parabolas along each row.
pub(crate) fn to_nearest(marked: ArrayView2<'_, bool>) -> Array2<f32> {
    let (height, width) = marked.dim();
    let mut distances = vec![f32::MAX; height * width];
    if !distances.is_empty() {
        let mut envelope = Vec::with_capacity(width);
        for (gaps, row) in vertical_gaps(marked).chunks_exact(width).zip(distances.chunks_exact_mut(width)) {
            lower_envelope(gaps, &mut envelope);
            let mut end = width;
            for parabola in envelope.iter().rev() {
                let start = parabola.start as usize;
                for (x, distance) in (parabola.start..).zip(&mut row[start..end]) {
                    *distance = (parabola.at(x) as f64).sqrt() as f32;
                }
                end = start;
            }
        }
    }
    Array2::from_shape_vec((height, width), distances).expect("sized above")
}

/// The distance to the nearest marked pixel of the same column, or `u32::MAX`.
fn vertical_gaps(marked: ArrayView2<'_, bool>) -> Vec<u32> {
    let width = marked.ncols();
    let mut gaps: Vec<u32> = marked.iter().map(|&marked| if marked { 0 } else { u32::MAX }).collect();
    let follow = |row: &mut [u32], neighbour: &[u32]| {
        row.iter_mut().zip(neighbour).for_each(|(gap, next)| *gap = (*gap).min(next.saturating_add(1)));
    };
    for y in 1..marked.nrows() {
        let (above, row) = gaps[(y - 1) * width..].split_at_mut(width);
        follow(row, above);
    }
    for y in (1..marked.nrows()).rev() {
        let (row, below) = gaps[(y - 1) * width..].split_at_mut(width);
        follow(row, below);
    }
    gaps
}

/// The squared distance from a row to one marked pixel, which is the nearest from the column `start` on.
struct Parabola {
    column: i64,
    squared_gap: i64,
    start: i64,
}

impl Parabola {
    fn at(&self, x: i64) -> i64 {
        (x - self.column).pow(2) + self.squared_gap
    }
}

fn lower_envelope(gaps: &[u32], envelope: &mut Vec<Parabola>) {
    envelope.clear();
    for (column, &gap) in (0..).zip(gaps).filter(|(_, gap)| **gap != u32::MAX) {
        let mut next = Parabola { column, squared_gap: i64::from(gap).pow(2), start: 0 };
        while envelope.pop_if(|last| next.at(last.start) < last.at(last.start)).is_some() {}
        if let Some(last) = envelope.last() {
            next.start = (next.at(0) - last.at(0)) / (2 * (column - last.column)) + 1;
        }
        if next.start < gaps.len() as i64 {
            envelope.push(next);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_trying_every_marked_pixel() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(2);
        for shape in [(1, 1), (1, 40), (40, 1), (19, 33), (0, 3)] {
            for odds in [0.0, 0.01, 0.1, 0.7] {
                let marked = Array2::from_shape_fn(shape, |_| rng.random_bool(odds));
                let expected = Array2::from_shape_fn(shape, |(y, x)| {
                    let marks = marked.indexed_iter().filter(|(_, marked)| **marked);
                    let squares = marks.map(|((v, u), _)| v.abs_diff(y).pow(2) + u.abs_diff(x).pow(2));
                    squares.min().map_or(f32::MAX, |square| (square as f32).sqrt())
                });
                assert_eq!(to_nearest(marked.view()), expected);
            }
        }
    }
}

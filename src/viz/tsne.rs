//! Exact t-SNE (van der Maaten and Hinton, 2008), for about a thousand points. It draws no random numbers.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use crate::algo::pca::project;
use crate::{Result, Run};

const PERPLEXITY: f32 = 30.0;
const STEPS: usize = 400;
/// For so many steps neighbours attract more strongly, which lets clusters form.
const EARLY_STEPS: usize = 100;
const EXAGGERATION: f32 = 12.0;

/// A place in the plane for each of `rows`, `[row, 2]`, near those of its neighbours.
pub(super) fn tsne(rows: ArrayView2<'_, f32>, run: &Run<'_>) -> Result<Array2<f32>> {
    let affinities = affinities(rows);
    let mut points = project(rows, 2);
    points *= 1e-4 / points.column(0).std(0.0).max(1e-20);
    let mut velocity = Array2::<f32>::zeros(points.dim());
    for step in 0..STEPS {
        run.checkpoint(step, STEPS)?;
        let (exaggeration, momentum) = if step < EARLY_STEPS { (EXAGGERATION, 0.5) } else { (1.0, 0.8) };
        let [xs, ys] = [0, 1].map(|axis| points.column(axis).to_owned());
        let forces = run.threads().map(affinities.rows().into_iter().enumerate(), |(index, affinities)| {
            let offsets = [xs[index] - &xs, ys[index] - &ys];
            let kernel = (offsets[0].pow2() + offsets[1].pow2() + 1.0).recip();
            let force = |weights: Array1<f32>| offsets.each_ref().map(|offsets| offsets.dot(&weights));
            (force(&kernel * &affinities), force(kernel.pow2()), kernel.sum() - 1.0)
        });
        let total = forces.iter().map(|(_, _, sum)| sum).sum::<f32>().max(f32::MIN_POSITIVE);
        let rate = rows.nrows() as f32 / exaggeration;
        for ((index, axis), velocity) in velocity.indexed_iter_mut() {
            let (pull, push, _) = forces[index];
            *velocity = momentum * *velocity - rate * (exaggeration * pull[axis] - push[axis] / total);
        }
        points += &velocity;
    }
    Ok(points)
}

/// The symmetric probabilities that two rows are neighbours.
fn affinities(rows: ArrayView2<'_, f32>) -> Array2<f32> {
    let rows = &rows - &rows.mean_axis(Axis(0)).expect("there are rows");
    let mut matrix = rows.dot(&rows.t());
    let lengths = matrix.diag().to_owned();
    for (index, mut row) in matrix.rows_mut().into_iter().enumerate() {
        let mut squares = &lengths - &row * 2.0;
        squares[index] = f32::MAX;
        row.assign(&neighbours(squares.view()));
        row[index] = 0.0;
    }
    (&matrix + &matrix.t()) / (2 * rows.nrows()) as f32
}

/// A Gaussian over squared distances, of the width that gives it the perplexity.
fn neighbours(squares: ArrayView1<'_, f32>) -> Array1<f32> {
    let squares = &squares - squares.fold(f32::MAX, |least, &square| least.min(square));
    let gaussian = |log_precision: f32| {
        let weights = (&squares * -log_precision.exp()).exp();
        &weights / weights.sum()
    };
    let (mut low, mut high) = (-50.0, 30.0);
    for _ in 0..14 {
        let middle = (low + high) / 2.0;
        let entropy: f32 = gaussian(middle).iter().filter(|&&p| p > 1e-9).map(|p| -p * p.ln()).sum();
        *(if entropy > PERPLEXITY.ln() { &mut low } else { &mut high }) = middle;
    }
    gaussian(high)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::Threads;

    #[test]
    fn clusters_that_no_plane_separates_come_apart() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let cluster = |row: usize| row % 8;
        let rows = Array2::from_shape_fn((320, 8), |(row, at)| {
            f32::from(cluster(row) == at) + random.random_range(-0.25..0.25)
        });
        let [points, threaded] =
            [1, 3].map(|count| tsne(rows.view(), &Run::new(&Threads::new(count).unwrap())).unwrap());
        assert_eq!(points, threaded);
        let misplaced = |points: &Array2<f32>| {
            let apart = |a, b| (&points.row(a) - &points.row(b)).pow2().sum();
            let nearest =
                |a| (0..320).filter(|&b| b != a).min_by(|&b, &c| apart(a, b).total_cmp(&apart(a, c)));
            (0..320).filter(|&row| cluster(nearest(row).unwrap()) != cluster(row)).count()
        };
        assert!(misplaced(&project(rows.view(), 2)) > 50);
        assert_eq!(misplaced(&points), 0);
    }
}

//! Principal components.

use ndarray::{Array1, Array2, ArrayView2, Axis};

/// The most rows that the covariance is estimated from.
const MAX_ROWS: usize = 4096;
const ITERATIONS: usize = 100;

/// The coordinates `[row, component]` of the centred `rows` along their `count` leading principal axes.
///
/// Each axis points so that its largest entry is positive. Components beyond the rank of `rows` are 0.
pub(crate) fn project(rows: ArrayView2<'_, f32>, count: usize) -> Array2<f32> {
    // An odd step does not fall in with the columns of a grid whose width is a power of two.
    let step = rows.nrows().div_ceil(MAX_ROWS) | 1;
    let sample = rows.slice_axis(Axis(0), ndarray::Slice::new(0, None, step as isize)).mapv(f64::from);
    let Some(mean) = sample.mean_axis(Axis(0)) else { return Array2::zeros((0, count)) };
    let centred = sample - &mean;
    let axes = leading_eigenvectors(centred.t().dot(&centred), count).mapv(|value| value as f32);
    rows.dot(&axes) - mean.mapv(|value| value as f32).dot(&axes)
}

/// The leading eigenvectors of a positive semidefinite matrix, as columns, by power iteration and deflation.
fn leading_eigenvectors(mut matrix: Array2<f64>, count: usize) -> Array2<f64> {
    let mut vectors = Array2::zeros((matrix.nrows(), count));
    let negligible = 1e-10 * matrix.diag().sum();
    for mut column in vectors.columns_mut() {
        if matrix.diag().sum() <= negligible {
            break;
        }
        // An irregular start is at right angles to no axis that data would have.
        let mut vector = Array1::from_shape_fn(matrix.nrows(), |index| (1.0 + index as f64).sqrt().sin());
        for _ in 0..ITERATIONS {
            vector = matrix.dot(&vector);
            vector /= vector.dot(&vector).sqrt().max(f64::MIN_POSITIVE);
        }
        let largest =
            vector.fold(0f64, |largest, &value| if value.abs() > largest.abs() { value } else { largest });
        column.assign(&(&vector * largest.signum()));
        let variance = vector.dot(&matrix.dot(&vector));
        matrix.indexed_iter_mut().for_each(|((i, j), value)| *value -= variance * vector[i] * vector[j]);
    }
    vectors
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn recovers_the_coordinates_of_a_tilted_plane() {
        let coordinates = array![[5.0, 1.0, 0.0], [5.0, -1.0, 0.0], [-5.0, 1.0, 0.0], [-5.0, -1.0, 0.0]];
        let axes = array![[0.0, 0.8, -0.6], [0.0, 0.6, 0.8], [1.0, 0.0, 0.0]];
        let found = project((coordinates.dot(&axes) + 3.0).view(), 3);
        assert!((found - coordinates).iter().all(|error: &f32| error.abs() < 1e-4));
    }

    #[test]
    fn equal_rows_give_zeros() {
        assert_eq!(project(Array2::from_elem((3, 2), 7.0).view(), 3), Array2::<f32>::zeros((3, 3)));
    }
}

//! Non-maximum suppression of soft edge maps, with the settings that edge detectors are scored with
//! (Dollár and Zitnick, 2015).

use ndarray::{Array2, ArrayView2};

use crate::raster::require_within;
use crate::{Result, Size};

/// A pixel survives a neighbour that is up to this many times stronger, so that flat ridges stay unbroken.
const MARGIN: f32 = 1.01;
/// Within this many pixels of the frame, where detectors fire on their own padding, edges fade out.
const FADE: usize = 5;

/// Keeps only the ridges of `edges`, whose values are in 0..=1.
///
/// The map is blurred by one pixel, and a pixel is cleared if one beside it, across the edge, is more than 1%
/// stronger. The outer five pixels fade to 0.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if the map is empty or a value is out of range.
pub fn suppress_non_maxima(edges: ArrayView2<'_, f32>) -> Result<Array2<f32>> {
    Size::of(edges.shape()).require_usable("edge map")?;
    require_within("edge map", edges, 0.0..=1.0)?;
    let (height, width) = edges.dim();
    let edges = blur(edges, 1);
    let (slope_y, slope_x) = gradient(blur(edges.view(), 4).view());
    let ((curve_yy, curve_xy), (_, curve_xx)) = (gradient(slope_y.view()), gradient(slope_x.view()));
    let fade = |at: usize, length: usize| at.min(length - 1 - at).min(FADE) as f32 / FADE as f32;
    Ok(Array2::from_shape_fn((height, width), |at @ (y, x)| {
        if edges[at] == 0.0 {
            return 0.0;
        }
        // Across a ridge is where the map curves most: downwards on the crest, and upwards on the flanks.
        let sign = (curve_xx[at] + curve_yy[at]).signum();
        let angle = 0.5 * (2.0 * sign * curve_xy[at]).atan2(sign * (curve_xx[at] - curve_yy[at]));
        let (dy, dx) = angle.sin_cos();
        let beside = [1.0, -1.0].map(|side| sample(&edges, y as f32 + side * dy, x as f32 + side * dx));
        let is_ridge = edges[at] * MARGIN >= beside[0].max(beside[1]);
        if is_ridge { edges[at].min(1.0) * fade(y, height) * fade(x, width) } else { 0.0 }
    }))
}

/// A triangle filter.
fn blur(map: ArrayView2<'_, f32>, radius: isize) -> Array2<f32> {
    let weight = |offset: isize| (radius + 1 - offset.abs()) as f32 / (radius + 1).pow(2) as f32;
    let taps: Vec<_> = (-radius..=radius).map(|offset| (offset, weight(offset))).collect();
    filter_rows(filter_rows(map.t(), &taps).t(), &taps)
}

/// Central differences, down and to the right.
fn gradient(map: ArrayView2<'_, f32>) -> (Array2<f32>, Array2<f32>) {
    let taps = [(-1, -0.5), (1, 0.5)];
    (filter_rows(map, &taps), filter_rows(map.t(), &taps).reversed_axes())
}

/// Makes each row the weighted sum of the rows at some offsets from it, repeating the outermost ones.
fn filter_rows(map: ArrayView2<'_, f32>, taps: &[(isize, f32)]) -> Array2<f32> {
    let map = map.as_standard_layout();
    let mut filtered = Array2::zeros(map.dim());
    for (y, mut row) in filtered.outer_iter_mut().enumerate() {
        for &(offset, weight) in taps {
            row.scaled_add(weight, &map.row(y.saturating_add_signed(offset).min(map.nrows() - 1)));
        }
    }
    filtered
}

/// Bilinear, and clamped to the map.
fn sample(map: &Array2<f32>, y: f32, x: f32) -> f32 {
    let span = |at: f32, length: usize| {
        let low = (at as usize).min(length - 1);
        (low, (low + 1).min(length - 1), at.max(0.0) - low as f32)
    };
    let ((top, bottom, down), (left, right, across)) = (span(y, map.nrows()), span(x, map.ncols()));
    let along = |row: usize| map[[row, left]] + (map[[row, right]] - map[[row, left]]) * across;
    along(top) + (along(bottom) - along(top)) * down
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_ridge_is_narrowed_to_its_crest_at_any_angle() {
        for degrees in (0..180).step_by(15) {
            let (sin, cos) = (degrees as f32).to_radians().sin_cos();
            let offset = |y: usize, x: usize| ((y as f32 - 20.0) * sin + (x as f32 - 20.0) * cos).abs();
            let ridge = Array2::from_shape_fn((41, 41), |(y, x)| (-offset(y, x).powi(2) / 8.0).exp());
            let thin = suppress_non_maxima(ridge.view()).unwrap();
            for (y, x) in (10..31).flat_map(|y| (10..31).map(move |x| (y, x))) {
                match offset(y, x) {
                    ..0.4 => assert!(thin[[y, x]] > 0.8, "{degrees}° lost {y}, {x}"),
                    0.9..4.0 => assert_eq!(thin[[y, x]], 0.0, "{degrees}° kept {y}, {x}"),
                    _ => {}
                }
            }
        }
    }
}

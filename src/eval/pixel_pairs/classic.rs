//! The representations that are not learned.

use std::f32::consts::{PI, TAU};

use ndarray::{Array1, Array2, ArrayView3, Axis};

/// In pixels.
const WAVELENGTHS: [f32; 3] = [4.0, 8.0, 16.0];
const ORIENTATIONS: usize = 6;
/// In wavelengths; this gives each filter a band of one octave.
const SIGMA: f32 = 0.56;
const RADIUS: usize = 18;
const SIDE: usize = 2 * RADIUS + 1;

/// Each representation's name, and its vector for each of `pixels`.
pub(super) fn describe(rgb: ArrayView3<'_, u8>, pixels: &[[usize; 2]]) -> Vec<(String, Array2<f32>)> {
    let colours: Vec<[f32; 3]> =
        pixels.iter().map(|&[y, x]| [0, 1, 2].map(|at| rgb[[y, x, at]].into())).collect();
    vec![
        ("RGB".to_owned(), colours.clone().into()),
        ("Lab".to_owned(), Vec::from_iter(colours.into_iter().map(lab)).into()),
        ("Gabor filters".to_owned(), gabor(rgb, pixels)),
    ]
}

/// CIE L*a*b* of an sRGB colour, under D65.
fn lab(rgb: [f32; 3]) -> [f32; 3] {
    const TO_WHITE_XYZ: [[f32; 3]; 3] =
        [[0.433_95, 0.376_21, 0.189_84], [0.212_67, 0.715_16, 0.072_17], [0.017_76, 0.109_48, 0.872_76]];
    let linear = rgb
        .map(|v| v / 255.0)
        .map(|v| if v <= 0.04045 { v / 12.92 } else { ((v + 0.055) / 1.055).powf(2.4) });
    let [x, y, z] = TO_WHITE_XYZ
        .map(|row| row.iter().zip(linear).map(|(weight, value)| weight * value).sum::<f32>())
        .map(|t| if t > 0.008_856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 });
    [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
}

/// The magnitudes of a bank of complex filters on the grey image.
fn gabor(rgb: ArrayView3<'_, u8>, pixels: &[[usize; 2]]) -> Array2<f32> {
    let grey = rgb.map_axis(Axis(2), |colour| colour.fold(0.0, |sum, &value| sum + f32::from(value)));
    let patches = Array2::from_shape_fn((pixels.len(), SIDE * SIDE), |(pixel, tap)| {
        let [y, x] = pixels[pixel];
        let inside = |at: usize, length: usize| at.saturating_sub(RADIUS).min(length - 1);
        grey[[inside(y + tap / SIDE, grey.nrows()), inside(x + tap % SIDE, grey.ncols())]]
    });
    let [even, odd] = [0.0, PI / 2.0].map(|phase| patches.dot(&bank(phase).t()));
    (even.pow2() + odd.pow2()).sqrt()
}

/// A filter in each row; none responds to a flat image.
fn bank(phase: f32) -> Array2<f32> {
    let offsets = Array1::from_shape_fn(SIDE * SIDE, |tap| {
        [tap / SIDE, tap % SIDE].map(|at| at as f32 - RADIUS as f32)
    });
    let mut bank = Array2::zeros((WAVELENGTHS.len() * ORIENTATIONS, SIDE * SIDE));
    for (index, mut filter) in bank.rows_mut().into_iter().enumerate() {
        let wavelength = WAVELENGTHS[index / ORIENTATIONS];
        let (sin, cos) = (PI * (index % ORIENTATIONS) as f32 / ORIENTATIONS as f32).sin_cos();
        let envelope = offsets.mapv(|[y, x]| (-0.5 * (y * y + x * x) / (SIGMA * wavelength).powi(2)).exp());
        let envelope = &envelope / envelope.sum();
        let wave = offsets.mapv(|[y, x]| (TAU * (x * cos + y * sin) / wavelength + phase).cos());
        filter.assign(&((&wave - wave.dot(&envelope)) * envelope));
    }
    bank
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;

    #[test]
    fn red_has_its_published_lab() {
        let errors =
            lab([255.0, 0.0, 0.0]).into_iter().zip([53.24, 80.09, 67.20]).map(|(a, b)| (a - b).abs());
        assert!(errors.fold(0.0, f32::max) < 0.05);
    }

    #[test]
    fn stripes_excite_the_filter_of_their_wavelength_and_direction() {
        let rgb = Array3::from_shape_fn((60, 60, 3), |(y, _, _)| if y % 8 < 4 { 200 } else { 50 });
        let responses = gabor(rgb.view(), &[[30, 30]]);
        let strongest = responses.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).unwrap().0;
        assert_eq!(strongest, ORIENTATIONS + ORIENTATIONS / 2);
    }
}

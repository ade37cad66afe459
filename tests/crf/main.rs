//! The dense CRF.

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "io")]
#[path = "../../benches/common/mod.rs"]
mod common;
mod inference;
mod limits;
mod properties;
#[cfg(feature = "io")]
mod pydensecrf;

use genseg::Size;
use genseg::crf::Grid;
use genseg::ndarray::{Array, Array3, ArrayD, Dimension};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Three noisy coloured bands, and energies that lean towards one label in each.
fn scene(height: usize, width: usize, labels: usize) -> (Array3<u8>, Array3<f32>) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let band = |y: usize, x: usize| 3 * (x + y) / (width + height);
    let photo = Array3::from_shape_fn((height, width, 3), |(y, x, channel)| {
        (if band(y, x) == channel { 150 } else { 60 }) + random.random_range(0..20)
    });
    let energies = Array3::from_shape_fn((height, width, labels), |(y, x, label)| {
        random.random_range(0.0..2.0) - f32::from(label == labels - 1 - band(y, x) % labels)
    });
    (photo, energies)
}

fn image_grid(photo: &Array3<u8>) -> Grid {
    Grid::image(Size::new(photo.dim().1, photo.dim().0))
}

/// The total variation distance between two sets of marginals, averaged over the points.
fn distance<D: Dimension>(a: &ArrayD<f32>, b: &Array<f32, D>) -> f32 {
    assert_eq!(a.len(), b.len());
    let points = a.len() / a.shape()[a.ndim() - 1];
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>() / 2.0 / points as f32
}

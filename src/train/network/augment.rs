//! Random crops of an image and its labels.

use ndarray::{Array2, ArrayView2, ArrayView3};
use rand::Rng;

use super::recipe::Augment;
use crate::Size;

const GREY_SHARE: f64 = 0.1;
const MAX_STRETCH: f32 = 1.12;

/// Where each pixel of a crop comes from. The image is mirrored at its borders, so every pixel has a source.
pub(super) struct Warp {
    crop: Size,
    /// Row and column, for each pixel of the crop.
    sources: Vec<[f32; 2]>,
}

impl Warp {
    /// The top left of the image, as it is.
    pub fn plain(image: Size, crop: Size) -> Self {
        Self::affine(image, crop, [[1.0, 0.0], [0.0, 1.0]], middle(crop))
    }

    pub fn random(image: Size, crop: Size, augment: &Augment, random: &mut impl Rng) -> Self {
        let unwarped = random.random::<f32>() < augment.unwarped;
        let mut between = |low: f32, high: f32| low + (high - low) * random.random::<f32>();
        let [step, stretch, angle] = match unwarped {
            true => [1.0, 1.0, 0.0],
            false => [
                (-between(augment.scale[0].ln(), augment.scale[1].ln())).exp(),
                MAX_STRETCH.powf(between(-1.0, 1.0)),
                // Mostly slight: level horizons and upright walls are worth learning.
                (augment.rotation * between(-1.0, 1.0) * between(0.0, 1.0)).to_radians(),
            ],
        };
        let steps = [step * stretch, step / stretch];
        let centre = [0, 1].map(|axis| {
            let (half_image, half_crop) = (middle(image)[axis], middle(crop)[axis] * steps[axis]);
            half_crop + (2.0 * (half_image - half_crop) * between(0.0, 1.0)).round()
        });
        let ((sin, cos), across) = (angle.sin_cos(), steps[1].copysign(between(-1.0, 1.0)));
        Self::affine(image, crop, [[cos * steps[0], sin * across], [-sin * steps[0], cos * across]], centre)
    }

    fn affine(image: Size, crop: Size, matrix: [[f32; 2]; 2], centre: [f32; 2]) -> Self {
        let (half_image, half_crop) = (middle(image), middle(crop));
        let source = |y: usize, x: usize| {
            let offset = [y as f32 - half_crop[0], x as f32 - half_crop[1]];
            [0, 1].map(|axis| {
                let position = centre[axis] + matrix[axis][0] * offset[0] + matrix[axis][1] * offset[1];
                reflect(position, 2.0 * half_image[axis])
            })
        };
        let sources = (0..crop.height).flat_map(|y| (0..crop.width).map(move |x| source(y, x))).collect();
        Self { crop, sources }
    }

    /// The crop's RGB, row by row.
    pub fn colours(&self, rgb: ArrayView3<'_, u8>, tone: &Tone) -> Vec<u8> {
        let size = Size::of(rgb.shape());
        let pixels: &[[u8; 3]] = rgb.as_slice().expect("row-major").as_chunks().0;
        let mix = |a: [f32; 3], b: [f32; 3], share: f32| [0, 1, 2].map(|at| a[at] + (b[at] - a[at]) * share);
        let colour = |&[y, x]: &[f32; 2]| {
            let (top, left) = (y as usize, x as usize);
            let right = (left + 1).min(size.width - 1);
            let along = |row: usize| {
                let [a, b] = [left, right].map(|column| pixels[row * size.width + column].map(f32::from));
                mix(a, b, x - left as f32)
            };
            tone.apply(mix(along(top), along((top + 1).min(size.height - 1)), y - top as f32))
        };
        self.sources.iter().map(colour).collect::<Vec<_>>().into_flattened()
    }

    pub fn labels(&self, labels: ArrayView2<'_, u32>) -> Array2<u32> {
        let nearest = self.sources.iter().map(|&[y, x]| labels[[(y + 0.5) as usize, (x + 0.5) as usize]]);
        Array2::from_shape_vec(self.crop.shape(), nearest.collect()).expect("a source for each pixel")
    }
}

fn middle(size: Size) -> [f32; 2] {
    [size.height, size.width].map(|length| (length - 1) as f32 / 2.0)
}

/// Folds `position` into `0..=last`.
fn reflect(position: f32, last: f32) -> f32 {
    if (0.0..=last).contains(&position) {
        return position;
    }
    (last - (position.rem_euclid((2.0 * last).max(1.0)) - last).abs()).max(0.0)
}

/// A change of brightness, contrast, saturation and tint.
pub(super) struct Tone {
    saturation: f32,
    gains: [f32; 3],
    offset: f32,
}

impl Tone {
    pub const PLAIN: Self = Self { saturation: 1.0, gains: [1.0; 3], offset: 0.0 };

    pub fn random(strength: f32, random: &mut impl Rng) -> Self {
        let grey = random.random_bool(GREY_SHARE * f64::from(strength));
        let mut factor = |share: f32| (strength * share * random.random_range(-1.0..1.0)).exp();
        let (brightness, contrast) = (factor(0.7), factor(0.8));
        let saturation = if grey { 0.0 } else { factor(1.5) };
        let gains = [(); 3].map(|()| brightness * contrast * if grey { 1.0 } else { factor(0.3) });
        Self { saturation, gains, offset: 110.0 * brightness * (1.0 - contrast) }
    }

    fn apply(&self, rgb: [f32; 3]) -> [u8; 3] {
        let luma = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
        [0, 1, 2].map(|at| {
            ((luma + (rgb[at] - luma) * self.saturation) * self.gains[at] + self.offset + 0.5) as u8
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn labels_follow_their_pixels_at_any_size() {
        let random = &mut ChaCha8Rng::seed_from_u64(0);
        for size in [Size::new(1, 1), Size::new(50, 3), Size::new(31, 90)] {
            let labels = Array2::from_shape_fn(size.shape(), |(y, x)| (2 * y + x) as u32);
            let rgb = Array3::from_shape_fn((size.height, size.width, 3), |(y, x, _)| labels[[y, x]] as u8);
            for (unwarped, slack) in [(1.0, 0), (0.0, 2)].repeat(10) {
                let warp = Warp::random(
                    size,
                    Size::new(24, 16),
                    &Augment { unwarped, ..Augment::default() },
                    random,
                );
                let colours = warp.colours(rgb.view(), &Tone::PLAIN);
                for (label, colour) in warp.labels(labels.view()).iter().zip(colours.chunks(3)) {
                    assert!(label.abs_diff(colour[0].into()) <= slack, "{label} on {colour:?}");
                }
            }
        }
    }
}

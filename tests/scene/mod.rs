//! Made-up images with known segments, and what a good network would see in them.

use genseg::ndarray::{Array2, Array3};
use genseg::{Embedding, ImageView, LabelMap, Representation, Size};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const STRIDE: usize = 2;
const CHANNELS: usize = 8;
/// Distances are capped here, which keeps the search for them short.
const REACH: usize = 12;

pub struct Scene {
    pub pixels: Array3<u8>,
    pub representation: Representation,
    pub segments: LabelMap,
}

impl Scene {
    /// The Voronoi cells of `count` random points.
    pub fn new(seed: u64, size: Size, count: usize) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let points: Vec<_> =
            (0..count).map(|_| (rng.random_range(0..size.height), rng.random_range(0..size.width))).collect();
        let nearest = |(y, x): (usize, usize)| {
            let squares = points.iter().map(|&(v, u)| y.abs_diff(v).pow(2) + x.abs_diff(u).pow(2));
            squares.zip(0..).min().unwrap().1
        };
        Self::of(Array2::from_shape_fn(size.shape(), nearest), seed)
    }

    /// Each segment has a random vector and colour. The embedding and the edges carry some noise.
    pub fn of(segments: Array2<u32>, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let segments = LabelMap::from_labels(segments.view());
        let (labels, (height, width)) = (segments.view(), segments.size().shape());
        let vectors =
            Array2::from_shape_simple_fn((segments.count(), CHANNELS), || rng.random_range(-2.0..2.0));
        let value = |y, x, channel| -> f32 { vectors[[labels[[y, x]] as usize, channel]] };
        let pixels =
            Array3::from_shape_fn((height, width, 3), |(y, x, c)| (128.0 + 60.0 * value(y, x, c)) as u8);
        let cells = Array3::from_shape_fn(
            (height.div_ceil(STRIDE), width.div_ceil(STRIDE), CHANNELS),
            |(y, x, c)| value(y * STRIDE, x * STRIDE, c) + rng.random_range(-0.2..0.2),
        );
        let edges = Array2::from_shape_fn((height, width), |(y, x)| {
            let differs = |at| labels.get(at).is_some_and(|&other| other != labels[[y, x]]);
            if [(y, x + 1), (y + 1, x), (y + 1, x + 1)].into_iter().any(differs) {
                0.95
            } else {
                rng.random_range(0.0..0.01)
            }
        });
        let mut distance = Array2::from_elem((height, width), REACH as f32);
        for ((y, x), _) in edges.indexed_iter().filter(|(_, edge)| **edge > 0.5) {
            for v in y.saturating_sub(REACH)..height.min(y + REACH) {
                for u in x.saturating_sub(REACH)..width.min(x + REACH) {
                    let away = (v as f32 - y as f32 - 0.5).hypot(u as f32 - x as f32 - 0.5);
                    distance[[v, u]] = distance[[v, u]].min(away);
                }
            }
        }
        let representation =
            Representation::new(Embedding::new(cells, STRIDE).unwrap(), distance, edges).unwrap();
        Self { pixels, representation, segments }
    }

    pub fn image(&self) -> ImageView<'_> {
        ImageView::rgb(self.pixels.as_slice().unwrap(), self.segments.size()).unwrap()
    }
}

//! Draws the pairs.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{LabelMap, Size};

/// How many rows and columns apart the pixels of a pair may be.
pub(super) const REACHES: [usize; 2] = [usize::MAX, 32];
/// For each image and reach: so many within a segment, and as many across two.
const PAIRS: usize = 500;
const MAX_DRAWS: usize = 400 * PAIRS;

pub(super) struct PixelPair {
    /// Row and column.
    pub pixels: [[usize; 2]; 2],
    pub same: bool,
    /// An index into [`REACHES`].
    pub reach: usize,
}

/// Draws a pixel uniformly, another uniformly within reach, and an annotator, until both kinds are full.
/// An image with hardly any of one kind gives fewer of both. Pixels are those of the image resized to `size`.
pub(super) fn draw(truth: &[LabelMap], size: Size, seed: u64) -> Vec<PixelPair> {
    let (mut random, mut pairs) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    let (lengths, full) = ([size.height, size.width], [truth[0].size().height, truth[0].size().width]);
    for (reach, most) in REACHES.into_iter().enumerate() {
        let mut kinds = [Vec::new(), Vec::new()];
        for _ in 0..MAX_DRAWS {
            let first = lengths.map(|length| random.random_range(0..length));
            let second = [0, 1].map(|axis| {
                let last = first[axis].saturating_add(most).min(lengths[axis] - 1);
                random.random_range(first[axis].saturating_sub(most)..=last)
            });
            let labels = truth[random.random_range(0..truth.len())].view();
            let [a, b] = [first, second].map(|pixel| {
                labels[[0, 1].map(|axis| (2 * pixel[axis] + 1) * full[axis] / (2 * lengths[axis]))]
            });
            if a.max(b) != LabelMap::NONE {
                kinds[usize::from(a == b)].push(PixelPair { pixels: [first, second], same: a == b, reach });
            }
            if kinds.iter().all(|kind| kind.len() >= PAIRS) {
                break;
            }
        }
        let count = kinds[0].len().min(kinds[1].len());
        pairs.extend(kinds.into_iter().flat_map(|kind| kind.into_iter().take(count)));
    }
    pairs
}

//! Guo and Hall's two-pass thinning (1989), on 64 pixels to a word and several words to a vector.

use super::bitmap::Bitmap;
use crate::kernels::simd::dispatch;

/// Wears `map` down to lines one pixel wide.
pub(super) fn thin(map: &mut Bitmap) {
    let mut halfway = map.words.clone();
    dispatch!(|simd| {
        while pass::<false>(&map.words, &mut halfway, map.stride)
            | pass::<true>(&halfway, &mut map.words, map.stride)
        {}
    });
}

/// Writes what is left of `words` to `left`, and tells whether any pixel went.
#[inline(always)]
fn pass<const SECOND: bool>(words: &[u64], left: &mut [u64], stride: usize) -> bool {
    let count = words.len() - 2 * (stride + 1);
    let left = &mut left[stride + 1..][..count];
    let (above, level, below) =
        (&words[..count + 2], &words[stride..][..count + 2], &words[2 * stride..][..count + 2]);
    let mut gone = 0;
    for (index, left) in (0..count).zip(left) {
        let [x4, x3, x2] = west_centre_east(above, index);
        let [x5, centre, x1] = west_centre_east(level, index);
        let [x6, x7, x8] = west_centre_east(below, index);

        let crossings = [!x1 & (x2 | x3), !x3 & (x4 | x5), !x5 & (x6 | x7), !x7 & (x8 | x1)];
        let one_crossing = any(crossings) & !two_or_more(crossings);
        let (odd, even) = ([x1 | x2, x3 | x4, x5 | x6, x7 | x8], [x2 | x3, x4 | x5, x6 | x7, x8 | x1]);
        let two_or_three_sides = two_or_more(odd) & two_or_more(even) & !(all(odd) & all(even));
        let spared = if SECOND { (x6 | x7 | !x4) & x5 } else { (x2 | x3 | !x8) & x1 };

        let cleared = centre & one_crossing & two_or_three_sides & !spared;
        *left = centre ^ cleared;
        gone |= cleared;
    }
    gone != 0
}

#[inline(always)]
fn west_centre_east(row: &[u64], index: usize) -> [u64; 3] {
    let centre = row[index + 1];
    [centre << 1 | row[index] >> 63, centre, centre >> 1 | row[index + 2] << 63]
}

#[inline(always)]
fn any([a, b, c, d]: [u64; 4]) -> u64 {
    a | b | c | d
}

#[inline(always)]
fn all([a, b, c, d]: [u64; 4]) -> u64 {
    a & b & c & d
}

#[inline(always)]
fn two_or_more([a, b, c, d]: [u64; 4]) -> u64 {
    (a & b) | (c & d) | ((a | b) & (c | d))
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::kernels::simd::at_every_level;

    /// The definition, a pixel at a time.
    fn thin_slowly(mut mask: Array2<bool>) -> Array2<bool> {
        const AROUND: [(isize, isize); 8] =
            [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)];
        loop {
            let before = mask.clone();
            for turn in [0, 4] {
                mask = Array2::from_shape_fn(mask.dim(), |(row, column)| {
                    let x = |n: usize| {
                        let (dy, dx) = AROUND[(n - 1) % 8];
                        mask.get((row.wrapping_add_signed(dy), column.wrapping_add_signed(dx))) == Some(&true)
                    };
                    let count = |test: &dyn Fn(usize) -> bool| (1..=4).filter(|&k| test(2 * k)).count();
                    let crossings = count(&|n| !x(n - 1) && (x(n) || x(n + 1)));
                    let sides = count(&|n| x(n - 1) || x(n)).min(count(&|n| x(n) || x(n + 1)));
                    let spared = (x(2 + turn) || x(3 + turn) || !x(8 + turn)) && x(1 + turn);
                    mask[[row, column]] && (crossings != 1 || !(2..=3).contains(&sides) || spared)
                });
            }
            if mask == before {
                return mask;
            }
        }
    }

    #[test]
    fn words_thin_as_single_pixels_do() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for shape in [(1, 1), (9, 1), (1, 70), (12, 63), (12, 64), (20, 130)] {
            for density in [0.4, 0.8, 1.0] {
                let mask = Array2::from_shape_simple_fn(shape, || random.random_bool(density));
                let expected = thin_slowly(mask.clone());
                at_every_level(|level| {
                    let mut map = Bitmap::from_mask(mask.view());
                    thin(&mut map);
                    assert_eq!(map.to_mask(), expected, "{shape:?} at {level}");
                });
            }
        }
    }
}

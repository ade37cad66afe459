use ndarray::{Array2, ArrayView2};

use crate::kernels::simd::dispatch;
use crate::{LabelMap, Size};

/// A pixel's place. Points sort in reading order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Point {
    pub y: u32,
    pub x: u32,
}

/// A bit for each pixel, with a clear margin all round so that neighbours need no bounds checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Bitmap {
    pub size: Size,
    /// Words in a row. Its last bit is always clear.
    pub stride: usize,
    /// A clear row and word, the rows, then a clear row and word again.
    pub words: Vec<u64>,
}

impl Bitmap {
    fn empty(size: Size) -> Self {
        let stride = size.width / 64 + 1;
        Self { size, stride, words: vec![0; stride * (size.height + 2) + 2] }
    }

    /// Builds the map from `mark(y, flags)`, which sets the flags of row `y` to 0 or 1.
    #[inline(always)]
    fn from_rows(size: Size, mut mark: impl FnMut(usize, &mut [u8])) -> Self {
        let mut map = Self::empty(size);
        let mut flags = vec![0; map.stride * 64];
        for y in 0..size.height {
            mark(y, &mut flags[..size.width]);
            let start = map.row_start(y);
            for (word, flags) in map.words[start..].iter_mut().zip(flags.as_chunks::<64>().0) {
                for (index, eight) in flags.as_chunks::<8>().0.iter().enumerate() {
                    // The product gathers the low bits of all eight bytes in its top byte.
                    let packed = u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
                    *word |= packed << (8 * index);
                }
            }
        }
        map
    }

    pub fn from_mask(mask: ArrayView2<'_, bool>) -> Self {
        Self::from_rows(Size::of(mask.shape()), |y, flags| {
            flags.iter_mut().zip(mask.row(y)).for_each(|(flag, &set)| *flag = set.into());
        })
    }

    /// The pixels whose row-major `strengths` reach `threshold`.
    pub fn at_least(strengths: &[f32], size: Size, threshold: f32) -> Self {
        dispatch!(|simd| Self::from_rows(
            size,
            #[inline(always)]
            |y, flags| {
                for (flag, &strength) in flags.iter_mut().zip(&strengths[y * size.width..]) {
                    *flag = (strength >= threshold).into();
                }
            }
        ))
    }

    /// The pixels whose label differs from the one to the right, below, or below and to the right.
    pub fn borders(labels: &LabelMap) -> Self {
        let (size, labels) = (labels.size(), labels.as_slice());
        let Size { width, height } = size;
        dispatch!(|simd| Self::from_rows(
            size,
            #[inline(always)]
            |y, flags| {
                let row = &labels[y * width..][..width];
                let below = &labels[(y + 1).min(height - 1) * width..][..width];
                for x in 0..width - 1 {
                    flags[x] =
                        ((row[x] != row[x + 1]) | (row[x] != below[x]) | (row[x] != below[x + 1])).into();
                }
                flags[width - 1] = (row[width - 1] != below[width - 1]).into();
            }
        ))
    }

    /// The index of the first word of row `y`.
    #[inline(always)]
    pub fn row_start(&self, y: usize) -> usize {
        (y + 1) * self.stride + 1
    }

    /// The set pixels in reading order.
    pub fn points(&self) -> Vec<Point> {
        let mut points = Vec::new();
        for y in 0..self.size.height {
            for (index, &word) in self.words[self.row_start(y)..][..self.stride].iter().enumerate() {
                let mut rest = word;
                while rest != 0 {
                    points.push(Point { y: y as u32, x: index as u32 * 64 + rest.trailing_zeros() });
                    rest &= rest - 1;
                }
            }
        }
        points
    }

    pub fn to_mask(&self) -> Array2<bool> {
        let mut mask = Array2::from_elem(self.size.shape(), false);
        for Point { y, x } in self.points() {
            mask[[y as usize, x as usize]] = true;
        }
        mask
    }
}

/// Counts the set pixels that precede a place in reading order, in constant time.
pub(super) struct Ranks<'a> {
    map: &'a Bitmap,
    before_word: Vec<u32>,
}

impl<'a> Ranks<'a> {
    #[inline(always)]
    pub fn new(map: &'a Bitmap) -> Self {
        let mut before_word = vec![0; map.words.len()];
        let mut count = 0;
        for (before, word) in before_word.iter_mut().zip(&map.words) {
            *before = count;
            count += word.count_ones();
        }
        Self { map, before_word }
    }

    /// `x` may be one past the end of the row.
    #[inline(always)]
    pub fn before(&self, y: usize, x: usize) -> u32 {
        let word = self.map.row_start(y) + x / 64;
        self.before_word[word] + (self.map.words[word] & ((1 << (x % 64)) - 1)).count_ones()
    }
}

//! Masks of any shape, as runs of pixels down the columns.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ShapeBuilder};

use crate::export::Rle;
use crate::hierarchy::Bounds;
use crate::{Error, LabelMap, Result, Size};

/// A set of an image's pixels. Its memory, and the time of its operations, follow the length of its outline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PixelMask {
    size: Size,
    /// Positions in column-major order, as COCO counts them. Runs are sorted, not empty, and do not touch.
    runs: Vec<Range<u32>>,
}

impl PixelMask {
    /// The union of `runs`, which are sorted by their starts.
    pub(crate) fn from_runs(size: Size, runs: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut joined: Vec<Range<u32>> = Vec::new();
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            match joined.last_mut() {
                Some(last) if last.end >= run.start => last.end = last.end.max(run.end),
                _ => joined.push(run),
            }
        }
        Self { size, runs: joined }
    }

    /// No pixel of an image of `size`.
    pub fn empty(size: Size) -> Self {
        Self { size, runs: Vec::new() }
    }

    /// The pixels where `inside`, `[row, column]`, is true.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it has no pixels, or more than 2³¹.
    pub fn from_array(inside: ArrayView2<'_, bool>) -> Result<Self> {
        let size = Size::of(inside.shape());
        size.require_usable("mask")?;
        let pixels = inside.reversed_axes().into_iter().zip(0u32..).filter(|(inside, _)| **inside);
        Ok(Self::from_runs(size, pixels.map(|(_, at)| at..at + 1)))
    }

    /// The mask of each region of `labels`.
    pub fn of_regions(labels: &LabelMap) -> Vec<Self> {
        let mut masks = vec![Self::empty(labels.size()); labels.count()];
        for (run, label) in column_runs(labels) {
            let runs = &mut masks[label as usize].runs;
            match runs.last_mut() {
                Some(last) if last.end == run.start => last.end = run.end,
                _ => runs.push(run),
            }
        }
        masks
    }

    /// The mask whose runs of 0 and 1, in turn and down the columns, have these lengths: COCO's uncompressed form.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless they are lengths that add up to the pixels of `size`.
    pub fn from_counts(size: Size, counts: &[i64]) -> Result<Self> {
        size.require_usable("segmentation")?;
        let total = counts.iter().try_fold(0u32, |total, &count| total.checked_add(count.try_into().ok()?));
        if total != Some(size.area() as u32) {
            return Err(Error::invalid(
                "counts",
                format!("must be lengths that add up to the pixels of {size}"),
            ));
        }
        let runs = counts.as_chunks().0.iter().scan(0, |end, &[gap, length]| {
            *end += (gap + length) as u32;
            Some(*end - length as u32..*end)
        });
        Ok(Self::from_runs(size, runs))
    }

    /// Decodes COCO's compressed form.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is damaged.
    pub fn from_rle(rle: &Rle) -> Result<Self> {
        const MORE: i64 = 32;
        let (mut counts, mut value, mut bits) = (Vec::<i64>::new(), 0i64, 0);
        for character in rle.counts.chars() {
            let code = character as i64 - '0' as i64;
            if !(0..2 * MORE).contains(&code) || bits > 30 {
                return Err(Error::invalid(
                    "counts",
                    format!("is not in COCO's compressed form, at {character:?}"),
                ));
            }
            (value, bits) = (value | (code % MORE) << bits, bits + 5);
            if code < MORE {
                let signed = value << (64 - bits) >> (64 - bits);
                counts.push(signed.saturating_add(if counts.len() > 2 {
                    counts[counts.len() - 2]
                } else {
                    0
                }));
                (value, bits) = (0, 0);
            }
        }
        Self::from_counts(Size::new(rle.size[1], rle.size[0]), &counts)
    }

    /// The pixels whose centres lie in the polygon with these `[x, y]` corners, by the even-odd rule.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `size` has no pixels, or more than 2³¹.
    pub fn from_polygon(size: Size, corners: &[[f64; 2]]) -> Result<Self> {
        size.require_usable("image")?;
        let centres_before = |at: f64, limit: usize| ((at - 0.5).ceil() as usize).min(limit);
        let mut crossings = Vec::new();
        for (&[x0, y0], &[x1, y1]) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            for x in centres_before(x0.min(x1), size.width)..centres_before(x0.max(x1), size.width) {
                let y = y0 + (y1 - y0) * (x as f64 + 0.5 - x0) / (x1 - x0);
                crossings.push((x * size.height + centres_before(y, size.height)) as u32);
            }
        }
        crossings.sort_unstable();
        Ok(Self::from_runs(size, crossings.as_chunks().0.iter().map(|&[start, end]| start..end)))
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The number of pixels in the mask.
    pub fn area(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// The smallest box around the mask; all 0 if it is empty.
    pub fn bounds(&self) -> Bounds {
        let (Some(first), Some(last)) = (self.runs.first(), self.runs.last()) else {
            return Bounds { x: 0, y: 0, width: 0, height: 0 };
        };
        let height = self.size.height;
        let (mut top, mut bottom) = (height, 0);
        for run in &self.runs {
            let start = run.start as usize % height;
            let (start, end) =
                if start + run.len() > height { (0, height) } else { (start, start + run.len()) };
            (top, bottom) = (top.min(start), bottom.max(end));
        }
        let x = first.start as usize / height;
        Bounds { x, y: top, width: (last.end as usize).div_ceil(height) - x, height: bottom - top }
    }

    /// The mask as `[row, column]`.
    pub fn to_array(&self) -> Array2<bool> {
        let mut inside = vec![false; self.size.area()];
        self.runs.iter().for_each(|run| inside[run.start as usize..run.end as usize].fill(true));
        let by_columns =
            Array2::from_shape_vec(self.size.shape().f(), inside).expect("a value for each pixel");
        by_columns.as_standard_layout().into_owned()
    }

    /// The mask in COCO's compressed form.
    pub fn to_rle(&self) -> Rle {
        let flips = self.runs.iter().flat_map(|run| [run.start as usize, run.end as usize]);
        Rle::from_flips(self.size, &flips.filter(|&flip| flip < self.size.area()).collect::<Vec<_>>())
    }

    #[cfg(feature = "io")]
    pub(crate) fn runs(&self) -> &[Range<u32>] {
        &self.runs
    }

    /// The pixels in any of `masks`, which are all of `size`.
    #[cfg(feature = "io")]
    pub(crate) fn union<'a>(size: Size, masks: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut runs: Vec<_> = masks.into_iter().flat_map(|mask| mask.runs.iter().cloned()).collect();
        runs.sort_by_key(|run| run.start);
        Self::from_runs(size, runs)
    }

    /// The pixels that are not in `other`, a mask of the same size.
    pub(crate) fn without(&self, other: &Self) -> Self {
        let starts = [0].into_iter().chain(other.runs.iter().map(|run| run.end));
        let ends = other.runs.iter().map(|run| run.start).chain([self.size.area() as u32]);
        let gaps = starts.zip(ends).map(|(start, end)| (start..end, ()));
        Self::from_runs(self.size, self.shared_with(gaps).map(|(run, ())| run))
    }

    /// The number of pixels that are also in `other`, a mask of the same size.
    pub(crate) fn shared_area(&self, other: &Self) -> usize {
        self.shared_with(other.runs.iter().map(|run| (run.clone(), ()))).map(|(run, ())| run.len()).sum()
    }

    /// The parts of the sorted, disjoint `runs` that lie in the mask, each with its run's tag.
    pub(crate) fn shared_with<T: Copy>(
        &self,
        runs: impl Iterator<Item = (Range<u32>, T)>,
    ) -> impl Iterator<Item = (Range<u32>, T)> {
        let mut rest = &self.runs[..];
        runs.flat_map(move |(run, tag)| {
            rest = &rest[rest.iter().take_while(|own| own.end <= run.start).count()..];
            let meeting = rest.iter().take_while(move |own| own.start < run.end);
            meeting.map(move |own| (own.start.max(run.start)..own.end.min(run.end), tag))
        })
    }
}

/// The stretches of one label within each column, in column-major order, without those of no region.
pub(super) fn column_runs(labels: &LabelMap) -> Vec<(Range<u32>, u32)> {
    let Size { width, height } = labels.size();
    let mut rows = labels.as_slice().chunks_exact(width.max(1));
    let Some(mut above) = rows.next() else { return Vec::new() };
    // Found row by row, which suits the cache.
    let mut columns: Vec<Vec<(usize, u32)>> = above.iter().map(|&label| vec![(0, label)]).collect();
    for (row, y) in rows.zip(1..) {
        for (x, (&label, _)) in row.iter().zip(above).enumerate().filter(|(_, (here, above))| here != above) {
            columns[x].push((y, label));
        }
        above = row;
    }
    let runs = columns.iter().enumerate().flat_map(|(x, changes)| {
        let ends = changes[1..].iter().map(|change| change.0).chain([height]);
        let position = move |y: usize| (x * height + y) as u32;
        changes.iter().zip(ends).map(move |(&(start, label), end)| (position(start)..position(end), label))
    });
    runs.filter(|&(_, label)| label != LabelMap::NONE).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::Zip;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn operations_match_those_on_pixels() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..300 {
            let shape = (rng.random_range(1..40), rng.random_range(1..9));
            let [a, b] = [(); 2].map(|()| {
                let density = [0.0, 0.02, 0.5, 0.98, 1.0][rng.random_range(0..5)];
                Array2::from_shape_simple_fn(shape, || rng.random_bool(density))
            });
            let [first, second] = [&a, &b].map(|pixels| PixelMask::from_array(pixels.view()).unwrap());
            assert_eq!(first.to_array(), a);
            assert_eq!(PixelMask::from_rle(&first.to_rle()).unwrap(), first);
            let rest = Zip::from(&a).and(&b).map_collect(|&a, &b| a && !b);
            assert_eq!(first.without(&second), PixelMask::from_array(rest.view()).unwrap());
            assert_eq!(
                first.area() - first.shared_area(&second),
                rest.iter().filter(|&&inside| inside).count()
            );

            let (rows, columns): (Vec<_>, Vec<_>) =
                a.indexed_iter().filter(|pixel| *pixel.1).map(|pixel| pixel.0).unzip();
            let extent = |all: &[usize]| {
                all.iter().min().zip(all.iter().max()).map_or((0, 0), |(&low, high)| (low, high + 1 - low))
            };
            let Bounds { x, y, width, height } = first.bounds();
            assert_eq!([(x, width), (y, height)], [extent(&columns), extent(&rows)]);

            let labels =
                LabelMap::from_labels(a.mapv(|inside| if inside { 0 } else { LabelMap::NONE }).view());
            assert!(PixelMask::of_regions(&labels).iter().all(|region| *region == first));
        }
    }

    #[test]
    fn a_polygon_takes_the_centres_inside_it_and_the_image() {
        let triangle =
            PixelMask::from_polygon(Size::new(4, 3), &[[-1.0, 0.0], [3.2, 0.0], [-1.0, 4.2]]).unwrap();
        assert_eq!(triangle.to_array(), Array2::from_shape_fn((3, 4), |(y, x)| x + y < 3));
    }

    #[test]
    fn damaged_counts_are_refused() {
        for counts in ["", "5", "52 ", "7O", "oooooooooooooooo0"] {
            assert!(PixelMask::from_rle(&Rle { size: [2, 3], counts: counts.into() }).is_err(), "{counts}");
        }
    }
}

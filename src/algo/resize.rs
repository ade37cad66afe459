//! Resizing images.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};

use crate::kernels::simd::dispatch;
use crate::{Size, Threads};

/// Target rows that one job makes.
const BAND: usize = 16;

/// Resizes `[row, column, channel]` samples, which may be any view, with a Catmull-Rom filter.
///
/// The filter widens when shrinking, so fine patterns do not alias, and the outer edges of the two grids coincide.
/// Neither the image nor `size` may be empty.
pub(crate) fn resize_rgb(image: ArrayView3<'_, u8>, size: Size, threads: &Threads) -> Array3<u8> {
    let (height, width, channels) = image.dim();
    if size == Size::new(width, height) {
        return image.as_standard_layout().into_owned();
    }
    if !image.index_axis(Axis(0), 0).is_standard_layout() {
        return resize_rgb(image.as_standard_layout().view(), size, threads);
    }
    let (rows, columns) = (filter(height, size.height), filter(width, size.width));
    let mut resized = vec![0; size.area() * channels];
    threads.for_each(resized.chunks_mut(BAND * size.width * channels).enumerate(), |(index, target)| {
        dispatch!(|simd| resize_band(image, &rows[index * BAND..], &columns, target));
    });
    Array3::from_shape_vec((size.height, size.width, channels), resized).expect("sized above")
}

/// Resizes a map whose values cannot be blended, by taking the one under the centre of each new pixel.
pub(crate) fn sample_centres<T: Copy>(map: ArrayView2<'_, T>, size: Size) -> Array2<T> {
    let centre =
        |at: usize, to: usize, from: usize| ((2 * at as u64 + 1) * from as u64 / (2 * to as u64)) as usize;
    Array2::from_shape_fn(size.shape(), |(y, x)| {
        map[[centre(y, size.height, map.nrows()), centre(x, size.width, map.ncols())]]
    })
}

/// The first source position that a target position reads, and the weights from there on.
type Taps = (usize, Vec<f32>);

/// The taps of each target position along one axis.
fn filter(from: usize, to: usize) -> Vec<Taps> {
    let step = from as f64 / to as f64;
    let widening = step.max(1.0);
    let taps = |target: usize| {
        let centre = (target as f64 + 0.5) * step;
        let first = (centre - 2.0 * widening + 0.5) as usize;
        let end = ((centre + 2.0 * widening + 0.5) as usize).min(from);
        let weight = |source: usize| catmull_rom((source as f64 + 0.5 - centre) / widening);
        let total: f64 = (first..end).map(weight).sum();
        (first, (first..end).map(|source| (weight(source) / total) as f32).collect())
    };
    (0..to).map(taps).collect()
}

fn catmull_rom(offset: f64) -> f64 {
    match offset.abs() {
        x if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
        x if x < 2.0 => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
        _ => 0.0,
    }
}

/// Rows are blended first: that pass meets every source sample, and it vectorises whatever the channel count.
#[inline(always)]
fn resize_band(image: ArrayView3<'_, u8>, rows: &[Taps], columns: &[Taps], target: &mut [u8]) {
    let (_, width, channels) = image.dim();
    // The spare values let the last pixel be read as a group of four.
    let mut blended = vec![0.0f32; width * channels + 3];
    let targets = target.chunks_exact_mut(columns.len() * channels);
    for (target, (first, weights)) in targets.zip(rows) {
        blended.fill(0.0);
        for (y, &weight) in (*first..).zip(weights) {
            let row = image.index_axis(Axis(0), y).to_slice().expect("rows are contiguous");
            for (sum, &sample) in blended.iter_mut().zip(row) {
                *sum += weight * f32::from(sample);
            }
        }
        for (pixel, (first, weights)) in target.chunks_exact_mut(channels).zip(columns) {
            for (group, samples) in pixel.chunks_mut(4).enumerate() {
                let mut sums = [0.5f32; 4];
                for (x, &weight) in (*first..).zip(weights) {
                    for (sum, value) in sums.iter_mut().zip(&blended[x * channels + group * 4..][..4]) {
                        *sum += weight * value;
                    }
                }
                for (sample, sum) in samples.iter_mut().zip(sums) {
                    *sample = sum as u8;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;

    fn resized(image: ArrayView3<'_, u8>, width: usize, height: usize) -> Array3<u8> {
        resize_rgb(image, Size::new(width, height), &Threads::single())
    }

    #[test]
    fn a_ramp_stays_a_ramp_with_its_centres_aligned() {
        let ramp = Array3::from_shape_fn((40, 60, 3), |(y, x, channel)| [4 * x, 4 * y, 77][channel] as u8);
        assert_eq!(resized(ramp.view(), 30, 10).slice(s![5, 7, ..]).to_vec(), [58, 86, 77]);
        assert_eq!(resized(ramp.view(), 120, 80).slice(s![21, 40, ..]).to_vec(), [79, 41, 77]);
    }

    #[test]
    fn stripes_shrink_to_grey() {
        let stripes = Array3::from_shape_fn((9, 210, 3), |(_, x, _)| (x % 2 * 200) as u8);
        assert!(resized(stripes.view(), 30, 1).iter().all(|sample| sample.abs_diff(100) <= 8));
    }

    #[test]
    fn views_and_threads_change_nothing() {
        let image =
            Array3::from_shape_fn((90, 70, 3), |(y, x, channel)| (y * y + 7 * x * (channel + 1)) as u8);
        for view in [
            image.slice(s![3..80, 5..60, ..]),
            image.slice(s![..;2, ..;-1, ..]),
            image.slice(s![..1, ..1, ..]),
        ] {
            let threaded = resize_rgb(view, Size::new(33, 51), &Threads::new(3).unwrap());
            assert_eq!(threaded, resized(view.as_standard_layout().view(), 33, 51));
        }
    }
}

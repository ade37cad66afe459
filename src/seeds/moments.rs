//! The mean and variance of the embedding over each seed.

use crate::kernels::simd::dispatch;
use crate::{Embedding, LabelMap};

/// Sums over the pixels of one seed, from which its mean and diagonal covariance follow.
#[derive(Clone, Debug)]
pub(super) struct Moments {
    pixels: f64,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    /// The moments of no pixels.
    pub(super) fn empty(channels: usize) -> Self {
        Self { pixels: 0.0, sums: vec![0.0; channels], squares: vec![0.0; channels] }
    }

    /// The moments of each of `seeds`; a pixel has the vector of its cell.
    pub(super) fn of_each(seeds: &LabelMap, embedding: &Embedding) -> Vec<Self> {
        let (size, channels) = (seeds.size(), embedding.channels());
        let stride = embedding.stride().min(size.width.max(size.height));
        let mut all = vec![Self::empty(channels); seeds.count()];
        let values = embedding.values();
        let cell_rows =
            values.to_slice().expect("embeddings are row-major").chunks_exact(values.dim().1 * channels);
        for (band, cells) in seeds.as_slice().chunks(stride.saturating_mul(size.width)).zip(cell_rows) {
            dispatch!(|simd| add_band(&mut all, band, size.width, stride, cells, channels));
        }
        all
    }

    /// Takes in the pixels of `other`.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.pixels += other.pixels;
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, other)| *sum += other);
        self.squares.iter_mut().zip(&other.squares).for_each(|(sum, other)| *sum += other);
    }

    pub(super) fn pixels(&self) -> f32 {
        self.pixels as f32
    }

    /// The mean of each channel.
    pub(super) fn mean(&self) -> impl Iterator<Item = f32> {
        let share = 1.0 / self.pixels;
        self.sums.iter().map(move |sum| (sum * share) as f32)
    }

    /// The variance of each channel.
    pub(super) fn variance(&self) -> impl Iterator<Item = f32> {
        let share = 1.0 / self.pixels;
        self.sums
            .iter()
            .zip(&self.squares)
            .map(move |(sum, square)| (square * share - (sum * share).powi(2)).max(0.0) as f32)
    }
}

/// Adds one row of `cells`, whose pixels have the labels `band`.
#[inline(always)]
fn add_band(all: &mut [Moments], band: &[u32], width: usize, stride: usize, cells: &[f32], channels: usize) {
    for (left, vector) in (0..width).step_by(stride).zip(cells.chunks_exact(channels)) {
        // Most cells lie in one seed, and are added once.
        let (mut seed, mut pixels) = (band[left], 0);
        for row in band.chunks_exact(width) {
            for &label in &row[left..(left + stride).min(width)] {
                if label != seed {
                    add(all.get_mut(seed as usize), vector, pixels);
                    (seed, pixels) = (label, 0);
                }
                pixels += 1;
            }
        }
        add(all.get_mut(seed as usize), vector, pixels);
    }
}

#[inline(always)]
fn add(moments: Option<&mut Moments>, vector: &[f32], pixels: u32) {
    let Some(moments) = moments else { return };
    let pixels = f64::from(pixels);
    moments.pixels += pixels;
    for ((sum, square), &value) in moments.sums.iter_mut().zip(&mut moments.squares).zip(vector) {
        *sum += pixels * f64::from(value);
        *square += pixels * f64::from(value).powi(2);
    }
}
